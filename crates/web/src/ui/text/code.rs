//! Syntax highlighting.

use cairn_codemap::{Language, Token, highlight};

/// A longer text is not highlighted.
const MAX_HIGHLIGHTED_BYTES: usize = 400_000;

/// Returns each line as HTML that stands alone, without its line end.
pub(in crate::ui) fn highlighted_lines(text: &str, language: Option<Language>) -> Vec<String> {
    let text = &super::visible(text);
    let tokens = match language {
        Some(language) if text.len() <= MAX_HIGHLIGHTED_BYTES => highlight(text, language),
        _ => Vec::new(),
    };
    let mut lines = vec![String::new()];
    let mut at = 0;
    for (range, token) in tokens {
        append(&mut lines, &text[at..range.start], None);
        at = range.end;
        append(&mut lines, &text[range], Some(token));
    }
    append(&mut lines, &text[at..], None);
    lines.pop_if(|it| it.is_empty());
    lines
}

/// `info` follows a Markdown fence, and starts with a language's name or extension.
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
        if index > 0 {
            lines.push(String::new());
        }
        if let Some(line) = lines.last_mut()
            && !piece.is_empty()
        {
            let html = super::escaped(piece);
            *line += &match token.map(|it| format!("{it:?}").to_lowercase()) {
                Some(class) => format!("<span class=\"t-{class}\">{html}</span>"),
                None => html,
            };
        }
    }
}
