//! `cairn hook`, which an agent runs. Whatever goes wrong, it ends soon and with success.

use std::{
    io,
    path::{Path, PathBuf},
    process::{Command, Stdio},
    sync::mpsc::{self, RecvTimeoutError},
    thread,
    time::Duration,
};

use cairn_mcp::hooks::{Delivery, HookInput};
use cairn_operation::{Caller, Connection, folders::top_of};
use cairn_tools::hints::{Given, HintsForFiles, HintsForPrompt};
use clap::Args;

use crate::{
    Global,
    arguments::read_text,
    cli::{Cli, call_quietly},
    environment, terminal,
};

/// A project that takes longer has no index yet.
const TIME_LIMIT: Duration = Duration::from_millis(1500);

#[derive(Args)]
#[command(after_help = include_str!("../help/hook.txt"))]
pub(crate) struct Arguments {
    /// prompt, edit or compact
    // Not an enum: the parser's exit status for an unknown word would block the agent's prompt.
    event: String,
}

enum News {
    /// The hook has started to rank this project's code.
    Ranking(PathBuf, Given),
    Done(anyhow::Result<Option<String>>),
}

pub(super) fn run(global: Global, Arguments { event }: Arguments) {
    let is_verbose = global.verbose;
    let (sender, news) = mpsc::channel();
    thread::spawn(move || {
        let outcome = answer(global, &event, &|started| drop(sender.send(started)));
        sender.send(News::Done(outcome))
    });
    let mut ranking = None;
    let problem = loop {
        match news.recv_timeout(TIME_LIMIT) {
            Ok(News::Ranking(root, given)) => ranking = Some((root, given)),
            Ok(News::Done(Ok(Some(output)))) => return drop(terminal::print(&output)),
            Ok(News::Done(Ok(None))) => break "nothing new matches well enough".to_owned(),
            Ok(News::Done(Err(error))) => break format!("{error:#}"),
            Err(RecvTimeoutError::Disconnected) => break "it crashed".to_owned(),
            Err(RecvTimeoutError::Timeout) => {
                match &ranking {
                    Some((root, _)) if top_of(root).is_some() => index_in_background(root),
                    // A large folder outside git is probably no project.
                    Some((root, given)) => drop(given.add(&too_large(root))),
                    None => {}
                }
                break "it ran out of time".to_owned();
            }
        }
    };
    if is_verbose {
        terminal::tell(&format!("the hook gave nothing: {problem}"));
    }
}

fn answer(global: Global, event: &str, tell: &dyn Fn(News)) -> anyhow::Result<Option<String>> {
    let default_event = if event == "prompt" { "UserPromptSubmit" } else { "PreToolUse" };
    let input = HookInput::parse(&read_text(io::stdin(), "stdin")?, default_event)?;
    let cli = Cli::open(global, Some(input.folder.clone()))?.in_project(None)?;
    let given = || Given::of(cli.engine.cache_folder.as_deref(), &input.conversation);
    let holds_home = cli.root.parent().is_none()
        || environment::real_home().is_some_and(|home| home.starts_with(&cli.root));
    // An agent that Cairn has started has been given its code and lessons already.
    let is_cairns = cli.is_in_session() || cli.engine.environment.is_below_agent();
    anyhow::ensure!(!holds_home, "the agent works in the home folder, or above it");
    anyhow::ensure!(!is_cairns, "Cairn has started this agent");
    if input.delivery() == Delivery::Never {
        return Ok(None);
    }
    let caller = Caller::Client { name: "hook".to_owned(), is_read_only: true };
    let connection = Connection { caller, ..cli.connection()? };
    let text = match event {
        "prompt" if given().has(&too_large(&cli.root)) => String::new(),
        "prompt" => {
            tell(News::Ranking(cli.root.clone(), given()));
            let request = HintsForPrompt { prompt: &input.prompt, given: &given() };
            call_quietly(&connection, |call| call.run(request))?
        }
        "edit" => {
            let paths: Vec<PathBuf> = input.paths.iter().map(|it| cli.folder.join(it)).collect();
            let request = HintsForFiles { paths: &paths, given: &given() };
            let lessons = call_quietly(&connection, |call| call.run(request))?;
            given().take_deferred().unwrap_or_default() + &lessons
        }
        "compact" => {
            given().clear();
            String::new()
        }
        _ => anyhow::bail!("the event must be prompt, edit or compact"),
    };
    if text.is_empty() {
        Ok(None)
    } else if input.delivery() == Delivery::Later {
        given().defer(&text);
        Ok(None)
    } else {
        Ok(Some(serde_json::to_string(&input.output(&text))? + "\n"))
    }
}

fn too_large(root: &Path) -> String {
    format!("{} is too large", root.display())
}

fn index_in_background(root: &Path) {
    let Some(program) = environment::program() else { return };
    let mut command = Command::new(program);
    command.args(["context", "--no-model", "--budget", "4k", "index"]).current_dir(root);
    command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null());
    #[cfg(unix)]
    std::os::unix::process::CommandExt::process_group(&mut command, 0);
    cairn_web::start_detached(&mut command);
    if let Err(error) = command.spawn() {
        tracing::warn!(%error, "could not start indexing");
    }
}
