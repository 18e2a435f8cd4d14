//! The name under which a job's result is stored.

use std::fmt;

use rtc_core::{CudaProgram, file_name, options::Flag};

use crate::frontend::{
    BUILD, Request, Task,
    headers::{Digest, digest_of},
};

/// Identifies a task, apart from its headers and from where its folders lie.
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) struct Key(pub(super) Digest);

impl Key {
    pub(crate) fn new(request: &Request) -> Self {
        let task = match &*request.task {
            Task::Cuda { program, options } => {
                let without_folders = options.clone().retain(|flag| !is_folder(flag));
                digest_of(&("cuda", program_digest(program, options.flags()), without_folders))
            }
            Task::Nvcc { program, options, declares_kernels } => {
                let without_folders = options.clone().retain(|flag| !is_folder(flag));
                digest_of(&(
                    "nvcc",
                    program_digest(program, options.flags()),
                    without_folders,
                    declares_kernels,
                ))
            }
            Task::Nvvm { program, options, assemble } => {
                let modules: Vec<_> = program
                    .modules()
                    .map(|(name, ir, is_lazy)| (file_name(name), serde_bytes::Bytes::new(ir), is_lazy))
                    .collect();
                digest_of(&("nvvm", modules, options, assemble))
            }
            Task::Ptx { program, options } => digest_of(&(
                "ptx",
                file_name(program.name()),
                serde_bytes::Bytes::new(program.source()),
                options,
            )),
            Task::Link { inputs, options } => digest_of(&("link", inputs.without_folders(), options)),
            Task::Fatbin { inputs, options } => digest_of(&("fatbin", inputs.without_folders(), options)),
        };
        Self(digest_of(&(BUILD, task, request.key_inputs())))
    }

    pub(crate) fn digest(&self) -> Digest {
        self.0
    }

    pub(super) fn from_hex(hex: &str) -> Option<Self> {
        blake3::Hash::from_hex(hex).ok().map(|hash| Self(hash.into()))
    }
}

fn is_folder(flag: &Flag) -> bool {
    flag.include_dir().is_some_and(|dir| !dir.is_empty())
}

/// Of an include folder, only its position among the options is hashed, so that a project can move. The headers
/// in it are among the entry's dependencies.
fn program_digest(program: &CudaProgram, flags: &[Flag]) -> Digest {
    let folders: Vec<_> = flags.iter().map(is_folder).collect();
    let headers: Vec<_> =
        program.headers().map(|(name, text)| (name, serde_bytes::Bytes::new(text))).collect();
    let source = serde_bytes::Bytes::new(program.source());
    digest_of(&(file_name(program.name()), source, headers, program.name_expressions(), folders))
}

impl fmt::Display for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&blake3::Hash::from(self.0).to_hex())
    }
}
