//! All that is specific to Linux and glibc.
//!
//! NVIDIA's libraries are command-line compilers at heart: they take over signals, change limits and the
//! locale, print, and recurse deeply. Two measures keep that from the calling process. Each call runs on a
//! thread of its own ([`thread`]), and the libraries' imports of the libc functions concerned are pointed
//! at ours ([`imports`], [`shims`], [`files`], [`copies`]), which behave differently only on such a thread. Other
//! users of the same library in this process are not affected.

mod copies;
mod early;
pub(crate) mod environment;
mod exit;
mod files;
mod imports;
mod library;
mod shims;
mod thread;

pub(crate) use copies::{find_source_copy, replace_source_end};
pub(crate) use exit::{Running, at_exit, is_exiting, wait_first_at_exit};
pub(crate) use files::Disk;
pub(crate) use library::SharedLibrary;
pub(crate) use thread::{run_on_resident_thread, run_shielded, run_with_hooks, take_printed};
