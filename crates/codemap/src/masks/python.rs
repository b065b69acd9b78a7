//! Turns the bodies of Python's functions into strings, which cost the grammar almost nothing.
//!
//! Bodies are most of a file, and hold nothing for an outline but their imports.

use std::ops::Range;

use super::{Hidden, Masked, lines};

const QUOTES: &str = r#"""""#;
const MAX_DEPTH: usize = 8;

/// What Python calls a logical line: it goes on through brackets, strings and backslashes.
struct Statement {
    indent: usize,
    /// The statement's bytes, without the white space and the comment around it.
    bytes: Range<usize>,
}

pub(super) fn hide_bodies(masked: &mut Masked) -> Hidden {
    let mut gaps = Vec::new();
    for body in bodies(&masked.0).unwrap_or_default() {
        let gap = body.start + QUOTES.len()..body.end - QUOTES.len();
        let inside = &masked.0.as_bytes()[gap.clone()];
        let blank: String = inside.iter().map(|it| if *it == b'\n' { '\n' } else { ' ' }).collect();
        masked.0.to_mut().replace_range(body, &[QUOTES, &blank, QUOTES].concat());
        gaps.push(gap);
    }
    Hidden { gaps, ..Hidden::default() }
}

/// Makes names of IPython's `%magic` and `!shell` lines, and blanks the cells of a `%%magic`.
pub(super) fn hide_magics(text: &str, masked: &mut Masked) {
    let mut is_in_magic_cell = false;
    for line in lines(text) {
        is_in_magic_cell &= !line.code.starts_with("# %%");
        is_in_magic_cell |= line.code.starts_with("%%") && !line.code.starts_with("%%time");
        let value = line.code.split_once(" = ").map_or(line.code, |(_, value)| value);
        let is_magic = |code: &str| {
            let command = code.strip_prefix(['%', '!']).map(|it| it.trim_start_matches('%'));
            command.is_some_and(|it| {
                it.starts_with(|c: char| c.is_alphabetic() || c == '{' || c == '.')
            })
        };
        if is_in_magic_cell {
            masked.fill(&line, 0..line.code.len(), " ");
        } else if is_magic(line.code) || is_magic(value) {
            masked.fill(&line, 0..line.code.len(), "_");
        }
    }
}

fn bodies(text: &str) -> Option<Vec<Range<usize>>> {
    let statements = statements(text)?;
    let mut rest = statements.as_slice();
    let mut bodies = Vec::new();
    while let Some((head, after)) = rest.split_first() {
        let code = &text[head.bytes.clone()];
        let inner = after.iter().take_while(|it| it.indent > head.indent);
        let length = if is_function(code) && code.ends_with(':') { inner.count() } else { 0 };
        add_parts_without_imports(text, &after[..length], 0, &mut bodies);
        rest = &after[length..];
    }
    bodies.retain(|body| can_be_hidden(&text[body.clone()]));
    Some(bodies)
}

/// Adds the runs of statements in `block` that import nothing. Of one that does, such as an `if`
/// around an import, the blocks are taken apart in turn.
fn add_parts_without_imports(
    text: &str,
    mut block: &[Statement],
    depth: usize,
    parts: &mut Vec<Range<usize>>,
) {
    let code = |statement: &Statement| &text[statement.bytes.clone()];
    let mut run: Option<Range<usize>> = None;
    while let Some(first) = block.first() {
        let goes_on = |pair: &&[Statement]| {
            let word = code(&pair[1]).split(|c: char| !c.is_alphanumeric() && c != '_').next();
            pair[1].indent > first.indent
                || code(&pair[0]).starts_with('@')
                || matches!(word, Some("elif" | "else" | "except" | "finally" | "case"))
        };
        let whole;
        (whole, block) = block.split_at(1 + block.windows(2).take_while(goes_on).count());
        let bytes = first.bytes.start..whole[whole.len() - 1].bytes.end;
        if !text[bytes.clone()].contains("import") {
            run.get_or_insert(bytes.clone()).end = bytes.end;
            continue;
        }
        parts.extend(run.take());
        for inner in whole.split(|it| it.indent <= first.indent).filter(|_| depth < MAX_DEPTH) {
            add_parts_without_imports(text, inner, depth + 1, parts);
        }
    }
    parts.extend(run);
}

fn is_function(code: &str) -> bool {
    code.starts_with("def ") || code.starts_with("async def ")
}

/// Whether a body can become a string: no quote would overwrite a line end.
fn can_be_hidden(body: &str) -> bool {
    let mut ends = body.bytes().take(QUOTES.len()).chain(body.bytes().rev().take(QUOTES.len()));
    body.len() >= 2 * QUOTES.len() && ends.all(|byte| byte != b'\n')
}

/// Splits the text into statements. Returns `None` if a bracket or a string is left open, and the
/// grammar then gets all of the text.
fn statements(text: &str) -> Option<Vec<Statement>> {
    let bytes = text.as_bytes();
    let mut all: Vec<Statement> = Vec::new();
    let mut at = 0;
    let mut line_start = 0;
    let mut depth = 0_usize;
    let mut is_in_statement = false;
    while let Some(&byte) = bytes.get(at) {
        let start = at;
        at += 1;
        match byte {
            b' ' | b'\t' | b'\r' => {}
            b'\x0c' => line_start = at,
            b'#' => at += text[at..].find('\n').unwrap_or(text.len() - at),
            b'\\' => at += ["\n", "\r\n"].iter().find(|end| text[at..].starts_with(**end))?.len(),
            b'\n' if depth == 0 => {
                line_start = at;
                is_in_statement = false;
            }
            // A stray closing bracket further on must not hide the definitions up to it.
            b'\n' if starts_definition(text[at..].trim_start_matches([' ', '\t'])) => return None,
            b'\n' => {}
            _ => {
                match byte {
                    b'(' | b'[' | b'{' => depth += 1,
                    b')' | b']' | b'}' => depth = depth.checked_sub(1)?,
                    b'"' | b'\'' => at = string_end(bytes, start)?,
                    _ => {}
                }
                if !is_in_statement {
                    all.push(Statement { indent: start - line_start, bytes: start..at });
                }
                all.last_mut()?.bytes.end = at;
                is_in_statement = true;
            }
        }
    }
    (depth == 0).then_some(all)
}

fn starts_definition(code: &str) -> bool {
    is_function(code) || code.starts_with("class ")
}

fn string_end(bytes: &[u8], start: usize) -> Option<usize> {
    let triple = [bytes[start]; 3];
    let quotes = if bytes[start..].starts_with(&triple) { &triple[..] } else { &triple[..1] };
    let mut at = start + quotes.len();
    loop {
        match *bytes.get(at)? {
            b'\\' => at += 1,
            b'\n' if quotes.len() == 1 => return None,
            byte if byte == quotes[0] && bytes[at..].starts_with(quotes) => {
                return Some(at + quotes.len());
            }
            _ => {}
        }
        at += 1;
    }
}
