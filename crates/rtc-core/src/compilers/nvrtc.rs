use std::{
    ffi::{CStr, CString, c_int},
    path::Path,
    ptr,
    sync::{PoisonError, RwLock},
};

use nvrtc_sys::{Api, nvrtcProgram, nvrtcResult};
use rtc_toolkit::Component;

use super::{impl_compiler, pch::PchWatch, read_version};
use crate::{
    Artifact, ArtifactKind, Compiler, CudaProgram, Error, Failure, Handle, Library, NvrtcOptions, Result,
    Status, Toolkit, Version,
    artifact::Origin,
    compilation_output::{Contents, CudaOutput, LoweredName, PchOutcome},
    diagnostics::hints,
    ffi::{self, Registry, call, fetch},
    hooks::{Cancel, Hooks},
    os,
};

/// NVRTC, the CUDA C++ compiler.
///
/// Threads may compile at once, but its front end runs one compile at a time in a process.
#[derive(Clone, Copy)]
pub struct Nvrtc(&'static Loaded);

struct Loaded {
    api: Api,
    version: Version,
    /// Resizing the heap for precompiled headers frees it, so no compile may be running then.
    pch_heap: RwLock<()>,
}

impl_compiler!(Nvrtc, Nvrtc, Api, nvrtcProgram, nvrtcDestroyProgram);

const PCH: (u32, u32) = (12, 8);

impl Nvrtc {
    /// Loads a toolkit's NVRTC.
    pub fn load(toolkit: &Toolkit) -> Result<Self> {
        Self::open(toolkit.path(Component::Nvrtc)?)
    }

    /// Loads the `libnvrtc.so` at `path`. Its builtins library must lie beside it.
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        static LOADED: Registry<Loaded> = Registry::new();
        let loaded = LOADED.open(path.as_ref(), |library, path| {
            // SAFETY: the addresses are those of a library that is never unloaded.
            let api = unsafe { Api::resolve(|name| library.address(name)) };
            let version = read_version!(api, nvrtcVersion, path);
            // NVRTC asks for this library by name alone, and finds it only if it is loaded already.
            os::SharedLibrary::open(&path.with_file_name(format!("{}.{version}", Component::NvrtcBuiltins)))?;
            Ok(Loaded { api, version, pch_heap: RwLock::new(()) })
        });
        loaded.map(Self)
    }

    /// The numbers of the architectures that it compiles for, in ascending order.
    pub fn supported_archs(self) -> Result<Vec<u32>> {
        let mut count = 0;
        // SAFETY: the array has as many elements as the first call asks for.
        unsafe {
            call!(self, nvrtcGetNumSupportedArchs(&mut count) since (11, 2))?;
            let mut numbers = vec![0u32; count.try_into().unwrap_or(0)];
            call!(self, nvrtcGetSupportedArchs(numbers.as_mut_ptr().cast()) since (11, 2))?;
            Ok(numbers)
        }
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
    pub fn install_bundled_headers(self, dir: &Path) -> Result<()> {
        let dir = ffi::c_text("the headers' folder", dir.as_os_str().as_encoded_bytes())?;
        let flags = nvrtc_sys::NVRTC_INSTALL_HEADERS_SKIP_IF_EXISTS;
        // SAFETY: the path is terminated, and the error text is optional.
        os::run_shielded(None, || unsafe {
            call!(self, nvrtcInstallBundledHeaders(dir.as_ptr(), flags, ptr::null_mut()) since (13, 3))
        })
    }

    /// The size in bytes of the heap that precompiled headers live in.
    pub fn pch_heap_size(self) -> Result<usize> {
        let mut size = 0;
        // SAFETY: the pointer is valid for writes.
        unsafe { call!(self, nvrtcGetPCHHeapSize(&mut size) since PCH) }.map(|()| size)
    }

    /// Resizes that heap once running compiles have finished. Existing precompiled headers become unusable.
    pub fn set_pch_heap_size(self, size: usize) -> Result<()> {
        let _alone = self.0.pch_heap.write().unwrap_or_else(PoisonError::into_inner);
        // SAFETY: no compile of ours is using the heap.
        unsafe { call!(self, nvrtcSetPCHHeapSize(size) since PCH) }
    }

    /// Compiles a program.
    pub fn compile(self, program: &CudaProgram, options: &NvrtcOptions) -> Result<CudaOutput> {
        self.compile_with(program, options, Hooks::default())
    }

    /// Compiles a program that can be cancelled, or that sees other files than the disk's.
    pub fn compile_with(
        self,
        program: &CudaProgram,
        options: &NvrtcOptions,
        hooks: Hooks<'_>,
    ) -> Result<CudaOutput> {
        self.run(|| self.create(program), program, options, hooks)
    }

    /// Makes the C handle for a program, with its headers and name expressions.
    pub fn create(self, program: &CudaProgram) -> Result<Handle<Self>> {
        let source = ffi::c_text(program.name(), program.source())?;
        let name = ffi::c_text("the program's name", acceptable_name(program.name()))?;
        let (names, texts): (Vec<_>, Vec<_>) =
            program.headers().map(|(name, text)| (ffi::c_text(name, name), ffi::c_text(name, text))).unzip();
        let (names, texts) =
            (names.into_iter().collect::<Result<Vec<_>>>()?, texts.into_iter().collect::<Result<Vec<_>>>()?);
        let (count, names, texts) = (names.len() as c_int, ffi::pointers(&names), ffi::pointers(&texts));
        let mut raw = ptr::null_mut();
        // SAFETY: all strings are terminated and both arrays have `count` elements. NVRTC copies them.
        let handle = unsafe {
            call!(
                self,
                nvrtcCreateProgram(
                    &mut raw,
                    source.as_ptr(),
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

    /// Compiles a handle. `program` gives its name and the name expressions to look up.
    pub fn compile_handle(
        self,
        handle: Handle<Self>,
        program: &CudaProgram,
        options: &NvrtcOptions,
        hooks: Hooks<'_>,
    ) -> Result<CudaOutput> {
        self.run(|| Ok(handle), program, options, hooks)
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
            return os::run_shielded(hooks.files, || compile(handle()?, program, options, hooks.cancel));
        };
        let result =
            os::run_shielded(Some(&watch), || compile(handle()?, program, watch.options(), hooks.cancel));
        watch.finish(result)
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

/// NVRTC pastes an expression into a `#pragma`, so a second line would be compiled as source.
fn c_expression(program: &CudaProgram, expression: &str) -> Result<CString> {
    if expression.trim().is_empty() || expression.ends_with('\\') {
        return Err(Error::invalid(program.name(), format!("`{expression}` is not a name expression")));
    }
    ffi::c_text("a name expression", expression.replace(['\n', '\r'], " "))
}

fn compile(
    handle: Handle<Nvrtc>,
    program: &CudaProgram,
    options: &NvrtcOptions,
    cancel: Option<&Cancel>,
) -> Result<CudaOutput> {
    let (nvrtc, raw) = (handle.compiler(), handle.as_raw());
    let arguments = options.render(nvrtc.cuda_version())?;
    let arguments = ffi::pointers(&arguments);
    if cancel.is_some() || nvrtc.api().nvrtcSetFlowCallback.is_some() {
        // SAFETY: the flag outlives the handle, which ends with this function.
        unsafe {
            call!(nvrtc, nvrtcSetFlowCallback(raw, Some(ffi::should_stop), ffi::stop_payload(cancel)) since PCH)
        }?;
    }
    let compile = ffi::function!(nvrtc, nvrtcCompileProgram)?;
    // SAFETY: the handle is live and has not been compiled; the array has that many terminated strings.
    let status = unsafe { compile(raw, arguments.len() as c_int, arguments.as_ptr()) };
    if status == nvrtcResult::NVRTC_ERROR_CANCELLED {
        return Err(Error::Cancelled);
    }
    let log = ffi::full_log(fetch!(handle, nvrtcGetProgramLogSize, nvrtcGetProgramLog)?);
    if let Err(code) = status.check() {
        let mut hints = hints::for_name_expressions(&log, program.name_expressions());
        if log.contains("Parsing error") && program.name().contains('"') {
            hints.push(
                "line information cannot name a folder with a `\"` in its name; rename the folder".to_owned(),
            );
        }
        if log.contains("invalid value for --gpu-architecture") {
            let supported = nvrtc.supported_archs().unwrap_or_default();
            hints.push(hints::unsupported_arch(
                options.arch(),
                Library::Nvrtc,
                nvrtc.cuda_version(),
                &supported,
            ));
        }
        let program = program.name().to_owned();
        return Err(Failure { program, library: Library::Nvrtc, code: Some(code), log, hints }.into());
    }

    // What a syntax check leaves in the handle looks like code and is not.
    let (mut artifacts, mut lowered_names) = (Vec::new(), Vec::new());
    if options.get("--fdevice-syntax-only").is_none() {
        let origin =
            Origin { name: program.name(), arch: Some(options.arch()), producer: nvrtc.cuda_version() };
        artifacts = fetch_artifacts(&handle, &origin, options)?;
        let lower = |expression| lowered_name(&handle, program, expression);
        lowered_names =
            program.name_expressions().iter().map(String::as_str).map(lower).collect::<Result<_>>()?;
    }
    let contents = Contents { program: program.name().to_owned(), artifacts, lowered_names, log };
    Ok(CudaOutput { contents, pch: pch_outcome(&handle) })
}

fn fetch_artifacts(handle: &Handle<Nvrtc>, origin: &Origin, options: &NvrtcOptions) -> Result<Vec<Artifact>> {
    let (nvrtc, api) = (handle.compiler(), handle.compiler().api());
    let mut found = Vec::new();
    if options.get("--dlink-time-opt").is_some() {
        found.push((
            ArtifactKind::LtoIr,
            match api.nvrtcGetLTOIR {
                Some(_) => fetch!(handle, nvrtcGetLTOIRSize, nvrtcGetLTOIR)?,
                None => fetch!(handle, nvrtcGetNVVMSize, nvrtcGetNVVM)?,
            },
        ));
    } else if options.get("--optix-ir").is_some() {
        found.push((ArtifactKind::OptixIr, fetch!(handle, nvrtcGetOptiXIRSize, nvrtcGetOptiXIR)?));
    } else {
        found.push((ArtifactKind::Cubin, fetch!(handle, nvrtcGetCUBINSize, nvrtcGetCUBIN)?));
        found.push((ArtifactKind::Ptx, fetch!(handle, nvrtcGetPTXSize, nvrtcGetPTX)?));
    }
    if nvrtc.has_tile_ir() {
        found.push((ArtifactKind::TileIr, fetch!(handle, nvrtcGetTileIRSize, nvrtcGetTileIR)?));
    }
    Ok(found.into_iter().filter_map(|(kind, bytes)| Artifact::produced(kind, origin, bytes)).collect())
}

fn lowered_name(handle: &Handle<Nvrtc>, program: &CudaProgram, expression: &str) -> Result<LoweredName> {
    let (c_expression, mut symbol) = (c_expression(program, expression)?, ptr::null());
    // SAFETY: on success the symbol is a terminated string that lives as long as the handle.
    let symbol = unsafe {
        call!(handle.compiler(), nvrtcGetLoweredName(handle.as_raw(), c_expression.as_ptr(), &mut symbol))?;
        CStr::from_ptr(symbol)
    };
    Ok(LoweredName { expression: expression.to_owned(), symbol: symbol.to_string_lossy().into_owned() })
}

fn pch_outcome(handle: &Handle<Nvrtc>) -> PchOutcome {
    let (nvrtc, raw, mut required) = (handle.compiler(), handle.as_raw(), 0);
    // SAFETY: the handle is live, and the pointer is valid for writes.
    unsafe {
        match nvrtc.api().nvrtcGetPCHCreateStatus.map(|status| status(raw)) {
            None | Some(nvrtcResult::NVRTC_ERROR_NO_PCH_CREATE_ATTEMPTED) => PchOutcome::NotAttempted,
            Some(nvrtcResult::NVRTC_SUCCESS) => PchOutcome::Created,
            Some(nvrtcResult::NVRTC_ERROR_PCH_CREATE_HEAP_EXHAUSTED) => {
                let asked = call!(nvrtc, nvrtcGetPCHHeapSizeRequired(raw, &mut required));
                asked.map_or(PchOutcome::Failed, |()| PchOutcome::HeapTooSmall { required })
            }
            Some(_) => PchOutcome::Failed,
        }
    }
}
