//! The Rust source for the compiled files. Names from outside reach it only as identifiers made by
//! [`Scope`] or as string literals.

use std::fmt::Write;

use rtc_jit::core::inspect::{Kernel, NumberType, Param, ParamKind};

use crate::{compiled_file::CompiledFile, identifier::Scope};

/// The longest tuple that `rtc_driver::Signature` is implemented for.
const MOST_PARAMS: usize = 32;

pub(crate) struct Generator<'a> {
    /// Pairs of a C++ type and the Rust type that the user gave for it.
    pub(crate) types: &'a [(String, String)],
    /// The release that compiled the images.
    pub(crate) toolkit: rtc_jit::Version,
}

impl Generator<'_> {
    /// One module. `images` are the paths of the file's images.
    pub(crate) fn module(
        &self,
        module: &str,
        source: &str,
        compiled: &CompiledFile,
        images: &[String],
    ) -> String {
        let mut text = format!(
            "#[doc = {:?}]\n#[allow(dead_code, non_snake_case, unreachable_pub, unused_imports, clippy::all, clippy::pedantic)]\npub mod {module} {{\n    use super::*;\n\n    \
             /// The compiled code.\n    pub static IMAGES: [::rtc_driver::Embedded; {}] = [\n",
            format!(
                "The kernels of `` {source} ``.\n\nThey need a driver for CUDA {}, and for {} where they run from PTX.",
                self.toolkit.major, self.toolkit
            ),
            images.len(),
        );
        for image in images {
            let _ =
                writeln!(text, "        ::rtc_driver::Embedded::new({source:?}, include_bytes!({image:?})),");
        }
        text += "    ];\n";
        let mut scope = Scope::default();
        scope.identifier("IMAGES");
        for kernel in &compiled.kernels {
            let name = scope.identifier(&kernel.name().replace("(anonymous namespace)::", ""));
            let (result, find) = match self.signature(kernel) {
                Some(signature) => (format!("Kernel<({signature})>"), "kernel"),
                None => ("DynKernel".to_owned(), "dyn_kernel"),
            };
            let image = compiled.fatbins.image_of(&kernel.symbol);
            let _ = write!(
                text,
                "\n    #[doc = {:?}]\n    pub fn {name}(\n        context: &::std::sync::Arc<::rtc_driver::cudarc::driver::CudaContext>,\n    \
                 ) -> ::rtc_driver::Result<::rtc_driver::{result}> {{\n        IMAGES[{image}].load(context)?.{find}({:?})\n    }}\n",
                format!("`` {} ``", declaration(kernel)),
                kernel.symbol,
            );
        }
        text + "}\n"
    }

    /// The elements of the tuple of a kernel's parameters. `None` if rustc cannot check its arguments.
    fn signature(&self, kernel: &Kernel) -> Option<String> {
        let types = kernel.params.iter().map(|param| Some(self.rust_type(param)? + ","));
        let types = types.collect::<Option<Vec<_>>>()?;
        (types.len() <= MOST_PARAMS).then(|| types.join(" "))
    }

    /// `None` where a pointer cannot be told from an integer, so that the check has to wait for the launch.
    fn rust_type(&self, param: &Param) -> Option<String> {
        let cpp_type = param.cpp_type.as_deref();
        if param.kind == ParamKind::Pointer {
            let (element, is_const) = pointee(cpp_type?)?;
            let wrapper = if is_const { "In" } else { "InOut" };
            let element = self
                .named(element)
                .unwrap_or_else(|| if element.ends_with('*') { "u64" } else { "u8" }.to_owned());
            return Some(format!("::rtc_driver::{wrapper}<{element}>"));
        }
        cpp_type.and_then(|name| self.named(name)).or_else(|| match (param.kind, param.size) {
            (ParamKind::Float, 4 | 8) => Some(format!("f{}", 8 * param.size)),
            (ParamKind::Integer, 1 | 2 | 4 | 8) => Some(format!("u{}", 8 * param.size)),
            (ParamKind::PointerOrInteger | ParamKind::Unknown, 8) if cpp_type.is_none() => None,
            (_, size) => Some(format!("[u8; {size}]")),
        })
    }

    fn named(&self, cpp_type: &str) -> Option<String> {
        let given = self.types.iter().rfind(|(cpp, _)| cpp == cpp_type).map(|(_, rust)| rust.clone());
        given.or_else(|| vector_type(cpp_type)).or_else(|| match NumberType::of(cpp_type)?.rust_name {
            half @ ("f16" | "bf16") => Some(format!("::rtc_driver::half::{half}")),
            name => Some(name.to_owned()),
        })
    }
}

/// The array for one of CUDA's vector types, such as `[f32; 4]` for `float4`.
fn vector_type(cpp_type: &str) -> Option<String> {
    let name = cpp_type.trim_end_matches("_16a").trim_end_matches("_32a");
    let (element, count) = name.split_at_checked(name.len().checked_sub(1)?)?;
    let element = match element {
        "char" => "signed char",
        "uchar" => "unsigned char",
        "ushort" => "unsigned short",
        "uint" => "unsigned int",
        "longlong" => "long long",
        "short" | "int" | "long" | "float" | "double" => element,
        "ulong" => "unsigned long",
        "ulonglong" => "unsigned long long",
        _ => return None,
    };
    let element = NumberType::of(element)?.rust_name.replace("usize", "u64");
    matches!(count, "1" | "2" | "3" | "4").then(|| format!("[{element}; {count}]"))
}

/// Whether a kernel of the file takes this C++ type, or a pointer to it.
pub(crate) fn takes(compiled: &CompiledFile, cpp_type: &str) -> bool {
    let params = compiled.kernels.iter().flat_map(|kernel| &kernel.params);
    params
        .filter_map(|param| param.cpp_type.as_deref())
        .any(|name| name == cpp_type || pointee(name).is_some_and(|(element, _)| element == cpp_type))
}

/// What a pointer or a reference leads to, and whether that is `const`.
fn pointee(cpp_type: &str) -> Option<(&str, bool)> {
    let (element, _) = cpp_type.rsplit_once(['*', '&'])?;
    Some((element.trim_end_matches(" const").trim_end_matches(" volatile"), element.ends_with(" const")))
}

fn declaration(kernel: &Kernel) -> String {
    let params = kernel.params.iter().map(Param::type_name);
    format!("{}({})", kernel.name(), params.collect::<Vec<_>>().join(", "))
}
