//! PTX to a cubin, by whichever assembler the versions names.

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
        let options =
            &lent.map_or_else(|| options.clone(), |lent| options.clone().split_compile(lent.count()));
        let mut contents = match request.versions.assembler {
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
                Linker::load(toolkit)?.link(&inputs, &link_options(options))?.into_contents()
            }
        };
        if let Some(lent) = lent {
            lent.erase_from(&mut contents);
        }
        Ok(contents)
    }
}

/// nvJitLink has its own names for the options that concern the link too.
fn link_options(options: &PtxOptions) -> LinkOptions {
    options.flags().iter().fold(LinkOptions::new(options.arch()), |link, flag| match flag.name() {
        "--device-debug" => link.debug(true),
        "--generate-line-info" => link.line_info(true),
        "--compile-only" => link.relocatable(true),
        _ => link.ptxas_option(&flag.to_string()),
    })
}
