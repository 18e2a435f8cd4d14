//! Values that are made once for each key.

use std::{
    borrow::Borrow,
    fmt,
    hash::Hash,
    panic::{AssertUnwindSafe, catch_unwind, resume_unwind},
    sync::{Arc, LazyLock, Mutex},
    thread,
};

use elsa::sync::FrozenMap;
use once_cell::sync::OnceCell;

use super::background_scope::BackgroundScope;
use crate::{
    lock,
    schedule::{Executor, Lane},
};

/// A program's specialisations, looked up by a small key: for hot loops.
///
/// Finding one that exists hashes only the key, touches no file and allocates nothing. So a family does
/// not notice edited headers; make a new one to reload.
///
/// ```
/// let squares = rtc_jit::Family::new(|n: &u32| Ok::<_, String>(n * n));
/// squares.prepare([2, 3]);
/// assert_eq!(*squares.get(&12)?, 144);
/// # Ok::<(), String>(())
/// ```
pub struct Family<K, V, E> {
    shared: Arc<Shared<K, V, E>>,
    /// The threads on which members are prepared.
    executor: LazyLock<Arc<Executor>>,
}

struct Shared<K, V, E> {
    #[allow(clippy::type_complexity)]
    build: Box<dyn Fn(&K) -> Result<V, E> + Send + Sync>,
    members: FrozenMap<K, Box<Member<V, E>>>,
}

struct Member<V, E> {
    value: OnceCell<V>,
    background: Mutex<Background<E>>,
}

/// How far a member has been prepared.
enum Background<E> {
    NotAsked,
    Started(Arc<BackgroundScope>),
    /// The error or the panic, which is kept until `try_get` reports it.
    Failed(thread::Result<E>),
}

impl<K: Hash + Eq, V, E> Shared<K, V, E> {
    #[inline]
    fn member<Q: Hash + Eq + ToOwned<Owned = K> + ?Sized>(&self, key: &Q) -> &Member<V, E>
    where
        K: Borrow<Q>,
    {
        let new =
            || Box::new(Member { value: OnceCell::new(), background: Mutex::new(Background::NotAsked) });
        self.members.get(key).unwrap_or_else(|| self.members.insert(key.to_owned(), new()))
    }
}

impl<K: Hash + Eq, V, E> Family<K, V, E> {
    /// A family whose members `build` makes when they are first asked for.
    pub fn new(build: impl Fn(&K) -> Result<V, E> + Send + Sync + 'static) -> Self {
        Self {
            shared: Arc::new(Shared { build: Box::new(build), members: FrozenMap::new() }),
            // Twice the cores, because some builds wait while another parses their headers.
            executor: LazyLock::new(|| {
                Executor::new(2 * thread::available_parallelism().map_or(1, usize::from))
            }),
        }
    }

    /// The member for `key`. Threads that ask for a new one together build it once.
    ///
    /// # Errors
    /// That of building it. The next call tries again.
    pub fn get<Q: Hash + Eq + ToOwned<Owned = K> + ?Sized>(&self, key: &Q) -> Result<&V, E>
    where
        K: Borrow<Q>,
    {
        let member = self.shared.member(key);
        if let Some(value) = member.value.get() {
            return Ok(value);
        }
        if let Background::Started(scope) = &*lock(&member.background) {
            scope.raise();
        }
        member.value.get_or_try_init(|| (self.shared.build)(&key.to_owned()))
    }
}

impl<K, V, E> Family<K, V, E>
where
    K: Hash + Eq + Clone + Send + Sync + 'static,
    V: Send + Sync + 'static,
    E: Send + 'static,
{
    /// The member for `key` if it is ready, without blocking. Otherwise it is [prepared](Self::prepare).
    ///
    /// # Errors
    /// That of a preparation which has failed. It is given once, and the next call prepares the member again.
    pub fn try_get<Q: Hash + Eq + ToOwned<Owned = K> + ?Sized>(&self, key: &Q) -> Result<Option<&V>, E>
    where
        K: Borrow<Q>,
    {
        let member = self.shared.member(key);
        if let Some(value) = member.value.get() {
            return Ok(Some(value));
        }
        let mut background = lock(&member.background);
        match std::mem::replace(&mut *background, Background::NotAsked) {
            Background::Failed(failure) => Err(failure.unwrap_or_else(|panic| resume_unwind(panic))),
            state => {
                *background = state;
                drop(background);
                self.prepare([key.to_owned()]);
                Ok(None)
            }
        }
    }

    /// Builds members on other threads, in this order. Their compiles let all other jobs go first, until
    /// [`get`](Self::get) waits for one. Those that have not begun are dropped with the family.
    pub fn prepare(&self, keys: impl IntoIterator<Item = K>) {
        for key in keys {
            let member = self.shared.member(&key);
            let mut background = lock(&member.background);
            if member.value.get().is_some() || !matches!(*background, Background::NotAsked) {
                continue;
            }
            let scope = Arc::<BackgroundScope>::default();
            *background = Background::Started(scope.clone());
            drop(background);
            let shared = Arc::downgrade(&self.shared);
            self.executor.spawn(Lane::Bulk, async move {
                let Some(shared) = shared.upgrade() else { return };
                let member = shared.member(&key);
                let build = AssertUnwindSafe(|| member.value.get_or_try_init(|| (shared.build)(&key)).err());
                // Either the error that `build` returned, or its panic.
                if let Some(failure) = scope.apply(|| catch_unwind(build)).transpose() {
                    *lock(&member.background) = Background::Failed(failure);
                }
            });
        }
    }
}

impl<K, V, E> fmt::Debug for Family<K, V, E> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Family").finish_non_exhaustive()
    }
}
