//! Listing, watching and showing sessions.

use cairn_host::{
    operations::{
        oversight::board::WatchSessions,
        sessions::{
            FindSessions, ShowSession, Shown,
            diff::{DiffPart, DiffSession},
        },
    },
    sessions::describe::describe_sessions,
};
use cairn_sessions::Status;
use cairn_terminal::Screen;
use clap::Args;

use super::WAITING;
use crate::{
    attach::how_to_answer,
    cli::Cli,
    failure::Usage,
    terminal,
    transcript::{Transcript, plain_log},
};

#[derive(Args)]
pub(super) struct Filter {
    /// Of every project, not only this one
    #[arg(long)]
    all: bool,
    /// Only those during whose turns this file changed
    #[arg(long, value_name = "PATH")]
    touched: Option<String>,
    /// Also those that are archived
    #[arg(long)]
    archived: bool,
    /// At most this many
    #[arg(long, value_name = "N", default_value_t = 50)]
    limit: u32,
    /// Show how they stand, live, until Ctrl-C; with --json, a line for each change
    #[arg(long, conflicts_with_all = ["touched", "archived"])]
    watch: bool,
}

pub(super) fn find(cli: &Cli, query: Option<String>, filter: Filter) -> anyhow::Result<()> {
    let Filter { all: is_everywhere, touched: touched_file, archived, limit: count, .. } = filter;
    match (filter.watch, &query) {
        (true, None) => return watch(cli, is_everywhere, count),
        (true, Some(_)) => return Err(Usage("a search cannot be watched".into()).into()),
        _ => {}
    }
    let request =
        FindSessions { query, touched_file, is_everywhere, with_archived: archived, count };
    let found = cli.run_hosted(WAITING, request)?;
    cli.print(&found.describe(), &found)?;
    if found.has_more {
        cli.report.say("There are older ones; --limit shows more");
    } else if found.sessions.is_empty() {
        cli.report.say(if is_everywhere {
            "No sessions found"
        } else {
            "No sessions found in this project; --all looks in every one"
        });
    }
    Ok(())
}

fn watch(cli: &Cli, is_everywhere: bool, count: u32) -> anyhow::Result<()> {
    let mut known = None;
    loop {
        let request = WatchSessions { is_everywhere, count, known };
        let board = cli.call(|call, bar| {
            bar.clear();
            call.run_hosted(request)
        })?;
        let rows = if board.text.is_empty() { "No sessions yet\n" } else { &board.text };
        if cli.json {
            cli.print_field("", "sessions", &board.sessions)?;
        } else {
            terminal::redraw(
                rows,
                "Idle does not mean done. `cairn sessions follow ID` opens one.",
            )?;
        }
        known = Some(board.text);
    }
}

pub(super) fn show(cli: &Cli, id: String) -> anyhow::Result<()> {
    let shown = cli.run_hosted(WAITING, ShowSession { id, has_events: true })?;
    let report = &shown.session;
    let mut text = describe_sessions([report]) + "\n";
    match terminal::screen().filter(|_| !cli.json) {
        Some(screen) => {
            terminal::print(std::mem::take(&mut text).trim_end())?;
            terminal::print_painted(&rendered_log(cli, screen, &shown))?;
        }
        None => text += &plain_log(&shown.events),
    }
    for message in &report.queued {
        text += &format!("Not yet read: {message}\n");
    }
    if !shown.touched_files.is_empty() {
        text += &format!("\nChanged during its turns: {}\n", shown.touched_files.join(", "));
    }
    if !report.interactions.is_empty() {
        text += &format!("\n{}\n", how_to_answer(report));
    } else if report.status == Status::Interrupted {
        text += &format!(
            "\nInterrupted: {}; `cairn sessions resume {}` goes on\n",
            report.reason.as_deref().unwrap_or("its turn did not end"),
            report.session_id
        );
    }
    cli.print(&text, &shown)
}

fn rendered_log(cli: &Cli, screen: Screen, Shown { session, events, .. }: &Shown) -> Vec<String> {
    let diff_of = |writes| {
        let request =
            DiffSession { id: session.session_id.to_string(), part: DiffPart::Call(writes) };
        cli.run_hosted(WAITING, request).map(|it| it.diff).unwrap_or_default()
    };
    let mut transcript = Transcript::new(cli.report.is_verbose);
    let mut lines = vec![String::new()];
    for logged in events {
        lines.extend(transcript.add(screen, &logged.event, &diff_of));
    }
    lines.extend(transcript.live(screen, session, &Default::default()));
    lines.extend(
        session
            .reason
            .iter()
            .flat_map(|it| screen.paragraph("", cairn_terminal::Tone::Warning, it)),
    );
    lines
}
