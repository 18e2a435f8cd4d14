//! Reading and writing a module's `__device__` and `__constant__` variables.

use std::{any::type_name, fmt, marker::PhantomData, sync::Arc};

use bytemuck::AnyBitPattern;
use cudarc::driver::{CudaStream, CudaViewMut, DeviceRepr};

use crate::{Error, Result, loaded::Loaded};

/// A module's `__device__`, `__managed__` or `__constant__` variable, as one `T` or an array of them.
///
/// Reads and writes take their turn on the stream that they are given. Kernels on other streams are not waited for.
#[derive(Clone)]
pub struct Variable<T> {
    loaded: Arc<Loaded>,
    symbol: String,
    len: usize,
    element: PhantomData<T>,
}

impl<T: DeviceRepr + Copy> Variable<T> {
    pub(crate) fn new(loaded: Arc<Loaded>, symbol: &str) -> Result<Self> {
        loaded.context.bind_to_thread()?;
        let size = loaded.module().get_global(symbol, &loaded.context.default_stream())?.len();
        let variable = Self {
            loaded,
            symbol: symbol.to_owned(),
            len: size.checked_div(size_of::<T>()).unwrap_or(0),
            element: PhantomData,
        };
        if variable.len == 0 || !size.is_multiple_of(size_of::<T>()) {
            return Err(variable
                .mismatch(format!("its {size} bytes are not a whole number of `{}`", type_name::<T>())));
        }
        Ok(variable)
    }

    fn mismatch(&self, reason: String) -> Error {
        Error::Signature { name: rtc_core::demangle(&self.symbol).into_owned(), reason }
    }

    /// Runs `copy` on its memory, if it holds exactly `count` elements.
    fn with_view<R>(
        &self,
        stream: &Arc<CudaStream>,
        count: usize,
        copy: impl FnOnce(CudaViewMut<'_, T>) -> Result<R>,
    ) -> Result<R> {
        if stream.context().cu_ctx() != self.loaded.context.cu_ctx() {
            return Err(self.mismatch("the stream belongs to another context".to_owned()));
        }
        self.loaded.context.bind_to_thread()?;
        let mut bytes = self.loaded.module().get_global(&self.symbol, stream)?;
        // SAFETY: the size is checked, and only a `T` that any bytes make is read to the host.
        let view = (count == self.len).then(|| unsafe { bytes.transmute_mut(count) }).flatten();
        copy(view.ok_or_else(|| {
            self.mismatch(format!("it holds {} of `{}`, not {count}", self.len, type_name::<T>()))
        })?)
    }

    /// How many `T` it holds.
    pub fn count(&self) -> usize {
        self.len
    }

    /// Writes a variable that holds one `T`.
    ///
    /// # Errors
    /// Those of [`write_all`](Self::write_all).
    pub fn write(&self, stream: &Arc<CudaStream>, value: T) -> Result<()> {
        self.write_all(stream, &[value])
    }

    /// Writes every element.
    ///
    /// # Errors
    /// [`Error::Signature`] if it holds another number of elements, or the stream is of another context.
    pub fn write_all(&self, stream: &Arc<CudaStream>, values: &[T]) -> Result<()> {
        self.with_view(stream, values.len(), |mut view| Ok(stream.memcpy_htod(values, &mut view)?))
    }
}

/// Reading needs a type for which any bytes will do. Read a `bool` as a `u8`.
impl<T: DeviceRepr + AnyBitPattern> Variable<T> {
    /// Waits for the stream, and reads a variable that holds one `T`.
    ///
    /// # Errors
    /// [`Error::Signature`] if it holds several, and those of [`read_all`](Self::read_all).
    pub fn read(&self, stream: &Arc<CudaStream>) -> Result<T> {
        Ok(self.download(stream, 1)?[0])
    }

    /// Waits for the stream, and reads every element.
    ///
    /// # Errors
    /// [`Error::Signature`] if the stream is of another context, and [`Error::Driver`] after a fault of an earlier
    /// kernel.
    pub fn read_all(&self, stream: &Arc<CudaStream>) -> Result<Vec<T>> {
        self.download(stream, self.len)
    }

    fn download(&self, stream: &Arc<CudaStream>, count: usize) -> Result<Vec<T>> {
        let values = self.with_view(stream, count, |view| Ok(stream.clone_dtoh(&view)?))?;
        stream.synchronize()?;
        Ok(values)
    }
}

impl<T> fmt::Debug for Variable<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Variable({}: [{}; {}])", self.symbol, type_name::<T>(), self.len)
    }
}
