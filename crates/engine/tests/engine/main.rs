//! The operations, called as a client and as the user, on real folders and a real database.

mod arguments;
mod contexts;
mod edit_properties;
mod edits;
mod git;
mod guards;

mod reading;
mod selection;
#[cfg(unix)]
mod sessions;
mod settings;
mod slices;
mod undo;

use std::sync::Arc;

use cairn_engine::OPERATIONS;
use cairn_operation::{
    Call, Caller, Connection, Engine, Operation, Reach, ReplyForm, Result, ToolOutput,
};
use cairn_repo::{Cancellation, NoProgress, Roots};
use cairn_testkit::{Project, assert_has};
use serde_json::{Value, json};

/// Each has an engine of its own, as a process would.
struct Agent(Connection);

impl Agent {
    fn new(project: &Project, name: &str) -> Self {
        let [data, cache] = ["data", "cache"].map(|name| Some(project.home().join(name)));
        Self(Connection {
            engine: Arc::new(Engine::new(OPERATIONS, data, cache, Default::default())),
            name: name.into(),
            caller: Caller::Client { name: name.into(), is_read_only: false },
            start: Some(Roots::open(&[project.root()]).expect("a root")),
            reach: Reach::Start,
            context: None,
        })
    }

    fn user(project: &Project) -> Self {
        Self(Connection {
            caller: Caller::User,
            reach: Reach::Anywhere,
            ..Self::new(project, "shell").0
        })
    }

    fn with_call<T>(&self, work: impl FnOnce(Call) -> T) -> T {
        work(Call {
            connection: &self.0,
            progress: &NoProgress,
            cancellation: &Cancellation::default(),
        })
    }

    fn run<O: Operation>(&self, request: O) -> Result<O::Reply> {
        self.with_call(|call| call.run(request))
    }

    fn call(&self, tool: &str, arguments: Value) -> Result<ToolOutput> {
        self.with_call(|call| call.run_tool(tool, arguments, ReplyForm::TextAndJson))
    }

    #[track_caller]
    fn text(&self, tool: &str, arguments: Value) -> String {
        self.call(tool, arguments)
            .map_err(|error| error.to_string())
            .expect("the call succeeds")
            .text
    }

    #[track_caller]
    fn json(&self, tool: &str, arguments: Value) -> Value {
        self.call(tool, arguments)
            .map_err(|error| error.to_string())
            .expect("the call succeeds")
            .json
    }

    #[track_caller]
    fn refusal(&self, tool: &str, arguments: Value) -> String {
        self.call(tool, arguments).expect_err("the call is refused").to_string()
    }

    #[track_caller]
    fn replace(&self, path: &str, search: &str, replace: &str) -> String {
        self.text("apply_edits", json!({ "path": path, "search": search, "replace": replace }))
    }

    #[track_caller]
    fn select(&self, op: &str, paths: &[&str]) -> String {
        self.text("manage_selection", json!({ "op": op, "paths": paths }))
    }

    /// As `a.py`, `a.py:1-2,5-5`, `map a.py` or `auto a.py`.
    fn selected(&self) -> Vec<String> {
        let describe = |file: &Value| {
            let path = file["path"].as_str().expect("a path");
            let ranges = file["ranges"].as_array().expect("ranges").iter();
            let ranges: Vec<String> =
                ranges.map(|range| format!("{}-{}", range[0], range[1])).collect();
            match file["mode"].as_str() {
                _ if file["automatic"] == true => format!("auto {path}"),
                Some("codemap") => format!("map {path}"),
                Some("slices") => format!("{path}:{}", ranges.join(",")),
                _ => path.to_owned(),
            }
        };
        self.json("manage_selection", json!({}))["files"]
            .as_array()
            .expect("files")
            .iter()
            .map(describe)
            .collect()
    }
}

fn with_agent(files: &[(&str, &str)]) -> (Project, Agent) {
    let project = Project::with(files);
    let agent = Agent::new(&project, "one");
    (project, agent)
}

fn shop() -> (Project, Agent) {
    let project = Project::in_git(&[
        (
            "cart.py",
            "from money import round_up\n\nclass Cart:\n    def total(self):\n        return round_up(1)\n",
        ),
        ("lib/notes.txt", "one\ntwo\nthree\nfour\nfive\n"),
        ("lib/tax.py", "def rate():\n    return 19\n"),
        ("money.py", "def round_up(x):\n    return x + 1\n"),
    ]);
    let agent = Agent::new(&project, "one");
    (project, agent)
}
