//! Tensor maps, through which kernels from `sm_90` copy tiles with the tensor memory accelerator (TMA).

use std::{marker::PhantomData, ptr};

use cudarc::driver::{DevicePtr, DevicePtrMut};

use crate::{
    Arg, Error, Param, Result,
    check::HostType,
    driver::{bindings::*, call},
    tracking::{Bound, Tracking},
};

const MOST_DIMENSIONS: usize = 5;

/// In a signature, a `const __grid_constant__ CUtensorMap`. Pass [`TensorLayout::reading`] or
/// [`TensorLayout::writing`].
#[derive(Debug)]
pub enum TensorMap {}

impl Param for TensorMap {
    fn host_type() -> HostType {
        HostType::value::<CUtensorMap>()
    }
}

/// A type of which the accelerator can copy tensors.
pub trait TensorElement {
    #[doc(hidden)]
    const DATA_TYPE: u32;
}

macro_rules! elements {
    ($($type:ty => $code:ident,)*) => {$(
        impl TensorElement for $type {
            const DATA_TYPE: u32 = $code;
        }
    )*};
}

elements! {
    u8 => CU_TENSOR_MAP_DATA_TYPE_UINT8, i8 => CU_TENSOR_MAP_DATA_TYPE_UINT8,
    u16 => CU_TENSOR_MAP_DATA_TYPE_UINT16, i16 => CU_TENSOR_MAP_DATA_TYPE_UINT16,
    u32 => CU_TENSOR_MAP_DATA_TYPE_UINT32, i32 => CU_TENSOR_MAP_DATA_TYPE_INT32,
    u64 => CU_TENSOR_MAP_DATA_TYPE_UINT64, i64 => CU_TENSOR_MAP_DATA_TYPE_INT64,
    f32 => CU_TENSOR_MAP_DATA_TYPE_FLOAT32, f64 => CU_TENSOR_MAP_DATA_TYPE_FLOAT64,
}

#[cfg(feature = "half")]
elements! { half::f16 => CU_TENSOR_MAP_DATA_TYPE_FLOAT16, half::bf16 => CU_TENSOR_MAP_DATA_TYPE_BFLOAT16, }

/// How the rows of a tile are permuted in shared memory, so that reading a column meets no bank twice.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
#[repr(u32)]
pub enum Swizzle {
    /// Not at all.
    #[default]
    None = CU_TENSOR_MAP_SWIZZLE_NONE,
    /// Within spans of 32 bytes.
    Bytes32 = CU_TENSOR_MAP_SWIZZLE_32B,
    /// Within spans of 64 bytes.
    Bytes64 = CU_TENSOR_MAP_SWIZZLE_64B,
    /// Within spans of 128 bytes.
    Bytes128 = CU_TENSOR_MAP_SWIZZLE_128B,
}

/// How a tensor of `RANK` dimensions lies in a buffer, and the tile that one copy moves.
///
/// As in CUDA, the dimension that is contiguous in memory comes first. Outside the tensor, a tile reads zeros.
///
/// ```no_run
/// # use rtc_driver::{Grid, Kernel, TensorLayout, TensorMap, cudarc::driver::CudaSlice};
/// # fn f(kernel: Kernel<(TensorMap,)>, matrix: &CudaSlice<f32>) -> rtc_driver::Result<()> {
/// let columns = 512;
/// let rows = 256;
/// let layout = TensorLayout::new([columns, rows], [32, 8]);
/// unsafe { kernel.launch(matrix.stream(), Grid::new((16, 32), 128), (layout.reading(matrix),)) }
/// # }
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct TensorLayout<const RANK: usize> {
    shape: [u64; RANK],
    /// In elements.
    strides: [u64; RANK],
    tile: [u32; RANK],
    swizzle: Swizzle,
}

/// A buffer with its layout, as the argument for a [`TensorMap`].
#[derive(Debug)]
pub struct Tensor<T, Buffer, const RANK: usize> {
    pub(crate) layout: TensorLayout<RANK>,
    pub(crate) buffer: Buffer,
    element: PhantomData<T>,
}

impl<const RANK: usize> TensorLayout<RANK> {
    /// A dense tensor of one to five dimensions, with both sizes in elements.
    pub fn new(shape: [u64; RANK], tile: [u32; RANK]) -> Self {
        const { assert!(RANK >= 1 && RANK <= MOST_DIMENSIONS, "a tensor map has one to five dimensions") };
        let strides = std::array::from_fn(|axis| {
            shape[..axis].iter().fold(1, |all: u64, size| all.saturating_mul(*size))
        });
        Self { shape, strides, tile, swizzle: Swizzle::None }
    }

    /// Sets the distance in elements between neighbours along each dimension. The first must be 1.
    pub fn strides(self, strides: [u64; RANK]) -> Self {
        Self { strides, ..self }
    }

    /// Sets how tiles lie in shared memory.
    pub fn swizzle(self, swizzle: Swizzle) -> Self {
        Self { swizzle, ..self }
    }

    /// The argument for a tensor that the kernel only reads.
    pub fn reading<T: TensorElement, B: DevicePtr<T>>(self, buffer: &B) -> Tensor<T, &B, RANK> {
        Tensor { layout: self, buffer, element: PhantomData }
    }

    /// The argument for a tensor that the kernel may write.
    pub fn writing<T: TensorElement, B: DevicePtrMut<T>>(self, buffer: &mut B) -> Tensor<T, &mut B, RANK> {
        Tensor { layout: self, buffer, element: PhantomData }
    }

    /// The rule of `cuTensorMapEncodeTiled` that it breaks for this buffer. The driver would give a bare code.
    fn objection(&self, element_size: u64, address: u64, len: u64) -> Option<String> {
        let last = (0..RANK).fold(0, |last: u64, axis| {
            last.saturating_add(self.shape[axis].saturating_sub(1).saturating_mul(self.strides[axis]))
        });
        let row_bytes = u64::from(self.tile[0]) * element_size;
        let span = match self.swizzle {
            Swizzle::None => u64::MAX,
            Swizzle::Bytes32 => 32,
            Swizzle::Bytes64 => 64,
            Swizzle::Bytes128 => 128,
        };
        let is_aligned = |stride: &u64| stride.wrapping_mul(element_size).is_multiple_of(16);
        Some(if self.shape.iter().any(|size| !(1..=1 << 32).contains(size)) {
            format!("each dimension has 1 to 2^32 elements, and the shape is {:?}", self.shape)
        } else if last >= len {
            format!("it reaches element {last}, and the buffer has {len}")
        } else if self.strides[0] != 1 || !self.strides[1..].iter().all(is_aligned) {
            format!("the first stride must be 1 and the others multiples of 16 bytes, not {:?}", self.strides)
        } else if self.tile.iter().any(|size| !(1..=256).contains(size)) || !row_bytes.is_multiple_of(16) {
            format!(
                "a tile has 1 to 256 elements each way and rows of a multiple of 16 bytes, unlike {:?}",
                self.tile
            )
        } else if row_bytes > span {
            format!("a tile's row of {row_bytes} bytes is longer than the swizzle's span of {span}")
        } else if !address.is_multiple_of(16) {
            "the buffer must begin at a multiple of 16 bytes".to_owned()
        } else {
            return None;
        })
    }

    fn encode<'s, T: TensorElement>(
        &self,
        buffer: Bound<'s, u64>,
        len: usize,
        tracking: &Tracking<'_>,
    ) -> Result<Bound<'s, CUtensorMap>> {
        let element_size = size_of::<T>() as u64;
        if let Some(reason) = self.objection(element_size, buffer.raw, len as u64) {
            return Err(Error::Signature { name: "a tensor map".to_owned(), reason });
        }
        let byte_strides = self.strides.map(|stride| stride.saturating_mul(element_size));
        let mut map = CUtensorMap::default();
        // SAFETY: each array has as many elements as the rank calls for, and the address is only stored.
        unsafe {
            call!(
                tracking.driver,
                cuTensorMapEncodeTiled(
                    &mut map,
                    T::DATA_TYPE,
                    RANK as u32,
                    ptr::without_provenance_mut(buffer.raw as usize),
                    self.shape.as_ptr(),
                    byte_strides[1..].as_ptr(),
                    self.tile.as_ptr(),
                    [1; RANK].as_ptr(),
                    CU_TENSOR_MAP_INTERLEAVE_NONE,
                    self.swizzle as u32,
                    CU_TENSOR_MAP_L2_PROMOTION_L2_128B,
                    CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE
                )
            )
        }?;
        Ok(buffer.map(|_| map))
    }
}

// SAFETY: it is passed as a `CUtensorMap`.
unsafe impl<T: TensorElement, B: DevicePtr<T>, const RANK: usize> Arg<TensorMap> for Tensor<T, &B, RANK> {
    type Raw = CUtensorMap;

    fn bind<'s>(self, tracking: &'s Tracking<'_>) -> Result<Bound<'s, CUtensorMap>>
    where
        Self: 's,
    {
        self.layout.encode::<T>(tracking.reading(self.buffer)?, self.buffer.len(), tracking)
    }
}

// SAFETY: as above.
unsafe impl<T: TensorElement, B: DevicePtrMut<T>, const RANK: usize> Arg<TensorMap>
    for Tensor<T, &mut B, RANK>
{
    type Raw = CUtensorMap;

    fn bind<'s>(self, tracking: &'s Tracking<'_>) -> Result<Bound<'s, CUtensorMap>>
    where
        Self: 's,
    {
        let len = self.buffer.len();
        self.layout.encode::<T>(tracking.writing(self.buffer)?, len, tracking)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_layout_must_fit_its_buffer_and_the_accelerator() {
        let objection = |layout: TensorLayout<2>, len| layout.objection(4, 256, len).unwrap_or_default();
        let dense = TensorLayout::new([64, 10], [32, 8]);
        assert_eq!(objection(dense, 640), "");
        assert!(objection(dense, 639).contains("reaches element 639"));
        assert!(objection(dense.strides([1, 68]), 640).contains("reaches element 675"));
        assert!(objection(dense.strides([1, 65]), 999).contains("multiples of 16 bytes"));
        assert!(objection(dense.swizzle(Swizzle::Bytes64), 640).contains("span of 64"));
        assert!(objection(TensorLayout::new([64, 10], [2, 8]), 640).contains("a tile has"));
    }
}
