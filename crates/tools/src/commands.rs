//! The operations behind the commands that only read. All but those on the selection work where
//! the caller started, and never open the store.

use std::{ffi::OsString, ops::ControlFlow};

use cairn_context::{
    Format, Map, MapRequest, PackRequest, Package, Sections, Selection, Tree, TreeRequest,
};
use cairn_operation::{
    Authority, CallContext, Operation, Result,
    contexts::load_selection,
    notes::Notes,
    workspace::{in_workspace, render_selection},
};
use cairn_repo::{FileMatches, LineRange, Lines, RepoPath, Search, SearchOptions, Warning};
use serde::Serialize;

use crate::matches::search_targets;

/// Reports every matching line, as it is found.
pub struct SearchFiles<'a> {
    pub pattern: &'a str,
    pub paths: &'a [OsString],
    pub options: &'a SearchOptions,
    /// Called for each file as it is found, so that only one is held at a time.
    pub on_file: &'a mut dyn FnMut(FileMatches) -> ControlFlow<()>,
}

/// Reads a file, or ranges of its lines.
pub struct ReadLines {
    /// A file, with or without ranges.
    pub path: OsString,
    pub numbered: bool,
}

#[derive(Serialize)]
pub struct Excerpt {
    path: RepoPath,
    pub text: String,
    ranges: Vec<LineRange>,
    total_lines: u32,
    pub warnings: Vec<Warning>,
}

/// Lists the files as a tree.
pub struct ShowTree(pub TreeRequest);

/// Makes the code maps of files.
pub struct MapFiles(pub MapRequest);

/// Packages the files that are named.
pub struct PackFiles(pub PackRequest);

/// Tells whether anything is selected.
pub struct HasSelection;

/// Packages the selection.
pub struct PackSelection {
    pub format: Format,
}

impl Operation for HasSelection {
    const NAME: &'static str = "select has";
    const AUTHORITY: Authority = Authority::Read;
    type Reply = bool;

    fn run(self, cx: &CallContext) -> Result<bool> {
        let Selection { files, diff, prompt, .. } = load_selection(cx)?;
        Ok(!files.is_empty() || diff.is_some() || !prompt.is_empty())
    }
}

impl Operation for PackFiles {
    const NAME: &'static str = "pack";
    const AUTHORITY: Authority = Authority::Read;
    type Reply = Package;

    fn run(self, cx: &CallContext) -> Result<Self::Reply> {
        in_workspace(cx, &cx.start()?, |workspace| workspace.pack(&self.0))
    }
}

impl Operation for MapFiles {
    const NAME: &'static str = "map";
    const AUTHORITY: Authority = Authority::Read;
    type Reply = Map;

    fn run(self, cx: &CallContext) -> Result<Self::Reply> {
        in_workspace(cx, &cx.start()?, |workspace| workspace.map(&self.0))
    }
}

impl Operation for ShowTree {
    const NAME: &'static str = "tree";
    const AUTHORITY: Authority = Authority::Read;
    type Reply = Tree;

    fn run(self, cx: &CallContext) -> Result<Self::Reply> {
        in_workspace(cx, &cx.start()?, |workspace| workspace.tree(&self.0))
    }
}

impl Operation for SearchFiles<'_> {
    const NAME: &'static str = "search";
    const AUTHORITY: Authority = Authority::Read;
    type Reply = Notes;

    fn run(self, cx: &CallContext) -> Result<Self::Reply> {
        let search = Search::new(self.pattern, self.options)?;
        let roots = cx.start()?;
        let located = roots.locate(self.paths)?;
        let mut notes = Notes { skipped: located.skipped, warnings: located.warnings };
        let on_file = |mut file: FileMatches| {
            notes.warnings.append(&mut file.warnings);
            (self.on_file)(file)
        };
        let skipped = search_targets(&search, &roots, &located.targets, cx.progress, on_file)?;
        notes.skipped.extend(skipped);
        Ok(notes)
    }
}

impl Operation for ReadLines {
    const NAME: &'static str = "read";
    const AUTHORITY: Authority = Authority::Read;
    type Reply = Excerpt;

    fn run(self, cx: &CallContext) -> Result<Self::Reply> {
        let roots = cx.start()?;
        let target = roots.locate_file(&self.path)?;
        let file = roots.read(&target.path, target.access)?;
        let lines = Lines::new(&file.text);
        let mut ranges = lines.clamp(&file.path, &target.ranges)?;
        if ranges.is_empty() && lines.count() > 0 {
            ranges.push(LineRange { first: 1, last: lines.count() });
        }
        let width = ranges.last().map_or(0, |range| range.last.to_string().len());
        let show = |line: u32| {
            if self.numbered {
                format!("{line:>width$}\t{}", lines.line(line))
            } else {
                lines.line(line).to_owned()
            }
        };
        let text = ranges.iter().flat_map(|range| range.first..=range.last).map(show).collect();
        let total_lines = lines.count();
        Ok(Excerpt { path: file.path, text, ranges, total_lines, warnings: file.warnings })
    }
}

impl Operation for PackSelection {
    const NAME: &'static str = "select pack";
    const AUTHORITY: Authority = Authority::Read;
    type Reply = Package;

    fn run(self, cx: &CallContext) -> Result<Self::Reply> {
        Ok(render_selection(cx, &mut load_selection(cx)?, self.format)?.package(Sections::ALL))
    }
}
