//! nvFatbin, which packs code for several targets into one file.

use std::{path::Path, ptr};

use nvfatbin_sys::{Api, nvFatbinHandle};
use rtc_toolkit::Component;

use super::{Loaded, impl_compiler, read_version};
use crate::{
    Artifact, ArtifactKind, Code, Compiler, Error, Failure, FatbinOptions, Handle, Library, Result, Status,
    Toolkit,
    artifact::Origin,
    compilation_output::{FatbinOutput, Inputs},
    ffi::{self, Registry, call, fetch},
    sys,
};

/// nvFatbin, which packs the code for several architectures into one image that the driver chooses from.
#[derive(Clone, Copy)]
pub struct FatbinPacker(&'static Loaded<Api>);

impl_compiler!(FatbinPacker, NvFatbin, Api, nvFatbinHandle, nvFatbinDestroy);

impl FatbinPacker {
    /// Loads a toolkit's nvFatbin.
    ///
    /// # Errors
    /// [`Error::Toolkit`] if the toolkit lacks it, and [`Error::Load`] if it cannot be loaded.
    pub fn load(toolkit: &Toolkit) -> Result<Self> {
        // SAFETY: a toolkit is trusted to hold NVIDIA's libraries, as `PATH` is trusted with programs.
        unsafe { Self::open(toolkit.path(Component::NvFatbin)?) }
    }

    /// Loads the `libnvfatbin.so` at `path`.
    ///
    /// # Errors
    /// [`Error::Load`] if the file cannot be loaded, or is another library.
    ///
    /// # Safety
    /// The file must be NVIDIA's library: opening it runs its code, and its functions are taken on trust.
    pub unsafe fn open(path: impl AsRef<Path>) -> Result<Self> {
        static LOADED: Registry<Loaded<Api>> = Registry::new();
        let describe = |library: &sys::SharedLibrary, path: &Path| {
            // SAFETY: the addresses are those of a library that is never unloaded.
            let api = unsafe { Api::resolve(|name| library.address(name)) };
            Ok(Loaded { api, version: read_version!(api, nvFatbinVersion, path) })
        };
        // SAFETY: by the contract above.
        unsafe { LOADED.open(path.as_ref(), describe) }.map(Self)
    }

    /// Whether it packs tile IR.
    pub fn has_tile_ir(self) -> bool {
        self.api().nvFatbinAddTileIR.is_some()
    }

    /// Packs cubins, PTX, LTO IR, tile IR and the relocatable PTX of objects, each under its own architecture.
    ///
    /// # Errors
    /// [`Error::Compile`] with the log if the library rejects an input. [`Error::InvalidInput`],
    /// [`Error::InvalidOption`] or [`Error::TooOld`] if rtc refuses an input or an option before that.
    pub fn pack(self, inputs: &Inputs, options: &FatbinOptions) -> Result<FatbinOutput> {
        if inputs.artifacts.is_empty() {
            return Err(Error::invalid("the fatbin", "there is no input"));
        }
        sys::run_shielded(|| pack(self.create_here(options)?, inputs))
    }

    /// Makes the C handle for a fatbin.
    ///
    /// # Errors
    /// [`Error::InvalidOption`], [`Error::TooOld`] or [`Error::Compile`] for an option that is not accepted.
    pub fn create(self, options: &FatbinOptions) -> Result<Handle<Self>> {
        sys::run_shielded(|| self.create_here(options))
    }

    fn create_here(self, options: &FatbinOptions) -> Result<Handle<Self>> {
        let arguments = options.render(self.cuda_version())?;
        let mut arguments = ffi::pointers(&arguments);
        let mut raw = ptr::null_mut();
        let create = ffi::function!(self, nvFatbinCreate)?;
        // SAFETY: the array has that many terminated strings. Even a failed call can give a handle to destroy.
        let (status, handle) = unsafe {
            (create(&mut raw, arguments.as_mut_ptr(), arguments.len()), Handle::from_raw(self, raw))
        };
        status.check().map(|()| handle).map_err(|code| rejected("the options".to_owned(), code))
    }
}

impl Handle<FatbinPacker> {
    /// Adds the inputs and finishes the fatbin.
    ///
    /// # Errors
    /// Those of [`FatbinPacker::pack`].
    pub fn pack(self, inputs: &Inputs) -> Result<FatbinOutput> {
        sys::run_shielded(|| pack(self, inputs))
    }
}

fn rejected(program: String, code: Code) -> Error {
    Failure { program, library: Library::NvFatbin, code: Some(code), log: ffi::printed(), hints: Vec::new() }
        .into()
}

fn add(handle: &Handle<FatbinPacker>, input: &Artifact) -> Result<()> {
    let packer = handle.compiler();
    let raw = handle.as_raw();
    let data = input.bytes.as_ptr().cast();
    let size = input.bytes.len();
    let name = ffi::c_text("an input's name", crate::file_name(&input.name))?;
    let arch = ffi::c_text("the architecture", input.arch.map(|arch| arch.short_name()).unwrap_or_default())?;
    let name = name.as_ptr();
    let arch = arch.as_ptr();
    let no_options = c"".as_ptr();
    // SAFETY: the handle is live, the strings are terminated, and the data has that size and a checked structure.
    unsafe {
        match input.kind {
            ArtifactKind::Cubin => call!(packer, nvFatbinAddCubin(raw, data, size, arch, name)),
            ArtifactKind::Ptx => {
                let ptx = ffi::c_text(&input.name, &input.bytes)?;
                call!(packer, nvFatbinAddPTX(raw, ptx.as_ptr(), size + 1, arch, name, no_options))
            }
            ArtifactKind::LtoIr => call!(packer, nvFatbinAddLTOIR(raw, data, size, arch, name, no_options)),
            ArtifactKind::TileIr => {
                call!(packer, nvFatbinAddTileIR(raw, data, size, name, no_options) since (13, 1))
            }
            ArtifactKind::Object => call!(packer, nvFatbinAddReloc(raw, data, size)),
            _ => Err(Error::invalid(&input.to_string(), "a fatbin cannot hold this format")),
        }
    }
}

fn pack(handle: Handle<FatbinPacker>, inputs: &Inputs) -> Result<FatbinOutput> {
    for input in &inputs.artifacts {
        add(&handle, input).map_err(|error| match error {
            Error::Call { code, .. } => rejected(input.to_string(), code),
            other => other,
        })?;
    }
    let origin = Origin { name: &inputs.name(), arch: None, producer: handle.compiler().cuda_version() };
    let fatbin =
        Artifact::produced(ArtifactKind::Fatbin, &origin, fetch!(handle, nvFatbinSize, nvFatbinGet)?);
    Ok(FatbinOutput { contents: inputs.contents(Vec::from_iter(fatbin), ffi::printed()) })
}
