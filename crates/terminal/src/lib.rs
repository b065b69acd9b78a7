//! What a conversation needs of a terminal. Internal to Cairn: no public API.
//!
//! A [`Screen`] has a width, and may have colour. It turns Markdown and diffs into lines in which
//! nothing from the text can control the terminal. A [`MarkdownStream`] does that for a reply that
//! is still coming. The [`Editor`] keeps a draft at the bottom while such lines are printed above
//! it, into the terminal's own scrollback.

mod diff;
mod editor;
mod markdown;
mod screen;

pub use editor::{Completer, Completion, Editor, EditorOptions, Input, Question};
pub use markdown::MarkdownStream;
pub use screen::{Screen, Tone};
