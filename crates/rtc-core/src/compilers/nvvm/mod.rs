//! libNVVM, the compiler of NVVM IR.

mod check;
mod keep;

use std::{
    ffi::c_int,
    path::{Path, PathBuf},
    ptr,
};

use nvvm_sys::{Api, nvvmProgram, nvvmResult};
use once_cell::sync::OnceCell;
use rtc_toolkit::Component;

use super::{impl_compiler, read_version};
use crate::{
    Arch, Artifact, ArtifactKind, Compiler, Error, Failure, Handle, Library, NvvmOptions, NvvmProgram,
    Output, Result, Status, Toolkit, Version,
    artifact::Origin,
    compilation_output::{Contents, NvvmOutput},
    diagnostics::hints,
    ffi::{self, Registry, call, fetch},
    inspect,
    options::Optimisation,
    program::IrModule,
    sys,
};

/// libNVVM, the compiler from NVVM IR to PTX. It always verifies before it compiles.
#[derive(Clone, Copy)]
pub struct Nvvm(&'static Loaded);

struct Loaded {
    api: Api,
    version: Version,
    libdevice_path: Option<PathBuf>,
    libdevice: OnceCell<Vec<u8>>,
}

impl_compiler!(Nvvm, Nvvm, Api, nvvmProgram, nvvmDestroyProgram);

/// The versions of the formats that a libNVVM reads.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct IrVersions {
    /// Of the IR.
    pub ir: Version,
    /// Of its debug metadata.
    pub debug: Version,
}

impl IrVersions {
    /// The text that declares these versions in a module, using the metadata node `!<node>`.
    pub fn metadata(self, node: u32) -> String {
        let Self { ir, debug } = self;
        let numbers = [ir.major, ir.minor, debug.major, debug.minor].map(|number| format!("i32 {number}"));
        format!("!nvvmir.version = !{{!{node}}}\n!{node} = !{{{}}}", numbers.join(", "))
    }
}

impl Nvvm {
    /// The `target datalayout` of a 64-bit module.
    pub const DATA_LAYOUT: &str = "e-p:64:64:64-i1:8:8-i8:8:8-i16:16:16-i32:32:32-i64:64:64-i128:128:128-\
        f32:32:32-f64:64:64-v16:16:16-v32:32:32-v64:64:64-v128:128:128-n16:32:64";

    /// Loads a toolkit's libNVVM. Its libdevice is added to every program.
    ///
    /// # Errors
    /// [`Error::Toolkit`] if the toolkit lacks it, and [`Error::Load`] if it cannot be loaded.
    pub fn load(toolkit: &Toolkit) -> Result<Self> {
        let libdevice = toolkit.path(Component::Libdevice).ok();
        // SAFETY: a toolkit is trusted to hold NVIDIA's libraries, as `PATH` is trusted with programs.
        unsafe { Self::open_with(toolkit.path(Component::Nvvm)?, libdevice, Some(toolkit.version())) }
    }

    /// Loads the `libnvvm.so` at `path`, with the libdevice of its install if that is found.
    ///
    /// # Errors
    /// [`Error::Load`] if the file cannot be loaded, or is another library.
    ///
    /// # Safety
    /// The file must be NVIDIA's library: opening it runs its code, and its functions are taken on trust.
    pub unsafe fn open(path: impl AsRef<Path>) -> Result<Self> {
        // SAFETY: by the contract above.
        unsafe { Self::open_with(path.as_ref(), None, None) }
    }

    /// # Safety
    /// As for [`open`](Self::open).
    unsafe fn open_with(path: &Path, libdevice: Option<&Path>, version: Option<Version>) -> Result<Self> {
        static LOADED: Registry<Loaded> = Registry::new();
        let describe = |library: &sys::SharedLibrary, path: &Path| {
            // SAFETY: the addresses are those of a library that is never unloaded.
            let api = unsafe { Api::resolve(|name| library.address(name)) };
            read_version!(api, nvvmVersion, path);
            let nearby = [
                "../libdevice",
                "../../libdevice",
                "../nvvm/libdevice",
                "../../nvvm/libdevice",
                "../nvidia-cuda-toolkit/libdevice",
            ]
            .map(|dir| path.with_file_name(dir).join(Component::Libdevice.file_name()));
            let libdevice_path =
                libdevice.map(Path::to_owned).or_else(|| nearby.into_iter().find(|file| file.is_file()));
            Ok(Loaded {
                api,
                version: version.map_or_else(|| release_in_file(path), Ok)?,
                libdevice_path,
                libdevice: OnceCell::new(),
            })
        };
        // SAFETY: by the contract above.
        unsafe { LOADED.open(path, describe) }.map(Self)
    }

    /// The version of libNVVM's own interface, which is not that of CUDA.
    ///
    /// # Errors
    /// [`Error::Call`] if the library fails.
    pub fn library_version(self) -> Result<Version> {
        Ok(read_version!(self.api(), nvvmVersion, Component::Nvvm.file_name()))
    }

    /// The versions of IR and debug metadata that it reads.
    ///
    /// # Errors
    /// [`Error::Call`] if the library fails.
    pub fn ir_versions(self) -> Result<IrVersions> {
        let mut numbers: [c_int; 4] = [0; 4];
        let [a, b, c, d] = &mut numbers;
        // SAFETY: all four pointers are valid for writes.
        unsafe { call!(self, nvvmIRVersion(a, b, c, d)) }?;
        let [a, b, c, d] = numbers.map(c_int::unsigned_abs);
        Ok(IrVersions { ir: Version::new(a, b), debug: Version::new(c, d) })
    }

    /// Whether [`llvm_version`](Self::llvm_version) is available.
    pub fn has_llvm_version(self) -> bool {
        self.api().nvvmLLVMVersion.is_some()
    }

    /// The major version of LLVM whose IR it reads for `arch`.
    ///
    /// # Errors
    /// [`Error::TooOld`] before CUDA 13.1, and [`Error::Call`] for an architecture that it does not know.
    pub fn llvm_version(self, arch: Arch) -> Result<u32> {
        let arch = ffi::c_text("the architecture", arch.to_virtual().to_string())?;
        let mut major = 0;
        // SAFETY: the name is terminated and the pointer is valid for writes.
        unsafe { call!(self, nvvmLLVMVersion(arch.as_ptr(), &mut major) since (13, 1)) }?;
        Ok(major.unsigned_abs())
    }

    /// The bitcode of libdevice, or `None` if its install has none.
    ///
    /// # Errors
    /// [`Error::Read`] if the file cannot be read.
    pub fn libdevice(self) -> Result<Option<&'static [u8]>> {
        let read = |path: &PathBuf| {
            self.0.libdevice.get_or_try_init(|| crate::read_file(path).map(|(_, bytes)| bytes))
        };
        self.0.libdevice_path.as_ref().map(|path| read(path).map(Vec::as_slice)).transpose()
    }

    /// Checks a program without compiling it, and returns the log.
    ///
    /// # Errors
    /// Those of [`compile`](Self::compile).
    pub fn verify(self, program: &NvvmProgram, options: &NvvmOptions) -> Result<String> {
        sys::run_shielded(|| run(&self.create(program)?, program.name(), options, Step::Verify))
    }

    /// Verifies and compiles a program. As LTO IR, its kernels and variables are marked to survive a link.
    ///
    /// # Errors
    /// [`Error::Compile`] with the log if the library rejects the program. [`Error::InvalidInput`],
    /// [`Error::InvalidOption`] or [`Error::TooOld`] if rtc refuses an input or an option before that.
    pub fn compile(self, program: &NvvmProgram, options: &NvvmOptions) -> Result<NvvmOutput> {
        let compile = |program: &NvvmProgram, options: &NvvmOptions| {
            sys::run_shielded(|| compile(self.create(program)?, program.name(), options))
        };
        if !options.is_lto() {
            return compile(program, options);
        }
        // Bitcode cannot be searched for its kernels and variables, so a quick compile to PTX lists them.
        let quick = compile(program, &options.clone().lto(false).optimisation(Optimisation::None))?;
        let keeping = keep::module(
            &quick.inspect()?,
            quick.ptx()?.as_text().unwrap_or_default(),
            &self.ir_versions()?.metadata(0),
        );
        compile(&program.clone().module("the list of what to keep", keeping), options)
    }

    /// Makes the C handle for a program, with its modules and, if they may call it, libdevice.
    ///
    /// # Errors
    /// [`Error::InvalidInput`] for IR on which libNVVM would end the process.
    pub fn create(self, program: &NvvmProgram) -> Result<Handle<Self>> {
        program.modules.iter().try_for_each(check::check)?;
        let mut raw = ptr::null_mut();
        // SAFETY: on success the handle is live and ours.
        let handle =
            unsafe { call!(self, nvvmCreateProgram(&mut raw)).map(|()| Handle::from_raw(self, raw)) }?;
        for IrModule { name, bytes, is_lazy } in &program.modules {
            add_module(
                &handle,
                name,
                bytes,
                *is_lazy && inspect::is_binary_ir(bytes) && !inspect::is_lto_ir(bytes),
            )?;
        }
        // Parsing libdevice costs more than compiling a small module.
        let may_call = |module: &IrModule| {
            inspect::is_binary_ir(&module.bytes) || memchr::memmem::find(&module.bytes, b"__nv_").is_some()
        };
        if program.modules.iter().any(may_call)
            && let Some(libdevice) = self.libdevice()?
            && program.modules.iter().all(|module| module.bytes != libdevice)
        {
            add_module(&handle, "libdevice", libdevice, true)?;
        }
        Ok(handle)
    }
}

impl Handle<Nvvm> {
    /// Verifies and compiles it. `name` is for messages.
    ///
    /// # Errors
    /// Those of [`Nvvm::compile`].
    pub fn compile(self, name: &str, options: &NvvmOptions) -> Result<NvvmOutput> {
        sys::run_shielded(|| compile(self, name, options))
    }
}

/// No function of libNVVM tells its CUDA release, but the banner that it writes into PTX does.
fn release_in_file(path: &Path) -> Result<Version> {
    const BANNER: &[u8] = b"Cuda compilation tools, release ";
    let (_, bytes) = crate::read_file(path)?;
    let mut banners = memchr::memmem::find_iter(&bytes, BANNER);
    let release = banners.find_map(|at| inspect::release_in(bytes.get(at..at + BANNER.len() + 8)?));
    release
        .ok_or_else(|| Error::Load { path: path.to_owned(), reason: "it names no CUDA release".to_owned() })
}

fn add_module(handle: &Handle<Nvvm>, name: &str, bytes: &[u8], is_lazy: bool) -> Result<()> {
    let nvvm = handle.compiler();
    let raw = handle.as_raw();
    let name = ffi::c_text("a module's name", name)?;
    let data = bytes.as_ptr().cast();
    let size = bytes.len();
    // SAFETY: the handle is live, and libNVVM copies the buffer and the name.
    unsafe {
        if is_lazy {
            call!(nvvm, nvvmLazyAddModuleToProgram(raw, data, size, name.as_ptr()))
        } else {
            call!(nvvm, nvvmAddModuleToProgram(raw, data, size, name.as_ptr()))
        }
    }
}

enum Step {
    Verify,
    Compile,
}

/// Runs one step and returns its log.
fn run(handle: &Handle<Nvvm>, name: &str, options: &NvvmOptions, step: Step) -> Result<String> {
    let nvvm = handle.compiler();
    let arguments = options.render(nvvm.cuda_version())?;
    let mut arguments = ffi::pointers(&arguments);
    let function = match step {
        Step::Verify => ffi::function!(nvvm, nvvmVerifyProgram)?,
        Step::Compile => ffi::function!(nvvm, nvvmCompileProgram)?,
    };
    // SAFETY: the handle is live, and the array has that many terminated strings.
    let status = unsafe { function(handle.as_raw(), arguments.len() as c_int, arguments.as_mut_ptr()) };
    let log = ffi::full_log(fetch!(handle, nvvmGetProgramLogSize, nvvmGetProgramLog)?);
    let Err(code) = status.check() else { return Ok(log) };

    let mut advice = Vec::new();
    if status == nvvmResult::NVVM_ERROR_IR_VERSION_MISMATCH {
        advice.push(hints::ir_version(&nvvm.ir_versions()?.metadata(100)));
    } else if log.trim().is_empty() && matches!(step, Step::Verify) {
        // LLVM 7's verifier rejects some IR without a message. The newer one, for compute_100, is asked for the reason.
        let newer = NvvmOptions::new(Arch::compute(100));
        let has_newer = options.arch().number() < 100 && nvvm.cuda_version() >= Version::new(12, 8);
        match has_newer.then(|| run(handle, name, &newer, Step::Verify)) {
            Some(Err(Error::Compile(failure))) => return Err(Error::Compile(failure)),
            _ => advice.push(
                "libNVVM gives no reason; check that each intrinsic is declared with its exact type"
                    .to_owned(),
            ),
        }
    } else if log.contains(&format!("-arch={}", options.arch())) {
        advice.push(hints::unsupported_arch(options.arch(), Library::Nvvm, nvvm.cuda_version(), &[]));
    }
    Err(Failure { program: name.to_owned(), library: Library::Nvvm, code: Some(code), log, hints: advice }
        .into())
}

fn compile(handle: Handle<Nvvm>, name: &str, options: &NvvmOptions) -> Result<NvvmOutput> {
    let verified = run(&handle, name, options, Step::Verify)?;
    let compiled = run(&handle, name, options, Step::Compile)?;
    let log = if compiled.contains(&verified) { compiled } else { ffi::join_logs(verified, &compiled) };
    let kind = if options.is_lto() { ArtifactKind::LtoIr } else { ArtifactKind::Ptx };
    let origin = Origin { name, arch: Some(options.arch()), producer: handle.compiler().cuda_version() };
    let bytes = fetch!(handle, nvvmGetCompiledResultSize, nvvmGetCompiledResult)?;
    let artifacts = Vec::from_iter(Artifact::produced(kind, &origin, bytes));
    Ok(NvvmOutput {
        contents: Contents { program: name.to_owned(), artifacts, lowered_names: Vec::new(), log },
    })
}
