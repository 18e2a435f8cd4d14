//! The program that a worker runs, and how it is started.

use std::{
    env,
    ffi::{CStr, OsString, c_int, c_void},
    fmt, fs, io,
    os::unix::{fs::MetadataExt, process::CommandExt},
    path::{Path, PathBuf},
    process::Command,
};

use rustix::process;

use super::{
    entry::{WORKER_NAME, is_privileged},
    path_from_bytes,
};

/// An executable, and the shared library that takes it over before its `main` if it has no engine of its own.
#[derive(Clone)]
pub(crate) struct WorkerProgram {
    executable: PathBuf,
    library: Option<PathBuf>,
}

impl WorkerProgram {
    /// A program that links this crate.
    pub(crate) fn at(executable: PathBuf) -> Self {
        Self { executable, library: None }
    }

    /// What runs this very code again, or why nothing does.
    ///
    /// A shared library is preloaded into its host's executable. No other program would do, since the library
    /// may need the host's symbols, as a Python extension does.
    pub(crate) fn own() -> Result<Self, &'static str> {
        // SAFETY: `getauxval` has no precondition.
        let auxiliary = |kind| unsafe { libc::getauxval(kind) } as usize;
        if is_privileged() {
            return Err("it runs with raised privileges");
        }
        if auxiliary(libc::AT_BASE) == 0 {
            return Err("it was started through the dynamic loader");
        }
        let own_code = Self::own as *const () as usize;
        let is_library = file_base(own_code) != file_base(auxiliary(libc::AT_PHDR));
        let library = is_library.then(|| file_at(own_code).ok_or("the file of its library is not known"));
        Ok(Self { executable: own_executable(), library: library.transpose()? })
    }

    pub(super) fn command(&self) -> io::Result<Command> {
        // NVIDIA's libraries read variables that would change the code without changing the key.
        let is_harmless = |name: &str| {
            name.starts_with("LD_")
                || name.ends_with("SAN_OPTIONS")
                || ["PATH", "TMPDIR", "TZ", "LLVM_PROFILE_FILE"].contains(&name)
        };
        let mut command = Command::new(&self.executable);
        command
            .arg0(WORKER_NAME)
            .arg(std::process::id().to_string())
            .env_clear()
            .envs(env::vars_os().filter(|(name, _)| name.to_str().is_some_and(is_harmless)))
            // Huge pages for the heap: the compilers touch hundreds of megabytes of it.
            .env("GLIBC_TUNABLES", "glibc.malloc.hugetlb=1");
        if let Some(library) = &self.library {
            preload(library, &mut command)?;
        }
        Ok(command)
    }
}

/// The loader passes over a library that it cannot preload, and the host's `main` would then run. So every reason
/// for that is ruled out first.
fn preload(library: &Path, command: &mut Command) -> io::Result<()> {
    if process::getuid() != process::geteuid() || process::getgid() != process::getegid() {
        return Err(io::Error::other("the process has changed its effective user or group"));
    }
    // The path ends in " (deleted)" if the file has been replaced.
    fs::File::open(library)?;
    let (Some(folder), Some(name)) = (library.parent(), library.file_name()) else {
        return Err(io::ErrorKind::NotFound.into());
    };
    if name.as_encoded_bytes().iter().any(|byte| b" :$".contains(byte)) {
        return Err(io::Error::other("the library's name holds a space, a colon or a `$`"));
    }
    // The folder's name may hold those, so the worker starts there.
    let mut preloaded = OsString::from("./");
    preloaded.extend([name, " ".as_ref(), &env::var_os("LD_PRELOAD").unwrap_or_default()]);
    command.current_dir(folder).env("LD_PRELOAD", preloaded);
    // The library may need others that the host had loaded from places of its own.
    let search_path = env::var_os("LD_LIBRARY_PATH").unwrap_or_default();
    let folders = env::split_paths(&search_path).flat_map(std::path::absolute).chain(loaded_folders());
    let folders = folders.filter(|folder| !folder.as_os_str().as_encoded_bytes().contains(&b':'));
    command.env("LD_LIBRARY_PATH", env::join_paths(folders).map_err(io::Error::other)?);
    Ok(())
}

/// Takes the library that made this process a worker off the list, so that the programs it runs do not load it.
pub(super) fn stop_preloading_self() {
    let is_library = WorkerProgram::own().is_ok_and(|program| program.library.is_some());
    if let Ok(list) = env::var("LD_PRELOAD")
        && let Some((_, others)) = list.split_once(' ').filter(|_| is_library)
    {
        // SAFETY: a worker that is starting has one thread.
        unsafe { env::set_var("LD_PRELOAD", others) };
    }
}

/// The path that starts this executable again, even after its file was replaced.
fn own_executable() -> PathBuf {
    const SELF: &str = "/proc/self/exe";
    // Under valgrind, the link leads to valgrind for the kernel, and to this program only for the program.
    let identity = |path: &Path| fs::metadata(path).ok().map(|file| (file.dev(), file.ino()));
    let for_kernel = identity(Path::new("/proc/thread-self/exe"));
    let is_other = |path: &PathBuf| identity(path).zip(for_kernel).is_some_and(|(named, run)| named != run);
    fs::read_link(SELF).ok().filter(is_other).unwrap_or_else(|| SELF.into())
}

/// Where the file that holds an address is mapped.
fn file_base(address: usize) -> *mut c_void {
    // SAFETY: `Dl_info` is plain data, and `dladdr` accepts any address.
    unsafe {
        let mut info: libc::Dl_info = std::mem::zeroed();
        libc::dladdr(address as *const c_void, &mut info);
        info.dli_fbase
    }
}

/// The absolute path of the file that is mapped at an address. The loader's own name for it can be relative.
fn file_at(address: usize) -> Option<PathBuf> {
    let maps = fs::read("/proc/self/maps").ok()?;
    maps.split(|&byte| byte == b'\n').find_map(|line| {
        let (start, end) = str::from_utf8(line.split(|&byte| byte == b' ').next()?).ok()?.split_once('-')?;
        let range = usize::from_str_radix(start, 16).ok()?..usize::from_str_radix(end, 16).ok()?;
        let path = &line[memchr::memchr(b'/', line)?..];
        range.contains(&address).then(|| path_from_bytes(path).to_owned())
    })
}

/// The folders of the libraries that this process has loaded, in that order.
fn loaded_folders() -> Vec<PathBuf> {
    unsafe extern "C" fn visit(info: *mut libc::dl_phdr_info, _: usize, folders: *mut c_void) -> c_int {
        // SAFETY: the loader passes a terminated name, and the vector below.
        let (name, folders) =
            unsafe { (CStr::from_ptr((*info).dlpi_name), &mut *folders.cast::<Vec<PathBuf>>()) };
        if let Some(folder) = path_from_bytes(name.to_bytes()).parent()
            && folder.is_absolute()
            && !folders.iter().any(|known| known == folder)
        {
            folders.push(folder.to_owned());
        }
        0
    }
    let mut folders = Vec::new();
    // SAFETY: `visit` gets the pointer that it expects.
    unsafe { libc::dl_iterate_phdr(Some(visit), (&raw mut folders).cast()) };
    folders
}

impl fmt::Display for WorkerProgram {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.library.as_ref().unwrap_or(&self.executable).display().fmt(f)
    }
}
