//! Finds the parts of a program whose meaning could change, without an error, if a missing name were supplied.
//!
//! Such a name is withheld, and the program is told to include its header.

use std::{cell::OnceCell, collections::BTreeSet};

use rtc_core::NvrtcOptions;

use super::{questions, repair::Missing, uses};
use crate::frontend::{
    headers::{
        Snapshot, as_directives,
        supply::{self, Use},
    },
    text::{contains, words},
};

/// What the user's texts observe. Each search is made once, for all the names that a compile lacked.
pub(super) struct Observers<'a> {
    snapshot: &'a Snapshot<'a>,
    options: &'a NvrtcOptions,
    /// The missing functions of which a template asks whether a call is valid.
    asked_functions: Vec<&'a str>,
    /// The standard macros on which an `#if` depends.
    tested_macros: OnceCell<BTreeSet<String>>,
}

impl<'a> Observers<'a> {
    pub(super) fn of(missing: &[Missing<'a>], snapshot: &'a Snapshot<'a>, options: &'a NvrtcOptions) -> Self {
        let functions = missing.iter().filter(|missing| adds_function(missing, snapshot));
        let names: Vec<_> = functions.map(|function| function.name).collect();
        let asked_functions = functions_asked_about(snapshot, options, &names);
        Self { snapshot, options, asked_functions, tested_macros: OnceCell::new() }
    }

    pub(super) fn could_notice(&self, missing: &Missing) -> bool {
        let Self { snapshot, options, .. } = self;
        // A template could find that a call has become valid.
        if adds_function(missing, snapshot) && self.asked_functions.contains(&missing.name) {
            return true;
        }
        // A call of a global function could reach one from `std`.
        if missing.supply.overloads_global && snapshot.any_user_text(options, opens_std) {
            return true;
        }
        // An `#if` could change its outcome.
        if missing.supply.reads_libcudacxx {
            // Which standard macros it defines depends on its release, but `M_PI` and its like are never among them.
            return self.tested_macros().iter().any(|name| !name.starts_with("M_"));
        }
        missing.supply.macros().into_iter().any(|name| self.tested_macros().contains(name))
    }

    fn tested_macros(&self) -> &BTreeSet<String> {
        self.tested_macros.get_or_init(|| {
            with_texts(self.snapshot, self.options, |texts| {
                let words = uses::words_in_conditions(texts).into_iter().flat_map(str::from_utf8);
                words.filter(|word| supply::is_standard_macro(word)).map(String::from).collect()
            })
        })
    }
}

/// A macro of the toolkit's on which the program and the supplied headers would disagree, since those come first:
/// the program defines it and they test it, or the other way round. It takes a compile with them to tell.
pub(super) fn macro_out_of_order(snapshot: &Snapshot, options: &NvrtcOptions) -> Option<String> {
    let supplied = snapshot.read_by_supply();
    if supplied.is_empty() {
        return None;
    }
    let supplied: Vec<_> = supplied.iter().map(|file| &*file.text).collect();
    snapshot.with_user_texts(options, |own| {
        let defined_by_program = toolkit_macros(uses::defined_or_undefined(own));
        let tested_by_program = toolkit_macros(uses::words_in_conditions(own));
        // Most programs name none, and are spared the search of libcu++.
        let setting = (!defined_by_program.is_empty())
            .then(|| toolkit_macros(uses::words_in_conditions(&supplied)))
            .and_then(|tested| defined_by_program.intersection(&tested).next().copied());
        let test = (!tested_by_program.is_empty())
            .then(|| toolkit_macros(uses::defined_or_undefined(&supplied)))
            .and_then(|defined| tested_by_program.intersection(&defined).next().copied());
        setting.or(test).map(String::from)
    })
}

/// Those of the words that configure or describe the toolkit's libraries. Their headers also name others, such as
/// `__host__`, but only to stand in for a compiler that lacks them.
fn toolkit_macros<'t>(words: impl IntoIterator<Item = &'t [u8]>) -> BTreeSet<&'t str> {
    const STARTS: [&str; 8] = ["CCCL_", "cccl_", "LIBCUDACXX_", "CUB_", "THRUST_", "CUDA_", "NV_", "NDEBUG"];
    let is_toolkits =
        |word: &&str| STARTS.iter().any(|start| word.trim_start_matches('_').starts_with(start));
    let words = words.into_iter().flat_map(str::from_utf8);
    words.filter(is_toolkits).filter(|word| !word.starts_with("__CUDA_ARCH")).collect()
}

/// Whether a text has `using namespace std`, in any spelling.
fn opens_std(text: &[u8]) -> bool {
    contains(text, "using")
        && Vec::from_iter(words(text))
            .array_windows()
            .any(|next| *next == [&b"using"[..], b"namespace", b"std"])
}

fn adds_function(missing: &Missing, snapshot: &Snapshot) -> bool {
    match missing.usage {
        Use::Global => supply::is_standard_function(missing.name),
        // After <math.h>, a template that asks about the function has its overloads in any case.
        Use::MixedMath => !snapshot.has_read_standard("math.h"),
        Use::Macro | Use::InStd | Use::EarlyInteger => false,
    }
}

/// Those of `functions` that a template in the user's texts [asks about](questions).
pub(super) fn functions_asked_about<'f>(
    snapshot: &Snapshot,
    options: &NvrtcOptions,
    functions: &[&'f str],
) -> Vec<&'f str> {
    with_texts(snapshot, options, |texts| questions::functions_asked_about(texts, functions))
}

/// Reads all of the user's texts, and each `-D` as the directive that it stands for.
pub(super) fn with_texts<T>(
    snapshot: &Snapshot,
    options: &NvrtcOptions,
    read: impl FnOnce(&[&[u8]]) -> T,
) -> T {
    let definitions: Vec<_> = as_directives(options.flags()).collect();
    snapshot.with_user_texts(options, |texts| {
        read(&Vec::from_iter(texts.iter().copied().chain(definitions.iter().map(Vec::as_slice))))
    })
}
