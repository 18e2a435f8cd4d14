//! Finds or installs a CUDA toolkit and identifies its exact build. It opens no NVIDIA library.
//!
//! ```no_run
//! use rtc_toolkit::{Component, Toolkit};
//!
//! let toolkit = Toolkit::find()?;
//! println!("CUDA {}: {}", toolkit.version(), toolkit.path(Component::Nvrtc)?.display());
//! # Ok::<(), rtc_toolkit::Error>(())
//! ```

mod component;
mod error;
mod identity;
mod install;
mod layout;
mod package;
mod search;
mod toolkit;
mod version;

pub use component::Component;
pub use error::{Error, Tried};
pub use identity::build_id;
pub use install::{Installer, LICENCE_NOTICE};
pub use search::Search;
pub use toolkit::{Toolkit, header_version};
pub use version::Version;
