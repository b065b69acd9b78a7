//! The code that a lesson is about, and whether it is still as it was.

use std::{fmt, path::Path};

use cairn_codemap::{Language, outline};
use cairn_repo::{Access, LineRange, Lines, Roots};
use globset::GlobBuilder;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::Lesson;
use crate::text::fingerprint;

/// A name that more files define is tied to none of them.
const MAX_DEFINITIONS: usize = 3;

/// A hash of the code that a lesson is about. It is stored, so older forms must stay readable.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Anchor {
    path: String,
    /// `None` if the hash covers the whole file.
    symbol: Option<String>,
    hash: String,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(tag = "kind", content = "code", rename_all = "snake_case")]
pub enum Flag {
    Gone(String),
    Changed(String),
    /// The lesson's file marks it as stale.
    Stale,
}

impl Lesson {
    pub fn flags(&self, roots: &Roots) -> Vec<Flag> {
        let is_gone = |it: &&String| !is_glob(it) && !roots.first_folder().join(it).exists();
        let gone: Vec<&String> = self.paths.iter().filter(is_gone).collect();
        let flag = |Anchor { path, symbol, hash }: &Anchor| {
            let name = symbol.as_ref().map_or(path.clone(), |it| format!("{it} in {path}"));
            match read(roots, path).and_then(|text| hash_of(path, &text, symbol.as_deref())) {
                None => Some(Flag::Gone(name)),
                Some(now) => (now != *hash).then_some(Flag::Changed(name)),
            }
        };
        let of_code = self.code.iter().filter(|it| !gone.contains(&&it.path)).filter_map(flag);
        let of_paths = gone.iter().map(|it| Flag::Gone((*it).clone()));
        of_paths.chain(of_code).chain(self.stale.then_some(Flag::Stale)).collect()
    }

    /// Hashes the lesson's code as it is now, and returns the symbols that no file defines.
    pub(super) fn anchor(&mut self, roots: &Roots) -> Vec<String> {
        let anchor = |path: &str, symbol: Option<&String>| {
            let name = symbol.map(|it| last_name(it));
            let text = read(roots, path).filter(|text| name.is_none_or(|it| text.contains(it)))?;
            let hash = hash_of(path, &text, symbol.map(String::as_str))?;
            Some(Anchor { path: path.to_owned(), symbol: symbol.cloned(), hash })
        };
        let mut code = Vec::new();
        let mut unknown = Vec::new();
        for symbol in &self.symbols {
            let mut found: Vec<Anchor> =
                self.paths.iter().filter_map(|it| anchor(it, Some(symbol))).collect();
            if found.is_empty() {
                let files = roots
                    .list()
                    .files
                    .into_par_iter()
                    .filter(|it| Language::from_name(it.name()).is_some());
                found = files.filter_map(|it| anchor(it.as_str(), Some(symbol))).collect();
            }
            if found.is_empty() {
                unknown.push(symbol.clone());
            } else if found.len() <= MAX_DEFINITIONS {
                code.extend(found);
            }
        }
        let whole =
            self.paths.iter().filter(|path| code.iter().all(|it: &Anchor| it.path != **path));
        let whole: Vec<Anchor> = whole.filter_map(|it| anchor(it, None)).collect();
        self.code = [code, whole].concat();
        unknown
    }
}

impl fmt::Display for Flag {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Gone(code) => write!(out, "{code} is gone"),
            Self::Changed(code) => write!(out, "{code} has changed since"),
            Self::Stale => out.write_str("it is marked as stale"),
        }
    }
}

/// Whether a file, a folder or a glob matches any of `paths`.
pub(super) fn covers(pattern: &str, paths: &[String]) -> bool {
    if is_glob(pattern) {
        let glob = GlobBuilder::new(pattern).build().map(|it| it.compile_matcher());
        return glob.is_ok_and(|glob| paths.iter().any(|it| glob.is_match(it)));
    }
    let pattern = pattern.trim_start_matches("./").trim_end_matches('/');
    paths
        .iter()
        .filter_map(|it| it.strip_prefix(pattern))
        .any(|it| it.is_empty() || it.starts_with('/'))
}

/// Returns `total` for `Cart.total` or `Cart::total`.
pub(super) fn last_name(symbol: &str) -> &str {
    symbol.trim_end_matches("()").rsplit(['.', ':', '#']).next().unwrap_or(symbol)
}

fn is_glob(path: &str) -> bool {
    path.contains(['*', '?'])
}

fn read(roots: &Roots, path: &str) -> Option<String> {
    Some(roots.read(&roots.resolve(Path::new(path)).ok()?, Access::Named).ok()?.text)
}

fn hash_of(path: &str, text: &str, symbol: Option<&str>) -> Option<String> {
    let Some(symbol) = symbol else { return Some(fingerprint(text)) };
    let language = Language::detect(path.rsplit('/').next()?, text)?;
    let lines = Lines::new(text);
    let mut own = outline(text, language).symbols;
    own.retain(|it| it.name == last_name(symbol));
    let code = own.iter().map(|it| lines.slice(LineRange { first: it.line, last: it.end_line }));
    (!own.is_empty()).then(|| fingerprint(&code.collect::<String>()))
}
