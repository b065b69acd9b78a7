//! The `cairn` command: it parses the arguments, calls one operation and presents the result.

mod arguments;
mod attach;
mod cli;
mod clipboard;
mod commands;
mod consulting;
mod delivery;
mod environment;
mod failure;
mod interactive;
mod interrupts;
mod lasting_path;
mod logging;
mod overview;
mod platform;
mod progress;
mod remote;
mod report;
mod terminal;
mod terms;
mod transcript;

use std::{path::PathBuf, process::ExitCode};

use cairn_agents::process;
use clap::{Args, CommandFactory, Parser};

/// Finds the code that a task needs and fits it to a token budget.
#[derive(Parser)]
#[command(name = "cairn", version, max_term_width = 100, after_help = include_str!("help/cairn.txt"))]
struct CommandLine {
    #[command(subcommand)]
    command: commands::Command,
    #[command(flatten)]
    global: Global,
}

#[derive(Args)]
#[command(next_help_heading = "Global options")]
struct Global {
    /// Print one JSON document
    #[arg(long, global = true)]
    json: bool,
    /// Name every skipped file and every warning on stderr
    #[arg(long, global = true, conflicts_with = "quiet")]
    verbose: bool,
    /// Print no summary or progress on stderr
    #[arg(short, long, global = true)]
    quiet: bool,
    /// Also list what git ignores; .cairnignore still counts
    #[arg(long, global = true)]
    no_ignore: bool,
    /// Use PROVIDER/MODEL or agent:NAME, whatever the config says; repeat it for a roster [env: CAIRN_MODEL]
    #[arg(long = "model", value_name = "MODEL", global = true)]
    models: Vec<String>,
    /// How hard models reason: none, low, medium, high, xhigh or max
    #[arg(long, value_name = "LEVEL", global = true, value_parser = arguments::parse_effort)]
    effort: Option<cairn_models::Effort>,
    /// Approve an agent's commands for this run; confirm `trust`, `setup`, `undo`, `pr`, `worktrees apply` and `abort`
    #[arg(short, long, global = true)]
    yes: bool,
    /// Run as if started in DIR
    #[arg(short = 'C', value_name = "DIR")]
    directory: Option<PathBuf>,
}

/// Indexing makes many short-lived allocations on several threads, which this serves far faster.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> ExitCode {
    let mut words: Vec<_> = std::env::args_os().collect();
    let child = match &words[..] {
        [_, first, rest @ ..] if first == process::GUARD_ARGUMENT => Some(process::guard(rest)),
        [_, first, rest @ ..] if first == cairn_sandbox::ARGUMENT => {
            Some(cairn_sandbox::enter(rest))
        }
        _ => None,
    };
    if let Some(outcome) = child {
        return outcome.map_or_else(|error| failure::report(&error.into()), ExitCode::from);
    }
    // The parser's own `help` knows no workflows.
    if let [_, first, name] = &mut words[..]
        && first == "help"
        && name != "help"
    {
        *first = std::mem::replace(name, "--help".into());
    }
    if words.len() == 1 {
        words.push("--help".into());
    }
    let CommandLine { command, global } =
        CommandLine::try_parse_from(&words).unwrap_or_else(|error| {
            // Only a command line that ends in help or an error pays for laying the help out.
            let grouped =
                overview::with_groups(CommandLine::command()).try_get_matches_from(&words);
            grouped.err().unwrap_or(error).exit()
        });
    logging::start();
    lasting_path::refresh_copy();
    match command.run(global) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => failure::report(&error),
    }
}
