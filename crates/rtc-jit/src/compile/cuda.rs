//! CUDA C++ through NVRTC, with the engine's headers and defaults.

use std::time::Instant;

use rtc_core::{
    CudaProgram, Nvrtc, NvrtcOptions,
    compilation_output::CudaOutput,
    hooks::{Cancel, Files, Hooks},
    options::Standard,
};

use super::{Product, Request, Runner, explain, pch::Use, repair::Repairs, threads::LentThreads};
use crate::sources::{Places, Snapshot, stand_ins};

/// One job's way to call NVRTC. All its attempts see the same files.
pub(super) struct Session<'a> {
    pub(super) nvrtc: Nvrtc,
    pub(super) snapshot: &'a Snapshot<'a>,
    pub(super) places: &'a Places,
    cancel: Option<&'a Cancel>,
}

impl Session<'_> {
    /// `files` must be the snapshot, or pass headers on to it.
    pub(super) fn compile(
        &self,
        program: &CudaProgram,
        options: &NvrtcOptions,
        files: &dyn Files,
    ) -> rtc_core::Result<CudaOutput> {
        let hooks = self.cancel.into_iter().fold(Hooks::default().files(files), Hooks::cancel_with);
        let result = self.nvrtc.compile_with(program, options, hooks);
        self.snapshot.check().and(result)
    }

    /// Compiles the program as it is. Only if that fails does it get what nvcc would have given it.
    fn compile_repairing(
        &self,
        program: &CudaProgram,
        options: &NvrtcOptions,
    ) -> rtc_core::Result<(CudaOutput, bool)> {
        let mut repairs = Repairs::default();
        let mut result = self.compile(program, options, self.snapshot);
        while let Some(failure) = result.as_ref().err().and_then(rtc_core::Error::failure) {
            if repairs.learn(failure, self.snapshot) {
                result = self.compile(program, &repairs.apply(options), self.snapshot);
            } else if repairs.guess(failure) {
                result = self.compile(program, &repairs.apply(options), self.snapshot).or(result);
            } else {
                break;
            }
        }
        result.map(|output| (output, repairs.is_empty()))
    }
}

impl Runner {
    pub(super) fn compile_cuda(
        &mut self,
        program: &CudaProgram,
        user_options: &NvrtcOptions,
        request: &Request,
        cancel: Option<&Cancel>,
    ) -> rtc_core::Result<Product> {
        let (toolkit, places) = (&self.setup.toolkit, &*request.places);
        let nvrtc = Nvrtc::load(toolkit)?;
        if let Some(dir) = &self.setup.bundled_headers {
            // Without them, a program that needs no header still compiles, and any other is told what is missing.
            let _ = crate::os::create_dir(dir, true).map(|()| nvrtc.install_bundled_headers(dir));
        }
        let lent = LentThreads::for_cuda(program, user_options, toolkit.version(), request.threads);
        let mut options = with_defaults(user_options);
        for root in places.roots.iter().filter(|root| root.is_toolkit) {
            options = options.include_dir(&root.spelled);
        }

        let snapshot = Snapshot::new(places, program, toolkit, &self.files);
        let session =
            Session { nvrtc, snapshot: &snapshot, places, cancel: cancel.filter(|_| nvrtc.has_pch()) };
        let lent_option =
            |lent: LentThreads| options.clone().ptxas_option(&format!("--split-compile={}", lent.count()));
        let with_threads = lent.map_or_else(|| options.clone(), lent_option);
        let precompiled = match lent {
            // A precompiled header is tied to every option, so the count could not follow the load.
            Some(_) if request.reuse.is_rare() && !self.precompiled.holds(&request.reuse) => None,
            _ => self.precompiled.compile(
                &session,
                program,
                &lent.map_or_else(|| options.clone(), |lent| lent_option(lent.alone())),
                &request.reuse,
            ),
        };
        let used_pch = matches!(precompiled, Some(Use::Reused(_)));
        let output = match precompiled {
            Some(Use::Created(output) | Use::Reused(output)) => output,
            None => {
                let started = Instant::now();
                let compiled = session.compile_repairing(program, &with_threads);
                let (output, is_unrepaired) =
                    compiled.map_err(|error| explain::add_hints(error, toolkit, places))?;
                self.precompiled.note_plain_compile(
                    &request.reuse,
                    is_unrepaired,
                    started.elapsed(),
                    snapshot.size(),
                );
                output
            }
        };

        let mut contents = output.into_contents();
        contents.log = explain::without_system_warnings(&contents.log, places);
        lent.iter().for_each(|lent| lent.erase_from(&mut contents));
        let (dependencies, is_cacheable) = snapshot.dependencies(user_options, &contents);
        let has_side_effects =
            ["--time", "--fdevice-time-trace"].iter().any(|name| user_options.get(name).is_some());
        // In the caller's own process, the working directory may have changed since the job was handed in.
        let is_cacheable = is_cacheable && !has_side_effects && places.is_current();
        Ok(Product { contents, dependencies, is_cacheable, used_pch })
    }
}

/// What nvcc does unasked. None of it changes the code of a program that NVRTC accepts as it is.
fn with_defaults(options: &NvrtcOptions) -> NvrtcOptions {
    // The engine keeps its own precompiled headers and its own copy of the bundled ones.
    let is_engines = |name: &str| name.contains("pch") || name.contains("use-bundled-headers");
    let options = options
        .clone()
        .retain(|flag| !is_engines(flag.name()))
        .default_device(true)
        .include_dir(stand_ins::FOLDER);
    // NVRTC 11 would take C++03.
    if options.get("--std").is_none() { options.standard(Standard::Cpp17) } else { options }
}
