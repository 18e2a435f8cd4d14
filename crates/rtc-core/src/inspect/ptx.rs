//! Reads the declarations of a PTX module. Function bodies are skipped.

use std::collections::{BTreeSet, HashSet};

use super::{Kernel, Module, Param, ParamKind, Space, Variable, ptx_lexer::Lexer, release_in, signature};
use crate::{Arch, Version};

pub(super) struct Header {
    pub(super) isa: Version,
    pub(super) arch: Arch,
    pub(super) producer: Option<Version>,
}

pub(super) fn read_header(text: &[u8]) -> Result<Header, String> {
    let mut lexer = Lexer::new(text);
    let isa = lexer.eat(".version").then(|| lexer.next()?.parse().ok()).flatten();
    let isa = isa.ok_or(
        "it is not a cubin, PTX, LTO IR, a fatbin, an archive or an object (PTX begins with `.version`)",
    )?;
    let arch =
        lexer.eat(".target").then(|| lexer.take(9).find_map(|word| word.parse::<Arch>().ok())).flatten();
    let arch = arch.ok_or("the PTX names no architecture after its `.version`")?.to_virtual();
    Ok(Header { isa, arch, producer: release_in(&text[..text.len().min(512)]) })
}

/// The functions that the driver links in by itself.
pub(super) fn is_supplied_by_driver(symbol: &str) -> bool {
    matches!(symbol, "vprintf" | "vfprintf" | "malloc" | "free" | "__assertfail" | "__profile")
        || ["__cuda_syscall", "cnp", "cudaGraph", "__UFT", "__UDT", ".nv."]
            .iter()
            .any(|start| symbol.starts_with(start))
}

pub(super) fn read(text: &[u8]) -> Result<Module, String> {
    let Header { arch, producer, .. } = read_header(text)?;
    let mut module = Module::empty(arch, producer);
    let mut declared = BTreeSet::new();
    let mut defined = HashSet::new();
    let mut lexer = Lexer::new(text);
    let mut linkage = "";
    while let Some(token) = lexer.next() {
        let (symbol, is_defined) = match token {
            ".extern" | ".visible" | ".weak" => {
                linkage = token;
                continue;
            }
            ".entry" | ".func" => {
                let (mut function, has_body) =
                    function(&mut lexer).ok_or("a function's declaration is malformed")?;
                let symbol = function.symbol.clone();
                if has_body {
                    lexer.skip_block();
                }
                if has_body && token == ".entry" {
                    signature::learn_types(&mut function);
                    if linkage.is_empty() {
                        module.static_kernels.push(function.symbol.clone());
                    }
                    module.kernels.push(function);
                } else if has_body {
                    module.functions.push((function.symbol, linkage == ".visible"));
                }
                (symbol, has_body)
            }
            ".global" | ".const" => {
                let found = declaration(&mut lexer).ok_or("a variable's declaration is malformed")?;
                let space = if token == ".const" {
                    Space::Constant
                } else if found.is_managed {
                    Space::Managed
                } else {
                    Space::Global
                };
                if linkage != ".extern" && !found.name.starts_with('$') {
                    module.variables.push(Variable {
                        symbol: found.name.to_owned(),
                        space,
                        size: found.size,
                    });
                }
                (found.name.to_owned(), linkage != ".extern")
            }
            "{" => {
                lexer.skip_block();
                continue;
            }
            ";" => {
                linkage = "";
                continue;
            }
            _ => continue,
        };
        if is_defined {
            defined.insert(symbol);
        } else if linkage == ".extern" {
            declared.insert(symbol);
        }
        linkage = "";
    }
    module.unresolved =
        declared.into_iter().filter(|name| !defined.contains(name) && !is_supplied_by_driver(name)).collect();
    Ok(module)
}

/// The kernels of a module. A compiler's PTX has none in comments, so a search finds them many times faster.
pub(super) fn read_entries(text: &[u8]) -> Vec<Kernel> {
    if read_header(text).is_ok_and(|header| header.producer.is_some()) {
        return after_each(text, ".entry ")
            .filter_map(|rest| Some(function(&mut Lexer::new(rest))?.0))
            .collect();
    }
    read(text).map_or(Vec::new(), |module| module.kernels)
}

/// The text from each `keyword` to the next.
pub(super) fn after_each<'a>(text: &'a [u8], keyword: &'a str) -> impl Iterator<Item = &'a [u8]> {
    let mut starts = memchr::memmem::find_iter(text, keyword).peekable();
    std::iter::from_fn(move || {
        text.get(starts.next()? + keyword.len()..starts.peek().map_or(text.len(), |next| *next))
    })
}

/// Reads from after `.entry` or `.func` through the `{` or `;` that ends the declaration, and says which it was.
pub(super) fn function(lexer: &mut Lexer) -> Option<(Kernel, bool)> {
    let mut name = lexer.next()?;
    // Attributes and a return value come before the name.
    while name == "(" || name == ".attribute" {
        let mut depth = usize::from(name == "(");
        while depth > 0 {
            let token = lexer.next()?;
            depth = depth + usize::from(token == "(") - usize::from(token == ")");
        }
        name = lexer.next()?;
    }
    let mut kernel = Kernel { symbol: name.to_owned(), ..Kernel::default() };
    let mut end = 0u32;
    loop {
        match lexer.next()? {
            ".param" => {
                let found = declaration(lexer)?;
                let offset = end.checked_next_multiple_of(found.align)?;
                let size = u32::try_from(found.size).ok()?;
                end = offset.checked_add(size)?;
                kernel.params.push(Param { kind: found.kind, ..Param::opaque(offset, size) });
            }
            ".maxntid" => kernel.max_threads = shape(lexer)?.into_iter().try_fold(1u32, u32::checked_mul),
            ".reqntid" => kernel.required_block = shape(lexer),
            ".reqnctapercluster" => kernel.required_cluster = shape(lexer),
            ".blocksareclusters" => kernel.grid_counts_clusters = true,
            ".minnctapersm" => kernel.min_blocks = number(lexer),
            ".pragma" => drop(lexer.find(|token| *token == ";")),
            token @ ("{" | ";") => return Some((kernel, token == "{")),
            _ => {}
        }
    }
}

fn number(lexer: &mut Lexer) -> Option<u32> {
    let token = lexer.next()?;
    token.strip_prefix("0x").map_or_else(|| token.parse(), |digits| u32::from_str_radix(digits, 16)).ok()
}

fn shape(lexer: &mut Lexer) -> Option<[u32; 3]> {
    let first = number(lexer)?;
    let mut further = || if lexer.eat(",") { number(lexer) } else { Some(1) };
    Some([first, further()?, further()?])
}

struct Declaration<'a> {
    name: &'a str,
    size: u64,
    align: u32,
    kind: ParamKind,
    is_managed: bool,
}

/// Reads `.align 8 .b8 name[16]` and its like.
fn declaration<'a>(lexer: &mut Lexer<'a>) -> Option<Declaration<'a>> {
    let mut size = 8u32;
    let mut lanes = 1;
    let mut align = None;
    let mut kind = ParamKind::Unknown;
    let mut is_managed = false;
    let name = loop {
        let token = lexer.next()?;
        let bits = token.get(2..).and_then(|bits| bits.parse::<u8>().ok()).map(u32::from);
        match (token, token.get(..2).zip(bits)) {
            // After `.ptr`, the alignment is that of the memory pointed to.
            (".align", _) => align = number(lexer).filter(|_| kind != ParamKind::Pointer).or(align),
            (".ptr", _) => kind = ParamKind::Pointer,
            (".managed", _) => is_managed = true,
            (_, Some((".v", count))) => lanes = count,
            (_, Some((".f", bits))) => (size, kind) = (bits / 8, ParamKind::Float),
            (_, Some((".u" | ".s", 64))) => (size, kind) = (8, ParamKind::PointerOrInteger),
            (_, Some((".u" | ".s", bits))) => (size, kind) = (bits / 8, ParamKind::Integer),
            (_, Some((".b", bits))) => size = bits / 8,
            (".f16x2", _) => size = 4,
            ("(" | ")", _) => {}
            _ if token.starts_with('.') => {}
            _ => break token,
        }
    };
    let element = size * lanes;
    let mut size = u64::from(element);
    while lexer.eat("[") {
        kind = ParamKind::Struct;
        let length = if lexer.peek()? == "]" { 0 } else { lexer.next()?.parse().ok()? };
        size = size.checked_mul(length).filter(|_| lexer.eat("]"))?;
    }
    Some(Declaration { name, size, align: align.unwrap_or(element).max(1), kind, is_managed })
}
