//! The commands that can be typed in place of a message.

use anyhow::bail;
use cairn_models::Effort;

use crate::arguments::parse_effort;

/// Each command's name, what follows it, and what it does.
pub(super) const COMMANDS: [(&str, &str, &str); 12] = [
    ("/diff", "", "show all that this session has changed"),
    ("/undo", "", "take back its last turn's changes"),
    ("/merge", "", "merge its worktree into your checkout"),
    ("/pr", "", "open a pull request with its changes"),
    ("/model", " [MODEL]", "show or change the model"),
    ("/effort", " LEVEL", "change how hard the model reasons"),
    ("/cost", "", "show tokens, cost and the share of the window"),
    ("/compact", "", "replace the conversation with a summary"),
    ("/stop", "", "stop the turn"),
    ("/resume", "", "go on after a stop, a pause or a failure"),
    ("/help", "", "show the commands and keys"),
    ("/quit", "", "leave; a turn that is running goes on"),
];

pub(crate) enum Slash<'a> {
    Diff,
    /// These three take the flags of the command that they run.
    Undo(&'a str),
    Merge(&'a str),
    Pr(&'a str),
    Model(Option<&'a str>),
    Effort(Effort),
    Cost,
    Compact,
    Stop,
    Resume,
    Help,
    Quit,
    /// What follows a `!`.
    Shell(&'a str),
}

impl<'a> Slash<'a> {
    /// `None` for a message, which may start with a path or a workflow's name.
    pub(crate) fn parse(
        line: &'a str,
        is_workflow: impl Fn(&str) -> bool,
    ) -> anyhow::Result<Option<Self>> {
        if let Some(command) = line.strip_prefix('!').filter(|it| !it.starts_with(['!', '['])) {
            return Ok(Some(Self::Shell(command.trim())));
        }
        let (word, rest) = line
            .split_once(char::is_whitespace)
            .map_or((line, ""), |(word, rest)| (word, rest.trim()));
        Ok(Some(match word {
            "/diff" => Self::Diff,
            "/undo" => Self::Undo(rest),
            "/merge" => Self::Merge(rest),
            "/pr" => Self::Pr(rest),
            "/model" => Self::Model(Some(rest).filter(|it| !it.is_empty())),
            "/effort" => Self::Effort(parse_effort(rest).map_err(anyhow::Error::msg)?),
            "/cost" => Self::Cost,
            "/compact" => Self::Compact,
            "/stop" => Self::Stop,
            "/resume" => Self::Resume,
            "/help" => Self::Help,
            "/quit" | "/exit" | "/detach" => Self::Quit,
            _ if word.strip_prefix('/').is_some_and(|it| {
                it.chars().all(char::is_alphabetic) && !is_workflow(&it.to_lowercase())
            }) =>
            {
                bail!("there is no command {word}; /help lists them")
            }
            _ => return Ok(None),
        }))
    }
}

/// The help, as Markdown.
pub(crate) fn help(workflows: &[(String, String)]) -> String {
    let mut text = "| Command | What it does |\n|-|-|\n".to_owned();
    for (name, rest, what) in COMMANDS {
        text += &format!("| `{name}{rest}` | {what} |\n");
    }
    let names: Vec<String> = workflows.iter().map(|it| format!("`/{}`", it.0)).collect();
    text + &format!(
        "\nWorkflows, each followed by its task: {}\n\n{}",
        names.join(" "),
        include_str!("../help/keys.md")
    )
}

pub(crate) fn model_in_words(model: &str, effort: Option<Effort>) -> String {
    match effort {
        Some(effort) => {
            format!("The model is {model}, with {} effort.", format!("{effort:?}").to_lowercase())
        }
        None => format!("The model is {model}."),
    }
}
