//! Kernels with a signature that rustc checks.

use std::{fmt, marker::PhantomData, ops::Deref};

use cudarc::driver::CudaStream;

use crate::{Args, DynKernel, Grid, LaunchAttribute, Result, Signature, check::check};

/// A kernel whose parameters have been checked against the signature `S`. It is cheap to clone.
///
/// What does not depend on the signature comes from [`DynKernel`], which it dereferences to.
///
/// ```no_run
/// # use rtc_driver::{Grid, InOut, Module, cudarc::driver::CudaSlice};
/// # fn f(module: &Module, x: &mut CudaSlice<f32>) -> rtc_driver::Result<()> {
/// // __global__ void scale(float* x, float gain, unsigned n)
/// let scale = module.kernel::<(InOut<f32>, f32, u32)>("scale")?;
/// let stream = x.stream().clone();
/// let n = x.len() as u32;
/// unsafe { scale.launch(&stream, Grid::for_len(n), (x, 0.5, n)) }
/// # }
/// ```
pub struct Kernel<S> {
    kernel: DynKernel,
    signature: PhantomData<fn(S)>,
}

impl DynKernel {
    /// Checks `S` against the parameters: their count and sizes and, wherever the compiled code tells,
    /// whether each is a float, an integer or a pointer, and to what.
    ///
    /// # Errors
    /// [`Error::Signature`](crate::Error::Signature), which names the first parameter that differs.
    pub fn typed<S: Signature>(self) -> Result<Kernel<S>> {
        check(self.info(), S::host_types().into_iter())?;
        Ok(Kernel { kernel: self, signature: PhantomData })
    }
}

impl<S: Signature> Kernel<S> {
    /// Queues the kernel on `stream`, after whatever other streams are doing to its buffers.
    ///
    /// While the stream is being captured, the launch joins the graph with the same order. Keep the kernel and
    /// the buffers for as long as the graph.
    ///
    /// # Errors
    /// [`Error::Launch`](crate::Error::Launch) with the limit that the grid breaks, and
    /// [`Error::Driver`](crate::Error::Driver) if the driver refuses the launch or reports an earlier fault.
    ///
    /// # Safety
    /// The kernel must stay within its buffers, write only to those passed as [`InOut`](crate::InOut), and
    /// agree with the layout of any struct.
    #[inline]
    pub unsafe fn launch(
        &self,
        stream: &CudaStream,
        grid: impl Into<Grid>,
        args: impl Args<S>,
    ) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe { self.launch_with(stream, grid, &[], args) }
    }

    /// The same with attributes for which [`Grid`] has no method.
    ///
    /// # Errors
    /// Those of [`launch`](Self::launch).
    ///
    /// # Safety
    /// As for [`launch`](Self::launch), and each attribute's value must be valid for its ID.
    #[inline]
    pub unsafe fn launch_with(
        &self,
        stream: &CudaStream,
        grid: impl Into<Grid>,
        attributes: &[LaunchAttribute],
        args: impl Args<S>,
    ) -> Result<()> {
        let function = &self.kernel.function;
        let Some(shape) = function.shape(self.info(), stream, grid.into())? else { return Ok(()) };
        // SAFETY: the arguments fit `S`, which fits the kernel. The rest is the caller's promise.
        args.with_pointers(&function.tracking(stream)?, |pointers| unsafe {
            function.launch(stream, &shape, attributes, pointers)
        })
    }
}

impl<S> Deref for Kernel<S> {
    type Target = DynKernel;

    fn deref(&self) -> &DynKernel {
        &self.kernel
    }
}

impl<S> Clone for Kernel<S> {
    fn clone(&self) -> Self {
        Self { kernel: self.kernel.clone(), signature: PhantomData }
    }
}

impl<S> fmt::Debug for Kernel<S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.kernel.fmt(f)
    }
}
