//! Refuses a program that compiled only because rtc's standard headers stand on libcu++.
//!
//! libcu++ declares `uint32_t`, `__half` and more, which the host's `<type_traits>` does not. Those names cannot be kept
//! out of sight, since a later include may need them. So a program that mentions one, and includes nothing that would
//! bring it under nvcc, is compiled once more with the name hidden. That compile decides whether it was really used.

use std::collections::BTreeSet;

use rtc_core::{
    CudaProgram, Error, Failure, Library, Log, NvrtcOptions,
    diagnostics::{Diagnostic, Severity},
    options::Flag,
};

use super::{
    Session, observers,
    repair::{self, Repairs},
};
use crate::frontend::{
    headers::{
        Implied, ToolkitName, standard,
        supply::{self, HIDDEN_PREFIX, Use},
    },
    lexer::{self, Lines, Token},
    text::file_name,
};

/// A name, and whether it is mentioned as a global one or as one of `std`.
type Mention = (Use, String);

impl Session<'_> {
    /// Fails with the errors that the program would have under nvcc for lack of such names.
    pub(super) fn refuse_leaked_names(
        &self,
        program: &CudaProgram,
        options: &NvrtcOptions,
        repairs: &Repairs,
    ) -> rtc_core::Result<()> {
        let suspects = self.suspects(program, options);
        if suspects.is_empty() {
            return Ok(());
        }
        // The standard headers come first, because they need the names themselves.
        let mut headers = self.snapshot.public_standard_headers();
        headers.extend(BTreeSet::from_iter(suspects.iter().map(|(_, name)| supply::hiding_header(name))));
        let hiding = repair::include_first(options, headers.iter().map(String::as_str));
        let log = match self.compile(program, &repairs.apply(&hiding)) {
            Err(Error::Compile(failure)) => failure.log.replace(HIDDEN_PREFIX, ""),
            other => return other.map(drop),
        };
        let failure_with = |log| Failure::new(program.name(), Library::Nvrtc, log);
        // Any other error comes from the hiding itself.
        let shows_use = |message: &&str| {
            failure_with(message.to_string()).diagnostics().first().is_some_and(|error| {
                self.is_users_error(error) && suspects.iter().any(|suspect| is_lack_of(suspect, error))
            })
        };
        let log: String = log.split_inclusive("\n\n").filter(shows_use).collect();
        if log.is_empty() { Ok(()) } else { Err(failure_with(log).into()) }
    }

    /// The names that the user's texts mention without declaring them, and that nvcc would not show.
    fn suspects(&self, program: &CudaProgram, options: &NvrtcOptions) -> BTreeSet<Mention> {
        // The second test spares the large trees of headers that use libcu++ themselves.
        if !self.snapshot.has_read_standard(standard::LIBCUDACXX)
            || self.snapshot.any_user_text(options, |text| Implied::Cccl.is_brought_by(text))
        {
            return BTreeSet::new();
        }
        let Survey { mut mentioned, declared, mut included, has_computed_include } =
            observers::with_texts(&self.snapshot, options, Survey::of);
        included.extend(options.flags().iter().filter_map(Flag::pre_include).map(Vec::from));
        if has_computed_include || !self.knows_all(&included, program) {
            return BTreeSet::new();
        }
        let is_brought = |implied: Implied| included.iter().any(|name| implied.is_brought_by_header(name));
        mentioned.retain(|mention| {
            !declared.contains(&mention.1)
                && condition_of(mention).is_some_and(|implied| !is_brought(implied))
        });
        mentioned
    }

    /// Whether it is known what each of these headers brings under nvcc: it is listed, or its text was read.
    fn knows_all(&self, included: &BTreeSet<Vec<u8>>, program: &CudaProgram) -> bool {
        let on_disk = self.snapshot.user_headers_by_root();
        let paths = on_disk.iter().map(|header| &*header.path).chain(program.headers().map(|(name, _)| name));
        let own_names: BTreeSet<_> = paths.map(|path| file_name(path.as_bytes())).collect();
        included.iter().all(|name| Implied::knows_header(name) || own_names.contains(file_name(name)))
    }

    fn is_users_error(&self, error: &Diagnostic) -> bool {
        let toolkit_dirs = self.roots.list.iter().filter(|root| root.is_toolkit).map(|root| root.logged());
        let mut system_dirs = toolkit_dirs.chain([standard::FOLDER.into()]);
        error.severity == Severity::Error
            && error.file.as_deref().is_some_and(|file| !system_dirs.any(|dir| file.starts_with(&*dir)))
    }
}

/// What makes nvcc show a name. `None` if it is none of those that can leak.
fn condition_of((usage, name): &Mention) -> Option<Implied> {
    match ToolkitName::of(name) {
        Some(known) if *usage == Use::Global => Some(known.implied),
        _ => Some(usage.supply(name)?.implied(name)).filter(|implied| *implied != Implied::Always),
    }
}

fn is_lack_of((usage, name): &Mention, error: &Diagnostic) -> bool {
    match repair::lacked_name(error) {
        Some((usages, lacked)) => usages[0] == *usage && lacked == name,
        // The errors about an incomplete type or a namespace need not name it.
        None if name == supply::DECLARED_WITH_HALF => error.message.contains("complete "),
        None => is_namespace(name.as_bytes()) && error.message.ends_with(" namespace name"),
    }
}

fn is_namespace(word: Token) -> bool {
    matches!(word, b"cuda" | b"nv")
}

/// What some texts say, in all branches of their conditions.
#[derive(Default)]
struct Survey {
    /// The names of `std`, and those global names that can leak.
    mentioned: BTreeSet<Mention>,
    /// Those of them that are plainly the user's own.
    declared: BTreeSet<String>,
    included: BTreeSet<Vec<u8>>,
    /// A macro names a header.
    has_computed_include: bool,
}

impl Survey {
    fn of(texts: &[&[u8]]) -> Self {
        let mut survey = Self::default();
        for text in texts {
            survey.read(text);
        }
        survey
    }

    fn read(&mut self, text: &[u8]) {
        let mut lines = Lines::new(text);
        while let Some(line) = lines.next_line() {
            if let Some([b"include" | b"include_next", name @ ..]) = lexer::directive(line) {
                match lexer::header_name(name) {
                    Some(name) => _ = self.included.insert(name.path),
                    None => self.has_computed_include = true,
                }
                continue;
            }
            for (at, word) in line.iter().enumerate() {
                if let [b'a'..=b'z' | b'A'..=b'Z' | b'_', ..] = word
                    && let Ok(name) = str::from_utf8(word)
                {
                    self.read_name(&line[..at], name, &line[at + 1..]);
                }
            }
        }
    }

    fn read_name(&mut self, before: &[Token], name: &str, after: &[Token]) {
        let is_opened = matches!(before, [.., b"using", b"namespace"]);
        match before {
            [.., b"std", b":", b":"] => _ = self.mentioned.insert((Use::InStd, name.to_owned())),
            [.., b"."] | [.., b"-", b">"] => {}
            _ if ToolkitName::of(name).is_none() && !supply::is_of_stdint_or_float(name) => {}
            _ if !is_opened && is_declaration(before, after) => _ = self.declared.insert(name.to_owned()),
            _ if is_namespace(name.as_bytes()) && !is_opened && !matches!(after, [b":", b":", ..]) => {}
            _ => _ = self.mentioned.insert((Use::Global, name.to_owned())),
        }
    }
}

/// Whether the name between these tokens is being declared. One that this misses costs only the further compile.
fn is_declaration(before: &[Token], after: &[Token]) -> bool {
    const INTRODUCERS: &str = "auto bool char class define double float int long namespace short signed size_t \
        struct unsigned using";
    let is_assigned = matches!(after, [b"=", ..]) && !matches!(after, [_, b"=", ..]);
    is_assigned
        || before.last().is_some_and(|word| INTRODUCERS.split(' ').any(|known| known.as_bytes() == *word))
}

/// The survey of a text, for the fuzzer.
#[cfg(fuzzing)]
pub(super) fn scan_for_fuzzer(text: &[u8]) {
    Survey::of(&[text]);
}
