//! Highlighting.

use std::fmt::Write;

use cairn_codemap::{Language, Token, highlight};
use minijinja::HtmlEscape;

/// More is shown plain.
const MAX_HIGHLIGHTED_BYTES: usize = 400_000;

/// Each is HTML that stands alone, without its line end.
pub(in crate::ui) fn highlighted_lines(text: &str, language: Option<Language>) -> Vec<String> {
    let text = &super::visible(text);
    let language = language.filter(|_| text.len() <= MAX_HIGHLIGHTED_BYTES);
    let (mut lines, mut at) = (vec![String::new()], 0);
    for (range, token) in language.map(|it| highlight(text, it)).unwrap_or_default() {
        append(&mut lines, &text[at..range.start], None);
        at = range.end;
        append(&mut lines, &text[range], Some(token));
    }
    append(&mut lines, &text[at..], None);
    lines.pop_if(|it| it.is_empty());
    lines
}

/// By the word after a Markdown fence, which is a name or an extension.
pub(super) fn language_of_fence(info: &str) -> Option<Language> {
    let word = info.split([' ', ',', ':']).next()?.to_lowercase();
    let extension = match word.as_str() {
        "csharp" | "c#" => "cs",
        "elixir" => "ex",
        "golang" => "go",
        "javascript" => "js",
        "kotlin" => "kt",
        "python" => "py",
        "ruby" => "rb",
        "rust" => "rs",
        "shell" | "zsh" => "sh",
        "typescript" => "ts",
        other => other,
    };
    Language::from_name(&format!("a.{extension}"))
}

fn append(lines: &mut Vec<String>, text: &str, token: Option<Token>) {
    for (index, piece) in text.split('\n').enumerate() {
        lines.extend((index > 0).then(String::new));
        let Some(line) = lines.last_mut().filter(|_| !piece.is_empty()) else { continue };
        let _ = match token.map(|it| format!("{it:?}").to_lowercase()) {
            Some(class) => write!(line, "<span class=\"t-{class}\">{}</span>", HtmlEscape(piece)),
            None => write!(line, "{}", HtmlEscape(piece)),
        };
    }
}
