//! The `manage_selection` tool.

mod changes;
mod pattern;
mod resolved;
pub mod saved;

use std::fmt;

use cairn_context::{Format, Sections, Selection};
use cairn_operation::{
    Authority, CallContext, Caller, Effect, Error, Operation, Result, Tool,
    contexts::{change_selection, load_selection},
    folders::folders,
    seen::note_shown,
    workspace::render_selection,
};
use cairn_repo::Warning;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    bind_context::describe_roots,
    overview::{Overview, SUMMARY_FILES},
};
use resolved::Resolved;

#[derive(Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct ManageSelection {
    /// set replaces all; preview is an add that is not kept; promote makes whole, demote a code map
    pub op: Option<SelectionOp>,
    /// Files, folders, globs or FILE:10-20
    pub paths: Vec<String>,
    /// How to add paths
    pub mode: Mode,
    pub slices: Vec<FileSlices>,
    /// What to return
    pub view: ReplyView,
    /// Change nothing if any path is bad
    pub strict: bool,
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct FileSlices {
    path: String,
    /// As in 10-20,40
    lines: Option<String>,
    #[serde(default)]
    ranges: Vec<Range>,
}

#[derive(Serialize, Deserialize, JsonSchema)]
struct Range {
    #[schemars(range(min = 1))]
    start_line: u64,
    #[schemars(range(min = 1))]
    end_line: Option<u64>,
    #[serde(default)]
    description: String,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum SelectionOp {
    Get,
    Add,
    Remove,
    Set,
    Clear,
    Preview,
    Promote,
    Demote,
}

#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Mode {
    #[default]
    Full,
    Slices,
    CodemapOnly,
}

#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum ReplyView {
    #[default]
    Summary,
    Files,
    Content,
    Codemaps,
}

#[derive(Serialize)]
pub struct Selected {
    #[serde(flatten)]
    pub overview: Overview,
    #[serde(skip_serializing_if = "String::is_empty")]
    text: String,
    preview: bool,
}

impl Tool for ManageSelection {
    const DESCRIPTION: &'static str = include_str!("../../descriptions/manage_selection.md");
    const EFFECT: Effect = Effect::Additive;
}

impl Operation for ManageSelection {
    const NAME: &'static str = "manage_selection";
    const AUTHORITY: Authority = Authority::Curate;
    type Reply = Selected;

    fn run(self, cx: &CallContext) -> Result<Selected> {
        let op = self.op()?;
        let mut resolved = Resolved::find(cx, &self, op)?;
        let mut change = |selection: &mut Selection| {
            let has_effect = changes::apply(op, &mut resolved, selection);
            if !resolved.problems.is_empty() && (self.strict || !has_effect) {
                return Err(Error::NotSelected(resolved.all_problems()));
            }
            Ok(())
        };
        let mut selection = match op {
            SelectionOp::Get => load_selection(cx)?,
            SelectionOp::Preview => {
                let mut copy = load_selection(cx)?;
                change(&mut copy)?;
                copy
            }
            _ => change_selection(cx, change)?,
        };
        let mut budget = None;
        if let Caller::Discovery { budget: tokens, is_numbered } = cx.connection.caller {
            budget = Some(tokens);
            selection.is_numbered = is_numbered;
            selection.budget = None;
        }
        let rendering = render_selection(cx, &mut selection, Format::Xml)?;
        let most = if self.view == ReplyView::Files { usize::MAX } else { SUMMARY_FILES };
        let mut overview = Overview::new(&selection, &rendering.package(Sections::ALL), most);
        overview.notes.warnings.splice(
            0..0,
            resolved.problems.into_iter().map(Warning::general).chain(resolved.warnings),
        );
        // An agent knows what it has bound. In a shell, that may have been weeks ago.
        if cx.is_user() && cx.start().map(|it| folders(&it))? != folders(cx.roots()?) {
            let roots = describe_roots(cx.roots()?);
            let message =
                format!("this context is of other folders. {}", roots.trim().replace('\n', "; "));
            overview.notes.warnings.push(Warning::general(message));
        }
        overview.budget = budget;
        overview.notes.skipped.extend(resolved.skipped);
        let (contents, maps) = (self.view == ReplyView::Content, self.view == ReplyView::Codemaps);
        let shown = rendering.package(Sections { contents, maps, ..Sections::default() });
        if contents {
            note_shown(cx, &shown);
        }
        Ok(Selected { overview, text: shown.text, preview: op == SelectionOp::Preview })
    }
}

impl ManageSelection {
    fn op(&self) -> Result<SelectionOp> {
        match (self.op, self.paths.is_empty() && self.slices.is_empty()) {
            (None, true) => Ok(SelectionOp::Get),
            (None, false) => Err(Error::bad_call(
                "`op` is missing: say add, remove, set, preview, promote or demote",
            )),
            (Some(SelectionOp::Clear), false) => {
                Err(Error::bad_call("clear takes no paths; use remove for some files"))
            }
            (Some(op @ (SelectionOp::Get | SelectionOp::Clear)), _) | (Some(op), false) => Ok(op),
            (Some(_), true) => Err(Error::bad_call(
                "this op needs `paths` or `slices`; clear empties the selection",
            )),
        }
    }
}

impl fmt::Display for Selected {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.preview {
            out.write_str("A preview; nothing was changed.\n")?;
        }
        write!(out, "{}{}", self.overview, self.text)
    }
}
