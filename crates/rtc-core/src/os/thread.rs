//! The thread on which a library runs.

use std::{
    cell::{Cell, RefCell},
    panic, ptr,
    sync::Arc,
    thread,
};

use super::exit::Running;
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

pub(super) fn is_shielded() -> bool {
    with_call(|_| ()).is_some()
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
