//! Argument forms that several commands share.

use std::{
    io::{self, IsTerminal, Read},
    path::PathBuf,
};

use anyhow::Context;
use cairn_context::Format;
use clap::{Args, ValueEnum};

use crate::{failure::Usage, terminal};

/// Enough for an edit of the largest file.
const MAX_STDIN_BYTES: u64 = 80 << 20;

/// Not a global option, because `search` has ripgrep's meaning for `-C` as well.
#[derive(Args, Default)]
pub(crate) struct Directory {
    /// Run as if started in DIR
    #[arg(short = 'C', value_name = "DIR", global = true, help_heading = "Global options")]
    pub(crate) folder: Option<PathBuf>,
}

/// Narrows a command that works on the whole repository.
#[derive(Args, Default)]
pub(crate) struct RootChoice {
    /// Work on DIR alone, instead of the whole repository
    #[arg(long, value_name = "DIR", global = true)]
    pub(crate) root: Option<PathBuf>,
}

/// Which context a tool runs in.
#[derive(Args, Default)]
pub(crate) struct ContextChoice {
    /// Work in DIR instead; may be repeated
    #[arg(long = "root", value_name = "DIR", global = true)]
    pub(crate) roots: Vec<PathBuf>,
    /// Use the context with this id, such as an agent's, instead of the shell's own
    #[arg(long, value_name = "ID", global = true, conflicts_with = "roots")]
    pub(crate) context: Option<String>,
}

#[derive(Clone, Copy, ValueEnum)]
pub(crate) enum Layout {
    Xml,
    #[value(alias = "md")]
    Markdown,
}

impl From<Layout> for Format {
    fn from(layout: Layout) -> Self {
        match layout {
            Layout::Xml => Self::Xml,
            Layout::Markdown => Self::Markdown,
        }
    }
}

/// Parses `32000`, `32,000`, `32k`, `1.5k` or `1m`.
pub(crate) fn parse_budget(text: &str) -> Result<usize, String> {
    let plain = text.trim().to_ascii_lowercase().replace('_', "");
    let (digits, unit) = match (plain.strip_suffix('k'), plain.strip_suffix('m')) {
        (Some(digits), _) => (digits, 1e3),
        (_, Some(digits)) => (digits, 1e6),
        _ => (plain.as_str(), 1.0),
    };
    // `1,5k` and `32.000` mean different things in different countries, so neither is guessed at.
    let is_clear = digits.split(',').skip(1).all(|group| group.len() == 3)
        && (unit > 1.0 || !digits.contains('.'));
    let is_number = digits.chars().all(|c| c.is_ascii_digit() || c == '.' || c == ',');
    match digits.replace(',', "").parse::<f64>().map(|number| (number * unit).round()) {
        Ok(tokens) if is_clear && is_number && tokens >= 1.0 => Ok(tokens.min(1e15) as usize),
        _ => Err("give a positive number of tokens, such as 32000 or 32k".to_owned()),
    }
}

pub(crate) fn parse_cost(text: &str) -> Result<f64, &'static str> {
    let dollars = text.trim().trim_start_matches('$').parse::<f64>().ok();
    dollars
        .filter(|it| it.is_finite() && *it > 0.0)
        .ok_or("give a positive number of dollars, such as 2.50")
}

pub(crate) fn parse_effort(text: &str) -> Result<cairn_models::Effort, &'static str> {
    serde_json::from_value(text.to_lowercase().into())
        .map_err(|_| "give none, low, medium, high, xhigh or max")
}

/// The text itself, or standard input for `-`.
pub(crate) fn text_or_stdin(text: String) -> anyhow::Result<String> {
    if text != "-" {
        return Ok(text);
    }
    if io::stdin().is_terminal() {
        terminal::tell(
            "Type or paste the text, then end the input (Ctrl-D, or Ctrl-Z on Windows).",
        );
    }
    read_text(io::stdin(), "stdin")
}

pub(crate) fn read_text(source: impl Read, name: &str) -> anyhow::Result<String> {
    let mut bytes = Vec::new();
    source
        .take(MAX_STDIN_BYTES + 1)
        .read_to_end(&mut bytes)
        .with_context(|| format!("cannot read {name}"))?;
    if bytes.len() as u64 > MAX_STDIN_BYTES {
        return Err(
            Usage(format!("{name} is over the limit of {} MiB", MAX_STDIN_BYTES >> 20)).into()
        );
    }
    Ok(cairn_repo::decode_text(bytes))
}
