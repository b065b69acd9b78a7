//! From a new process to a session in the right mode, with the right model.

use std::time::{Duration, Instant};

use serde_json::{Value, json};

use super::{
    Launch, Trouble, describe_error,
    link::{Incoming, Link},
};
use crate::{Event, Task, ToolServer};

pub(super) const SERVER_NAME: &str = "cairn";
const PROTOCOL_VERSION: u64 = 1;
const PATIENCE: Duration = Duration::from_secs(120);
/// For an agent whose modes nobody has named.
const USUAL_READING_MODES: [&str; 3] = ["read-only", "plan", "default"];

struct Opening<'a> {
    link: &'a mut Link,
    launch: &'a Launch,
    task: &'a Task<'a>,
}

/// Gives the session's id, and whether it is the earlier one.
pub(super) fn open(
    link: &mut Link,
    launch: &Launch,
    task: &Task,
) -> Result<(String, bool), Trouble> {
    let mut opening = Opening { link, launch, task };
    let client = json!({ "name": "cairn", "version": env!("CARGO_PKG_VERSION") });
    let greeting = json!({ "protocolVersion": PROTOCOL_VERSION, "clientCapabilities": {}, "clientInfo": client });
    let agent = opening.ask("initialize", greeting)?;
    if agent["protocolVersion"] != PROTOCOL_VERSION {
        return Err(Trouble::Other(format!(
            "speaks version {} of ACP, and Cairn version 1",
            agent["protocolVersion"]
        )));
    }
    let servers: Vec<Value> =
        task.tools.map(|tools| describe_server(tools.server())).into_iter().collect();
    let mut place =
        json!({ "cwd": launch.surroundings.folder.to_string_lossy(), "mcpServers": servers });
    let Launch { profile, only_reads, is_without_project, .. } = launch;
    let isolating = profile
        .without_project
        .as_ref()
        .filter(|_| *is_without_project)
        .and_then(|it| it.meta.as_ref());
    for meta in profile.reading.meta.iter().filter(|_| *only_reads).chain(isolating) {
        merge(&mut place["_meta"], meta);
    }
    let earlier = opening.load(&agent, place.clone())?;
    let is_earlier = earlier.is_some();
    let state = earlier.map_or_else(|| opening.ask("session/new", place), Ok)?;
    let session =
        state["sessionId"].as_str().ok_or(Trouble::Other("gave its session no id".into()))?;
    opening.set_mode(session, &state)?;
    let state = opening.set_model(session, &state)?.unwrap_or(state.clone());
    opening.set_effort(session, &state)?;
    Ok((session.to_owned(), is_earlier))
}

impl Opening<'_> {
    fn load(&mut self, agent: &Value, mut place: Value) -> Result<Option<Value>, Trouble> {
        let can_load = agent["agentCapabilities"]["loadSession"] == true;
        let Some(id) = self.launch.conversation.as_deref().filter(|_| can_load) else {
            return Ok(None);
        };
        place["sessionId"] = id.into();
        match self.ask("session/load", place) {
            Ok(state) => {
                let mut state = if state.is_object() { state } else { json!({}) };
                state["sessionId"] = id.into();
                Ok(Some(state))
            }
            Err(Trouble::Refused(error)) => {
                let why = describe_error(&error);
                self.warn(format!("could not open its own record ({why}), so it is given Cairn's"));
                Ok(None)
            }
            Err(trouble) => Err(trouble),
        }
    }

    /// Left alone, some agents start in a mode that asks for nothing.
    fn set_mode(&mut self, session: &str, state: &Value) -> Result<(), Trouble> {
        let Launch { profile, only_reads, .. } = self.launch;
        let option = option(state, "mode");
        let modes = values(&state["modes"]["availableModes"], "id");
        let offered =
            if modes.is_empty() { values(&option["options"], "value") } else { modes.clone() };
        let named =
            profile.reading.mode.as_deref().filter(|_| *only_reads).or(profile.mode.as_deref());
        let usual = if *only_reads { &USUAL_READING_MODES[..] } else { &["default"] };
        match named.or(usual.iter().copied().find(|mode| offered.contains(mode))) {
            None => Ok(()),
            Some(mode) if !offered.is_empty() && !offered.contains(&mode) => {
                Err(Trouble::Other(format!(
                    "has no mode `{mode}`; name one of {} as its `mode` in the config",
                    offered.join(", ")
                )))
            }
            Some(mode) if modes.is_empty() && !option.is_null() => {
                self.set_option(session, option, mode).map(drop)
            }
            Some(mode) => self
                .ask("session/set_mode", json!({ "sessionId": session, "modeId": mode }))
                .map(drop),
        }
    }

    /// Gives the new options, since the levels of effort depend on the model.
    fn set_model(&mut self, session: &str, state: &Value) -> Result<Option<Value>, Trouble> {
        let Some(model) = self.launch.model.as_deref() else { return Ok(None) };
        let option = option(state, "model");
        let outcome = match option {
            Value::Null => {
                self.ask("session/set_model", json!({ "sessionId": session, "modelId": model }))
            }
            option => self.set_option(session, option, model),
        };
        match outcome {
            Ok(state) => Ok(Some(state).filter(|it| it["configOptions"].is_array())),
            Err(Trouble::Refused(error)) => {
                let offered = [
                    values(&option["options"], "value"),
                    values(&state["models"]["availableModels"], "modelId"),
                ];
                let offered = offered
                    .iter()
                    .find(|it| !it.is_empty())
                    .map_or("no choice".into(), |it| it.join(", "));
                Err(Trouble::Other(format!(
                    "refuses the model `{model}` ({}); it offers {offered}",
                    describe_error(&error)
                )))
            }
            Err(trouble) => Err(trouble),
        }
    }

    fn set_effort(&mut self, session: &str, state: &Value) -> Result<(), Trouble> {
        let Value::String(effort) = json!(self.launch.effort) else { return Ok(()) };
        let option = option(state, "thought_level");
        if values(&option["options"], "value").contains(&effort.as_str()) {
            return self.set_option(session, option, &effort).map(drop);
        }
        self.warn(format!("offers no effort `{effort}`, so it uses its own"));
        Ok(())
    }

    fn set_option(&mut self, session: &str, option: &Value, value: &str) -> Result<Value, Trouble> {
        self.ask(
            "session/set_config_option",
            json!({ "sessionId": session, "configId": option["id"], "value": value }),
        )
    }

    /// Notices are dropped: while it loads a session, an agent replays all of it.
    fn ask(&mut self, method: &str, params: Value) -> Result<Value, Trouble> {
        let (asked, start) = (self.link.request(method, params), Instant::now());
        while !(self.task.is_cancelled)() {
            match self.link.next() {
                Incoming::Reply { id, outcome } if id == asked => {
                    return outcome.map_err(Trouble::Refused);
                }
                Incoming::Request { id, .. } => self.link.decline(id),
                Incoming::Closed => return Err(Trouble::Ended),
                _ if start.elapsed() > PATIENCE => {
                    return Err(Trouble::Other(format!(
                        "did not answer {method} in {} s; does its command speak ACP?",
                        PATIENCE.as_secs()
                    )));
                }
                _ => {}
            }
        }
        Err(Trouble::Cancelled)
    }

    fn warn(&self, problem: String) {
        (self.task.on_event)(Event::Warning(&format!("{} {problem}", self.launch.name)));
    }
}

fn merge(table: &mut Value, more: &Value) {
    match more.as_object() {
        Some(more) => more.iter().for_each(|(key, it)| merge(&mut table[key], it)),
        None => *table = more.clone(),
    }
}

fn describe_server(ToolServer { program, arguments, variables }: ToolServer) -> Value {
    let variables: Vec<Value> =
        variables.iter().map(|(name, value)| json!({ "name": name, "value": value })).collect();
    json!({ "name": SERVER_NAME, "command": program.to_string_lossy(), "args": arguments, "env": variables })
}

/// Null if there is none of that category.
fn option<'a>(state: &'a Value, category: &str) -> &'a Value {
    let mut options = state["configOptions"].as_array().into_iter().flatten();
    options.find(|option| option["category"] == category).unwrap_or(&Value::Null)
}

/// The `key` of each item, also inside groups.
fn values<'a>(list: &'a Value, key: &str) -> Vec<&'a str> {
    let of_item = |item: &'a Value| {
        item[key].as_str().map_or_else(|| values(&item["options"], key), |it| vec![it])
    };
    list.as_array().into_iter().flatten().flat_map(of_item).collect()
}
