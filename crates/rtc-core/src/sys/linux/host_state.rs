//! Replacements for the libc functions through which a library would change its host process.
//!
//! Off a shielded thread, each does exactly what libc's does.

use std::{
    ffi::{CStr, c_char, c_int, c_void},
    io::Write,
    ptr, slice,
    sync::{
        Once,
        atomic::{AtomicPtr, Ordering},
    },
};

use super::{exit, files};
use crate::sys::{
    environment,
    replacement::{Replacement, replacement},
    thread::{is_shielded, take_printed, with_call},
};

/// The replacements that must be in place before a library's constructors run.
pub(super) fn replacement_while_loading(name: &[u8]) -> Option<Replacement> {
    match name {
        b"getenv" => Some(replacement!(getenv(name: *const c_char) -> *const c_char)),
        _ => exit::replacement(name),
    }
}

/// What replaces the import `name`, if anything does.
pub(super) fn replacement(name: &[u8]) -> Option<Replacement> {
    use libc::{rlimit, sigaction as Action, sighandler_t as Handler};
    Some(match name {
        b"signal" => replacement!(signal(number: c_int, handler: Handler) -> Handler),
        b"sigaction" => replacement!(sigaction(number: c_int, new: *const Action, old: *mut Action) -> c_int),
        b"setrlimit" | b"setrlimit64" => replacement!(setrlimit(kind: u32, limit: *const rlimit) -> c_int),
        b"setlocale" => replacement!(setlocale(category: c_int, locale: *const c_char) -> *const c_char),
        b"getpid" => replacement!(getpid() -> libc::pid_t),
        b"write" => replacement!(write(descriptor: c_int, data: *const c_void, size: usize) -> isize),
        b"stderr" => Replacement { address: captured_stderr()?, other_copy: None },
        b"abort" => replacement!(abort() -> ()),
        b"exit" => replacement!(exit(status: c_int) -> ()),
        b"_exit" => replacement!(exit_at_once(status: c_int) -> ()),
        _ => return replacement_while_loading(name).or_else(|| files::replacement(name)),
    })
}

unsafe fn getenv(name: *const c_char) -> *const c_char {
    // SAFETY: the library passes a terminated name.
    let (value, name) = unsafe { (libc::getenv(name), CStr::from_ptr(name)) };
    if value.is_null() || name == c"TMPDIR" {
        return value;
    }
    if environment::is_hidden() {
        return ptr::null();
    }
    if name.to_bytes().starts_with(b"NV") {
        environment::note_seen();
    }
    value
}

unsafe extern "C" fn signal(number: c_int, handler: libc::sighandler_t) -> libc::sighandler_t {
    // SAFETY: these are the library's own arguments.
    if is_shielded() { libc::SIG_DFL } else { unsafe { libc::signal(number, handler) } }
}

unsafe extern "C" fn sigaction(
    number: c_int,
    new: *const libc::sigaction,
    old: *mut libc::sigaction,
) -> c_int {
    // SAFETY: these are the library's own arguments, or a query.
    unsafe { libc::sigaction(number, if is_shielded() { ptr::null() } else { new }, old) }
}

unsafe extern "C" fn setrlimit(resource: libc::__rlimit_resource_t, limit: *const libc::rlimit) -> c_int {
    // SAFETY: these are the library's own arguments.
    if is_shielded() { 0 } else { unsafe { libc::setrlimit(resource, limit) } }
}

unsafe extern "C" fn setlocale(category: c_int, locale: *const c_char) -> *const c_char {
    // SAFETY: these are the library's own arguments.
    if is_shielded() { c"C".as_ptr() } else { unsafe { libc::setlocale(category, locale) } }
}

extern "C" fn getpid() -> libc::pid_t {
    /// Above the kernel's highest, so that it names no process.
    const NO_PROCESS: libc::pid_t = 5_000_000;
    if with_call(|call| call.hides_process_id) == Some(true) {
        NO_PROCESS
    } else {
        std::process::id() as libc::pid_t
    }
}

unsafe extern "C" fn write(descriptor: c_int, data: *const c_void, size: usize) -> isize {
    if descriptor == libc::STDERR_FILENO && size > 0 {
        // SAFETY: the caller passes `size` readable bytes.
        let bytes = unsafe { slice::from_raw_parts(data.cast::<u8>(), size) };
        if with_call(|call| call.printed.borrow_mut().extend_from_slice(bytes)).is_some() {
            return size as isize;
        }
    }
    // SAFETY: these are the library's own arguments.
    unsafe { libc::write(descriptor, data, size) }
}

/// A replacement for the variable `stderr`: an unbuffered stream that goes through [`write`].
/// nvJitLink reports duplicate symbols there and nowhere else.
fn captured_stderr() -> Option<*const ()> {
    #[repr(C)]
    struct CookieFunctions {
        read: *const c_void,
        write: unsafe extern "C" fn(*mut c_void, *const c_void, usize) -> isize,
        seek: *const c_void,
        close: *const c_void,
    }
    unsafe extern "C" {
        fn fopencookie(
            cookie: *mut c_void,
            mode: *const c_char,
            functions: CookieFunctions,
        ) -> *mut libc::FILE;
    }
    unsafe extern "C" fn write_stream(_: *mut c_void, data: *const c_void, size: usize) -> isize {
        type Write = unsafe extern "C" fn(c_int, *const c_void, usize) -> isize;
        let Some(Replacement { address, .. }) = replacement(b"write") else { return 0 };
        // Going through the replacement lets another copy of this crate take what its own call prints.
        // SAFETY: it has this signature, and libc passes `size` readable bytes.
        unsafe { std::mem::transmute::<*const (), Write>(address)(libc::STDERR_FILENO, data, size) }.max(0)
    }

    static STREAM: AtomicPtr<libc::FILE> = AtomicPtr::new(ptr::null_mut());
    static OPENED: Once = Once::new();
    OPENED.call_once(|| {
        let functions =
            CookieFunctions { read: ptr::null(), write: write_stream, seek: ptr::null(), close: ptr::null() };
        // SAFETY: the mode is terminated, null functions are allowed, and only a real stream is configured.
        unsafe {
            let stream = fopencookie(ptr::null_mut(), c"w".as_ptr(), functions);
            if !stream.is_null() {
                libc::setvbuf(stream, ptr::null_mut(), libc::_IONBF, 0);
            }
            STREAM.store(stream, Ordering::Release);
        }
    });
    (!STREAM.load(Ordering::Acquire).is_null()).then(|| STREAM.as_ptr().cast_const().cast())
}

/// Prints what was captured of a library's standard error. It is about to end the process, so there will be no log.
fn print_last_words() {
    let _ = std::io::stderr().write_all(&take_printed());
}

extern "C" fn abort() -> ! {
    print_last_words();
    std::process::abort()
}

unsafe extern "C" fn exit(status: c_int) -> ! {
    print_last_words();
    // SAFETY: this is the library's own call.
    unsafe { libc::exit(status) }
}

unsafe extern "C" fn exit_at_once(status: c_int) -> ! {
    print_last_words();
    // SAFETY: this is the library's own call.
    unsafe { libc::_exit(status) }
}
