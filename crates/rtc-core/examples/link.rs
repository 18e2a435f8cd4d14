//! Links two units with link-time optimisation for two architectures, and packs the cubins into a fatbin.

use rtc_core::{
    Arch, CudaProgram, FatbinOptions, FatbinPacker, LinkOptions, Linker, Nvrtc, NvrtcOptions, Toolkit,
    compilation_output::Inputs, inspect,
};

const UNITS: [(&str, &str); 2] = [
    ("main.cu", "__device__ float shape(float); __global__ void apply(float* p) { *p = shape(*p); }"),
    ("shape.cu", "__device__ float shape(float x) { return x * x; }"),
];

fn main() -> rtc_core::Result<()> {
    let toolkit = Toolkit::find()?;
    let mut units = Inputs::new();
    let mut cubins = Inputs::new();
    for (name, source) in UNITS {
        let options = NvrtcOptions::new(Arch::compute(80)).lto(true);
        units = units.output(&Nvrtc::load(&toolkit)?.compile(&CudaProgram::new(name, source), &options)?);
    }
    for arch in [Arch::sm(80), Arch::sm(90)] {
        cubins = cubins.output(&Linker::load(&toolkit)?.link(&units, &LinkOptions::new(arch))?);
    }
    let packed = FatbinPacker::load(&toolkit)?.pack(&cubins, &FatbinOptions::new())?;
    println!("{:?}", inspect::fatbin_entries(packed.fatbin()?)?);
    Ok(())
}
