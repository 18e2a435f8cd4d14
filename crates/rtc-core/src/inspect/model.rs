//! What inspection finds: kernels, their parameters and resources, and variables.

use std::{borrow::Cow, fmt};

use super::lookup::Names;
use crate::{Arch, ArtifactKind, Output, Version, names};

/// The contents of a cubin or of PTX.
#[derive(Clone, Debug)]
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
    /// The symbols of the kernels that have internal linkage. Only PTX records that.
    pub static_kernels: Vec<String>,
    /// The device functions that it defines, and whether each may be defined only once in a program.
    pub(crate) functions: Vec<(String, bool)>,
    pub(super) names: Names,
}

/// One `__global__` function.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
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
    /// The driver takes its grid as a number of clusters, not of blocks. `__block_size__` does that from CUDA 13.
    pub grid_counts_clusters: bool,
}

/// What a kernel's machine code uses.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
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
#[derive(Clone, Debug, PartialEq, Eq)]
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
    #[doc(hidden)]
    pub fn opaque(offset: u32, size: u32) -> Self {
        Self { offset, size, kind: ParamKind::Unknown, cpp_type: None }
    }

    /// Its C++ type where that is known, else its kind.
    pub fn type_name(&self) -> String {
        self.cpp_type.clone().unwrap_or_else(|| self.kind.to_string())
    }
}

/// What is known of a parameter's type.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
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
#[derive(Clone, Debug, PartialEq, Eq)]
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
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Space {
    /// `__device__`.
    Global,
    /// `__managed__`.
    Managed,
    /// `__constant__`.
    Constant,
}

impl fmt::Display for Space {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Global => "global",
            Self::Managed => "managed",
            Self::Constant => "constant",
        })
    }
}

impl Kernel {
    /// A kernel of which only the symbol and the parameters' layout are known. A mangled symbol adds their types.
    #[doc(hidden)]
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
            static_kernels: Vec::new(),
            functions: Vec::new(),
            names: Names::default(),
        }
    }

    /// Adds what the rest of an output knows: its name expressions and, for a cubin, what only its PTX tells.
    #[doc(hidden)]
    pub fn learn_from(&mut self, output: &(impl Output + ?Sized)) {
        self.names = Names::new(output.lowered_names());
        // An `extern "C"` kernel can be listed under its C++ declaration, which tells its types.
        for name in output
            .lowered_names()
            .iter()
            .filter(|name| name.expression.contains(&format!("{}(", name.symbol)))
        {
            if let Ok(index) = self.kernels.binary_search_by(|kernel| kernel.symbol.cmp(&name.symbol)) {
                self.kernels[index].learn_types(&name.expression);
            }
        }
        let ptx = output.artifact(ArtifactKind::Ptx).ok().filter(|_| !self.arch.is_virtual());
        for declared in ptx.into_iter().flat_map(|ptx| super::ptx::read_entries(&ptx.bytes)) {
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
