//! Starting a workflow from a message to a session.

use cairn_host::hooks::Assignment;
use cairn_operation::{CallContext, Result, config::Config};
use cairn_workflows::OptionKind;
use serde_json::Map;

use crate::catalogue::{Catalogue, load_catalogue};

/// A message that starts with one of these and a workflow's name starts that workflow.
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
    let (word, mut task) = first_word(message);
    let catalogue = load_catalogue(cx, config)?;
    let Some(workflow) = workflow_named(&catalogue, &word.to_lowercase())? else { return Ok(None) };
    let known = &catalogue.find(&workflow)?.workflow()?.options;
    let mut options = Map::new();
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

/// The workflow that `word` names. Any other word with a slash may be a path.
fn workflow_named(catalogue: &Catalogue, word: &str) -> Result<Option<String>> {
    let names: Vec<&str> = SLASH_PREFIXES.iter().filter_map(|it| word.strip_prefix(it)).collect();
    if let Some(name) =
        names.iter().find(|name| catalogue.entries.iter().any(|it| it.name == **name))
    {
        return Ok(Some((*name).to_owned()));
    }
    match names[..] {
        // With two prefixes that fit, the word is clearly meant as a workflow.
        [name, _] if !name.contains(['/', '.']) => Ok(Some(catalogue.find(name)?.name.clone())),
        _ => Ok(None),
    }
}

/// Splits off the first word, which may be in double quotes.
fn first_word(text: &str) -> (&str, &str) {
    let quoted = text.strip_prefix('"').and_then(|it| it.split_once('"'));
    let (word, rest) = quoted.or(text.split_once(char::is_whitespace)).unwrap_or((text, ""));
    (word, rest.trim_start())
}
