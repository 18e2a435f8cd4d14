//! Reading cubins and PTX, checked against the assembler's own log.

use rtc_core::{
    Arch, Artifact, Log, Nvrtc, NvrtcOptions, Output, Toolkit, Version,
    inspect::{ParamKind::*, Space},
};
use rtc_tests::{SM80, Suite, case};

use crate::compile;

pub(crate) fn register(suite: &mut Suite) {
    suite.on(Suite::ALL, resources_agree_with_the_assemblers_log);
    suite.test(&[], a_symbol_for_an_enormous_name_stays_mangled);
    suite.on(Suite::ALL, parameters_have_offsets_sizes_and_kinds);
}

const SOURCE: &str = r#"
__device__ int counter; __constant__ float gain[4]; __managed__ short flag; extern __shared__ float pool[];
namespace space { __device__ double sums[3] = {1, 2, 3}; }
extern "C" __global__ void __launch_bounds__(128, 2) busy(float* out, int n) {
    __shared__ float tile[100];
    float spilled[40];
    for (int i = 0; i < 40; ++i) spilled[i] = out[i];
    tile[n] = spilled[n] + pool[n];
    __syncthreads();
    *out = tile[1] * gain[n] + counter + flag + space::sums[n];
    printf("%d", n);
}
extern "C" __global__ void idle() {}
extern "C" __global__ void small(char* p) { __shared__ char bytes[24]; bytes[*p] = 1; __syncthreads(); *p = bytes[2]; }
"#;

/// The number before `unit` in what the log says of a kernel.
fn logged(log: &str, kernel: &str, unit: &str) -> u64 {
    let about =
        log.split("Compiling entry function").find(|part| part.starts_with(&format!(" '{kernel}'"))).unwrap();
    about.split_once(unit).map_or(0, |(before, _)| before.split_whitespace().last().unwrap().parse().unwrap())
}

fn resources_agree_with_the_assemblers_log(toolkit: &Toolkit) {
    let supported = Nvrtc::load(toolkit).unwrap().supported_archs().unwrap();
    let names = ["sm_75", "sm_80", "sm_90", "sm_90a", "sm_100", "sm_100a", "sm_120"];
    let archs = names.map(|name| name.parse::<Arch>().unwrap()).into_iter();
    for arch in archs.filter(|arch| {
        supported.contains(&arch.number())
            && (toolkit.version().major > 11 || *arch == Arch::sm(arch.number()))
    }) {
        for relocatable in [false, true] {
            let output =
                compile(toolkit, SOURCE, NvrtcOptions::new(arch).relocatable(relocatable).ptxas_option("-v"))
                    .unwrap();
            let from_file = |artifact: &Artifact| {
                Artifact::from_bytes("file", artifact.as_bytes()).unwrap().inspect().unwrap()
            };
            let cubin = from_file(output.cubin().unwrap());
            let ptx = from_file(output.ptx().unwrap());
            assert_eq!((cubin.arch, ptx.arch), (arch, arch.to_virtual()));
            assert_eq!((cubin.producer, ptx.producer), (Some(toolkit.version()), Some(toolkit.version())));
            assert_eq!(cubin.kernels.len(), 3);
            for kernel in &cubin.kernels {
                let used = kernel.resources.unwrap();
                let log = |unit| logged(output.log(), &kernel.symbol, unit);
                let found = (used.registers.into(), used.shared_bytes, used.local_bytes, used.constant_bytes);
                assert_eq!(
                    found,
                    (log("registers"), log("bytes smem"), log("bytes stack frame"), 16),
                    "{} for {arch}",
                    kernel.symbol
                );
            }
            assert_eq!(
                (cubin.kernels[0].max_threads, ptx.kernels[0].max_threads, ptx.kernels[0].min_blocks),
                (Some(128), Some(128), Some(2))
            );
            let variables: Vec<_> = cubin
                .variables
                .iter()
                .map(|found| (found.name().into_owned(), found.space, found.size))
                // Early releases of CUDA 12 add constants of their own.
                .filter(|(name, ..)| !name.contains("nv::target"))
                .collect();
            let expected = [
                ("space::sums", Space::Global, 24),
                ("counter", Space::Global, 4),
                ("flag", Space::Managed, 2),
                ("gain", Space::Constant, 16),
            ];
            assert_eq!(variables, expected.map(|(name, space, size)| (name.to_owned(), space, size)));
            assert_eq!(cubin.variables, ptx.variables);
            assert_eq!((cubin.unresolved.len(), ptx.unresolved.len()), (0, 0));
        }
    }
}

fn parameters_have_offsets_sizes_and_kinds(toolkit: &Toolkit) {
    let params = |source: &str, arch| {
        let output = compile(toolkit, source, NvrtcOptions::new(arch).raw(["-std=c++17"])).unwrap();
        let merged = output.inspect().unwrap().kernels.remove(0);
        let ptx = output.ptx().unwrap().inspect().unwrap().kernels.remove(0);
        assert_eq!(merged.params, ptx.params);
        merged.params.iter().map(|param| (param.offset, param.size, param.kind)).collect::<Vec<_>>()
    };
    let plain = case("kernel-arguments/k.cu");
    assert_eq!(
        params(&plain, SM80),
        [
            (0, 8, PointerOrInteger),
            (8, 4, Float),
            (12, 4, Integer),
            (16, 8, PointerOrInteger),
            (24, 16, Struct)
        ]
    );
    assert_eq!(
        params(&plain.replace("extern \"C\"", ""), SM80),
        [(0, 8, Pointer), (8, 4, Float), (12, 4, Integer), (16, 8, Integer), (24, 16, Struct)]
    );
    let pack = "template <class... T> __global__ void zip(const T*... in) {} template __global__ void zip(const double*, const double*);";
    assert_eq!(params(pack, SM80), [(0, 8, PointerOrInteger), (8, 8, PointerOrInteger)]);
    if toolkit.version() >= Version::new(12, 9) {
        let sized = compile(
            toolkit,
            "__global__ void __block_size__((32, 1, 1), (2, 1, 1)) k() {}",
            NvrtcOptions::new(Arch::sm(90)),
        );
        for artifact in sized.unwrap().artifacts() {
            assert_eq!(
                artifact.inspect().unwrap().kernels[0].grid_counts_clusters,
                toolkit.version().major > 12
            );
        }
        assert_eq!(params(&plain, Arch::sm(120))[0], (0, 8, Pointer));
        let large = "struct Big { int a[2000]; }; __global__ void k(char c, Big b, int* p) { *p = b.a[c]; }";
        assert_eq!(params(large, SM80), [(0, 1, Integer), (4, 8000, Struct), (8008, 8, Pointer)]);
        let clustered = compile(
            toolkit,
            "__global__ void __cluster_dims__(2, 3, 1) k() {}",
            NvrtcOptions::new(Arch::sm(90)),
        )
        .unwrap();
        for artifact in clustered.artifacts() {
            assert_eq!(artifact.inspect().unwrap().kernels[0].required_cluster, Some([2, 3, 1]));
        }
    }
}

fn a_symbol_for_an_enormous_name_stays_mangled() {
    // Each parameter is `P<T, T>` of the one before it.
    let symbol = |levels: u32| {
        let reference = |level| format!("S{}_", char::from_digit(level, 36).unwrap().to_ascii_uppercase());
        let nested: String = (0..levels).map(|level| format!("S_I{0}{0}E", reference(level))).collect();
        format!("_Z1k1PIiiE{nested}")
    };
    assert_eq!(rtc_core::demangle(&symbol(1)), "k(P<int, int>, P<P<int, int>, P<int, int> >)");
    assert_eq!(rtc_core::demangle(&symbol(34)), symbol(34));
}
