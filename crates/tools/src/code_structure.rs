//! The `get_code_structure` tool.

use std::{ffi::OsString, fmt};

use cairn_context::{Expand, MapRequest, MappedFile, View};
use cairn_operation::{
    Authority, CallContext, Effect, Error, Operation, Result, Tool, contexts::load_selection,
    notes::Notes, workspace::in_workspace,
};
use cairn_repo::{SkipReason, Warning};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
pub struct GetCodeStructure {
    /// Files, folders or globs; default: your selection
    paths: Vec<String>,
    /// Also map the neighbours of these
    expand: Option<Direction>,
    /// Steps to expand, default 1
    #[schemars(range(min = 1, max = 4))]
    depth: Option<usize>,
    /// At most 2k, 6k (default) or 25k tokens
    size: Size,
}

#[derive(Clone, Copy, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Direction {
    Uses,
    UsedBy,
    Both,
}

#[derive(Clone, Copy, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Size {
    Small,
    #[default]
    Medium,
    Large,
}

#[derive(Serialize)]
pub struct Structure {
    #[serde(skip)]
    text: String,
    files: Vec<MappedFile>,
    #[serde(flatten)]
    notes: Notes,
}

impl Tool for GetCodeStructure {
    const DESCRIPTION: &'static str = include_str!("../descriptions/get_code_structure.md");
    const EFFECT: Effect = Effect::ReadOnly;
}

impl Operation for GetCodeStructure {
    const NAME: &'static str = "get_code_structure";
    const AUTHORITY: Authority = Authority::Read;
    type Reply = Structure;

    fn run(self, cx: &CallContext) -> Result<Structure> {
        let paths = if self.paths.is_empty() {
            selected_files(cx)?
        } else {
            self.paths.iter().map(OsString::from).collect()
        };
        let expand = self.expand.map(|direction| match direction {
            Direction::Uses => Expand::Uses,
            Direction::UsedBy => Expand::UsedBy,
            Direction::Both => Expand::Both,
        });
        let request = MapRequest { paths, expand, depth: self.depth.unwrap_or(1) };
        let mut map = in_workspace(cx, cx.roots()?, |workspace| workspace.map(&request))?;
        map.cut_to(match self.size {
            Size::Small => 2000,
            Size::Medium => 6000,
            Size::Large => 25_000,
        });
        if map.skipped.iter().any(|skipped| skipped.reason == SkipReason::OverBudget) {
            let advice = "not all maps fit; name fewer paths, or ask for a larger size";
            map.warnings.insert(0, Warning::general(advice));
        }
        let text = map.text();
        let notes = Notes { skipped: map.skipped, warnings: map.warnings };
        Ok(Structure { text, files: map.files, notes })
    }
}

fn selected_files(cx: &CallContext) -> Result<Vec<OsString>> {
    let roots = cx.roots()?;
    let selection = load_selection(cx)?;
    let shown = selection.files.iter().filter(|(_, view)| **view != View::Excluded);
    let places = shown.map(|(path, _)| roots.native(path));
    let existing = places.filter(|place| place.is_file() && roots.resolve(place).is_ok());
    let paths: Vec<OsString> = existing.map(OsString::from).collect();
    if paths.is_empty() { Err(Error::EmptySelection) } else { Ok(paths) }
}

impl fmt::Display for Structure {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(if self.text.is_empty() { "No code to map.\n" } else { &self.text })?;
        self.notes.fmt(out)
    }
}
