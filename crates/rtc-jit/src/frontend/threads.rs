//! Lends idle cores to the assembler, which then works on several kernels at once and gives the same code.
//!
//! The assembler records its options in the cubin. So that the bytes do not depend on the machine's load,
//! whether the option is given depends on the task alone, and the count is erased afterwards.
//!
//! On several threads it also holds some 2 MB for each kernel at once, so a module of very many gets none.

use memchr::memmem;
use rtc_core::{PtxOptions, PtxProgram, Version, compilation_output::Contents, options::Flag};

use super::{Task, text::contains};

/// How many of `threads` a task of CUDA C++ is lent. `None` for a task that is never lent a core, and for PTX.
pub(crate) fn lent_cores(task: &Task, version: Version, threads: usize) -> Option<u32> {
    LentThreads::for_cuda(task, version, threads).map(LentThreads::count)
}

/// The number of threads that the assembler is told to use.
#[derive(Clone, Copy)]
pub(super) struct LentThreads(u32);

impl LentThreads {
    /// The count is overwritten with `1` inside the cubin, so it must be as long as that: one digit.
    const MOST: usize = 9;
    const MOST_KERNELS: usize = 400;

    fn new(has_many_kernels: bool, flags: &[Flag], version: Version) -> Option<Self> {
        let is_users_choice = flags.iter().any(Flag::sets_threads);
        let is_debug = flags.iter().any(Flag::asks_for_line_tables);
        (has_many_kernels && !is_users_choice && !is_debug && version >= Version::new(12, 9))
            .then_some(Self(1))
    }

    fn with(self, threads: usize, kernels: usize) -> Self {
        if kernels > Self::MOST_KERNELS { self } else { Self(threads.clamp(1, Self::MOST) as u32) }
    }

    /// `None` for any other task than CUDA C++ with several kernels that goes on to a cubin.
    pub(super) fn for_cuda(task: &Task, version: Version, threads: usize) -> Option<Self> {
        let (program, flags, arch, is_lto, is_relocatable) = match task {
            Task::Cuda { program, options } => {
                (program, options.flags(), options.arch(), options.is_lto(), options.is_relocatable())
            }
            Task::Nvcc { program, options, .. } => {
                (program, options.flags(), options.arch(), options.is_lto(), options.is_relocatable())
            }
            _ => return None,
        };
        let is_assembled = !arch.is_virtual() && !is_lto;
        let source = program.source();
        let spelled: Vec<_> = memmem::find_iter(source, "__global__").collect();
        let has_one_kernel = matches!(spelled[..], [at] if is_plain_kernel(&source[..at]));
        // A module of tables has no code to assemble, and starting the threads would take it over a millisecond.
        // Only relocatable code keeps the functions that no kernel calls.
        let may_have_code = !spelled.is_empty()
            || is_relocatable
            || contains(source, "include")
            || flags.iter().any(|flag| flag.pre_include().is_some());
        // A macro can make any number of kernels, so size has to stand in for their count.
        let is_large =
            source.len() > 1500 && may_have_code && !has_one_kernel || program.name_expressions().len() > 3;
        let kernels = spelled.len() + program.name_expressions().len();
        Some(Self::new(is_large && is_assembled, flags, version)?.with(threads, kernels))
    }

    pub(super) fn for_ptx(
        program: &PtxProgram,
        options: &PtxOptions,
        version: Version,
        threads: usize,
    ) -> Option<Self> {
        let kernels = memmem::find_iter(program.source(), ".entry").count();
        Some(Self::new(kernels > 3, options.flags(), version)?.with(threads, kernels))
    }

    pub(super) fn count(self) -> u32 {
        self.0
    }

    pub(super) fn assembler_option(self) -> String {
        format!("--split-compile={}", self.0)
    }

    /// Makes a cubin's note of the assembler's options say one thread, whatever was lent.
    pub(super) fn erase_from(self, contents: &mut Contents) {
        let recorded = |count| format!("-split-compile {count} ");
        for artifact in &mut contents.artifacts {
            artifact.replace_in_tool_note(&recorded(self.0), &recorded(1));
        }
    }
}

/// Whether the kernel that follows this text is no template and no part of a macro.
fn is_plain_kernel(before: &[u8]) -> bool {
    let mut lines = before.rsplit(|&byte| byte == b'\n').map(<[u8]>::trim_ascii);
    let own_line = lines.next().unwrap_or_default();
    let line_before = lines.next().unwrap_or_default();
    let is_template = own_line.starts_with(b"template") || line_before.starts_with(b"template");
    !is_template && !own_line.starts_with(b"#") && !line_before.ends_with(b"\\")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_module_of_very_many_kernels_gets_no_further_core() {
        let lent = |kernels| {
            let program = PtxProgram::new("k.ptx", ".entry k() {}\n".repeat(kernels));
            LentThreads::for_ptx(&program, &PtxOptions::new(rtc_core::Arch::sm(90)), Version::new(13, 0), 8)
                .map(LentThreads::count)
        };
        assert_eq!([1, 100, 5000].map(lent), [None, Some(8), Some(1)]);
    }

    #[test]
    fn a_module_without_code_gets_no_further_core() {
        let lent = |first_line: &str, is_relocatable| {
            let table = format!("{first_line}\n__device__ int table[] = {{ {} }};", "1, ".repeat(1000));
            let options = rtc_core::NvrtcOptions::new(rtc_core::Arch::sm(90)).relocatable(is_relocatable);
            let task = Task::Cuda { program: rtc_core::CudaProgram::new("k.cu", table), options };
            lent_cores(&task, Version::new(13, 0), 8)
        };
        assert_eq!(lent("", false), None);
        assert_eq!(lent("", true), Some(8));
        assert_eq!(lent("#include \"kernels.cuh\"", false), Some(8));
    }
}
