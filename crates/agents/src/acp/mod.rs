//! An agent in another process, over version 1 of the Agent Client Protocol.

mod calls;
mod link;
mod opening;
mod profile;
mod prompt;

use std::{
    ffi::OsString,
    sync::{Mutex, PoisonError},
};

use cairn_models::{Effort, Message, Usage};
use serde_json::Value;

use crate::{Agent, Event, Outcome, Stop, Task, process::Surroundings, transcript, without_middle};
use link::Link;
pub use profile::{Profile, profiles};
use prompt::Prompting;

const AUTHENTICATION_REQUIRED: i64 = -32000;
const LOGIN_SIGNS: [&str; 6] =
    ["authenticat", "/login", "unauthorized", "not logged in", "api key", "oauth"];
const MAX_ERROR_BYTES: usize = 1000;
/// About 100,000 tokens.
const MAX_TRANSCRIPT_BYTES: usize = 400_000;

#[derive(Clone)]
pub struct Launch {
    /// As the user names it.
    pub name: String,
    pub command: Vec<OsString>,
    pub profile: Profile,
    pub surroundings: Surroundings,
    /// One of the agent's own.
    pub model: Option<String>,
    pub effort: Option<Effort>,
    pub only_reads: bool,
    /// It is to load none of the project's own files.
    pub is_without_project: bool,
    /// From an earlier [`Event::Opened`].
    pub conversation: Option<String>,
}

/// Its process starts with the first task, and ends when this is dropped.
pub struct Outside {
    launch: Launch,
    open: Mutex<Option<Open>>,
}

struct Open {
    link: Link,
    session: String,
    /// It has had the instructions, and the conversation so far.
    is_informed: bool,
}

enum Trouble {
    /// A JSON-RPC error.
    Refused(Value),
    Ended,
    Cancelled,
    Other(String),
}

impl Outside {
    pub fn new(launch: Launch) -> Self {
        Self { launch, open: Mutex::default() }
    }

    fn open(&self, task: &Task) -> Result<Open, Stop> {
        let Launch { name, command, surroundings, .. } = &self.launch;
        let link = Link::start(command, surroundings);
        let mut link =
            link.map_err(|cause| Stop::Failed(format!("cannot start {name}: {cause}")))?;
        match opening::open(&mut link, &self.launch, task) {
            Ok((session, is_informed)) => Ok(Open { link, session, is_informed }),
            Err(trouble) => Err(self.explain(trouble, &mut link)),
        }
    }

    /// This ends the process, so that all of its last words are in.
    fn explain(&self, trouble: Trouble, link: &mut Link) -> Stop {
        let (status, stderr) = link.close();
        let Launch { name, profile, .. } = &self.launch;
        let cause = match trouble {
            Trouble::Cancelled => return Stop::Cancelled,
            Trouble::Other(problem) => format!("{name} {problem}"),
            Trouble::Ended => match status {
                Some(code @ 129..160) => format!("{name} was killed by signal {}", code - 128),
                Some(code) => format!("{name} ended unexpectedly, with status {code}"),
                None => format!("{name} was killed"),
            },
            Trouble::Refused(error) => {
                let said = describe_error(&error);
                let lower = said.to_lowercase();
                if error["code"] == AUTHENTICATION_REQUIRED
                    || LOGIN_SIGNS.iter().any(|it| lower.contains(it))
                {
                    let login = profile.login.as_deref().unwrap_or("sign in to it");
                    format!("{name} is not signed in, or its login has lapsed ({said}); {login}")
                } else {
                    format!("{name} reported an error: {said}")
                }
            }
        };
        let heading = if stderr.is_empty() { "" } else { "\nIts last lines on stderr:" };
        Stop::Failed(stderr.iter().fold(cause + heading, |text, line| text + "\n  " + line))
    }
}

impl Agent for Outside {
    fn run(&self, task: Task) -> Outcome {
        let mut slot = self.open.lock().unwrap_or_else(PoisonError::into_inner);
        let mut open = match slot.take().map_or_else(|| self.open(&task), Ok) {
            Ok(open) => open,
            Err(stop) => {
                return Outcome { text: String::new(), stop, usage: Usage::default(), turns: 0 };
            }
        };
        let words = words_for(&task, open.is_informed);
        if !std::mem::replace(&mut open.is_informed, true) {
            (task.on_event)(Event::Opened(&open.session));
        }
        let mut prompting = Prompting::new(&mut open.link, &open.session, &task);
        let stop = prompting.converse(words);
        let (text, usage, turns) = prompting.finish(matches!(stop, Ok(Stop::Completed)));
        let stop = match stop {
            Ok(stop) => {
                *slot = Some(open);
                stop
            }
            Err(trouble) => self.explain(trouble, &mut open.link),
        };
        Outcome { text, stop, usage, turns }
    }
}

/// Only some agents take a system prompt, so the instructions open the first message of all.
fn words_for(task: &Task, is_informed: bool) -> String {
    let (earlier, latest) = match task.messages.split_last() {
        Some((Message::User(latest), earlier)) => (earlier, latest.as_str()),
        _ => (&task.messages[..], "Carry on."),
    };
    if is_informed {
        return latest.to_owned();
    }
    let mut words = format!("<instructions>\n{}\n</instructions>\n\n", task.system.trim());
    if !earlier.is_empty() {
        let earlier = transcript(earlier);
        let earlier = without_middle(&earlier, MAX_TRANSCRIPT_BYTES);
        words += &format!("<earlier_conversation>\n{earlier}</earlier_conversation>\n\n");
    }
    words + latest
}

fn describe_error(error: &Value) -> String {
    let (message, data) = (error["message"].as_str().unwrap_or("no reason given"), &error["data"]);
    let detail = data.as_str().or(data["message"].as_str()).or(data["details"].as_str());
    let said = detail.map_or(message.to_owned(), |detail| format!("{message}: {detail}"));
    without_middle(&said, MAX_ERROR_BYTES).into_owned()
}
