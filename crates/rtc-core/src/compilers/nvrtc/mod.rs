//! NVRTC: loading it, and making a program's handle.

mod compile;
mod pch;

use std::{
    ffi::c_int,
    path::Path,
    ptr,
    sync::{PoisonError, RwLock},
};

use nvrtc_sys::{Api, nvrtcProgram};
use rtc_toolkit::Component;

use self::{
    compile::{c_expression, compile},
    pch::PchWatch,
};
use super::{impl_compiler, read_version};
use crate::{
    Compiler, CudaProgram, Handle, NvrtcOptions, Result, Toolkit, Version,
    compilation_output::CudaOutput,
    ffi::{self, Registry, call, list},
    hooks::Hooks,
    sys,
};

/// NVRTC, the CUDA C++ compiler.
///
/// Threads may compile at once, but its front end runs one compile at a time in a process.
///
/// ```no_run
/// use rtc_core::{Arch, CudaProgram, Nvrtc, NvrtcOptions, Toolkit};
///
/// let nvrtc = Nvrtc::load(&Toolkit::find()?)?;
/// let program = CudaProgram::new("k.cu", r#"extern "C" __global__ void k(int* x) { *x = N; }"#);
/// let output = nvrtc.compile(&program, &NvrtcOptions::new(Arch::sm(90)).define("N", 4))?;
/// println!("{}", output.cubin()?);
/// # Ok::<(), rtc_core::Error>(())
/// ```
#[derive(Clone, Copy)]
pub struct Nvrtc(&'static Loaded);

struct Loaded {
    api: Api,
    version: Version,
    /// Resizing the heap for precompiled headers frees it, so no compile may be running then.
    pch_heap: RwLock<()>,
}

impl_compiler!(Nvrtc, Nvrtc, Api, nvrtcProgram, nvrtcDestroyProgram);

/// The release that brought precompiled headers and cancellation.
const PCH: (u32, u32) = (12, 8);

impl Nvrtc {
    /// Loads a toolkit's NVRTC.
    ///
    /// # Errors
    /// [`Error::Toolkit`](crate::Error::Toolkit) if the toolkit lacks it, and [`Error::Load`](crate::Error::Load)
    /// if it cannot be loaded.
    pub fn load(toolkit: &Toolkit) -> Result<Self> {
        // SAFETY: a toolkit is trusted to hold NVIDIA's libraries, as `PATH` is trusted with programs.
        unsafe { Self::open(toolkit.path(Component::Nvrtc)?) }
    }

    /// Loads the library at `path`. Its builtins library must lie beside it.
    ///
    /// # Errors
    /// [`Error::Load`](crate::Error::Load) if the file cannot be loaded, or is another library.
    ///
    /// # Safety
    /// The file must be NVIDIA's library: opening it runs its code, and its functions are taken on trust.
    pub unsafe fn open(path: impl AsRef<Path>) -> Result<Self> {
        static LOADED: Registry<Loaded> = Registry::new();
        let describe = |library: &sys::SharedLibrary, path: &Path| {
            // SAFETY: the addresses are those of a library that is never unloaded.
            let api = unsafe { Api::resolve(|name| library.address(name)) };
            let version = read_version!(api, nvrtcVersion, path);
            // NVRTC asks for this library by name alone, and finds it only if it is loaded already.
            let builtins = rtc_toolkit::builtins_beside(path, version);
            // SAFETY: it is part of the same library.
            unsafe { sys::SharedLibrary::open(&builtins) }?;
            Ok(Loaded { api, version, pch_heap: RwLock::new(()) })
        };
        // SAFETY: by the contract above.
        unsafe { LOADED.open(path.as_ref(), describe) }.map(Self)
    }

    /// The numbers of the architectures that it compiles for, in ascending order.
    ///
    /// # Errors
    /// [`Error::TooOld`](crate::Error::TooOld) before CUDA 11.2.
    pub fn supported_archs(self) -> Result<Vec<u32>> {
        list!(self, nvrtcGetNumSupportedArchs, nvrtcGetSupportedArchs as [u32; 1] since (11, 2))
            .map(Vec::into_flattened)
    }

    /// Whether it has precompiled headers and cancellation.
    pub fn has_pch(self) -> bool {
        self.api().nvrtcGetPCHCreateStatus.is_some()
    }

    /// Whether it can make OptiX IR.
    pub fn has_optix_ir(self) -> bool {
        self.api().nvrtcGetOptiXIR.is_some()
    }

    /// Whether it can make tile IR.
    pub fn has_tile_ir(self) -> bool {
        self.api().nvrtcGetTileIR.is_some()
    }

    /// Whether it carries a copy of the toolkit's headers.
    pub fn has_bundled_headers(self) -> bool {
        self.api().nvrtcInstallBundledHeaders.is_some()
    }

    /// Unpacks the headers that it carries into `dir`, unless they are there. Give each release its own folder.
    ///
    /// # Errors
    /// [`Error::TooOld`](crate::Error::TooOld) before CUDA 13.3, and [`Error::Call`](crate::Error::Call) if the
    /// folder cannot be written.
    pub fn install_bundled_headers(self, dir: &Path) -> Result<()> {
        let dir = ffi::c_text("the headers' folder", dir.as_os_str().as_encoded_bytes())?;
        let flags = nvrtc_sys::NVRTC_INSTALL_HEADERS_SKIP_IF_EXISTS;
        // SAFETY: the path is terminated, and the error text is optional.
        sys::run_shielded(|| unsafe {
            call!(self, nvrtcInstallBundledHeaders(dir.as_ptr(), flags, ptr::null_mut()) since (13, 3))
        })
    }

    /// The size in bytes of the heap that precompiled headers live in.
    ///
    /// # Errors
    /// [`Error::TooOld`](crate::Error::TooOld) before CUDA 12.8.
    pub fn pch_heap_size(self) -> Result<usize> {
        let mut size = 0;
        // SAFETY: the pointer is valid for writes.
        unsafe { call!(self, nvrtcGetPCHHeapSize(&mut size) since PCH) }.map(|()| size)
    }

    /// Resizes that heap once running compiles have finished. Existing precompiled headers become unusable.
    ///
    /// # Errors
    /// [`Error::TooOld`](crate::Error::TooOld) before CUDA 12.8.
    pub fn set_pch_heap_size(self, size: usize) -> Result<()> {
        let _alone = self.0.pch_heap.write().unwrap_or_else(PoisonError::into_inner);
        // SAFETY: no compile of ours is using the heap.
        unsafe { call!(self, nvrtcSetPCHHeapSize(size) since PCH) }
    }

    /// Compiles a program.
    ///
    /// # Errors
    /// [`Error::Compile`](crate::Error::Compile) with the log if the library rejects the program.
    /// [`Error::InvalidInput`](crate::Error::InvalidInput), [`Error::InvalidOption`](crate::Error::InvalidOption)
    /// or [`Error::TooOld`](crate::Error::TooOld) if rtc refuses an input or an option before that.
    pub fn compile(self, program: &CudaProgram, options: &NvrtcOptions) -> Result<CudaOutput> {
        self.compile_with(program, options, Hooks::default())
    }

    /// Compiles a program that can be cancelled, or that sees other files than the disk's.
    ///
    /// # Errors
    /// Those of [`compile`](Self::compile), and [`Error::Cancelled`](crate::Error::Cancelled).
    pub fn compile_with(
        self,
        program: &CudaProgram,
        options: &NvrtcOptions,
        hooks: Hooks<'_>,
    ) -> Result<CudaOutput> {
        let create = || self.create(program);
        if !hooks.may_replace_source {
            return self.run(create, program, options, hooks);
        }
        // SAFETY: file hooks run only during the compile, while the program lives.
        self.run(|| unsafe { sys::find_source_copy(program.source(), create) }, program, options, hooks)
    }

    /// Makes the C handle for a program, with its headers and name expressions.
    ///
    /// # Errors
    /// [`Error::InvalidInput`](crate::Error::InvalidInput) for text that NVRTC would not read to its end, or a
    /// malformed name expression.
    pub fn create(self, program: &CudaProgram) -> Result<Handle<Self>> {
        for (name, text) in program.headers().chain([(program.name(), program.source())]) {
            crate::text::refuse_early_end(name, text)?;
        }
        let name = ffi::c_text("the program's name", acceptable_name(program.name()))?;
        let (names, texts): (Vec<_>, Vec<_>) =
            program.headers().map(|(name, text)| (ffi::c_text(name, name), ffi::c_text(name, text))).unzip();
        let names = names.into_iter().collect::<Result<Vec<_>>>()?;
        let texts = texts.into_iter().collect::<Result<Vec<_>>>()?;
        let count = names.len() as c_int;
        let names = ffi::pointers(&names);
        let texts = ffi::pointers(&texts);
        let mut raw = ptr::null_mut();
        // SAFETY: all strings are terminated and both arrays have `count` elements. NVRTC copies them.
        let handle = unsafe {
            call!(
                self,
                nvrtcCreateProgram(
                    &mut raw,
                    program.source.with_nul().as_ptr().cast(),
                    name.as_ptr(),
                    count,
                    texts.as_ptr(),
                    names.as_ptr()
                )
            )?;
            Handle::from_raw(self, raw)
        };
        for expression in program.name_expressions() {
            let expression = c_expression(program, expression)?;
            // SAFETY: the handle is live and the text is terminated.
            unsafe { call!(self, nvrtcAddNameExpression(raw, expression.as_ptr())) }?;
        }
        Ok(handle)
    }

    /// The handle is made on the shielded thread too, so that `exit` waits for that as well.
    fn run(
        self,
        handle: impl FnOnce() -> Result<Handle<Self>> + Send,
        program: &CudaProgram,
        options: &NvrtcOptions,
        hooks: Hooks<'_>,
    ) -> Result<CudaOutput> {
        let _heap = self.0.pch_heap.read().unwrap_or_else(PoisonError::into_inner);
        let Some(watch) = PchWatch::begin(program, options, hooks.files)? else {
            return sys::run_with_hooks(hooks, || compile(handle()?, program, options, hooks));
        };
        let result =
            sys::run_with_hooks(hooks.files(&watch), || compile(handle()?, program, watch.options(), hooks));
        watch.finish(result)
    }
}

impl Handle<Nvrtc> {
    /// Compiles it. `program` gives its name and the name expressions to look up.
    ///
    /// # Errors
    /// Those of [`Nvrtc::compile_with`].
    pub fn compile(
        self,
        program: &CudaProgram,
        options: &NvrtcOptions,
        hooks: Hooks<'_>,
    ) -> Result<CudaOutput> {
        self.compiler().run(|| Ok(self), program, options, hooks)
    }
}

/// NVRTC takes a name that begins with a dash for an option, and copies a quote into PTX unescaped.
fn acceptable_name(name: &str) -> String {
    let (folder, file) = name.split_at(name.rfind('/').map_or(0, |slash| slash + 1));
    let plain = |text: &str| text.replace(['"', '\n'], "_");
    // A real folder must keep its name, for the headers in it.
    let folder = if Path::new(folder).is_dir() { folder.to_owned() } else { plain(folder) };
    let file = if file.is_empty() { "program.cu".to_owned() } else { plain(file) };
    format!("{}{folder}{file}", if name.starts_with('-') { "./" } else { "" })
}
