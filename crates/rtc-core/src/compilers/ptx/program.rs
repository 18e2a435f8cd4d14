//! The `ptxas` program.

use std::{
    ffi::OsStr,
    fs,
    path::{Path, PathBuf},
    process::{Command, Stdio},
};

use rtc_toolkit::Component;

use super::Assembly;
use crate::{
    Error, PtxOptions, PtxProgram, Result, Toolkit, Version, compilation_output::PtxOutput, diagnostics, text,
};

/// A toolkit's `ptxas` program: the only assembler in the wheels of CUDA 11.
#[derive(Clone, Debug)]
pub struct Ptxas {
    program: PathBuf,
    version: Version,
}

impl Ptxas {
    /// Finds a toolkit's `ptxas`.
    ///
    /// # Errors
    /// [`Error::Toolkit`] if the toolkit has none.
    pub fn load(toolkit: &Toolkit) -> Result<Self> {
        Ok(Self { program: toolkit.path(Component::Ptxas)?.to_owned(), version: toolkit.version() })
    }

    /// Assembles PTX into a cubin, through files in a temporary folder.
    ///
    /// # Errors
    /// [`Error::Compile`] with the log if it rejects the PTX, [`Error::InvalidOption`] or [`Error::TooOld`] for an
    /// option that rtc refuses, and [`Error::System`] if it cannot be run.
    pub fn compile(&self, program: &PtxProgram, options: &PtxOptions) -> Result<PtxOutput> {
        text::refuse_nul(program.name(), program.source())?;
        let arguments = options.arguments(self.version)?;
        let arguments: Vec<_> = arguments.iter().map(|word| word.to_string_lossy().into_owned()).collect();
        let run = |folder: &Path| {
            fs::write(folder.join("input.ptx"), program.source())?;
            let mut command = Command::new(&self.program);
            if crate::sys::environment::is_hidden() {
                command.env_clear();
            }
            command.args(&arguments).args(["input.ptx", "--output-file", "output.cubin"].map(OsStr::new));
            let output = command.current_dir(folder).env("LC_ALL", "C").stdin(Stdio::null()).output()?;
            let cubin = output.status.success().then(|| fs::read(folder.join("output.cubin"))).transpose()?;
            Ok((output, cubin))
        };
        let (output, cubin) = tempfile::tempdir()
            .and_then(|folder| run(folder.path()))
            .map_err(|error| Error::System(format!("cannot run {}: {error}", self.program.display())))?;
        let as_log = |printed| {
            text::log(printed).replace('\r', "").replace("ptxas input.ptx,", diagnostics::PTX_INPUT)
        };
        let mut error_log = as_log(output.stderr);
        let mut info_log = as_log(output.stdout);
        // On Windows it prints its errors to standard output.
        if cubin.is_none() && error_log.is_empty() {
            std::mem::swap(&mut error_log, &mut info_log);
        }
        if output.status.code().is_none() {
            error_log += &format!("ptxas fatal   : it was ended by {}\n", output.status);
        }
        let assembly = Assembly { name: program.name(), options, version: self.version, error_log, info_log };
        match cubin {
            Some(cubin) => Ok(assembly.succeeded(cubin)),
            None => Err(assembly.failed(None, &[])),
        }
    }
}
