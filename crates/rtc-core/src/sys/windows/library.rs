//! Opening one of NVIDIA's libraries.

use std::{env, error::Error as _, ffi::c_void, mem::ManuallyDrop, path::Path, ptr};

use libloading::os::windows::{LOAD_LIBRARY_SEARCH_DLL_LOAD_DIR, LOAD_LIBRARY_SEARCH_SYSTEM32, Library};
use windows_sys::Win32::System::LibraryLoader::{
    GET_MODULE_HANDLE_EX_FLAG_FROM_ADDRESS, GET_MODULE_HANDLE_EX_FLAG_PIN, GetModuleHandleExW,
};

use super::{host_state, imports};
use crate::{Error, Result, sys::environment};

/// An open library, by the address at which it is mapped. It is never closed, because NVIDIA's keep threads.
pub(crate) struct SharedLibrary(isize);

impl SharedLibrary {
    /// Opens the library at a full path.
    ///
    /// # Safety
    /// Its constructors must be sound.
    pub(crate) unsafe fn open(path: &Path) -> Result<Self> {
        // If this code is in a plugin, the replacements must outlive its unloading.
        pin(pin as *const c_void);
        // The library copies the environment as it is loaded, before anything can be hidden from it.
        if env::vars_os().any(|(name, _)| may_change_code(&name.to_string_lossy().to_ascii_uppercase())) {
            environment::note_seen();
        }
        // Neither the working directory nor `PATH` is searched for what it needs.
        let flags = LOAD_LIBRARY_SEARCH_DLL_LOAD_DIR | LOAD_LIBRARY_SEARCH_SYSTEM32;
        // SAFETY: by the contract above.
        let library = unsafe { Library::load_with_flags(path, flags) }.map_err(|error| Error::Load {
            path: path.to_owned(),
            reason: error.source().unwrap_or(&error).to_string(),
        })?;
        Ok(Self(library.into_raw()))
    }

    /// Points the library's imports at the replacements.
    pub(crate) fn redirect_imports(&self) -> Result<()> {
        let is_nvrtc = !self.address("nvrtcCompileProgram").is_null();
        #[cfg(feature = "engine")]
        let for_nvrtc =
            |name: &[u8]| super::heap::replacement(name).or_else(|| host_state::replacement(name));
        #[cfg(not(feature = "engine"))]
        let for_nvrtc = host_state::replacement;
        // SAFETY: the library stays loaded, and each replacement has the signature of the function that it replaces.
        unsafe {
            imports::redirect(self.0 as usize, if is_nvrtc { for_nvrtc } else { host_state::replacement })
        }
        .map_err(|error| Error::System(format!("cannot redirect the compiler's imports: {error}")))
    }

    /// The address of a function, or null.
    pub(crate) fn address(&self, name: &str) -> *const c_void {
        // SAFETY: the handle is open and stays so, and any symbol's address is a pointer.
        unsafe {
            ManuallyDrop::new(Library::from_raw(self.0)).get(name).map_or(ptr::null(), |address| *address)
        }
    }
}

/// NVIDIA's installers set variables such as `NVTOOLSEXT_PATH`, which no compiler reads.
fn may_change_code(variable: &str) -> bool {
    variable.starts_with("NV") && !variable.ends_with("_PATH") && !variable.ends_with("_ROOT")
}

/// Keeps the module that holds an address loaded for good.
fn pin(address: *const c_void) {
    let flags = GET_MODULE_HANDLE_EX_FLAG_FROM_ADDRESS | GET_MODULE_HANDLE_EX_FLAG_PIN;
    // SAFETY: with these flags the name is any address, and one handle is written.
    unsafe { GetModuleHandleExW(flags, address.cast(), &mut ptr::null_mut()) };
}
