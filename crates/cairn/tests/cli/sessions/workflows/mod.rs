//! Workflows through the binary. The model answers each step's prompt by a cue.

mod built_in;
mod checks;
mod compounding;
mod files;
mod frontends;
mod limits;
mod plays;
mod resuming;

use cairn_testkit::{Cue, Project, Received, Script, cued};
use serde_json::Value;

use super::{Rig, text};
use crate::shop;

const NO_DISCOVERY: &str = "discovery = 'none'\n";

fn cue(words: &str, script: impl Into<String>) -> Cue {
    (words.to_owned(), script.into())
}

fn say(reply: Value) -> String {
    format!("@say {reply}\n")
}

impl Rig {
    /// `config` goes on in the table `[models]`.
    fn cued(config: &str, cues: Vec<Cue>) -> Self {
        Self::scripted(shop(), config, cued(cues))
    }

    /// Among the user's own.
    pub(super) fn add_workflow(&self, name: &str, text: &str) {
        self.write(self.home().join(format!("cairn/workflows/{name}.md")), text);
    }

    /// Each as `KEY STATE`, without their starts.
    fn steps(&self, id: &str) -> Vec<String> {
        let ended = self.events(id, "step").into_iter().filter(|it| it["state"] != "started");
        ended.map(|it| format!("{} {}", text(&it["step"]), text(&it["state"]))).collect()
    }

    /// The text of the one artifact in that folder.
    #[track_caller]
    fn artifact(&self, report: &Value, folder: &str) -> String {
        let paths: Vec<String> = report["artifacts"]
            .as_array()
            .expect("a list")
            .iter()
            .map(text)
            .filter(|it| it.starts_with(folder))
            .collect();
        assert_eq!(paths.len(), 1, "{report}");
        self.text_of(&paths[0])
    }

    /// The last messages of the requests that have these words in theirs.
    fn prompts_with(&self, words: &str) -> Vec<String> {
        self.server
            .requests()
            .iter()
            .filter_map(|it| it.texts().pop())
            .filter(|it| it.contains(words))
            .collect()
    }
}

fn changes(project: &Project) -> String {
    project.git(&["status", "--short", "-uall"])
}

fn answering(text: &'static str) -> impl Fn(&Received) -> Script {
    move |_| Script::text(text)
}
