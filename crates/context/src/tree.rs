//! Folder trees, pruned to fit a number of tokens.

use std::{collections::BTreeMap, ffi::OsString, fmt::Write};

use cairn_repo::{Listing, RepoPath, Skipped, Warning, escape_controls};
use serde::Serialize;

use crate::{Error, Mode, Result, Workspace, count_tokens, package::Entry};

#[derive(Debug, Default)]
pub struct TreeRequest {
    pub paths: Vec<OsString>,
    pub max_depth: Option<usize>,
    pub folders_only: bool,
    pub budget: Option<usize>,
}

#[derive(Debug, Serialize)]
pub struct Tree {
    pub text: String,
    /// Every file, also where the text is pruned.
    pub files: Vec<RepoPath>,
    pub skipped: Vec<Skipped>,
    pub warnings: Vec<Warning>,
}

/// How much of a tree to show. Marked files, and the folders above them, always are.
#[derive(Clone, Copy)]
struct Detail {
    /// The levels of folders that are opened.
    depth: usize,
    /// The most unmarked entries shown in one folder.
    per_folder: usize,
    folders_only: bool,
}

#[derive(Default)]
struct Folder<'a> {
    folders: BTreeMap<&'a str, Folder<'a>>,
    /// Each file's name and its mark, which may be empty.
    files: Vec<(&'a str, &'static str)>,
    /// The number of files at any depth.
    count: usize,
    has_marks: bool,
}

impl Workspace<'_> {
    pub fn tree(&self, request: &TreeRequest) -> Result<Tree> {
        let located = self.roots.locate(&request.paths)?;
        let files: Vec<RepoPath> = located.targets.into_iter().map(|target| target.path).collect();
        let top = Folder::of(files.iter().map(|path| (path, "")));
        // Depth counts from the folder that was asked for.
        let start = if request.paths.is_empty() { 0 } else { top.lone_folders() };
        let depth = request.max_depth.map_or(usize::MAX, |depth| depth.saturating_add(start));
        let everything =
            Detail { depth, per_folder: usize::MAX, folders_only: request.folders_only };
        let text = match request.budget {
            None => top.render(everything),
            Some(budget) => {
                let shallow =
                    [0, 5].map(|per_folder| Detail { depth: start + 1, per_folder, ..everything });
                let deeper = (start + 1..depth.min(start + 20)).map(|depth| Detail {
                    depth,
                    per_folder: 30,
                    ..everything
                });
                let whole = [Detail { per_folder: 30, ..everything }, everything];
                top.render_within(shallow.into_iter().chain(deeper).chain(whole), budget)
                    .ok_or_else(|| {
                        let needed = count_tokens(&top.render(shallow[0]));
                        Error::BudgetTooSmall { budget, needed, what: "the smallest tree" }
                    })?
            }
        };
        Ok(Tree { text, files, skipped: located.skipped, warnings: located.warnings })
    }
}

/// Renders a tree with the package's files marked, among as many other files as fit in `room`.
pub(crate) fn around(entries: &[Entry], listing: &Listing, room: usize) -> String {
    let marks: foldhash::HashMap<&RepoPath, &str> =
        entries.iter().map(|entry| (&entry.file.path, mark(entry))).collect();
    let top =
        Folder::of(listing.files.iter().map(|path| (path, marks.get(path).copied().unwrap_or(""))));
    let levels = [0, 3, 6, 12, 25, 50].map(|per_folder| Detail {
        depth: 1,
        per_folder,
        folders_only: false,
    });
    let deeper = [2, 3, 8].map(|depth| Detail { depth, ..levels[5] });
    top.render_within(levels.into_iter().chain(deeper), room).unwrap_or_default()
}

/// Renders a tree of only the package's files, marked.
pub(crate) fn of(entries: &[Entry]) -> String {
    Folder::of(entries.iter().map(|entry| (&entry.file.path, mark(entry))))
        .render(Detail::EVERYTHING)
}

/// Renders a tree of only the package's files, without marks.
pub(crate) fn unmarked(entries: &[Entry]) -> String {
    Folder::of(entries.iter().map(|entry| (&entry.file.path, ""))).render(Detail::EVERYTHING)
}

fn mark(entry: &Entry) -> &'static str {
    match entry.file.mode {
        Mode::Full => " *",
        Mode::Slices => " * (slices)",
        Mode::Codemap => " * (code map)",
    }
}

impl Detail {
    const EVERYTHING: Self =
        Self { depth: usize::MAX, per_folder: usize::MAX, folders_only: false };
}

impl<'a> Folder<'a> {
    fn of(files: impl IntoIterator<Item = (&'a RepoPath, &'static str)>) -> Self {
        let mut top = Self::default();
        let split = |(path, mark): (&'a RepoPath, _)| {
            let name = path.name();
            (&path.as_str()[..path.as_str().len() - name.len()], (name, mark))
        };
        let files: Vec<_> = files.into_iter().map(split).collect();
        for neighbours in files.chunk_by(|a, b| a.0 == b.0) {
            let has_marks = neighbours.iter().any(|(_, (_, mark))| !mark.is_empty());
            let mut folder = &mut top;
            let mut names = neighbours[0].0.split('/').filter(|name| !name.is_empty());
            loop {
                folder.count += neighbours.len();
                folder.has_marks |= has_marks;
                let Some(name) = names.next() else { break };
                folder = folder.folders.entry(name).or_default();
            }
            folder.files.extend(neighbours.iter().map(|(_, file)| *file));
        }
        top
    }

    /// Tries rising levels of detail until one does not fit, and returns the last tree that did.
    fn render_within(
        &self,
        levels: impl IntoIterator<Item = Detail>,
        tokens: usize,
    ) -> Option<String> {
        levels
            .into_iter()
            .map(|detail| self.render(detail))
            .take_while(|text| text.len() <= tokens || count_tokens(text) <= tokens)
            .last()
    }

    fn render(&self, detail: Detail) -> String {
        let mut text = String::new();
        self.write(&mut text, 0, detail);
        text
    }

    fn write(&self, text: &mut String, level: usize, detail: Detail) {
        let indent = "  ".repeat(level);
        let mut room = detail.per_folder;
        let mut admit = |is_marked: bool| {
            if is_marked {
                return true;
            }
            let has_room = room > 0;
            room = room.saturating_sub(1);
            has_room
        };
        let mut hidden = 0;
        for (name, folder) in &self.folders {
            let name = escape_controls(name, &[]);
            if !admit(folder.has_marks) {
                hidden += folder.count;
            } else if folder.has_marks
                || level + 1 < detail.depth && !(detail.folders_only && folder.folders.is_empty())
            {
                let _ = writeln!(text, "{indent}{name}/");
                folder.write(text, level + 1, detail);
            } else {
                let _ = writeln!(text, "{indent}{name}/ ({})", files(folder.count, ""));
            }
        }
        if !detail.folders_only {
            for (name, mark) in &self.files {
                if admit(!mark.is_empty()) {
                    let _ = writeln!(text, "{indent}{}{mark}", escape_controls(name, &[]));
                } else {
                    hidden += 1;
                }
            }
        }
        if hidden > 0 {
            let _ = writeln!(text, "{indent}… {}", files(hidden, "more "));
        }
    }

    /// How many levels from the top hold one folder and nothing else.
    fn lone_folders(&self) -> usize {
        match self.folders.values().next() {
            Some(only) if only.count == self.count => 1 + only.lone_folders(),
            _ => 0,
        }
    }
}

fn files(count: usize, adjective: &str) -> String {
    format!("{count} {adjective}file{}", if count == 1 { "" } else { "s" })
}
