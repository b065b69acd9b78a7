//! Guesses from one line of code the name that it defines.
//!
//! Parsing every file would take some twenty times as long as the rest of indexing. A guess is
//! enough to choose which files to parse, and whatever is shown comes from the parser.

pub(super) fn defined_name(line: &str) -> Option<&str> {
    let code = line.trim_ascii_start();
    let is_top_level = code.len() == line.len();
    let mut rest = code.strip_prefix('#').filter(|rest| rest.starts_with("define")).unwrap_or(code);
    let mut is_qualified = false;
    loop {
        let (word, after) = split_word(rest);
        let is_variable = matches!(word, "const" | "let" | "var" | "val" | "local");
        if word.is_empty() || is_statement(word) {
            return None;
        }
        if introduces_name(word) && after.starts_with([' ', '*', '!']) {
            let (name, after) = name_after(word, after);
            // In C, `struct item *next;` uses a type, and `struct item *find(…)` defines a function.
            let is_use = matches!(word, "struct" | "enum" | "union")
                && after
                    .trim_ascii_start()
                    .starts_with(|c: char| c == '*' || c.is_ascii_lowercase())
                && !after.contains(" implements ");
            if is_use {
                break;
            }
            if !introduces_name(name) || !after.starts_with(' ') {
                return Some(name).filter(|name| !name.is_empty());
            }
        } else if !is_modifier(word) && !is_variable {
            break;
        }
        is_qualified |= !is_variable;
        let after =
            if word == "pub" && after.starts_with('(') { after.split_once(')')?.1 } else { after };
        rest = after.trim_ascii_start();
    }
    let stop = rest.find(['(', '=', ':', ';', '"', '\'', ',', '{', '/', '#']);
    let stop = match stop {
        Some(at) if rest[at..].starts_with("::") => rest.find(['(', '=', ';'])?,
        other => other?,
    };
    let (head, tail) = (rest[..stop].trim_ascii_end(), &rest[stop..]);
    let name = &head[head.trim_end_matches(is_word_char).len()..];
    let is_definition = match tail.as_bytes() {
        [b'(', ..] => {
            let ending = tail.trim_ascii_end();
            let has_type = name.len() < head.len();
            let opens_body =
                ending.ends_with('{') && !tail.contains("=>") && !tail.contains("function");
            !head.contains('.') && (opens_body || has_type && (is_top_level || is_qualified))
        }
        [b'=', b'=', ..] => false,
        [b'=' | b':', ..] => is_top_level || is_qualified || is_function_value(&tail[1..]),
        _ => false,
    };
    (is_definition && !name.is_empty()).then_some(name)
}

fn introduces_name(word: &str) -> bool {
    matches!(
        word,
        "def"
            | "class"
            | "fn"
            | "function"
            | "func"
            | "fun"
            | "struct"
            | "enum"
            | "union"
            | "trait"
            | "interface"
            | "type"
            | "typealias"
            | "module"
            | "object"
            | "protocol"
            | "record"
            | "mixin"
            | "macro_rules"
            | "define"
            | "defmodule"
            | "defprotocol"
            | "defp"
            | "defmacro"
    )
}

fn is_modifier(word: &str) -> bool {
    matches!(
        word,
        "pub"
            | "export"
            | "default"
            | "async"
            | "public"
            | "private"
            | "protected"
            | "internal"
            | "static"
            | "final"
            | "abstract"
            | "sealed"
            | "open"
            | "override"
            | "virtual"
            | "inline"
            | "unsafe"
            | "extern"
            | "declare"
            | "partial"
            | "readonly"
            | "data"
            | "case"
            | "suspend"
            | "typedef"
            | "annotation"
            | "value"
            | "implicit"
            | "mutating"
            | "fileprivate"
    )
}

fn is_statement(word: &str) -> bool {
    matches!(
        word,
        "if" | "else"
            | "elif"
            | "for"
            | "foreach"
            | "while"
            | "switch"
            | "match"
            | "return"
            | "catch"
            | "try"
            | "except"
            | "with"
            | "import"
            | "from"
            | "use"
            | "using"
            | "new"
            | "await"
            | "impl"
    )
}

/// Steps over a Go receiver, and over qualifiers as in `self.load` and `Shop::Item`.
fn name_after<'a>(keyword: &str, after: &'a str) -> (&'a str, &'a str) {
    let mut rest = after.trim_start_matches([' ', '*', '!']);
    if keyword == "func" && rest.starts_with('(') {
        rest = rest.split_once(") ").map_or("", |(_, rest)| rest);
    }
    loop {
        let (name, after) = split_word(rest);
        let separators = [".", "::", ":"].iter().take(if keyword == "function" { 3 } else { 2 });
        match separators.filter_map(|separator| after.strip_prefix(separator)).next() {
            Some(next) => rest = next,
            None => return (name, after),
        }
    }
}

fn is_function_value(value: &str) -> bool {
    let value = value.trim_ascii_start().trim_start_matches("async ");
    value.starts_with("function") || value.starts_with('(') && value.contains("=>")
}

fn split_word(text: &str) -> (&str, &str) {
    text.split_at(text.len() - text.trim_start_matches(is_word_char).len())
}

fn is_word_char(c: char) -> bool {
    c.is_alphanumeric() || c == '_'
}
