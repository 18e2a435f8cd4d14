//! Everything that depends on the operating system. It calls nothing else in this crate.

mod linux;

pub(crate) use linux::*;

/// An environment variable that is set and not empty.
pub(crate) fn variable(name: &str) -> Option<std::ffi::OsString> {
    std::env::var_os(name).filter(|value| !value.is_empty())
}
