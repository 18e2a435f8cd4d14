//! A job: one thing to compile.

use std::{sync::Arc, time::Duration};

use rtc_core::{
    CudaProgram, FatbinOptions, LinkOptions, NvccOptions, NvrtcOptions, NvvmOptions, NvvmProgram, PtxOptions,
    PtxProgram, compilation_output::Inputs, hooks::Cancel,
};

use crate::{CudaOptions, frontend::Task};

/// One thing to compile, with its limits. It is cheap to clone.
#[derive(Clone, Debug)]
pub struct Job {
    pub(crate) task: Arc<Task>,
    pub(crate) timeout: Option<Duration>,
    pub(crate) memory_limit: Option<u64>,
    pub(crate) cancel: Option<Cancel>,
    pub(crate) is_background: bool,
    cost: Option<u64>,
}

impl Job {
    pub(super) fn new(task: Task) -> Self {
        Self {
            task: Arc::new(task),
            timeout: None,
            memory_limit: None,
            cancel: None,
            is_background: false,
            cost: None,
        }
    }

    /// Compiles device code in CUDA C++ through NVRTC, with the toolkit's headers and the standard ones at hand.
    pub fn cuda(program: CudaProgram, options: NvrtcOptions) -> Self {
        Self::new(Task::Cuda { program, options })
    }

    /// Compiles a file that was written for nvcc, host code and all, and gives its kernels.
    ///
    /// It needs the toolkit's nvcc and a host C++ compiler. `NVCC_PREPEND_FLAGS` and `NVCC_APPEND_FLAGS` are
    /// read now.
    ///
    /// ```no_run
    /// use rtc_jit::{Arch, CudaProgram, Engine, Job, NvccOptions, Output};
    ///
    /// let job = Job::nvcc(CudaProgram::from_file("reduce.cu")?, NvccOptions::new(Arch::sm(90)));
    /// for kernel in Engine::new()?.compile(job)?.inspect()?.kernels {
    ///     println!("{}", kernel.name());
    /// }
    /// # Ok::<(), rtc_jit::Error>(())
    /// ```
    pub fn nvcc(program: CudaProgram, options: NvccOptions) -> Self {
        CudaOptions::from(options).job(program)
    }

    /// Compiles NVVM IR with libdevice: to PTX or LTO IR for a virtual architecture, and on to a cubin for a real one.
    pub fn nvvm(program: NvvmProgram, options: NvvmOptions) -> Self {
        let arch = options.arch();
        if arch.is_virtual() || options.is_lto() {
            return Self::new(Task::Nvvm {
                program,
                options: options.with_arch(arch.to_virtual()),
                assemble: None,
            });
        }
        let assemble = PtxOptions::new(arch).debug(options.is_debug());
        Self::nvvm_to_cubin(program, options, assemble)
    }

    /// Compiles NVVM IR with libdevice, and assembles the PTX with options of its own.
    pub fn nvvm_to_cubin(program: NvvmProgram, options: NvvmOptions, assemble: PtxOptions) -> Self {
        let arch = options.arch().to_virtual();
        Self::new(Task::Nvvm { program, options: options.with_arch(arch), assemble: Some(assemble) })
    }

    /// Assembles PTX.
    pub fn ptx(program: PtxProgram, options: PtxOptions) -> Self {
        Self::new(Task::Ptx { program, options })
    }

    /// Links artifacts.
    pub fn link(inputs: Inputs, options: LinkOptions) -> Self {
        Self::new(Task::Link { inputs, options })
    }

    /// Packs artifacts into a fatbin.
    pub fn fatbin(inputs: Inputs, options: FatbinOptions) -> Self {
        Self::new(Task::Fatbin { inputs, options })
    }

    /// Replaces the engine's limit on how long it may run. Time spent waiting for other jobs does not count.
    pub fn timeout(self, timeout: Duration) -> Self {
        Self { timeout: Some(timeout), ..self }
    }

    /// Replaces the engine's limit on its worker's resident memory, in bytes.
    pub fn memory_limit(self, bytes: u64) -> Self {
        Self { memory_limit: Some(bytes), ..self }
    }

    /// Lets a flag stop it, queued or running. One flag can serve a whole batch.
    pub fn cancel_with(self, cancel: &Cancel) -> Self {
        Self { cancel: Some(cancel.clone()), ..self }
    }

    /// Lets every other job go first. It moves up to the front once a caller waits for it, through
    /// [`Pending`](crate::Pending) or by asking for an equal job.
    pub fn background(self) -> Self {
        Self { is_background: true, ..self }
    }

    /// Replaces the guess at its running time by which a batch is ordered, longest first. Any unit will do.
    pub fn cost(self, cost: u64) -> Self {
        Self { cost: Some(cost), ..self }
    }

    pub(crate) fn expected_cost(&self) -> u64 {
        self.cost.unwrap_or_else(|| self.task.estimated_cost())
    }

    /// The name of its program.
    pub fn name(&self) -> String {
        self.task.name()
    }
}
