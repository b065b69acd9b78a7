//! An entry in the list of operations: making one, finding one, and who is offered it.

use cairn_models::ToolSpec;
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use serde_json::{Map, Value};

use crate::{
    Authority, Call, CallContext, Connection, Effect, Error, OPERATIONS, Operation, Result,
    arguments::suggestion,
    operation::{Audience, Tool},
    operations::oracle_send::OracleSend,
    schema,
};

pub struct OperationEntry {
    pub name: &'static str,
    pub description: &'static str,
    pub authority: Authority,
    /// `None` for an operation that only a command runs.
    pub tool: Option<ToolDetails>,
    /// Runs a request that has been relayed, or has come from a page.
    pub(crate) serve: Option<Serve>,
}

type Serve = fn(&Call, Value) -> Result<Value>;

/// Gives their names.
#[derive(Serialize, Deserialize)]
pub(crate) struct ListTools;

#[derive(Clone, Copy)]
pub struct ToolDetails {
    pub effect: Effect,
    pub uses_models: bool,
    pub schema: fn() -> Map<String, Value>,
    pub(crate) audience: Audience,
    pub(crate) is_hosted: bool,
    pub(crate) run: fn(&Call, Value) -> Result<Answer>,
}

/// A tool's reply.
#[derive(Debug, Serialize, Deserialize)]
pub struct Answer {
    /// For a model. It is complete on its own.
    pub text: String,
    /// For a script.
    pub json: Value,
    /// It ran, but has nothing to give but the reasons.
    pub has_failed: bool,
}

impl OperationEntry {
    pub fn tools() -> impl Iterator<Item = (&'static Self, ToolDetails)> {
        OPERATIONS.iter().filter_map(|listed| {
            Some((listed, listed.tool.filter(|it| it.audience != Audience::Steps)?))
        })
    }

    fn offered_to(connection: &Connection) -> impl Iterator<Item = (&'static Self, ToolDetails)> {
        let (caller, oversight) = (&connection.caller, connection.oversight());
        Self::tools().filter(move |(listed, tool)| {
            let is_tied = match tool.audience {
                Audience::Overseers => oversight.oversees,
                Audience::Linked => oversight.oversees || oversight.is_overseen,
                _ => true,
            };
            is_tied
                && caller.is_among(tool.audience)
                && caller.forbidden_action(listed.name, listed.authority).is_none()
        })
    }

    pub(crate) fn specs_for(connection: &Connection) -> Vec<ToolSpec> {
        let spec = |(listed, tool): (&Self, ToolDetails)| ToolSpec {
            name: listed.name.to_owned(),
            description: listed.description.to_owned(),
            schema: (tool.schema)().into(),
        };
        Self::offered_to(connection).map(spec).collect()
    }
}

impl Operation for ListTools {
    const NAME: &'static str = "mcp tools";
    const DESCRIPTION: &'static str = "Names the tools that the caller has.";
    const AUTHORITY: Authority = Authority::Read;
    type Reply = Vec<String>;

    fn run(self, cx: &CallContext) -> Result<Self::Reply> {
        Ok(OperationEntry::offered_to(cx.connection).map(|(it, _)| it.name.to_owned()).collect())
    }
}

pub(crate) fn only_reads(tool: &str) -> bool {
    OperationEntry::tools().any(|(listed, it)| listed.name == tool && it.effect == Effect::ReadOnly)
}

pub(crate) fn find_served(name: &str) -> Option<Serve> {
    OPERATIONS.iter().find(|it| it.name == name)?.serve
}

pub fn find_tool(name: &str) -> Result<ToolDetails> {
    // RepoPrompt's older skills call it that.
    let name = if name == "chat_send" { OracleSend::NAME } else { name };
    let found = OperationEntry::tools().find(|(listed, _)| listed.name == name);
    found.map(|(_, tool)| tool).ok_or_else(|| {
        let names: Vec<&str> = OperationEntry::tools().map(|(listed, _)| listed.name).collect();
        Error::bad_call(format!("there is no tool {}", suggestion(name, "tools", &names)))
    })
}

pub(crate) const fn command<O: Operation>() -> OperationEntry {
    let description = O::DESCRIPTION.trim_ascii_end();
    OperationEntry { name: O::NAME, description, authority: O::AUTHORITY, tool: None, serve: None }
}

pub(crate) const fn served<O: Operation<Reply: Serialize> + DeserializeOwned>() -> OperationEntry {
    let serve: Serve =
        |call, request| Ok(serde_json::to_value(call.run(serde_json::from_value::<O>(request)?)?)?);
    OperationEntry { serve: Some(serve), ..command::<O>() }
}

pub(crate) const fn tool<T: Tool>() -> OperationEntry {
    let run: fn(&Call, Value) -> Result<Answer> =
        |call, arguments| call.run_as_tool::<T>(arguments);
    OperationEntry {
        tool: Some(ToolDetails {
            effect: T::EFFECT,
            uses_models: T::USES_MODELS,
            schema: || schema::of::<T>().clone(),
            audience: T::AUDIENCE,
            is_hosted: T::IS_HOSTED,
            run,
        }),
        ..command::<T>()
    }
}
