//! Gives a program that failed the names that nvcc would have shown it, each alone.
//!
//! nvcc includes a dozen host headers in every file. Including ours up front would break the programs that
//! were written for NVRTC and declare those names themselves, and would slow every compile.

use std::collections::{BTreeMap, BTreeSet};

use rtc_core::{
    CudaProgram, Failure, Log, NvrtcOptions,
    diagnostics::{Diagnostic, Severity},
    options::Flag,
};

use super::{
    observers::{self, Observers},
    pause, uses,
};
use crate::frontend::{
    headers::{
        IncludeRoots, Integers, Snapshot, standard,
        supply::{self, Supply, Use},
    },
    text::{contains, mentions_word},
};

/// The header that selects Thrust's sequential back end.
const THRUST: &str = "rtc/thrust.h";

/// What a program gets before its first line.
pub(super) struct Repairs {
    /// The headers that supply names.
    headers: BTreeSet<String>,
    /// Those of them that read the toolkit's headers, each with the name by which a program can include it itself.
    reading_toolkit: BTreeMap<String, &'static str>,
    /// Why those were taken back, if they were.
    withdrawal: Option<String>,
    /// Whose integers the toolkit's headers declare, whatever the order of the includes.
    integers: Option<Integers>,
    /// What the first compile showed, before any repair could change it.
    first: Option<FirstCompile>,
    /// A math function whose further overload was needed, and withheld because a template would notice it.
    withheld_overload: Option<String>,
}

#[derive(Clone, Copy)]
struct FirstCompile {
    integers: Option<Integers>,
    /// libcu++ declared the integers, in NVRTC's way.
    has_libcudacxx_integers: bool,
}

/// A standard name that a program lacks.
pub(super) struct Missing<'a> {
    pub(super) usage: Use,
    pub(super) name: &'a str,
    pub(super) supply: Supply,
}

impl<'a> Missing<'a> {
    fn new(usage: Use, name: &'a str) -> Option<Self> {
        Some(Self { usage, name, supply: usage.supply(name)? })
    }

    fn first_of((usages, name): (&[Use], &'a str)) -> Option<Self> {
        usages.iter().find_map(|&usage| Self::new(usage, name))
    }
}

/// Whether the first compile should give libcu++ the host's `int64_t`.
///
/// A program that includes libcu++ and then <cstdint> fails without that, and would get it in a second compile.
/// Starting with it gives the same result, and lets the job use a paused compiler, which a second compile cannot.
/// `abridged` holds at least the source's directives, and spares a large source the search.
pub(super) fn needs_host_integers(program: &CudaProgram, abridged: &[u8], roots: &IncludeRoots) -> bool {
    const NAMES: &[&str] = &["cstdint", "stdint.h"];
    let is_users = |name: &&str| {
        let mut folders = roots.list.iter().filter(|root| !root.is_toolkit);
        program.headers().any(|(own, _)| own == *name)
            || folders.any(|root| crate::sys::path_from_bytes(&root.absolute).join(name).exists())
    };
    contains(abridged, "stdint")
        && pause::includes_later(program.source(), NAMES)
        && !NAMES.iter().any(is_users)
}

/// The options of a program's first compile.
pub(super) fn first_options(options: &NvrtcOptions, needs_host_integers: bool) -> NvrtcOptions {
    if needs_host_integers { Repairs::new(true).apply(options) } else { options.clone() }
}

impl Repairs {
    pub(super) fn new(needs_host_integers: bool) -> Self {
        Self {
            headers: BTreeSet::new(),
            reading_toolkit: BTreeMap::new(),
            withdrawal: None,
            integers: needs_host_integers.then_some(Integers::Host),
            first: None,
            withheld_overload: None,
        }
    }

    /// Adds the repairs that a compile calls for, and says whether any is new. `failure` is `None` if it succeeded.
    pub(super) fn learn(
        &mut self,
        failure: Option<&Failure>,
        snapshot: &Snapshot,
        options: &NvrtcOptions,
    ) -> bool {
        if self.withdrawal.is_some() {
            return false;
        }
        if self.withdraw_if_noticed(snapshot, options) {
            return true;
        }
        let completes_math = self.complete_math(snapshot, options);
        failure.is_some_and(|failure| self.learn_from_errors(failure, snapshot, options)) || completes_math
    }

    /// Takes back the headers that read the toolkit's, if the program would need those to come later. The next compile
    /// is the last, and reports the names as missing.
    fn withdraw_if_noticed(&mut self, snapshot: &Snapshot, options: &NvrtcOptions) -> bool {
        let Some(name) = observers::macro_out_of_order(snapshot, options) else { return false };
        let withdrawn = std::mem::take(&mut self.reading_toolkit);
        self.headers.retain(|header| !withdrawn.contains_key(header));
        let includes: BTreeSet<_> = withdrawn.values().map(|header| format!("<{header}>")).collect();
        self.withdrawal = Some(format!(
            "include {}. rtc cannot put that before this program, which defines or tests the macro `{name}`",
            Vec::from_iter(includes).join(" and ")
        ));
        true
    }

    /// <math.h> leaves some overloads to be supplied after an error. A template that asks about one causes no error.
    fn complete_math(&mut self, snapshot: &Snapshot, options: &NvrtcOptions) -> bool {
        let known = self.headers.len();
        if snapshot.has_read_standard("math.h") {
            let asked =
                observers::functions_asked_about(snapshot, options, &Vec::from_iter(supply::rare_math()));
            self.headers.extend(asked.into_iter().map(|name| Use::MixedMath.header(name)));
        }
        self.headers.len() > known
    }

    fn learn_from_errors(&mut self, failure: &Failure, snapshot: &Snapshot, options: &NvrtcOptions) -> bool {
        let first = *self.first.get_or_insert_with(|| FirstCompile {
            integers: snapshot.integers(),
            has_libcudacxx_integers: snapshot.integers() == Some(Integers::Nvrtc)
                && snapshot.has_read("/cuda/std/cstdint"),
        });
        let diagnostics = failure.diagnostics();
        let errors = || diagnostics.iter().filter(|diagnostic| diagnostic.severity == Severity::Error);
        let redeclared: Vec<_> = errors().filter_map(|error| redeclared_integer(&error.message)).collect();
        if !redeclared.is_empty() && self.settle_integers(first, &redeclared, snapshot, options) {
            return true;
        }

        let known = self.headers.len();
        let uses_thrust = snapshot.has_read("/thrust/");
        let needs_thrusts_back_end = errors()
            .filter_map(|error| error.file.as_deref())
            .any(|file| file.contains("/thrust/") || uses_thrust && file.contains("/cub/device/"));
        if needs_thrusts_back_end {
            self.headers.insert(THRUST.to_owned());
            self.reading_toolkit.insert(THRUST.to_owned(), THRUST);
        }
        let distinct: BTreeSet<_> = errors().filter_map(lacked_name).collect();
        let missing = distinct
            .into_iter()
            .filter_map(Missing::first_of)
            .map(|name| in_best_form(name, first, snapshot, options));
        let shown_by_nvcc = Vec::from_iter(missing.filter(|Missing { name, supply, .. }| {
            snapshot.any_user_text(options, |text| supply.implied(name).is_brought_by(text))
        }));
        let observers = Observers::of(&shown_by_nvcc, snapshot, options);
        for missing in &shown_by_nvcc {
            if observers.could_notice(missing) {
                if missing.usage == Use::MixedMath {
                    self.withheld_overload = Some(missing.name.to_owned());
                }
                continue;
            }
            self.headers.insert(missing.usage.header(missing.name));
            if missing.supply.reads_libcudacxx {
                self.reading_toolkit.insert(missing.usage.header(missing.name), missing.supply.header);
                if first.integers == Some(Integers::Nvrtc) {
                    self.integers.get_or_insert(Integers::Nvrtc);
                }
            }
        }
        self.headers.len() > known
    }

    /// Makes the toolkit's headers agree with the program, which has declared an integer type in another way.
    /// Says whether that is a change. The program's own declarations, and those of <stdint.h>, never change.
    fn settle_integers(
        &mut self,
        first: FirstCompile,
        redeclared: &[&str],
        snapshot: &Snapshot,
        options: &NvrtcOptions,
    ) -> bool {
        // nvcc always has the host's `int64_t`, so only a program meant for NVRTC can have another.
        let is_valid_somewhere = !redeclared.contains(&"int64_t")
            || snapshot.any_user_text(options, |text| mentions_word(text, "__CUDACC_RTC__"));
        let wanted = match first.integers {
            Some(Integers::Nvrtc) => Integers::Host,
            _ if self.integers.is_none() && is_valid_somewhere => Integers::Nvrtc,
            _ => return false,
        };
        self.integers.replace(wanted) != Some(wanted)
    }

    pub(super) fn hints(&self) -> impl Iterator<Item = String> {
        let of_overload = self.withheld_overload.iter().map(|name| {
            format!("if `{name}` is called with integers or with numbers of mixed types, include <cmath>")
        });
        self.withdrawal.clone().into_iter().chain(of_overload)
    }

    pub(super) fn apply(&self, options: &NvrtcOptions) -> NvrtcOptions {
        let end = (!self.reading_toolkit.is_empty()).then_some(standard::END_OF_SUPPLY);
        let headers = self.headers.iter().map(String::as_str).chain(end);
        match self.integers {
            Some(Integers::Host) => {
                include_first(options, [standard::HOST_INTEGERS].into_iter().chain(headers))
            }
            Some(Integers::Nvrtc) => include_first(options, headers).define("__RTC_NVRTC_INTEGERS", 1),
            None => include_first(options, headers),
        }
    }
}

/// Puts standard headers before the user's forced includes, which may need them.
pub(super) fn include_first<'a>(
    options: &NvrtcOptions,
    headers: impl Iterator<Item = &'a str>,
) -> NvrtcOptions {
    let mut changed = options.clone().retain(|flag| flag.pre_include().is_none());
    for header in headers {
        changed = changed.pre_include(format!("{}/{header}", standard::FOLDER));
    }
    options.flags().iter().filter_map(Flag::pre_include).fold(changed, NvrtcOptions::pre_include)
}

/// Some global names must be supplied in another way than the usual one.
fn in_best_form<'a>(
    missing: Missing<'a>,
    first: FirstCompile,
    snapshot: &Snapshot,
    options: &NvrtcOptions,
) -> Missing<'a> {
    let name = missing.name;
    let other = if missing.usage != Use::Global {
        None
    } else if first.has_libcudacxx_integers && is_disputed_integer(name) && !name.starts_with("u_") {
        // The host's type would make libcu++'s change, wherever the program uses that.
        Missing::new(Use::EarlyInteger, name)
    } else {
        let needs_macro = |text: &[u8]| uses::tells_variable_from_macro(text, name);
        Missing::new(Use::Macro, name).filter(|_| snapshot.any_user_text(options, needs_macro))
    };
    other.unwrap_or(missing)
}

fn quoted_after<'a>(message: &'a str, start: &str) -> Option<&'a str> {
    message.strip_prefix(start)?.split('"').nth(1)
}

/// The integer type, of those in which NVRTC and the host differ, that an error finds declared in two ways.
pub(super) fn redeclared_integer(message: &str) -> Option<&str> {
    let name = quoted_after(message, "invalid redeclaration of type name ")?;
    (is_disputed_integer(name) || name == "time_t").then_some(name)
}

/// Whether NVRTC and the host differ in this type of <stdint.h>.
fn is_disputed_integer(name: &str) -> bool {
    name.contains("int")
        && ["64_t", "ptr_t", "max_t", "fast16_t", "fast32_t"].iter().any(|end| name.ends_with(end))
}

/// The standard name whose absence an error reports.
pub(super) fn missing_name(error: &Diagnostic) -> Option<Missing<'_>> {
    Missing::first_of(lacked_name(error)?)
}

/// The name that an error lacks, standard or not, with the ways in which it may be meant.
pub(super) fn lacked_name(error: &Diagnostic) -> Option<(&[Use], &str)> {
    let message = &error.message;
    Some(if let Some(name) = quoted_after(message, "identifier ") {
        // After `using namespace std` it may be a name from there. A short one is more likely the user's own.
        (if name.len() > 5 { &[Use::Global, Use::InStd] } else { &[Use::Global] }, name)
    } else if let Some(name) = quoted_after(message, "the global scope has no ") {
        (&[Use::Global], name)
    } else if let Some(name) = error.missing_from_std().or(message.strip_suffix(" is not a template")) {
        (&[Use::InStd], name)
    } else {
        let name = quoted_after(message, "more than one instance of overloaded function ")?;
        (&[Use::MixedMath], name.trim_start_matches("std::"))
    })
}
