use std::fmt::Display;

use schemars::JsonSchema;
use serde::{Serialize, de::DeserializeOwned};

use crate::{Authority, CallContext, Result};

/// A request, which defines its operation.
pub trait Operation {
    const NAME: &'static str;
    const DESCRIPTION: &'static str;
    /// The least that any request of this kind needs.
    const AUTHORITY: Authority;
    type Reply;

    /// What this very request needs.
    fn authority(&self) -> Authority {
        Self::AUTHORITY
    }

    fn run(self, scope: &CallContext) -> Result<Self::Reply>;
}

/// An operation that runs in the background engine, wherever it is called.
pub trait Hosted:
    Operation<Reply: Serialize + DeserializeOwned> + Serialize + DeserializeOwned
{
}

impl<O: Operation<Reply: Serialize + DeserializeOwned> + Serialize + DeserializeOwned> Hosted
    for O
{
}

/// An operation for models. The comments on its fields describe its arguments to them.
pub(crate) trait Tool:
    Operation<Reply: Serialize + Display> + DeserializeOwned + JsonSchema + 'static
{
    const EFFECT: Effect;
    /// It may send code to a provider and cost money, so its reply is always stored.
    const USES_MODELS: bool = false;
    /// It needs the background engine.
    const IS_HOSTED: bool = false;
    const AUDIENCE: Audience = Audience::All;

    fn has_failed(_reply: &Self::Reply) -> bool {
        false
    }
}

/// The most that a tool can do to the user's files.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Effect {
    ReadOnly,
    /// It changes a context, or adds a file.
    Additive,
    Destructive,
}

/// Who has a tool, if their authority is enough for it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Audience {
    All,
    Outsiders,
    /// All but sessions in a restricted role.
    FullWriters,
    Sessions,
    BuiltInAgent,
    /// Any session may call these, so that a refusal is audited. Only those are offered them.
    Overseers,
    /// Also the targets of their links.
    Linked,
    /// No agent has it: only a workflow's step calls it.
    Steps,
}

impl Display for Audience {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        out.write_str(match self {
            Self::All => "every caller",
            Self::Outsiders => "callers outside sessions",
            Self::FullWriters => "callers that may write anywhere in the project",
            Self::Sessions => "sessions",
            Self::BuiltInAgent => "the built-in agent",
            Self::Overseers => "overseers",
            Self::Linked => "overseers, and the sessions that they are linked to",
            Self::Steps => "workflows",
        })
    }
}
