use std::ffi::OsString;

use anyhow::bail;
use cairn_context::Preset;
use cairn_host::operations::sessions::mentions::mentioned_files;
use cairn_oracle::{
    commands::{Ask, LatestChat},
    reply::Asked,
};
use cairn_terminal::Tone;
use clap::{Args, ValueEnum};

use crate::{
    arguments::{Directory, RootChoice, parse_budget, text_or_stdin},
    cli::Cli,
    failure::{Usage, is_cancelled},
    interactive::{Completions, Prompter, shell_command, slash::Slash},
    report::counted,
    terminal,
};

#[derive(Args)]
#[command(after_help = include_str!("../help/ask.txt"))]
pub(crate) struct Arguments {
    /// The question; - reads it from stdin. In a terminal, leave it out to type one after another
    question: Vec<String>,
    /// Send this file, folder, glob or FILE:A-B instead of finding the code; may be repeated
    #[arg(short, long = "file", value_name = "PATH")]
    files: Vec<OsString>,
    /// Send what `cairn select` has
    #[arg(long)]
    pub(super) selection: bool,
    /// Go on with this chat, on today's content of its files
    #[arg(long, value_name = "ID")]
    chat: Option<String>,
    /// Go on with this project's latest chat
    #[arg(short = 'c', long = "continue", conflicts_with = "chat")]
    continues: bool,
    /// After the answer, ask for the next question
    #[arg(long)]
    talk: bool,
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
    pub(super) within: RootChoice,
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

const TALKING_HELP: &str = "Type a question. `@file` sends that file too, `/model MODEL` and `/effort LEVEL` change who answers, `!command` runs in your shell, and `/quit` or Ctrl-D leaves. Ctrl-C stops an answer.";

pub(super) fn run(cli: &Cli, mut arguments: Arguments) -> anyhow::Result<()> {
    if arguments.continues {
        arguments.chat = Some(cli.run(LatestChat)?);
    }
    let question = text_or_stdin(arguments.question.join(" "))?;
    if arguments.talk || arguments.question.is_empty() {
        if !terminal::can_ask() || cli.json {
            return Err(Usage("talking needs a terminal; give one question, as in: cairn ask \"why does login loop?\"".into()).into());
        }
        return talk(cli, arguments, question);
    }
    let asked = ask(cli, &arguments, question)?;
    cli.conclude(&asked.consultation)
}

fn talk(cli: &Cli, mut arguments: Arguments, mut text: String) -> anyhow::Result<()> {
    let mut cli = cli.reopened(None, None)?;
    let mut prompter = Prompter::open(&cli, || Completions::of_files(cli.roots(&[]).ok()));
    loop {
        cli.outlives_interrupts = true;
        let outcome = match Slash::parse(&text, |_| false) {
            Ok(None) if text.is_empty() => Ok(()),
            Ok(None) => prompter
                .suspend(|| {
                    ask(&cli, &arguments, text.clone())
                        .inspect(|it| cli.account_for(&it.consultation))
                })
                .map(|asked| {
                    // The chat has its files from now on.
                    (arguments.files, arguments.selection) = (Vec::new(), false);
                    arguments.chat = Some(asked.consultation.chat_id);
                }),
            Ok(Some(Slash::Quit)) => break,
            Ok(Some(command)) => obey(command, &mut cli, &mut prompter),
            Err(error) => Err(error),
        };
        match outcome {
            Err(error) if is_cancelled(&error) => prompter.say(Tone::Warning, "Stopped."),
            Err(error) => prompter.say(Tone::Bad, &format!("error: {error:#}")),
            Ok(()) => {}
        }
        let Some(next) = prompter.read("@ names a file · /help")? else { break };
        text = next;
    }
    drop(prompter);
    if let Some(chat) = arguments.chat {
        cli.report.say(&format!("Go on with: cairn ask --chat {chat}"));
    }
    Ok(())
}

fn obey(command: Slash, cli: &mut Cli, prompter: &mut Prompter) -> anyhow::Result<()> {
    match command {
        Slash::Model(model @ Some(_)) => *cli = cli.reopened(model, None)?,
        Slash::Effort(effort) => *cli = cli.reopened(None, Some(effort))?,
        Slash::Shell(line) => prompter.run(shell_command(line, &cli.folder))?,
        Slash::Help | Slash::Model(None) => prompter.show_markdown(TALKING_HELP),
        _ => bail!("that command is for `cairn agent`; /help lists those of a chat"),
    }
    Ok(())
}

fn ask(cli: &Cli, arguments: &Arguments, question: String) -> anyhow::Result<Asked> {
    let typed = arguments.files.iter().map(|file| cli.typed_path(file));
    let mut files = typed.collect::<anyhow::Result<Vec<_>>>()?;
    // Without this, a mention at the first question would turn off the search for the code.
    if arguments.chat.is_some() || arguments.selection || !files.is_empty() {
        files.extend(mentioned_files(&cli.roots(&[])?, &question).into_iter().map(|it| it.0));
    }
    let asked = cli.watch(!cli.json, |call, listener| {
        call.run(Ask {
            question,
            files,
            takes_selection: arguments.selection,
            chat: arguments.chat.clone(),
            preset: match arguments.mode {
                Mode::Chat => Preset::Standard,
                Mode::Plan => Preset::Plan,
                Mode::Review => Preset::Review,
            },
            roster: arguments.preset.clone(),
            budget: arguments.budget,
            explores: !arguments.no_discovery,
            exports: arguments.export,
            listener,
        })
    })?;
    cli.print_markdown(&asked.consultation.perspectives(), &asked)?;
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
    Ok(asked)
}
