//! Gives a program that failed what nvcc would have given it.
//!
//! nvcc includes a dozen host headers in every file. Including their stand-ins up front would break the
//! programs that were written for NVRTC and declare those names themselves, and would slow every compile.

use std::collections::BTreeSet;

use rtc_core::{Failure, Log, NvrtcOptions, diagnostics::Severity};

use crate::frontend::headers::{Snapshot, mentions_word, standard};

/// The stand-ins for what is visible at global scope, and in `std`, with no include.
const GLOBAL_HEADERS: &[&str] = &[
    "stdint.h",
    "limits.h",
    "float.h",
    "stddef.h",
    "sys/types.h",
    "math.h",
    "stdlib.h",
    "stdio.h",
    "string.h",
    "time.h",
    "rtc/host_runtime.h",
];
const STD_HEADERS: &[&str] = &[
    "cstddef",
    "cstdint",
    "math.h",
    "cstdlib",
    "cstdio",
    "cstring",
    "type_traits",
    "limits",
    "utility",
    "algorithm",
    "iterator",
    "iosfwd",
    "memory",
];

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
enum Repair {
    Include(&'static str),
    /// The program declares this integer type itself, and differently.
    OwnType(String),
    Int128,
    /// The program tells `int64_t` from `long long`.
    LongInt64,
}

#[derive(Default)]
pub(super) struct Repairs(BTreeSet<Repair>);

impl Repairs {
    /// Adds the repairs that the errors clearly call for, and says whether any is new.
    pub(super) fn learn(&mut self, failure: &Failure, snapshot: &Snapshot) -> bool {
        let (known, uses_thrust) = (self.0.len(), snapshot.has_read("/thrust/"));
        for error in failure.diagnostics().iter().filter(|diagnostic| diagnostic.severity == Severity::Error)
        {
            let is_in = |folder| error.file.as_deref().is_some_and(|file| file.contains(folder));
            if is_in("/thrust/") || uses_thrust && is_in("/cub/device/") {
                self.0.insert(Repair::Include("rtc/thrust.h"));
            }
            self.0.extend(repair_for(&error.message));
        }
        self.0.len() > known
    }

    /// Adds a repair that may be beside the point, so that its own errors are not worth reporting.
    pub(super) fn guess(&mut self, failure: &Failure) -> bool {
        let is_about_int64 = ["int64_t", "long long", "has already been defined"]
            .iter()
            .any(|name| failure.log.contains(name));
        is_about_int64 && self.0.insert(Repair::LongInt64)
    }

    pub(super) fn apply(&self, options: &NvrtcOptions) -> NvrtcOptions {
        // Ours go before the user's forced includes, which may need them.
        let is_forced = |name: &str| name == "--pre-include";
        let forced =
            options.flags().iter().filter(|flag| is_forced(flag.name())).filter_map(|flag| flag.value());
        let repaired =
            self.0.iter().fold(options.clone().retain(|flag| !is_forced(flag.name())), |options, repair| {
                match repair {
                    Repair::Include(name) => options.pre_include(format!("{}/{name}", standard::FOLDER)),
                    Repair::OwnType(name) => options.define(&format!("__RTC_OWN_{name}"), 1),
                    Repair::Int128 => options.int128(true),
                    Repair::LongInt64 => options.define("__RTC_LONG_INT64", 1),
                }
            });
        forced.fold(repaired, NvrtcOptions::pre_include)
    }
}

fn repair_for(message: &str) -> Option<Repair> {
    let quoted_after = |start: &str| message.strip_prefix(start)?.split('"').nth(1);
    let declares = |header: &str, name: &str| {
        standard::text(header).is_some_and(|text| mentions_word(text.as_bytes(), name))
    };
    let include = |headers: &[&'static str], name: &str| {
        headers.iter().find(|header| declares(header, name)).map(|header| Repair::Include(header))
    };
    if message.contains("128-bit integer")
        || message.contains("\"__int128")
        || message.contains("\"__uint128")
    {
        Some(Repair::Int128)
    } else if message.contains("explicitly marked as a __host__ function") {
        Some(Repair::Include("rtc/host_functions.h"))
    } else if let Some(name) =
        quoted_after("identifier ").or_else(|| quoted_after("the global scope has no "))
    {
        // A name from `std`, after `using namespace std`.
        include(GLOBAL_HEADERS, name).or_else(|| include(STD_HEADERS, name).filter(|_| name.len() > 5))
    } else if let Some(name) = quoted_after("namespace \"std\" has no ") {
        include(STD_HEADERS, name)
    } else if let Some(name) = quoted_after("invalid redeclaration of type name ") {
        declares("stdint.h", &format!("__RTC_OWN_{name}")).then(|| Repair::OwnType(name.to_owned()))
    } else if let Some(name) = quoted_after("more than one instance of overloaded function ") {
        declares("rtc/mixed_math.h", name).then_some(Repair::Include("rtc/mixed_math.h"))
    } else {
        None
    }
}
