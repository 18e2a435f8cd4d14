use std::{borrow::Cow, fmt};

use serde::{Deserialize, Serialize};

use crate::{Arch, Artifact, Error, Result, Version, compilation_output::LoweredName, names};

/// The contents of a cubin or of PTX.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Module {
    /// Its target.
    pub arch: Arch,
    /// The CUDA release that wrote it, where it says so.
    pub producer: Option<Version>,
    /// Its kernels, sorted by symbol.
    pub kernels: Vec<Kernel>,
    /// Its `__device__`, `__managed__` and `__constant__` variables, sorted by symbol.
    pub variables: Vec<Variable>,
    /// The symbols that it uses and that neither it nor the driver defines.
    pub unresolved: Vec<String>,
    /// The device functions that it defines, and whether each may be defined only once in a program.
    pub(crate) functions: Vec<(String, bool)>,
}

/// One `__global__` function.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Kernel {
    /// The name that the driver knows it by.
    pub symbol: String,
    /// Its parameters in order.
    pub params: Vec<Param>,
    /// What it uses. `None` in PTX, where that is not yet decided.
    pub resources: Option<Resources>,
    /// The most threads in a block, from `__launch_bounds__`.
    pub max_threads: Option<u32>,
    /// The blocks that are to fit on a multiprocessor, from `__launch_bounds__`. Only PTX records it.
    pub min_blocks: Option<u32>,
    /// The only block shape that it runs with.
    pub required_block: Option<[u32; 3]>,
    /// The only cluster shape that it runs with.
    pub required_cluster: Option<[u32; 3]>,
}

/// What a kernel's machine code uses.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Resources {
    /// Registers for each thread.
    pub registers: u32,
    /// Bytes of static shared memory for each block.
    pub shared_bytes: u64,
    /// Bytes of local memory for each thread: its stack, with any spilled registers.
    pub local_bytes: u64,
    /// Bytes of `__constant__` memory, which all kernels of the module share.
    pub constant_bytes: u64,
}

/// One parameter of a kernel.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Param {
    /// Its place among the parameters, in bytes.
    pub offset: u32,
    /// Its size in bytes.
    pub size: u32,
    /// What sort of value it is.
    pub kind: ParamKind,
    /// Its C++ type, where the mangled name tells.
    pub cpp_type: Option<String>,
}

impl Param {
    /// A parameter of which only the layout is known.
    pub fn opaque(offset: u32, size: u32) -> Self {
        Self { offset, size, kind: ParamKind::Unknown, cpp_type: None }
    }
}

/// What is known of a parameter's type.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ParamKind {
    /// A pointer or a reference.
    Pointer,
    /// An integer, a character, a `bool` or an enum.
    Integer,
    /// A `float` or a `double`.
    Float,
    /// One of the two: PTX declares both as `.u64`.
    PointerOrInteger,
    /// A struct by value, such as `__half` or `float4`.
    Struct,
    /// Only its size is known.
    Unknown,
}

impl fmt::Display for ParamKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Pointer => "pointer",
            Self::Integer => "integer",
            Self::Float => "float",
            Self::PointerOrInteger => "pointer or integer",
            Self::Struct => "struct",
            Self::Unknown => "value",
        })
    }
}

/// A variable that the host can reach.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Variable {
    /// The name that the driver knows it by.
    pub symbol: String,
    /// Where it lives.
    pub space: Space,
    /// Its size in bytes.
    pub size: u64,
}

/// Where a variable lives.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Space {
    /// `__device__`.
    Global,
    /// `__managed__`.
    Managed,
    /// `__constant__`.
    Constant,
}

impl Kernel {
    /// A kernel of which only the symbol and the parameters' layout are known. A mangled symbol adds their types.
    pub fn new(symbol: &str, params: Vec<Param>) -> Self {
        let mut kernel = Self { symbol: symbol.to_owned(), params, ..Self::default() };
        super::signature::learn_types(&mut kernel);
        kernel
    }

    /// Takes the parameters' types from a C++ declaration such as `void (*)(float const*, int)`, if it has
    /// as many. That is for `extern "C"` kernels, whose symbols do not tell.
    pub fn learn_types(&mut self, declaration: &str) {
        super::signature::learn_types_from(self, declaration);
    }

    /// Its C++ name with template arguments, such as `fill<float, 4>`.
    pub fn name(&self) -> Cow<'_, str> {
        names::demangle_name(&self.symbol)
    }

    /// Its C++ name with parameter types, where the symbol is mangled.
    pub fn signature(&self) -> Cow<'_, str> {
        names::demangle(&self.symbol)
    }
}

impl Variable {
    /// Its qualified C++ name.
    pub fn name(&self) -> Cow<'_, str> {
        names::demangle_name(&self.symbol)
    }
}

impl Module {
    pub(super) fn empty(arch: Arch, producer: Option<Version>) -> Self {
        Self {
            arch,
            producer,
            kernels: Vec::new(),
            variables: Vec::new(),
            unresolved: Vec::new(),
            functions: Vec::new(),
        }
    }

    /// Finds a kernel by its symbol, one of the `lowered` name expressions, its C++ name or its signature.
    /// The error lists the kernels that exist, the closest first.
    pub fn kernel(&self, name: &str, lowered: &[LoweredName]) -> Result<&Kernel> {
        find(&self.kernels, |kernel| &kernel.symbol, "kernel", name, lowered).map_err(|mut message| {
            if let Some((template, _)) = name.split_once('<') {
                message += &format!(
                    ". If `{}` is a template, this instance was never instantiated: add `{name}` as a name expression",
                    template.trim()
                );
            } else if !message.contains("is ambiguous") {
                message += ". A template has no kernel until a name expression instantiates it";
            }
            Error::NotFound(message)
        })
    }

    /// Finds a variable as [`kernel`](Self::kernel) finds a kernel.
    pub fn variable(&self, name: &str, lowered: &[LoweredName]) -> Result<&Variable> {
        find(&self.variables, |variable| &variable.symbol, "variable", name, lowered).map_err(Error::NotFound)
    }

    /// Adds what the PTX that a cubin was assembled from knows and the cubin does not.
    pub fn learn_kinds(&mut self, ptx: &Artifact) {
        for declared in super::ptx::read_entries(&ptx.bytes) {
            let Ok(index) = self.kernels.binary_search_by(|kernel| kernel.symbol.cmp(&declared.symbol))
            else {
                continue;
            };
            let kernel = &mut self.kernels[index];
            kernel.min_blocks = declared.min_blocks;
            for (param, declared) in kernel.params.iter_mut().zip(declared.params) {
                if param.kind == ParamKind::Unknown && param.size == declared.size {
                    param.kind = declared.kind;
                }
            }
        }
    }
}

/// `items` is sorted by symbol.
fn find<'a, T>(
    items: &'a [T],
    symbol: fn(&T) -> &str,
    what: &str,
    name: &str,
    lowered: &[LoweredName],
) -> Result<&'a T, String> {
    let by_symbol =
        |wanted: &str| items.binary_search_by(|item| symbol(item).cmp(wanted)).ok().map(|at| &items[at]);
    let normal = names::normalise(name);
    if let Some(item) = by_symbol(name).or_else(|| by_symbol(LoweredName::find(lowered, name)?)) {
        return Ok(item);
    }
    let is_named = |item: &&'a T| {
        let forms = [names::demangle_name(symbol(item)), names::demangle(symbol(item))];
        forms.iter().any(|form| names::normalise(&form.replace("(anonymous namespace)::", "")) == normal)
    };
    match items.iter().filter(is_named).collect::<Vec<_>>().as_slice() {
        [item] => Ok(item),
        [] => Err(names::not_found(what, name, items.iter().map(|item| names::demangle_name(symbol(item))))),
        several => {
            let signatures: Vec<_> =
                several.iter().map(|item| format!("`{}`", names::demangle(symbol(item)))).collect();
            Err(format!("the {what} `{name}` is ambiguous; ask for one of {}", signatures.join(", ")))
        }
    }
}
