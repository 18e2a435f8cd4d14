//! A function of ours that takes the place of one that a library imports.

use std::{
    cell::Cell,
    sync::atomic::{AtomicUsize, Ordering},
};

use super::thread::is_shielded;

/// What is stored in place of an import.
pub(super) struct Replacement {
    pub(super) address: *const (),
    /// For a function: where to keep what another copy of this crate had stored there.
    pub(super) other_copy: Option<&'static OtherCopy>,
}

/// The replacement that another copy of this crate made for a function, as when a process loads two Python
/// extensions. Only that copy recognises its own threads, so calls from all threads but ours go on to it.
pub(super) struct OtherCopy(AtomicUsize);

impl OtherCopy {
    pub(super) const fn new() -> Self {
        Self(AtomicUsize::new(0))
    }

    pub(super) fn set(&self, address: usize) {
        self.0.store(address, Ordering::Release);
    }

    /// Runs `call` with the other copy's function, unless there is none or the call is for this copy to answer.
    pub(super) fn forward<T>(&self, call: impl FnOnce(usize) -> T) -> Option<T> {
        thread_local! {
            /// Two copies that came to two libraries in opposite orders would forward to each other for ever.
            static IS_FORWARDING: Cell<bool> = const { Cell::new(false) };
        }
        let address = self.0.load(Ordering::Acquire);
        if address == 0 || is_shielded() || IS_FORWARDING.replace(true) {
            return None;
        }
        let result = call(address);
        IS_FORWARDING.set(false);
        Some(result)
    }
}

/// The [`Replacement`] that calls a function with this signature.
macro_rules! replacement {
    ($function:ident($($argument:ident: $type:ty),*) -> $result:ty) => {{
        use $crate::sys::replacement::{OtherCopy, Replacement};
        static OTHER_COPY: OtherCopy = OtherCopy::new();
        #[allow(unused_unsafe)]
        unsafe extern "system" fn entry($($argument: $type),*) -> $result {
            type Function = unsafe extern "system" fn($($type),*) -> $result;
            // SAFETY: both functions stand for the same import, and get the library's own arguments.
            unsafe {
                let forward = |address| std::mem::transmute::<usize, Function>(address)($($argument),*);
                OTHER_COPY.forward(forward).unwrap_or_else(|| $function($($argument),*))
            }
        }
        Replacement { address: entry as *const (), other_copy: Some(&OTHER_COPY) }
    }};
}
pub(super) use replacement;
