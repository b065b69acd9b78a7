//! The tools that list sessions and read them.

use std::fmt::Write;

use cairn_host::{
    operations::sessions::{
        FindSessions, Found, SessionInput, ShowSession, Shown, StopSession, TellSession,
    },
    sessions::{
        access::{check_role, find_session},
        describe::{Reports, describe_log, describe_sessions, handoff, session_reports},
    },
};
use cairn_operation::{
    Authority, CallContext, Effect, Error, Operation, Result, TextReply, Tool, arguments::given,
    config::load_config,
};
use cairn_sessions::Role;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::managing::{ListWorkflows, WorkflowInfo};

const DEFAULT_LIMIT: u32 = 30;

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct AgentManage {
    pub op: Op,
    pub session_id: Option<String>,
    /// Of sessions to list, default 30
    #[schemars(range(min = 1, max = 1000))]
    pub limit: Option<u32>,
}

#[derive(Clone, Copy, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Op {
    ListAgents,
    ListSessions,
    GetLog,
    ExtractHandoff,
    ResumeSession,
    StopSession,
    ListWorkflows,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
pub struct History {
    op: Option<HistoryOp>,
    /// Words that must all be in one message, reply or tool call
    query: Option<String>,
    /// A path, or its end
    touched_file: Option<String>,
    session_id: Option<String>,
    /// Default 30
    #[schemars(range(min = 1, max = 1000))]
    limit: Option<u32>,
}

#[derive(Clone, Copy, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum HistoryOp {
    ListSessions,
    Search,
    GetSession,
}

#[derive(Serialize)]
#[serde(untagged)]
pub enum ManageData {
    Agents { roles: Vec<RoleInfo>, models: Vec<String> },
    Workflows { workflows: Vec<WorkflowInfo> },
    Sessions(Found),
    Log(Box<Shown>),
    Handoff { handoff: String },
    Reports(Box<Reports>),
}

#[derive(Serialize)]
pub struct RoleInfo {
    name: Role,
    model: Option<String>,
    purpose: &'static str,
}

impl Tool for AgentManage {
    const DESCRIPTION: &'static str = include_str!("../../descriptions/agent_manage.md");
    const EFFECT: Effect = Effect::Additive;
    const IS_HOSTED: bool = true;
}

impl Operation for AgentManage {
    const NAME: &'static str = "agent_manage";
    const AUTHORITY: Authority = Authority::Curate;
    type Reply = TextReply<ManageData>;

    fn run(self, cx: &CallContext) -> Result<TextReply<ManageData>> {
        let id = || {
            given(&self.session_id).map(str::to_owned).ok_or(Error::bad_call("give `session_id`"))
        };
        let report = match self.op {
            Op::ListAgents => return list_agents(cx),
            Op::ListWorkflows => return list_workflows(cx),
            Op::ListSessions => {
                return cx.run(History { limit: self.limit, ..History::default() });
            }
            Op::GetLog => return read_log(cx, id()?),
            Op::ExtractHandoff => {
                let text = handoff(cx, &find_session(cx, &id()?)?)?;
                return Ok(TextReply::new(text.clone(), ManageData::Handoff { handoff: text }));
            }
            Op::ResumeSession => cx.run(TellSession {
                id: id()?,
                what: SessionInput::Resume { max_tokens: None, max_cost: None },
            })?,
            Op::StopSession => cx.run(StopSession { id: id()? })?,
        };
        let reports = session_reports(cx, vec![report]);
        Ok(TextReply::of(reports).map(|it| ManageData::Reports(it.into())))
    }
}

impl Tool for History {
    const DESCRIPTION: &'static str = include_str!("../../descriptions/history.md");
    const EFFECT: Effect = Effect::ReadOnly;
    const IS_HOSTED: bool = true;
}

impl Operation for History {
    const NAME: &'static str = "history";
    const AUTHORITY: Authority = Authority::Read;
    type Reply = TextReply<ManageData>;

    fn run(self, cx: &CallContext) -> Result<TextReply<ManageData>> {
        let [query, touched_file, id] = [&self.query, &self.touched_file, &self.session_id]
            .map(|it| given(it).map(str::to_owned));
        match (self.op, id) {
            (Some(HistoryOp::GetSession) | None, Some(id)) => return read_log(cx, id),
            (Some(HistoryOp::GetSession), None) => {
                return Err(Error::bad_call("give `session_id`"));
            }
            (Some(HistoryOp::Search), _) if query.is_none() && touched_file.is_none() => {
                return Err(Error::bad_call("search needs `query` or `touched_file`"));
            }
            _ => {}
        }
        let found = cx.run(FindSessions {
            query,
            touched_file,
            is_everywhere: false,
            with_archived: true,
            count: self.limit.unwrap_or(DEFAULT_LIMIT),
        })?;
        let mut text = found.describe();
        if found.has_more {
            text += "There are older ones; raise `limit` for them.\n";
        } else if text.is_empty() {
            text += "There is no such session among those that you started.\n";
        }
        Ok(TextReply::new(text, ManageData::Sessions(found)))
    }
}

fn read_log(cx: &CallContext, id: String) -> Result<TextReply<ManageData>> {
    let shown = cx.run(ShowSession { id, has_events: true })?;
    let log = describe_log(&shown.events).replace("</log", "&lt;/log");
    let text = format!("{}<log>\n{log}</log>\n", describe_sessions([&shown.session]));
    Ok(TextReply::new(text, ManageData::Log(shown.into())))
}

fn list_agents(cx: &CallContext) -> Result<TextReply<ManageData>> {
    let config = load_config(cx, cx.roots()?)?;
    let mut text = String::new();
    let mut roles = Vec::new();
    for role in Role::ALL.into_iter().filter(|role| check_role(cx, *role).is_ok()) {
        let purpose = match role {
            Role::Pair => "complex work that needs judgement",
            Role::Engineer => "a defined piece of work",
            Role::Explore => "questions about the code; writes nothing",
            Role::Design => "plans and critiques; writes only Markdown under docs/",
        };
        let model = config.model_for(role);
        let _ = writeln!(
            text,
            "{} ({}): {purpose}",
            role.name(),
            model.as_deref().unwrap_or("no model is set up")
        );
        roles.push(RoleInfo { name: role, model, purpose });
    }
    let models: Vec<String> = config.chosen_names().into_iter().map(str::to_owned).collect();
    if !models.is_empty() {
        let _ = writeln!(text, "Models, each in the role pair: {}", models.join(", "));
    }
    Ok(TextReply::new(text, ManageData::Agents { roles, models }))
}

fn list_workflows(cx: &CallContext) -> Result<TextReply<ManageData>> {
    let usable: Vec<WorkflowInfo> =
        cx.run(ListWorkflows)?.workflows.into_iter().filter(WorkflowInfo::is_usable).collect();
    let text: String =
        usable.iter().map(|it| format!("{}: {}\n", it.name, it.description)).collect();
    Ok(TextReply::new(text, ManageData::Workflows { workflows: usable }))
}
