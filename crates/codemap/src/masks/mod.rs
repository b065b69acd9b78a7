//! Hides from a grammar the legal code that is known to derail it, and what an outline does not need.
//!
//! Bytes are overwritten and never moved, so every position still holds for the real text, which
//! is what signatures are taken from.

mod braces;
mod c;
mod component;
mod csharp;
mod kotlin;
mod lexing;
mod python;

pub(crate) use braces::UsedName;
pub(crate) use component::script_files;

use std::{borrow::Cow, ops::Range};

use crate::Language;

struct Masked<'t>(Cow<'t, str>);

/// What an outline does not need of a text.
#[derive(Default)]
pub(crate) struct Hidden {
    /// The names that the hidden bodies use.
    pub(crate) names: Vec<UsedName>,
    /// The blanked bodies and the long comments, in order. The parser need not even read these.
    pub(crate) gaps: Vec<Range<usize>>,
    /// The items within Rust's macros, in order. Each is parsed on its own, and not with the whole.
    pub(crate) wrapped: Vec<Range<usize>>,
}

/// A line without the white space around it, and the byte at which that starts.
struct Line<'t> {
    start: usize,
    code: &'t str,
}

pub(crate) fn apply(text: &str, language: Language) -> Cow<'_, str> {
    let mut masked = Masked(text.into());
    match language {
        Language::C | Language::Cpp => c::hide_macros(text, &mut masked),
        Language::CSharp => csharp::hide_conditions(text, &mut masked),
        Language::Kotlin => kotlin::simplify(text, &mut masked),
        Language::Astro | Language::Svelte | Language::Vue => {
            masked.0 = component::only_scripts(text, language).into();
        }
        Language::Notebook => python::hide_magics(text, &mut masked),
        _ => {}
    }
    masked.0
}

pub(crate) fn without_bodies(text: Cow<'_, str>, language: Language) -> (Cow<'_, str>, Hidden) {
    let mut masked = Masked(text);
    let language = language.of_code();
    let hidden = match language {
        Language::Python => Some(python::hide_bodies(&mut masked)),
        Language::C | Language::Cpp | Language::Go | Language::Java | Language::Rust => {
            braces::hide_bodies(&mut masked, language)
        }
        _ if lexing::is_script(language) => braces::hide_bodies(&mut masked, language),
        _ => None,
    };
    (masked.0, hidden.unwrap_or_default())
}

impl Masked<'_> {
    /// Overwrites part of a line. `within` counts from the start of the line's code, and `filler`
    /// is one byte long.
    fn fill(&mut self, line: &Line, within: Range<usize>, filler: &str) {
        let bytes = line.start + within.start..line.start + within.end;
        self.0.to_mut().replace_range(bytes, &filler.repeat(within.len()));
    }
}

fn lines(text: &str) -> impl Iterator<Item = Line<'_>> {
    let mut end = 0;
    text.split_inclusive('\n').map(move |line| {
        end += line.len();
        Line { start: end - line.trim_start().len(), code: line.trim() }
    })
}
