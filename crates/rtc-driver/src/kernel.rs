use std::{fmt, marker::PhantomData, ops::Deref};

use cudarc::driver::CudaStream;

use crate::{Args, DynKernel, Grid, Result, Signature, check::check, tracking::Tracking};

/// A kernel whose parameters have been checked against the signature `S`. It is cheap to clone.
///
/// What does not depend on the signature comes from [`DynKernel`], which it dereferences to.
pub struct Kernel<S> {
    kernel: DynKernel,
    signature: PhantomData<fn(S)>,
}

impl DynKernel {
    /// Checks `S` against the parameters: their count and sizes and, wherever the compiled code tells,
    /// whether each is a float, an integer or a pointer, and to what.
    pub fn typed<S: Signature>(self) -> Result<Kernel<S>> {
        check(self.info(), S::host_types().into_iter())?;
        Ok(Kernel { kernel: self, signature: PhantomData })
    }
}

impl<S: Signature> Kernel<S> {
    /// Queues the kernel on `stream`, after whatever other streams are doing to its buffers. It allocates nothing.
    ///
    /// While the stream is being captured, the launch joins the graph and, as with cudarc's own graphs,
    /// the caller orders the graph's runs against other streams, and keeps the kernel for as long as the graph.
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
        let function = &self.kernel.function;
        let Some(shape) = function.shape(self.info(), stream, grid.into())? else { return Ok(()) };
        // SAFETY: the arguments fit `S`, which fits the kernel. The rest is the caller's promise.
        args.with_pointers(&Tracking::new(function.driver, stream)?, |pointers| unsafe {
            function.launch(stream, &shape, pointers)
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
