//! What a selection holds, and what it costs.

use std::{collections::HashSet, fmt};

use cairn_context::{Mode, Package, PackedFile, Preset, Selection, View};
use cairn_operation::notes::{Notes, counted};
use cairn_repo::{LineRange, RepoPath, escape_controls};
use serde::Serialize;

/// The name by which the diff is listed, and removed.
pub(crate) const DIFF_PATH: &str = "cairn://diff";
/// How many files a summary names.
pub(crate) const SUMMARY_FILES: usize = 30;

#[derive(Debug, Serialize)]
pub struct Overview {
    /// The size of the whole package.
    pub tokens: usize,
    pub files: Vec<SelectedFile>,
    pub gone: Vec<GoneSlice>,
    pub diff: Option<String>,
    pub preset: Preset,
    #[serde(flatten)]
    pub notes: Notes,
    /// The files that are selected and not in the package, as when they are deleted.
    #[serde(skip)]
    pub absent: Vec<RepoPath>,
    #[serde(skip)]
    max_named: usize,
    #[serde(skip)]
    pub(crate) budget: Option<usize>,
}

#[derive(Debug, Serialize)]
pub struct SelectedFile {
    #[serde(flatten)]
    pub file: PackedFile,
    /// A code map that came with the selected files.
    pub automatic: bool,
    /// Why the Context Builder chose the file.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
}

#[derive(Debug, Serialize)]
pub struct GoneSlice {
    pub path: RepoPath,
    pub lines: LineRange,
    description: String,
}

impl Overview {
    /// `package` is all of `selection`, rendered.
    pub(crate) fn new(selection: &Selection, package: &Package, max_named: usize) -> Self {
        let describe = |file: &PackedFile| SelectedFile {
            automatic: !selection.files.contains_key(&file.path),
            reason: selection.reasons.get(file.path.as_str()).cloned(),
            file: file.clone(),
        };
        let mut gone = Vec::new();
        for (path, view) in &selection.files {
            let View::Slices(slices) = view else { continue };
            gone.extend(slices.gone().map(|slice| GoneSlice {
                path: path.clone(),
                lines: slice.lines,
                description: slice.description.clone(),
            }));
        }
        let shown: HashSet<&RepoPath> = package.files.iter().map(|it| &it.path).collect();
        let is_absent =
            |(path, view): &(&RepoPath, &View)| **view != View::Excluded && !shown.contains(path);
        Self {
            absent: selection.files.iter().filter(is_absent).map(|it| it.0.clone()).collect(),
            tokens: package.tokens,
            files: package.files.iter().map(describe).collect(),
            gone,
            diff: selection.diff.as_ref().map(|diff| diff.compare.clone()),
            preset: selection.preset,
            notes: Notes { skipped: package.skipped.clone(), warnings: package.warnings.clone() },
            max_named,
            budget: None,
        }
    }
}

impl fmt::Display for Overview {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (automatic, chosen): (Vec<_>, Vec<_>) = self.files.iter().partition(|it| it.automatic);
        let files = counted(chosen.len(), "file");
        write!(out, "Selection: {files}, {}", counted(self.tokens, "token"))?;
        match self.preset {
            Preset::Standard => writeln!(out)?,
            preset => writeln!(out, ", preset {}", preset.name())?,
        }
        for file in chosen.iter().take(self.max_named) {
            writeln!(out, "{file}")?;
        }
        if chosen.len() > self.max_named {
            writeln!(out, "… and {} more; view files lists all", chosen.len() - self.max_named)?;
        }
        if let Some(compare) = &self.diff {
            writeln!(out, "{DIFF_PATH} ({})", escape_controls(compare, &[]))?;
        }
        if !automatic.is_empty() {
            let tokens = counted(automatic.iter().map(|it| it.file.tokens).sum(), "token");
            let names = automatic.iter().take(self.max_named).map(|it| it.file.path.to_string());
            let more = if automatic.len() > self.max_named { ", …" } else { "" };
            let names = names.collect::<Vec<_>>().join(", ");
            writeln!(out, "Automatic code maps ({tokens}): {names}{more}")?;
        }
        // The automatic maps give way by themselves.
        let needed = self.tokens - automatic.iter().map(|it| it.file.tokens).sum::<usize>();
        match self.budget {
            Some(budget) if needed > budget => {
                writeln!(out, "That is {} over the budget of {budget}.", needed - budget)?
            }
            Some(budget) if !automatic.is_empty() => writeln!(
                out,
                "Without those maps, which give way, that is {needed} of the budget of {budget}."
            )?,
            Some(budget) => {
                writeln!(out, "The budget of {budget} has room for {} more.", budget - needed)?
            }
            None => {}
        }
        self.notes.fmt(out)
    }
}

impl fmt::Display for SelectedFile {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let PackedFile { path, mode, ranges, tokens, why, .. } = &self.file;
        match mode {
            Mode::Full => write!(out, "{path} ({tokens})")?,
            Mode::Codemap => write!(out, "{path} (code map, {tokens})")?,
            Mode::Slices => {
                let ranges: Vec<String> = ranges.iter().map(LineRange::to_string).collect();
                write!(out, "{path}:{} ({tokens})", ranges.join(","))?;
            }
        }
        if why.is_empty() { Ok(()) } else { write!(out, " {}", escape_controls(why, &[])) }
    }
}
