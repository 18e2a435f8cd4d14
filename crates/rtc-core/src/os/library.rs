use std::{
    ffi::{CStr, CString, c_void},
    os::unix::ffi::OsStrExt,
    path::Path,
    ptr::{self, NonNull},
    sync::Once,
};

use super::{imports, shims};
use crate::{Error, Result};

/// An open library. It is never closed, because NVIDIA's keep threads and exit handlers.
pub(crate) struct SharedLibrary(NonNull<c_void>);

impl SharedLibrary {
    /// Opens the library at a full path.
    pub(crate) fn open(path: &Path) -> Result<Self> {
        static PREPARED: Once = Once::new();
        PREPARED.call_once(prepare);
        let failed = |reason: String| Error::Load { path: path.to_owned(), reason };
        let name = CString::new(path.as_os_str().as_bytes()).map_err(|error| failed(error.to_string()))?;
        dlopen(&name, 0).map(Self).ok_or_else(|| failed(last_error()))
    }

    /// Points the library's imports at the shims.
    pub(crate) fn shield(&self) -> Result<()> {
        // SAFETY: the handle is open, and each shim has the signature of the function that it replaces.
        unsafe { imports::redirect(self.0, shims::replacement) }
            .map_err(|error| Error::System(format!("cannot redirect the compiler's imports: {error}")))
    }

    /// The address of a function, or null.
    pub(crate) fn address(&self, name: &str) -> *const c_void {
        // SAFETY: the handle is open and the name is terminated.
        CString::new(name).map_or(ptr::null(), |name| unsafe { libc::dlsym(self.0.as_ptr(), name.as_ptr()) })
    }
}

fn prepare() {
    // NVRTC 11 and 12 have the working directory on their run path. What is loaded already is not searched for.
    for needed in [c"libpthread.so.0", c"librt.so.1", c"libdl.so.2", c"libm.so.6"] {
        dlopen(needed, 0);
    }
    // If this code is in a plugin, the shims must outlive its unloading.
    // SAFETY: `Dl_info` is plain data; on success `dli_fname` is a terminated string that the loader owns.
    unsafe {
        let mut info: libc::Dl_info = std::mem::zeroed();
        let is_known = libc::dladdr(prepare as *const c_void, &mut info) != 0 && !info.dli_fname.is_null();
        // A bare name is the program's `argv[0]`, which the loader would search every folder for.
        if is_known && CStr::from_ptr(info.dli_fname).to_bytes().contains(&b'/') {
            dlopen(CStr::from_ptr(info.dli_fname), libc::RTLD_NOLOAD);
        }
    }
}

fn dlopen(name: &CStr, flags: i32) -> Option<NonNull<c_void>> {
    // SAFETY: the name is terminated. The library's initialisers are trusted, as its compiler is.
    NonNull::new(unsafe { libc::dlopen(name.as_ptr(), libc::RTLD_NOW | libc::RTLD_NODELETE | flags) })
}

fn last_error() -> String {
    // SAFETY: `dlerror` gives null or a terminated string that lasts until this thread's next call.
    unsafe {
        libc::dlerror().as_ref().map_or("unknown error".into(), |text| CStr::from_ptr(text).to_string_lossy())
    }
    .into_owned()
}
