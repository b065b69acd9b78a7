//! The `workspace_context` tool.

use std::fmt;

use cairn_context::{Format, Mode, Package, Preset, Sections, Selection};
use cairn_operation::{
    Authority, CallContext, Effect, Error, Operation, Result, Tool,
    arguments::{given, plain, suggestion},
    contexts::load_selection,
    export::export_file,
    notes::{Notes, counted},
    seen::note_shown,
    workspace::render_selection,
};
use cairn_repo::RepoPath;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::overview::{Overview, SUMMARY_FILES};

const DEFAULT_PARTS: [Part; 4] = [Part::Prompt, Part::Selection, Part::Code, Part::Tokens];

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
pub struct WorkspaceContext {
    op: Op,
    /// For snapshot. code: code maps; files: contents and diff. Default: all but files and tree
    include: Vec<Part>,
    /// For export; default: under prompt-exports/
    path: Option<String>,
    /// A preset for this call only
    copy_preset: Option<String>,
    /// Default xml
    format: Layout,
    /// Files are reduced to fit this many tokens
    #[schemars(range(min = 1))]
    budget: Option<usize>,
}

#[derive(Clone, Copy, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Layout {
    #[default]
    Xml,
    Markdown,
}

#[derive(Clone, Copy, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Op {
    #[default]
    Snapshot,
    Export,
}

#[derive(Clone, Copy, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Part {
    Prompt,
    Selection,
    Code,
    Files,
    Tree,
    Tokens,
}

#[derive(Serialize)]
#[serde(untagged)]
pub enum ContextReply {
    Snapshot {
        #[serde(flatten)]
        overview: Overview,
        breakdown: Breakdown,
        text: String,
        #[serde(skip)]
        parts: Vec<Part>,
    },
    Exported(Exported),
}

/// How many tokens each part of a package takes.
#[derive(Serialize)]
pub struct Breakdown {
    pub whole_files: usize,
    pub slices: usize,
    pub code_maps: usize,
    pub diff: usize,
    /// The prompt, the preset's instructions, the tree and the section tags.
    pub other: usize,
}

#[derive(Serialize)]
pub struct Exported {
    path: RepoPath,
    files: usize,
    tokens: usize,
    #[serde(flatten)]
    notes: Notes,
}

impl WorkspaceContext {
    /// Asks for an overview of the package, as it would be in that format and within that budget.
    pub fn overview(format: Format, budget: Option<usize>) -> Self {
        let format = if format == Format::Xml { Layout::Xml } else { Layout::Markdown };
        Self { format, budget, include: vec![Part::Selection], ..Self::default() }
    }
}

impl Tool for WorkspaceContext {
    const DESCRIPTION: &'static str = include_str!("../descriptions/workspace_context.md");
    const EFFECT: Effect = Effect::Additive;
}

impl Operation for WorkspaceContext {
    const NAME: &'static str = "workspace_context";
    const AUTHORITY: Authority = Authority::Read;
    type Reply = ContextReply;

    fn authority(&self) -> Authority {
        if self.op == Op::Export { Authority::Edit } else { Self::AUTHORITY }
    }

    fn run(self, cx: &CallContext) -> Result<ContextReply> {
        let preset = given(&self.copy_preset).map(find_preset).transpose()?;
        let format = if self.format == Layout::Xml { Format::Xml } else { Format::Markdown };
        if self.op == Op::Export {
            return export_selection(cx, given(&self.path), preset, format, self.budget)
                .map(ContextReply::Exported);
        }
        if given(&self.path).is_some() {
            return Err(Error::bad_call("`path` is where op export writes; a snapshot takes none"));
        }
        let mut selection = load_selection(cx)?;
        selection.preset = preset.unwrap_or(selection.preset);
        selection.budget = self.budget;
        let rendering = render_selection(cx, &mut selection, format)?;
        let parts = if self.include.is_empty() { DEFAULT_PARTS.into() } else { self.include };
        let [tree, maps, contents, prompt] =
            [Part::Tree, Part::Code, Part::Files, Part::Prompt].map(|part| parts.contains(&part));
        let mut whole = rendering.package(Sections::ALL);
        let shown = rendering.package(Sections { tree, maps, contents, prompt });
        whole.skipped.extend(rendering.reduced.iter().cloned());
        note_shown(cx, &shown);
        Ok(ContextReply::Snapshot {
            overview: Overview::new(&selection, &whole, SUMMARY_FILES),
            breakdown: Breakdown::of(&whole, rendering.diff_tokens()),
            text: shown.text,
            parts,
        })
    }
}

pub(super) fn export_selection(
    cx: &CallContext,
    path: Option<&str>,
    preset: Option<Preset>,
    format: Format,
    budget: Option<usize>,
) -> Result<Exported> {
    let mut selection = Selection { budget, ..load_selection(cx)? };
    selection.preset = preset.unwrap_or(selection.preset);
    let rendering = render_selection(cx, &mut selection, format)?;
    let mut package = rendering.package(Sections::ALL);
    package.skipped.extend(rendering.reduced);
    if package.text.is_empty() {
        return Err(Error::bad_call(
            "there is nothing to export; select some files or set a prompt first",
        ));
    }
    let kind =
        if selection.preset == Preset::Standard { "context" } else { selection.preset.name() };
    Ok(Exported {
        path: export_file(cx, path, kind, &package.text)?,
        files: package.files.len(),
        tokens: package.tokens,
        notes: Notes { skipped: package.skipped, warnings: package.warnings },
    })
}

impl Breakdown {
    fn of(package: &Package, diff: usize) -> Self {
        let sum = |mode| {
            package.files.iter().filter(|file| file.mode == mode).map(|file| file.tokens).sum()
        };
        let [whole_files, slices, code_maps]: [usize; 3] =
            [Mode::Full, Mode::Slices, Mode::Codemap].map(sum);
        let other = package.tokens.saturating_sub(whole_files + slices + code_maps + diff);
        Self { whole_files, slices, code_maps, diff, other }
    }
}

impl fmt::Display for ContextReply {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (overview, breakdown, text, parts) = match self {
            Self::Exported(exported) => return exported.fmt(out),
            Self::Snapshot { overview, breakdown, text, parts } => {
                (overview, breakdown, text, parts)
            }
        };
        if parts.contains(&Part::Selection) { overview.fmt(out) } else { overview.notes.fmt(out) }?;
        if parts.contains(&Part::Tokens) {
            let Breakdown { whole_files, slices, code_maps, diff, other } = breakdown;
            let all = whole_files + slices + code_maps + diff + other;
            writeln!(
                out,
                "Tokens: {all} = whole files {whole_files} + slices {slices} + code maps {code_maps} + diff {diff} + prompt and tree {other}"
            )?;
        } else if text.is_empty() && !parts.contains(&Part::Selection) {
            writeln!(out, "The context has none of that.")?;
        }
        out.write_str(text)
    }
}

impl fmt::Display for Exported {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { path, files, tokens, notes } = self;
        let files = counted(*files, "file");
        write!(out, "Exported {files} and {} to {path}\n{notes}", counted(*tokens, "token"))
    }
}

pub(super) fn find_preset(name: &str) -> Result<Preset> {
    Preset::ALL.into_iter().find(|preset| plain(preset.name()) == plain(name)).ok_or_else(|| {
        let advice = suggestion(name, "presets", &Preset::ALL.map(Preset::name));
        Error::bad_call(format!("there is no preset {advice}"))
    })
}
