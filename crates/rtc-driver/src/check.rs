//! Comparing Rust types with a kernel's parameters.

use std::any::{TypeId, type_name};

use rtc_core::inspect::{self, ParamKind};

use crate::{Error, Result};

/// What is known of a Rust type on the host's side of a parameter.
#[derive(Clone, Copy, Debug)]
pub struct HostType {
    name: &'static str,
    size: usize,
    class: Class,
    is_pointer: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Class {
    Integer,
    Float,
    /// A struct to CUDA, with this name.
    #[cfg_attr(not(feature = "half"), allow(dead_code))]
    Half(&'static str),
    /// A struct, an enum or a wrapper, which can stand for anything of its size.
    Other,
}

/// What stands for a pointer among the elements of a buffer.
const ADDRESS: &str = "unsigned long long";

impl HostType {
    pub(crate) fn value<T: 'static>() -> Self {
        macro_rules! is_any {
            ($($type:ty),*) => { [$(TypeId::of::<$type>()),*].contains(&TypeId::of::<T>()) };
        }
        let class = match () {
            _ if is_any!(bool, i8, i16, i32, i64, isize, u8, u16, u32, u64, usize) => Class::Integer,
            _ if is_any!(f32, f64) => Class::Float,
            #[cfg(feature = "half")]
            _ if is_any!(half::f16) => Class::Half("__half"),
            #[cfg(feature = "half")]
            _ if is_any!(half::bf16) => Class::Half("__nv_bfloat16"),
            _ => Class::Other,
        };
        Self { name: type_name::<T>(), size: size_of::<T>(), class, is_pointer: false }
    }

    pub(crate) fn bytes(size: usize) -> Self {
        Self { size, ..Self::value::<&[u8]>() }
    }

    pub(crate) fn pointer_to<T: 'static>() -> Self {
        Self { is_pointer: true, ..Self::value::<T>() }
    }

    fn fits(&self, param: &inspect::Param) -> bool {
        let size = if self.is_pointer { size_of::<u64>() } else { self.size };
        let cpp_type = param.cpp_type.as_deref();
        size == param.size as usize
            && match (self.is_pointer, self.class, param.kind) {
                (true, _, ParamKind::Pointer) => {
                    cpp_type.and_then(|pointer| pointer.split_once('*')).is_none_or(|(element, rest)| {
                        self.is_like(if rest.contains('*') { ADDRESS } else { element })
                    })
                }
                (true, _, kind) => matches!(kind, ParamKind::PointerOrInteger | ParamKind::Unknown),
                (_, Class::Other, _) => true,
                (_, Class::Half(_), ParamKind::Struct | ParamKind::Unknown) => {
                    cpp_type.is_none_or(|name| self.is_like(name))
                }
                (_, _, ParamKind::Unknown) => true,
                (_, Class::Integer, ParamKind::Struct) => {
                    cpp_type.and_then(inspect::NumberType::of).is_some()
                }
                (_, Class::Integer, kind) => matches!(kind, ParamKind::Integer | ParamKind::PointerOrInteger),
                (_, class, kind) => class == Class::Float && kind == ParamKind::Float,
            }
    }

    /// False only where both are number types, and differ. Bytes and structs can stand for anything.
    fn is_like(&self, cpp_type: &str) -> bool {
        let Some(number) =
            inspect::NumberType::of(cpp_type).filter(|number| number.size > 1 && self.size > 1)
        else {
            return true;
        };
        match self.class {
            Class::Other => true,
            Class::Half(name) => number.cpp_name == name,
            Class::Float => number.is_float && number.size == self.size,
            // Raw bits are a common way to hold 16-bit floats.
            Class::Integer => number.size == self.size && (!number.is_float || number.size == 2),
        }
    }
}

pub(crate) fn check(kernel: &inspect::Kernel, given: impl ExactSizeIterator<Item = HostType>) -> Result<()> {
    let refuse = |reason| Err(Error::Signature { name: kernel.signature().into_owned(), reason });
    let describe = |index: usize| {
        let param = &kernel.params[index];
        let what = param.cpp_type.as_ref().map_or_else(
            || format!("a {}", param.kind).replace("a integer", "an integer"),
            |name| format!("`{name}`"),
        );
        format!("parameter {} is {what} of {} bytes", index + 1, param.size)
    };
    let (count, expected) = (given.len(), kernel.params.len());
    if count != expected {
        let missing =
            if count < expected { format!("; {}, and is missing", describe(count)) } else { String::new() };
        return refuse(format!(
            "it has {expected} parameter{}, not {count}{missing}",
            if expected == 1 { "" } else { "s" }
        ));
    }
    match given.enumerate().find(|(index, host)| !host.fits(&kernel.params[*index])) {
        Some((index, host)) if host.is_pointer => {
            refuse(format!("{}, and a buffer of `{}` was given", describe(index), host.name))
        }
        Some((index, host)) => {
            refuse(format!("{}, and `{}` of {} bytes was given", describe(index), host.name, host.size))
        }
        None => Ok(()),
    }
}
