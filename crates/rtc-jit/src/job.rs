use std::{sync::Arc, time::Duration};

use rtc_core::{
    CudaProgram, FatbinOptions, LinkOptions, NvrtcOptions, NvvmOptions, NvvmProgram, PtxOptions, PtxProgram,
    compilation_output::Inputs, hooks::Cancel,
};
use serde::{Deserialize, Serialize};

use crate::{Result, error::invalid};

/// The most bytes that a job's own sources, or any one header, may have: 256 MiB.
pub(crate) const MAX_SOURCE_SIZE: usize = 256 << 20;

/// One thing to compile, with its limits. It is cheap to clone.
#[derive(Clone, Debug)]
pub struct Job {
    pub(crate) task: Arc<Task>,
    pub(crate) timeout: Option<Duration>,
    pub(crate) memory_limit: Option<u64>,
    pub(crate) cancel: Option<Cancel>,
    cost: Option<u64>,
}

/// All of a job that decides its result.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Task {
    Cuda { program: CudaProgram, options: NvrtcOptions },
    Nvvm { program: NvvmProgram, options: NvvmOptions, assemble: Option<PtxOptions> },
    Ptx { program: PtxProgram, options: PtxOptions },
    Link { inputs: Inputs, options: LinkOptions },
    Fatbin { inputs: Inputs, options: FatbinOptions },
}

impl Job {
    fn new(task: Task) -> Self {
        Self { task: Arc::new(task), timeout: None, memory_limit: None, cancel: None, cost: None }
    }

    /// Compiles CUDA C++, with the toolkit's headers and the standard ones at hand.
    pub fn cuda(program: CudaProgram, options: NvrtcOptions) -> Self {
        Self::new(Task::Cuda { program, options })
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
        let is_debug = options.flags().iter().any(|flag| flag.name() == "-g");
        Self::nvvm_to_cubin(program, options, PtxOptions::new(arch).debug(is_debug))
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

    /// Replaces the engine's limit on how long it may run. Time in the queue does not count.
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

impl Task {
    pub(crate) fn name(&self) -> String {
        match self {
            Self::Cuda { program, .. } => program.name().to_owned(),
            Self::Nvvm { program, .. } => program.name().to_owned(),
            Self::Ptx { program, .. } => program.name().to_owned(),
            Self::Link { inputs, .. } | Self::Fatbin { inputs, .. } => inputs.name(),
        }
    }

    /// The bytes of its own input.
    fn size(&self) -> usize {
        match self {
            Self::Cuda { program, .. } => {
                program.source().len() + program.headers().map(|(_, text)| text.len()).sum::<usize>()
            }
            Self::Nvvm { program, .. } => program.modules().map(|(_, ir, _)| ir.len()).sum(),
            Self::Ptx { program, .. } => program.source().len(),
            Self::Link { inputs, .. } | Self::Fatbin { inputs, .. } => {
                inputs.artifacts().iter().map(|input| input.as_bytes().len()).sum()
            }
        }
    }

    pub(crate) fn check_size(&self) -> Result<()> {
        if self.size() <= MAX_SOURCE_SIZE || matches!(self, Self::Link { .. } | Self::Fatbin { .. }) {
            return Ok(());
        }
        Err(invalid(
            &self.name(),
            format!("the source is larger than the limit of {} MiB", MAX_SOURCE_SIZE >> 20),
        )
        .into())
    }

    /// A guess at its running time, in bytes of plain source.
    fn estimated_cost(&self) -> u64 {
        const TEMPLATE_LIBRARIES: [&str; 5] = ["cub/", "thrust/", "cute/", "cutlass/", "cuda/"];
        let extra = match self {
            Self::Cuda { program, .. } => {
                let start = &program.source()[..program.source().len().min(8192)];
                let is_heavy = TEMPLATE_LIBRARIES
                    .iter()
                    .any(|name| memchr::memmem::find(start, name.as_bytes()).is_some());
                usize::from(is_heavy) * 10_000 + program.name_expressions().len() * 500
            }
            _ => 0,
        };
        (self.size() + extra) as u64
    }
}
