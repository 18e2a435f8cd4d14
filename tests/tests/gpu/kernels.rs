//! Kernels from every route, and real ones, give the CPU's results.

use rtc_core::{LinkOptions, NvvmOptions, NvvmProgram, PtxOptions, PtxProgram};
use rtc_driver::{Arch, CudaProgram, Grid, In, InOut, Module, Null, Output};
use rtc_jit::{
    Assembler, Inputs, Job,
    files::{FileOptions, Source},
};
use rtc_tests::{Need, Suite, corpus_dir, ir, ptx, workload};
use serial_test::file_serial;

use crate::{assert_close, random_floats, set_up};

pub(crate) fn register(suite: &mut Suite) {
    suite.test(&[Need::Gpu], each_route_runs);
    suite.test(&[Need::Gpu, Need::Corpus], candles_affine_and_reductions);
    suite.test(&[Need::Gpu], cubs_radix_sort);
    suite.test(&[Need::Gpu], thrusts_algorithms_in_a_kernel);
    suite.test(&[Need::Gpu, Need::Corpus], cutes_gemm);
    suite.test(&[Need::Gpu], kernels_on_demand_share_their_modules_variables);
    suite.test(&[Need::Gpu, Need::Corpus], a_split_module_gives_the_whole_ones_results_from_cubins_and_ptx);
    suite.test(&[Need::Gpu], inspection_agrees_with_the_driver);
}

fn candle(name: &str) -> CudaProgram {
    CudaProgram::from_file(corpus_dir().join(format!("candle-kernels/src/{name}.cu"))).unwrap()
}

#[file_serial]
fn each_route_runs() {
    let (jit, stream) = set_up();
    assert_eq!(jit.engine().assembler() == Assembler::PtxCompiler, cfg!(feature = "nvptx"));
    let arch = jit.arch();
    let toolkit = jit.engine().toolkit();
    let tanh = NvvmProgram::new("k.ll", ir(toolkit, "%y = call float @__nv_tanhf(float %x)"));
    let cuda = CudaProgram::new(
        "k.cu",
        "#include <cmath>\n__global__ void k(float* p) { p[threadIdx.x] = std::exp(p[threadIdx.x]); }",
    );
    let unit = |source| {
        jit.engine().compile(Job::cuda(CudaProgram::new("unit.cu", source), jit.options().lto(true))).unwrap()
    };
    let units = Inputs::new()
        .output(&unit("__device__ float shape(float); __global__ void k(float* p) { p[threadIdx.x] = shape(p[threadIdx.x]); }"))
        .output(&unit("__device__ float shape(float x) { return x * x; }"));
    let check = |job, reference: fn(f32) -> f32| {
        let input = random_floats(1000, 1);
        let mut values = stream.clone_htod(&input).unwrap();
        let kernel = jit.load(job).unwrap().kernel::<(InOut<f32>,)>("k").unwrap();
        // SAFETY: there is one thread for each value.
        unsafe { kernel.launch(&stream, Grid::new(1, 1000), (&mut values,)) }.unwrap();
        assert_close(&stream.clone_dtoh(&values).unwrap(), input.into_iter().map(reference), 1e-6);
    };
    check(Job::cuda(cuda.clone(), jit.options()), f32::exp);
    check(Job::cuda(cuda, jit.options().with_arch(arch.to_virtual())), f32::exp);
    check(Job::nvvm(tanh, NvvmOptions::new(arch)), f32::tanh);
    check(Job::ptx(PtxProgram::new("k.ptx", ptx("1.5")), PtxOptions::new(arch)), |x| x + 1.5);
    check(Job::link(units, LinkOptions::new(arch)), |x| x * x);
}

#[file_serial]
fn candles_affine_and_reductions() {
    let (jit, stream) = set_up();
    let rows = 37;
    let columns = 500;
    let input = random_floats(rows * columns, 2);
    let count = rows * columns;
    let x = stream.clone_htod(&input).unwrap();
    let mut y = stream.alloc_zeros(count).unwrap();
    let mut each_row = stream.alloc_zeros(rows).unwrap();
    let affine = jit
        .program(candle("affine"))
        .unwrap()
        .kernel::<(usize, usize, In<usize>, In<f32>, InOut<f32>, f32, f32)>("affine_f32")
        .unwrap();
    // SAFETY: both buffers have `count` elements, and no layout means contiguous.
    unsafe { affine.launch(&stream, Grid::for_len(count), (count, 0, Null, &x, &mut y, 3.0, -0.5)) }.unwrap();
    assert_close(&stream.clone_dtoh(&y).unwrap(), input.iter().map(|x| x * 3.0 - 0.5), 1e-6);

    let reduce = jit.program(candle("reduce")).unwrap();
    let layout = stream.clone_htod(&[rows, columns, columns, 1]).unwrap();
    let add: fn(f32, f32) -> f32 = |a, b| a + b;
    for (name, combine) in [("fast_sum_f32", add), ("fast_max_f32", f32::max)] {
        let kernel = reduce.kernel::<(usize, usize, usize, In<usize>, In<f32>, InOut<f32>)>(name).unwrap();
        // SAFETY: each block reduces one row, as the layout describes.
        unsafe {
            kernel.launch(
                &stream,
                Grid::new(rows as u32, 256),
                (count, columns, 2, &layout, &x, &mut each_row),
            )
        }
        .unwrap();
        let expected = input.chunks(columns).map(|row| row.iter().copied().reduce(combine).unwrap());
        assert_close(&stream.clone_dtoh(&each_row).unwrap(), expected, 1e-4);
    }
}

#[file_serial]
fn cubs_radix_sort() {
    let (jit, stream) = set_up();
    let mut random = fastrand::Rng::with_seed(3);
    let mut keys: Vec<_> = (0..512 * 9).map(|_| random.u32(..)).collect();
    let sort = jit.program(include_str!("../../corpus/cub_sort.cu")).unwrap();
    let mut device = stream.clone_htod(&keys).unwrap();
    // SAFETY: each block sorts 512 keys.
    unsafe {
        sort.kernel::<(InOut<u32>,)>("sort").unwrap().launch(&stream, Grid::new(9, 128), (&mut device,))
    }
    .unwrap();
    keys.chunks_mut(512).for_each(<[u32]>::sort);
    assert_eq!(stream.clone_dtoh(&device).unwrap(), keys);
}

#[file_serial]
fn thrusts_algorithms_in_a_kernel() {
    let (jit, stream) = set_up();
    let mut random = fastrand::Rng::with_seed(6);
    let length = 200;
    let mut values: Vec<_> = (0..8 * length).map(|_| random.i32(-1000..1000)).collect();
    let mut rows = stream.clone_htod(&values).unwrap();
    let mut summaries = stream.alloc_zeros(8 * 3).unwrap();
    let program = jit.program(include_str!("../../corpus/thrust_algorithms.cu")).unwrap();
    let kernel = program.kernel::<(InOut<i32>, InOut<i32>, i32)>("summarise").unwrap();
    // SAFETY: there is a row and a summary for each thread.
    unsafe { kernel.launch(&stream, Grid::new(1, 8), (&mut rows, &mut summaries, length as i32)) }.unwrap();
    values.chunks_mut(length).for_each(<[i32]>::sort);
    let summary =
        |row: &[i32]| [row.iter().sum(), row[length - 1], row.partition_point(|&value| value < 0) as i32];
    assert_eq!(
        stream.clone_dtoh(&summaries).unwrap(),
        values.chunks(length).flat_map(summary).collect::<Vec<_>>()
    );
    assert_eq!(stream.clone_dtoh(&rows).unwrap(), values);
}

#[file_serial]
fn cutes_gemm() {
    let (jit, stream) = set_up();
    let m = 96;
    let n = 64;
    let depth = 128;
    let host_a = random_floats(m * depth, 4);
    let host_b = random_floats(n * depth, 5);
    let a = stream.clone_htod(&host_a).unwrap();
    let b = stream.clone_htod(&host_b).unwrap();
    let mut c = stream.alloc_zeros(m * n).unwrap();
    let program = jit
        .program_with(workload("cute"), jit.options().include_dir(corpus_dir().join("cutlass/include")))
        .unwrap();
    let gemm = program.kernel::<(In<f32>, In<f32>, InOut<f32>, i32, i32, i32)>("k").unwrap();
    // SAFETY: the matrices have these sizes, which are multiples of the tile.
    unsafe {
        gemm.launch(&stream, Grid::new((3, 2), 64), (&a, &b, &mut c, m as i32, n as i32, depth as i32))
    }
    .unwrap();
    let expected = host_a.chunks(depth).flat_map(|row| {
        host_b.chunks(depth).map(move |column| row.iter().zip(column).map(|(x, y)| x * y).sum())
    });
    assert_close(&stream.clone_dtoh(&c).unwrap(), expected, 1e-4);
}

#[file_serial]
fn kernels_on_demand_share_their_modules_variables() {
    let (jit, stream) = set_up();
    let lazy = jit.on_demand(include_str!("../../cases/module-state/k.cu"), jit.options()).unwrap();
    let mut out = stream.alloc_zeros(1).unwrap();
    // SAFETY: the kernels touch their module's variables and one float.
    unsafe {
        lazy.kernel::<()>("add").unwrap().launch(&stream, Grid::new(1, 7), ()).unwrap();
        lazy.variable::<f32>("gain").unwrap().write_all(&stream, &[0.0, 1.5, 0.0, 0.0]).unwrap();
        lazy.kernel::<(InOut<f32>,)>("add2").unwrap().launch(&stream, Grid::new(1, 1), (&mut out,)).unwrap();
    }
    assert_eq!(stream.clone_dtoh(&out).unwrap(), [10.5]);

    let source =
        "extern \"C\" { __global__ void one(float* p, float x) { *p = x; } __global__ void two() {} }";
    for (arch, value) in [(jit.arch(), 4.0), (jit.arch().to_virtual(), 5.0)] {
        let split = jit.on_demand(source, jit.options().with_arch(arch)).unwrap();
        assert_eq!(split.code().whole_because(), None);
        let one = split.kernel::<(InOut<f32>, f32)>("one").unwrap();
        // SAFETY: the kernel writes one float.
        unsafe { one.launch(&stream, Grid::new(1, 1), (&mut out, value)) }.unwrap();
        assert_eq!(stream.clone_dtoh(&out).unwrap(), [value]);
        assert!(split.kernel::<(InOut<f32>, u32)>("one").is_err());
    }
}

#[file_serial]
fn a_split_module_gives_the_whole_ones_results_from_cubins_and_ptx() {
    const COUNT: usize = 1000;
    let (jit, stream) = set_up();
    let positive = Vec::from_iter(random_floats(COUNT, 1).into_iter().map(|x| x + 2.5));
    let input = stream.clone_htod(&positive).unwrap();
    let run = |module: &Module, name: &str| {
        let kernel = module.kernel::<(usize, usize, In<usize>, In<f32>, InOut<f32>)>(name).unwrap();
        let mut output = stream.alloc_zeros::<f32>(COUNT).unwrap();
        // SAFETY: without a layout, the kernel reads and writes `COUNT` consecutive floats.
        unsafe { kernel.launch(&stream, Grid::new(4, 256), (COUNT, 0, Null, &input, &mut output)) }.unwrap();
        stream.clone_dtoh(&output).unwrap()
    };
    let unary = candle("unary");
    let template = b"\ntemplate <int N> __global__ void scaled(size_t n, size_t, const size_t*, const float* x, float* y) {
        for (size_t i = 0; i < n; ++i) y[i] = N * x[i];
    }";
    let source =
        Source::Cuda(unary.with_source([unary.source(), template].concat()).name_expression("scaled<3>"));
    let options = FileOptions { uses_nvcc: true, ..FileOptions::default() };
    // With the second list, the driver has to compile the PTX.
    for archs in [[jit.arch(), jit.arch().to_virtual()], [Arch::sm(75), Arch::compute(75)]] {
        let split = options.compile_to_split_fatbins(jit.engine(), &source, &archs).unwrap();
        assert!(split.images.len() > 1);
        let whole = options.compile_to_fatbin(jit.engine(), &source, &archs).unwrap();
        let whole = Module::load(jit.context(), &whole.images[0]).unwrap();
        let functions =
            ["uexp_f32", "ulog_f32", "usin_f32", "uerf_f32", "usqrt_f32", "ugelu_f32", "scaled<3>"];
        for name in functions {
            let symbol = &split.modules[0].1.kernel(name).unwrap().symbol;
            let part = Module::load(jit.context(), &split.images[split.image_of(symbol)]).unwrap();
            assert_close(&run(&part, symbol), run(&whole, symbol), 1e-6);
        }
    }
}

#[file_serial]
fn inspection_agrees_with_the_driver() {
    let (jit, _) = set_up();
    let source = "__constant__ float gain[5]; extern __shared__ float pool[];
        __global__ void __launch_bounds__(192) busy(float* p, char n, double w) {
            __shared__ float tile[300]; float local[50];
            for (int i = 0; i < 50; ++i) local[i] = p[i];
            tile[n] = local[n] * gain[n] + w; __syncthreads(); *p = tile[1] + pool[n];
        }
        __global__ void small(char* p) { __shared__ char bytes[24]; bytes[*p] = 1; __syncthreads(); *p = bytes[2]; }
        __global__ void idle() {}";
    let compile =
        |options| jit.engine().compile(Job::cuda(CudaProgram::new("k.cu", source), options)).unwrap();
    let link = |options| {
        jit.engine()
            .compile(Job::link(Inputs::new().output(&compile(options)), LinkOptions::new(jit.arch())))
            .unwrap()
    };
    for output in
        [compile(jit.options()), link(jit.options().relocatable(true)), link(jit.options().lto(true))]
    {
        let module = Module::load(jit.context(), &output).unwrap();
        for info in output.inspect().unwrap().kernels {
            let kernel = module.dyn_kernel(&info.symbol).unwrap();
            let used = info.resources.unwrap();
            let function = kernel.function();
            let attributes = [
                function.num_regs(),
                function.shared_size_bytes(),
                function.local_size_bytes(),
                function.const_size_bytes(),
            ];
            assert_eq!(
                [used.registers.into(), used.shared_bytes, used.local_bytes, used.constant_bytes],
                attributes.map(|value| value.unwrap() as u64),
                "{}",
                info.symbol
            );
            assert_eq!(info.max_threads.unwrap_or(1024), function.max_threads_per_block().unwrap() as u32);
            for (index, param) in info.params.iter().enumerate() {
                let mut offset = 0;
                let mut size = 0;
                // SAFETY: the function is loaded, and both pointers are valid for writes.
                unsafe {
                    cudarc::driver::sys::cuFuncGetParamInfo(
                        function.cu_function(),
                        index,
                        &mut offset,
                        &mut size,
                    )
                }
                .result()
                .unwrap();
                assert_eq!((param.offset as usize, param.size as usize), (offset, size));
            }
        }
    }
}
