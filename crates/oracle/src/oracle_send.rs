//! The `oracle_send` tool, which a session has as `ask_oracle`.

use cairn_context::Preset;
use cairn_operation::{
    Audience, Authority, CallContext, Effect, Error, Operation, Result, Tool, ToolFailure,
    arguments::given,
    config::load_config,
    contexts::{in_context, load_selection},
};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::{
    chat::Chat,
    consult::{Question, consult, session_listener},
    reply::Asked,
};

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

#[derive(Deserialize, JsonSchema)]
#[serde(transparent)]
pub struct AskOracle(OracleSend);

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
        let config = &load_config(cx, roots)?;
        let chat = self.chat(cx)?.asked_from(cx)?;
        let roster = &config.roster_for(given(&self.model), &chat.roster, cx.is_user())?;
        let mut selection = load_selection(cx)?;
        // The context's prompt is part of what the agent knows, but needs saying only once.
        let background = Some(selection.prompt.trim())
            .filter(|it| !it.is_empty() && *it != self.message.trim() && !chat.has_asked(it));
        selection.prompt = self.message.clone()
            + &background
                .map_or(String::new(), |it| format!("\n\n<background>\n{it}\n</background>"));
        let preset = match self.mode {
            Mode::Chat => Preset::Standard,
            Mode::Plan => Preset::Plan,
            Mode::Review => Preset::Review,
        };
        selection.preset = preset;
        let (consultation, package) = consult(
            cx,
            Question { config, roots, roster, chat, selection, listener: &session_listener(cx) },
        )?;
        let mut asked = Asked::new(consultation, package);
        if self.export_response {
            asked.export(cx, config, preset, &self.message);
        }
        Ok(asked)
    }
}

impl OracleSend {
    fn chat(&self, cx: &CallContext) -> Result<Chat> {
        let roots = cx.roots()?;
        match (given(&self.chat_id), self.new_chat) {
            (Some(_), true) => Err(Error::bad_call("give either `chat_id` or `new_chat`")),
            (Some(id), false) => cx.store()?.read(|tx| Chat::load(cx, tx, roots, id)),
            (None, true) => Chat::new(),
            (None, false) => in_context(cx, |tx, context| match tx.latest_chat(&context.id)? {
                Some(latest) => Chat::load(cx, tx, roots, &latest.id),
                None => Chat::new(),
            }),
        }
    }
}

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
