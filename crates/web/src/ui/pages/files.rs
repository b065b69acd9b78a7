//! The project's files: a folder of the tree, a file's lines, and paths to suggest.

use std::ops::RangeInclusive;

use askama::{Template, filters::HtmlSafe};
use cairn_codemap::Language;
use cairn_operation::Result;
use cairn_repo::{RepoPath, Skipped};
use cairn_tools::{
    commands::ReadLines,
    file_search::{FileSearch, Mode},
    file_tree::ListFolder,
};

use crate::ui::{request::BrowserRequest, text};

const ENTRIES_AT_ONCE: usize = 500;
const MAX_SUGGESTIONS: usize = 200;

/// The rows of the file tree for one folder.
#[derive(Template)]
#[template(path = "parts/folder.html")]
pub(super) struct Folder<'a> {
    request: &'a BrowserRequest,
    /// Each entry's path, and whether it is a folder.
    entries: Vec<(RepoPath, bool)>,
    /// How many entries come up to the last of these, and how many after it.
    shown: usize,
    more: usize,
    skipped: Vec<Skipped>,
}

/// Some lines of a file, highlighted.
#[derive(Template)]
#[template(path = "parts/listing.html")]
pub(super) struct Listing {
    pub(super) lines: Vec<Line>,
    /// The number of the line after these, if the file has one.
    pub(super) next: Option<usize>,
}

pub(super) struct Line {
    number: usize,
    html: String,
    is_marked: bool,
}

impl<'a> Folder<'a> {
    pub(super) fn read(request: &'a BrowserRequest) -> Result<Self> {
        let listing = request.run(ListFolder(request.query.text("path")))?;
        let total = listing.folders.len() + listing.files.len();
        let folders = listing.folders.into_iter().map(|it| (it, true));
        let all = folders.chain(listing.files.into_iter().map(|it| (it, false)));
        let skip = request.query.number("skip").unwrap_or(0);
        let entries: Vec<_> = all.skip(skip).take(ENTRIES_AT_ONCE).collect();
        let shown = skip.saturating_add(entries.len());
        let more = total.saturating_sub(shown);
        Ok(Self { request, entries, shown, more, skipped: listing.skipped })
    }
}

impl Listing {
    /// Lines are counted from 1.
    pub(super) fn read(
        request: &BrowserRequest,
        path: &str,
        shown: RangeInclusive<usize>,
        is_marked: impl Fn(usize) -> bool,
    ) -> Result<Self> {
        let content = request.run(ReadLines { path: path.into(), numbered: false })?.text;
        let language = Language::detect(&text::last_name(path), &content);
        let all = text::highlighted_lines(&content, language);
        let next = (all.len() > *shown.end()).then(|| shown.end() + 1);
        let lines = (1..)
            .zip(all)
            .filter(|(number, _)| shown.contains(number))
            .map(|(number, html)| Line { number, html, is_marked: is_marked(number) });
        Ok(Self { lines: lines.collect(), next })
    }
}

impl HtmlSafe for Folder<'_> {}
impl HtmlSafe for Listing {}

/// The paths that have the typed text. Those that have it in the file's own name come first.
pub(super) fn suggest_paths(request: &BrowserRequest) -> Result<Vec<RepoPath>> {
    let Some(typed) = request.query.get("q") else {
        let mut files = request.run(ListFolder(String::new()))?.files;
        files.truncate(MAX_SUGGESTIONS);
        return Ok(files);
    };
    let search = FileSearch {
        pattern: typed.to_owned(),
        mode: Mode::Path,
        regex: Some(false),
        max_results: Some(MAX_SUGGESTIONS),
        ..FileSearch::default()
    };
    let mut paths = request.run(search)?.paths;
    let typed = typed.to_lowercase();
    paths.sort_by_key(|it| (!it.name().to_lowercase().contains(&typed), it.as_str().len()));
    Ok(paths)
}
