//! `cairn worktrees apply`. Every question is asked before a file changes.

use anyhow::{bail, ensure};
use cairn_host::{
    operations::manage_worktree::{
        ManageWorktree, WorktreeOp,
        committing::{CommitMerge, PlanMergeCommit},
        reply::{WorktreeData, WorktreeReply},
    },
    worktrees::{merge::Applied, preview::Preview},
};
use cairn_operation::Error;
use clap::Args;
use serde::Serialize;

use super::{Merging, manage};
use crate::{
    attach::questions::{MERGE_CHOICES, split_paths},
    cli::Cli,
    interactive::approve_text,
    terminal,
};

#[derive(Args)]
pub(super) struct Arguments {
    #[command(flatten)]
    merging: Merging,
    /// The preview that you approve [default: the last that you saw]
    #[arg(long, value_name = "ID")]
    preview: Option<String>,
    /// Leave the new files that git ignores in the worktree
    #[arg(long)]
    without_ignored: bool,
    /// Merge only these files or folders, named from the top of the checkout; they are checked first
    #[arg(long, value_name = "PATH", num_args = 1..)]
    only: Option<Vec<String>>,
    /// Do not run the checks on the files that you have chosen
    #[arg(long)]
    no_checks: bool,
    /// Also commit the merged change, and nothing else
    #[arg(long)]
    commit: bool,
    /// The commit's message [default: drafted in the style of the repository]
    #[arg(short, long, requires = "commit", value_parser = clap::builder::NonEmptyStringValueParser::new())]
    message: Option<String>,
}

#[derive(Serialize)]
struct Committed<T> {
    #[serde(flatten)]
    merge: T,
    commit: String,
}

pub(super) fn run(cli: &Cli, arguments: Arguments) -> anyhow::Result<()> {
    let Arguments {
        merging,
        preview: preview_id,
        without_ignored,
        only,
        no_checks,
        commit,
        message,
    } = arguments;
    let asks = !cli.is_confirmed && terminal::can_ask();
    let mut request = ManageWorktree {
        preview_id,
        without_ignored,
        only,
        without_checks: no_checks,
        ..merging.request(WorktreeOp::Apply)
    };
    let needs_preview = request.preview_id.is_none() && (cli.is_confirmed || asks);
    let preview = needs_preview.then(|| preview(cli, &merging, false)).transpose()?;
    let has_files = preview.as_ref().is_none_or(|it| !it.files.is_empty());
    if let Some(preview) = preview {
        if asks && has_files {
            approve(cli, &merging, &preview, &mut request)?;
        }
        request.preview_id = Some(preview.preview_id);
    }
    let commit =
        commit.then(|| plan_commit(cli, &request, message, asks, has_files)).transpose()?;

    let reply = merge(cli, request, asks)?;
    let Some(commit) = commit else {
        cli.print_reply(&reply)?;
        return if let WorktreeData::Merged(applied) = &reply.data {
            conclude(cli, applied, true)
        } else {
            Ok(())
        };
    };
    let subject = commit.drafted.message.lines().next().unwrap_or_default().to_owned();
    let id = cli.call(|call, bar| {
        bar.clear();
        call.run(commit)
    })?;
    let merged = if let WorktreeData::Merged(applied) = &reply.data { Some(applied) } else { None };
    let text = format!("{}Committed {}: {subject}\n", merged.map_or("", |_| &reply.text), &id[..7]);
    cli.print(&text, &Committed { merge: &reply, commit: id })?;
    merged.map_or(Ok(()), |it| conclude(cli, it, false))
}

fn preview(cli: &Cli, merging: &Merging, include_diff: bool) -> anyhow::Result<Preview> {
    match manage(cli, ManageWorktree { include_diff, ..merging.request(WorktreeOp::Preview) })?.data
    {
        WorktreeData::Preview(preview) => Ok(preview),
        _ => bail!("the engine gave no preview"),
    }
}

fn approve(
    cli: &Cli,
    merging: &Merging,
    shown: &Preview,
    request: &mut ManageWorktree,
) -> anyhow::Result<()> {
    terminal::prompt(&shown.to_string());
    loop {
        let chosen = request.only.as_ref().map(|it| format!(" only {}", it.join(", ")));
        let answer =
            terminal::ask(&format!("Merge{}? {MERGE_CHOICES}> ", chosen.unwrap_or_default()))?
                .unwrap_or_default();
        let (word, rest) = answer.split_once(' ').unwrap_or((&answer, ""));
        match word.to_lowercase().as_str() {
            "y" | "yes" if rest.is_empty() => break,
            "d" | "diff" => {
                terminal::print_diff(&preview(cli, merging, true)?.diff.unwrap_or_default())?
            }
            "o" | "only" => {
                request.only = Some(split_paths(rest)?);
                break;
            }
            _ => bail!("nothing was merged"),
        }
    }
    if !request.without_ignored && shown.files.iter().any(|file| file.ignored) {
        request.without_ignored =
            terminal::confirm("Bring over the files that git ignores too?")? != Some(true);
    }
    Ok(())
}

fn merge(cli: &Cli, request: ManageWorktree, asks: bool) -> anyhow::Result<WorktreeReply> {
    let outcome = manage(cli, request.clone());
    match outcome.as_ref().map_err(anyhow::Error::downcast_ref) {
        // The checks fail on the chosen files.
        Err(Some(Error::NeedsUser(why))) if asks => {
            terminal::tell(why.rsplit_once('\n').map_or(why, |it| it.0));
            ensure!(
                terminal::confirm("Merge them all the same?")? == Some(true),
                "nothing was merged"
            );
            manage(cli, ManageWorktree { without_checks: true, ..request })
        }
        _ => outcome,
    }
}

/// Without `has_files`, the change was merged earlier, so the user has not just seen it.
fn plan_commit(
    cli: &Cli,
    request: &ManageWorktree,
    message: Option<String>,
    asks: bool,
    has_files: bool,
) -> anyhow::Result<CommitMerge> {
    let is_typed = message.is_some();
    let mut commit =
        cli.run_hosted("Drafting the commit", PlanMergeCommit { merge: request.clone(), message })?;
    cli.report.warn(&commit.drafted.warning);
    if asks && !has_files {
        terminal::print_diff(&commit.diff)?;
    }
    if asks && (!is_typed || !has_files) {
        let approved = approve_text(commit.drafted.message, "Commit with this message?")?;
        let Some(message) = approved else {
            bail!("nothing was {}", if has_files { "merged" } else { "committed" })
        };
        commit.drafted.message = message;
    }
    Ok(commit)
}

fn conclude(
    cli: &Cli,
    Applied { worktree: name, changed, conflicts, is_partial }: &Applied,
    can_be_undone: bool,
) -> anyhow::Result<()> {
    ensure!(
        conflicts.is_empty(),
        "the merge is not finished: `cairn worktrees continue {name}` or `cairn worktrees abort {name}`"
    );
    if let Some(change) = changed.change_id {
        let next = if *is_partial {
            format!("`cairn worktrees apply {name}` merges the rest")
        } else {
            format!("`cairn worktrees remove {name}` frees the disk")
        };
        cli.report.say(&if can_be_undone {
            format!("`cairn undo {change}` takes this back, and {next}")
        } else {
            next
        });
    }
    Ok(())
}
