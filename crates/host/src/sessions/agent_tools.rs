//! The engine's tools, as a session's agent has them.

use cairn_agents::{Action, ToolReply, ToolServer, Tools};
use cairn_models::{Message, ToolSpec};
use cairn_operation::{Error, ReplyForm, Result};
use serde_json::Value;

use super::{
    active::ActiveSession,
    permissions::permit_action,
    tool_offer::{self, MORE_TOOLS},
};
use crate::servers;

impl ActiveSession {
    /// Refuses a call that the step does not allow, or that a steering message has overtaken.
    pub(crate) fn admit_tool(&self, name: &str) -> Result<()> {
        self.check_not_steered()?;
        self.step_limits().admit(name)
    }

    pub(super) fn check_not_steered(&self) -> Result<()> {
        if self.run.is_steered()? {
            return Err(Error::Refused(include_str!("../../prompts/steered.md").trim_end().into()));
        }
        Ok(())
    }
}

impl Tools for ActiveSession {
    fn specs(&self) -> Vec<ToolSpec> {
        self.connection(true).tool_specs()
    }

    fn offer(&self, system: &str, messages: &[Message]) -> Vec<ToolSpec> {
        let tools = [self.specs(), self.server_tools()].concat();
        tool_offer::offer(tools, &self.step_limits(), system, messages)
    }

    fn only_reads(&self, name: &str) -> bool {
        name == MORE_TOOLS || self.engine().operations.only_reads(name)
    }

    fn call(&self, name: &str, arguments: Value) -> std::result::Result<ToolReply, String> {
        if name == MORE_TOOLS {
            let tools = [self.specs(), self.server_tools()].concat();
            let text = tool_offer::answer(&tools, &self.step_limits(), &arguments)?;
            return Ok(ToolReply { text, has_failed: false });
        }
        let clean = |text: &str| self.without_secrets(text);
        let admitted = self.admit_tool(name);
        if name.starts_with(servers::PREFIX) {
            let reply = admitted
                .and_then(|()| self.with_context(|cx| self.call_server(cx, name, arguments)));
            return reply.map_err(|error| clean(&error.to_string()));
        }
        let answer = admitted
            .and_then(|()| self.with_call(|call| call.run_tool(name, arguments, ReplyForm::Text)));
        let output = answer.map_err(|error| clean(&error.to_string()))?;
        Ok(ToolReply { text: clean(&output.text), has_failed: output.failure.is_some() })
    }

    fn server(&self) -> ToolServer {
        let program = self.engine().program.clone().unwrap_or_default();
        ToolServer { program, arguments: vec!["mcp".into()], variables: vec![self.identity()] }
    }

    fn permit(&self, action: &Action) -> std::result::Result<(), String> {
        self.with_context(|cx| permit_action(cx, action)).map_err(|error| error.to_string())
    }
}
