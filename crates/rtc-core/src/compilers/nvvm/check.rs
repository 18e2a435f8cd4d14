//! Finds the mistakes in NVVM IR on which libNVVM's own verifier ends the process.

use crate::{Error, Nvvm, Result, inspect, program::IrModule, text};

pub(super) fn check(module: &IrModule) -> Result<()> {
    let bytes = &*module.bytes;
    let checked = if inspect::is_lto_ir(bytes) {
        Ok(())
    } else if inspect::is_binary_ir(bytes) {
        check_bitcode(bytes).ok_or_else(|| "the bitcode is cut short or damaged".to_owned())
    } else {
        text::refuse_nul(&module.name, bytes)?;
        check_text(&String::from_utf8_lossy(bytes))
    };
    checked.map_err(|reason| Error::invalid(&module.name, reason))
}

/// Bitcode is a magic number and a row of blocks, each with its length in its second word.
fn check_bitcode(bytes: &[u8]) -> Option<()> {
    const MODULE_BLOCK: u32 = 8;
    let word = |bytes: &[u8], at| inspect::read(bytes, at).map(u32::from_le_bytes);
    let mut rest = if bytes.starts_with(b"BC") {
        bytes
    } else {
        // A wrapper gives the offset and size of the bitcode in it.
        bytes.get(word(bytes, 8)? as usize..)?.get(..word(bytes, 12)? as usize)?
    }
    .get(4..)?;
    let mut has_module = false;
    while rest.iter().any(|&byte| byte != 0) {
        has_module |= word(rest, 0)? >> 2 & 0xff == MODULE_BLOCK;
        rest = rest.get(8 + 4 * word(rest, 4)? as usize..)?;
    }
    has_module.then_some(())
}

fn check_text(text: &str) -> Result<(), String> {
    let mut layout = None;
    for (index, line) in text.lines().enumerate() {
        let line = line.trim_start();
        if let Some(value) = target_setting(line, "datalayout") {
            layout = Some(value);
        } else if let Some(triple) = target_setting(line, "triple").filter(|triple| !triple.starts_with("nv"))
        {
            return Err(format!("`{triple}` is not a GPU; write `target triple = \"nvptx64-nvidia-cuda\"`"));
        } else if line.starts_with('!') && lacks_annotation_value(line) {
            return Err(format!(
                "line {}: the annotation has no value; write `!\"kernel\", i32 1`",
                index + 1
            ));
        }
    }
    let wanted = || format!("write `target datalayout = \"{}\"`", Nvvm::DATA_LAYOUT);
    let layout = layout
        .filter(|layout| !layout.is_empty())
        .ok_or_else(|| format!("there is no data layout; {}", wanted()))?;
    match layout.split('-').find(|part| !is_layout_part(part)) {
        Some(part) => Err(format!("`{part}` in the data layout is malformed; {}", wanted())),
        None => Ok(()),
    }
}

/// The text in a line such as `target triple = "text"`.
fn target_setting<'a>(line: &'a str, name: &str) -> Option<&'a str> {
    line.strip_prefix("target")?.trim_start().strip_prefix(name)?.split('"').nth(1)
}

/// A node that names a global and ends with a property's name: `!{ptr @k, !"kernel"}`.
fn lacks_annotation_value(line: &str) -> bool {
    let node = line.split(';').next().and_then(|line| line.trim_end().strip_suffix('}'));
    let last = node.filter(|node| node.contains('@')).and_then(|node| node.rsplit(',').next()).map(str::trim);
    let property = last.and_then(|last| last.strip_prefix("!\"")?.strip_suffix('"'));
    property.is_some_and(|name| {
        ["kernel", "maxntid", "reqntid", "minctasm", "maxnreg", "cluster_"]
            .iter()
            .any(|known| name.starts_with(known))
    })
}

/// One specification of LLVM's data layout, such as `i64:64:64`.
fn is_layout_part(part: &str) -> bool {
    let Some((letter, rest)) = part.split_at_checked(1) else { return false };
    let numbers = |text: &str| text.split(':').map(|n| n.parse::<u16>().ok()).collect::<Option<Vec<_>>>();
    let is_alignment = |bits: &u16| *bits >= 8 && bits.is_power_of_two();
    // The ABI alignment and the preferred one, which may not be smaller.
    let are_alignments =
        |bits: &[u16]| matches!(bits.len(), 1 | 2) && bits.iter().all(is_alignment) && bits.is_sorted();
    match letter {
        "e" | "E" => rest.is_empty(),
        "i" | "v" | "f" => numbers(rest).is_some_and(|n| n[0] > 0 && are_alignments(&n[1..])),
        "p" => rest.split_once(':').is_some_and(|(space, rest)| {
            (space.is_empty() || numbers(space).is_some())
                && numbers(rest).is_some_and(|n| {
                    is_alignment(&n[0]) && n.len() <= 4 && are_alignments(&n[1..n.len().min(3)])
                })
        }),
        "a" => rest
            .split_once(':')
            .and_then(|(_, rest)| numbers(rest))
            .is_some_and(|n| n.iter().all(|n| *n == 0 || is_alignment(n))),
        "n" => numbers(rest.strip_prefix("i:").unwrap_or(rest)).is_some_and(|n| !n.contains(&0)),
        "S" => rest.parse().is_ok_and(|bits| bits == 0 || is_alignment(&bits)),
        "A" | "P" | "G" => rest.parse::<u16>().is_ok(),
        "m" => matches!(rest, ":e" | ":o" | ":m" | ":x" | ":w"),
        _ => false,
    }
}
