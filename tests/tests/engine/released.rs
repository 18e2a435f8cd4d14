//! The programs of the manual of 0.1.0, each in a module, and a cache folder as that release wrote it.

#![expect(clippy::undocumented_unsafe_blocks, reason = "the programs are as the manual had them")]

use std::{env, fs};

use rtc_jit::{Toolkit, cache::DiskCache};
use rtc_tests::{Project, Suite};

pub(crate) fn register(suite: &mut Suite) {
    suite.on(Suite::ONE, the_programs_that_need_no_gpu_run);
    suite.on(Suite::ONE, a_cache_folder_opens_whole);
}

fn the_programs_that_need_no_gpu_run(toolkit: &Toolkit) {
    let output = Suite::isolated(|| {
        let project = Project::new(toolkit);
        project.write("gemm.cu", "__global__ void gemm(float* p) { *p = TILE; }");
        project.write("k.cu", "__global__ void k(float* p) { *p = 1; }");
        project.write("kernels/blas.cu", "template <class T> __global__ void fill(T* p) { *p = 1; }");
        fs::create_dir(project.path("out")).unwrap();
        env::set_current_dir(project.path("")).unwrap();
        // SAFETY: this process runs nothing else.
        unsafe {
            env::set_var("RTC_TOOLKIT", toolkit.root());
            env::set_var("RTC_CACHE_DIR", project.path("cache"));
            env::set_var("OUT_DIR", project.path("out"));
        }
        engine::main().unwrap();
        direct::main().unwrap();
        template::main();
        build_script::main();
        assert!(fs::read_to_string("out/kernels.rs").unwrap().contains("pub fn fill_float("));
        env::set_current_dir(env::temp_dir()).unwrap();
    });
    assert_eq!(String::from_utf8_lossy(&output.stdout).matches("cubin for sm_90").count(), 3);
}

/// The entries of a bundle are the files of a folder, byte for byte. This lays them out as the manual says.
fn a_cache_folder_opens_whole(toolkit: &Toolkit) {
    let bundle = include_bytes!("../../stored/format-1.rtc");
    let project = Project::new(toolkit);
    let mut rest = &bundle[12..];
    while let Some((length, after)) = rest.split_first_chunk().filter(|(length, _)| **length != [0; 8]) {
        let (entry, after) = after.split_at(u64::from_le_bytes(*length) as usize);
        let key: String = entry[12..44].iter().map(|byte| format!("{byte:02x}")).collect();
        let slots = (0..8).map(|slot| format!("cache/v1/{}/{key}.{slot}", &key[..2]));
        project.write(&slots.clone().find(|name| !project.path(name).exists()).unwrap(), entry);
        rest = after;
    }
    let cache = DiskCache::at(project.path("cache"), 1 << 30);
    assert_eq!(cache.verify().unwrap().sound, 6);
    let mut exported = Vec::new();
    cache.export(&mut exported).unwrap();
    assert!(exported == bundle, "a field was lost or changed");
}

#[expect(dead_code, reason = "it needs a GPU, so it is only compiled")]
mod readme {
    use rtc_driver::{Grid, In, InOut, Jit, Result, cudarc::driver::CudaSlice};

    fn saxpy(source: &str, x: &CudaSlice<f32>, y: &mut CudaSlice<f32>, n: u32) -> Result<()> {
        let jit = Jit::new(x.context())?;
        let saxpy = jit.program(source)?.kernel::<(f32, In<f32>, InOut<f32>, u32)>("saxpy")?;
        unsafe { saxpy.launch(x.stream(), Grid::for_len(n), (2.0, x, y, n)) }
    }
}

mod engine {
    use rtc_jit::{Arch, CudaProgram, Engine, Job, NvrtcOptions};

    pub(super) fn main() -> rtc_jit::Result<()> {
        let program = CudaProgram::from_file("gemm.cu")?;
        let job = |tile| Job::cuda(program.clone(), NvrtcOptions::new(Arch::sm(90)).define("TILE", tile));
        for output in Engine::new()?.compile_all([16, 32, 64].map(job)) {
            println!("{}", output?.cubin()?);
        }
        Ok(())
    }
}

mod direct {
    use rtc_core::{Arch, CudaProgram, Log, Nvrtc, NvrtcOptions, Output, Toolkit, options::Math};

    pub(super) fn main() -> rtc_core::Result<()> {
        let options = NvrtcOptions::new(Arch::sm(90)).math(Math::FAST).line_info(true);
        let output = Nvrtc::load(&Toolkit::find()?)?.compile(&CudaProgram::from_file("k.cu")?, &options)?;
        for warning in output.diagnostics() {
            println!("{:?}:{:?}: {}", warning.file, warning.line, warning.message);
        }
        for kernel in output.inspect()?.kernels {
            println!("{}: {:?}", kernel.name(), kernel.resources);
        }
        Ok(())
    }
}

mod template {
    use rtc_jit::{CudaProgram, Template};

    pub(super) fn main() {
        let fill = Template::new("fill").ty::<f32>().value(4);
        let program = CudaProgram::new("fill.cu", "template <class T, int N> __global__ void fill(T*) {}")
            .name_expression(&fill);
        assert_eq!(program.name_expressions(), ["fill<float, 4>"]);
    }
}

#[expect(dead_code, reason = "it needs a GPU, so it is only compiled")]
mod saxpy {
    use rtc_driver::{
        Grid, In, InOut, Jit,
        cudarc::driver::{CudaSlice, CudaStream},
    };

    fn saxpy(
        jit: &Jit,
        stream: &CudaStream,
        x: &CudaSlice<f32>,
        y: &mut CudaSlice<f32>,
    ) -> rtc_driver::Result<()> {
        let kernel =
            jit.program(std::fs::read_to_string("saxpy.cu").unwrap())?
                .kernel::<(f32, In<f32>, InOut<f32>, usize)>("saxpy")?;
        let n = x.len().min(y.len());
        unsafe { kernel.launch(stream, Grid::for_len(n), (2.0, x, y, n)) }
    }
}

#[expect(dead_code, reason = "it needs a GPU, so it is only compiled")]
mod family {
    use rtc_driver::{Family, InOut, Jit, Kernel};

    fn by_width(jit: Jit, source: String) -> Family<u32, Kernel<(InOut<f32>,)>, rtc_driver::Error> {
        Family::new(move |width| {
            jit.program_with(&source, jit.options().define("WIDTH", width))?.kernel("blur")
        })
    }
}

mod build_script {
    // build.rs
    use rtc_build::{Arch, Build, Template};

    pub(super) fn main() {
        Build::new()
            .file("kernels/blas.cu")
            .archs([Arch::sm(80), Arch::sm(90)])
            .instantiate("kernels/blas.cu", Template::new("fill").ty::<f32>())
            .compile("kernels");
    }
}

#[expect(dead_code, reason = "it needs a GPU, so it is only compiled")]
mod from_cudarc {
    use std::sync::Arc;

    use cudarc::driver::{CudaContext, CudaFunction};
    use rtc_driver::{Jit, core::options::Math};

    // It was: ctx.load_module(compile_ptx_with_opts(source, options)?)?.load_function("scale")
    fn load(ctx: &Arc<CudaContext>, source: &str) -> rtc_driver::Result<CudaFunction> {
        let jit = Jit::new(ctx)?;
        let program = jit.program_with(source, jit.options().math(Math::FAST))?;
        Ok(program.dyn_kernel("scale")?.function().clone())
    }
}
