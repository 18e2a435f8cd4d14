//! Choosing and checking what the driver is given, and asking it for its log.

use std::{ffi::c_void, ptr};

use rtc_core::{
    Artifact, ArtifactKind, Output, Version,
    inspect::{self, Module},
};

use crate::{
    Error, Result,
    driver::{Driver, call},
    system::driver_version,
};

/// Options for the driver's own compiler, which runs when PTX is loaded.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct JitOptions {
    /// Limits the registers of each thread.
    pub max_registers: Option<u32>,
    /// From 0 to 4. The default is 4.
    pub optimisation_level: Option<u32>,
    /// Adds debug information.
    pub debug: bool,
    /// Adds line numbers.
    pub line_info: bool,
}

/// The artifact of an output that is to be loaded, and what it holds as far as that is known.
pub(crate) struct Image<'a> {
    pub(crate) artifact: &'a Artifact,
    pub(crate) contents: Option<Module>,
}

impl<'a> Image<'a> {
    /// The fatbin, else the cubin, else the PTX: the first that can run on `gpu`.
    pub(crate) fn choose(output: &'a (impl Output + ?Sized), gpu: u32) -> Result<Self> {
        let refuse = |reason| Error::Load { program: output.program().to_owned(), reason };
        let loadable = [ArtifactKind::Fatbin, ArtifactKind::Cubin, ArtifactKind::Ptx]
            .map(|kind| output.artifact(kind).ok());
        let mut targets = Vec::new();
        for artifact in loadable.into_iter().flatten() {
            let archs = match artifact.arch() {
                Some(arch) => vec![arch],
                None => inspect::fatbin_entries(artifact)?
                    .iter()
                    .filter(|entry| entry.kind != Some(ArtifactKind::LtoIr))
                    .map(|entry| entry.arch)
                    .collect(),
            };
            if archs.iter().any(|arch| arch.runs_on(gpu)) {
                let image = Self { artifact, contents: contents(output, artifact, gpu)? };
                return image.objection(driver_version()?).map_or(Ok(image), |reason| Err(refuse(reason)));
            }
            targets.extend(archs.iter().map(ToString::to_string));
        }
        Err(refuse(match targets.is_empty() {
            true => "it has no cubin, PTX or fatbin; link it first".to_owned(),
            false => {
                format!("it is compiled for {}, which cannot run on this sm_{gpu} GPU", targets.join(", "))
            }
        }))
    }

    /// What the driver would refuse with a bare code.
    fn objection(&self, driver: Version) -> Option<String> {
        if let Some(symbol) = self.contents.as_ref().and_then(|contents| contents.unresolved.first()) {
            return Some(format!(
                "it uses `{}`, which it does not define; link it with the code that does",
                rtc_core::demangle(symbol)
            ));
        }
        let producer = self.artifact.producer()?;
        let is_ptx = self.artifact.kind() == ArtifactKind::Ptx;
        // The driver may come with a compatibility package, so its own verdict is awaited where it has one to give.
        (!is_ptx && producer.major > driver.major).then(|| {
            format!("it is from CUDA {producer}, and the driver supports only CUDA {driver}: update the driver, or use an older toolkit")
        })
    }

    /// What `cuModuleLoadData` takes, which reads PTX up to a NUL.
    pub(crate) fn bytes(&self) -> Vec<u8> {
        [self.artifact.as_bytes(), &[0]].concat()
    }

    /// Loads the image once more, this time with a log, to say why the driver refused it.
    pub(crate) fn explain(&self, refusal: &Error) -> Error {
        let log = JitLog::run(JitOptions::default(), |driver, options| {
            let (bytes, mut module) = (self.bytes(), ptr::null_mut());
            // SAFETY: the image has a checked structure and a terminator, and the options match their values.
            unsafe {
                call!(
                    driver,
                    cuModuleLoadDataEx(
                        &mut module,
                        bytes.as_ptr().cast(),
                        options.count(),
                        options.keys(),
                        options.values()
                    )
                )?;
                call!(driver, cuModuleUnload(module))
            }
        });
        self.refused(refusal, &log.err().map(|(_, log)| log).unwrap_or_default())
    }

    fn refused(&self, refusal: &Error, log: &str) -> Error {
        let mut reason =
            if let Error::Driver { message, .. } = refusal { message.clone() } else { refusal.to_string() };
        if reason.contains("UNSUPPORTED_PTX_VERSION") {
            let isa =
                inspect::ptx_version(self.artifact).map_or(String::new(), |isa| format!(" (ISA {isa})"));
            let driver = driver_version().map_or(String::new(), |driver| format!(" for CUDA {driver}"));
            reason += &format!(
                ". The PTX{isa} is newer than the driver{driver}: compile to a cubin, use an older toolkit, or update the driver"
            );
        }
        Error::Load {
            program: self.artifact.name().to_owned(),
            reason: format!("{reason}\n{log}").trim_end().to_owned(),
        }
    }

    /// Has the driver compile PTX with options. cudarc can load the cubin, but cannot pass options itself.
    pub(crate) fn compile(&self, options: JitOptions) -> Result<Vec<u8>> {
        const INPUT_PTX: u32 = 1;
        let compiled = JitLog::run(options, |driver, options| {
            let (mut ptx, mut link, mut cubin, mut size) =
                (self.bytes(), ptr::null_mut(), ptr::null_mut(), 0);
            let (text, length, name, none) =
                (ptx.as_mut_ptr().cast(), ptx.len(), c"program.ptx".as_ptr(), ptr::null_mut::<c_void>());
            // SAFETY: the options outlive the link, and the cubin is copied before the link is destroyed.
            unsafe {
                call!(driver, cuLinkCreate_v2(options.count(), options.keys(), options.values(), &mut link))?;
                let linked = call!(
                    driver,
                    cuLinkAddData_v2(link, INPUT_PTX, text, length, name, 0, none.cast(), none.cast())
                )
                .and_then(|()| call!(driver, cuLinkComplete(link, &mut cubin, &mut size)))
                .map(|()| std::slice::from_raw_parts(cubin.cast::<u8>(), size).to_vec());
                call!(driver, cuLinkDestroy(link)).and(linked)
            }
        });
        compiled.map_err(|(refusal, log)| self.refused(&refusal, &log))
    }
}

fn contents(output: &(impl Output + ?Sized), artifact: &Artifact, gpu: u32) -> Result<Option<Module>> {
    let module = match artifact.kind() {
        ArtifactKind::Fatbin => {
            let cubins = inspect::fatbin_cubins(artifact)
                .into_iter()
                .filter(|cubin| cubin.arch().is_some_and(|arch| arch.runs_on(gpu)));
            cubins
                .max_by_key(Artifact::arch)
                .map(|cubin| cubin.inspect())
                .or_else(|| output.inspect().ok().map(Ok))
        }
        _ => Some(artifact.inspect()),
    };
    let mut module = module.transpose()?;
    if let (Some(module), Ok(ptx)) = (&mut module, output.artifact(ArtifactKind::Ptx)) {
        module.learn_kinds(ptx);
    }
    Ok(module)
}

/// `CUjit_option`s and their values, with a buffer for the error log.
struct JitLog {
    keys: Vec<u32>,
    values: Vec<*mut c_void>,
}

impl JitLog {
    fn run<T>(
        options: JitOptions,
        act: impl FnOnce(&Driver, &mut Self) -> Result<T>,
    ) -> Result<T, (Error, String)> {
        use cudarc::driver::sys::CUjit_option::*;
        let mut log = vec![0u8; 16 << 10];
        let settings = [
            (CU_JIT_ERROR_LOG_BUFFER, Some(log.as_mut_ptr().expose_provenance())),
            (CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES, Some(log.len() - 1)),
            (CU_JIT_MAX_REGISTERS, options.max_registers.map(|count| count as usize)),
            (CU_JIT_OPTIMIZATION_LEVEL, options.optimisation_level.map(|level| level as usize)),
            (CU_JIT_GENERATE_DEBUG_INFO, options.debug.then_some(1)),
            (CU_JIT_GENERATE_LINE_INFO, options.line_info.then_some(1)),
        ];
        let set = settings
            .into_iter()
            .filter_map(|(key, value)| Some((key as u32, ptr::with_exposed_provenance_mut(value?))));
        let (keys, values) = set.unzip();
        let result = Driver::get().and_then(|driver| act(driver, &mut Self { keys, values }));
        result.map_err(|error| {
            (
                error,
                String::from_utf8_lossy(log.split(|&byte| byte == 0).next().unwrap_or_default()).into_owned(),
            )
        })
    }

    fn count(&self) -> u32 {
        self.keys.len() as u32
    }

    fn keys(&mut self) -> *mut u32 {
        self.keys.as_mut_ptr()
    }

    fn values(&mut self) -> *mut *mut c_void {
        self.values.as_mut_ptr()
    }
}
