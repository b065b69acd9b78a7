//! Syntax highlighting.

use cairn_codemap::{Language, Token, highlight_lines};

/// Returns each line as HTML that stands alone, without its line end.
pub(in crate::ui) fn highlighted_lines(text: &str, language: Option<Language>) -> Vec<String> {
    let html = |(piece, token): &(&str, Option<Token>)| {
        let html = super::escaped(piece);
        match token.map(|it| format!("{it:?}").to_lowercase()) {
            Some(class) => format!("<span class=\"t-{class}\">{html}</span>"),
            None => html,
        }
    };
    let text = super::visible(text);
    highlight_lines(&text, language).iter().map(|line| line.iter().map(html).collect()).collect()
}
