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
pub use highlight::{Token, highlight_lines, language_of_fence};
pub use language::Language;
pub use model::{Binding, Flaw, Import, Kind, Outline, Symbol, Visibility};
use outliner::Outliner;
use parse::TIME_LIMIT;

/// Maps what parses, and notes in [`Outline::flaw`] if that was not all of it.
pub fn outline(text: &str, language: Language) -> Outline {
    outline_within(text, language, TIME_LIMIT)
}

/// Maps as much as is parsed in `time`.
pub fn outline_within(text: &str, language: Language, time: Duration) -> Outline {
    let mut outliner = Outliner::new(text, language, rules::for_language(language), time);
    let used = outliner.parser.hide_bodies(language);
    if let Some(tree) = outliner.parser.parse(None) {
        let root = tree.root_node();
        outliner.read(root);
        if root.has_error() {
            let line = errors::in_tree(root).first().copied().unwrap_or(1);
            outliner.outline.flaw = Some(Flaw::SyntaxError { line });
            recovery::recover(&mut outliner, root);
        }
    }
    rules::refer_to_names(&used, language, &mut outliner);
    let mut outline = outliner.finish();
    for file in masks::script_files(text, language) {
        let (module, names) = (file.to_owned(), Vec::new());
        outline.imports.push(Import { module, names, visibility: Visibility::Private });
    }
    outline
}
