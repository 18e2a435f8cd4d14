//! How a process that has this crate becomes a worker before its `main`.
//!
//! A worker inherits no handle: it would keep the host's pipes open, and the host's other children would keep its
//! own. So the engine names its process and four handles in a variable, and the worker copies those itself.

use std::{
    env,
    fs::File,
    io,
    os::windows::io::{FromRawHandle, OwnedHandle},
    ptr,
};

use windows_sys::Win32::{
    Foundation::{DUPLICATE_SAME_ACCESS, DuplicateHandle, EXCEPTION_STACK_OVERFLOW, HANDLE},
    System::{
        Console::{STD_ERROR_HANDLE, STD_OUTPUT_HANDLE, SetStdHandle},
        Diagnostics::Debug::{
            AddVectoredExceptionHandler, EXCEPTION_CONTINUE_SEARCH, EXCEPTION_POINTERS,
            SEM_FAILCRITICALERRORS, SEM_NOGPFAULTERRORBOX, SetErrorMode, SetUnhandledExceptionFilter,
        },
        Threading::{GetCurrentProcess, OpenProcess, PROCESS_DUP_HANDLE, SetEvent, TerminateProcess},
    },
};

use super::{Channel, check, program};

/// Holds the engine's process ID and the handles of [`connect`], with spaces between.
pub(super) const CONNECTION: &str = "RTC_WORKER_CONNECTION";
/// What `rundll32` calls in a DLL. Each build has its own name, since one DLL may hold several.
pub(super) const DLL_ENTRY: &str = concat!("rtc_worker_", env!("RTC_SOURCE_DIGEST"));

/// Makes the executable run `$serve`, a `fn(Channel)`, in place of `main` when it is started as a worker.
macro_rules! worker_entry {
    ($serve:path) => {
        // The section puts it before the executable's other constructors, which must not run again in a worker.
        #[used]
        #[unsafe(link_section = ".CRT$XCB")]
        static WORKER_ENTRY: extern "C" fn() = {
            extern "C" fn enter() {
                $crate::sys::enter_program_if_worker($serve);
            }
            enter
        };

        #[unsafe(export_name = concat!("rtc_worker_", env!("RTC_SOURCE_DIGEST")))]
        extern "system" fn enter_from_rundll32() {
            $crate::sys::enter_if_worker($serve);
        }
    };
}
pub(crate) use worker_entry;

/// A DLL's constructors run under the loader's lock, where no thread can start. It is entered later.
pub(crate) fn enter_program_if_worker(serve: fn(Channel)) {
    if program::own_dll().is_none() {
        enter_if_worker(serve);
    }
}

/// Returns only if this process is no worker.
pub(crate) fn enter_if_worker(serve: fn(Channel)) {
    let Ok(connection) = env::var(CONNECTION) else { return };
    // SAFETY: changing the environment is always safe on Windows, and the rest only decides how a crash ends
    // this process.
    unsafe {
        env::remove_var(CONNECTION);
        SetErrorMode(SEM_FAILCRITICALERRORS | SEM_NOGPFAULTERRORBOX);
        SetUnhandledExceptionFilter(Some(end_on_crash));
        AddVectoredExceptionHandler(1, Some(end_on_overflow));
    }
    let is_served = connect(&connection).map(serve).is_ok();
    terminate(u32::from(!is_served))
}

/// Ends the worker with the exception's code, before a debugger or an error report can hold it up.
unsafe extern "system" fn end_on_crash(exception: *const EXCEPTION_POINTERS) -> i32 {
    // SAFETY: the system passes a valid record.
    terminate(unsafe { (*(*exception).ExceptionRecord).ExceptionCode } as u32)
}

/// After an overflow, too little stack is left to reach [`end_on_crash`] through the other handlers.
unsafe extern "system" fn end_on_overflow(exception: *mut EXCEPTION_POINTERS) -> i32 {
    // SAFETY: the system passes a valid record.
    if unsafe { (*(*exception).ExceptionRecord).ExceptionCode } == EXCEPTION_STACK_OVERFLOW {
        terminate(EXCEPTION_STACK_OVERFLOW as u32);
    }
    EXCEPTION_CONTINUE_SEARCH
}

fn connect(connection: &str) -> io::Result<Channel> {
    let numbers: Vec<usize> = connection.split(' ').flat_map(str::parse).collect();
    let [engine, orders, reports, printed, connected] = numbers[..] else {
        return Err(io::ErrorKind::InvalidInput.into());
    };
    // SAFETY: each handle is new, and gets one owner or stays open for good.
    unsafe {
        let engine = OpenProcess(PROCESS_DUP_HANDLE, 0, engine as u32);
        check(i32::from(!engine.is_null()))?;
        let _engine = OwnedHandle::from_raw_handle(engine);
        let copy = |handle: usize| {
            let mut own = ptr::null_mut();
            let copied = DuplicateHandle(
                engine,
                handle as HANDLE,
                GetCurrentProcess(),
                &mut own,
                0,
                0,
                DUPLICATE_SAME_ACCESS,
            );
            check(copied).map(|()| own)
        };
        let orders = File::from_raw_handle(copy(orders)?);
        let reports = File::from_raw_handle(copy(reports)?);
        check(SetStdHandle(STD_OUTPUT_HANDLE, copy(printed)?))?;
        check(SetStdHandle(STD_ERROR_HANDLE, copy(printed)?))?;
        check(SetEvent(copy(connected)?))?;
        Channel::new(reports, || orders, || exit_at_once())
    }
}

/// Ends a worker. Neither `main` nor the host's exit handlers may run in it.
pub(crate) fn exit_at_once() -> ! {
    terminate(0)
}

fn terminate(status: u32) -> ! {
    // SAFETY: a process may always end itself.
    unsafe { TerminateProcess(GetCurrentProcess(), status) };
    std::process::abort()
}
