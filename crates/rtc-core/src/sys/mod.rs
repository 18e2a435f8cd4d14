//! Loading NVIDIA's libraries and keeping them from harming their host. Only this module names a system.
//!
//! The libraries are command-line compilers at heart: they take over signals, change limits and the locale,
//! print, and recurse deeply. Two measures keep that from the calling process. Each call runs on a thread of
//! its own ([`thread`]), except in the engine's workers, whose one thread is prepared in the same way. Such a thread is
//! called shielded. And the libraries' imports of the system functions concerned are pointed at ours
//! ([`replacement`]), which behave differently only on such a thread. Other users of the same library in this
//! process are not affected.

// Where no library can be loaded, nothing calls what the replacements share.
#![cfg_attr(not(any(all(target_os = "linux", target_env = "gnu"), windows)), allow(unused))]

mod disk;
pub(crate) mod environment;
mod exit;
mod replacement;
mod source;
mod thread;

cfg_select! {
    all(target_os = "linux", target_env = "gnu", target_pointer_width = "64") => {
        mod linux;
        use linux as system;
    }
    all(windows, target_arch = "x86_64") => {
        mod windows;
        use windows as system;
    }
    _ => {
        mod unsupported;
        use unsupported as system;
    }
}

pub(crate) use disk::Disk;
pub(crate) use exit::{Running, is_exiting};
pub(crate) use source::{find_source_copy, replace_source_end};
pub(crate) use system::{SharedLibrary, at_exit, wait_first_at_exit};
pub(crate) use thread::{run_on_resident_thread, run_shielded, run_with_hooks, take_printed};

/// On Windows NVRTC decodes its sources. Elsewhere it takes each byte for a character.
pub(crate) const NVRTC_DECODES_UTF8: bool = cfg!(windows);
