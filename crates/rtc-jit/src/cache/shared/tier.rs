//! Look-ups and uploads.
//!
//! The object `rtc/v1/<key>` is the time of its expiry in seconds, or 0, and then a bundle of the key's
//! latest entries. Once the store has failed, nobody waits for it again until a probe in the background
//! has had an answer.

use std::{
    sync::{Arc, Condvar, Mutex, OnceLock, mpsc},
    time::{Duration, Instant, SystemTime},
};

use tokio::runtime::{Builder, Runtime};

use super::{
    SharedConfig,
    store::{Answer, Store},
};
use crate::{
    Result,
    cache::{Entry, Key, bundle},
    lock,
};

/// How many states of its headers a key keeps.
const VARIANTS: usize = 4;
const PROBE_INTERVAL: Duration = Duration::from_millis(500);
/// An upload may take this many times as long as a look-up.
const UPLOAD_PATIENCE: u32 = 5;
/// Results beyond this many bytes are dropped while uploads lag.
const MOST_PENDING: usize = 512 << 20;

pub(crate) struct SharedCache {
    config: SharedConfig,
    store: Arc<Store>,
    /// Made by the first local miss, so that a local hit pays nothing.
    runtime: OnceLock<Option<Runtime>>,
    state: Arc<State>,
}

#[derive(Default)]
struct State {
    /// When the store last failed or was probed, while it is taken to be down.
    down: Mutex<Option<Instant>>,
    pending_bytes: Mutex<usize>,
    uploaded: Condvar,
}

impl State {
    /// Notes how a request went.
    fn note<T>(&self, what: &str, outcome: Result<Answer<T>, impl Sized>) -> Option<T> {
        let reason = match outcome {
            Ok(Ok(value)) => {
                *lock(&self.down) = None;
                return Some(value);
            }
            Ok(Err(reason)) => reason,
            Err(_) => "no answer in time",
        };
        if lock(&self.down).replace(Instant::now()).is_none() {
            tracing::warn!(
                reason,
                "the shared cache failed on {what}, and is left out until it answers again"
            );
        }
        None
    }
}

fn now() -> u64 {
    SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs()
}

fn object_name(key: &Key) -> String {
    format!("rtc/v1/{key}")
}

/// The sound entries of a key. An object that is absent, expired or damaged has none.
async fn download(store: &Store, key: &Key) -> Answer<Vec<Entry>> {
    let object = store.read(&object_name(key)).await?.unwrap_or_default();
    let mut entries = Vec::new();
    let is_fresh = |expiry: &[u8; 8]| *expiry == [0; 8] || u64::from_le_bytes(*expiry) > now();
    if let Some((_, bundle)) = object.split_first_chunk().filter(|(expiry, _)| is_fresh(expiry)) {
        let read = bundle::read(bundle, |stored, entry, _| {
            entries.extend((stored == *key).then_some(entry));
            Ok(())
        });
        read.unwrap_or_else(
            |error| tracing::warn!(%key, %error, "the shared cache returned a damaged object"),
        );
    }
    Ok(entries)
}

async fn upload(store: &Store, key: Key, entry: Entry, expiry: Option<Duration>) -> Answer<()> {
    let mut entries = download(store, &key).await?;
    entries.retain(|other| other.dependencies != entry.dependencies);
    let mut object = expiry
        .map_or(0, |expiry| now().saturating_add(expiry.as_secs()).saturating_add(1))
        .to_le_bytes()
        .to_vec();
    let newest = [entry].into_iter().chain(entries).take(VARIANTS).map(|entry| Ok((key, entry)));
    bundle::write(&mut object, newest).map_err(|_| "cannot encode")?;
    store.write(&object_name(&key), object, expiry).await
}

impl SharedCache {
    pub(crate) fn new(config: SharedConfig) -> Result<Self> {
        let store = Arc::new(Store::parse(&config.url)?);
        Ok(Self { config, store, runtime: OnceLock::new(), state: Arc::default() })
    }

    /// `None` while the store is down. It is then probed now and again.
    fn runtime_if_up(&self, key: Key) -> Option<&Runtime> {
        let start = || {
            Builder::new_multi_thread()
                .worker_threads(1)
                .thread_name("rtc-shared-cache")
                .enable_all()
                .build()
                .ok()
        };
        let runtime = self.runtime.get_or_init(start).as_ref()?;
        let mut down = lock(&self.state.down);
        let Some(since) = down.as_mut() else { return Some(runtime) };
        if since.elapsed() > PROBE_INTERVAL {
            *since = Instant::now();
            let store = self.store.clone();
            let state = self.state.clone();
            let timeout = self.config.timeout;
            runtime.spawn(async move {
                drop(state.note("a probe", tokio::time::timeout(timeout, download(&store, &key)).await))
            });
        }
        None
    }

    pub(crate) fn get(&self, &key: &Key) -> Vec<Entry> {
        let Some(runtime) = self.runtime_if_up(key) else { return Vec::new() };
        let (sender, answer) = mpsc::channel();
        let store = self.store.clone();
        let request = runtime.spawn(async move { drop(sender.send(download(&store, &key).await)) });
        let outcome = answer.recv_timeout(self.config.timeout);
        request.abort();
        self.state.note("a look-up", outcome).unwrap_or_default()
    }

    /// Starts an upload and returns at once.
    pub(crate) fn put(&self, &key: &Key, entry: &Entry) {
        let Some(runtime) = self.runtime_if_up(key).filter(|_| !self.config.read_only) else { return };
        let size = entry.size();
        let mut pending = lock(&self.state.pending_bytes);
        if *pending + size > MOST_PENDING {
            return tracing::warn!(%key, "uploads to the shared cache lag, so this result is not shared");
        }
        *pending += size;
        let store = self.store.clone();
        let state = self.state.clone();
        let entry = entry.portable();
        let expiry = self.config.expiry;
        let timeout = self.upload_timeout();
        runtime.spawn(async move {
            match tokio::time::timeout(timeout, upload(&store, key, entry, expiry)).await {
                // A store that refuses writes still serves reads.
                Ok(Err(reason)) => tracing::warn!(reason, "the shared cache refused an upload"),
                outcome => drop(state.note("an upload", outcome)),
            }
            *lock(&state.pending_bytes) -= size;
            state.uploaded.notify_all();
        });
    }

    fn upload_timeout(&self) -> Duration {
        self.config.timeout.saturating_mul(UPLOAD_PATIENCE)
    }

    pub(crate) fn flush(&self) {
        drop(self.state.uploaded.wait_timeout_while(
            lock(&self.state.pending_bytes),
            self.upload_timeout(),
            |bytes| *bytes > 0,
        ));
    }
}

impl Drop for SharedCache {
    /// A plain drop would panic if the last engine were dropped in the user's own async code.
    fn drop(&mut self) {
        if let Some(Some(runtime)) = self.runtime.take() {
            runtime.shutdown_background();
        }
    }
}
