//! How much code each kernel of a PTX module reaches.

use std::collections::HashMap;

use memchr::memmem;

use super::{
    Module,
    ptx::{after_each, function},
    ptx_lexer::Lexer,
};
use crate::Artifact;

/// For each kernel of `module`, the bytes of PTX that it would have with every call inlined: a guess at
/// how long it takes to optimise. `ptx` must be a compiler's own, where functions end with `}` on a line.
pub fn reachable_sizes(ptx: &Artifact, module: &Module) -> Vec<u64> {
    let text = ptx.as_bytes();
    let mut bodies = HashMap::new();
    for keyword in [".entry ", ".func "] {
        for rest in after_each(text, keyword) {
            if let Some((declared, true)) = function(&mut Lexer::new(rest)) {
                bodies.insert(declared.symbol, &rest[..memmem::find(rest, b"\n}").unwrap_or(0)]);
            }
        }
    }
    let mut sizes = HashMap::new();
    module.kernels.iter().map(|kernel| size_of(&kernel.symbol, &bodies, &mut sizes, 0)).collect()
}

fn size_of<'a>(
    name: &'a str,
    bodies: &HashMap<String, &'a [u8]>,
    sizes: &mut HashMap<&'a str, u64>,
    depth: u32,
) -> u64 {
    const DEEPEST: u32 = 200;
    if let Some(size) = sizes.get(name) {
        return *size;
    }
    let Some(body) = bodies.get(name).filter(|_| depth < DEEPEST) else { return 0 };
    // A recursive call finds this first entry, and so ends.
    let mut size = *sizes.entry(name).or_insert(body.len() as u64);
    for at in memmem::find_iter(body, "call.uni") {
        if let Some(callee) = Lexer::new(&body[at..]).take(8).find(|token| bodies.contains_key(*token)) {
            size = size.saturating_add(size_of(callee, bodies, sizes, depth + 1));
        }
    }
    sizes.insert(name, size);
    size
}

/// Whether any function of a compiler's PTX calls another through a pointer.
pub fn calls_through_pointers(ptx: &Artifact) -> bool {
    after_each(ptx.as_bytes(), ".callprototype").next().is_some()
}
