//! Values that are made once for each key.

use std::{borrow::Borrow, fmt, hash::Hash};

use elsa::sync::FrozenMap;
use once_cell::sync::OnceCell;

/// A program's specialisations, looked up by a small key: for hot loops.
///
/// Finding one that exists hashes only the key, touches no file and allocates nothing. So a family does
/// not notice edited headers; make a new one to reload.
///
/// ```
/// let squares = rtc_jit::Family::new(|n: &u32| Ok::<_, String>(n * n));
/// assert_eq!(*squares.get(&12)?, 144);
/// # Ok::<(), String>(())
/// ```
pub struct Family<K, V, E> {
    #[allow(clippy::type_complexity)]
    build: Box<dyn Fn(&K) -> Result<V, E> + Send + Sync>,
    members: FrozenMap<K, Box<OnceCell<V>>>,
}

impl<K: Hash + Eq, V, E> Family<K, V, E> {
    /// A family whose members `build` makes when they are first asked for.
    pub fn new(build: impl Fn(&K) -> Result<V, E> + Send + Sync + 'static) -> Self {
        Self { build: Box::new(build), members: FrozenMap::new() }
    }

    /// The member for `key`. Threads that ask for a new one together build it once; a failure is not kept.
    pub fn get<Q: Hash + Eq + ToOwned<Owned = K> + ?Sized>(&self, key: &Q) -> Result<&V, E>
    where
        K: Borrow<Q>,
    {
        let member =
            self.members.get(key).unwrap_or_else(|| self.members.insert(key.to_owned(), Box::default()));
        member.get_or_try_init(|| (self.build)(&key.to_owned()))
    }
}

impl<K, V, E> fmt::Debug for Family<K, V, E> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Family").finish_non_exhaustive()
    }
}
