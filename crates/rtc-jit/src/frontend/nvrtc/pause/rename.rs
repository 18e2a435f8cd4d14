//! Lets a compiler that was started under one file name serve a program of another, in the same folder.
//!
//! The compile runs under the old name from start to end. Its result is right for the new name if neither
//! name left a trace in the code, and the log is then all that has to change.

use rtc_core::{ArtifactKind, CudaProgram, NvrtcOptions, Output, compilation_output::Contents, file_name};

use crate::frontend::{
    headers::{Snapshot, own_texts},
    text::{contains, initialised_bytes, mentions_word, names_own_file},
};

/// Whether text can ask for its file's name, or include the file called `name`.
fn depends_on_name(text: &[u8], name: &str) -> bool {
    names_own_file(text) || contains(text, format!("{name}\"")) || contains(text, format!("{name}>"))
}

/// Whether a program is likely to give the same code under any name. [`rename`] checks that after the compile.
pub(super) fn looks_nameless(program: &CudaProgram, options: &NvrtcOptions) -> bool {
    let name = file_name(program.name());
    // The name has to be replaced in the log, so it must differ from ordinary words and need no escaping.
    let is_distinctive = name.contains(['.', '_'])
        && !program.name().starts_with('-')
        && name.chars().all(|c| c.is_ascii_alphanumeric() || "._-".contains(c));
    // An assertion stores the name, and internal symbols have it in theirs.
    let leaves_trace = |text: &[u8]| {
        mentions_word(text, "assert")
            || ["namespace {", "static __global__"].iter().any(|words| contains(text, words))
    };
    is_distinctive
        && options.makes_ptx()
        && !options.has_line_tables()
        && !options.is_relocatable()
        && !own_texts(program, options).any(|text| depends_on_name(text, name) || leaves_trace(text))
}

/// Whether a compile has so far read nothing that depends on its own name.
pub(super) fn is_nameless_so_far(program: &CudaProgram, options: &NvrtcOptions, snapshot: &Snapshot) -> bool {
    let name = file_name(program.name());
    looks_nameless(program, options) && !snapshot.any_user_text(options, |text| depends_on_name(text, name))
}

/// What a compile under `old_path` would have given under the program's own name, or `None` if that
/// cannot be told.
pub(super) fn rename(
    mut result: rtc_core::Result<Contents>,
    old_path: &str,
    program: &CudaProgram,
    options: &NvrtcOptions,
    snapshot: &Snapshot,
) -> Option<rtc_core::Result<Contents>> {
    let old = file_name(old_path);
    let new = file_name(program.name());
    if snapshot.any_user_text(options, |text| depends_on_name(text, old) || depends_on_name(text, new)) {
        return None;
    }
    let log = match &mut result {
        Ok(contents) => {
            let ptx = contents.artifact(ArtifactKind::Ptx).ok()?.as_bytes();
            if has_internal_symbol(ptx, old) || contains(initialised_bytes(ptx), old) {
                return None;
            }
            contents.rename(program.name());
            &mut contents.log
        }
        Err(rtc_core::Error::Compile(failure)) => {
            program.name().clone_into(&mut failure.program);
            &mut failure.log
        }
        Err(_) => return None,
    };
    if has_internal_symbol(log.as_bytes(), old) {
        return None;
    }
    if log.contains(old) {
        // The log also quotes source and names headers, and those must stay as they are.
        let is_elsewhere =
            snapshot.any_user_text(options, |text| contains(text, old)) || snapshot.has_read(old);
        let is_location = |(at, _): (usize, &str)| {
            let is_whole =
                log[..at].is_empty() || log[..at].ends_with(['\n', '/']) || log[..at].ends_with(" of ");
            is_whole && log[at + old.len()..].starts_with(['(', ')', '\n'])
        };
        if is_elsewhere || !log.match_indices(old).all(is_location) {
            return None;
        }
        *log = log.replace(old, new);
    }
    Some(result)
}

/// Whether text holds a symbol that the compiler made unique with the name of its file.
fn has_internal_symbol(text: &[u8], name: &str) -> bool {
    let mangled = format!("_{}_{}", name.len(), name.replace(['.', '-'], "_"));
    ["_INTERNAL_", "_GLOBAL__N_", &mangled].iter().any(|part| contains(text, part))
}
