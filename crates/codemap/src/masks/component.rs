//! Finds the scripts in a Vue, Svelte or Astro component. Its markup and styles define nothing.

use std::ops::Range;

use crate::Language;

/// A `<script>` element, or Astro's front matter.
struct Script<'t> {
    attributes: &'t str,
    code: Range<usize>,
}

/// Blanks all but the scripts.
pub(super) fn only_scripts(text: &str, language: Language) -> String {
    let blank = |text: &str| -> String {
        text.bytes().map(|byte| if byte == b'\n' { '\n' } else { ' ' }).collect()
    };
    let mut masked = String::with_capacity(text.len());
    for script in scripts(text, language) {
        let is_data = attribute(script.attributes, "type").is_some_and(|it| it.contains("json"));
        if !is_data {
            masked += &blank(&text[masked.len()..script.code.start]);
            masked += &text[script.code];
        }
    }
    let rest = blank(&text[masked.len()..]);
    masked + &rest
}

/// The files that a component takes its scripts from, as in `<script src="./cart.ts">`.
pub(crate) fn script_files(text: &str, language: Language) -> Vec<&str> {
    let is_component = matches!(language, Language::Astro | Language::Svelte | Language::Vue);
    let scripts = if is_component { scripts(text, language) } else { Vec::new() };
    scripts.iter().filter_map(|script| attribute(script.attributes, "src")).collect()
}

fn scripts(text: &str, language: Language) -> Vec<Script<'_>> {
    let mut scripts = Vec::new();
    let mut at = 0;
    if language == Language::Astro
        && let Some(rest) = text.trim_start().strip_prefix("---")
        && let Some(length) = rest.find("\n---")
    {
        at = text.len() - rest.len() + length;
        scripts.push(Script { attributes: "", code: at - length..at });
    }
    while let Some(offset) = text[at..].find('<') {
        at += offset + 1;
        let rest = &text[at..];
        if rest.starts_with("!--") {
            at += rest.find("-->").unwrap_or(rest.len());
        } else if let Some(tag) = rest.strip_prefix("script")
            && tag.starts_with(|c: char| c == '>' || c.is_whitespace())
        {
            let Some(length) = end_of_tag(tag) else { break };
            let (attributes, start) = (&tag[..length], text.len() - tag.len() + length + 1);
            at = match text[start..].find("</script") {
                _ if attributes.ends_with('/') => start,
                Some(length) => start + length,
                None => text.len(),
            };
            scripts.push(Script { attributes, code: start..at });
        }
    }
    scripts
}

/// A `>` in quotes, as in `generic="T extends Row<Cell>"`, does not end the tag.
fn end_of_tag(tag: &str) -> Option<usize> {
    let mut quote = None;
    tag.bytes().position(|byte| {
        match (quote, byte) {
            (None, b'"' | b'\'') => quote = Some(byte),
            (Some(open), _) if open == byte => quote = None,
            _ => {}
        }
        quote.is_none() && byte == b'>'
    })
}

fn attribute<'t>(attributes: &'t str, name: &str) -> Option<&'t str> {
    let value = |it: &'t str| it.strip_prefix(name)?.strip_prefix('=');
    Some(
        attributes
            .split_whitespace()
            .find_map(value)?
            .trim_end_matches('/')
            .trim_matches(['"', '\'']),
    )
}
