//! Completion of the word before the cursor.

use std::sync::Arc;

use cairn_repo::escape_controls;
use reedline::{CompletionResult, Span, Suggestion};

use super::Context;

const MAX_HINTS: usize = 8;

pub trait Completer: Send + Sync {
    /// Returns what can replace `word`, best first. `is_first` if the message starts with it.
    fn complete(&self, word: &str, is_first: bool) -> Vec<Completion>;
}

pub struct Completion {
    pub text: String,
    pub description: Option<String>,
}

pub(super) struct Completing(pub(super) Arc<Context>);

impl reedline::Completer for Completing {
    fn complete(&mut self, line: &str, cursor: usize) -> CompletionResult {
        let (start, found) = completions(&self.0, line, cursor);
        let suggestion = |it: Completion| Suggestion {
            value: it.text,
            description: it.description.map(|it| escape_controls(&it, &[]).into_owned()),
            span: Span::new(start, cursor),
            append_whitespace: true,
            ..Suggestion::default()
        };
        CompletionResult::fresh(found.into_iter().map(suggestion).collect::<Vec<_>>())
    }
}

/// What Tab would offer, in a line.
pub(super) fn hint(context: &Context, line: &str, cursor: usize) -> Option<String> {
    Some(match &completions(context, line, cursor).1[..] {
        [] => return None,
        [Completion { text, description: Some(description) }] => format!("{text}: {description}"),
        found => {
            found.iter().take(MAX_HINTS).fold("Tab:".to_owned(), |line, it| line + "  " + &it.text)
        }
    })
}

/// Also returns where the word starts.
fn completions(context: &Context, line: &str, cursor: usize) -> (usize, Vec<Completion>) {
    let before = line.get(..cursor).unwrap_or_default();
    let word = before.rsplit(char::is_whitespace).next().unwrap_or_default();
    let start = before.len() - word.len();
    (start, context.options.completer.complete(word, start == 0))
}
