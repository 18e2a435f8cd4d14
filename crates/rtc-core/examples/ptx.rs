//! Assembles PTX with the linked nvPTXCompiler.

use rtc_core::{Arch, PtxCompiler, PtxOptions, PtxProgram};

const PTX: &str = ".version 7.8\n.target sm_80\n.address_size 64\n.visible .entry nothing() { ret; }";

fn main() -> rtc_core::Result<()> {
    let options = PtxOptions::new(Arch::sm(80)).verbose(true);
    let output = PtxCompiler::linked()?.compile(&PtxProgram::new("nothing.ptx", PTX), &options)?;
    println!("{}\n{}", output.cubin()?, output.info_log());
    Ok(())
}
