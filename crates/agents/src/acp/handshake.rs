//! Takes an agent from a new process to a session with the right mode, model and effort.

use std::time::{Duration, Instant};

use serde_json::Value;

use super::{
    AgentError, Launch,
    connection::{Connection, Incoming},
    protocol::{
        Request, SERVER_NAME, parse,
        session::{
            Category, ClientInfo, ConfigOption, EnvVariable, Initialize, LoadSession, McpServer,
            NewSession, NoCapabilities, SessionState, SetConfigOption, SetMode, SetModel,
        },
    },
};
use crate::{Event, Task, ToolServer};

const PROTOCOL_VERSION: u64 = 1;
const REPLY_TIMEOUT: Duration = Duration::from_secs(120);
/// The modes to try for a read-only session if the agent's profile names none.
const USUAL_READING_MODES: [&str; 3] = ["read-only", "plan", "default"];

struct Handshake<'a> {
    connection: &'a mut Connection,
    launch: &'a Launch,
    task: &'a Task<'a>,
}

pub(super) struct Opened {
    pub(super) id: String,
    /// Whether the agent has resumed its earlier session.
    pub(super) is_resumed: bool,
    pub(super) takes_images: bool,
}

pub(super) fn open_session(
    connection: &mut Connection,
    launch: &Launch,
    task: &Task,
) -> Result<Opened, AgentError> {
    let mut handshake = Handshake { connection, launch, task };
    let agent = handshake.request(&Initialize {
        protocol_version: PROTOCOL_VERSION,
        client_capabilities: NoCapabilities {},
        client_info: ClientInfo { name: "cairn", version: env!("CARGO_PKG_VERSION") },
    })?;
    if agent.protocol_version != PROTOCOL_VERSION {
        return Err(AgentError::Other(format!(
            "speaks version {} of ACP, and Cairn version 1",
            agent.protocol_version
        )));
    }
    let setup = session_setup(launch, task);
    let resumed = match &launch.conversation {
        Some(id) if agent.agent_capabilities.load_session => handshake.resume(id, &setup)?,
        _ => None,
    };
    let is_resumed = resumed.is_some();
    let mut state = match resumed {
        Some(state) => state,
        None => handshake.request(&setup)?,
    };
    let id = state.session_id.take().ok_or(AgentError::Other("gave its session no id".into()))?;
    handshake.set_mode(&id, &state)?;
    if let Some(model) = &launch.model {
        // The levels of effort depend on the model.
        let changed = handshake.set_model(&id, &state, model)?;
        if changed.config_options.is_some() {
            state = changed;
        }
    }
    handshake.set_effort(&id, &state)?;
    Ok(Opened { id, is_resumed, takes_images: agent.agent_capabilities.prompt_capabilities.image })
}

impl Handshake<'_> {
    /// Returns `None` if the agent refuses to load that session.
    fn resume(
        &mut self,
        session_id: &str,
        setup: &NewSession,
    ) -> Result<Option<SessionState>, AgentError> {
        match self.request(&LoadSession { setup, session_id }) {
            Ok(mut state) => {
                state.session_id = Some(session_id.to_owned());
                Ok(Some(state))
            }
            Err(AgentError::Rpc(why)) => {
                self.warn(format!("could not open its own record ({why}), so it is given Cairn's"));
                Ok(None)
            }
            Err(error) => Err(error),
        }
    }

    /// Left alone, some agents start in a mode that never asks for permission.
    fn set_mode(&mut self, session_id: &str, state: &SessionState) -> Result<(), AgentError> {
        let Launch { profile, only_reads, .. } = self.launch;
        // An agent lists its modes either on their own or as a config option.
        let (offered, option) = match state.mode_ids() {
            ids if ids.is_empty() => {
                (state.option_values(Category::Mode), state.option(Category::Mode))
            }
            ids => (ids, None),
        };
        let (named, usual) = if *only_reads {
            (profile.reading.mode.as_deref().or(profile.mode.as_deref()), &USUAL_READING_MODES[..])
        } else {
            (profile.mode.as_deref(), &["default"][..])
        };
        let Some(mode) = named.or(usual.iter().copied().find(|mode| offered.contains(mode))) else {
            return Ok(());
        };
        if !offered.is_empty() && !offered.contains(&mode) {
            return Err(AgentError::Other(format!(
                "has no mode `{mode}`; name one of {} as its `mode` in the config",
                offered.join(", ")
            )));
        }
        match option {
            Some(option) => self.set_option(session_id, option, mode)?,
            None => self.request(&SetMode { session_id, mode_id: mode })?,
        };
        Ok(())
    }

    fn set_model(
        &mut self,
        session_id: &str,
        state: &SessionState,
        model: &str,
    ) -> Result<SessionState, AgentError> {
        let outcome = match state.option(Category::Model) {
            Some(option) => self.set_option(session_id, option, model),
            None => self.request(&SetModel { session_id, model_id: model }),
        };
        let Err(AgentError::Rpc(why)) = outcome else { return outcome };
        let lists = [state.option_values(Category::Model), state.model_ids()];
        let offered =
            lists.iter().find(|it| !it.is_empty()).map_or("no choice".into(), |it| it.join(", "));
        Err(AgentError::Other(format!("refuses the model `{model}` ({why}); it offers {offered}")))
    }

    fn set_effort(&mut self, session_id: &str, state: &SessionState) -> Result<(), AgentError> {
        let Ok(Value::String(effort)) = serde_json::to_value(self.launch.effort) else {
            return Ok(());
        };
        if let Some(option) = state.option(Category::ThoughtLevel)
            && state.option_values(Category::ThoughtLevel).contains(&effort.as_str())
        {
            self.set_option(session_id, option, &effort)?;
        } else {
            self.warn(format!("offers no effort `{effort}`, so it uses its own"));
        }
        Ok(())
    }

    fn set_option(
        &mut self,
        session_id: &str,
        option: &ConfigOption,
        value: &str,
    ) -> Result<SessionState, AgentError> {
        self.request(&SetConfigOption { session_id, config_id: &option.id, value })
    }

    /// Waits for the reply. Updates are dropped, since an agent replays a session that it loads.
    fn request<R: Request>(&mut self, request: &R) -> Result<R::Response, AgentError> {
        let request_id = self.connection.request(request);
        let start = Instant::now();
        while !(self.task.is_cancelled)() {
            match self.connection.next() {
                Incoming::Reply { id, outcome } if id == request_id => {
                    return outcome.map(parse).map_err(AgentError::Rpc);
                }
                Incoming::PermissionRequest { id, .. } | Incoming::OtherRequest { id } => {
                    self.connection.decline(id);
                }
                Incoming::Closed => return Err(AgentError::Exited),
                _ if start.elapsed() > REPLY_TIMEOUT => {
                    return Err(AgentError::Other(format!(
                        "did not answer {} in {} s; does its command speak ACP?",
                        R::METHOD,
                        REPLY_TIMEOUT.as_secs()
                    )));
                }
                _ => {}
            }
        }
        Err(AgentError::Cancelled)
    }

    fn warn(&self, problem: String) {
        (self.task.on_event)(Event::Warning(&format!("{} {problem}", self.launch.name)));
    }
}

fn session_setup(launch: &Launch, task: &Task) -> NewSession {
    let mut meta = Value::Null;
    if launch.only_reads
        && let Some(settings) = &launch.profile.reading.meta
    {
        merge(&mut meta, settings);
    }
    if launch.is_without_project
        && let Some(without_project) = &launch.profile.without_project
        && let Some(settings) = &without_project.meta
    {
        merge(&mut meta, settings);
    }
    NewSession {
        cwd: launch.process_env.folder.to_string_lossy().into_owned(),
        mcp_servers: task.tools.iter().map(|tools| mcp_server(tools.server())).collect(),
        meta,
    }
}

fn merge(target: &mut Value, more: &Value) {
    if let Value::Object(fields) = more {
        for (key, value) in fields {
            merge(&mut target[key], value);
        }
    } else {
        *target = more.clone();
    }
}

fn mcp_server(ToolServer { program, arguments, variables }: ToolServer) -> McpServer {
    McpServer {
        name: SERVER_NAME,
        command: program.to_string_lossy().into_owned(),
        args: arguments,
        env: variables.into_iter().map(|(name, value)| EnvVariable { name, value }).collect(),
    }
}
