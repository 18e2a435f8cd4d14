//! Lends idle cores to the assembler, which then works on several kernels at once and gives the same code.
//!
//! The assembler records its options in the cubin. So that the bytes do not depend on the machine's load,
//! whether the option is given depends on the task alone, and the count is erased afterwards.

use memchr::memmem;
use rtc_core::{
    CudaProgram, NvrtcOptions, PtxOptions, PtxProgram, Version, compilation_output::Contents, options::Flag,
};

#[derive(Clone, Copy)]
pub(super) struct LentThreads(u32);

impl LentThreads {
    /// One digit, so that erasing it moves nothing.
    const MOST: usize = 9;

    fn new(has_many_kernels: bool, flags: &[Flag], version: Version, threads: usize) -> Option<Self> {
        let is_users_choice = flags.iter().any(|flag| flag.to_string().contains("split-compile"));
        let is_debug =
            flags.iter().any(|flag| matches!(flag.name(), "--device-debug" | "--generate-line-info"));
        let applies = has_many_kernels && !is_users_choice && !is_debug && version >= Version::new(12, 9);
        applies.then_some(Self(threads.clamp(1, Self::MOST) as u32))
    }

    pub(super) fn for_cuda(
        program: &CudaProgram,
        options: &NvrtcOptions,
        version: Version,
        threads: usize,
    ) -> Option<Self> {
        // A macro can make any number of kernels, so size has to stand in for their count.
        let is_large = program.source().len() > 1500 || program.name_expressions().len() > 3;
        let is_assembled = !options.arch().is_virtual() && options.get("--dlink-time-opt").is_none();
        Self::new(is_large && is_assembled, options.flags(), version, threads)
    }

    pub(super) fn for_ptx(
        program: &PtxProgram,
        options: &PtxOptions,
        version: Version,
        threads: usize,
    ) -> Option<Self> {
        Self::new(
            memmem::find_iter(program.source(), ".entry").nth(3).is_some(),
            options.flags(),
            version,
            threads,
        )
    }

    /// The same option with no core to spare.
    pub(super) fn alone(self) -> Self {
        Self(1)
    }

    pub(super) fn count(self) -> u32 {
        self.0
    }

    pub(super) fn erase_from(self, contents: &mut Contents) {
        let recorded = |count| format!("-split-compile {count} ");
        contents
            .artifacts
            .iter_mut()
            .for_each(|artifact| artifact.replace_in_tool_note(&recorded(self.0), &recorded(1)));
    }
}
