//! The `oracle_utils` tool.

use std::{collections::BTreeMap, fmt};

use cairn_operation::{
    Authority, CallContext, Effect, Operation, Result, Tool, arguments::given, clock::ago,
    config::load_config, notes::counted,
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    answer::Consultation,
    chat::{Chat, chats_on},
    reply::write_consultation,
};

const MAX_CHATS: usize = 50;

#[derive(Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct OracleUtils {
    pub op: UtilsOp,
    /// For sessions
    pub chat_id: Option<String>,
}

#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum UtilsOp {
    #[default]
    Models,
    Sessions,
}

#[derive(Serialize)]
#[serde(untagged)]
pub enum OracleInfo {
    Models {
        oracle: Vec<String>,
        discovery: Option<String>,
        presets: BTreeMap<String, Vec<String>>,
        /// The models that cannot be used, with the reason.
        problems: BTreeMap<String, String>,
    },
    Chats {
        chats: Vec<ChatSummary>,
    },
    LastAnswers(Consultation),
}

#[derive(Serialize)]
pub struct ChatSummary {
    pub chat_id: String,
    pub title: String,
    models: Vec<String>,
    pub turns: u32,
    pub used_at: i64,
}

impl Tool for OracleUtils {
    const DESCRIPTION: &'static str = include_str!("../descriptions/oracle_utils.md");
    const EFFECT: Effect = Effect::ReadOnly;
}

impl Operation for OracleUtils {
    const NAME: &'static str = "oracle_utils";
    const AUTHORITY: Authority = Authority::Read;
    type Reply = OracleInfo;

    fn run(self, cx: &CallContext) -> Result<OracleInfo> {
        let roots = cx.roots()?;
        if let Some(id) = given(&self.chat_id) {
            let chat = cx.store()?.read(|tx| Chat::load(cx, tx, roots, id))?;
            let answers = chat.last_answers();
            let last = Consultation { chat_id: chat.id, answers, ..Consultation::default() };
            return Ok(OracleInfo::LastAnswers(last));
        }
        if self.op == UtilsOp::Sessions {
            let summarize = |cairn_store::Chat { id, title, roster, turns, used_at, .. }| {
                let models = serde_json::from_str(&roster)?;
                Ok(ChatSummary { chat_id: id, title, models, turns, used_at })
            };
            let chats = cx.store()?.read(|tx| chats_on(cx, tx, roots, ""))?;
            return Ok(OracleInfo::Chats {
                chats: chats.into_iter().take(MAX_CHATS).map(summarize).collect::<Result<_>>()?,
            });
        }
        let config = load_config(cx, roots)?;
        let names = config.file.named_models().chain(&config.environment.models);
        Ok(OracleInfo::Models {
            problems: names
                .filter_map(|name| Some((name.clone(), config.choose(name).err()?)))
                .collect(),
            oracle: config.oracle_names(),
            discovery: config.discovery_name().map(str::to_owned),
            presets: config.file.presets,
        })
    }
}

impl fmt::Display for OracleInfo {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Models { oracle, discovery, presets, problems } => {
                if oracle.is_empty() {
                    writeln!(
                        out,
                        "The Oracle has no model; the user sets one up with `cairn setup`."
                    )?;
                } else {
                    writeln!(out, "Oracle, primary first: {}", oracle.join(", "))?;
                }
                if let Some(model) = discovery {
                    writeln!(out, "Discovery: {model}")?;
                }
                for (name, models) in presets {
                    writeln!(out, "Preset {name}: {}", models.join(", "))?;
                }
                for (model, problem) in problems {
                    writeln!(out, "{model} cannot be used: {problem}")?;
                }
                Ok(())
            }
            Self::Chats { chats } if chats.is_empty() => writeln!(out, "No chats here yet."),
            Self::Chats { chats } => {
                for ChatSummary { chat_id, title, models, turns, used_at } in chats {
                    let turns = counted(*turns as usize, "turn");
                    let models = models.join(", ");
                    writeln!(out, "{chat_id} {title:?}: {turns} with {models}, {}", ago(*used_at))?;
                }
                Ok(())
            }
            Self::LastAnswers(last) if last.answers.is_empty() => {
                writeln!(
                    out,
                    "Its last question has no answer yet: the models are still at work, or were cut off."
                )
            }
            Self::LastAnswers(last) => write_consultation(out, last),
        }
    }
}
