//! C++ names: building name expressions, comparing them and reading symbols.

use std::{borrow::Cow, fmt};

use cpp_demangle::{DemangleOptions, Symbol};

/// A Rust type that has a counterpart in CUDA C++.
pub trait CppType {
    /// How C++ spells it.
    fn cpp_name() -> Cow<'static, str>;
}

/// A Rust constant that can be a template argument.
pub trait TemplateValue {
    /// How C++ spells it.
    fn cpp_literal(&self) -> String;
}

macro_rules! cpp_types {
    ($($rust:ty => $cpp:expr,)*) => {$(
        impl CppType for $rust {
            fn cpp_name() -> Cow<'static, str> {
                Cow::Borrowed($cpp)
            }
        }
    )*};
}

/// Device code follows the host, and on Windows `long` has 32 bits.
const LONG_HOLDS_POINTER: bool = size_of::<std::ffi::c_long>() == size_of::<usize>();

// The fixed-width names need a header, so these are the types behind them in device code.
cpp_types! {
    bool => "bool", f32 => "float", f64 => "double",
    i8 => "signed char", i16 => "short", i32 => "int", i64 => "long long",
    isize => if LONG_HOLDS_POINTER { "long" } else { "long long" },
    u8 => "unsigned char", u16 => "unsigned short", u32 => "unsigned int",
    u64 => "unsigned long long",
    usize => if LONG_HOLDS_POINTER { "unsigned long" } else { "unsigned long long" },
}

#[cfg(feature = "half")]
cpp_types! { half::f16 => "__half", half::bf16 => "__nv_bfloat16", }

impl<T: CppType> CppType for *mut T {
    fn cpp_name() -> Cow<'static, str> {
        format!("{}*", T::cpp_name()).into()
    }
}

impl<T: CppType> CppType for *const T {
    fn cpp_name() -> Cow<'static, str> {
        format!("{} const*", T::cpp_name()).into()
    }
}

macro_rules! template_values {
    ($($rust:ty),*) => {$(
        impl TemplateValue for $rust {
            fn cpp_literal(&self) -> String {
                integer_literal(*self as i128)
            }
        }
    )*};
}

template_values!(i8, i16, i32, i64, isize, u8, u16, u32, u64, usize);

fn integer_literal(value: i128) -> String {
    match value {
        // C++ reads a minus sign and a literal that fits no signed type.
        _ if value == i128::from(i64::MIN) => format!("({} - 1)", value + 1),
        _ if value > i128::from(i64::MAX) => format!("{value}ull"),
        _ => value.to_string(),
    }
}

impl TemplateValue for bool {
    fn cpp_literal(&self) -> String {
        self.to_string()
    }
}

/// Builds the name expression of a template's instance from Rust types and constants.
///
/// ```
/// let fill = rtc_core::Template::new("fill").ty::<f32>().value(4);
/// assert_eq!(fill.to_string(), "fill<float, 4>");
/// ```
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Template {
    name: String,
    arguments: Vec<String>,
}

impl Template {
    /// The template `name`, which may be qualified, with no arguments yet.
    pub fn new(name: impl Into<String>) -> Self {
        Self { name: name.into(), arguments: Vec::new() }
    }

    /// Adds a type.
    pub fn ty<T: CppType>(self) -> Self {
        self.argument(T::cpp_name())
    }

    /// Adds a constant.
    pub fn value(self, value: impl TemplateValue) -> Self {
        self.argument(value.cpp_literal())
    }

    /// Adds an argument in C++'s own words, or another template's instance.
    pub fn argument(mut self, cpp: impl Into<String>) -> Self {
        self.arguments.push(cpp.into());
        self
    }
}

impl fmt::Display for Template {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}<{}>", self.name, self.arguments.join(", "))
    }
}

impl From<Template> for String {
    fn from(template: Template) -> Self {
        template.to_string()
    }
}

impl From<&Template> for String {
    fn from(template: &Template) -> Self {
        template.to_string()
    }
}

/// The C++ declaration behind a symbol, or the symbol itself if it is not mangled.
pub fn demangle(symbol: &str) -> Cow<'_, str> {
    demangle_with(symbol, DemangleOptions::new().no_return_type())
}

/// The qualified name and template arguments behind a symbol, without parameters.
pub(crate) fn demangle_name(symbol: &str) -> Cow<'_, str> {
    demangle_with(symbol, DemangleOptions::new().no_return_type().no_params().hide_expression_literal_types())
}

fn demangle_with(symbol: &str, options: DemangleOptions) -> Cow<'_, str> {
    // The demangler also takes bare type codes, and would turn a kernel named `f` into `float`.
    let parsed = symbol.starts_with("_Z").then(|| Symbol::new(symbol).ok()).flatten();
    let mut text = BoundedText(String::new());
    let is_whole = parsed.is_some_and(|parsed| parsed.structured_demangle(&mut text, &options).is_ok());
    if is_whole { text.0.into() } else { symbol.into() }
}

/// Back references let a symbol of 300 bytes stand for a name of gigabytes. One that long stays mangled.
struct BoundedText(String);

impl fmt::Write for BoundedText {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        const LONGEST: usize = 256 << 10;
        self.0.push_str(text);
        if self.0.len() <= LONGEST { Ok(()) } else { Err(fmt::Error) }
    }
}

pub(crate) fn is_word_char(c: char) -> bool {
    c.is_alphanumeric() || c == '_' || c == '$'
}

/// An expression without the spaces that C++ does not need, and without a leading `&` or `::`.
pub(crate) fn normalise(expression: &str) -> String {
    let mut normal = String::with_capacity(expression.len());
    for piece in expression.trim_start_matches(['&', ':', ' ']).split_whitespace() {
        if normal.ends_with(is_word_char) && piece.starts_with(is_word_char) {
            normal.push(' ');
        }
        normal.push_str(piece);
    }
    normal
}

/// Says that `wanted` is not among `known`, and lists those, the closest first.
pub(crate) fn not_found<'a>(what: &str, wanted: &str, known: impl Iterator<Item = Cow<'a, str>>) -> String {
    const SHOWN: usize = 12;
    let mut known: Vec<_> = known.map(|name| (strsim::damerau_levenshtein(wanted, &name), name)).collect();
    known.sort();
    let shown: Vec<_> = known.iter().take(SHOWN).map(|(_, name)| format!("`{name}`")).collect();
    let others = match known.len() {
        0 => "there are none".to_owned(),
        count if count > SHOWN => format!("the closest of {count} are {}", shown.join(", ")),
        _ => format!("there are {}", shown.join(", ")),
    };
    format!("no {what} `{wanted}`; {others}")
}
