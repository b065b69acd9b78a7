//! An agent in another process, over version 1 of the Agent Client Protocol.

mod connection;
mod handshake;
mod profile;
mod protocol;
mod tool_call;
mod turn;

use std::{
    ffi::OsString,
    sync::{Mutex, PoisonError},
};

use cairn_models::{Effort, ImageStore, Message, Usage, ends_with_image, is_usage_limit};

use crate::{Agent, Event, Outcome, Stop, Task, process::ProcessEnv, transcript, truncate_middle};
use connection::{Connection, RpcError};
use handshake::Opened;
pub use profile::{Profile, profiles};
use turn::Turn;

const AUTHENTICATION_REQUIRED: i64 = -32000;
const LOGIN_SIGNS: [&str; 6] =
    ["authenticat", "/login", "unauthorized", "not logged in", "api key", "oauth"];
/// About 100,000 tokens.
const MAX_TRANSCRIPT_BYTES: usize = 400_000;

#[derive(Clone)]
pub struct Launch {
    /// The agent's name, as the user writes it.
    pub name: String,
    pub command: Vec<OsString>,
    pub profile: Profile,
    pub process_env: ProcessEnv,
    /// The name of one of the agent's own models.
    pub model: Option<String>,
    pub effort: Option<Effort>,
    pub only_reads: bool,
    pub images: ImageStore,
    /// Whether the agent must load none of the project's settings.
    pub is_without_project: bool,
    /// The conversation to resume, from an earlier [`Event::Opened`].
    pub conversation: Option<String>,
}

/// An ACP agent. Its process starts with the first task, and ends when this is dropped.
pub struct AcpAgent {
    launch: Launch,
    session: Mutex<Option<Session>>,
}

struct Session {
    connection: Connection,
    id: String,
    /// Whether the agent has been sent the instructions and the conversation so far.
    has_history: bool,
    takes_images: bool,
}

enum AgentError {
    Rpc(RpcError),
    Exited,
    Cancelled,
    /// The rest of a sentence that starts with the agent's name.
    Other(String),
}

impl AcpAgent {
    pub fn new(launch: Launch) -> Self {
        Self { launch, session: Mutex::default() }
    }

    fn start(&self, task: &Task) -> Result<Session, Stop> {
        let Launch { name, command, process_env, .. } = &self.launch;
        let mut connection = Connection::start(command, process_env)
            .map_err(|cause| Stop::Failed(format!("cannot start {name}: {cause}")))?;
        match handshake::open_session(&mut connection, &self.launch, task) {
            Ok(Opened { id, is_resumed, takes_images }) => {
                Ok(Session { connection, id, has_history: is_resumed, takes_images })
            }
            Err(error) => Err(self.close_with_error(error, &mut connection)),
        }
    }

    /// Ends the agent's process first, so that the message can quote the end of its stderr.
    fn close_with_error(&self, error: AgentError, connection: &mut Connection) -> Stop {
        let (status, stderr) = connection.close();
        let Launch { name, profile, .. } = &self.launch;
        let mut message = match error {
            AgentError::Cancelled => return Stop::Cancelled,
            AgentError::Other(problem) => format!("{name} {problem}"),
            AgentError::Exited => match status {
                Some(code @ 129..160) => format!("{name} was killed by signal {}", code - 128),
                Some(code) => format!("{name} ended unexpectedly, with status {code}"),
                None => format!("{name} was killed"),
            },
            AgentError::Rpc(error) if needs_login(&error) => {
                let login = profile.login.as_deref().unwrap_or("sign in to it");
                format!("{name} is not signed in, or its login has lapsed ({error}); {login}")
            }
            AgentError::Rpc(error) => format!("{name} reported an error: {error}"),
        };
        if !stderr.is_empty() {
            message += &format!("\nIts last lines on stderr:\n  {}", stderr.join("\n  "));
        }
        // ACP has no error code for a usage limit, so only the wording tells.
        if is_usage_limit(&message) { Stop::UsageLimit(message) } else { Stop::Failed(message) }
    }
}

impl Agent for AcpAgent {
    fn run(&self, task: Task) -> Outcome {
        let mut slot = self.session.lock().unwrap_or_else(PoisonError::into_inner);
        let mut session = match slot.take().map_or_else(|| self.start(&task), Ok) {
            Ok(session) => session,
            Err(stop) => {
                return Outcome { text: String::new(), stop, usage: Usage::default(), turns: 0 };
            }
        };
        let mut prompt = prompt_for(&task, session.has_history);
        let mut images = self.launch.images.images_in(&prompt);
        if !images.is_empty() && !session.takes_images {
            let problem = format!("{} takes no images", self.launch.name);
            if ends_with_image(&prompt) {
                let advice =
                    "choose another --model, or send another message to go on without them";
                let stop = Stop::Failed(format!("{problem}; {advice}"));
                return Outcome { text: String::new(), stop, usage: Usage::default(), turns: 0 };
            }
            (task.on_event)(Event::Warning(&format!("{problem}, so it gets only the text")));
            prompt += "\n\n[The images could not be sent to you. Do not guess what they show.]";
            images.clear();
        }
        if !session.has_history {
            session.has_history = true;
            (task.on_event)(Event::Opened(&session.id));
        }
        let mut turn = Turn::new(&mut session.connection, &session.id, &task);
        let stop = turn.run(&prompt, &images);
        let (text, usage, turns) = turn.finish(matches!(stop, Ok(Stop::Completed)));
        let stop = match stop {
            Ok(stop) => {
                *slot = Some(session);
                stop
            }
            Err(error) => self.close_with_error(error, &mut session.connection),
        };
        Outcome { text, stop, usage, turns }
    }
}

/// Only some agents take a system prompt, so the instructions go into the first message.
fn prompt_for(task: &Task, has_history: bool) -> String {
    let (earlier, latest) = match task.messages.split_last() {
        Some((Message::User(latest), earlier)) => (earlier, latest.as_str()),
        _ => (&task.messages[..], "Carry on."),
    };
    if has_history {
        return latest.to_owned();
    }
    let mut prompt = format!("<instructions>\n{}\n</instructions>\n\n", task.system.trim());
    if !earlier.is_empty() {
        let earlier = transcript(earlier);
        let earlier = truncate_middle(&earlier, MAX_TRANSCRIPT_BYTES);
        prompt += &format!("<earlier_conversation>\n{earlier}</earlier_conversation>\n\n");
    }
    prompt + latest
}

fn needs_login(error: &RpcError) -> bool {
    let text = error.to_string().to_lowercase();
    error.code == AUTHENTICATION_REQUIRED || LOGIN_SIGNS.iter().any(|sign| text.contains(sign))
}
