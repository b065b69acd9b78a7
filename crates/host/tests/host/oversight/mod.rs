//! Overseer mode as a user meets it. The table of who may do what is in `authority`.

mod links;
mod scopes;
mod waking;
mod worktrees;

use cairn_host::operations::oversight::{
    granting::{GrantScope, ReadAudit},
    linking::{LinkSessions, ListLinks},
};
use cairn_operation::Result;
use cairn_sessions::{Capability, Coverage, Delegation, OversightSummary, SessionId, Terms};

use crate::{authority::terms, *};

const QUICK: &str = "[oversight]\nmin_interval_seconds = 0\n";
const ASLEEP: &str = "[oversight]\nauto_wake = false\nmin_interval_seconds = 0\n";

impl Rig {
    /// Starts an overseer, and leaves it idle.
    fn overseer(&self) -> SessionId {
        self.user().complete(oversee("@say Ready")).session_id
    }

    /// Has the overseer make those calls, and returns their results.
    #[track_caller]
    fn order(&self, id: &SessionId, calls: &[String]) -> Vec<String> {
        let before = self.results(id).len();
        self.run(message(id, &(calls.concat() + "@say Done")));
        let mut results = self.await_results(id, before + calls.len());
        self.until(|| (self.report(id).status != Status::Running).then_some(()));
        results.split_off(before)
    }

    #[track_caller]
    fn lane(&self, overseer: &str, name: &str) -> SessionId {
        let links = self.run(ListLinks { id: overseer.into() }).oversees;
        let lane = links.into_iter().find(|it| it.link.lane.as_deref() == Some(name));
        lane.expect("a lane").link.target
    }

    #[track_caller]
    fn link(&self, overseer: &str, target: &str) {
        self.run(LinkSessions {
            overseer: overseer.into(),
            target: target.into(),
            is_confirmed: true,
        });
    }

    fn grant(&self, id: &str, terms: Terms) -> Result<Delegation> {
        self.try_run(GrantScope { id: id.into(), terms, is_standing: false })
    }

    fn oversight(&self, id: &SessionId) -> OversightSummary {
        self.report(id).oversight.expect("a part in oversight")
    }

    fn audit(&self, id: &str) -> String {
        let entries = self.run(ReadAudit { id: Some(id.into()), count: 100 });
        entries.iter().map(|it| format!("{it}\n")).collect()
    }

    /// What the session was told, apart from tools' results.
    fn heard(&self, id: &SessionId) -> Vec<String> {
        let text = |it: &Value| it["text"].as_str().expect("a text").to_owned();
        self.events(id, "message").iter().map(text).collect()
    }

    fn wakes(&self, id: &SessionId) -> usize {
        self.heard(id).iter().filter(|it| it.starts_with("Cairn has woken you")).count()
    }
}

fn oversee(text: &str) -> StartSession {
    StartSession { oversees: true, ..task(text) }
}

fn link(op: &str, target: &str, mut more: Value) -> String {
    (more["op"], more["session_id"]) = (op.into(), target.into());
    call("agent_session_link", more)
}

fn admin(op: &str, target: &str, more: Value) -> String {
    link(op, target, more).replacen("agent_session_link", "session_admin", 1)
}

fn explorer(name: &str, message: &str) -> String {
    link("create_lane", "", json!({ "name": name, "role": "explore", "message": message }))
}

fn send(target: &str, message: &str) -> String {
    link("send", target, json!({ "message": message }))
}

fn wait(target: &str) -> String {
    link("wait", target, json!({}))
}

fn question() -> String {
    call("ask_user", json!({ "questions": [{ "question": "Tea?" }] }))
}
