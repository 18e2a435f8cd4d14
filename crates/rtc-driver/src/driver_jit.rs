//! The driver's own compiler, with the options and the log that cudarc does not pass on.

use std::{ffi::c_void, ptr};

use rtc_core::inspect;

use crate::{
    Error, Result,
    driver::{Driver, bindings::*, call, terminated_text},
    image::Image,
    system::driver_version,
};

/// Options for the driver's own compiler, which runs when PTX is loaded.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct JitOptions {
    max_registers: Option<u32>,
    optimisation_level: Option<u32>,
    debug: bool,
    line_info: bool,
}

impl JitOptions {
    /// Limits the registers of each thread.
    pub fn max_registers(self, count: u32) -> Self {
        Self { max_registers: Some(count), ..self }
    }

    /// Sets the optimisation level, from 0 to the default of 4.
    pub fn optimisation_level(self, level: u32) -> Self {
        Self { optimisation_level: Some(level), ..self }
    }

    /// Adds debug information.
    pub fn debug(self, debug: bool) -> Self {
        Self { debug, ..self }
    }

    /// Adds line numbers.
    pub fn line_info(self, line_info: bool) -> Self {
        Self { line_info, ..self }
    }

    /// Has the driver compile PTX to a cubin.
    pub(crate) fn compile(self, image: &Image) -> Result<Vec<u8>> {
        let compiled = Settings::run(self, |driver, options| {
            let mut ptx = image.bytes();
            let mut link = ptr::null_mut();
            let mut cubin = ptr::null_mut();
            let mut size = 0;
            let name = c"program.ptx".as_ptr();
            // SAFETY: the options outlive the link, and the cubin is copied before the link is destroyed.
            unsafe {
                call!(driver, cuLinkCreate_v2(options.count(), options.keys(), options.values(), &mut link))?;
                let linked = call!(
                    driver,
                    cuLinkAddData_v2(
                        link,
                        CU_JIT_INPUT_PTX,
                        ptx.as_mut_ptr().cast(),
                        ptx.len(),
                        name,
                        0,
                        ptr::null_mut(),
                        ptr::null_mut()
                    )
                )
                .and_then(|()| call!(driver, cuLinkComplete(link, &mut cubin, &mut size)))
                .map(|()| std::slice::from_raw_parts(cubin.cast::<u8>(), size).to_vec());
                call!(driver, cuLinkDestroy(link)).and(linked)
            }
        });
        compiled.map_err(|(refusal, log)| refused(image, &refusal, &log))
    }
}

/// Loads the image once more, this time with a log, to say why the driver refused it.
pub(crate) fn explain(image: &Image, refusal: &Error) -> Error {
    let log = Settings::run(JitOptions::default(), |driver, options| {
        let bytes = image.bytes();
        let mut module = ptr::null_mut();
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
    refused(image, refusal, &log.err().map(|(_, log)| log).unwrap_or_default())
}

fn refused(image: &Image, refusal: &Error, log: &str) -> Error {
    let mut reason =
        if let Error::Driver { message, .. } = refusal { message.clone() } else { refusal.to_string() };
    if matches!(refusal, Error::Driver { code: CUDA_ERROR_UNSUPPORTED_PTX_VERSION, .. }) {
        let isa = inspect::ptx_version(image.artifact).map_or(String::new(), |isa| format!(" (ISA {isa})"));
        let driver = driver_version().map_or(String::new(), |driver| format!(" for CUDA {driver}"));
        reason += &format!(
            ". The PTX{isa} is newer than the driver{driver}: compile to a cubin, use an older toolkit, or update the driver"
        );
    }
    Error::Load {
        program: image.artifact.name().to_owned(),
        reason: format!("{reason}\n{log}").trim_end().to_owned(),
    }
}

/// `CUjit_option`s and their values, with a buffer for the error log.
struct Settings {
    keys: Vec<u32>,
    values: Vec<*mut c_void>,
}

impl Settings {
    fn run<T>(
        options: JitOptions,
        act: impl FnOnce(&Driver, &mut Self) -> Result<T>,
    ) -> Result<T, (Error, String)> {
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
            .filter_map(|(key, value)| Some((key, ptr::with_exposed_provenance_mut(value?))));
        let (keys, values) = set.unzip();
        let result = Driver::get().and_then(|driver| act(driver, &mut Self { keys, values }));
        result.map_err(|error| (error, terminated_text(&log)))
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
