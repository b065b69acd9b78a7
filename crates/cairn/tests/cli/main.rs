//! The real binary, with an empty environment and a temporary home.

mod commands;
mod config;
mod errors;
mod hooks;
mod install;
mod listing;
mod mcp_client;
mod mcp_http;
mod mcp_stdio;
mod oracle;
mod processes;
mod remote;
#[cfg(unix)]
mod sessions;
mod tools;
mod tutorial;

use std::{
    io::Write,
    process::{Command, Stdio},
};

use cairn_testkit::Project;
use serde_json::Value;

struct Outcome {
    status: Option<i32>,
    stdout: String,
    stderr: String,
}

fn cairn(project: &Project, arguments: &[&str]) -> Command {
    let mut command = project.command(env!("CARGO_BIN_EXE_cairn"));
    command.args(arguments).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    command
}

fn finish(mut command: Command, input: &[u8]) -> Outcome {
    let mut child = command.spawn().expect("the binary starts");
    child.stdin.take().expect("a pipe").write_all(input).expect("the input is taken");
    let output = child.wait_with_output().expect("the binary ends");
    let text = |bytes| String::from_utf8(bytes).expect("UTF-8");
    Outcome {
        status: output.status.code(),
        stdout: text(output.stdout),
        stderr: text(output.stderr),
    }
}

#[track_caller]
fn run(project: &Project, arguments: &[&str]) -> Outcome {
    let outcome = finish(cairn(project, arguments), b"");
    assert_eq!(outcome.status, Some(0), "{}", outcome.stderr);
    outcome
}

#[track_caller]
fn json(project: &Project, arguments: &[&str]) -> Value {
    serde_json::from_str(&run(project, &[&["--json"], arguments].concat()).stdout)
        .expect("one JSON document")
}

fn shop() -> Project {
    Project::in_git(&[
        (
            "cart.py",
            "import money\n\nclass A:\n    def run(self, x: int) -> str:\n        return money.round_up(x)\n",
        ),
        ("lib/notes.txt", "one\ntwo\nthree\nfour\nfive\n"),
        ("logo.png", "\0"),
        ("money.py", "def round_up(x):\n    return x + 1\n"),
    ])
}
