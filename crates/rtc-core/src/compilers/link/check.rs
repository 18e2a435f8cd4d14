//! The mistakes in a link that nvJitLink lets pass.

use std::collections::HashMap;

use nvjitlink_sys::nvJitLinkInputType as InputType;

use super::Linker;
use crate::{
    Arch, Artifact, ArtifactKind, Compiler, Error, LinkOptions, Result, Version, compilation_output::Inputs,
    inspect, options::Optimisation,
};

/// nvJitLink drops some unfit inputs silently and blames others in words that name neither side.
pub(super) fn input_type(input: &Artifact, target: Arch, linker: Version) -> Result<InputType> {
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

/// When LTO IR calls a function that it defines, the optimiser drops the definition before the link
/// can see that another input has one too. Unoptimised PTX of the IR still shows it.
pub(super) fn refuse_hidden_duplicates(linker: Linker, inputs: &Inputs, arch: Arch) -> Result<()> {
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
    let ir = ir.into_iter().cloned().fold(Inputs::new(), Inputs::artifact);
    let options = LinkOptions::new(arch.to_virtual());
    let options = if linker.cuda_version() < Version::new(12, 3) {
        options.raw(["-Xnvvm=-opt=0"])
    } else {
        options.optimisation(Optimisation::None)
    };
    let unoptimised = linker.link(&ir, &options);
    let mut defined = unoptimised.iter().flat_map(|output| &output.contents.artifacts).flat_map(functions);
    match defined.find_map(|(symbol, _)| exported.get_key_value(&symbol)) {
        Some((symbol, input)) => Err(Error::invalid(
            &input.to_string(),
            format!("`{}` is defined here and in the LTO IR too", crate::demangle(symbol)),
        )),
        None => Ok(()),
    }
}
