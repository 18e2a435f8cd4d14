//! nvPTXCompiler, linked statically.

use std::{ffi::c_int, ptr};

use nvptx_sys::{Api, nvPTXCompileResult, nvPTXCompilerHandle};
use once_cell::sync::OnceCell;

use super::Assembly;
use crate::{
    Compiler, Error, Handle, PtxOptions, PtxProgram, Result, Status, Version,
    compilation_output::PtxOutput,
    compilers::{Loaded, impl_compiler, read_version},
    ffi::{self, call, fetch, list},
    hooks::Cancel,
    sys, text,
};

/// nvPTXCompiler, the PTX assembler that the `nvptx` feature links into this program.
#[derive(Clone, Copy)]
pub struct PtxCompiler(&'static Loaded<Api>);

impl_compiler!(PtxCompiler, PtxCompiler, Api, nvPTXCompilerHandle, nvPTXCompilerDestroy);

impl PtxCompiler {
    /// Identifies the exact build of the linked archive.
    #[doc(hidden)]
    pub const BUILD_ID: Option<&str> = nvptx_sys::BUILD_ID;

    /// The linked library.
    ///
    /// # Errors
    /// [`Error::Cancelled`] if the process is exiting.
    pub fn linked() -> Result<Self> {
        static LOADED: OnceCell<Loaded<Api>> = OnceCell::new();
        let load = || {
            let _running = sys::Running::start()?;
            let api = Api::linked();
            sys::wait_first_at_exit();
            Ok(Loaded { api, version: read_version!(api, nvPTXCompilerGetVersion, "nvPTXCompiler") })
        };
        LOADED.get_or_try_init(load).map(Self)
    }

    /// The PTX ISA versions that it reads, in ascending order.
    ///
    /// # Errors
    /// [`Error::TooOld`] before CUDA 13.0.
    pub fn supported_ptx_versions(self) -> Result<Vec<Version>> {
        let pairs = list!(self, nvPTXCompilerGetNumSupportedVersions, nvPTXCompilerGetSupportedVersions as [u32; 2] since (13, 0))?;
        Ok(pairs.into_iter().map(|[major, minor]| Version::new(major, minor)).collect())
    }

    /// The numbers of the architectures that it assembles for, in ascending order.
    ///
    /// # Errors
    /// [`Error::TooOld`] before CUDA 13.5.
    pub fn supported_archs(self) -> Result<Vec<u32>> {
        list!(self, nvPTXCompilerGetNumSupportedArchs, nvPTXCompilerGetSupportedArchs as [u32; 1] since (13, 5)).map(Vec::into_flattened)
    }

    /// Assembles PTX into a cubin.
    ///
    /// # Errors
    /// [`Error::Compile`] with the log if the library rejects the PTX. [`Error::InvalidInput`],
    /// [`Error::InvalidOption`] or [`Error::TooOld`] if rtc refuses an input or an option before that.
    pub fn compile(self, program: &PtxProgram, options: &PtxOptions) -> Result<PtxOutput> {
        self.compile_with(program, options, None)
    }

    /// Assembles PTX in a way that can be cancelled.
    ///
    /// # Errors
    /// Those of [`compile`](Self::compile), and [`Error::Cancelled`].
    pub fn compile_with(
        self,
        program: &PtxProgram,
        options: &PtxOptions,
        cancel: Option<&Cancel>,
    ) -> Result<PtxOutput> {
        sys::run_shielded(|| compile(self.create_here(program)?, program.name(), options, cancel))
    }

    /// Makes the C handle for a program.
    ///
    /// # Errors
    /// [`Error::InvalidInput`] if the text holds a NUL byte.
    pub fn create(self, program: &PtxProgram) -> Result<Handle<Self>> {
        sys::run_shielded(|| self.create_here(program))
    }

    fn create_here(self, program: &PtxProgram) -> Result<Handle<Self>> {
        let source = ffi::c_text(program.name(), program.source())?;
        let mut raw = ptr::null_mut();
        // SAFETY: the text has that length and is copied. On success the handle is live and ours.
        unsafe {
            call!(self, nvPTXCompilerCreate(&mut raw, source.count_bytes(), source.as_ptr()))?;
            Ok(Handle::from_raw(self, raw))
        }
    }
}

impl Handle<PtxCompiler> {
    /// Assembles it. `name` is for messages.
    ///
    /// # Errors
    /// Those of [`PtxCompiler::compile`].
    pub fn compile(self, name: &str, options: &PtxOptions) -> Result<PtxOutput> {
        sys::run_shielded(|| compile(self, name, options, None))
    }
}

fn compile(
    handle: Handle<PtxCompiler>,
    name: &str,
    options: &PtxOptions,
    cancel: Option<&Cancel>,
) -> Result<PtxOutput> {
    let compiler = handle.compiler();
    let raw = handle.as_raw();
    let version = handle.compiler().cuda_version();
    let arguments = options.arguments(version)?;
    let arguments = ffi::pointers(&arguments);
    if cancel.is_some() || compiler.api().nvPTXCompilerSetFlowCallback.is_some() {
        let payload = ffi::stop_payload(cancel);
        // SAFETY: the flag outlives the handle, which ends with this function.
        unsafe {
            call!(compiler, nvPTXCompilerSetFlowCallback(raw, Some(ffi::should_stop), payload) since (12, 8))
        }?;
    }
    let compile = ffi::function!(compiler, nvPTXCompilerCompile)?;
    // SAFETY: the handle is live and has not been compiled; the array has that many terminated strings.
    let status = unsafe { compile(raw, arguments.len() as c_int, arguments.as_ptr()) };
    // The first compile registers destructors, and a linked library has no imports through which to make them wait.
    // Exit handlers run last to first, so one that is registered now waits for running calls before them.
    static FIRST_COMPILE: std::sync::Once = std::sync::Once::new();
    FIRST_COMPILE.call_once(sys::wait_first_at_exit);
    if status == nvPTXCompileResult::NVPTXCOMPILE_ERROR_CANCELLED {
        return Err(Error::Cancelled);
    }
    let error_log = text::log(fetch!(handle, nvPTXCompilerGetErrorLogSize, nvPTXCompilerGetErrorLog)?);
    let info_log = text::log(fetch!(handle, nvPTXCompilerGetInfoLogSize, nvPTXCompilerGetInfoLog)?);
    let assembly = Assembly { name, options, version, error_log, info_log };
    match status.check() {
        Ok(()) => Ok(assembly.succeeded(fetch!(
            handle,
            nvPTXCompilerGetCompiledProgramSize,
            nvPTXCompilerGetCompiledProgram
        )?)),
        Err(code) => Err(assembly.failed(Some(code), &compiler.supported_archs().unwrap_or_default())),
    }
}
