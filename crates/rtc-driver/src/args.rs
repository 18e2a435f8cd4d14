//! The Rust types of parameters, and the values that can be passed for them.

use std::{ffi::c_void, marker::PhantomData};

use cudarc::driver::{DevicePtr, DevicePtrMut, DeviceRepr};

use crate::{
    Result,
    check::HostType,
    tracking::{Bound, Tracking},
};

/// In a signature, a pointer through which the kernel only reads. Pass `&buffer`, [`Null`] or an [`Address`].
#[derive(Debug)]
pub struct In<T>(PhantomData<T>);

/// In a signature, a pointer through which the kernel may write. Pass `&mut buffer`, [`Null`] or an [`Address`].
#[derive(Debug)]
pub struct InOut<T>(PhantomData<T>);

/// A null pointer.
#[derive(Clone, Copy, Debug)]
pub struct Null;

/// A device address that cudarc does not track. The caller orders its use between streams.
#[derive(Clone, Copy, Debug)]
pub struct Address(pub u64);

/// One type in a signature: [`In`], [`InOut`], [`TensorMap`](crate::TensorMap), or any `DeviceRepr` type, which is passed by value.
pub trait Param: 'static {
    #[doc(hidden)]
    fn host_type() -> HostType;
}

impl<T: DeviceRepr + 'static> Param for T {
    fn host_type() -> HostType {
        HostType::value::<T>()
    }
}

impl<T: 'static> Param for In<T> {
    fn host_type() -> HostType {
        HostType::pointer_to::<T>()
    }
}

impl<T: 'static> Param for InOut<T> {
    fn host_type() -> HostType {
        HostType::pointer_to::<T>()
    }
}

/// A value that can be passed for the parameter `P`.
///
/// # Safety
/// `Raw` must have the size and meaning that `P` states.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be passed for the kernel parameter `{P}`",
    note = "`In<T>` takes `&buffer`, `InOut<T>` takes `&mut buffer`, and any other parameter takes exactly its own type"
)]
pub unsafe trait Arg<P>: Sized {
    #[doc(hidden)]
    type Raw;

    /// The bytes for the driver, after ordering the launch behind what must come first.
    #[doc(hidden)]
    fn bind<'s>(self, tracking: &'s Tracking<'_>) -> Result<Bound<'s, Self::Raw>>
    where
        Self: 's;
}

macro_rules! args {
    ($([$($generics:tt)*] $arg:ty => $param:ty, $raw:ty, |$value:ident, $tracking:pat_param| $bound:expr;)*) => {$(
        // SAFETY: a value is passed as itself, and a pointer as a 64-bit device address.
        unsafe impl<$($generics)*> Arg<$param> for $arg {
            type Raw = $raw;

            #[inline]
            fn bind<'s>(self, $tracking: &'s Tracking<'_>) -> Result<Bound<'s, $raw>> where Self: 's {
                let $value = self;
                $bound
            }
        }
    )*};
}

args! {
    [T: DeviceRepr] T => T, T, |value, _| Ok(Bound::untracked(value));
    [T, B: DevicePtr<T>] &B => In<T>, u64, |buffer, tracking| tracking.reading(buffer);
    [T, B: DevicePtrMut<T>] &mut B => InOut<T>, u64, |buffer, tracking| tracking.writing(buffer);
    [T, B: DevicePtr<T>] Option<&B> => In<T>, u64, |buffer, tracking| buffer.map_or(Ok(Bound::untracked(0)), |buffer| tracking.reading(buffer));
    [T, B: DevicePtrMut<T>] Option<&mut B> => InOut<T>, u64, |buffer, tracking| buffer.map_or(Ok(Bound::untracked(0)), |buffer| tracking.writing(buffer));
    [T] Null => In<T>, u64, |_null, _| Ok(Bound::untracked(0));
    [T] Null => InOut<T>, u64, |_null, _| Ok(Bound::untracked(0));
    [T] Address => In<T>, u64, |address, _| Ok(Bound::untracked(address.0));
    [T] Address => InOut<T>, u64, |address, _| Ok(Bound::untracked(address.0));
}

/// A kernel's parameters as a tuple of up to 32 [`Param`]s, such as `(f32, In<f32>, InOut<f32>, u32)`.
pub trait Signature: 'static {
    #[doc(hidden)]
    fn host_types() -> Vec<HostType>;
}

/// A tuple of values that fit the signature `S`.
///
/// # Safety
/// `launch` must be given one pointer for each parameter of `S`.
#[diagnostic::on_unimplemented(message = "the arguments `{Self}` do not fit the kernel's signature `{S}`")]
pub unsafe trait Args<S> {
    #[doc(hidden)]
    fn with_pointers(
        self,
        tracking: &Tracking<'_>,
        launch: impl FnOnce(&mut [*mut c_void]) -> Result<()>,
    ) -> Result<()>;
}

macro_rules! tuples {
    (@one $($param:ident $arg:ident $value:ident)*) => {
        impl<$($param: Param),*> Signature for ($($param,)*) {
            fn host_types() -> Vec<HostType> {
                vec![$($param::host_type()),*]
            }
        }

        // SAFETY: there is one pointer for each element.
        unsafe impl<$($param, $arg: Arg<$param>),*> Args<($($param,)*)> for ($($arg,)*) {
            #[inline]
            #[allow(unused_variables)]
            fn with_pointers(self, tracking: &Tracking<'_>, launch: impl FnOnce(&mut [*mut c_void]) -> Result<()>) -> Result<()> {
                let ($($value,)*) = self;
                $(let mut $value = $value.bind(tracking)?;)*
                tracking.launch(|| launch(&mut [$((&raw mut $value.raw).cast()),*]))?;
                $(tracking.record(&mut $value)?;)*
                Ok(())
            }
        }
    };
    () => { tuples!(@one); };
    ($param:ident $arg:ident $value:ident $($rest:ident)*) => {
        tuples!(@one $param $arg $value $($rest)*);
        tuples!($($rest)*);
    };
}

tuples!(
    P0 A0 v0 P1 A1 v1 P2 A2 v2 P3 A3 v3 P4 A4 v4 P5 A5 v5 P6 A6 v6 P7 A7 v7
    P8 A8 v8 P9 A9 v9 P10 A10 v10 P11 A11 v11 P12 A12 v12 P13 A13 v13 P14 A14 v14 P15 A15 v15
    P16 A16 v16 P17 A17 v17 P18 A18 v18 P19 A19 v19 P20 A20 v20 P21 A21 v21 P22 A22 v22 P23 A23 v23
    P24 A24 v24 P25 A25 v25 P26 A26 v26 P27 A27 v27 P28 A28 v28 P29 A29 v29 P30 A30 v30 P31 A31 v31
);
