//! Sessions through the binary, with a real background engine, on the scripted model. The commands
//! in them are a Unix shell's.

mod approvals;
mod commands;
mod committing;
mod crashes;
mod faults;
mod interleaving;
mod logging;
mod outside;
mod oversight;
mod pull_requests;
mod released;
mod roles;
mod subfolders;
mod terminal;
mod ui;
mod workflows;

use std::{
    ops::Deref,
    path::PathBuf,
    thread,
    time::{Duration, Instant},
};

use cairn_sandbox::Mechanism;
use cairn_testkit::{
    ModelServer, Project, Received, Script, assert_has, call, create, scripted_model, serve, shell,
};
use serde_json::{Value, json};

use crate::{Outcome, cairn, finish, json, run, shop};

/// A command that waits until [`Rig::at_gate`] lets it go on.
const GATE: &str = "touch ~/at-gate; while [ -e ~/at-gate ]; do sleep 0.02; done";

/// A project whose default model is the scripted model. Its engine stops with it.
struct Rig {
    project: Project,
    server: ModelServer,
}

impl Rig {
    fn new() -> Self {
        Self::with_config("")
    }

    /// For commands that the sandbox would refuse, as an outside agent's may be.
    fn without_sandbox() -> Self {
        Self::with_config("[sandbox]\nenabled = false")
    }

    fn with_config(rest: &str) -> Self {
        Self::around(shop(), rest)
    }

    fn around(project: Project, rest: &str) -> Self {
        Self::scripted(project, rest, scripted_model)
    }

    /// It also has `agent:fake`, which is this very test program.
    fn scripted(
        project: Project,
        rest: &str,
        script: impl Fn(&Received) -> Script + Send + Sync + 'static,
    ) -> Self {
        let program = std::env::current_exe().expect("a path");
        let agent = json!([
            program,
            "--exact",
            "sessions::outside::be_the_fake_agent",
            "--ignored",
            "--nocapture"
        ]);
        // Commands and tests signal each other by files in the home folder.
        let sandbox = if rest.contains("[sandbox]") { "" } else { "[sandbox]\nwritable = ['~']\n" };
        let config = format!(
            "context_window = 100000\n{sandbox}[agents.fake]\ncommand = {agent}\n[models]\ndefault = 'local/a'\n{rest}"
        );
        Self { server: serve(&project, &config, script), project }
    }

    fn has_full_sandbox(&self) -> bool {
        Mechanism::find(env!("CARGO_BIN_EXE_cairn").as_ref()) == Mechanism::Namespaces
    }

    fn attempt(&self, arguments: &[&str]) -> Outcome {
        finish(self.cairn(arguments), b"")
    }

    /// With a stand-in for `gh`, and an identity for git.
    fn cairn(&self, arguments: &[&str]) -> std::process::Command {
        let mut command = cairn(self, arguments);
        command.env("PATH", self.path_with_gh()).env("EMAIL", "ann@example.com");
        command.envs(["GIT_AUTHOR_NAME", "GIT_COMMITTER_NAME"].map(|it| (it, "Ann")));
        command
    }

    /// Gives its JSON, after checking the exit status.
    #[track_caller]
    fn ends(&self, status: i32, arguments: &[&str]) -> Value {
        let outcome = self.attempt(&[&["--json"], arguments].concat());
        assert_eq!(outcome.status, Some(status), "{}{}", outcome.stdout, outcome.stderr);
        serde_json::from_str(&outcome.stdout).expect("one JSON document")
    }

    #[track_caller]
    fn refuses(&self, status: i32, arguments: &[&str], parts: &[&str]) {
        let outcome = self.attempt(arguments);
        assert_eq!(outcome.status, Some(status), "{}{}", outcome.stdout, outcome.stderr);
        assert_has(&outcome.stderr, parts);
    }

    /// Runs a session to its end, and gives its id and what it said last.
    #[track_caller]
    fn agent(&self, flags: &[&str], task: &str) -> (String, String) {
        let report = self.ends(0, &[&["agent"], flags, &[task]].concat());
        (id_of(&report), text(&report["text"]))
    }

    #[track_caller]
    fn detach(&self, flags: &[&str], task: &str) -> String {
        self.agent(&[flags, &["--detach"]].concat(), task).0
    }

    fn show(&self, id: &str) -> Value {
        json(self, &["sessions", "show", id])
    }

    fn events(&self, id: &str, kind: &str) -> Vec<Value> {
        let all = self.show(id)["events"].as_array().cloned().expect("events");
        all.into_iter().filter(|event| event["kind"] == kind).collect()
    }

    fn results(&self, id: &str) -> Vec<String> {
        self.events(id, "result").iter().map(|event| text(&event["text"])).collect()
    }

    #[track_caller]
    fn await_status(&self, id: &str, status: &str) -> Value {
        eventually(|| Some(self.show(id)).filter(|shown| shown["status"] == status))
    }

    #[track_caller]
    fn await_requests(&self, count: usize) {
        self.server.await_requests(count);
    }

    fn text_of(&self, path: &str) -> String {
        String::from_utf8_lossy(&self.read(path)).into_owned()
    }

    fn engine(&self) -> Option<String> {
        json(self, &["serve", "--status"])["pid"].as_u64().map(|pid| pid.to_string())
    }

    fn kill_engine(&self) {
        self.kill(&self.engine().expect("an engine"));
        eventually(|| self.engine().is_none().then_some(()));
    }

    fn kill(&self, pid: &str) {
        assert!(
            self.command("sh").args(["-c", "kill -9 $0", pid]).status().expect("a shell").success()
        );
    }

    /// Does something while a command waits at its [`GATE`].
    fn at_gate(&self, act: impl FnOnce()) {
        let gate = self.home().join("at-gate");
        eventually(|| gate.exists().then_some(()));
        act();
        std::fs::remove_file(gate).expect("the gate opens");
    }

    /// Runs a session in a new worktree. Gives its id, the worktree's name and its folder.
    #[track_caller]
    fn work_apart(&self, task: &str) -> (String, String, PathBuf) {
        let report = self.ends(0, &["agent", "--worktree", "--yes", task]);
        (id_of(&report), text(&report["worktree"]), text(&report["folder"]).into())
    }

    /// A command wrote its process id to that file in the home folder.
    fn await_pid(&self, name: &str) -> String {
        let read =
            || std::fs::read_to_string(self.home().join(name)).ok().filter(|it| it.ends_with('\n'));
        eventually(read).trim().to_owned()
    }
}

impl Deref for Rig {
    type Target = Project;

    fn deref(&self) -> &Project {
        &self.project
    }
}

impl Drop for Rig {
    fn drop(&mut self) {
        let mut stopping = cairn(self, &["serve", "--stop"]);
        stopping.current_dir(self.home());
        finish(stopping, b"");
    }
}

/// The deadline only keeps a broken test from hanging.
#[track_caller]
pub(crate) fn eventually<T>(mut look: impl FnMut() -> Option<T>) -> T {
    let start = Instant::now();
    loop {
        if let Some(found) = look() {
            return found;
        }
        assert!(start.elapsed() < Duration::from_secs(90), "it never happened");
        thread::sleep(Duration::from_millis(20));
    }
}

fn text(value: &Value) -> String {
    value.as_str().expect("a string").to_owned()
}

fn id_of(report: &Value) -> String {
    text(&report["session_id"])
}
