//! The `context_builder` tool.

use std::fmt;

use cairn_context::{Context, ContextRequest, Format, Mode, Preset, Selection, Strength};
use cairn_operation::{
    Authority, CallContext, Effect, Operation, Result, Tool, ToolFailure,
    arguments::given,
    config::load_config,
    contexts::{change_selection, load_selection, replace_selection},
    export::export_file,
    notes::{Notes, counted},
    seen::{note_shown, seen_version},
};
use cairn_repo::RepoPath;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    builder::{BuildRequest, Built, build_context},
    chat::Chat,
    consult::session_listener,
    reply::{export_answer, write_consultation},
};

/// The budget of a package that is returned, for a caller that takes so much in one reply.
const REPLY_BUDGET: usize = 16_000;
/// The budget of a package that the caller does not have to read.
const FULL_BUDGET: usize = 60_000;

#[derive(Deserialize, JsonSchema)]
pub struct ContextBuilder {
    /// The task. Names, paths and error messages help most
    instructions: String,
    /// Default clarify. review takes in the uncommitted diff
    #[serde(default)]
    response_type: ResponseType,
    /// Also write the answer under prompt-exports/; with no answer, the package goes there instead
    #[serde(default)]
    export_response: bool,
    /// In tokens; default what fits in one reply, or 60000 if the package is not returned
    #[schemars(range(min = 1))]
    budget: Option<usize>,
    /// The diff to take in, as for git
    compare: Option<String>,
    /// Keep all of your selection, or none; default the files that you have read
    keep_selection: Option<bool>,
}

#[derive(Clone, Copy, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum ResponseType {
    #[default]
    Clarify,
    Question,
    Plan,
    Review,
}

#[derive(Serialize)]
pub struct BuilderReply {
    #[serde(flatten)]
    pub built: Built,
    export_path: Option<RepoPath>,
    #[serde(skip)]
    wants_answer: bool,
    #[serde(skip)]
    is_emptied: bool,
}

impl Tool for ContextBuilder {
    const DESCRIPTION: &'static str = include_str!("../descriptions/context_builder.md");
    const EFFECT: Effect = Effect::Additive;
    const USES_MODELS: bool = true;

    fn failure(reply: &BuilderReply) -> Option<ToolFailure> {
        reply.built.consultation.as_ref()?.failure()
    }

    fn step_text(reply: &BuilderReply) -> Option<String> {
        Some(reply.built.consultation.as_ref()?.text().trim().to_owned())
    }
}

impl Operation for ContextBuilder {
    const NAME: &'static str = "context_builder";
    const AUTHORITY: Authority = Authority::Curate;
    type Reply = BuilderReply;

    fn authority(&self) -> Authority {
        if self.export_response { Authority::Edit } else { Self::AUTHORITY }
    }

    fn run(self, cx: &CallContext) -> Result<BuilderReply> {
        let preset = match self.response_type {
            ResponseType::Clarify => Preset::Standard,
            ResponseType::Question => Preset::Question,
            ResponseType::Plan => Preset::Plan,
            ResponseType::Review => Preset::Review,
        };
        let roots = cx.roots()?;
        let wants_answer = preset != Preset::Standard;
        let config = &load_config(cx, roots)?;
        let names = config.oracle_names();
        let oracle = if wants_answer && !names.is_empty() {
            Some((config.roster(&names)?, Chat::new()?.asked_from(cx)?))
        } else {
            None
        };
        let is_returned = !self.export_response && oracle.is_none();
        let fits_reply = is_returned && self.budget.is_none();
        let usual =
            if is_returned { cx.connection.limits.page_budget(REPLY_BUDGET) } else { FULL_BUDGET };
        let budget = self.budget.unwrap_or(usual);
        let task = self.instructions;

        let read =
            if self.keep_selection.is_none() { files_read(cx)? } else { Selection::default() };
        let kept = match self.keep_selection {
            Some(true) => load_selection(cx)?,
            // A package that is returned would only show the caller those files again.
            _ if is_returned => Selection::default(),
            _ => read.clone(),
        };
        let compare = given(&self.compare).or(kept.diff.as_ref().map(|it| it.compare.as_str()));
        // The user chooses the preset apart from the files, and an agent with `response_type`.
        let keeps_preset = !wants_answer && (cx.is_user() || self.keep_selection == Some(true));
        let request = ContextRequest {
            task: task.clone(),
            budget,
            preset: if keeps_preset { load_selection(cx)?.preset } else { preset },
            format: Format::Xml,
            compare: compare.map(str::to_owned),
        };
        let (selects, preset_now) = (Some(kept), request.preset);
        let listener = &session_listener(cx);
        let build = BuildRequest {
            request,
            config,
            roots,
            explores: true,
            fits_reply,
            selects,
            oracle,
            listener,
        };
        let mut built = build_context(cx, build)?;
        // With `keep_selection` off, the last task's files must not stand under this one.
        let is_emptied = self.keep_selection == Some(false)
            && built.context.package.files.is_empty()
            && self.compare.is_none();
        if is_emptied {
            replace_selection(
                cx,
                Selection { prompt: task.clone(), preset: preset_now, ..Selection::default() },
            )?;
        }
        if is_returned && !read.files.is_empty() {
            change_selection(cx, |selection| {
                for (path, view) in read.files {
                    selection.widen(roots, path, view);
                }
                Ok(())
            })?;
        }
        let package = &mut built.context.package;
        let export_path = match (&built.consultation, self.export_response) {
            (Some(consultation), true) => {
                export_answer(cx, config, preset, &task, consultation, &mut package.warnings)
            }
            (Some(_), false) => None,
            (None, true) => Some(export_file(cx, None, "context", &package.text)?),
            (None, false) => {
                note_shown(cx, package);
                None
            }
        };
        Ok(BuilderReply { built, export_path, wants_answer, is_emptied })
    }
}

/// The part of an agent's selection that it has seen. The Oracle must never know less than that.
fn files_read(cx: &CallContext) -> Result<Selection> {
    let mut read = Selection::default();
    if !cx.is_user() {
        for (path, view) in load_selection(cx)?.files {
            if seen_version(cx, &path)?.is_some() {
                read.files.insert(path, view);
            }
        }
    }
    Ok(read)
}

impl fmt::Display for BuilderReply {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Built { context: Context { package, strength, ranking, .. }, discovery, consultation } =
            &self.built;
        if let Some(consultation) = consultation {
            write_consultation(out, consultation)?;
        }
        let tokens = counted(package.tokens, "token");
        match package.files.iter().filter(|file| file.mode != Mode::Codemap).count() {
            0 if self.is_emptied => write!(out, "Nothing is selected. ")?,
            0 => write!(out, "Your selection is unchanged. ")?,
            files => write!(out, "Selected {}, {tokens}. ", counted(files, "file"))?,
        }
        let best: Vec<String> = ranking.iter().take(5).map(|file| file.path.to_string()).collect();
        let advice = "Name a file, a function or an error message, or use file_search.";
        match strength {
            _ if discovery.as_ref().is_some_and(|it| it.fell_back.is_none()) => {}
            Strength::Strong => writeln!(out, "Best matches: {}", best.join(", "))?,
            Strength::Weak => {
                writeln!(out, "Weak match: little here has the task's words. {advice}")?
            }
            Strength::None => writeln!(out, "No file has any of the task's words. {advice}")?,
        }
        if let Some(discovery) = discovery {
            writeln!(out, "{discovery}")?;
        }
        if self.wants_answer && consultation.is_none() {
            writeln!(
                out,
                "No model was asked, since none is set up (the user runs `cairn setup`). The package ends with instructions for its reader."
            )?;
        }
        Notes { skipped: package.skipped.clone(), warnings: package.warnings.clone() }.fmt(out)?;
        match &self.export_path {
            Some(path) => writeln!(out, "Exported to {path}"),
            None if consultation.is_none() => out.write_str(&package.text),
            None => Ok(()),
        }
    }
}
