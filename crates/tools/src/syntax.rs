//! Finds the syntax errors that an edit brings in.

use cairn_codemap::{Language, syntax_errors};
use cairn_operation::config::file::line_at;
use cairn_repo::RepoPath;
use jsonc_parser::ParseOptions;
use serde::de::IgnoredAny;

/// The line of an error that `after` has and `before` had not. Errors are counted, not just looked
/// for, since a grammar may stumble over valid code.
pub(crate) fn new_error(path: &RepoPath, before: Option<&str>, after: &str) -> Option<u32> {
    let errors = |text: &str| match path.extension().to_ascii_lowercase().as_str() {
        "json" | "jsonc" => {
            Some(Vec::from_iter(json_error(text, before.filter(|_| !may_have_comments(path)))))
        }
        "toml" => Some(Vec::from_iter(toml_error(text))),
        _ => syntax_errors(text, Language::detect(path.name(), after)?),
    };
    let new = errors(after).filter(|new| !new.is_empty())?;
    let old = before.map_or(Some(Vec::new()), errors)?;
    let same_lines = before.unwrap_or_default().lines().zip(after.lines());
    let unchanged = same_lines.take_while(|(old, new)| old == new).count() as u32;
    let is_old = |line: &&u32| **line <= unchanged && old.contains(line);
    let first = new.iter().find(|line| !is_old(line)).filter(|_| new.len() > old.len())?;
    // A parser may blame the start of all that it could not make sense of.
    Some((*first).max(unchanged + 1))
}

/// Allows comments and trailing commas, but none of the parser's other liberties.
pub fn json_with_comments() -> ParseOptions {
    ParseOptions {
        allow_loose_object_property_names: false,
        allow_missing_commas: false,
        allow_single_quoted_strings: false,
        ..ParseOptions::default()
    }
}

fn may_have_comments(path: &RepoPath) -> bool {
    path.extension() == "jsonc"
        || matches!(path.stem(), "tsconfig" | "jsconfig" | "devcontainer" | "eslintrc")
        || path.folder().ends_with(".vscode")
}

/// Other `.json` files may have comments too. One that has had none must stay strict JSON.
fn json_error(text: &str, before: Option<&str>) -> Option<u32> {
    let strict = |text| serde_json::from_str::<IgnoredAny>(text).err();
    let error = strict(text)?;
    if before.is_some_and(|before| strict(before).is_none()) {
        return Some(error.line() as u32);
    }
    let lenient = jsonc_parser::parse_to_ast(text, &Default::default(), &json_with_comments());
    lenient.err().map(|error| error.line_display() as u32)
}

fn toml_error(text: &str) -> Option<u32> {
    Some(line_at(text, text.parse::<toml::Table>().err()?.span()))
}
