//! The thread on which a library runs.

use std::{
    cell::{Cell, RefCell},
    collections::{BTreeMap, btree_map::Entry},
    io,
    panic::{self, AssertUnwindSafe},
    path::Path,
    ptr,
    sync::{Mutex, mpsc},
    thread,
};

use super::{environment, exit::Running, system};
use crate::{
    Error, Result,
    hooks::{Access, Files, Hooks, Lookup, STACK_SIZE, ShortenPtx},
    lock,
};

/// What the replacements know about the call on their thread.
pub(super) struct Call<'a> {
    files: Option<&'a dyn Files>,
    /// What the library wrote to standard error.
    pub(super) printed: RefCell<Vec<u8>>,
    /// The files in memory that it has opened.
    pub(super) open_files: RefCell<system::OpenFiles>,
    pub(super) hides_process_id: bool,
    pub(super) source: RefCell<SourceCopy>,
    /// It runs at most once in a call, so it is taken out.
    #[cfg_attr(any(windows, not(feature = "engine")), allow(dead_code))]
    pub(super) shorten_ptx: Cell<Option<&'a ShortenPtx<'a>>>,
}

/// Where NVRTC keeps the source of the program that this thread compiles.
#[derive(Default)]
pub(super) enum SourceCopy {
    #[default]
    Unknown,
    /// The program is being made from `source`. The last of `blocks` that holds it is the copy.
    Awaited {
        source: *const [u8],
        blocks: Vec<*mut [u8]>,
    },
    Found(*mut [u8]),
}

impl Call<'_> {
    /// The answer of the call's file hook, if it has one.
    pub(super) fn look_up(&self, path: &Path, access: Access) -> Option<Lookup> {
        let files = self.files?;
        Some(panic::catch_unwind(AssertUnwindSafe(|| files.lookup(path, access))).unwrap_or(Lookup::Missing))
    }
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

/// Runs `work` on a new thread with a large stack, the C locale and the replacements in force.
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
    if hooks.stays_on_thread {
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
        source: RefCell::default(),
        shorten_ptx: Cell::new(hooks.shorten_ptx),
    };
    let _entered = Entered::new(&call);
    environment::with_hidden(hides_environment, work)
}

/// Marks this thread as running a call.
struct Entered {
    _scope: system::CallScope,
}

impl Entered {
    fn new(call: &Call<'_>) -> Self {
        CALL.set(ptr::from_ref(call).cast());
        Self { _scope: system::CallScope::enter() }
    }
}

impl Drop for Entered {
    fn drop(&mut self) {
        CALL.set(ptr::null());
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
