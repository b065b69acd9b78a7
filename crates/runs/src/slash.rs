//! Starting a workflow from a message to a session.

use cairn_host::hooks::Assignment;
use cairn_operation::{CallContext, Error, Result, config::Config};
use cairn_sessions::{Input, Role, Session};
use cairn_workflows::OptionKind;
use serde_json::Map;

use crate::{
    catalogue::{Catalogue, load_catalogue},
    starting::prepare_run,
};

/// Before a workflow's name, they start it from a message.
const SLASH_PREFIXES: [&str; 3] = ["/cairn-", "/rp-", "/"];

/// The run that a message such as `/cairn-build TASK` asks for, if it does.
pub(crate) fn assignment_in(
    cx: &CallContext,
    config: &Config,
    message: &str,
) -> Result<Option<Assignment>> {
    let message = message.trim();
    if !message.starts_with('/') {
        return Ok(None);
    }
    let (word, task) = first_word(message);
    let catalogue = load_catalogue(cx, config)?;
    let Some(workflow) = catalogue.named_by(&word.to_lowercase())? else { return Ok(None) };
    let (known, mut options, mut task) =
        (&catalogue.find(&workflow)?.workflow()?.options, Map::new(), task.trim_start());
    while let Some((flag, rest)) = task.strip_prefix("--").map(first_word) {
        let is_switch =
            known.iter().any(|it| it.kind == OptionKind::Flag && it.name == flag.replace('-', "_"));
        let (name, (value, rest)) = match flag.split_once('=') {
            Some((name, value)) => (name, (value, rest)),
            None if is_switch => (flag, ("true", rest)),
            None => (flag, first_word(rest)),
        };
        options.insert(name.to_owned(), value.into());
        task = rest;
    }
    Ok(Some(Assignment { workflow, task: task.to_owned(), options, ..Assignment::default() }))
}

/// For a session that is there already, and keeps its conversation.
pub(crate) fn run_within(
    cx: &CallContext,
    session: &Session,
    config: &Config,
    assignment: Assignment,
) -> Result<Input> {
    let prepared = prepare_run(cx, config, assignment, !session.model.is_empty())?;
    if prepared.role
        > session.role.max(if session.role.is_restricted() { Role::Explore } else { Role::Pair })
    {
        return Err(Error::Refused(format!(
            "{} does more than the role {} may",
            prepared.name,
            session.role.name()
        )));
    }
    prepared.into_input()
}

impl Catalogue {
    /// Any other word with a slash may be a path.
    fn named_by(&self, word: &str) -> Result<Option<String>> {
        let names: Vec<&str> =
            SLASH_PREFIXES.iter().filter_map(|it| word.strip_prefix(it)).collect();
        match (
            names.iter().find(|name| self.entries.iter().any(|it| it.name == **name)),
            &names[..],
        ) {
            (Some(name), _) => Ok(Some((*name).to_owned())),
            (None, [name, _]) if !name.contains(['/', '.']) => {
                self.find(name).map(|it| Some(it.name.clone()))
            }
            _ => Ok(None),
        }
    }
}

/// It may be in double quotes. The rest comes without the space before it.
fn first_word(text: &str) -> (&str, &str) {
    let quoted = text.strip_prefix('"').and_then(|it| it.split_once('"'));
    let (word, rest) = quoted.or(text.split_once(char::is_whitespace)).unwrap_or((text, ""));
    (word, rest.trim_start())
}
