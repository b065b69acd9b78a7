//! The `oracle_send` tool, which a session has as `ask_oracle`.

use std::fmt;

use cairn_context::{Package, PackedFile, Preset};
use cairn_operation::{
    Audience, Authority, CallContext, Effect, Error, Operation, Result, Tool, ToolFailure,
    arguments::given,
    config::{Config, load_config, providers::without_keys},
    contexts::{in_context, load_selection},
    export::export_file,
    notes::{Notes, counted},
};
use cairn_repo::{RepoPath, Warning, redact};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    answer::Consultation,
    chat::Chat,
    consult::{Question, consult},
    discovery::Discovery,
};

/// After answers this long, the chat's id might not be on the reply's first page.
const MAY_BE_CUT_BYTES: usize = 40_000;

#[derive(Deserialize, JsonSchema)]
pub struct OracleSend {
    /// Your question
    message: String,
    /// Default chat. review takes in the uncommitted diff
    #[serde(default)]
    mode: Mode,
    /// A chat to go on with
    chat_id: Option<String>,
    /// For a new subject
    #[serde(default)]
    new_chat: bool,
    /// A preset or model from oracle_utils
    model: Option<String>,
    /// Also write the answer under prompt-exports/
    #[serde(default)]
    export_response: bool,
}

#[derive(Clone, Copy, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Mode {
    #[default]
    Chat,
    Plan,
    Review,
}

#[derive(Serialize)]
pub struct Asked {
    #[serde(flatten)]
    pub consultation: Consultation,
    /// Of the package, as Cairn counts.
    pub tokens: usize,
    pub files: Vec<PackedFile>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub discovery: Option<Discovery>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub export_path: Option<RepoPath>,
    #[serde(flatten)]
    pub notes: Notes,
}

impl Tool for OracleSend {
    const DESCRIPTION: &'static str = include_str!("../descriptions/oracle_send.md");
    const AUDIENCE: Audience = Audience::Outsiders;
    const EFFECT: Effect = Effect::Additive;
    const USES_MODELS: bool = true;

    fn failure(reply: &Asked) -> Option<ToolFailure> {
        reply.consultation.failure()
    }

    fn step_text(reply: &Asked) -> Option<String> {
        Some(reply.consultation.text().trim().to_owned())
    }
}

impl Operation for OracleSend {
    const NAME: &'static str = "oracle_send";
    const AUTHORITY: Authority = Authority::Curate;
    type Reply = Asked;

    fn authority(&self) -> Authority {
        if self.export_response { Authority::Edit } else { Self::AUTHORITY }
    }

    fn run(self, cx: &CallContext) -> Result<Asked> {
        if self.message.trim().is_empty() {
            return Err(Error::bad_call("`message` is empty; give your question"));
        }
        let roots = cx.roots()?;
        let (config, chat) = (&load_config(cx, roots)?, self.chat(cx)?.asked_from(cx)?);
        let roster = &config.roster_for(given(&self.model), &chat.roster, cx.is_user())?;
        let mut selection = load_selection(cx)?;
        // The context's prompt is part of what the agent knows, but needs saying only once.
        let background = Some(selection.prompt.trim())
            .filter(|it| !it.is_empty() && *it != self.message.trim() && !chat.has_heard(it));
        selection.prompt = self.message.clone()
            + &background
                .map_or(String::new(), |it| format!("\n\n<background>\n{it}\n</background>"));
        let preset = match self.mode {
            Mode::Chat => Preset::Standard,
            Mode::Plan => Preset::Plan,
            Mode::Review => Preset::Review,
        };
        selection.preset = preset;
        let (consultation, package) =
            consult(cx, Question { config, roots, roster, chat, selection, listener: &|_| {} })?;
        let mut asked = Asked::new(consultation, package);
        if self.export_response {
            asked.export_path = export_answer(
                cx,
                config,
                preset,
                &self.message,
                &asked.consultation,
                &mut asked.notes.warnings,
            );
        }
        Ok(asked)
    }
}

impl OracleSend {
    fn chat(&self, cx: &CallContext) -> Result<Chat> {
        let roots = cx.roots()?;
        match (given(&self.chat_id), self.new_chat) {
            (Some(_), true) => Err(Error::bad_call("give either `chat_id` or `new_chat`")),
            (Some(id), false) => cx.store()?.read(|it| Chat::load(it, roots, id)),
            (None, true) => Chat::new(),
            (None, false) => in_context(cx, |it, context| match it.latest_chat(&context.id)? {
                Some(latest) => Chat::load(it, roots, &latest.id),
                None => Chat::new(),
            }),
        }
    }
}

impl Asked {
    pub(super) fn new(consultation: Consultation, package: Package) -> Self {
        let Package { tokens, files, skipped, warnings, .. } = package;
        Self {
            consultation,
            tokens,
            files,
            discovery: None,
            export_path: None,
            notes: Notes { skipped, warnings },
        }
    }
}

/// A failure is only a warning: the answer has been paid for, and must still be delivered.
pub(super) fn export_answer(
    cx: &CallContext,
    config: &Config,
    preset: Preset,
    question: &str,
    consultation: &Consultation,
    warnings: &mut Vec<Warning>,
) -> Option<RepoPath> {
    if !consultation.has_text() {
        return None;
    }
    let kind =
        if matches!(preset, Preset::Plan | Preset::Review) { preset.name() } else { "answer" };
    let question = without_keys(&config.keys(), question);
    let quoted: String =
        redact(question.trim()).0.lines().map(|line| format!("> {line}\n")).collect();
    let text =
        format!("{quoted}\n{}\nOracle chat: {}\n", consultation.text(), consultation.chat_id);
    let exported = export_file(cx, None, kind, &text);
    exported
        .inspect_err(|error| warnings.push(Warning::general(format!("not exported: {error}"))))
        .ok()
}

pub(super) fn write_consultation(
    out: &mut fmt::Formatter,
    consultation: &Consultation,
) -> fmt::Result {
    let account: String = consultation.account().iter().map(|line| format!("{line}\n")).collect();
    let (text, account) =
        (consultation.text(), format!("chat_id: {}\n{account}", consultation.chat_id));
    if text.len() > MAY_BE_CUT_BYTES {
        write!(out, "{account}\n{text}\n")
    } else {
        write!(out, "{text}\n{account}")
    }
}

impl fmt::Display for Asked {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write_consultation(out, &self.consultation)?;
        writeln!(
            out,
            "The package had {}, {}.",
            counted(self.files.len(), "file"),
            counted(self.tokens, "token")
        )?;
        self.export_path.iter().try_for_each(|path| writeln!(out, "Exported to {path}"))?;
        self.notes.fmt(out)
    }
}

#[derive(Deserialize, JsonSchema)]
#[serde(transparent)]
pub struct AskOracle(OracleSend);

impl Tool for AskOracle {
    const DESCRIPTION: &'static str = OracleSend::DESCRIPTION;
    const EFFECT: Effect = OracleSend::EFFECT;
    const USES_MODELS: bool = true;
    const AUDIENCE: Audience = Audience::Sessions;

    fn failure(reply: &Asked) -> Option<ToolFailure> {
        OracleSend::failure(reply)
    }

    fn step_text(reply: &Asked) -> Option<String> {
        OracleSend::step_text(reply)
    }
}

impl Operation for AskOracle {
    const NAME: &'static str = "ask_oracle";
    const AUTHORITY: Authority = OracleSend::AUTHORITY;
    type Reply = Asked;

    fn authority(&self) -> Authority {
        self.0.authority()
    }

    fn run(self, cx: &CallContext) -> Result<Asked> {
        self.0.run(cx)
    }
}
