//! One compile on a handle, and copying out what it made.

use std::{
    ffi::{CStr, CString, c_int},
    path::Path,
    ptr,
};

use nvrtc_sys::nvrtcResult;

use super::{Nvrtc, PCH};
use crate::{
    Artifact, ArtifactKind, Compiler, CudaProgram, Error, Failure, Handle, Library, NvrtcOptions, Result,
    Status,
    artifact::Origin,
    compilation_output::{Contents, CudaOutput, LoweredName, PchOutcome},
    diagnostics::hints,
    ffi::{self, call, fetch},
    hooks::Hooks,
    options::Flag,
};

/// NVRTC pastes an expression into a `#pragma`, so a second line would be compiled as source.
pub(super) fn c_expression(program: &CudaProgram, expression: &str) -> Result<CString> {
    if expression.trim().is_empty() || expression.ends_with('\\') {
        return Err(Error::invalid(program.name(), format!("`{expression}` is not a name expression")));
    }
    ffi::c_text("a name expression", expression.replace(['\n', '\r'], " "))
}

pub(super) fn compile(
    handle: Handle<Nvrtc>,
    program: &CudaProgram,
    options: &NvrtcOptions,
    hooks: Hooks<'_>,
) -> Result<CudaOutput> {
    let cancel = hooks.cancel;
    let nvrtc = handle.compiler();
    let raw = handle.as_raw();
    refuse_unwritable_folders(program, options)?;
    refuse_unwritable_trace(options)?;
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
    let log = ffi::full_log(align_carets(fetch!(handle, nvrtcGetProgramLogSize, nvrtcGetProgramLog)?));
    if let Err(code) = status.check() {
        let mut hints = advice(nvrtc, program, options, &log);
        // A caller with a file hook has its own search, and gives its own advice.
        hints.extend(hints::toolkit_header(&log).filter(|_| hooks.files.is_none()));
        let program = program.name().to_owned();
        return Err(Failure { program, library: Library::Nvrtc, code: Some(code), log, hints }.into());
    }

    // What a syntax check leaves in the handle looks like code and is not.
    let mut artifacts = Vec::new();
    let mut lowered_names = Vec::new();
    if options.get("--fdevice-syntax-only").is_none() {
        let origin =
            Origin { name: program.name(), arch: Some(options.arch()), producer: nvrtc.cuda_version() };
        artifacts = fetch_artifacts(&handle, &origin, options)?;
        if options.has_line_tables() {
            artifacts.iter().try_for_each(refuse_unwritable_files)?;
        }
        let lower = |expression| lowered_name(&handle, program, expression);
        lowered_names =
            program.name_expressions().iter().map(String::as_str).map(lower).collect::<Result<_>>()?;
    }
    let contents = Contents { program: program.name().to_owned(), artifacts, lowered_names, log };
    Ok(CudaOutput { contents, pch: pch_outcome(&handle) })
}

/// Where NVRTC indents the `^` below a quoted line by bytes, this makes it characters, as nvcc has it.
fn align_carets(log: Vec<u8>) -> Vec<u8> {
    if crate::sys::NVRTC_DECODES_UTF8 || log.is_ascii() {
        return log;
    }
    let mut aligned = Vec::with_capacity(log.len());
    let mut line_above: &[u8] = &[];
    for line in log.split_inclusive(|&byte| byte == b'\n') {
        let marked = line.trim_ascii_start();
        match line_above.get(..line.len() - marked.len()) {
            Some(before) if marked.trim_ascii_end() == b"^" => {
                let indent = String::from_utf8_lossy(before).replace(|c| c != '\t', " ");
                aligned.extend(indent.as_bytes().iter().chain(marked));
            }
            _ => aligned.extend(line),
        }
        line_above = line;
    }
    aligned
}

/// NVRTC aborts when it cannot write the trace.
fn refuse_unwritable_trace(options: &NvrtcOptions) -> Result<()> {
    let Some(file) = options.get("--fdevice-time-trace").and_then(Flag::value) else { return Ok(()) };
    match std::fs::File::options().append(true).create(true).open(format!("{file}.json")) {
        Ok(_) => Ok(()),
        Err(error) => Err(Error::InvalidOption(format!("cannot write the time trace {file}.json: {error}"))),
    }
}

const UNWRITABLE: &str = "line information cannot name a path that holds a `\"` or a line break; rename it";

/// NVRTC copies paths into PTX as they are, where either character would end the string.
fn refuse_unwritable_folders(program: &CudaProgram, options: &NvrtcOptions) -> Result<()> {
    if !options.has_line_tables() {
        return Ok(());
    }
    let own_folder = Path::new(program.name()).parent().filter(|folder| !folder.as_os_str().is_empty());
    let include_dirs = options.flags().iter().filter_map(Flag::include_dir);
    let folders = include_dirs.map(Path::new).chain([own_folder.unwrap_or(Path::new("."))]);
    for folder in folders.filter(|folder| folder.is_dir()).flat_map(std::path::absolute) {
        let folder = folder.to_string_lossy();
        if folder.contains(['"', '\n']) {
            return Err(Error::invalid(&folder, UNWRITABLE));
        }
    }
    Ok(())
}

/// The same for a header whose own name is at fault.
fn refuse_unwritable_files(artifact: &Artifact) -> Result<()> {
    let mut files =
        artifact.as_text().unwrap_or_default().lines().filter_map(|line| line.strip_prefix("\t.file"));
    match files.find(|file| file.matches('"').count() != 2) {
        Some(file) => Err(Error::invalid(file.trim(), UNWRITABLE)),
        None => Ok(()),
    }
}

fn advice(nvrtc: Nvrtc, program: &CudaProgram, options: &NvrtcOptions, log: &str) -> Vec<String> {
    let mut hints = hints::for_name_expressions(log, program.name_expressions());
    if log.contains("invalid value for --gpu-architecture") {
        let supported = nvrtc.supported_archs().unwrap_or_default();
        hints.push(hints::unsupported_arch(options.arch(), Library::Nvrtc, nvrtc.cuda_version(), &supported));
    }
    hints
}

fn fetch_artifacts(handle: &Handle<Nvrtc>, origin: &Origin, options: &NvrtcOptions) -> Result<Vec<Artifact>> {
    let nvrtc = handle.compiler();
    let api = handle.compiler().api();
    let mut found = Vec::new();
    if options.is_lto() {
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
    let c_expression = c_expression(program, expression)?;
    let mut symbol = ptr::null();
    // SAFETY: on success the symbol is a terminated string that lives as long as the handle.
    let symbol = unsafe {
        call!(handle.compiler(), nvrtcGetLoweredName(handle.as_raw(), c_expression.as_ptr(), &mut symbol))?;
        CStr::from_ptr(symbol)
    };
    Ok(LoweredName { expression: expression.to_owned(), symbol: symbol.to_string_lossy().into_owned() })
}

fn pch_outcome(handle: &Handle<Nvrtc>) -> PchOutcome {
    let nvrtc = handle.compiler();
    let raw = handle.as_raw();
    let mut required = 0;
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
