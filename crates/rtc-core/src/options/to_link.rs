//! Carries the options of another compiler over to nvJitLink, where that does the other's last steps.

use super::{Flag, LinkOptions, Math, PtxOptions};
use crate::Arch;

impl LinkOptions {
    /// The options with which nvJitLink assembles PTX as the assembler does with these.
    pub fn for_assembling(options: &PtxOptions) -> Self {
        // nvJitLink has its own names for the options that concern the link too.
        options.flags().iter().fold(Self::new(options.arch()), |link, flag| match flag.name() {
            "--device-debug" => link.debug(true),
            "--generate-line-info" => link.line_info(true),
            "--compile-only" => link.relocatable(true),
            _ => link.ptxas_option(&flag.to_string()),
        })
    }

    /// The options with which nvJitLink finishes LTO IR as NVRTC or nvcc would have with `flags`.
    ///
    /// # Errors
    /// The first flag that cannot be carried over to a link, such as `--device-debug`.
    pub fn for_finishing(arch: Arch, flags: &[Flag]) -> Result<Self, &Flag> {
        flags.iter().try_fold(Self::new(arch).math(math_of(flags)), |link, flag| match flag.name() {
            "--generate-line-info" => Ok(link.line_info(true)),
            "--ptxas-options" => {
                let words = flag.value().unwrap_or_default().split([' ', ',']);
                Ok(words.filter(|word| !word.is_empty()).fold(link, Self::ptxas_option))
            }
            // nvJitLink spells these with one dash.
            "--maxrregcount" | "--jump-table-density" => Ok(link.raw(&flag.to_string()[1..])),
            "--device-debug"
            | "-Xcicc"
            | "--optix-ir"
            | "--extensible-whole-program"
            | "--Ofast-compile"
            | "--device-stack-protector"
            | "--fdevice-syntax-only" => Err(flag),
            name if name.contains("tile") => Err(flag),
            _ => Ok(link),
        })
    }
}

fn math_of(flags: &[Flag]) -> Math {
    let get = |name: &str| flags.iter().find(|flag| flag.name() == name);
    let base = if get("--use_fast_math").is_some() { Math::FAST } else { Math::DEFAULT };
    let switch = |name, default| get(name).and_then(Flag::value).map_or(default, |value| value == "true");
    Math {
        flush_to_zero: switch("--ftz", base.flush_to_zero),
        precise_sqrt: switch("--prec-sqrt", base.precise_sqrt),
        precise_division: switch("--prec-div", base.precise_division),
        fused_multiply_add: switch("--fmad", base.fused_multiply_add),
        ..base
    }
}
