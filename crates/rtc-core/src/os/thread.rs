//! The thread on which a library runs, and the wait for such threads at exit.

use std::{
    cell::{Cell, RefCell},
    panic, ptr,
    sync::{
        Arc, Condvar, Mutex, PoisonError,
        atomic::{AtomicBool, Ordering},
    },
    thread,
};

use crate::{Error, Result, hooks::Files};

/// Only the pages that are touched cost memory. A thousand nested parentheses need 10 MiB.
const STACK_SIZE: usize = 512 << 20;

/// What the shims know about the call on their thread.
pub(super) struct Call<'a> {
    pub(super) files: Option<&'a dyn Files>,
    /// What the library wrote to standard error.
    pub(super) printed: RefCell<Vec<u8>>,
    /// The contents of the files that it has opened.
    pub(super) open_files: RefCell<Vec<Arc<[u8]>>>,
}

thread_local! {
    static CALL: Cell<*const Call<'static>> = const { Cell::new(ptr::null()) };
}

/// Runs `f` if this is a thread of [`run_shielded`].
pub(super) fn with_call<T>(f: impl FnOnce(&Call<'_>) -> T) -> Option<T> {
    // SAFETY: the pointer is set only while its target lives, further up this thread's stack.
    unsafe { CALL.get().as_ref() }.map(f)
}

/// What the library has printed during this call so far.
pub(crate) fn take_printed() -> Vec<u8> {
    with_call(|call| call.printed.take()).unwrap_or_default()
}

/// Runs `work` on a new thread with a large stack, the C locale and the shims in force.
pub(crate) fn run_shielded<T: Send>(
    files: Option<&dyn Files>,
    work: impl FnOnce() -> Result<T> + Send,
) -> Result<T> {
    let _running = Running::start()?;
    let shielded = move || {
        let call = Call { files, printed: RefCell::default(), open_files: RefCell::default() };
        let _entered = Entered::new(&call);
        work()
    };
    thread::scope(|scope| {
        let thread = thread::Builder::new().name("rtc-compile".to_owned()).stack_size(STACK_SIZE);
        let thread = thread.spawn_scoped(scope, shielded);
        let thread = thread
            .map_err(|error| Error::System(format!("cannot start a thread for the compiler: {error}")))?;
        thread.join().unwrap_or_else(|payload| panic::resume_unwind(payload))
    })
}

/// Marks this thread as running a call, under the C locale: with a decimal comma, PTX's `1.5` is read as 1.
struct Entered {
    locale: libc::locale_t,
    previous: libc::locale_t,
}

impl Entered {
    fn new(call: &Call<'_>) -> Self {
        CALL.set(ptr::from_ref(call).cast());
        // SAFETY: the name is terminated. glibc's "C" locale is static, so this cannot fail.
        unsafe {
            let locale = libc::newlocale(libc::LC_ALL_MASK, c"C".as_ptr(), ptr::null_mut());
            Self { locale, previous: libc::uselocale(locale) }
        }
    }
}

impl Drop for Entered {
    fn drop(&mut self) {
        CALL.set(ptr::null());
        // SAFETY: the locale is out of use before it is freed.
        unsafe {
            libc::uselocale(self.previous);
            libc::freelocale(self.locale);
        }
    }
}

static EXITING: AtomicBool = AtomicBool::new(false);
/// How many calls are running, and in which process: a forked child has none of its parent's threads.
static RUNNING: Mutex<(u32, usize)> = Mutex::new((0, 0));
static FINISHED: Condvar = Condvar::new();

/// Whether the process has begun to exit, so that compiles should stop.
pub(crate) fn is_exiting() -> bool {
    EXITING.load(Ordering::Relaxed)
}

/// Makes `exit` wait while it lives.
pub(crate) struct Running;

impl Running {
    pub(crate) fn start() -> Result<Self> {
        let mut running = RUNNING.lock().unwrap_or_else(PoisonError::into_inner);
        if is_exiting() {
            return Err(Error::Cancelled);
        }
        let process = std::process::id();
        *running = (process, if running.0 == process { running.1 + 1 } else { 1 });
        Ok(Self)
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        RUNNING.lock().unwrap_or_else(PoisonError::into_inner).1 -= 1;
        FINISHED.notify_all();
    }
}

extern "C" fn wait_for_calls() {
    // When the library itself calls `exit`, its thread will never finish.
    if with_call(|_| ()).is_none() {
        let running = RUNNING.lock().unwrap_or_else(PoisonError::into_inner);
        EXITING.store(true, Ordering::Relaxed);
        drop(FINISHED.wait_while(running, |(process, count)| *process == std::process::id() && *count > 0));
    }
}

/// Makes `exit` wait for running calls before any handler that is registered so far: the libraries'
/// destructors would pull their state from under them.
pub(crate) fn wait_first_at_exit() {
    // SAFETY: an `extern "C"` function does not unwind.
    unsafe { libc::atexit(wait_for_calls) };
}

#[used]
#[unsafe(link_section = ".init_array")]
static AT_START: extern "C" fn() = watch_exit;

/// A library registers destructors while it loads, and no handler can be put ahead of those. But `exit` first
/// drops the thread-locals of its caller, which is nearly always the main thread.
extern "C" fn watch_exit() {
    struct WaitOnDrop;
    impl Drop for WaitOnDrop {
        fn drop(&mut self) {
            wait_for_calls();
        }
    }
    thread_local!(static GUARD: WaitOnDrop = const { WaitOnDrop });
    // SAFETY: `gettid` has no precondition.
    if unsafe { libc::syscall(libc::SYS_gettid) } == std::process::id().into() {
        GUARD.with(|_| ());
    }
    wait_first_at_exit();
}

/// Runs `clean_up` at exit, once no call is running.
pub(crate) fn at_exit(clean_up: extern "C" fn()) {
    // SAFETY: an `extern "C"` function does not unwind.
    unsafe { libc::atexit(clean_up) };
    wait_first_at_exit();
}
