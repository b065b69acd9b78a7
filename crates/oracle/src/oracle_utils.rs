//! The `oracle_utils` tool.

use std::{collections::BTreeMap, fmt};

use cairn_operation::{
    Authority, CallContext, Effect, Error, Operation, Result, Tool, arguments::given, clock::ago,
    config::load_config, folders::folders, notes::counted,
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{answer::Consultation, chat::Chat, oracle_send::write_consultation};

const MAX_CHATS: u32 = 50;

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
pub struct OracleUtils {
    pub op: Op,
    /// For sessions
    pub chat_id: Option<String>,
}

#[derive(Clone, Copy, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Op {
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
        /// Those that cannot be used, with the reason.
        problems: BTreeMap<String, String>,
    },
    Chats {
        chats: Vec<ListedChat>,
    },
    LastAnswers(Consultation),
}

#[derive(Serialize)]
pub struct ListedChat {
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
            let chat = cx.store()?.read(|it| Chat::load(it, roots, id))?;
            let answers = chat.last_answers();
            return Ok(OracleInfo::LastAnswers(Consultation {
                chat_id: chat.id,
                answers,
                reduced: Vec::new(),
                limited_by: None,
            }));
        }
        if self.op == Op::Sessions {
            let listed = |cairn_store::Chat { id, title, roster, turns, used_at }| {
                Ok::<_, Error>(ListedChat {
                    chat_id: id,
                    title,
                    models: serde_json::from_str(&roster)?,
                    turns,
                    used_at,
                })
            };
            let chats = cx.store()?.read(|it| it.chats(&folders(roots), MAX_CHATS))?;
            return Ok(OracleInfo::Chats {
                chats: chats.into_iter().map(listed).collect::<Result<_>>()?,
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
                match oracle.is_empty() {
                    true => writeln!(
                        out,
                        "The Oracle has no model; the user sets one up with `cairn setup`."
                    )?,
                    false => writeln!(out, "Oracle, primary first: {}", oracle.join(", "))?,
                }
                discovery.iter().try_for_each(|model| writeln!(out, "Discovery: {model}"))?;
                presets.iter().try_for_each(|(name, models)| {
                    writeln!(out, "Preset {name}: {}", models.join(", "))
                })?;
                problems.iter().try_for_each(|(model, problem)| {
                    writeln!(out, "{model} cannot be used: {problem}")
                })
            }
            Self::Chats { chats } if chats.is_empty() => writeln!(out, "No chats here yet."),
            Self::Chats { chats } => chats.iter().try_for_each(
                |ListedChat { chat_id, title, models, turns, used_at }| {
                    writeln!(
                        out,
                        "{chat_id} {title:?}: {} with {}, {}",
                        counted(*turns as usize, "turn"),
                        models.join(", "),
                        ago(*used_at)
                    )
                },
            ),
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
