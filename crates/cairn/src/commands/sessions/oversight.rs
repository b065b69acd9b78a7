//! The user's side of overseer mode.

use std::fmt::Display;

use anyhow::ensure;
use cairn_host::{
    operations::oversight::{
        granting::{GrantScope, ListScopes, ReadAudit, RevokeScope},
        linking::{LinkSessions, ListLinks, SetOverseer, UnlinkSessions},
    },
    sessions::describe::describe_sessions,
};
use clap::Subcommand;
use serde::Serialize;

use super::{WAITING, wake};
use crate::{cli::Cli, failure::Waiting, terminal, terms::TermFlags};

#[derive(Subcommand)]
pub(super) enum Action {
    /// Turn on overseer mode for a session of yours; it gets nothing over existing sessions
    Oversee {
        id: String,
        /// Turn it off, and end its scopes
        #[arg(long)]
        off: bool,
    },
    /// Let an overseer read, steer and answer one more session, in any workspace
    Link { overseer: String, target: String },
    /// End a link, from either end
    Unlink {
        id: String,
        /// The other end, if it has several links
        other: Option<String>,
    },
    /// Show whom a session oversees, and who oversees it
    Links { id: String },
    /// Give an overseer a scope [default: to observe its own tree]
    Grant {
        id: String,
        /// Give nothing now, but approve its later requests within this
        #[arg(long)]
        standing: bool,
        #[command(flatten)]
        flags: TermFlags,
    },
    /// End a scope or a standing consent, and all under it
    Revoke { scope: String },
    /// List scopes, and what has been used of their limits
    Scopes { id: Option<String> },
    /// Show or change what wakes an overseer, or wake it now
    Wake(wake::Arguments),
    /// Show each grant, and each use of delegated authority, allowed or refused
    Audit {
        /// Only what this session did, and what was done to it
        id: Option<String>,
        /// The last so many
        #[arg(long, value_name = "N", default_value_t = 100)]
        limit: u32,
    },
}

pub(super) fn run(cli: &Cli, action: Action) -> anyhow::Result<()> {
    match action {
        Action::Oversee { id, off } => {
            let report = cli.run_hosted(WAITING, SetOverseer { id, is_on: !off })?;
            cli.print(&describe_sessions([&report]), &report)?;
            cli.report.say(if off {
                "Its scopes have ended. Its lanes go on, and its links wait until it is on again"
            } else {
                "It may now make lanes, and allow their commands one at a time"
            });
            Ok(())
        }
        Action::Link { overseer, target } => link(cli, overseer, target),
        Action::Unlink { id, other } => {
            let ended = cli.run_hosted(WAITING, UnlinkSessions { id, other })?;
            let lines = ended.iter().map(|it| {
                format!("Session {} no longer oversees session {}\n", it.overseer, it.target)
            });
            cli.print_field(&lines.collect::<String>(), "unlinked", ended)
        }
        Action::Links { id } => {
            let links = cli.run_hosted(WAITING, ListLinks { id })?;
            let parts =
                [("It oversees", &links.oversees), ("It is overseen by", &links.overseen_by)];
            let parts = parts.iter().filter(|(_, ends)| !ends.is_empty());
            let text: String = parts
                .map(|(title, ends)| {
                    format!("{title}:\n{}", describe_sessions(ends.iter().map(|it| &it.session)))
                })
                .collect();
            cli.print(&text, &links)?;
            if text.is_empty() {
                cli.report.say("It has no links");
            }
            Ok(())
        }
        Action::Grant { id, standing, flags } => {
            let grant = GrantScope { id, terms: flags.terms(&cli.folder), is_standing: standing };
            let scope = cli.run_hosted(WAITING, grant)?;
            cli.print(&format!("{scope}\n"), &scope)
        }
        Action::Revoke { scope } => {
            let scope = cli.run_hosted(WAITING, RevokeScope { scope_id: scope })?;
            cli.print(&format!("Ended {}, with all under it\n", scope.scope_id), &scope)
        }
        Action::Scopes { id } => {
            print_lines(cli, "scopes", &cli.run_hosted(WAITING, ListScopes { id })?)
        }
        Action::Wake(arguments) => wake::run(cli, arguments),
        Action::Audit { id, limit } => {
            let entries = cli.run_hosted(WAITING, ReadAudit { id, count: limit })?;
            print_lines(cli, "entries", &entries)?;
            if entries.len() == limit as usize {
                cli.report.say("There may be older ones; --limit shows more");
            }
            Ok(())
        }
    }
}

fn link(cli: &Cli, overseer: String, target: String) -> anyhow::Result<()> {
    let ends = cli.run_hosted(WAITING, LinkSessions { overseer, target, is_confirmed: false })?;
    let (overseer, target, summary) = (ends.overseer, ends.target, ends.summary);
    if cli.is_confirmed {
        cli.report.say(&summary);
    } else {
        let unasked = || {
            Waiting(format!(
                "{summary}\nTo link them, run `cairn sessions link {overseer} {target} --yes`"
            ))
        };
        let is_wanted =
            terminal::confirm(&format!("{summary}\nLink them?"))?.ok_or_else(unasked)?;
        ensure!(is_wanted, "nothing was linked");
    }
    let linked = cli.run_hosted(WAITING, LinkSessions { overseer, target, is_confirmed: true })?;
    let text = format!("Session {} now oversees session {}\n", linked.overseer, linked.target);
    cli.print(&text, &linked)
}

fn print_lines(cli: &Cli, what: &str, all: &[impl Display + Serialize]) -> anyhow::Result<()> {
    cli.print_field(&all.iter().map(|it| format!("{it}\n")).collect::<String>(), what, all)?;
    if all.is_empty() {
        cli.report.say(&format!("No {what}"));
    }
    Ok(())
}
