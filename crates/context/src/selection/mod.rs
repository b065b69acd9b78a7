//! Files that someone chose one by one, kept between calls, and the package that they make now.

mod alignment;
mod shrink;
mod slices;

use std::{
    collections::{BTreeMap, HashSet},
    fmt::Write,
    path::PathBuf,
};

use cairn_codemap::Language;
use cairn_repo::{Diff, LineRange, RepoPath, Roots, SkipReason, Skipped, SourceFile, Warning};
use indexmap::IndexMap;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use crate::{
    Format, Mode, Package, Preset, Result, Workspace,
    graph::Graph,
    neighbours::{self, User},
    package::{Block, Brief, Changes, Entry, Lessons, Parts, code_map},
    sources::{Source, Sources},
    tree,
};
pub use slices::{Slice, Slices};

/// The most tokens for the code maps that the selected files bring in.
const MAX_AUTOMATIC_TOKENS: usize = 8000;
/// About what a map's lines in the tree take.
const TREE_LINE_TOKENS: usize = 15;

#[derive(Clone, Debug, Default)]
pub struct Selection {
    /// The files, in the order in which they were chosen.
    pub files: IndexMap<RepoPath, View>,
    /// Why the Context Builder chose each file, by its path. The reasons are no part of the
    /// package.
    pub reasons: BTreeMap<String, String>,
    pub diff: Option<SelectedDiff>,
    pub prompt: String,
    /// The ids of the written-up solutions that discovery has chosen for the prompt. With `None`,
    /// they are chosen by their words.
    pub solutions: Option<Vec<String>>,
    pub preset: Preset,
    /// Files are reduced until the package is within this many tokens.
    pub budget: Option<usize>,
    /// These files are reduced before the others.
    pub older: HashSet<RepoPath>,
    /// Whether each line starts with its number, so that a model can cite it.
    pub is_numbered: bool,
}

/// How a file is shown. It is stored, so its serialised form must stay readable.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "mode", rename_all = "snake_case")]
pub enum View {
    Full,
    Slices(Slices),
    Codemap,
    /// The file is not shown, not even as an automatic code map.
    Excluded,
}

/// The diff to include. It is computed anew for each package.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct SelectedDiff {
    pub compare: String,
    /// The paths to compare. No paths stand for every file.
    pub paths: Vec<PathBuf>,
}

/// A selection as the files are now, ready to be put together in whole or in part.
pub struct Rendering {
    format: Format,
    entries: Vec<Entry>,
    diff: Block,
    lessons: Lessons,
    brief: Brief,
    skipped: Vec<Skipped>,
    warnings: Vec<Warning>,
    budget: Option<usize>,
    /// What was selected, and had to become a code map or go.
    pub reduced: Vec<Skipped>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Sections {
    pub tree: bool,
    pub maps: bool,
    /// Whole files, slices, the diff and the lessons.
    pub contents: bool,
    pub prompt: bool,
}

impl Selection {
    /// The diff that the package has. A review is of the uncommitted changes, unless it names others.
    pub fn effective_diff(&self) -> Option<SelectedDiff> {
        let uncommitted = || SelectedDiff { compare: "uncommitted".into(), paths: Vec::new() };
        self.diff.clone().or_else(|| self.preset.wants_diff().then(uncommitted))
    }

    /// Adds a view of a file, and keeps all that is shown of that file already.
    pub fn widen(&mut self, roots: &Roots, path: RepoPath, view: View) {
        let merged = match (self.files.get(&path), view) {
            (Some(View::Full), _)
            | (Some(View::Slices(_)), View::Codemap)
            | (Some(_), View::Excluded) => return,
            (Some(View::Slices(old)), View::Slices(mut new)) => {
                let Ok(file) = roots.read_again(&path) else { return };
                let mut all = old.clone();
                new.follow(&file.text);
                all.add(&file.text, new.live().cloned());
                View::Slices(all)
            }
            (_, view) => view,
        };
        self.files.insert(path, merged);
    }
}

impl Workspace<'_> {
    /// Renders a selection. Its slices are moved to where their code is now.
    pub fn render(&self, selection: &mut Selection, format: Format) -> Result<Rendering> {
        self.render_with(selection, format, None)
    }

    /// Like [`Self::render`], but a `given` diff replaces the selection's own.
    pub fn render_with(
        &self,
        selection: &mut Selection,
        format: Format,
        given: Option<Diff>,
    ) -> Result<Rendering> {
        let mut warnings = Vec::new();
        let maps = self.automatic_maps(selection, format, &mut warnings)?;
        self.progress.begin("Reading the selection", selection.files.len());
        let Selection { budget, is_numbered, preset, .. } = *selection;
        let entry = |(path, view): (&RepoPath, &mut View)| {
            self.roots.check_cancellation()?;
            self.progress.step();
            let view = if preset == Preset::McpBuilder && *view != View::Excluded {
                &mut View::Codemap
            } else {
                view
            };
            Ok(self.entry(path, view, format, is_numbered))
        };
        let outcomes: Vec<_> = selection.files.par_iter_mut().map(entry).collect::<Result<_>>()?;
        let brief = Brief::new(format, selection.preset, &selection.prompt, budget)?;
        let mut rendering = Rendering {
            format,
            entries: Vec::new(),
            diff: Block::default(),
            lessons: Lessons::default(),
            brief,
            skipped: Vec::new(),
            warnings,
            budget,
            reduced: Vec::new(),
        };
        for outcome in outcomes {
            match outcome {
                Ok(entry) => rendering.entries.extend(entry),
                Err(skipped) => rendering.skipped.push(skipped),
            }
        }
        for (path, view) in &selection.files {
            if let View::Slices(slices) = view {
                rendering.warnings.extend(slices.gone().map(|slice| gone_warning(path, slice)));
            }
        }
        self.add_diff_and_lessons(selection, given, &mut rendering);
        self.shrink(selection, &mut rendering)?;
        rendering.add_automatic_maps(maps);
        Ok(rendering)
    }

    fn entry(
        &self,
        path: &RepoPath,
        view: &mut View,
        format: Format,
        is_numbered: bool,
    ) -> std::result::Result<Option<Entry>, Skipped> {
        let shown = |file: SourceFile| if is_numbered { numbered(file) } else { file };
        let read = || self.roots.read_again(path);
        Ok(match view {
            View::Excluded => None,
            View::Full => Some(Entry::full(format, &shown(read()?), "")),
            View::Codemap => {
                let Source { file, language, outline } = Source::parse(read()?, &self.cache);
                if language.is_none() {
                    return Err(Skipped::new(path, SkipReason::Unsupported));
                }
                Some(Entry::code_map(format, &file, &code_map(&outline, |_| true), ""))
            }
            View::Slices(slices) => {
                let file = read()?;
                slices.follow(&file.text);
                let ranges = slices.ranges();
                if ranges.is_empty() {
                    return Ok(None);
                }
                let source = Source::parse(file, &self.cache);
                let source = Source { file: shown(source.file), ..source };
                Some(Entry::slices(format, &source, ranges, &descriptions(slices)))
            }
        })
    }

    /// A diff that fails is only a warning: a branch that has gone must not make the rest of the
    /// selection useless.
    fn add_diff_and_lessons(
        &self,
        selection: &Selection,
        given: Option<Diff>,
        rendering: &mut Rendering,
    ) {
        let compare = selection.diff.as_ref().map(|diff| diff.compare.as_str());
        let paths = selection.diff.as_ref().map_or(&[][..], |diff| &diff.paths);
        let load = || {
            Changes::load(&self.roots, compare, paths, selection.preset)
                .unwrap_or_else(Changes::failed)
        };
        let changes = given.map_or_else(load, Changes::of);
        let room = rendering.budget.unwrap_or(usize::MAX) - rendering.brief.block.tokens;
        let shown = (&rendering.entries[..], &changes.diff);
        let task = (selection.prompt.as_str(), selection.solutions.as_deref());
        rendering.lessons = self.lessons(rendering.format, task, shown, rendering.budget, room / 4);
        // The diff may take what the files leave, and two thirds in any case.
        let files: usize =
            rendering.entries.iter().map(|it| it.file.tokens + TREE_LINE_TOKENS).sum();
        let left = room.saturating_sub(files + rendering.lessons.block.tokens);
        let (diff, left_out) = changes.fit(rendering.format, left.max(room / 3 * 2));
        let (cut, others): (Vec<_>, Vec<_>) =
            left_out.into_iter().partition(|it| it.reason == SkipReason::OverBudget);
        rendering.diff = diff;
        rendering.reduced.extend(cut);
        rendering.skipped.extend(others);
        rendering.warnings.extend(changes.diff.warnings);
    }

    /// Maps the files that the selected code uses, the most used first.
    fn automatic_maps(
        &self,
        selection: &mut Selection,
        format: Format,
        warnings: &mut Vec<Warning>,
    ) -> Result<Vec<Entry>> {
        let shown_lines = |(path, view): (&RepoPath, &mut View)| {
            Language::from_name(path.name())?;
            let ranges = match view {
                View::Full => vec![LineRange { first: 1, last: u32::MAX }],
                View::Slices(slices) => {
                    slices.follow(&self.roots.read_again(path).ok()?.text);
                    slices.ranges()
                }
                View::Codemap | View::Excluded => return None,
            };
            Some((path.clone(), ranges))
        };
        let code: Vec<_> = selection.files.par_iter_mut().filter_map(shown_lines).collect();
        if code.is_empty() {
            return Ok(Vec::new());
        }
        let maps = |sources: &Sources| {
            let user = |(path, ranges): &(RepoPath, Vec<LineRange>)| {
                Some(User {
                    id: sources.index.find(path.as_str())?,
                    ranges: ranges.clone(),
                    weight: 1.0,
                })
            };
            let users: Vec<User> = code.iter().filter_map(user).collect();
            let is_shown = |id| selection.files.contains_key(sources.index.path(id));
            let graph = Graph::new(sources);
            Ok(neighbours::maps(sources, &graph, &users, is_shown, format).flatten().collect())
        };
        self.with_index(&self.list()?, warnings, maps)
    }
}

impl Rendering {
    fn add_automatic_maps(&mut self, maps: Vec<Entry>) {
        let spent = self.assemble(Sections::ALL, None).tokens + maps.len() * TREE_LINE_TOKENS;
        let room = self.budget.unwrap_or(usize::MAX).saturating_sub(spent);
        let (maps, mut left_out) =
            neighbours::within(maps.into_iter(), room.min(MAX_AUTOMATIC_TOKENS));
        let chosen = self.entries.len();
        self.entries.extend(maps);
        while self.entries.len() > chosen && self.excess() > 0 {
            left_out.extend(self.entries.pop());
        }
        let detail = "used by the selection; add it to get its code map";
        self.skipped.extend(
            left_out
                .iter()
                .map(|map| Skipped::because(&map.file.path, SkipReason::OverBudget, detail)),
        );
    }

    pub fn package(&self, sections: Sections) -> Package {
        let budget = if sections == Sections::ALL { self.budget } else { None };
        self.assemble(sections, budget)
    }

    /// Assembles a package. With a budget its text is counted anew; without one, the counts of its
    /// blocks are added up.
    fn assemble(&self, sections: Sections, budget: Option<usize>) -> Package {
        let is_wanted = |entry: &&Entry| match entry.file.mode {
            Mode::Codemap => sections.maps,
            Mode::Full | Mode::Slices => sections.contents,
        };
        let entries: Vec<Entry> = self.entries.iter().filter(is_wanted).cloned().collect();

        let parts = Parts {
            format: self.format,
            note: &if sections.tree { self.note() } else { String::new() },
            tree: &if sections.tree { self.tree() } else { String::new() },
            entries: &entries,
            diff: if sections.contents { &self.diff } else { &Block::default() },
            lessons: if sections.contents { &self.lessons } else { &Lessons::default() },
            brief: if sections.prompt { &self.brief } else { &Brief::default() },
        };
        let mut package = parts.assemble(budget);
        package.skipped.clone_from(&self.skipped);
        package.warnings.splice(0..0, self.warnings.iter().cloned());
        package
    }

    pub fn tree(&self) -> String {
        tree::of(&self.entries)
    }

    pub fn diff_tokens(&self) -> usize {
        self.diff.tokens
    }
}

impl Sections {
    pub const ALL: Self = Self { tree: true, maps: true, contents: true, prompt: true };
}

fn numbered(file: SourceFile) -> SourceFile {
    SourceFile { text: with_line_numbers(&file.text, 1), ..file }
}

/// Puts its number and a tab before each line.
pub fn with_line_numbers(text: &str, first: u32) -> String {
    let mut numbered = String::with_capacity(text.len() * 5 / 4);
    for (number, line) in (first..).zip(text.split_inclusive('\n')) {
        let _ = write!(numbered, "{number}\t{line}");
    }
    numbered
}

fn descriptions(slices: &Slices) -> String {
    let described = slices.live().filter(|slice| !slice.description.is_empty());
    let text = |slice: &Slice| format!("lines {}: {}", slice.lines, slice.description);
    described.map(text).collect::<Vec<_>>().join("; ")
}

fn gone_warning(path: &RepoPath, slice: &Slice) -> Warning {
    let LineRange { first, last } = slice.lines;
    let mut message = format!("the code of the slice that was at lines {first}-{last}");
    if !slice.description.is_empty() {
        let _ = write!(message, " ({})", slice.description);
    }
    Warning::about(path, format!("{message} is gone; remove {path}:{first}-{last} to forget it"))
}
