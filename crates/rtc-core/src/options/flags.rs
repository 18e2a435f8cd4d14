//! The list of flags behind every options type, and the macro that writes their methods.

use std::{ffi::CString, fmt, path::Path};

use serde::{Deserialize, Serialize};

use crate::{Error, Library, Result, Version, names::is_word_char};

/// One option as a library receives it: `name` or `name=value`.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Flag {
    name: String,
    value: Option<String>,
    since: Option<Version>,
}

impl Flag {
    pub(super) fn new(name: &str, value: Option<String>) -> Self {
        Self { name: name.to_owned(), value, since: None }
    }

    pub(super) fn with(name: &str, value: impl fmt::Display) -> Self {
        Self::new(name, Some(value.to_string()))
    }

    pub(super) fn since(self, major: u32, minor: u32) -> Self {
        Self { since: Some(Version::new(major, minor)), ..self }
    }

    /// Its name with the dashes. Raw options that this crate knows are renamed to their long form.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Its value, if it has one.
    pub fn value(&self) -> Option<&str> {
        self.value.as_deref()
    }
}

impl fmt::Display for Flag {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.name)?;
        self.value.iter().try_for_each(|value| write!(f, "={value}"))
    }
}

/// One option as text, or a list of such options. The parameter only keeps the two apart, and is inferred.
pub trait RawOptions<const IS_LIST: bool> {
    /// The options.
    fn into_words(self) -> Vec<String>;
}

impl<List: IntoIterator<Item: Into<String>>> RawOptions<true> for List {
    fn into_words(self) -> Vec<String> {
        self.into_iter().map(Into::into).collect()
    }
}

impl<One: AsRef<str>> RawOptions<false> for One {
    fn into_words(self) -> Vec<String> {
        vec![self.as_ref().to_owned()]
    }
}

/// How one library's raw options are read.
pub(super) struct Syntax {
    /// Pairs of a short and a long name.
    pub(super) aliases: &'static [(&'static str, &'static str)],
    /// The long names that may be given several times.
    pub(super) repeatable: &'static [&'static str],
    /// The long names whose value is another tool's option, and so may begin with a dash.
    pub(super) forwarding: &'static [&'static str],
}

/// Flags in the order given, and the first mistake among them.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(super) struct Flags {
    pub(super) list: Vec<Flag>,
    mistake: Option<String>,
}

impl Flags {
    /// The libraries refuse most options that are given twice, so a later one replaces the earlier.
    pub(super) fn add(&mut self, mut flag: Flag, syntax: &Syntax) {
        if matches!(flag.name(), "--include-path" | "--pre-include") {
            flag.value = flag.value.map(crate::with_slashes);
        }
        if !syntax.repeatable.contains(&flag.name()) {
            self.remove(&flag.name);
        }
        self.list.push(flag);
    }

    pub(super) fn remove(&mut self, name: &str) {
        self.list.retain(|flag| flag.name != name);
    }

    pub(super) fn get(&self, name: &str) -> Option<&Flag> {
        self.list.iter().find(|flag| flag.name == name)
    }

    pub(super) fn refuse(&mut self, mistake: String) {
        self.mistake.get_or_insert(mistake);
    }

    /// Adds all of `later`.
    pub(super) fn extend(&mut self, later: Self, syntax: &Syntax) {
        self.mistake = self.mistake.take().or(later.mistake);
        for flag in later.list {
            self.add(flag, syntax);
        }
    }

    /// The option that defines a macro. A name or a value that no compiler would take whole is refused.
    pub(super) fn definition(&mut self, name: &str, value: &str) -> Flag {
        let (identifier, parameters) = name.split_at(name.find('(').unwrap_or(name.len()));
        let is_name =
            identifier.starts_with(|c: char| !c.is_numeric()) && identifier.chars().all(is_word_char);
        if !is_name || parameters.contains(['=', '\n']) {
            self.refuse(format!("`{name}` is not a macro's name"));
        } else if value.contains(['\n', '\r']) {
            self.refuse(format!(
                "the value of the macro {name} holds a line break, where the compiler would cut it"
            ));
        }
        Flag::with("--define-macro", format_args!("{name}={value}"))
    }

    /// The option `name` with a path, which is refused unless it is UTF-8.
    pub(super) fn path(&mut self, name: &str, path: &Path) -> Flag {
        if path.to_str().is_none() {
            self.refuse(format!("the path {} is not UTF-8", path.display()));
        }
        Flag::with(name, path.display())
    }

    /// Whether options for CUDA C++ ask for code that is to be linked.
    pub(super) fn is_relocatable(&self) -> bool {
        self.get("--device-c").is_some()
            || self.get("--dlink-time-opt").is_some()
            || self.get("--relocatable-device-code").is_some_and(|flag| flag.value() == Some("true"))
    }

    /// Joins each option with its value, so that none can swallow the next or be read as a file.
    pub(super) fn parse(&mut self, words: Vec<String>, syntax: &Syntax) -> Vec<Flag> {
        let long = |name: &str| {
            syntax.aliases.iter().find(|(short, _)| *short == name).map_or(name, |(_, long)| long).to_owned()
        };
        let mut flags = Vec::new();
        let mut words = words.into_iter().peekable();
        while let Some(word) = words.next() {
            if !word.starts_with('-') || word.trim_matches('-').is_empty() {
                self.refuse(format!("`{word}` is not an option"));
                continue;
            }
            // `-Idir`, `-I dir` and `-I=dir` are one option.
            let attached = word.split_at_checked(2).filter(|(name, rest)| {
                matches!(*name, "-I" | "-D" | "-U") && !rest.is_empty() && long(name) != *name
            });
            let (name, value) = match attached {
                Some((name, rest)) => (name, Some(rest.strip_prefix(['=', ' ']).unwrap_or(rest))),
                None => {
                    word.split_once(['=', ' ']).map_or((&*word, None), |(name, value)| (name, Some(value)))
                }
            };
            let name = long(name);
            let forwards = syntax.forwarding.contains(&&*name);
            let value =
                value.map(str::to_owned).or_else(|| words.next_if(|next| forwards || !next.starts_with('-')));
            flags.push(Flag { name, value, since: None });
        }
        flags
    }

    /// The arguments for `library` of CUDA `version`, after `leading`.
    pub(super) fn render(
        &self,
        leading: &[String],
        library: Library,
        version: Version,
        syntax: &Syntax,
    ) -> Result<Vec<CString>> {
        if let Some(mistake) = &self.mistake {
            return Err(Error::InvalidOption(mistake.clone()));
        }
        for flag in &self.list {
            if let Some(needs) = flag.since.filter(|&needs| version < needs) {
                return Err(Error::TooOld { library, feature: format!("`{flag}`"), needs, found: version });
            }
            check_survivable(flag, syntax)
                .map_err(|why| Error::InvalidOption(format!("the option `{flag}` {why}")))?;
        }
        let words = leading.iter().cloned().chain(self.list.iter().map(Flag::to_string));
        let nul = |_| Error::InvalidOption("an option holds a NUL byte".to_owned());
        words.map(|word| CString::new(word).map_err(nul)).collect()
    }
}

/// Refuses the options that make a library print, exit, abort or read files that nobody tracks.
fn check_survivable(flag: &Flag, syntax: &Syntax) -> Result<(), &'static str> {
    let forwards = syntax.forwarding.contains(&flag.name());
    if (forwards || syntax.repeatable.contains(&flag.name())) && flag.value().is_none_or(str::is_empty) {
        return Err("needs a value");
    }
    let forwarded = flag.value().filter(|_| forwards).into_iter().flat_map(|value| value.split([' ', ',']));
    for word in forwarded.chain([flag.name()]).filter(|word| word.starts_with('-')) {
        match word.trim_start_matches('-').split('=').next().unwrap_or_default() {
            "h" | "V" | "version" => return Err("would make the library print or exit"),
            name if name.starts_with("help") => return Err("would make the library print or exit"),
            "optf" | "options-file" => return Err("reads options from a file; give them directly"),
            _ => {}
        }
    }
    Ok(())
}

/// Writes one builder method for each row, and the methods that every options type has.
///
/// A row is `method = "flag";` for a switch or `method(Type) = "flag";` for a value, optionally with
/// `since (major, minor)`: the first CUDA release that accepts the option.
macro_rules! options {
    ($type:ident, $syntax:ident; $(
        $(#[$doc:meta])* $method:ident $(($value:ty))? = $name:literal $(since $since:tt)?;
    )*) => {
        impl $type {
            $(options!(@method $(#[$doc])* $method $(($value))? $name $($since)?);)*

            /// Adds one option, or a list of them, in the library's own spelling. In a list, an option and its
            /// value may be separate items.
            pub fn raw<const IS_LIST: bool>(mut self, options: impl $crate::options::RawOptions<IS_LIST>) -> Self {
                let flags = self.flags.parse(options.into_words(), &$syntax);
                flags.into_iter().fold(self, Self::add_raw)
            }

            /// The options that were set, in order, without the architecture.
            pub fn flags(&self) -> &[Flag] {
                &self.flags.list
            }

            fn add(mut self, flag: Flag) -> Self {
                self.flags.add(flag, &$syntax);
                self
            }
        }
    };
    (@method $(#[$doc:meta])* $method:ident ($value:ty) $name:literal $($since:tt)?) => {
        $(#[$doc])*
        #[doc = concat!("\n\n`", $name, "`")]
        pub fn $method(self, value: $value) -> Self {
            self.add(Flag::with($name, value) $(.since $since)?)
        }
    };
    (@method $(#[$doc:meta])* $method:ident $name:literal $($since:tt)?) => {
        $(#[$doc])*
        #[doc = concat!("\n\n`", $name, "`")]
        pub fn $method(mut self, on: bool) -> Self {
            self.flags.remove($name);
            if on { self.add(Flag::new($name, None) $(.since $since)?) } else { self }
        }
    };
}

/// Adds the architecture, for the types that have one. A raw `$name` replaces it.
macro_rules! with_arch {
    ($type:ident, $name:literal) => {
        impl $type {
            /// The library's defaults, for `arch`.
            pub fn new(arch: Arch) -> Self {
                Self { arch, flags: Flags::default() }
            }

            /// The same options for another target.
            pub fn with_arch(self, arch: Arch) -> Self {
                Self { arch, ..self }
            }

            /// The target.
            pub fn arch(&self) -> Arch {
                self.arch
            }

            fn add_raw(mut self, flag: Flag) -> Self {
                if flag.name() != $name {
                    return self.add(flag);
                }
                match flag.value().unwrap_or_default().parse() {
                    Ok(arch) => self.arch = arch,
                    Err(error) => self.flags.refuse(error.to_string()),
                }
                self
            }
        }
    };
}

pub(super) use {options, with_arch};
