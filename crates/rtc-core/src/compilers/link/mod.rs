//! nvJitLink, the device linker.

mod check;

use std::{borrow::Cow, ffi::CString, ops::Range, path::Path, ptr};

use nvjitlink_sys::{Api, nvJitLinkHandle, nvJitLinkInputType as InputType, nvJitLinkResult};
use rtc_toolkit::Component;

use super::{Loaded, impl_compiler, read_version};
use crate::{
    Arch, Artifact, ArtifactKind, Code, Compiler, Error, Failure, Handle, Library, LinkOptions, Result,
    Status, Toolkit, Version,
    artifact::Origin,
    compilation_output::{Inputs, LinkOutput},
    diagnostics::{self, hints},
    ffi::{self, Registry, fetch},
    inspect, sys, text,
};

/// nvJitLink, the linker for PTX, relocatable cubins, LTO IR, fatbins, objects and archives.
#[derive(Clone, Copy)]
pub struct Linker(&'static Loaded<Api>);

impl_compiler!(Linker, NvJitLink, Api, nvJitLinkHandle, nvJitLinkDestroy);

/// After a symbol that is defined twice, these releases keep a lock, and a link on any other thread hangs.
const KEEPS_ITS_LOCK: Range<Version> = Version::new(12, 3)..Version::new(12, 6);

impl Linker {
    /// Loads a toolkit's nvJitLink.
    ///
    /// # Errors
    /// [`Error::Toolkit`] if the toolkit lacks it, and [`Error::Load`] if it cannot be loaded.
    pub fn load(toolkit: &Toolkit) -> Result<Self> {
        // SAFETY: a toolkit is trusted to hold NVIDIA's libraries, as `PATH` is trusted with programs.
        unsafe { Self::open_with(toolkit.path(Component::NvJitLink)?, Some(toolkit.version())) }
    }

    /// Loads the `libnvJitLink.so` at `path`, which must be of CUDA 12.3 or later to tell its release.
    ///
    /// # Errors
    /// [`Error::Load`] if the file cannot be loaded, or is another library.
    ///
    /// # Safety
    /// The file must be NVIDIA's library: opening it runs its code, and its functions are taken on trust.
    pub unsafe fn open(path: impl AsRef<Path>) -> Result<Self> {
        // SAFETY: by the contract above.
        unsafe { Self::open_with(path.as_ref(), None) }
    }

    /// # Safety
    /// As for [`open`](Self::open).
    unsafe fn open_with(path: &Path, toolkit: Option<Version>) -> Result<Self> {
        static LOADED: Registry<Loaded<Api>> = Registry::new();
        let describe = |library: &sys::SharedLibrary, path: &Path| {
            // Early releases of CUDA 12 export only versioned names.
            let address = |name: &str| Some(library.address(name)).filter(|address| !address.is_null());
            // SAFETY: the addresses are those of a library that is never unloaded.
            let api = unsafe {
                Api::resolve(|name| {
                    address(name).unwrap_or_else(|| library.address(&format!("__{name}_12_0")))
                })
            };
            let version =
                match toolkit.filter(|_| api.nvJitLinkVersion.is_none() && api.nvJitLinkCreate.is_some()) {
                    Some(version) => version,
                    None => read_version!(api, nvJitLinkVersion, path),
                };
            Ok(Loaded { api, version })
        };
        // SAFETY: by the contract above.
        unsafe { LOADED.open(path, describe) }.map(Self)
    }

    /// Whether a relocatable link of LTO IR also gives LTO IR.
    pub fn has_lto_ir_output(self) -> bool {
        // CUDA 13.2 and 13.3 have the function, and it fails.
        self.api().nvJitLinkGetLinkedLTOIR.is_some() && self.cuda_version() >= Version::new(13, 4)
    }

    /// Links the inputs. Any error that the linker reports fails the link, even where it returns success.
    ///
    /// # Errors
    /// [`Error::Compile`] with the log if the library rejects the inputs. [`Error::InvalidInput`],
    /// [`Error::InvalidOption`] or [`Error::TooOld`] if rtc refuses an input or an option before that.
    pub fn link(self, inputs: &Inputs, options: &LinkOptions) -> Result<LinkOutput> {
        if inputs.artifacts.is_empty() {
            return Err(Error::invalid("the link", "there is no input"));
        }
        let has_lto_ir = inputs.artifacts.iter().any(|input| input.kind == ArtifactKind::LtoIr);
        let options = if has_lto_ir { options.clone().lto(true) } else { options.clone() };
        let output = self.run(inputs, &options, move |options| self.create_here(options))?;
        if has_lto_ir {
            check::refuse_hidden_duplicates(self, inputs, options.arch())?;
        }
        Ok(output)
    }

    fn run(
        self,
        inputs: &Inputs,
        options: &LinkOptions,
        handle: impl FnOnce(&LinkOptions) -> Result<Handle<Self>> + Send + 'static,
    ) -> Result<LinkOutput> {
        let inputs = inputs.clone();
        let options = options.clone();
        self.on_own_thread(move || link(handle(&options)?, &inputs, &options))
    }

    /// Runs calls of nvJitLink on a thread that suits this release, and never on the caller's.
    ///
    /// Each thread keeps a table of the memory that nvJitLink allocated on it, and freeing that memory on another
    /// thread leaves the table as it was. On a thread that lives on, nvJitLink would later take unrelated memory
    /// for its own, and write to it.
    fn on_own_thread<T: Send + 'static>(
        self,
        work: impl FnOnce() -> Result<T> + Send + 'static,
    ) -> Result<T> {
        if KEEPS_ITS_LOCK.contains(&self.cuda_version()) {
            sys::run_on_resident_thread(work)
        } else {
            sys::run_shielded(work)
        }
    }

    /// Makes the C handle for a link. LTO IR among the later inputs needs [`LinkOptions::lto`].
    ///
    /// nvJitLink goes wrong on a thread whose allocations were freed by another. So make raw calls on the handle
    /// from a thread that ends before [`Handle::link`], or from the one that also completes and drops it.
    ///
    /// # Errors
    /// [`Error::InvalidOption`], [`Error::TooOld`] or [`Error::Compile`] for an option or a target that is not
    /// accepted.
    pub fn create(self, options: &LinkOptions) -> Result<Handle<Self>> {
        let options = options.clone();
        self.on_own_thread(move || self.create_here(&options))
    }

    fn create_here(self, options: &LinkOptions) -> Result<Handle<Self>> {
        let arch = options.arch();
        let version = self.cuda_version();
        // nvJitLink 12 can crash on an architecture that it does not know.
        let supported: Vec<_> = Arch::supported_by(version).collect();
        if version.major == 12 && !supported.contains(&arch.number()) {
            return Err(Error::InvalidOption(hints::unsupported_arch(
                arch,
                Library::NvJitLink,
                version,
                &supported,
            )));
        }
        if arch.is_virtual() && !options.has("-lto") {
            return Err(Error::InvalidOption(format!(
                "only LTO IR can be linked to PTX; for a cubin, link for {}",
                arch.to_real()
            )));
        }
        let arguments = options.render(version)?;
        let mut arguments = ffi::pointers(&arguments);
        let mut raw = ptr::null_mut();
        let create = ffi::function!(self, nvJitLinkCreate)?;
        // SAFETY: the array has that many terminated strings. Even a failed call can give a handle to destroy.
        let (status, handle) = unsafe {
            (create(&mut raw, arguments.len() as u32, arguments.as_mut_ptr()), Handle::from_raw(self, raw))
        };
        let Err(code) = status.check() else { return Ok(handle) };
        let log = if raw.is_null() { String::new() } else { logs(&handle)? };
        let wrong_arch = matches!(
            status,
            nvJitLinkResult::NVJITLINK_ERROR_UNRECOGNIZED_ARCH
                | nvJitLinkResult::NVJITLINK_ERROR_UNSUPPORTED_ARCH
        );
        let hints = Vec::from_iter(
            wrong_arch.then(|| hints::unsupported_arch(arch, Library::NvJitLink, version, &[])),
        );
        Err(Failure {
            program: "the options".to_owned(),
            library: Library::NvJitLink,
            code: Some(code),
            log,
            hints,
        }
        .into())
    }
}

impl Handle<Linker> {
    /// Adds the inputs and completes the link. `options` are those that it was created with.
    ///
    /// # Errors
    /// Those of [`Linker::link`].
    pub fn link(self, inputs: &Inputs, options: &LinkOptions) -> Result<LinkOutput> {
        self.compiler().run(inputs, options, |_| Ok(self))
    }
}

fn logs(handle: &Handle<Linker>) -> Result<String> {
    let errors = ffi::full_log(fetch!(handle, nvJitLinkGetErrorLogSize, nvJitLinkGetErrorLog)?);
    Ok(ffi::join_logs(errors, &text::log(fetch!(handle, nvJitLinkGetInfoLogSize, nvJitLinkGetInfoLog)?)))
}

fn link(handle: Handle<Linker>, inputs: &Inputs, options: &LinkOptions) -> Result<LinkOutput> {
    let linker = handle.compiler();
    let version = handle.compiler().cuda_version();
    let prepare = |input| {
        Ok((check::input_type(input, options.arch(), version)?, ffi::c_text("an input's name", &input.name)?))
    };
    let prepared: Vec<(InputType, CString)> = inputs.artifacts.iter().map(prepare).collect::<Result<_>>()?;
    // The handle borrows the names, so it must end first.
    let handle = handle;
    let fail = |log: String, code: Option<Code>, culprit: Option<&Artifact>| {
        let log = culprit.map(|input| diagnostics::name_ptx_input(&log, &input.name)).unwrap_or(log);
        let hints = Vec::from_iter(culprit.map(|input| format!("nvJitLink {version} was reading {input}")));
        Error::from(Failure { program: inputs.name(), library: Library::NvJitLink, code, log, hints })
    };

    let add = ffi::function!(linker, nvJitLinkAddData)?;
    let mut printed = String::new();
    for (input, (kind, name)) in inputs.artifacts.iter().zip(&prepared) {
        // nvJitLink reads PTX up to a NUL, whatever size it is given.
        let data = match input.kind {
            ArtifactKind::Ptx => {
                Cow::from(ffi::c_text(&input.name, inspect::ptx_text(&input.bytes))?.into_bytes_with_nul())
            }
            _ => Cow::from(input.as_bytes()),
        };
        // SAFETY: the handle is live; the data has that size and a checked structure; the name outlives the handle.
        let status = unsafe { add(handle.as_raw(), *kind, data.as_ptr().cast(), data.len(), name.as_ptr()) };
        // After an error that it only printed, the linker can crash on the next call.
        printed = ffi::join_logs(printed, &ffi::printed());
        if status.check().is_err() || diagnostics::has_errors(&printed) {
            return Err(fail(ffi::join_logs(logs(&handle)?, &printed), status.check().err(), Some(input)));
        }
    }
    // SAFETY: the handle is live, and nothing is added after this.
    let status = unsafe { ffi::function!(linker, nvJitLinkComplete)?(handle.as_raw()) }.check();
    let log = ffi::join_logs(logs(&handle)?, &printed);
    if status.is_err() || diagnostics::has_errors(&log) {
        return Err(fail(log, status.err(), None));
    }

    let mut found = vec![if options.arch().is_virtual() || options.has("-ptx") {
        (ArtifactKind::Ptx, fetch!(handle, nvJitLinkGetLinkedPtxSize, nvJitLinkGetLinkedPtx)?)
    } else {
        (ArtifactKind::Cubin, fetch!(handle, nvJitLinkGetLinkedCubinSize, nvJitLinkGetLinkedCubin)?)
    }];
    if options.has("-lto") && options.has("-r") && linker.has_lto_ir_output() {
        found.push((
            ArtifactKind::LtoIr,
            fetch!(handle, nvJitLinkGetLinkedLTOIRSize, nvJitLinkGetLinkedLTOIR)?,
        ));
    }
    let origin = Origin { name: &inputs.name(), arch: Some(options.arch()), producer: version };
    let artifacts =
        found.into_iter().filter_map(|(kind, bytes)| Artifact::produced(kind, &origin, bytes)).collect();
    Ok(LinkOutput { contents: inputs.contents(artifacts, log) })
}
