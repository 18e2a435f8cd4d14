//! What all loaded libraries have in common, and the owner of a C handle.

use std::{fmt, mem::ManuallyDrop};

use crate::{Library, Version};

pub(crate) mod sealed {
    /// The part of [`Compiler`](super::Compiler) that only this crate calls.
    pub trait Destroy<Raw> {
        /// # Safety
        /// `raw` must be null or a live handle of this library, which is not used again.
        unsafe fn destroy(self, raw: Raw);
    }
}

/// A loaded library. Values are cheap to copy and can be used from any thread.
pub trait Compiler: Copy + Send + Sync + sealed::Destroy<Self::Raw> {
    /// Which library it is.
    const LIBRARY: Library;
    /// Its table of C functions.
    type Api: 'static;
    /// Its C handle.
    type Raw: Copy + fmt::Debug;

    /// The C functions, for calls that this crate does not wrap.
    fn api(self) -> &'static Self::Api;

    /// The CUDA release that it belongs to.
    fn cuda_version(self) -> Version;
}

/// Owns a library's C handle, for programs that mix in calls of their own.
///
/// Each library's `create` makes one. Compiling consumes it, because a second compile on one handle returns the first one's result.
pub struct Handle<C: Compiler> {
    compiler: C,
    raw: C::Raw,
}

// SAFETY: the libraries allow a handle on any thread, though on only one at a time, so it is not `Sync`.
unsafe impl<C: Compiler> Send for Handle<C> {}

impl<C: Compiler> Handle<C> {
    /// Takes ownership of a C handle.
    ///
    /// # Safety
    /// `raw` must be a live handle that `compiler` created and has not compiled, and nothing else may destroy it.
    /// It may be null if this value is only dropped.
    pub unsafe fn from_raw(compiler: C, raw: C::Raw) -> Self {
        Self { compiler, raw }
    }

    /// The C handle, which stays owned by this value.
    pub fn as_raw(&self) -> C::Raw {
        self.raw
    }

    /// The C handle, which the caller must now destroy.
    pub fn into_raw(self) -> C::Raw {
        ManuallyDrop::new(self).raw
    }

    /// The library that it belongs to.
    pub fn compiler(&self) -> C {
        self.compiler
    }
}

impl<C: Compiler> Drop for Handle<C> {
    fn drop(&mut self) {
        // SAFETY: this value owns the handle.
        unsafe { self.compiler.destroy(self.raw) }
    }
}

impl<C: Compiler> fmt::Debug for Handle<C> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Handle({}, {:?})", C::LIBRARY, self.raw)
    }
}
