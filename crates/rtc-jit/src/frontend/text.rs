//! Quick searches in source text, paths and PTX. None parses, so each errs on the side that costs only time.

use memchr::memmem;

pub(crate) fn contains(text: impl AsRef<[u8]>, part: impl AsRef<[u8]>) -> bool {
    memmem::find(text.as_ref(), part.as_ref()).is_some()
}

/// Whether a byte can be part of an identifier.
pub(crate) fn is_word_byte(byte: &u8) -> bool {
    byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'$' | 128..)
}

/// What follows the last slash of a path that need not be UTF-8.
pub(crate) fn file_name(path: &[u8]) -> &[u8] {
    &path[memchr::memrchr(b'/', path).map_or(0, |slash| slash + 1)..]
}

/// A name for a copy of the program `name`, which is safe in a shell, in a string literal and on any file system.
pub(crate) fn plain_file_name(name: &str) -> String {
    const LONGEST: usize = 100;
    let plain = |c: char| if c.is_ascii_alphanumeric() || ".-".contains(c) { c } else { '_' };
    let name: String = rtc_core::file_name(name).chars().map(plain).take(LONGEST).collect();
    if name.trim_matches('.').is_empty() { "program.cu".to_owned() } else { name }
}

/// The lines that can hold a reserved name, a directive or a path: those with `_`, `#` or `"`, and their continuations.
/// `None` for a text that is quick to search as it is. One of megabytes is mostly data, and has few such lines.
pub(crate) fn abridged(text: &[u8]) -> Option<Vec<u8>> {
    const LARGE: usize = 1 << 20;
    if text.len() < LARGE {
        return None;
    }
    let mut kept = Vec::new();
    let mut rest = text;
    while let Some(at) = memchr::memchr3(b'_', b'#', b'"', rest) {
        let start = memchr::memrchr(b'\n', &rest[..at]).map_or(0, |end| end + 1);
        let is_continued = |end: usize| rest[..end].ends_with(b"\\\n") || rest[..end].ends_with(b"\\\r\n");
        let mut ends = memchr::memchr_iter(b'\n', &rest[at..]).map(|end| at + end + 1);
        let end = ends.find(|&end| !is_continued(end)).unwrap_or(rest.len());
        kept.extend(&rest[start..end]);
        rest = &rest[end..];
    }
    Some(kept)
}

/// Whether text can put the time of the compile into the code.
pub(crate) fn uses_clock(text: &[u8]) -> bool {
    memmem::find(text, b"__DATE__").is_some()
        || memmem::find_iter(text, b"__TIME")
            .any(|at| text[at + 6..].starts_with(b"__") || text[at + 6..].starts_with(b"STAMP__"))
}

/// Whether `word` stands in `text` as a whole identifier, outside the comments that are easy to tell.
pub(crate) fn mentions_word(text: &[u8], word: impl AsRef<[u8]>) -> bool {
    let word = word.as_ref();
    let is_word = |byte: Option<&u8>| byte.is_some_and(is_word_byte);
    memmem::find_iter(text, word).any(|at| {
        if is_word(text[..at].last()) || is_word(text.get(at + word.len())) {
            return false;
        }
        let line = text[memchr::memrchr(b'\n', &text[..at]).map_or(0, |end| end + 1)..at].trim_ascii_start();
        !line.starts_with(b"//")
    })
}

/// The identifiers and numbers of a text, those in comments too.
pub(crate) fn words(text: &[u8]) -> impl Iterator<Item = &[u8]> {
    text.split(|byte| !is_word_byte(byte)).filter(|word| !word.is_empty())
}

/// Whether text can ask for the name of the file that is being compiled. The start or the end of such a
/// macro's name counts too, because tokens can be pasted and lines joined.
pub(crate) fn names_own_file(text: &[u8]) -> bool {
    const NAMES: [&[u8]; 4] = [b"__FILE__", b"__FILE_NAME__", b"__BASE_FILE__", b"__builtin_FILE"];
    let is_in_word = |byte: &&u8| is_word_byte(byte);
    let word_at = |at: usize| {
        let start = at - text[..at].iter().rev().take(16).take_while(is_in_word).count();
        &text[start..at + text[at..].iter().take(16).take_while(is_in_word).count()]
    };
    let is_part = |word: &[u8]| {
        word.len() > 2 && NAMES.iter().any(|name| name.starts_with(word) || name.ends_with(word))
    };
    memmem::find_iter(text, "__").map(word_at).any(is_part)
        || memmem::find(text, b"source_location").is_some()
}

/// The contents of the byte arrays in PTX, which is how it holds strings.
pub(crate) fn initialised_bytes(ptx: &[u8]) -> Vec<u8> {
    let lists =
        memmem::find_iter(ptx, b"] = {").filter_map(|at| ptx[at + 5..].split(|&byte| byte == b'}').next());
    let numbers = lists.flat_map(|list| list.split(|&byte| byte == b','));
    numbers.filter_map(|number| str::from_utf8(number.trim_ascii()).ok()?.parse::<u8>().ok()).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn abridging_drops_only_lines_of_data() {
        let data = "1, 2, 3,\n".repeat(1 << 17);
        let lines = ["#define PATH \\\r\n </a/b.h>\n", "char s[] = __TIME__;\n", "f(\"last\")"];
        assert_eq!(abridged(lines.join(&data).as_bytes()).unwrap(), lines.concat().as_bytes());
    }
}
