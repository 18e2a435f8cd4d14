//! Finds or installs a CUDA toolkit and identifies its exact build. It opens no NVIDIA library.
//!
//! ```no_run
//! use rtc_toolkit::{Component, Toolkit};
//!
//! let toolkit = Toolkit::find()?;
//! println!("CUDA {}: {}", toolkit.version(), toolkit.path(Component::Nvrtc)?.display());
//! # Ok::<(), rtc_toolkit::Error>(())
//! ```
//!
//! Without the default feature `search`, only the plain data is left: [`Version`], [`Component`] and [`Error`].

// On a documentation site, each item says which feature it needs.
#![cfg_attr(docsrs, feature(doc_cfg))]

mod component;
mod error;
#[cfg(feature = "search")]
mod identity;
#[cfg(feature = "search")]
mod install;
mod io_error;
#[cfg(feature = "search")]
mod layout;
mod package;
#[cfg(feature = "search")]
mod search;
mod sys;
#[cfg(feature = "search")]
mod toolkit;
mod version;

pub use component::Component;
pub use error::{Error, Tried};
pub use io_error::IoError;
pub use sys::UNSUPPORTED;
pub use version::Version;
#[cfg(feature = "search")]
pub use {
    identity::build_id,
    install::{Installer, LICENCE_NOTICE},
    layout::builtins_beside,
    search::Search,
    toolkit::{Toolkit, header_version, is_toolkit_header},
};
