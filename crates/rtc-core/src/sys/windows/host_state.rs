//! Replacements for the Win32 functions through which a library would change its host or misread a path.
//!
//! Off a shielded thread, each does exactly what the system's does.

use std::{io::Write, ptr, slice};

use windows_sys::Win32::{
    Foundation::HANDLE,
    Globalization::{
        CP_ACP, CP_UTF8, GetLocaleInfoA, LOCALE_IDEFAULTANSICODEPAGE, MB_ERR_INVALID_CHARS,
        MultiByteToWideChar, WideCharToMultiByte,
    },
    Storage::FileSystem::WriteFile,
    System::{
        Console::{GetStdHandle, PHANDLER_ROUTINE, STD_ERROR_HANDLE, SetConsoleCtrlHandler},
        Diagnostics::Debug::{LPTOP_LEVEL_EXCEPTION_FILTER as Filter, SetUnhandledExceptionFilter},
        IO::OVERLAPPED,
        Threading::ExitProcess,
    },
};

use super::files;
use crate::sys::{
    replacement::{Replacement, replacement},
    thread::{is_shielded, take_printed, with_call},
};

/// What replaces the import `name`, if anything does.
#[rustfmt::skip]
pub(super) fn replacement(name: &[u8]) -> Option<Replacement> {
    Some(match name {
        b"SetConsoleCtrlHandler" => replacement!(handle_interrupt(handler: PHANDLER_ROUTINE, add: i32) -> i32),
        b"SetUnhandledExceptionFilter" => replacement!(handle_crash(filter: Filter) -> Filter),
        b"GetCurrentProcessId" => replacement!(process_id() -> u32),
        b"ExitProcess" => replacement!(exit(status: u32) -> ()),
        b"WriteFile" => replacement!(
            write(file: HANDLE, data: *const u8, size: u32, written: *mut u32, overlapped: *mut OVERLAPPED) -> i32
        ),
        b"GetLocaleInfoA" => replacement!(describe_locale(locale: u32, what: u32, text: *mut u8, room: i32) -> i32),
        b"MultiByteToWideChar" => replacement!(
            widen(page: u32, flags: u32, text: *const u8, length: i32, wide: *mut u16, room: i32) -> i32
        ),
        b"WideCharToMultiByte" => replacement!(narrow(
            page: u32, flags: u32, wide: *const u16, length: i32, text: *mut u8, room: i32,
            substitute: *const u8, was_lossy: *mut i32
        ) -> i32),
        _ => return files::replacement(name),
    })
}

unsafe fn handle_interrupt(handler: PHANDLER_ROUTINE, add: i32) -> i32 {
    // SAFETY: these are the library's own arguments.
    if is_shielded() { 1 } else { unsafe { SetConsoleCtrlHandler(handler, add) } }
}

unsafe fn handle_crash(filter: Filter) -> Filter {
    // SAFETY: this is the library's own argument.
    if is_shielded() { None } else { unsafe { SetUnhandledExceptionFilter(filter) } }
}

fn process_id() -> u32 {
    /// Real ones are multiples of four.
    const NO_PROCESS: u32 = 5_000_001;
    if with_call(|call| call.hides_process_id) == Some(true) { NO_PROCESS } else { std::process::id() }
}

/// First prints what was captured of the library's standard error, because there will be no log.
fn exit(status: u32) {
    let _ = std::io::stderr().write_all(&take_printed());
    // SAFETY: this is the library's own call.
    unsafe { ExitProcess(status) }
}

unsafe fn write(
    file: HANDLE,
    data: *const u8,
    size: u32,
    written: *mut u32,
    overlapped: *mut OVERLAPPED,
) -> i32 {
    // SAFETY: these are the library's own arguments, which give `size` readable bytes and room for the count.
    unsafe {
        if !is_shielded() || size == 0 || written.is_null() || file != GetStdHandle(STD_ERROR_HANDLE) {
            return WriteFile(file, data, size, written, overlapped);
        }
        let text = slice::from_raw_parts(data, size as usize).iter().filter(|&&byte| byte != b'\r');
        with_call(|call| call.printed.borrow_mut().extend(text));
        written.write(size);
    }
    1
}

/// NVRTC reads sources and their names in the code page that this gives. They are UTF-8, as on Linux.
unsafe fn describe_locale(locale: u32, what: u32, text: *mut u8, room: i32) -> i32 {
    const UTF_8: &[u8] = b"65001\0";
    // SAFETY: this is the library's own buffer, of `room` bytes.
    unsafe {
        if !is_shielded() || what != LOCALE_IDEFAULTANSICODEPAGE || room < UTF_8.len() as i32 {
            return GetLocaleInfoA(locale, what, text, room);
        }
        text.copy_from(UTF_8.as_ptr(), UTF_8.len());
    }
    UTF_8.len() as i32
}

/// The library's C runtime would read paths in the system's legacy code page too.
unsafe fn widen(page: u32, flags: u32, text: *const u8, length: i32, wide: *mut u16, room: i32) -> i32 {
    // SAFETY: these are the library's own buffers.
    unsafe {
        if page == CP_ACP && is_shielded() {
            return MultiByteToWideChar(CP_UTF8, flags & MB_ERR_INVALID_CHARS, text, length, wide, room);
        }
        MultiByteToWideChar(page, flags, text, length, wide, room)
    }
}

#[expect(clippy::too_many_arguments, reason = "it has the signature of the function that it replaces")]
unsafe fn narrow(
    page: u32,
    flags: u32,
    wide: *const u16,
    length: i32,
    text: *mut u8,
    room: i32,
    substitute: *const u8,
    was_lossy: *mut i32,
) -> i32 {
    // SAFETY: these are the library's own buffers. UTF-8 takes no substitute, and loses nothing.
    unsafe {
        if page != CP_ACP || !is_shielded() {
            return WideCharToMultiByte(page, flags, wide, length, text, room, substitute, was_lossy);
        }
        if !was_lossy.is_null() {
            was_lossy.write(0);
        }
        WideCharToMultiByte(CP_UTF8, 0, wide, length, text, room, ptr::null(), ptr::null_mut())
    }
}
