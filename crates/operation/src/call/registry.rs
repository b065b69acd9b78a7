//! Finding operations by name, and deciding which tools a caller is offered.

use cairn_models::ToolSpec;
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use serde_json::{Map, Value};

use crate::{
    Audience, Authority, Call, CallContext, Caller, Connection, Effect, Error, Operation,
    ReplyForm, Result, TextReply, Tool, ToolFailure, arguments::suggestion,
};

/// Every operation that can be called by its name. The `engine` crate has the list.
#[derive(Clone, Copy)]
pub struct Registry(pub &'static [OperationEntry]);

pub enum OperationEntry {
    Tool(ToolEntry),
    /// An operation that is not a tool, and is relayed or comes from a web page.
    Served {
        name: &'static str,
        authority: Authority,
        serve: fn(&Call, Value) -> Result<Value>,
    },
}

pub struct ToolEntry {
    pub name: &'static str,
    pub description: &'static str,
    pub authority: Authority,
    pub effect: Effect,
    pub uses_models: bool,
    pub schema: fn() -> &'static Map<String, Value>,
    pub audience: Audience,
    pub(crate) is_hosted: bool,
    pub run: fn(&Call, Value, ReplyForm) -> Result<ToolOutput>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct ToolOutput {
    /// The reply for a model. It is complete on its own.
    pub text: String,
    /// The reply for a script. It is null if only the text was asked for.
    pub json: Value,
    /// The tool ran, but its reply only says why there is no result.
    pub has_failed: bool,
    /// This field and the next are for steps and the built-in agent, which run in the same process as their tools.
    #[serde(skip)]
    pub failure: Option<ToolFailure>,
    #[serde(skip)]
    pub step_text: Option<String>,
    /// The change to files that the tool has made, for the web UI, which is in the same process too.
    #[serde(skip)]
    pub change_id: Option<i64>,
}

/// Names the tools that the caller has.
#[derive(Serialize, Deserialize)]
pub struct ListTools;

impl Registry {
    /// The tools of agents and MCP clients.
    pub fn tools(self) -> impl Iterator<Item = &'static ToolEntry> {
        self.tools_and_steps().filter(|tool| tool.audience != Audience::Steps)
    }

    /// The tools, and the operations that only workflow steps call.
    pub fn tools_and_steps(self) -> impl Iterator<Item = &'static ToolEntry> {
        self.0.iter().filter_map(|entry| match entry {
            OperationEntry::Tool(tool) => Some(tool),
            OperationEntry::Served { .. } => None,
        })
    }

    pub fn find_tool(self, name: &str) -> Result<&'static ToolEntry> {
        let name = current_tool_name(name, false);
        self.tools().find(|tool| tool.name == name).ok_or_else(|| {
            let names: Vec<&str> = self.tools().map(|tool| tool.name).collect();
            Error::bad_call(format!("there is no tool {}", suggestion(name, "tools", &names)))
        })
    }

    /// Finds what a workflow step may call.
    pub fn find_for_step(self, name: &str) -> Option<&'static ToolEntry> {
        let name = current_tool_name(name, false);
        self.tools_and_steps().find(|tool| tool.name == name)
    }

    pub fn only_reads(self, name: &str) -> bool {
        self.tools().any(|tool| tool.name == name && tool.effect == Effect::ReadOnly)
    }
}

impl Connection {
    /// The caller's tools, as they are described to a model.
    pub fn tool_specs(&self) -> Vec<ToolSpec> {
        let spec = |tool: &ToolEntry| ToolSpec {
            name: tool.name.to_owned(),
            description: tool.description.to_owned(),
            schema: (tool.schema)().clone().into(),
        };
        self.offered_tools().map(spec).collect()
    }

    fn offered_tools(&self) -> impl Iterator<Item = &'static ToolEntry> {
        let oversight = self.oversight();
        self.engine.operations.tools().filter(move |tool| {
            let is_relevant = match tool.audience {
                Audience::Overseers => oversight.oversees,
                Audience::Linked => oversight.oversees || oversight.is_overseen,
                _ => true,
            };
            is_relevant
                && self.caller.is_among(tool.audience)
                && self.caller.forbidden_action(tool.name, tool.authority).is_none()
        })
    }
}

impl Call<'_> {
    /// `arguments` are as a model wrote them.
    pub fn run_tool(&self, name: &str, arguments: Value, form: ReplyForm) -> Result<ToolOutput> {
        let Connection { caller, engine, .. } = self.connection;
        let is_session = matches!(caller, Caller::Session { .. });
        let tool = engine.operations.find_tool(current_tool_name(name, is_session))?;
        if let Some(output) = self.relay(name, tool.is_hosted, form, &arguments) {
            return output;
        }
        if !caller.is_among(tool.audience) {
            let audience = tool.audience;
            return Err(Error::Refused(format!(
                "{caller} has no tool {name}; it is for {audience}"
            )));
        }
        (tool.run)(self, arguments, form)
    }

    /// Runs a tool for a command. Unlike [`Self::run`], this is relayed from inside a session.
    pub fn run_tool_request<T: Tool + Serialize>(&self, request: T) -> Result<ToolOutput> {
        self.run_tool(T::NAME, serde_json::to_value(request)?, ReplyForm::TextAndJson)
    }

    /// As [`Self::run_tool_request`], for a command that needs the reply's data.
    pub fn run_typed_tool<T, D>(&self, request: T) -> Result<TextReply<D>>
    where
        T: Tool<Reply = TextReply<D>> + Serialize,
        D: DeserializeOwned,
    {
        let output = self.run_tool_request(request)?;
        Ok(TextReply::new(output.text, serde_json::from_value(output.json)?))
    }

    /// Runs an operation that is not a tool, in this process. `None` if there is none of that name.
    pub fn run_served(&self, wanted: &str, arguments: &Value) -> Option<Result<Value>> {
        self.connection.engine.operations.0.iter().find_map(|entry| match entry {
            OperationEntry::Served { name, serve, .. } if *name == wanted => {
                Some(serve(self, arguments.clone()))
            }
            _ => None,
        })
    }

    /// The tools that the caller has.
    pub fn tools(&self) -> Result<Vec<&'static ToolEntry>> {
        let Some(names) = self.relay(ListTools::NAME, false, ReplyForm::default(), &ListTools)
        else {
            return Ok(self.connection.offered_tools().collect());
        };
        let names: Vec<String> = names?;
        let all = self.connection.engine.operations.tools();
        Ok(all.filter(|tool| names.iter().any(|name| name == tool.name)).collect())
    }
}

impl Operation for ListTools {
    const NAME: &'static str = "mcp tools";
    const AUTHORITY: Authority = Authority::Read;
    type Reply = Vec<String>;

    fn run(self, cx: &CallContext) -> Result<Self::Reply> {
        Ok(cx.connection.offered_tools().map(|tool| tool.name.to_owned()).collect())
    }
}

/// RepoPrompt's older skills call the Oracle `chat_send`, and a session has it under a third name.
pub fn current_tool_name(name: &str, is_session: bool) -> &str {
    match name {
        "oracle_send" | "chat_send" if is_session => "ask_oracle",
        "chat_send" => "oracle_send",
        _ => name,
    }
}
