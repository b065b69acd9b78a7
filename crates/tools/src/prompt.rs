//! The `prompt` tool.

use std::fmt;

use cairn_context::{Format, MAX_TASK_BYTES, Preset, Selection, count_tokens};
use cairn_operation::{
    Authority, CallContext, Effect, Error, Operation, Result, Tool,
    arguments::given,
    contexts::{change_selection, load_selection},
    notes::counted,
};
use cairn_repo::redact;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::workspace_context::{Exported, export_selection, find_preset};

#[derive(Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Prompt {
    pub op: PromptOp,
    /// For set and append
    pub text: Option<String>,
    /// For export; default: under prompt-exports/
    pub path: Option<String>,
    /// standard, question, plan, review or diff-follow-up
    pub preset: Option<String>,
}

#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum PromptOp {
    #[default]
    Get,
    Set,
    Append,
    Clear,
    Export,
    ListPresets,
    SelectPreset,
}

#[derive(Serialize)]
#[serde(untagged)]
pub enum PromptReply {
    Prompt {
        prompt: String,
        preset: Preset,
        /// Whoever has just written the prompt need not read it back.
        #[serde(skip)]
        is_shown: bool,
    },
    Presets {
        presets: Vec<PresetSummary>,
    },
    Exported(Exported),
}

#[derive(Serialize)]
pub struct PresetSummary {
    name: &'static str,
    purpose: &'static str,
}

impl Tool for Prompt {
    const DESCRIPTION: &'static str = include_str!("../descriptions/prompt.md");
    const EFFECT: Effect = Effect::Additive;
}

impl Operation for Prompt {
    const NAME: &'static str = "prompt";
    const AUTHORITY: Authority = Authority::Curate;
    type Reply = PromptReply;

    fn authority(&self) -> Authority {
        if self.op == PromptOp::Export { Authority::Edit } else { Self::AUTHORITY }
    }

    fn run(self, cx: &CallContext) -> Result<PromptReply> {
        let preset = given(&self.preset).map(find_preset).transpose()?;
        let selection = match self.op {
            op if given(&self.text).is_some()
                && !matches!(op, PromptOp::Set | PromptOp::Append) =>
            {
                return Err(Error::bad_call("`text` needs op set or append"));
            }
            op if given(&self.path).is_some() && op != PromptOp::Export => {
                return Err(Error::bad_call("`path` needs op export"));
            }
            PromptOp::Get if preset.is_some() => {
                return Err(Error::bad_call("`preset` needs op select_preset"));
            }
            PromptOp::Get => load_selection(cx)?,
            PromptOp::Export => {
                return export_selection(cx, given(&self.path), preset, Format::Xml, None)
                    .map(PromptReply::Exported);
            }
            PromptOp::ListPresets => {
                let summarize = |preset: Preset| PresetSummary {
                    name: preset.name(),
                    purpose: preset.purpose(),
                };
                return Ok(PromptReply::Presets { presets: Preset::ALL.map(summarize).into() });
            }
            _ => change_selection(cx, |selection| self.change(selection, preset))?,
        };
        let prompt = redact(&selection.prompt).0.into_owned();
        Ok(PromptReply::Prompt {
            prompt,
            preset: selection.preset,
            is_shown: self.op == PromptOp::Get,
        })
    }
}

impl Prompt {
    fn change(&self, selection: &mut Selection, preset: Option<Preset>) -> Result<()> {
        let prompt = &mut selection.prompt;
        match (self.op, &self.text) {
            (PromptOp::Set | PromptOp::Append, None) => {
                return Err(Error::bad_call("set and append need `text`"));
            }
            (PromptOp::Set, Some(text)) => prompt.clone_from(text),
            (PromptOp::Append, Some(text)) if prompt.is_empty() || prompt.ends_with('\n') => {
                prompt.push_str(text)
            }
            (PromptOp::Append, Some(text)) => prompt.extend(["\n", text]),
            (PromptOp::Clear, _) => prompt.clear(),
            _ if preset.is_none() => return Err(Error::bad_call("select_preset needs `preset`")),
            _ => {}
        }
        if prompt.len() > MAX_TASK_BYTES {
            return Err(cairn_context::Error::TaskTooLong { limit: MAX_TASK_BYTES }.into());
        }
        if self.op != PromptOp::SelectPreset {
            selection.solutions = None;
        }
        selection.preset = preset.unwrap_or(selection.preset);
        Ok(())
    }
}

impl fmt::Display for PromptReply {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Prompt { prompt, preset, is_shown } => {
                let size = if prompt.is_empty() {
                    "empty".to_owned()
                } else {
                    counted(count_tokens(prompt), "token")
                };
                writeln!(out, "Prompt: {size}, preset {}", preset.name())?;
                if *is_shown && !prompt.is_empty() {
                    writeln!(out, "{}", prompt.trim_end())?;
                }
                Ok(())
            }
            Self::Presets { presets } => {
                for PresetSummary { name, purpose } in presets {
                    writeln!(out, "{name}: {purpose}")?;
                }
                Ok(())
            }
            Self::Exported(exported) => exported.fmt(out),
        }
    }
}
