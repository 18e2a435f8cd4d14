use std::{borrow::Cow, collections::HashMap, ffi::CString, path::Path, ptr};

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
    inspect,
    options::Optimisation,
    os, text,
};

/// nvJitLink, the linker for PTX, relocatable cubins, LTO IR, fatbins, objects and archives.
#[derive(Clone, Copy)]
pub struct Linker(&'static Loaded<Api>);

impl_compiler!(Linker, NvJitLink, Api, nvJitLinkHandle, nvJitLinkDestroy);

/// What nvJitLink 12 links for. It cannot be asked, and it can crash on any other.
const ARCHS_OF_12: &[u32] =
    &[50, 52, 53, 60, 61, 62, 70, 72, 75, 80, 86, 87, 89, 90, 100, 101, 103, 120, 121];

impl Linker {
    /// Loads a toolkit's nvJitLink.
    pub fn load(toolkit: &Toolkit) -> Result<Self> {
        Self::open(toolkit.path(Component::NvJitLink)?)
    }

    /// Loads the `libnvJitLink.so` at `path`, which must be of CUDA 12.3 or later.
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        static LOADED: Registry<Loaded<Api>> = Registry::new();
        let loaded = LOADED.open(path.as_ref(), |library, path| {
            // Early releases of CUDA 12 export only versioned names.
            let address = |name: &str| Some(library.address(name)).filter(|address| !address.is_null());
            // SAFETY: the addresses are those of a library that is never unloaded.
            let api = unsafe {
                Api::resolve(|name| {
                    address(name).unwrap_or_else(|| library.address(&format!("__{name}_12_0")))
                })
            };
            Ok(Loaded { api, version: read_version!(api, nvJitLinkVersion, path) })
        });
        loaded.map(Self)
    }

    /// Whether a relocatable link of LTO IR also gives LTO IR.
    pub fn has_lto_ir_output(self) -> bool {
        self.api().nvJitLinkGetLinkedLTOIR.is_some()
    }

    /// Links the inputs. Any error that the linker reports fails the link, even where it returns success.
    pub fn link(self, inputs: &Inputs, options: &LinkOptions) -> Result<LinkOutput> {
        if inputs.artifacts.is_empty() {
            return Err(Error::invalid("the link", "there is no input"));
        }
        let has_lto_ir = inputs.artifacts.iter().any(|input| input.kind == ArtifactKind::LtoIr);
        let options = if has_lto_ir { options.clone().lto(true) } else { options.clone() };
        let output = os::run_shielded(None, || link(self.create(&options)?, inputs, &options))?;
        if has_lto_ir {
            self.refuse_hidden_duplicates(inputs, options.arch())?;
        }
        Ok(output)
    }

    /// When LTO IR calls a function that it defines, the optimiser drops the definition before the link
    /// can see that another input has one too. Unoptimised PTX of the IR still shows it.
    fn refuse_hidden_duplicates(self, inputs: &Inputs, arch: Arch) -> Result<()> {
        let (ir, others): (Vec<_>, Vec<_>) =
            inputs.artifacts.iter().partition(|input| input.kind == ArtifactKind::LtoIr);
        let functions = |input: &Artifact| input.inspect().into_iter().flat_map(|module| module.functions);
        let exported = others.into_iter().flat_map(|input| {
            functions(input).filter(|(_, is_unique)| *is_unique).map(move |(symbol, _)| (symbol, input))
        });
        let exported: HashMap<_, _> = exported.collect();
        if exported.is_empty() {
            return Ok(());
        }
        let (ir, options) = (
            ir.into_iter().cloned().fold(Inputs::new(), Inputs::artifact),
            LinkOptions::new(arch.to_virtual()),
        );
        let unoptimised = self.link(&ir, &options.optimisation(Optimisation::None));
        let mut defined =
            unoptimised.iter().flat_map(|output| &output.contents.artifacts).flat_map(functions);
        match defined.find_map(|(symbol, _)| exported.get_key_value(&symbol)) {
            Some((symbol, input)) => Err(Error::invalid(
                &input.to_string(),
                format!("`{}` is defined here and in the LTO IR too", crate::demangle(symbol)),
            )),
            None => Ok(()),
        }
    }

    /// Makes the C handle for a link. LTO IR among the later inputs needs [`LinkOptions::lto`].
    pub fn create(self, options: &LinkOptions) -> Result<Handle<Self>> {
        let (arch, version) = (options.arch(), self.cuda_version());
        if version.major == 12 && !ARCHS_OF_12.contains(&arch.number()) {
            return Err(Error::InvalidOption(hints::unsupported_arch(
                arch,
                Library::NvJitLink,
                version,
                ARCHS_OF_12,
            )));
        }
        if arch.is_virtual() && !options.has("-lto") {
            return Err(Error::InvalidOption(format!(
                "only LTO IR can be linked to PTX; for a cubin, link for {}",
                arch.to_real()
            )));
        }
        let arguments = options.render(version)?;
        let (mut arguments, mut raw) = (ffi::pointers(&arguments), ptr::null_mut());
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

    /// Adds the inputs to a handle that was created with `options`, and completes the link.
    pub fn link_handle(
        self,
        handle: Handle<Self>,
        inputs: &Inputs,
        options: &LinkOptions,
    ) -> Result<LinkOutput> {
        os::run_shielded(None, || link(handle, inputs, options))
    }
}

/// nvJitLink drops some unfit inputs silently and blames others in words that name neither side.
fn check_input(input: &Artifact, target: Arch, linker: Version) -> Result<InputType> {
    let refuse = |reason: String| Err(Error::invalid(&input.to_string(), reason));
    if input.arch.is_some_and(|arch| !arch.links_into(target)) {
        return refuse(format!("it cannot be linked for {target}"));
    }
    match input.producer {
        Some(producer) if producer > linker && input.kind != ArtifactKind::Ptx => {
            return refuse(format!("it is newer than nvJitLink {linker}"));
        }
        Some(producer) if producer.major != linker.major && input.kind == ArtifactKind::LtoIr => {
            return refuse(format!("nvJitLink {linker} links only the LTO IR of CUDA {}", linker.major));
        }
        _ => {}
    }
    match input.kind {
        ArtifactKind::Cubin if !inspect::is_relocatable(&input.bytes) => {
            refuse("it is a finished program; compile it as relocatable code (-dc) to link it".to_owned())
        }
        ArtifactKind::Cubin => Ok(InputType::NVJITLINK_INPUT_CUBIN),
        ArtifactKind::Ptx => Ok(InputType::NVJITLINK_INPUT_PTX),
        ArtifactKind::LtoIr => Ok(InputType::NVJITLINK_INPUT_LTOIR),
        ArtifactKind::Fatbin => Ok(InputType::NVJITLINK_INPUT_FATBIN),
        ArtifactKind::Archive => Ok(InputType::NVJITLINK_INPUT_LIBRARY),
        ArtifactKind::Object => Ok(InputType::NVJITLINK_INPUT_OBJECT),
        ArtifactKind::OptixIr | ArtifactKind::TileIr => {
            refuse("nvJitLink does not read this format".to_owned())
        }
    }
}

fn logs(handle: &Handle<Linker>) -> Result<String> {
    let errors = ffi::full_log(fetch!(handle, nvJitLinkGetErrorLogSize, nvJitLinkGetErrorLog)?);
    Ok(ffi::join_logs(errors, &text::log(fetch!(handle, nvJitLinkGetInfoLogSize, nvJitLinkGetInfoLog)?)))
}

fn link(handle: Handle<Linker>, inputs: &Inputs, options: &LinkOptions) -> Result<LinkOutput> {
    let (linker, version) = (handle.compiler(), handle.compiler().cuda_version());
    let prepare = |input| {
        Ok((check_input(input, options.arch(), version)?, ffi::c_text("an input's name", &input.name)?))
    };
    let prepared: Vec<(InputType, CString)> = inputs.artifacts.iter().map(prepare).collect::<Result<_>>()?;
    // The handle borrows the names, so it must end first.
    let handle = handle;
    let fail = |log: String, code: Option<Code>, culprit: Option<&Artifact>| {
        let log = culprit.map(|input| diagnostics::name_ptx_input(&log, &input.name)).unwrap_or(log);
        let hints = Vec::from_iter(culprit.map(|input| format!("nvJitLink {version} was reading {input}")));
        Error::from(Failure { program: inputs.name(), library: Library::NvJitLink, code, log, hints })
    };

    let (add, mut printed) = (ffi::function!(linker, nvJitLinkAddData)?, String::new());
    for (input, (kind, name)) in inputs.artifacts.iter().zip(&prepared) {
        // nvJitLink reads PTX up to a NUL, whatever size it is given.
        let data = match input.kind {
            ArtifactKind::Ptx => {
                Cow::from(ffi::c_text(&input.name, inspect::ptx_text(&input.bytes))?.into_bytes_with_nul())
            }
            _ => Cow::from(&input.bytes),
        };
        // SAFETY: the handle is live; the data has that size and a checked structure; the name outlives the handle.
        let status = unsafe { add(handle.as_raw(), *kind, data.as_ptr().cast(), data.len(), name.as_ptr()) };
        // After an error that it only printed, the linker can crash on the next call.
        printed = ffi::join_logs(printed, &ffi::full_log(Vec::new()));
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

    let mut found = vec![match options.arch().is_virtual() || options.has("-ptx") {
        true => (ArtifactKind::Ptx, fetch!(handle, nvJitLinkGetLinkedPtxSize, nvJitLinkGetLinkedPtx)?),
        false => (ArtifactKind::Cubin, fetch!(handle, nvJitLinkGetLinkedCubinSize, nvJitLinkGetLinkedCubin)?),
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
