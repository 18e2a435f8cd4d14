//! The images that are loaded, each once in each context.

use std::{
    collections::HashMap,
    hash::BuildHasher,
    sync::{Arc, LazyLock, Mutex, Weak},
};

use cudarc::driver::{CudaContext, CudaModule, CudaStream};
use once_cell::sync::OnceCell;
use rtc_core::Artifact;

use crate::{JitOptions, Result, lock};

/// One image in one context. Its modules, kernels and variables keep it loaded.
pub(crate) struct Loaded {
    pub(crate) context: Arc<CudaContext>,
    image: Artifact,
    /// Set by the first who loads the image. Others wait for that, without holding up other images.
    pub(crate) module: OnceCell<Arc<CudaModule>>,
    merging_stream: OnceCell<Arc<CudaStream>>,
    /// Held while a kernel's limit on dynamic shared memory is raised, so that no thread lowers it again.
    pub(crate) raising_limit: Mutex<()>,
}

/// A context's address, the options that an image was loaded with, and a hash of its size and its start.
type Bucket = (usize, JitOptions, u64);

static LOADED: LazyLock<Mutex<HashMap<Bucket, Vec<Weak<Loaded>>>>> = LazyLock::new(Mutex::default);

impl Loaded {
    /// The entry for this image in this context. Its module may not be loaded yet.
    pub(crate) fn find_or_add(
        context: &Arc<CudaContext>,
        image: &Artifact,
        options: JitOptions,
    ) -> Arc<Self> {
        const HASHED_BYTES: usize = 64 << 10;
        let bytes = image.as_bytes();
        let mut all = lock(&LOADED);
        // Dropping the unloaded images only when the map would grow keeps the cost of each load constant.
        if all.len() == all.capacity() {
            all.retain(|_, bucket| bucket.iter().any(|loaded| loaded.strong_count() > 0));
        }
        let hash = all.hasher().hash_one((bytes.len(), &bytes[..bytes.len().min(HASHED_BYTES)]));
        let bucket = all.entry((context.cu_ctx().addr(), options, hash)).or_default();
        bucket.retain(|loaded| loaded.strong_count() > 0);
        if let Some(known) =
            bucket.iter().filter_map(Weak::upgrade).find(|known| known.image.as_bytes() == bytes)
        {
            return known;
        }
        let added = Arc::new(Self {
            context: context.clone(),
            image: image.clone(),
            module: OnceCell::new(),
            raising_limit: Mutex::new(()),
            merging_stream: OnceCell::new(),
        });
        bucket.push(Arc::downgrade(&added));
        added
    }

    /// A stream that runs nothing, and only waits for events on behalf of this module's launches.
    pub(crate) fn merging_stream(&self) -> Result<&CudaStream> {
        Ok(self.merging_stream.get_or_try_init(|| self.context.new_stream())?)
    }

    pub(crate) fn module(&self) -> &Arc<CudaModule> {
        self.module.wait()
    }
}
