//! Arguments of every kind, and the mistakes that are caught.

use cudarc::driver::DeviceRepr;
use half::{bf16, f16};
use rtc_driver::{Address, CudaProgram, DynArg, Grid, In, InOut, Null, Template};
use rtc_tests::{Need, Suite, assert_error};
use serial_test::file_serial;

use crate::set_up;

pub(crate) fn register(suite: &mut Suite) {
    suite.test(&[Need::Gpu], a_wrong_signature_names_the_parameter);
    suite.test(&[Need::Gpu], structs_views_and_dynamic_arguments);
    suite.test(&[Need::Gpu], half_types_templates_and_null);
    suite.test(&[Need::Gpu], variables_are_read_and_written);
}

const MIX: &str = include_str!("../../cases/kernel-arguments/k.cu");

#[derive(Clone, Copy)]
#[repr(C)]
struct Parcel {
    tag: i8,
    weight: f64,
}

// SAFETY: it is plain data, laid out as in C.
unsafe impl DeviceRepr for Parcel {}

#[file_serial]
fn a_wrong_signature_names_the_parameter() {
    let (jit, _) = set_up();
    let plain = jit.program(MIX).unwrap();
    assert_error!(
        plain.kernel::<(InOut<f32>, f64, i32, usize, Parcel)>("mix"),
        "parameter 2 is a float of 4 bytes",
        "`f64`"
    );
    assert_error!(
        plain.kernel::<(InOut<f32>, f32, usize, usize, Parcel)>("mix"),
        "parameter 3 is an integer of 4 bytes",
        "`usize`"
    );
    assert_error!(plain.kernel::<(InOut<f32>, u32, i32, usize, Parcel)>("mix"), "parameter 2");
    assert_error!(plain.kernel::<(f64, f32, i32, usize, Parcel)>("mix"), "parameter 1");
    assert_error!(plain.kernel::<(InOut<f32>, f32, i32, usize)>("mix"), "parameter 5", "is missing");
    assert_error!(plain.kernel::<()>("max"), "no kernel `max`; there are `mix`");
    let mangled = jit.program(MIX.replace("extern \"C\"", "")).unwrap();
    assert_error!(
        mangled.kernel::<(InOut<f64>, f32, i32, usize, Parcel)>("mix"),
        "parameter 1 is `float*`",
        "a buffer of `f64`"
    );
    assert_error!(
        mangled.kernel::<(InOut<f32>, f32, i32, In<u8>, Parcel)>("mix"),
        "parameter 4 is `unsigned long`"
    );
    assert_error!(mangled.kernel::<(u64, f32, i32, usize, Parcel)>("mix"), "parameter 1");
    let indirect =
        jit.program("#include <cuda_fp16.h>\n__global__ void k(float** rows, __half scale) {}").unwrap();
    indirect.kernel::<(InOut<u64>, u16)>("k").unwrap();
    assert_error!(indirect.kernel::<(InOut<f32>, f16)>("k"), "parameter 1 is `float**`");
}

#[file_serial]
fn structs_views_and_dynamic_arguments() {
    let (jit, stream) = set_up();
    let program = jit.program(MIX).unwrap();
    let parcel = Parcel { tag: 1, weight: 0.25 };
    let mix = program.kernel::<(InOut<f32>, f32, i32, usize, Parcel)>("mix").unwrap();
    let mut out = stream.alloc_zeros::<f32>(3).unwrap();
    let one = Grid::new(1, 1);
    let address = cudarc::driver::DevicePtr::device_ptr(&out, &stream).0 + 8;
    // SAFETY: the kernel writes one float.
    unsafe {
        mix.launch(&stream, one, (&mut out.slice_mut(1..), 0.5, -4, 100, parcel)).unwrap();
        mix.launch(&stream, one, (Address(address), 1.0, 1, 1, parcel)).unwrap();
        let mut arguments = [
            DynArg::in_out(&mut out),
            DynArg::value(2.0f32),
            DynArg::value(3),
            DynArg::value(10usize),
            DynArg::value(parcel),
        ];
        let dynamic = program.dyn_kernel("mix").unwrap();
        dynamic.launch(&stream, one, &mut arguments).unwrap();
        assert_error!(dynamic.launch(&stream, one, &mut arguments[..2]), "parameter 3");
        arguments[1] = DynArg::value(2.0f64);
        assert_error!(dynamic.launch(&stream, one, &mut arguments), "parameter 2");
    }
    assert_eq!(stream.clone_dtoh(&out).unwrap(), [17.25, 99.25, 3.25]);
}

#[file_serial]
fn half_types_templates_and_null() {
    let (jit, stream) = set_up();
    let source = "#include <cuda_bf16.h>\n#include <cuda_fp16.h>
        template <class T, bool NEGATE> __global__ void add(const T* x, T y, float* out) { *out = (NEGATE ? -1 : 1) * (float(y) + (x ? float(*x) : 100.f)); }";
    let for_f16 = Template::new("add").ty::<f16>().value(false);
    let for_bf16 = Template::new("add").ty::<bf16>().value(true);
    let program = jit
        .program(CudaProgram::new("add.cu", source).name_expression(&for_f16).name_expression(&for_bf16))
        .unwrap();
    let x = stream.clone_htod(&[f16::ZERO, f16::from_f32(2.5)]).unwrap();
    let mut out = stream.alloc_zeros(2).unwrap();
    // SAFETY: each launch reads at most one value and writes one.
    unsafe {
        let add = program.kernel::<(In<f16>, f16, InOut<f32>)>(&for_f16).unwrap();
        add.launch(&stream, Grid::new(1, 1), (Some(&x.slice(1..)), f16::ONE, &mut out)).unwrap();
        let add = program.kernel::<(In<bf16>, bf16, InOut<f32>)>("add<__nv_bfloat16,true>").unwrap();
        add.launch(&stream, Grid::new(1, 1), (Null, bf16::ONE, &mut out.slice_mut(1..))).unwrap();
    }
    assert_eq!(stream.clone_dtoh(&out).unwrap(), [3.5, -101.0]);
    assert_error!(program.kernel::<(In<f16>, bf16, InOut<f32>)>(&for_f16), "parameter 2 is `__half`");
    assert_error!(program.kernel::<()>("add<float, true>"), "never instantiated");
}

#[file_serial]
fn variables_are_read_and_written() {
    let (jit, stream) = set_up();
    let source = "namespace space { __device__ long long total = 5; } __constant__ int table[3]; __global__ void k() { space::total += table[2]; }";
    let program = jit.program(source).unwrap();
    let total = program.variable::<i64>("space::total").unwrap();
    let table = program.variable::<i32>("table").unwrap();
    table.write_all(&stream, &[1, 2, 30]).unwrap();
    total.write(&stream, total.read(&stream).unwrap() * 2).unwrap();
    // SAFETY: the kernel touches only the variables.
    unsafe { program.kernel::<()>("k").unwrap().launch(&stream, Grid::new(1, 1), ()) }.unwrap();
    assert_eq!((total.read(&stream).unwrap(), table.read_all(&stream).unwrap()), (40, vec![1, 2, 30]));
    assert_error!(table.write(&stream, 1), "it holds 3 of `i32`, not 1");
    assert_error!(program.variable::<f64>("table"), "12 bytes");
    assert_error!(program.variable::<i32>("tabel"), "there are `table`");
}
