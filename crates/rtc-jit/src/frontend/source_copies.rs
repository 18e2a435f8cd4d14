//! Lets line information name a file for a source or a header that was given in memory.
//!
//! The engine keeps a copy in a folder that is named by its digest, and the compiler gets a `#line` with that
//! path. Includes are still found from the program's own name, and logs are given that name back.

use memchr::memmem;
use rtc_core::{ArtifactKind, CudaProgram, compilation_output::Contents};
use serde::{Deserialize, Serialize};

use super::text::plain_file_name;

/// Takes the place of the source's digest during a compile, so that jobs can share a paused compiler.
const PLACEHOLDER: &str = "rtc_digest_of_this_source_follow";

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct SourceCopies {
    /// Absolute, and fit to stand in a string literal.
    folder: String,
    /// False if the source is a file's content already, and only headers are in memory.
    has_source: bool,
}

fn digest(text: &[u8]) -> String {
    blake3::hash(text).to_hex()[..PLACEHOLDER.len()].to_owned()
}

impl SourceCopies {
    /// `None` if line information could not hold the folder's name.
    pub(crate) fn new(folder: String, has_source: bool) -> Option<Self> {
        (!folder.contains(['"', '\\', '\n', '\r'])).then_some(Self { folder, has_source })
    }

    pub(crate) fn holds(&self, path: &[u8]) -> bool {
        path.starts_with(self.folder.as_bytes())
    }

    fn path(&self, digest: &str, name: &str) -> String {
        format!("{}/{digest}/{}", self.folder, plain_file_name(name))
    }

    /// Each text in memory: its name, the path of its copy, and itself.
    pub(crate) fn files<'a>(
        &self,
        program: &'a CudaProgram,
    ) -> impl Iterator<Item = (&'a str, String, &'a [u8])> {
        let source = self.has_source.then_some((program.name(), program.source()));
        source
            .into_iter()
            .chain(program.headers())
            .map(|(name, text)| (name, self.path(&digest(text), name), text))
    }

    /// The program with a `#line` before each text. With `is_deferred`, [`finish`](Self::finish) must put the
    /// source's digest into the output, which it cannot do in LTO IR.
    pub(super) fn direct_to_copies(&self, program: &CudaProgram, is_deferred: bool) -> CudaProgram {
        let with_line =
            |path: String, text: &[u8]| [format!("#line 1 \"{path}\"\n").as_bytes(), text].concat();
        let mut directed = program.clone();
        if self.has_source {
            let digest = if is_deferred { PLACEHOLDER.to_owned() } else { digest(program.source()) };
            directed = directed.with_source(with_line(self.path(&digest, program.name()), program.source()));
        }
        for (name, text) in program.headers() {
            directed = directed.header(name, with_line(self.path(&digest(text), name), text));
        }
        directed
    }

    /// Gives the texts their own names back.
    pub(super) fn restore_log(&self, program: &CudaProgram, log: &mut String) {
        *log = log.replace(&self.path(PLACEHOLDER, program.name()), program.name());
        for (name, path, _) in self.files(program) {
            *log = log.replace(&path, name);
        }
    }

    /// Replaces the placeholder with text of the same length, so that nothing in a cubin moves.
    pub(super) fn finish(&self, program: &CudaProgram, contents: &mut Contents) {
        let digest = digest(program.source());
        // PTX holds the string of `__FILE__` as a list of numbers.
        let as_numbers =
            |text: &str| text.bytes().map(|byte| byte.to_string()).collect::<Vec<_>>().join(", ");
        for artifact in &mut contents.artifacts {
            let mut bytes = replace(artifact.as_bytes(), PLACEHOLDER, &digest);
            if artifact.kind() == ArtifactKind::Ptx {
                bytes = replace(&bytes, &as_numbers(PLACEHOLDER), &as_numbers(&digest));
            }
            *artifact = artifact.with_bytes(bytes).unwrap_or_else(|_| artifact.clone());
        }
    }
}

fn replace(bytes: &[u8], old: &str, new: &str) -> Vec<u8> {
    let mut replaced = Vec::with_capacity(bytes.len());
    let mut copied = 0;
    for at in memmem::find_iter(bytes, old) {
        replaced.extend_from_slice(&bytes[copied..at]);
        replaced.extend_from_slice(new.as_bytes());
        copied = at + old.len();
    }
    replaced.extend_from_slice(&bytes[copied..]);
    replaced
}
