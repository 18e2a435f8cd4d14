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
    text::contains,
};

/// What the user's texts observe. Each search is made once, for all the names that a compile lacked.
pub(super) struct Observers<'a> {
    snapshot: &'a Snapshot<'a>,
    options: &'a NvrtcOptions,
    /// The missing functions of which a template asks whether a call is valid.
    asked_functions: Vec<&'a str>,
    /// The macros of the standard or of libcu++ on which an `#if` depends.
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
        if missing.supply.overloads_global
            && snapshot.any_user_text(options, |text| contains(text, b"using namespace std"))
        {
            return true;
        }
        // An `#if` could change its outcome.
        if missing.supply.reads_libcudacxx {
            let has_libcudacxx = snapshot.has_read("/cuda/std/");
            // Which standard macros it defines depends on its release, but `M_PI` and its like are never among them.
            let could_be_new = |name: &str| {
                if is_libcudacxx_macro(name) { !has_libcudacxx } else { !name.starts_with("M_") }
            };
            return self.tested_macros().iter().any(|name| could_be_new(name));
        }
        missing.supply.macros().into_iter().any(|name| self.tested_macros().contains(name))
    }

    fn tested_macros(&self) -> &BTreeSet<String> {
        self.tested_macros.get_or_init(|| {
            with_texts(self.snapshot, self.options, |texts| {
                let words = uses::words_in_conditions(texts).into_iter().flat_map(str::from_utf8);
                words
                    .filter(|word| supply::is_standard_macro(word) || is_libcudacxx_macro(word))
                    .map(String::from)
                    .collect()
            })
        })
    }
}

fn is_libcudacxx_macro(name: &str) -> bool {
    let name = name.trim_start_matches('_');
    ["CCCL_", "cccl_", "LIBCUDACXX_", "NV_IF_", "NV_TARGET_"].iter().any(|start| name.starts_with(start))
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
fn with_texts<T>(snapshot: &Snapshot, options: &NvrtcOptions, read: impl FnOnce(&[&[u8]]) -> T) -> T {
    let definitions: Vec<_> = as_directives(options.flags()).collect();
    snapshot.with_user_texts(options, |texts| {
        read(&Vec::from_iter(texts.iter().copied().chain(definitions.iter().map(Vec::as_slice))))
    })
}
