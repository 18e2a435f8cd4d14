use rtc_build::{Arch, Build, Template};

fn main() {
    Build::new()
        .files(["kernels/blas.cu", "kernels/negate.ptx"])
        .include_dir("kernels/include")
        .archs([Arch::sm(80), Arch::sm(90)])
        .instantiate("kernels/blas.cu", Template::new("fill").ty::<f32>())
        .map_type("Range", "crate::Range")
        .compile("kernels");
}
