//! rtc-build, outside cargo. `examples/shipped` uses it from a real build script.

use std::fs;

use rtc_build::{Arch, Build};
use rtc_core::toolkit::Component;
use rtc_jit::{
    Toolkit,
    files::{FileOptions, Source},
};
use rtc_tests::{Project, SM80, Suite, assert_error, ir};

pub(crate) fn register(suite: &mut Suite) {
    suite.on(Suite::MODERN, kernels_get_the_types_of_their_declarations);
    suite.on(Suite::ONE, the_defaults_serve_every_later_gpu);
    suite.on(Suite::ONE, errors_name_every_file);
    suite.on(Suite::ONE, a_type_that_no_kernel_takes_is_warned_of);
    suite.on(Suite::ONE, a_large_module_can_be_split);
    suite.on(Suite::ONE, split_targets_keep_their_own_kernels_and_warn_once);
    suite.on(Suite::ONE, a_small_module_is_built_as_without_splitting);
}

/// The generated source and what cargo would be told.
fn run(project: &Project, build: Build) -> Result<(String, Vec<String>), rtc_build::Error> {
    fs::create_dir_all(project.path("out")).unwrap();
    let directives = build.config(project.config()).compile_into(&project.path("out"), "kernels")?;
    Ok((fs::read_to_string(project.path("out/kernels.rs")).unwrap(), directives))
}

fn images(project: &Project) -> Vec<rtc_jit::Artifact> {
    let paths = fs::read_dir(project.path("out")).unwrap().map(|entry| entry.unwrap().path());
    paths
        .filter(|path| path.extension().is_some_and(|extension| extension == "fatbin"))
        .map(|path| rtc_jit::Artifact::from_file(path).unwrap())
        .collect()
}

fn kernels_get_the_types_of_their_declarations(toolkit: &Toolkit) {
    check_types(toolkit, Build::new().nvrtc(), "DynKernel");
    if cfg!(unix) && toolkit.has(Component::Nvcc) {
        check_types(toolkit, Build::new(), "Kernel<(InOut<f32>,)>");
    }
}

/// NVRTC cannot be asked for the type of an `extern "C"` kernel in a namespace.
fn check_types(toolkit: &Toolkit, build: Build, in_namespace: &str) {
    let project = Project::new(toolkit);
    let source = r#"
        #include "types.h"
        #define KERNEL(T, name) extern "C" __global__ void name(const T* __restrict__ in, T* out, T scale, size_t n) { int unused; }
        KERNEL(double, loop) KERNEL(__half, a_b)
        namespace deep { extern "C" __global__ void unseen(float* p) {} __global__ void mangled(Box box, const Box* boxes, void* any, int8_t k, float4* all, uchar3 one) {} }
        #if __CUDA_ARCH__ >= 900
        extern "C" __global__ void newer(bool flag) {}
        #endif"#;
    let header =
        project.write("types.h", "#include <cstdint>\n#include <cuda_fp16.h>\nstruct Box { int a[3]; };");
    let unread = project.write("unread.h", "");
    let files = [
        project.write(if cfg!(unix) { "3 \"d\".cu" } else { "3 'd'.cu" }, source),
        project.write("ir.ll", ir(toolkit, "%y = fadd float %x, 1.0")),
    ];
    let (text, directives) = run(&project, build.files(&files).archs([SM80, Arch::sm(90)])).unwrap();
    let squeezed: String = text.replace("::rtc_driver::", "").split_whitespace().collect();
    let result_of = |name: &str| {
        squeezed
            .split_once(&format!("fn{name}("))
            .unwrap_or_else(|| panic!("{name} in {text}"))
            .1
            .split_once("->Result<")
            .unwrap()
            .1
            .split_once(">{")
            .unwrap()
            .0
    };
    assert_eq!(result_of("loop_"), "Kernel<(In<f64>,InOut<f64>,f64,usize,)>");
    assert_eq!(result_of("a_b"), "Kernel<(In<half::f16>,InOut<half::f16>,half::f16,usize,)>");
    assert_eq!(result_of("deep_mangled"), "Kernel<([u8;12],In<u8>,InOut<u8>,i8,InOut<[f32;4]>,[u8;3],)>");
    assert_eq!(
        (result_of("newer"), result_of("unseen"), result_of("k")),
        ("Kernel<(bool,)>", in_namespace, "DynKernel")
    );
    assert!(
        text.contains("pub mod _3_d {") && text.contains(&format!("{:?}", files[0].file_name().unwrap()))
    );

    let watches =
        |path: &std::path::Path| directives.contains(&format!("cargo::rerun-if-changed={}", path.display()));
    assert!(
        watches(&files[0])
            && watches(&files[1])
            && watches(&header)
            && watches(&toolkit.header("cuda_fp16.h").unwrap())
            && !watches(&unread)
    );
    assert_eq!(directives.iter().filter(|line| line.starts_with("cargo::warning=warning[177-D]")).count(), 2);
    let entries = rtc_core::inspect::fatbin_entries(&images(&project)[0]).unwrap();
    let mut targets: Vec<_> = entries.iter().map(|entry| entry.arch.to_string()).collect();
    targets.sort();
    assert_eq!(targets, ["compute_80", "compute_90", "sm_80", "sm_90"]);
}

fn errors_name_every_file(toolkit: &Toolkit) {
    let project = Project::new(toolkit);
    let build =
        Build::new().archs([SM80]).files([project.write("a.cu", "\noops"), project.path("absent.cu")]);
    assert_error!(run(&project, build.clone()), "a.cu:2", "absent.cu: ", "(os error 2)");
    assert_error!(run(&project, build.clone().map_type("T", "u8>; evil")), "not the path of a Rust type");
    if cfg!(unix) {
        assert_error!(run(&project, build.clone().nvrtc_options(["-w"])), "call `nvrtc()`");
    }
    assert_error!(run(&project, build.instantiate("b.cu", "f<1>")), "b.cu, which is not among the files");
}

fn a_type_that_no_kernel_takes_is_warned_of(toolkit: &Toolkit) {
    let project = Project::new(toolkit);
    let file =
        project.write("k.cu", "struct A { int a; }; template <class T> __global__ void k(const T*) {}");
    let build = Build::new().archs([SM80]).file(file).instantiate(project.path("./k.cu"), "k<A>");
    let (text, mut directives) = run(&project, build.map_type("A", "Mine").map_type("B", "Mine")).unwrap();
    assert!(text.contains("In<Mine>"), "{text}");
    directives.retain(|line| line.starts_with("cargo::warning"));
    assert_eq!(directives, ["cargo::warning=map_type names `B`, which no kernel takes"]);
}

fn twenty_kernels() -> String {
    (0..20).map(|n| format!("extern \"C\" __global__ void k{n}(float* p) {{ *p += {n}; }}\n")).collect()
}

fn a_large_module_can_be_split(toolkit: &Toolkit) {
    check_split(toolkit, Build::new());
    check_split(toolkit, Build::new().nvrtc());
}

fn check_split(toolkit: &Toolkit, build: Build) {
    let project = Project::new(toolkit);
    let build =
        build.file(project.write("many.cu", twenty_kernels())).archs([SM80]).split_large_modules(true);
    let (text, _) = run(&project, build.clone()).unwrap();
    assert_eq!(text.matches("InOut<f32>").count(), 20);
    assert_eq!(images(&project).len(), 2);
    let mut kernels_of_ptx = 0;
    for image in images(&project) {
        let kernels_for = |gpu| {
            let code = rtc_core::inspect::fatbin_image_for(&image, gpu).unwrap();
            code.inspect().unwrap().kernels.into_iter().map(|kernel| kernel.symbol).collect::<Vec<_>>()
        };
        assert_eq!(kernels_for(80).len(), 10);
        assert!(kernels_for(80).iter().all(|symbol| kernels_for(90).contains(symbol)));
        kernels_of_ptx += kernels_for(90).len();
    }
    // The PTX that has `k1` also has `k10` to `k19`.
    assert!((20..=30).contains(&kernels_of_ptx), "{kernels_of_ptx}");

    let for_another_gpu = build.nvrtc().nvrtc_options(["-arch=sm_90"]);
    assert_error!(run(&project, for_another_gpu), "cannot serve sm_80");
}

fn split_targets_keep_their_own_kernels_and_warn_once(toolkit: &Toolkit) {
    let project = Project::new(toolkit);
    // The last kernel is large enough to get a group of its own.
    let source = format!(
        r#"{}
        #warning once
        #if __CUDA_ARCH__ < 900
        extern "C" __global__ void older(volatile float* p) {{ int unused; {} }}
        #endif"#,
        twenty_kernels(),
        "*p += 1;".repeat(200)
    );
    let build = Build::new().nvrtc().file(project.write("k.cu", source)).archs([SM80, Arch::sm(90)]);
    let (_, directives) = run(&project, build.split_large_modules(true)).unwrap();
    assert_eq!(directives.iter().filter(|line| line.starts_with("cargo::warning=warning")).count(), 2);
    let images_with_older = |gpu| {
        let code = |image| rtc_core::inspect::fatbin_image_for(&image, gpu).unwrap();
        images(&project)
            .into_iter()
            .filter(|image| code(image.clone()).inspect().unwrap().kernel("older").is_ok())
            .count()
    };
    assert_eq!([80, 90, 120].map(images_with_older), [1, 0, 0]);
}

fn a_small_module_is_built_as_without_splitting(toolkit: &Toolkit) {
    let project = Project::new(toolkit);
    let archs = ["sm_80", "compute_80", "sm_90"].map(|name| name.parse().unwrap());
    let build = Build::new().nvrtc().file(project.write("k.cu", "__global__ void k() {}")).archs(archs);
    let built = |splits| {
        let (text, _) = run(&project, build.clone().split_large_modules(splits)).unwrap();
        (text, images(&project))
    };
    assert_eq!(built(true), built(false));

    let engine = project.config().cache(false).build().unwrap();
    let source = Source::new("k.cu", b"__global__ void k() {}", &[]).unwrap();
    FileOptions::default().compile_to_split_fatbins(&engine, &source, &archs).unwrap();
    // Two passes for one target show that it is small. Then come the targets and the fatbin.
    assert_eq!(engine.stats().compiles, 2 + 3 + 1);
}

fn the_defaults_serve_every_later_gpu(toolkit: &Toolkit) {
    let project = Project::new(toolkit);
    let (text, _) =
        run(&project, Build::new().nvrtc().file(project.write("k.cu", "__global__ void k() {}"))).unwrap();
    assert!(text.contains("a driver for CUDA 13"), "{text}");
    let image_for = |gpu| {
        rtc_core::inspect::fatbin_image_for(&images(&project)[0], gpu).unwrap().arch().unwrap().to_string()
    };
    assert_eq!(
        [87, 89, 110, 121, 130].map(image_for),
        ["compute_75", "sm_86", "compute_75", "sm_120", "compute_120"]
    );
}
