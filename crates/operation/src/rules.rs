//! The commands, hosts and clients that the user has permanently allowed in a project.

use serde::{Deserialize, Serialize};

use crate::{CallContext, Result, home::project_top};

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum RuleKind {
    Command,
    Host,
    /// MCP clients may open the project. Its text is always the same.
    Clients,
}

impl RuleKind {
    pub fn name(self) -> &'static str {
        match self {
            Self::Command => "command",
            Self::Host => "host",
            Self::Clients => "clients",
        }
    }
}

pub fn kept_rules(cx: &CallContext, kind: RuleKind) -> Result<Vec<String>> {
    let project = project_top(cx, cx.roots()?)?;
    Ok(cx.store()?.read(|tx| tx.rules(&project, kind.name()))?)
}

pub fn keep_rules(cx: &CallContext, kind: RuleKind, texts: &[String]) -> Result<()> {
    let project = project_top(cx, cx.roots()?)?;
    cx.store()?.write_durably(|tx| {
        for text in texts {
            tx.add_rule(&project, kind.name(), text)?;
        }
        Ok(())
    })
}
