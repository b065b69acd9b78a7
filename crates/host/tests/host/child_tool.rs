//! A tool that starts a child session and waits for it. The real one, `agent_run`, is in a crate
//! above this one.

use cairn_host::sessions::{
    access::{find_session, wait_for_sessions},
    describe::{Reports, session_reports},
};
use cairn_operation::{Authority, CallContext, Effect, Operation, Result, Tool};
use cairn_testkit::WAIT_TIMEOUT;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::*;

#[derive(Deserialize, JsonSchema)]
pub(crate) struct StartChild {
    message: String,
    role: String,
}

/// The line of a script that calls the tool.
pub(crate) fn child(role: Role, message: &str) -> String {
    call(StartChild::NAME, json!({ "message": message, "role": role }))
}

impl Tool for StartChild {
    const DESCRIPTION: &'static str = "Starts a child.";
    const EFFECT: Effect = Effect::Destructive;
    const IS_HOSTED: bool = true;
}

impl Operation for StartChild {
    const NAME: &'static str = "start_child";
    const AUTHORITY: Authority = Authority::Curate;
    type Reply = Reports;

    fn run(self, cx: &CallContext) -> Result<Reports> {
        let role = Role::named(&self.role).expect("a role");
        let child = find_session(cx, &cx.run(in_role(role, &self.message))?.session_id)?;
        Ok(session_reports(cx, wait_for_sessions(cx, &[child], WAIT_TIMEOUT, true)?))
    }
}
