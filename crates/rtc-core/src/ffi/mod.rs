//! What the five wrappers share: checked calls, buffers and handles.

mod registry;

use std::ffi::{CString, c_char, c_int, c_void};

pub(crate) use registry::Registry;

use crate::{Compiler, Error, Result, Status, hooks::Cancel, sys};

/// A function from a compiler's table, or the error that names the CUDA release that has it.
macro_rules! function {
    ($compiler:expr, $name:ident) => {
        $compiler.api().$name.ok_or_else(|| $crate::ffi::absent($compiler, stringify!($name), None))
    };
    ($compiler:expr, $name:ident since $since:expr) => {
        $compiler.api().$name.ok_or_else(|| $crate::ffi::absent($compiler, stringify!($name), Some($since)))
    };
}

/// Calls a function from a compiler's table and checks its status. It needs an `unsafe` block around it.
macro_rules! call {
    ($compiler:expr, $name:ident($($argument:expr),*) $(since $since:expr)?) => {
        $crate::ffi::function!($compiler, $name $(since $since)?)
            .and_then(|function| $crate::ffi::check(stringify!($name), function($($argument),*)))
    };
}

/// Copies a buffer out of a handle through its size function and its data function.
macro_rules! fetch {
    ($handle:expr, $size:ident, $data:ident) => {{
        let compiler = $handle.compiler();
        let raw = $handle.as_raw();
        let mut size = 0;
        // SAFETY: the handle is live, and the buffer has one byte more than the library says it needs:
        // two of them report 0 for an empty log and then write its terminator.
        unsafe {
            $crate::ffi::call!(compiler, $size(raw, &mut size)).and_then(|()| {
                let mut bytes = vec![0u8; size + 1];
                if size > 0 {
                    $crate::ffi::call!(compiler, $data(raw, bytes.as_mut_ptr().cast()))?;
                }
                bytes.truncate(size);
                Ok(bytes)
            })
        }
    }};
}

/// Copies a list out of a library through its count function and its data function.
macro_rules! list {
    ($compiler:expr, $count:ident, $data:ident as [u32; $width:literal] since $since:expr) => {{
        let mut count = 0;
        // SAFETY: the array has as many elements as the first call asks for, each of the width that the header gives.
        unsafe {
            $crate::ffi::call!($compiler, $count(&mut count) since $since).and_then(|()| {
                let mut items = vec![[0u32; $width]; count.try_into().unwrap_or(0)];
                $crate::ffi::call!($compiler, $data(items.as_mut_ptr().cast()) since $since).map(|()| items)
            })
        }
    }};
}

pub(crate) use {call, fetch, function, list};

pub(crate) fn absent<C: Compiler>(compiler: C, function: &str, since: Option<(u32, u32)>) -> Error {
    match since {
        Some((major, minor)) => Error::TooOld {
            library: C::LIBRARY,
            feature: function.to_owned(),
            needs: crate::Version::new(major, minor),
            found: compiler.cuda_version(),
        },
        None => Error::System(format!("the loaded {} has no function {function}", C::LIBRARY)),
    }
}

pub(crate) fn check(function: &str, status: impl Status) -> Result<()> {
    status.check().map_err(|code| Error::Call { function: function.to_owned(), code })
}

/// Text for C. `name` says whose it is if it holds a NUL.
pub(crate) fn c_text(name: &str, text: impl AsRef<[u8]>) -> Result<CString> {
    crate::text::refuse_nul(name, text.as_ref())?;
    CString::new(text.as_ref()).map_err(|error| Error::invalid(name, error))
}

/// An array of pointers that is valid as long as `strings` is.
pub(crate) fn pointers(strings: &[CString]) -> Vec<*const c_char> {
    strings.iter().map(|string| string.as_ptr()).collect()
}

/// A log, followed by what the library has printed.
pub(crate) fn full_log(log: Vec<u8>) -> String {
    join_logs(crate::text::log(log), &printed())
}

/// What the library has printed since the last call.
pub(crate) fn printed() -> String {
    // The linker marks what it prints with its severity, for a driver program to strip.
    ["@E@", "@W@", "@I@", "@O@"]
        .iter()
        .fold(crate::text::log(sys::take_printed()), |text, mark| text.replace(mark, ""))
}

pub(crate) fn join_logs(mut first: String, second: &str) -> String {
    if !first.is_empty() && !first.ends_with('\n') && !second.is_empty() {
        first.push('\n');
    }
    first + second
}

/// The payload for [`should_stop`].
pub(crate) fn stop_payload(cancel: Option<&Cancel>) -> *mut c_void {
    cancel.map_or(std::ptr::null_mut(), |cancel| std::ptr::from_ref(cancel).cast_mut().cast())
}

/// The flow callback of NVRTC and nvPTXCompiler.
///
/// # Safety
/// `payload` must come from [`stop_payload`], for a flag that is still alive.
pub(crate) unsafe extern "C" fn should_stop(payload: *mut c_void, _reserved: *mut c_void) -> c_int {
    // SAFETY: by the contract above.
    let cancel = unsafe { payload.cast::<Cancel>().as_ref() };
    c_int::from(sys::is_exiting() || cancel.is_some_and(Cancel::is_cancelled))
}
