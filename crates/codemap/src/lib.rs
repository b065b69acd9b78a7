//! Text in, outline out. Internal to Cairn: no public API.
//!
//! [`outline`] parses a source text with tree-sitter and returns its definitions, with whole
//! signatures and no bodies, and what it imports. Each language is one small module of `rules`
//! that tells a shared walker which nodes define something. Rules are plain functions, not
//! tree-sitter queries, so nothing is compiled at start-up and a body is never searched.

mod definition;
mod errors;
mod highlight;
mod language;
mod masks;
mod model;
mod outliner;
mod parse;
mod recovery;
mod rules;
mod signature;
mod syntax;

use std::time::Duration;

pub use errors::syntax_errors;
pub use highlight::{Token, highlight};
pub use language::Language;
pub use model::{Binding, Flaw, Import, Kind, Outline, Symbol, Visibility};

/// For one file, however often parts of it are parsed again.
const TIME_LIMIT: Duration = Duration::from_secs(3);

/// Maps what parses, and notes in [`Outline::flaw`] if that was not all of it.
pub fn outline(text: &str, language: Language) -> Outline {
    outline_within(text, language, TIME_LIMIT)
}

/// Maps as much as is parsed in `time`.
pub fn outline_within(text: &str, language: Language, time: Duration) -> Outline {
    outliner::Outliner::new(text, language, time).run()
}
