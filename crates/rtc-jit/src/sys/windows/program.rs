//! The program that a worker runs, and what it is started with.

use std::{
    env,
    ffi::{OsStr, OsString},
    fmt, io,
    os::windows::ffi::{OsStrExt, OsStringExt},
    path::{Path, PathBuf},
    ptr,
};

use windows_sys::Win32::{
    Foundation::HMODULE,
    System::{
        LibraryLoader::{
            GET_MODULE_HANDLE_EX_FLAG_FROM_ADDRESS, GET_MODULE_HANDLE_EX_FLAG_UNCHANGED_REFCOUNT,
            GetModuleFileNameW, GetModuleHandleExW, GetModuleHandleW,
        },
        ProcessStatus::K32EnumProcessModules,
        Threading::GetCurrentProcess,
    },
};

use super::entry::{CONNECTION, DLL_ENTRY};

/// An executable, and the DLL that it is to run if it has no engine of its own.
#[derive(Clone)]
pub(crate) struct WorkerProgram {
    executable: PathBuf,
    dll: Option<PathBuf>,
}

impl WorkerProgram {
    /// A program that links this crate.
    pub(crate) fn at(executable: PathBuf) -> Self {
        Self { executable, dll: None }
    }

    /// What runs this very code again, or why nothing does. A DLL is run by the system's `rundll32`.
    pub(crate) fn own() -> Result<Self, &'static str> {
        let Some(dll) = own_dll() else {
            return env::current_exe().map(Self::at).map_err(|_| "the path of its executable is not known");
        };
        let windows = env::var_os("SystemRoot").ok_or("the variable SystemRoot is not set")?;
        Ok(Self { executable: Path::new(&windows).join(r"System32\rundll32.exe"), dll: Some(file_of(dll)) })
    }

    /// The terminated command line. No path can hold a quote.
    pub(super) fn command_line(&self) -> Vec<u16> {
        let mut line = OsString::from_iter(["\"".as_ref(), self.executable.as_os_str(), "\"".as_ref()]);
        if let Some(dll) = &self.dll {
            line.extend([" \"".as_ref(), dll.as_os_str(), "\",".as_ref(), OsStr::new(DLL_ENTRY)]);
        }
        line.encode_wide().chain([0]).collect()
    }

    /// The block of variables. NVIDIA's libraries read some that would change the code without changing the key.
    pub(super) fn environment(&self, connection: &str) -> io::Result<Vec<u16>> {
        const HARMLESS: [&str; 7] =
            ["LLVM_PROFILE_FILE", "SystemDrive", "SystemRoot", "TEMP", "TMP", "TZ", "windir"];
        let path = env::var_os("PATH").unwrap_or_default();
        // A DLL may need others that the host had loaded from places of its own, as a Python extension does.
        let loaded = if self.dll.is_some() { loaded_folders() } else { Vec::new() };
        let path =
            env::join_paths(loaded.into_iter().chain(env::split_paths(&path))).map_err(io::Error::other)?;
        let kept = HARMLESS.into_iter().filter_map(|name| Some((name, env::var_os(name)?)));
        let mut variables: Vec<_> = kept.chain([("PATH", path), (CONNECTION, connection.into())]).collect();
        variables.sort_by_key(|(name, _)| name.to_ascii_uppercase());
        let mut block = OsString::new();
        for (name, value) in variables {
            block.extend([name.as_ref(), "=".as_ref(), value.as_os_str(), "\0".as_ref()]);
        }
        Ok(block.encode_wide().chain([0]).collect())
    }
}

/// The module that holds this code, unless it is the executable.
pub(super) fn own_dll() -> Option<HMODULE> {
    let flags = GET_MODULE_HANDLE_EX_FLAG_FROM_ADDRESS | GET_MODULE_HANDLE_EX_FLAG_UNCHANGED_REFCOUNT;
    let mut own = ptr::null_mut();
    // SAFETY: with these flags the name is any address, and one handle is written. No name means the executable.
    unsafe {
        GetModuleHandleExW(flags, own_dll as *const u16, &mut own);
        Some(own).filter(|own| *own != GetModuleHandleW(ptr::null()))
    }
}

fn file_of(module: HMODULE) -> PathBuf {
    let mut name = vec![0; 1 << 15];
    // SAFETY: the buffer has that length.
    let length = unsafe { GetModuleFileNameW(module, name.as_mut_ptr(), name.len() as u32) };
    OsString::from_wide(&name[..length as usize]).into()
}

/// The folders of the modules that this process has loaded, in that order.
fn loaded_folders() -> Vec<PathBuf> {
    let mut modules = vec![ptr::null_mut(); 4096];
    let mut size = 0;
    // SAFETY: the array has that size.
    unsafe {
        K32EnumProcessModules(
            GetCurrentProcess(),
            modules.as_mut_ptr(),
            size_of_val(&*modules) as u32,
            &mut size,
        )
    };
    modules.truncate(size as usize / size_of::<HMODULE>());
    let mut folders = Vec::new();
    for mut folder in modules.into_iter().map(file_of) {
        if folder.pop() && !folders.contains(&folder) {
            folders.push(folder);
        }
    }
    folders
}

impl fmt::Display for WorkerProgram {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.dll.as_ref().unwrap_or(&self.executable).display().fmt(f)
    }
}
