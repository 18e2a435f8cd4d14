//! Generates the bindings of the `*-sys` crates and of the driver from NVIDIA's headers: names, signatures and values only.

use std::fs;

use anyhow::{Context, Result, ensure};
use bindgen::callbacks::{DeriveTrait, ImplementsTrait, ParseCallbacks};
use quote::{ToTokens, quote};
use rtc_toolkit::Version;
use syn::{ForeignItem, ImplItem, Item, Signature};

use crate::setup;

struct Library {
    krate: &'static str,
    header: &'static str,
    /// A regular expression for the names that belong to the library.
    names: &'static str,
    status: &'static str,
    /// Functions that only 11.8's header declares.
    retired: Option<&'static str>,
    is_archive: bool,
}

const fn shared(
    krate: &'static str,
    header: &'static str,
    names: &'static str,
    status: &'static str,
) -> Library {
    Library { krate, header, names, status, retired: None, is_archive: false }
}

const LIBRARIES: [Library; 5] = [
    Library {
        retired: Some("nvrtcGetNVVM(Size)?"),
        ..shared("nvrtc-sys", "nvrtc.h", "nvrtc.*|NVRTC_.*", "nvrtcResult")
    },
    shared("nvvm-sys", "nvvm.h", "nvvm.*", "nvvmResult"),
    Library {
        is_archive: true,
        ..shared("nvptx-sys", "nvPTXCompiler.h", "nvPTXCompile(r[A-Z].*|Result)", "nvPTXCompileResult")
    },
    shared("nvjitlink-sys", "nvJitLink.h", "nvJitLink[A-Z].*", "nvJitLinkResult"),
    shared("nvfatbin-sys", "nvFatbin.h", "nvFatbin[A-Z].*", "nvFatbinResult"),
];

/// What `rtc-driver` takes from `cuda.h`.
const DRIVER_NAMES: &str = "cuInit|cuDriverGetVersion|cuGetError(Name|String)|cuDeviceGet(Count|Name|Attribute)?\
    |cuModule(LoadDataEx|Unload)|cuLink(Create_v2|AddData_v2|Complete|Destroy)|cuFunc(GetAttribute|SetAttribute|GetParamInfo)\
    |cuOccupancyMax(PotentialBlockSize|ActiveBlocksPerMultiprocessor|ActiveClusters)|cuCtxGetDevResource\
    |cuStream(IsCapturing|WaitEvent|GetCaptureInfo_v2|UpdateCaptureDependencies)|cuEventRecord(WithFlags)?\
    |cuUserObjectCreate|cuGraphRetainUserObject|cuPointerGetAttribute|cuLaunchKernel(Ex)?|cuTensorMapEncodeTiled\
    |CUevent_(wait|record)_flags|CUstreamUpdateCaptureDependencies_flags|CUuserObject(Retain)?_flags";
/// The handles that it shares with cudarc.
const CUDARCS_TYPES: [&str; 5] = ["CUcontext", "CUevent", "CUfunction", "CUmodule", "CUstream"];
/// The last release whose header declares the versions of these functions that older drivers have too.
const DRIVER_HEADER: Version = Version::new(12, 9);

/// Writes the bindings or, with `check`, fails if the committed ones differ.
pub(crate) fn run(check: bool) -> Result<()> {
    let libraries = LIBRARIES.iter().map(|library| (format!("{}/src", library.krate), generate(library)));
    for (folder, text) in libraries.chain([("rtc-driver/src/driver".to_owned(), generate_driver())]) {
        let path = setup::workspace().join("crates").join(folder).join("bindings.rs");
        let text = text?;
        if check {
            ensure!(
                fs::read_to_string(&path)? == text,
                "{} is out of date: run `cargo xtask bindings`",
                path.display()
            );
        } else {
            fs::write(path, text)?;
        }
    }
    Ok(())
}

fn builder(header: &str, version: Version, names: &str) -> Result<bindgen::Builder> {
    let toolkit = setup::toolkit(version)?;
    // The wheels before 13 keep NVRTC's header in a folder that device code has no use for.
    let header = toolkit.header(header).unwrap_or(toolkit.root().join("cuda_nvrtc/include").join(header));
    Ok(bindgen::builder()
        .header(header.to_str().context("the toolkit's path is not UTF-8")?)
        .clang_arg("-DNVJITLINK_NO_INLINE")
        .allowlist_item(names)
        .default_enum_style(bindgen::EnumVariation::NewType { is_bitfield: false, is_global: false })
        .generate_comments(false)
        .layout_tests(false)
        .derive_default(true)
        .use_core()
        .formatter(bindgen::Formatter::None))
}

/// The blocks of functions, and all other items.
fn items(builder: bindgen::Builder) -> Result<(Vec<Item>, Vec<Item>)> {
    let items = syn::parse_file(&builder.generate()?.to_string())?.items;
    Ok(items.into_iter().partition(|item| matches!(item, Item::ForeignMod(_))))
}

/// Keeps bindgen's types and constants, and turns its functions into one table of optional pointers.
fn generate(library: &Library) -> Result<String> {
    let (mut functions, types) = items(builder(library.header, crate::NEWEST, library.names)?)?;
    if let Some(retired) = library.retired {
        functions.extend(items(builder(library.header, Version::new(11, 8), retired)?)?.0);
    }
    let names = status_names(library, &types)?;
    let table = function_table(library.is_archive, &functions);
    source_file(quote!(#(#types)* #names #table))
}

/// The same for the driver, with plain integers for enums, which a newer driver extends.
fn generate_driver() -> Result<String> {
    let builder = builder("cuda.h", DRIVER_HEADER, DRIVER_NAMES)?
        .blocklist_type(CUDARCS_TYPES.join("|"))
        .parse_callbacks(Box::new(Handles))
        .default_enum_style(bindgen::EnumVariation::Consts)
        .prepend_enum_name(false);
    let (functions, types) = items(builder)?;
    let table = function_table(false, &functions);
    let handles = CUDARCS_TYPES.map(|name| quote::format_ident!("{name}"));
    source_file(quote! {
        #![allow(dead_code, unreachable_pub, unused_imports, clippy::upper_case_acronyms)]
        use cudarc::driver::sys::{#(#handles),*};
        #(#types)* #table
    })
}

/// Tells bindgen that cudarc's handles are plain pointers.
#[derive(Debug)]
struct Handles;

impl ParseCallbacks for Handles {
    fn blocklisted_type_implements_trait(&self, _: &str, derived: DeriveTrait) -> Option<ImplementsTrait> {
        Some(if derived == DeriveTrait::Default { ImplementsTrait::Manually } else { ImplementsTrait::Yes })
    }
}

fn source_file(items: impl ToTokens) -> Result<String> {
    let file = quote! {
        #![allow(non_camel_case_types, non_snake_case, missing_docs, clippy::type_complexity)]
        #![allow(clippy::undocumented_unsafe_blocks, clippy::missing_transmute_annotations)]
        #items
    };
    let text = prettyplease::unparse(&syn::parse2(file)?);
    Ok(format!("// Generated by `cargo xtask bindings`. Do not edit.\n\n{text}"))
}

fn signatures_in(item: &Item) -> impl Iterator<Item = &Signature> {
    let items = if let Item::ForeignMod(block) = item { block.items.as_slice() } else { &[] };
    items
        .iter()
        .filter_map(|item| if let ForeignItem::Fn(function) = item { Some(&function.sig) } else { None })
}

fn status_names(library: &Library, types: &[Item]) -> Result<impl ToTokens + use<>> {
    let status = quote::format_ident!("{}", library.status);
    let constants = types.iter().find_map(|item| match item {
        Item::Impl(block) if block.self_ty.to_token_stream().to_string() == library.status => {
            Some(&block.items)
        }
        _ => None,
    });
    let constants = constants.context("the header has no status codes")?.iter();
    let constants: Vec<_> = constants
        .filter_map(|item| if let ImplItem::Const(code) = item { Some(&code.ident) } else { None })
        .collect();
    let names = constants.iter().map(ToString::to_string);
    Ok(quote! {
        impl #status {
            /// The constant's name, or `None` for a code that is newer than these bindings.
            pub const fn name(self) -> Option<&'static str> {
                match self { #(Self::#constants => Some(#names),)* _ => None }
            }
        }
    })
}

fn function_table(is_archive: bool, functions: &[Item]) -> impl ToTokens + use<> {
    let signatures: Vec<_> = functions.iter().flat_map(signatures_in).collect();
    let fields: Vec<_> = signatures.iter().map(|signature| &signature.ident).collect();
    let names: Vec<_> = fields.iter().map(ToString::to_string).collect();
    let pointers = signatures
        .iter()
        .map(|Signature { inputs, output, .. }| quote!(unsafe extern "C" fn(#inputs) #output));
    let constructors = if is_archive {
        quote! {
            /// The functions of the linked archive. The first call initialises it.
            #[cfg(feature = "static")]
            pub fn linked() -> Self {
                crate::constructors::run_once();
                unsafe extern "C" { #(#[cfg(exports = #names)] #signatures;)* }
                Self { #(#[cfg(exports = #names)] #fields: Some(#fields), #[cfg(not(exports = #names))] #fields: None,)* }
            }
        }
    } else {
        quote! {
            /// Opens the library at `path`. It is never unloaded, so the table stays valid.
            ///
            /// # Errors
            /// What the system's loader says. A function that the library lacks is no error, and is `None`.
            ///
            /// # Safety
            /// The file must be NVIDIA's library. Opening it runs its initialisers.
            pub unsafe fn open(path: impl AsRef<::std::ffi::OsStr>) -> Result<Self, ::libloading::Error> {
                let library = ::core::mem::ManuallyDrop::new(unsafe { ::libloading::Library::new(path.as_ref()) }?);
                Ok(unsafe { Self::resolve(|name| library.get(name).map_or(::core::ptr::null(), |address| *address)) })
            }

            /// Fills the table from `address`, which gives null for a function that is absent.
            ///
            /// # Safety
            /// Each address must be that of NVIDIA's function of that name, and stay valid.
            pub unsafe fn resolve(mut address: impl FnMut(&str) -> *const ::core::ffi::c_void) -> Self {
                unsafe { Self { #(#fields: ::core::mem::transmute(address(#names)),)* } }
            }
        }
    };
    quote! {
        /// The library's functions. One that the release in use lacks is `None`.
        #[derive(Clone, Copy, Debug, Default)]
        #[non_exhaustive]
        pub struct Api { #(pub #fields: Option<#pointers>,)* }
        impl Api { #constructors }
    }
}
