//! Opening one of NVIDIA's libraries.

use std::{
    cell::RefCell,
    error::Error as _,
    ffi::{CStr, OsStr, c_int, c_void},
    io,
    mem::ManuallyDrop,
    os::unix::ffi::OsStrExt,
    path::Path,
    ptr,
    sync::Once,
};

use libloading::os::unix::Library;

use super::{early, exit, host_state, imports::Mapped};
use crate::{Error, Result};

/// An open library. It is never closed, because NVIDIA's keep threads and exit handlers.
pub(crate) struct SharedLibrary(*mut c_void);

impl SharedLibrary {
    /// Opens the library at a full path.
    ///
    /// # Safety
    /// Its constructors must be sound.
    pub(crate) unsafe fn open(path: &Path) -> Result<Self> {
        static PREPARED: Once = Once::new();
        PREPARED.call_once(prepare);
        BEING_LOADED.set(path.as_os_str().as_bytes().to_vec());
        // If this fails, the plain way below works without it, or says what is wrong with the file.
        // SAFETY: by the contract above.
        let _loaded = unsafe { early::load(path, redirect_early) };
        open(path.as_os_str(), 0).map(Self).map_err(|error| Error::Load {
            path: path.to_owned(),
            reason: error.source().unwrap_or(&error).to_string(),
        })
    }

    /// Points the library's imports at the replacements.
    pub(crate) fn redirect_imports(&self) -> Result<()> {
        let is_nvrtc = !self.address("nvrtcCompileProgram").is_null();
        #[cfg(feature = "engine")]
        let for_nvrtc =
            |name: &[u8]| super::copies::replacement(name).or_else(|| host_state::replacement(name));
        #[cfg(not(feature = "engine"))]
        let for_nvrtc = host_state::replacement;
        // SAFETY: the handle stays open, and each replacement has the signature of the function that it replaces.
        let redirected = unsafe {
            match Mapped::of(self.0) {
                Some(library) => library.redirect(if is_nvrtc { for_nvrtc } else { host_state::replacement }),
                None => Err(io::Error::other("the loader does not list it")),
            }
        };
        redirected.map_err(|error| Error::System(format!("cannot redirect the compiler's imports: {error}")))
    }

    /// The address of a function, or null.
    pub(crate) fn address(&self, name: &str) -> *const c_void {
        // SAFETY: the handle is open and stays so, and any symbol's address is a pointer.
        unsafe {
            ManuallyDrop::new(Library::from_raw(self.0)).get(name).map_or(ptr::null(), |address| *address)
        }
    }
}

thread_local! {
    static BEING_LOADED: RefCell<Vec<u8>> = const { RefCell::new(Vec::new()) };
}

extern "C" fn redirect_early() {
    if let Some(library) = Mapped::at(&BEING_LOADED.take()) {
        // SAFETY: each replacement has the signature of the function that it replaces.
        let _ = unsafe { library.redirect(host_state::replacement_while_loading) };
    }
}

fn prepare() {
    exit::wait_first_at_exit();
    // NVRTC 11 and 12 have the working directory on their run path. What is loaded already is not searched for.
    for needed in ["libpthread.so.0", "librt.so.1", "libdl.so.2", "libm.so.6"] {
        let _ = open(needed.as_ref(), 0);
    }
    // If this code is in a plugin, the replacements must outlive its unloading.
    // SAFETY: `Dl_info` is plain data; on success `dli_fname` is a terminated string that the loader owns.
    let own_file = unsafe {
        let mut info: libc::Dl_info = std::mem::zeroed();
        let is_known = libc::dladdr(prepare as *const c_void, &mut info) != 0 && !info.dli_fname.is_null();
        if is_known { CStr::from_ptr(info.dli_fname).to_bytes() } else { &[] }
    };
    // A bare name is the program's `argv[0]`, which the loader would search every folder for.
    if own_file.contains(&b'/') {
        let _ = open(OsStr::from_bytes(own_file), libc::RTLD_NOLOAD);
    }
}

fn open(name: &OsStr, flags: c_int) -> Result<*mut c_void, libloading::Error> {
    // SAFETY: the library's initialisers are trusted, as its compiler is.
    unsafe { Library::open(Some(name), libc::RTLD_NOW | libc::RTLD_NODELETE | flags) }.map(Library::into_raw)
}
