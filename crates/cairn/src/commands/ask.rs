use std::ffi::OsString;

use cairn_context::Preset;
use cairn_oracle::commands::Ask;
use clap::{Args, ValueEnum};

use crate::{
    arguments::{Directory, parse_budget, text_or_stdin},
    cli::Cli,
    report::counted,
};

#[derive(Args)]
#[command(after_help = include_str!("../help/ask.txt"))]
pub(crate) struct Arguments {
    /// The question; - reads it from stdin
    #[arg(required = true)]
    question: Vec<String>,
    /// Send this file, folder, glob or FILE:A-B instead of finding the code; may be repeated
    #[arg(short, long = "file", value_name = "PATH")]
    files: Vec<OsString>,
    /// Send what `cairn select` has
    #[arg(long)]
    selection: bool,
    /// Go on with this chat, on today's content of its files
    #[arg(long, value_name = "ID")]
    chat: Option<String>,
    /// What to ask for
    #[arg(long, default_value = "chat", ignore_case = true)]
    mode: Mode,
    /// A roster from [presets] in the config
    #[arg(long, value_name = "NAME", conflicts_with = "models")]
    preset: Option<String>,
    /// The most tokens that the package may have [default: 60000 for code that is found, else the smallest window]
    #[arg(long, value_name = "N", value_parser = parse_budget)]
    budget: Option<usize>,
    /// Choose the code without a model, which is quicker and cheaper
    #[arg(long)]
    no_discovery: bool,
    /// Also write the answer to a new file in prompt-exports/
    #[arg(long)]
    export: bool,
    #[command(flatten)]
    pub(super) at: Directory,
}

#[derive(Clone, Copy, ValueEnum)]
enum Mode {
    /// An answer
    #[value(alias = "question")]
    Chat,
    /// A plan for the change
    Plan,
    /// A review of the uncommitted changes, whose diff is included
    Review,
}

pub(super) fn run(cli: &Cli, arguments: Arguments) -> anyhow::Result<()> {
    let question = text_or_stdin(arguments.question.join(" "))?;
    let asked = cli.watch(!cli.json, |call, listener| {
        call.run(Ask {
            question,
            files: arguments.files,
            takes_selection: arguments.selection,
            chat: arguments.chat,
            preset: match arguments.mode {
                Mode::Chat => Preset::Standard,
                Mode::Plan => Preset::Plan,
                Mode::Review => Preset::Review,
            },
            roster: arguments.preset,
            budget: arguments.budget,
            explores: !arguments.no_discovery,
            exports: arguments.export,
            listener,
        })
    })?;
    cli.print(&asked.consultation.perspectives(), &asked)?;
    let report = &cli.report;
    report.omissions(&asked.notes.skipped, &asked.notes.warnings);
    if let Some(discovery) = &asked.discovery {
        report.say(&discovery.to_string());
    }
    let files = counted(asked.files.len(), "file");
    report.say(&format!("Sent {files}, {}", counted(asked.tokens, "token")));
    if let Some(path) = &asked.export_path {
        report.say(&format!("Exported to {path}"));
    }
    cli.conclude(&asked.consultation)
}
