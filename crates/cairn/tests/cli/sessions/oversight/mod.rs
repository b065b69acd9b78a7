//! Overseer mode as a user meets it. The engine's own tests have the table of who may do what.

mod goal;
mod links;
mod scopes;
mod waking;
mod worktrees;

use super::*;

const QUICK: &str = "[oversight]\nmin_interval_seconds = 0\n";
const ASLEEP: &str = "[oversight]\nauto_wake = false\nmin_interval_seconds = 0\n";

impl Rig {
    /// An idle one.
    fn overseer(&self) -> String {
        id_of(&self.ends(0, &["oversee", "@say Ready"]))
    }

    /// Has it make those calls, and gives their results.
    #[track_caller]
    fn order(&self, id: &str, calls: &[String]) -> Vec<String> {
        let before = self.results(id).len();
        run(self, &["sessions", "send", id, "--detach", &(calls.concat() + "@say Done")]);
        let results =
            eventually(|| Some(self.results(id)).filter(|it| it.len() >= before + calls.len()));
        eventually(|| (self.show(id)["status"] != "running").then_some(()));
        results[before..].to_vec()
    }

    fn lane(&self, overseer: &str, name: &str) -> String {
        let links = json(self, &["sessions", "links", overseer]);
        let mut all = links["oversees"].as_array().expect("links").iter();
        text(&all.find(|it| it["link"]["lane"] == name).expect("a lane")["link"]["target"])
    }

    fn audit(&self, id: &str) -> String {
        run(self, &["sessions", "audit", id]).stdout
    }

    /// What it was told, apart from tools' results.
    fn heard(&self, id: &str) -> Vec<String> {
        self.events(id, "message").iter().map(|it| text(&it["text"])).collect()
    }

    fn wakes(&self, id: &str) -> usize {
        self.heard(id).iter().filter(|it| it.starts_with("Cairn has woken you")).count()
    }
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
