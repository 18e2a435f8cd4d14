//! PTX to a cubin, by the assembler that the engine chose for the request.

use rtc_core::{
    Artifact, LinkOptions, Linker, PtxOptions, PtxProgram, Ptxas,
    compilation_output::{Contents, Inputs},
    hooks::Cancel,
};

use super::{Frontend, Request, threads::LentThreads};
use crate::Assembler;

impl Frontend {
    #[cfg_attr(not(feature = "nvptx"), allow(unused_variables))]
    pub(super) fn assemble(
        &self,
        program: &PtxProgram,
        options: &PtxOptions,
        request: &Request,
        cancel: Option<&Cancel>,
    ) -> rtc_core::Result<Contents> {
        let toolkit = &self.setup.toolkit;
        let lent = LentThreads::for_ptx(program, options, toolkit.version(), request.threads);
        let options = &match lent {
            Some(lent) => options.clone().split_compile(lent.count()),
            None => options.clone(),
        };
        let mut contents = match request.builds.assembler {
            Some(Assembler::PtxCompiler) => {
                #[cfg(not(feature = "nvptx"))]
                return Err(rtc_core::Error::System(
                    "this worker was built without nvPTXCompiler".to_owned(),
                ));
                #[cfg(feature = "nvptx")]
                rtc_core::PtxCompiler::linked()?.compile_with(program, options, cancel)?.into_contents()
            }
            Some(Assembler::Ptxas) => Ptxas::load(toolkit)?.compile(program, options)?.into_contents(),
            Some(Assembler::NvJitLink) | None => {
                options.arguments(toolkit.version())?;
                let inputs = Inputs::new().artifact(Artifact::from_bytes(program.name(), program.source())?);
                Linker::load(toolkit)?.link(&inputs, &LinkOptions::for_assembling(options))?.into_contents()
            }
        };
        if let Some(lent) = lent {
            lent.erase_from(&mut contents);
        }
        Ok(contents)
    }
}
