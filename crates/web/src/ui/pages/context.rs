//! The selection and its tokens, beside the file tree.

use askama::Template;
use cairn_context::{Format, Mode, Preset};
use cairn_operation::{Error, Result};
use cairn_repo::{LineRange, RepoPath, SkipReason, Skipped, Warning};
use cairn_tools::{
    file_search::FileSearch,
    overview::Overview,
    prompt::{Prompt, PromptReply},
    workspace_context::{Breakdown, ContextReply, WorkspaceContext},
};
use serde::Serialize;

use super::{
    Sidebar,
    files::{Folder, Listing},
    wrong_reply,
};
use crate::ui::{
    controls::{Action, Button},
    render,
    request::{BrowserRequest, Url},
    text,
};

/// The Context Builder's default, for a package that another model reads.
const DEFAULT_BUDGET: usize = 60_000;
const MAX_FOUND: usize = 300;
const LINES_AT_ONCE: usize = 3000;

#[derive(Template)]
#[template(path = "context.html")]
struct ContextPage<'a> {
    request: &'a BrowserRequest,
    sidebar: &'a Sidebar<'a>,
    /// A refresh has no tree.
    tree: Option<Folder<'a>>,
    /// The file that is open. If it cannot be read, the rest of the page is still of use.
    file: Option<(&'a str, Result<Listing>)>,
    search: Option<Result<SearchResult>>,
    prompt: String,
    budget: usize,
    /// `xml` or `markdown`.
    format: &'static str,
    /// Why the selection cannot be fitted to the budget. The overview is then of all of it.
    misfit: Option<Error>,
    overview: &'a Overview,
    breakdown: Breakdown,
}

struct SearchResult {
    paths: Vec<RepoPath>,
    is_cut: bool,
}

/// One part of the meter of tokens.
struct MeterPart {
    class: &'static str,
    label: &'static str,
    tokens: usize,
    tokens_before: usize,
}

pub(super) fn page(request: &BrowserRequest, sidebar: &Sidebar) -> Result<String> {
    let budget = request.query.number("budget").filter(|it| *it > 0).unwrap_or(DEFAULT_BUDGET);
    let (format, format_name) = match request.query.get("format") {
        Some("markdown") => (Format::Markdown, "markdown"),
        _ => (Format::Xml, "xml"),
    };
    let (reply, misfit) = match request.run(WorkspaceContext::overview(format, Some(budget))) {
        Ok(reply) => (reply, None),
        Err(error) => (request.run(WorkspaceContext::overview(format, None))?, Some(error)),
    };
    let ContextReply::Snapshot { overview, breakdown, .. } = reply else {
        return Err(wrong_reply());
    };
    let PromptReply::Prompt { prompt, .. } = request.run(Prompt::default())? else {
        return Err(wrong_reply());
    };
    render(ContextPage {
        request,
        sidebar,
        tree: if request.refresh.is_none() { Some(Folder::read(request)?) } else { None },
        file: request.query.get("file").map(|path| (path, open_file(request, &overview, path))),
        search: request.query.get("find").map(|pattern| search(request, pattern)),
        prompt,
        budget,
        format: format_name,
        misfit,
        overview: &overview,
        breakdown,
    })
}

/// The lines of the file's selected slices are marked.
fn open_file(request: &BrowserRequest, overview: &Overview, path: &str) -> Result<Listing> {
    let mut files = overview.files.iter().map(|it| &it.file);
    let sliced = files.find(|it| it.path.as_str() == path && it.mode == Mode::Slices);
    let slices = sliced.map_or(&[][..], |it| &it.ranges);
    let first: usize = request.query.number("line").unwrap_or(1);
    Listing::read(request, path, first..=first.saturating_add(LINES_AT_ONCE - 1), |line| {
        slices.iter().any(|it| (it.first as usize..=it.last as usize).contains(&line))
    })
}

fn search(request: &BrowserRequest, pattern: &str) -> Result<SearchResult> {
    let found = request.run(FileSearch {
        pattern: pattern.to_owned(),
        count_only: true,
        max_results: Some(MAX_FOUND),
        ..FileSearch::default()
    })?;
    let mut paths = found.paths;
    for file in found.files {
        if !paths.contains(&file.path) {
            paths.push(file.path);
        }
    }
    Ok(SearchResult { paths, is_cut: found.cut })
}

impl ContextPage<'_> {
    /// This page's address, with no file or search open.
    fn url(&self) -> Url<'_> {
        self.request.url("/context").with("budget", self.budget).with("format", self.format)
    }

    fn remove_lines(&self, path: &str, lines: &LineRange) -> Button {
        let slice = format!("{path}:{lines}");
        self.select("remove", &slice, None)
            .button("×")
            .class("link")
            .labelled(format!("Remove {slice}"))
    }

    /// What has become of a selected file that is not shown as it was chosen.
    fn reduction(&self, path: &RepoPath) -> Option<String> {
        let skipped = self.overview.notes.skipped.iter().find(|it| it.path == *path)?;
        Some(match (skipped.reason, &skipped.detail) {
            (SkipReason::OverBudget, Some(detail)) => format!("To fit the budget, {detail}"),
            (reason, _) => format!("Left out: {reason}"),
        })
    }

    fn is_chosen(&self, path: &RepoPath) -> bool {
        let Overview { files, absent, .. } = self.overview;
        absent.contains(path) || files.iter().any(|it| !it.automatic && it.file.path == *path)
    }

    /// The selected files that had to be cut or left out for the budget.
    fn reduced_count(&self) -> usize {
        let over =
            self.overview.notes.skipped.iter().filter(|it| it.reason == SkipReason::OverBudget);
        over.filter(|it| self.is_chosen(&it.path)).count()
    }

    /// What is left out without having been chosen by itself, as a part of the diff may be.
    fn other_omissions(&self) -> Vec<&Skipped> {
        self.overview.notes.skipped.iter().filter(|it| !self.is_chosen(&it.path)).collect()
    }

    /// The warnings, but for those that have a row of their own.
    fn warnings(&self) -> Vec<&Warning> {
        let Overview { notes, gone, .. } = self.overview;
        let has_row = |it: &Warning| gone.iter().any(|slice| it.path.as_ref() == Some(&slice.path));
        notes.warnings.iter().filter(|it| !has_row(it)).collect()
    }

    fn select(&self, op: &str, path: impl Serialize, mode: Option<&str>) -> Action {
        let action = Action::new("manage_selection").arg("op", op).arg("paths", [path]);
        action.arg("mode", mode).arg("strict", true)
    }

    /// How each chosen file is selected, for the marks in the tree.
    fn modes(&self) -> Vec<(&RepoPath, Mode)> {
        let chosen = self.overview.files.iter().filter(|it| !it.automatic);
        chosen.map(|it| (&it.file.path, it.file.mode)).collect()
    }

    fn meter_parts(&self) -> [MeterPart; 5] {
        let Breakdown { whole_files, slices, code_maps, diff, other } = self.breakdown;
        let mut sum = 0;
        [
            ("whole_files", "Whole files", whole_files),
            ("slices", "Slices", slices),
            ("code_maps", "Code maps", code_maps),
            ("diff", "Diff", diff),
            ("other", "Prompt and tree", other),
        ]
        .map(|(class, label, tokens)| {
            sum += tokens;
            MeterPart { class, label, tokens, tokens_before: sum - tokens }
        })
    }

    /// The share of the meter's width that so many tokens take.
    fn meter_share(&self, tokens: &usize) -> String {
        let whole = self.overview.tokens.max(self.budget);
        format!("{:?}%", 100.0 * *tokens as f64 / whole as f64)
    }
}
