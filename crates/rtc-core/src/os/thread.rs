//! The thread on which a library runs.

use std::{
    cell::{Cell, RefCell},
    collections::{BTreeMap, btree_map::Entry},
    io,
    panic::{self, AssertUnwindSafe},
    ptr,
    sync::{Arc, Mutex, mpsc},
    thread,
};

use super::{copies::SourceCopy, environment, exit::Running};
use crate::{
    Error, Result,
    hooks::{Files, Hooks, STACK_SIZE, ShortenPtx},
    lock,
};

/// What the shims know about the call on their thread.
pub(super) struct Call<'a> {
    pub(super) files: Option<&'a dyn Files>,
    /// What the library wrote to standard error.
    pub(super) printed: RefCell<Vec<u8>>,
    /// The contents of the files that it has opened.
    pub(super) open_files: RefCell<Vec<Arc<[u8]>>>,
    pub(super) hides_process_id: bool,
    pub(super) source: Cell<SourceCopy>,
    /// It is taken when it is used.
    pub(super) shorten_ptx: Cell<Option<&'a ShortenPtx<'a>>>,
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
pub(crate) fn run_shielded<T: Send>(work: impl FnOnce() -> Result<T> + Send) -> Result<T> {
    run_with_hooks(Hooks::default(), work)
}

/// The same with hooks, which can also keep the work on this thread.
pub(crate) fn run_with_hooks<T: Send>(
    hooks: Hooks<'_>,
    work: impl FnOnce() -> Result<T> + Send,
) -> Result<T> {
    let _running = Running::start()?;
    let hides_environment = environment::is_hidden();
    let work = move || shielded(hooks, hides_environment, work);
    if hooks.is_pausable {
        return work();
    }
    thread::scope(|scope| {
        let thread = builder().spawn_scoped(scope, work).map_err(cannot_start)?;
        thread.join().unwrap_or_else(|payload| panic::resume_unwind(payload))
    })
}

/// The same, but all such calls take turns on one thread that never ends. It is for a library that can
/// return with a recursive lock held, which only that thread can take again.
pub(crate) fn run_on_resident_thread<T: Send + 'static>(
    work: impl FnOnce() -> Result<T> + Send + 'static,
) -> Result<T> {
    let _running = Running::start()?;
    let (reply, replied) = mpsc::channel();
    let hides_environment = environment::is_hidden();
    let work = AssertUnwindSafe(move || shielded(Hooks::default(), hides_environment, work));
    let turn = move || drop(reply.send(panic::catch_unwind(work)));
    // If the send fails, it drops `reply`, and so the wait fails too.
    drop(resident_thread()?.send(Box::new(turn)));
    let outcome = replied.recv().map_err(|_| Error::System("the compiler's thread has ended".to_owned()))?;
    outcome.unwrap_or_else(|payload| panic::resume_unwind(payload))
}

type Turn = Box<dyn FnOnce() + Send>;

fn resident_thread() -> Result<mpsc::Sender<Turn>> {
    /// By process, because a forked child has none of its parent's threads.
    static THREADS: Mutex<BTreeMap<u32, mpsc::Sender<Turn>>> = Mutex::new(BTreeMap::new());
    match lock(&THREADS).entry(std::process::id()) {
        Entry::Occupied(thread) => Ok(thread.get().clone()),
        Entry::Vacant(place) => {
            let (sender, turns) = mpsc::channel::<Turn>();
            builder().spawn(|| turns.into_iter().for_each(|turn| turn())).map_err(cannot_start)?;
            Ok(place.insert(sender).clone())
        }
    }
}

fn builder() -> thread::Builder {
    thread::Builder::new().name("rtc-compile".to_owned()).stack_size(STACK_SIZE)
}

fn cannot_start(error: io::Error) -> Error {
    Error::System(format!("cannot start a thread for the compiler: {error}"))
}

fn shielded<T>(hooks: Hooks<'_>, hides_environment: bool, work: impl FnOnce() -> T) -> T {
    let call = Call {
        files: hooks.files,
        printed: RefCell::default(),
        open_files: RefCell::default(),
        hides_process_id: hooks.is_reproducible,
        source: Cell::default(),
        shorten_ptx: Cell::new(hooks.shorten_ptx),
    };
    let _entered = Entered::new(&call);
    environment::with_hidden(hides_environment, work)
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_resident_thread_serves_every_caller_and_outlives_a_panic() {
        let identify = || run_on_resident_thread(|| Ok((thread::current().id(), is_shielded()))).unwrap();
        let (first, was_shielded) = identify();
        assert!(was_shielded && first != thread::current().id());
        assert!(panic::catch_unwind(|| run_on_resident_thread::<()>(|| panic!("on purpose"))).is_err());
        assert_eq!(thread::spawn(identify).join().unwrap(), (first, true));
    }
}
