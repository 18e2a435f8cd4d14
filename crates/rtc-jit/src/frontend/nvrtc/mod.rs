//! CUDA C++ through NVRTC, with the engine's headers and defaults.

mod conditions;
mod expansion;
mod explain;
mod host_calls;
mod implicit_macros;
mod layout;
mod leaked_names;
mod macros;
mod observers;
pub(crate) mod pause;
mod questions;
mod repair;
mod unused_variables;
mod uses;

use rtc_core::{
    CudaProgram, Error, Nvrtc, NvrtcOptions, Toolkit,
    compilation_output::Contents,
    hooks::{Cancel, Hooks},
    options::{Flag, FlagKind, Standard},
};

use self::repair::Repairs;
use super::{
    Frontend, Request, Response, SourceCopies,
    headers::{IncludeRoots, Snapshot, standard},
    threads::LentThreads,
};

/// One job's way to call NVRTC. All its attempts see the same files.
struct Session<'a> {
    nvrtc: Nvrtc,
    toolkit: &'a Toolkit,
    roots: &'a IncludeRoots,
    copies: Option<&'a SourceCopies>,
    snapshot: Snapshot<'a>,
    lent: Option<LentThreads>,
    cancel: Option<&'a Cancel>,
    is_in_worker: bool,
}

impl Frontend {
    pub(super) fn compile_cuda(
        &self,
        program: &CudaProgram,
        options: &NvrtcOptions,
        request: &Request,
        cancel: Option<&Cancel>,
    ) -> rtc_core::Result<Response> {
        let session = self.session(program, request, cancel)?;
        let abridged = session.snapshot.abridged_program();
        let needs_host_integers = repair::needs_host_integers(program, abridged.source(), &request.roots);
        let result = session.compile(program, &repair::first_options(options, needs_host_integers));
        session.finish(program, options, needs_host_integers, result)
    }

    fn session<'a>(
        &'a self,
        program: &CudaProgram,
        request: &'a Request,
        cancel: Option<&'a Cancel>,
    ) -> rtc_core::Result<Session<'a>> {
        let toolkit = &self.setup.toolkit;
        let nvrtc = self.load_nvrtc(&request.builds)?;
        if let Some(dir) = &self.setup.bundled_headers {
            // Without them, a program that needs no header still compiles, and any other is told what is missing.
            let _ = crate::sys::create_dir(dir, true).map(|()| nvrtc.install_bundled_headers(dir));
        }
        Ok(Session {
            nvrtc,
            toolkit,
            roots: &request.roots,
            copies: request.copies.as_ref(),
            snapshot: Snapshot::new(request, program, toolkit, &self.files),
            lent: LentThreads::for_cuda(&request.task, toolkit.version(), request.threads),
            // Cancellation came with the same release of NVRTC as precompiled headers.
            cancel: cancel.filter(|_| nvrtc.has_pch()),
            is_in_worker: self.is_in_worker,
        })
    }
}

impl Session<'_> {
    fn compile(&self, program: &CudaProgram, options: &NvrtcOptions) -> rtc_core::Result<Contents> {
        let shorten = |ptx: &[u8]| unused_variables::remove(ptx, options, &self.snapshot);
        self.compile_with(program, options, Hooks::default().files(&self.snapshot).shorten_ptx(&shorten))
    }

    /// Calls NVRTC once. The file hook must be the snapshot, or pass headers on to it.
    fn compile_with<'h>(
        &'h self,
        program: &CudaProgram,
        options: &NvrtcOptions,
        mut hooks: Hooks<'h>,
    ) -> rtc_core::Result<Contents> {
        let mut options = with_defaults(options);
        for root in self.roots.list.iter().filter(|root| root.is_toolkit) {
            options = options.include_dir(&root.spelled);
        }
        if let Some(lent) = self.lent {
            options = options.ptxas_option(&lent.assembler_option());
        }
        if let Some(cancel) = self.cancel {
            hooks = hooks.cancel_with(cancel);
        }
        // A fork copies only the calling thread, and glibc gives huge pages only to the main thread's heap.
        if self.is_in_worker {
            hooks = hooks.on_this_thread();
        }
        let directed = self.copies.map(|copies| copies.direct_to_copies(program, options.makes_ptx()));
        let result =
            self.nvrtc.compile_with(directed.as_ref().unwrap_or(program), &options, hooks.reproducible());
        self.snapshot.check()?;
        Ok(result?.into_contents())
    }

    /// Makes the job's output from the result of compiling its program as it is. Only if that shows a lack
    /// does the program get the names that nvcc would have shown it.
    fn finish(
        &self,
        program: &CudaProgram,
        options: &NvrtcOptions,
        needs_host_integers: bool,
        mut result: rtc_core::Result<Contents>,
    ) -> rtc_core::Result<Response> {
        let mut repairs = Repairs::new(needs_host_integers);
        loop {
            let failure = match &result {
                Ok(_) => None,
                Err(Error::Compile(failure)) => Some(&**failure),
                Err(_) => break,
            };
            if !repairs.learn(failure, &self.snapshot, options) {
                break;
            }
            result = self.compile(program, &repairs.apply(options));
        }
        if result.as_ref().is_ok_and(unused_variables::was_named) {
            result =
                self.compile_with(program, &repairs.apply(options), Hooks::default().files(&self.snapshot));
        }
        if result.is_ok() {
            result = self.refuse_leaked_names(program, options, &repairs).and(result);
        }
        // In the caller's own process, the working directory may have changed since the job was handed in.
        let is_complete =
            self.snapshot.is_complete(options) && !options.is_timed() && self.roots.is_current();
        let mut contents =
            match result.and_then(|contents| host_calls::refuse(contents, options, &self.snapshot)) {
                Ok(contents) => contents,
                Err(error) => return self.rejected(error, program, &repairs, is_complete),
            };
        if let Some(copies) = self.copies {
            copies.restore_log(program, &mut contents.log);
            copies.finish(program, &mut contents);
        }
        explain::drop_system_warnings(&mut contents.log, self.roots);
        contents.log.insert_str(0, &conditions::warnings(program, options, &self.snapshot, self.roots));
        if let Some(lent) = self.lent {
            lent.erase_from(&mut contents);
        }
        let dependencies = self.snapshot.dependencies(options, &contents);
        Ok(Response { result: Ok(contents), dependencies, is_cacheable: is_complete })
    }

    fn rejected(
        &self,
        mut error: Error,
        program: &CudaProgram,
        repairs: &Repairs,
        mut is_complete: bool,
    ) -> rtc_core::Result<Response> {
        if let Error::Compile(failure) = &mut error {
            if let Some(copies) = self.copies {
                copies.restore_log(program, &mut failure.log);
            }
            explain::add_hints(failure, self.toolkit, self.roots, self.snapshot.is_confined());
            failure.hints.extend(host_calls::hint(failure, &self.snapshot));
            failure.hints.extend(repairs.hints());
            is_complete &= !explain::lacks_toolkit_header(failure, self.toolkit);
        }
        Response::rejected(error, self.snapshot.files_read().dependencies, self.roots, is_complete)
    }
}

/// Adds what nvcc has by default: the macros that describe the target, `__int128`, the standard headers and C++17.
/// Of these, only the macros can change a program that NVRTC accepts as it is.
fn with_defaults(options: &NvrtcOptions) -> NvrtcOptions {
    // The engine reuses parsed headers in its own way and keeps its own copy of the bundled ones, and NVRTC always
    // has the extensions that nvcc must be asked for.
    let is_needless = |flag: &Flag| {
        matches!(
            flag.kind(),
            FlagKind::PrecompiledHeader | FlagKind::BundledHeaders | FlagKind::LanguageExtension
        )
    };
    let has_standard = options.flags().iter().any(|flag| flag.kind() == FlagKind::Standard);
    let options = repair::include_first(options, [standard::TARGET].into_iter())
        .retain(|flag| !is_needless(flag))
        .int128(true)
        .default_device(true)
        .include_dir(standard::FOLDER);
    // NVRTC 11 would take C++03.
    if has_standard { options } else { options.standard(Standard::Cpp17) }
}

/// The scans of a source and of its PTX, for the fuzzer.
#[cfg(fuzzing)]
pub(crate) fn scan_for_fuzzer(bytes: &[u8]) {
    let text = String::from_utf8_lossy(bytes);
    pause::scan_for_fuzzer(bytes);
    layout::ignored_attribute(bytes);
    leaked_names::scan_for_fuzzer(bytes);
    questions::functions_asked_about(&[bytes, b"sizeof auto"], &["A"]);
    uses::words_in_conditions(&[bytes]);
    uses::defined_or_undefined(&[bytes]);
    implicit_macros::may_be_tested_in(bytes);
    uses::tells_variable_from_macro(bytes, "A");
    super::headers::Implied::Integers.is_brought_by(bytes);
    conditions::of(bytes).flatten().for_each(|token| _ = super::lexer::line_number(bytes, token));
    unused_variables::without_unused(&text);
}
