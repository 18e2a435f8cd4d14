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
        if self.is_pointer {
            param.size as usize == size_of::<u64>() && self.fits_as_pointer(param)
        } else {
            param.size as usize == self.size && self.fits_as_value(param)
        }
    }

    fn fits_as_pointer(&self, param: &inspect::Param) -> bool {
        match (param.kind, param.cpp_type.as_deref().and_then(|pointer| pointer.split_once('*'))) {
            (ParamKind::Pointer, Some((_, rest))) if rest.contains('*') => self.is_like(ADDRESS),
            (ParamKind::Pointer, Some((element, _))) => self.is_like(element),
            (ParamKind::Pointer | ParamKind::PointerOrInteger | ParamKind::Unknown, _) => true,
            _ => false,
        }
    }

    fn fits_as_value(&self, param: &inspect::Param) -> bool {
        let cpp_type = param.cpp_type.as_deref();
        match (self.class, param.kind) {
            (Class::Other, _) => true,
            (Class::Half(_), ParamKind::Struct | ParamKind::Unknown) => {
                cpp_type.is_none_or(|name| self.is_like(name))
            }
            (_, ParamKind::Unknown) => true,
            // `__half` and `__nv_bfloat16` are structs, and can be given as their bits.
            (Class::Integer, ParamKind::Struct) => cpp_type.and_then(inspect::NumberType::of).is_some(),
            (Class::Integer, ParamKind::Integer | ParamKind::PointerOrInteger)
            | (Class::Float, ParamKind::Float) => true,
            _ => false,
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

/// Fails at the first of the Rust types that cannot be passed for its parameter.
pub(crate) fn check(kernel: &inspect::Kernel, given: impl ExactSizeIterator<Item = HostType>) -> Result<()> {
    let refuse = |reason| Err(Error::Signature { name: kernel.signature().into_owned(), reason });
    let describe = |index: usize| {
        let param = &kernel.params[index];
        let what = match (&param.cpp_type, param.kind) {
            (Some(name), _) => format!("`{name}`"),
            (None, ParamKind::Integer) => "an integer".to_owned(),
            (None, kind) => format!("a {kind}"),
        };
        format!("parameter {} is {what} of {} bytes", index + 1, param.size)
    };
    let count = given.len();
    let expected = kernel.params.len();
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

#[cfg(test)]
mod tests {
    use super::*;

    /// Whether a type is taken for the only parameter of the kernel with this symbol.
    fn is_taken(symbol: &str, size: u32, given: HostType) -> bool {
        let kernel = inspect::Kernel::new(symbol, vec![inspect::Param::opaque(0, size)]);
        check(&kernel, [given].into_iter()).is_ok()
    }

    #[test]
    fn a_number_must_agree_in_size_and_kind() {
        let takes_float = |given| is_taken("_Z1kf", 4, given);
        assert!(takes_float(HostType::value::<f32>()) && takes_float(HostType::value::<[u8; 4]>()));
        assert!(!takes_float(HostType::value::<f64>()) && !takes_float(HostType::value::<i32>()));
        assert!(!is_taken("_Z1ky", 8, HostType::pointer_to::<u64>()));
    }

    #[test]
    fn a_buffer_must_agree_with_what_the_pointer_leads_to() {
        let takes_floats = |given| is_taken("_Z1kPKf", 8, given);
        assert!(takes_floats(HostType::pointer_to::<f32>()) && takes_floats(HostType::pointer_to::<u8>()));
        assert!(!takes_floats(HostType::pointer_to::<u32>()) && !takes_floats(HostType::value::<u64>()));
        assert!(is_taken("_Z1kPPf", 8, HostType::pointer_to::<u64>()));
        assert!(!is_taken("_Z1kPPf", 8, HostType::pointer_to::<f32>()));
    }

    #[test]
    fn without_types_only_the_size_counts() {
        assert!(
            is_taken("k", 8, HostType::pointer_to::<f32>()) && is_taken("k", 8, HostType::value::<f64>())
        );
        assert!(!is_taken("k", 4, HostType::pointer_to::<f32>()));
    }
}
