use std::{
    io::{self, IsTerminal},
    path::PathBuf,
};

use anyhow::Context;
use cairn_host::operations::sessions::{SessionInput, TellSession};
use cairn_runs::operations::import::ImportPlan;
use clap::Args;

use super::{session_flags::DetachFlag, sessions::WAITING};
use crate::{
    arguments::{Directory, read_text, text_or_stdin},
    cli::Cli,
    clipboard,
    failure::Usage,
};

#[derive(Args)]
#[command(after_help = include_str!("../help/import.txt"))]
pub(crate) struct Arguments {
    /// The answer [default: stdin]
    file: Option<PathBuf>,
    /// Take it from the clipboard
    #[arg(long, conflicts_with = "file")]
    paste: bool,
    /// Give it to this session as a message, and write no plan
    #[arg(long, value_name = "ID")]
    session: Option<String>,
    /// What to call the plan's file [default: its first heading]
    #[arg(long, conflicts_with = "session")]
    name: Option<String>,
    #[command(flatten)]
    detach_flag: DetachFlag,
    #[command(flatten)]
    pub(super) at: Directory,
}

pub(super) fn run(cli: &Cli, arguments: Arguments) -> anyhow::Result<()> {
    let text = match &arguments.file {
        _ if arguments.paste => clipboard::paste().context("no text could be had from a clipboard (on Linux it needs wl-paste, xclip or xsel); give a file")?,
        Some(path) if path.as_os_str() != "-" => {
            let file = std::fs::File::open(cli.folder.join(path)).with_context(|| format!("cannot read {}", path.display()))?;
            read_text(file, &path.to_string_lossy())?
        }
        None if io::stdin().is_terminal() => return Err(Usage("give a file, - for stdin, or --paste".into()).into()),
        _ => text_or_stdin("-".to_owned())?,
    };
    if let Some(id) = arguments.session {
        if text.trim().is_empty() {
            return Err(Usage("the answer is empty".into()).into());
        }
        let text = format!(
            "{}\n<answer>\n{}\n</answer>",
            include_str!("../../prompts/imported.md"),
            text.trim()
        );
        let what = SessionInput::Message { text, steers: false };
        let report = cli.run_hosted(WAITING, TellSession { id, what })?;
        return arguments.detach_flag.attach(cli, report).map(drop);
    }
    let path = cli.run(ImportPlan { text, name: arguments.name })?;
    cli.print_field(&format!("{path}\n"), "path", &path)?;
    cli.report.say(&format!("Carry it out with: cairn build --plan {path}"));
    Ok(())
}
