//! The run of `#include`s at the top of a source, which is what a precompiled header can hold.

/// The leading directives of a source, through the last `#include` that no `#if` encloses.
#[derive(Debug, Default, PartialEq, Eq)]
pub(crate) struct Prefix {
    /// The directives without comments, one a line.
    pub(crate) directives: Vec<u8>,
    /// How many bytes of the source they span. They end with a line.
    pub(crate) length: usize,
}

impl Prefix {
    pub(crate) fn of(source: &[u8]) -> Self {
        let (mut prefix, mut directives) = (Self::default(), Vec::new());
        let (mut at, mut depth, mut has_open_include) = (0, 0usize, false);
        while let Some((line, end)) = logical_line(source, at) {
            at = end;
            let line = line.trim_ascii();
            if line.is_empty() {
                continue;
            }
            let Some(rest) = line.strip_prefix(b"#").map(<[u8]>::trim_ascii_start) else { break };
            match &rest[..rest.iter().take_while(|byte| byte.is_ascii_alphabetic()).count()] {
                b"include" => has_open_include = true,
                b"if" | b"ifdef" | b"ifndef" => depth += 1,
                b"endif" if depth > 0 => depth -= 1,
                b"define" | b"undef" | b"else" | b"elif" => {}
                _ => break,
            }
            directives.extend_from_slice(line);
            directives.push(b'\n');
            if depth == 0 && std::mem::take(&mut has_open_include) {
                prefix.directives.append(&mut directives);
                prefix.length = at;
            }
        }
        prefix
    }
}

/// The line at `start` with continuations joined and comments removed, and where the next one starts.
/// `None` at the end, or where the line is not plain enough to be sure.
fn logical_line(source: &[u8], start: usize) -> Option<(Vec<u8>, usize)> {
    let (mut line, mut at, mut closer) = (Vec::new(), start, None);
    loop {
        let rest = &source[at..];
        at += match (rest, closer) {
            ([], _) | ([b'R', b'"', ..], _) => return None,
            ([b'\\', b'\n', ..], _) => 2,
            ([b'\\', b'\r', b'\n', ..], _) => 3,
            ([b'\\', ..], _) => return None,
            ([b'\n', ..], None) => return Some((line, at + 1)),
            ([b'\n', ..], Some(_)) => return None,
            ([b'/', b'/', ..], None) => {
                let length = memchr::memchr(b'\n', rest)?;
                (!rest[..length].trim_ascii_end().ends_with(b"\\")).then_some(length)?
            }
            ([b'/', b'*', inside @ ..], None) => {
                line.push(b' ');
                memchr::memmem::find(inside, b"*/")? + 4
            }
            (&[byte, ..], _) => {
                closer = match (closer, byte) {
                    (None, b'"' | b'\'') => Some(byte),
                    (None, b'<') if line.trim_ascii_end().ends_with(b"include") => Some(b'>'),
                    (Some(closer), _) if closer != byte => Some(closer),
                    _ => None,
                };
                line.push(byte);
                1
            }
        };
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn prefix(source: &str) -> (String, &str) {
        let found = Prefix::of(source.as_bytes());
        (String::from_utf8(found.directives).unwrap(), &source[found.length..])
    }

    #[test]
    fn ends_after_the_last_include_outside_conditionals() {
        let source = "/* a\n#include <no> */\n#define A \\\r\n1 // c\n#if A\n#include <a//b>\n#endif\n#define B\nint x;\n#include <c>\n";
        assert_eq!(
            prefix(source),
            ("#define A 1\n#if A\n#include <a//b>\n#endif\n".to_owned(), "#define B\nint x;\n#include <c>\n")
        );
    }

    #[test]
    fn is_empty_where_nothing_is_certain() {
        for source in [
            "",
            "#include <a>",
            "#if A\n#include <a>\nint x;\n#endif\n",
            "// c \\\n#include <a>\n",
            "#pragma pack(1)\n#include <a>\n",
        ] {
            assert_eq!(prefix(source), (String::new(), source));
        }
    }
}
