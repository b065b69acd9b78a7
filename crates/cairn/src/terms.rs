//! The flags that spell out a scope, or narrow one that is asked for.

use std::path::{Path, PathBuf};

use cairn_sessions::{Capability, Coverage, SessionId, Terms};
use clap::{Args, Parser};

use crate::arguments::parse_budget;

#[derive(Args)]
#[command(next_help_heading = "Scope")]
pub(crate) struct TermFlags {
    /// Some of observe, organize, control, restructure, spawn and worktree
    #[arg(long, value_name = "LIST", value_delimiter = ',', value_parser = parse_capability)]
    capabilities: Vec<Capability>,
    /// Cover one session
    #[arg(long, value_name = "ID", group = "coverage")]
    session: Option<String>,
    /// Cover a session, and all that it starts or makes
    #[arg(long, value_name = "ID", group = "coverage")]
    tree: Option<String>,
    /// Cover the sessions in a folder
    #[arg(long, value_name = "DIR", group = "coverage")]
    workspace: Option<PathBuf>,
    /// Cover every session
    #[arg(long, group = "coverage")]
    all_sessions: bool,
    /// How many sessions may be made under it
    #[arg(long, value_name = "N")]
    max_sessions: Option<usize>,
    /// How many levels below the overseer they may be
    #[arg(long, value_name = "N")]
    max_depth: Option<usize>,
    /// How many worktrees may be made under it
    #[arg(long, value_name = "N")]
    max_worktrees: Option<usize>,
    /// How many tokens may be spent under it
    #[arg(long, value_name = "N", value_parser = parse_budget)]
    max_tokens: Option<usize>,
}

/// What is typed at a scope's card.
#[derive(Parser)]
#[command(name = "", override_usage = "yes|always [OPTIONS]")]
struct Typed {
    #[command(flatten)]
    flags: TermFlags,
}

impl TermFlags {
    /// A relative workspace starts at `folder`.
    pub(crate) fn terms(self, folder: &Path) -> Terms {
        let coverages = [
            self.session.map(SessionId::new).map(Coverage::Session),
            self.tree.map(SessionId::new).map(Coverage::Tree),
            self.workspace.map(|it| Coverage::Workspace(folder.join(it))),
            self.all_sessions.then_some(Coverage::All),
        ];
        Terms {
            coverage: coverages.into_iter().flatten().next(),
            capabilities: (!self.capabilities.is_empty())
                .then(|| self.capabilities.into_iter().collect()),
            sessions: self.max_sessions,
            depth: self.max_depth,
            worktrees: self.max_worktrees,
            tokens: self.max_tokens,
        }
    }
}

/// Splits a line such as `yes --max-tokens 1m` into its answer and its terms.
pub(crate) fn split_answer<'a>(line: &'a str, folder: &Path) -> anyhow::Result<(&'a str, Terms)> {
    match line.split_once(' ').filter(|(_, rest)| rest.trim_start().starts_with("--")) {
        Some((answer, _)) => {
            let typed = Typed::try_parse_from(line.split_whitespace());
            let typed = typed.map_err(|it| {
                anyhow::anyhow!("{}", it.to_string().trim().trim_start_matches("error: "))
            })?;
            Ok((answer, typed.flags.terms(folder)))
        }
        None => Ok((line, Terms::default())),
    }
}

fn parse_capability(text: &str) -> Result<Capability, &'static str> {
    let found = Capability::ALL.into_iter().find(|it| it.name().eq_ignore_ascii_case(text.trim()));
    found.ok_or("give observe, organize, control, restructure, spawn or worktree")
}
