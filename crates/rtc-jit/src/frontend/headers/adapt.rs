//! The few headers of CCCL and CUTLASS that cannot be compiled as they are. The change depends only on the bytes and the
//! toolkit, both of which the cache covers.

use memchr::memmem;
use rtc_core::Version;

pub(super) fn adapt(mut text: Vec<u8>, toolkit: Version) -> Vec<u8> {
    free_cutlass_categories(&mut text);
    befriend_through_inline_namespace(&mut text);
    trap_where_thrust_throws(&mut text);
    if toolkit < Version::new(12, 9) {
        keep_offsetof_constant(&mut text);
    }
    if toolkit > Version::new(13, 0) {
        standardise_tuple_protocol(&mut text);
        prefer_cutes_get(&mut text);
    } else if toolkit < Version::new(12, 4) && is_cub_host_utilities(&text) {
        return b"#pragma once\n#include \"util_arch.cuh\"\n#include \"util_debug.cuh\"\n#include \"util_type.cuh\"\n".to_vec();
    }
    text
}

/// Before CUDA 12.4, CUB's `util_device.cuh` is all host code, and its block-level headers include it without need.
fn is_cub_host_utilities(text: &[u8]) -> bool {
    ["struct SwitchDevice", "struct PerDeviceAttributeCache"]
        .iter()
        .all(|name| memmem::find(text, name.as_bytes()).is_some())
}

/// After `class`, NVRTC does not look into Thrust's inline namespace.
fn befriend_through_inline_namespace(text: &mut Vec<u8>) {
    while replace(text, "friend class thrust::iterator_core_access;", "friend thrust::iterator_core_access;")
    {
    }
}

/// Thrust's sequential back end throws when it gets no memory, where its CUDA back end ends the kernel.
fn trap_where_thrust_throws(text: &mut Vec<u8>) {
    const THROW: &str = "throw thrust::system::detail::bad_alloc(\"temporary_buffer::allocate: get_temporary_buffer failed\");";
    while replace(text, THROW, "__trap();") {}
}

/// libcu++ would replace the `offsetof` of our `<stddef.h>` with one that is not a constant expression.
fn keep_offsetof_constant(text: &mut Vec<u8>) {
    const START: &str = "define offsetof(type, member) ";
    for cast in ["(_CUDA_VSTD::size_t)((char*)", "(cuda::std::size_t)((char*)"] {
        replace(
            text,
            &format!("{START}{cast}"),
            &format!("{START}((size_t)__INTADDR__(&((type*)0)->member)) //"),
        );
    }
}

/// NVRTC has no `std::tuple_size`, so libraries declare it themselves. CuTe's declaration is variadic, as
/// libcu++'s was through CUDA 13.0, and the two now clash. This makes all of them the standard's.
fn standardise_tuple_protocol(text: &mut [u8]) {
    const VARIADIC: &[u8] = b"class... _Tp>";
    let is_protocol = |at: &usize| {
        let rest = text[at + VARIADIC.len()..].trim_ascii_start();
        rest.starts_with(b"struct tuple_size;") || rest.starts_with(b"struct tuple_element;")
    };
    for at in memmem::find_iter(text, VARIADIC).filter(is_protocol).collect::<Vec<_>>() {
        text[at..][..VARIADIC.len()].copy_from_slice(b"class    _Tp>");
    }
}

/// libcu++ has gained a `get` for integer sequences, with which CuTe 4.2's own is ambiguous. Naming the
/// first element makes CuTe's the more specific, and changes nothing else.
fn prefer_cutes_get(text: &mut Vec<u8>) {
    let declaration = |first: &str, last: &str| {
        let (parameter, argument) = if first.is_empty() { ("", "") } else { ("T First, ", first) };
        format!(
            "template <size_t I, class T, {parameter}T... Ints>\nCUTE_HOST_DEVICE constexpr\n\
             tuple_element_t<I, integer_sequence<T, {argument}Ints...>>\nget(integer_sequence<T, {argument}Ints...>) {{\n  \
             static_assert(I {last} sizeof...(Ints)"
        )
    };
    replace(text, &declaration("", "<"), &declaration("First, ", "<="));
}

/// Under NVRTC, CUTLASS declares `FP_NAN` and its like as enumerators, which fails once libcu++ has made them macros.
fn free_cutlass_categories(text: &mut Vec<u8>) {
    for (value, name) in
        ["FP_NAN", "FP_INFINITE", "FP_ZERO", "FP_SUBNORMAL", "FP_NORMAL"].into_iter().enumerate()
    {
        let declared = format!("    {name} =\n# define {name} {value}\n      {name}");
        if !replace(
            text,
            &declared,
            &format!("# undef {name}\n    {name} = {value}\n# define {name} {value}\n"),
        ) {
            break;
        }
    }
}

/// Replaces the first occurrence, and says whether there was one.
fn replace(text: &mut Vec<u8>, from: &str, to: &str) -> bool {
    let found = memmem::find(text, from.as_bytes());
    found.map(|at| drop(text.splice(at..at + from.len(), to.bytes()))).is_some()
}
