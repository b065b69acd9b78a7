use std::path::{Path, PathBuf};

use anyhow::Context;
use cairn_engine::doctor::KeyVariables;
use cairn_mcp::install::{
    Client, HookInstallation, Installation, Installed, ServerCommand, SkillFile, SkillSet,
};
use cairn_workflows::Frontend;
use clap::{Args, ValueEnum};
use serde::Serialize;

use super::install_skills;
use crate::{arguments::Directory, cli::Cli, environment, lasting_path, terminal};

const GEMINI_SECRET_WORDS: [&str; 10] = [
    "KEY",
    "TOKEN",
    "SECRET",
    "PASSWORD",
    "PASSWD",
    "AUTH",
    "CREDENTIAL",
    "CREDS",
    "PRIVATE",
    "CERT",
];

#[derive(Args)]
#[command(after_help = include_str!("../help/install.txt"))]
pub(crate) struct Arguments {
    /// The agent or editor
    #[arg(ignore_case = true)]
    client: ClientName,
    /// Change this project's settings instead of your own
    #[arg(long)]
    project: bool,
    /// Say what would change, and change nothing
    #[arg(long)]
    dry_run: bool,
    /// Take Cairn out again; with --skills or --hooks, only those
    #[arg(long, conflicts_with_all = ["roots", "read_only"])]
    remove: bool,
    /// Have the server work in DIR and nowhere else; may be repeated
    #[arg(long = "root", value_name = "DIR")]
    roots: Vec<PathBuf>,
    /// Have the server offer no way to write files
    #[arg(long)]
    read_only: bool,
    /// Also write the workflows as skills; with cli they use the shell, and no server is added
    #[arg(long, value_name = "VARIANT", num_args = 0..=1, default_missing_value = "mcp", ignore_case = true)]
    skills: Option<Variant>,
    /// Also add hooks, which give the agent places in the code and lessons without its asking
    #[arg(long)]
    hooks: bool,
    /// What the skills' names start with, as in /cairn-build
    #[arg(long, value_name = "WORD", default_value = "cairn", requires = "skills", value_parser = install_skills::parse_prefix)]
    prefix: String,
    #[command(flatten)]
    pub(super) at: Directory,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Variant {
    Mcp,
    Cli,
}

#[derive(Clone, Copy, ValueEnum)]
enum ClientName {
    #[value(alias = "claude-code")]
    Claude,
    Codex,
    Gemini,
    Opencode,
    Cursor,
    Vscode,
    ClaudeDesktop,
}

#[derive(Default, Serialize)]
struct Reply {
    #[serde(flatten)]
    server: Option<Installed>,
    #[serde(skip_serializing_if = "Option::is_none")]
    hooks: Option<Installed>,
    #[serde(skip_serializing_if = "Option::is_none")]
    skills: Option<Vec<SkillFile>>,
}

pub(super) fn run(cli: &Cli, arguments: Arguments) -> anyhow::Result<()> {
    let client = match arguments.client {
        ClientName::Claude => Client::Claude,
        ClientName::Codex => Client::Codex,
        ClientName::Gemini => Client::Gemini,
        ClientName::Opencode => Client::Opencode,
        ClientName::Cursor => Client::Cursor,
        ClientName::Vscode => Client::Vscode,
        ClientName::ClaudeDesktop => Client::ClaudeDesktop,
    };
    let folders = environment::client_folders().context("there is no home folder")?;
    let project = arguments.project.then(|| cli.folder.clone());
    let launch = if arguments.remove { None } else { Some(launch(cli, &arguments)?) };
    let program = launch.as_ref().map(|it| it.program.clone());
    let is_partial_removal = arguments.remove && (arguments.hooks || arguments.skills.is_some());
    let mut reply = Reply::default();
    // Hooks that were left behind would go on running a program that may soon be gone.
    let removes_hooks = arguments.remove && !is_partial_removal && client != Client::ClaudeDesktop;
    if arguments.hooks || removes_hooks {
        let is_dry_run = arguments.dry_run;
        let hooks = HookInstallation { client, project: project.clone(), program, is_dry_run };
        reply.hooks = Some(hooks.run(&folders)?).filter(|it| arguments.hooks || it.changed);
    }
    if let Some(variant) = arguments.skills {
        let frontend = if variant == Variant::Mcp { Frontend::Mcp } else { Frontend::Cli };
        let wanted = if arguments.remove {
            Vec::new()
        } else {
            install_skills::render(cli, frontend, arguments.project)?
        };
        let set = SkillSet {
            client,
            project: project.clone(),
            prefix: arguments.prefix.clone(),
            skills: wanted,
            is_dry_run: arguments.dry_run,
        };
        reply.skills = Some(set.install(&folders)?);
    }
    if !is_partial_removal && arguments.skills != Some(Variant::Cli) {
        let installation = Installation { client, project, launch, is_dry_run: arguments.dry_run };
        reply.server = Some(installation.run(&folders)?);
    }
    let mut text = String::new();
    text.extend(reply.server.iter().map(|it| describe(it, ("Cairn", "is"), &arguments)));
    text.extend(reply.hooks.iter().map(|it| describe(it, ("Cairn's hooks", "are"), &arguments)));
    text.extend(reply.skills.iter().map(|it| install_skills::describe(it, arguments.dry_run)));
    cli.print(&text, &reply)?;
    if reply.server.iter().chain(&reply.hooks).any(|it| it.changed) && !arguments.dry_run {
        let review = if client == Client::Codex && arguments.hooks && !arguments.remove {
            " It will ask you to trust the hooks, and runs them only if you do."
        } else {
            ""
        };
        cli.report.say(&format!("Restart {} for this to take effect.{review}", client.title()));
    }
    if client == Client::Gemini && !arguments.remove && reply.server.is_some() {
        let withheld = withheld_by_gemini(cli);
        terminal::tell(&format!("note: {}", gemini_key_advice(&withheld)));
    }
    Ok(())
}

fn describe(installed: &Installed, (what, is): (&str, &str), arguments: &Arguments) -> String {
    let (path, entry) = (&installed.path, installed.entry.trim());
    match (installed.changed, arguments.remove, arguments.dry_run) {
        (false, false, _) => format!("{what} {is} in {path} already\n"),
        (false, true, _) => format!("{what} {is} not in {path}\n"),
        (true, false, true) => format!("Would merge this into {path}:\n{entry}\n"),
        (true, true, true) => format!("Would remove {what} from {path}\n"),
        (true, false, false) => format!("Added {what} to {path}\n"),
        (true, true, false) => format!("Removed {what} from {path}\n"),
    }
}

/// The variables that the user's models need, and that Gemini CLI does not pass on to a server.
pub(super) fn withheld_by_gemini(cli: &Cli) -> Vec<String> {
    let is_withheld = |name: &String| {
        !name.starts_with("GEMINI_CLI_")
            && GEMINI_SECRET_WORDS.iter().any(|it| name.to_uppercase().contains(it))
    };
    key_variables(cli).into_iter().filter(is_withheld).collect()
}

/// An entry could pass a key on as `"$NAME"`, but `gemini mcp add` then writes the key itself into
/// the settings.
pub(super) fn gemini_key_advice(withheld: &[String]) -> String {
    let what = if withheld.is_empty() {
        "variables such as ANTHROPIC_API_KEY".to_owned()
    } else {
        withheld.join(", ")
    };
    format!(
        "Gemini CLI keeps {what} from its servers. To use a hosted model there as the Oracle or for \
         sessions, give its provider api_key_file or api_key_command in Cairn's config."
    )
}

/// A config that cannot be read is no reason to install nothing.
fn key_variables(cli: &Cli) -> Vec<String> {
    cli.run(KeyVariables).unwrap_or_default()
}

/// A project's settings are shared, so they name nothing of this machine's.
fn launch(cli: &Cli, arguments: &Arguments) -> anyhow::Result<ServerCommand> {
    let text = |path: &Path| {
        path.to_str().map(str::to_owned).with_context(|| format!("{} is not UTF-8", path.display()))
    };
    let mut options = Vec::from_iter(arguments.read_only.then(|| "--read-only".to_owned()));
    for typed in &arguments.roots {
        let real: PathBuf = cli.roots(std::slice::from_ref(typed))?.folders().collect();
        options.extend(["--root".to_owned(), text(if arguments.project { typed } else { &real })?]);
    }
    if arguments.project {
        return Ok(ServerCommand {
            program: "cairn".to_owned(),
            options,
            environment: Vec::new(),
            key_variables: Vec::new(),
        });
    }
    // A desktop program has neither the shell's PATH nor its variables.
    let program = text(&lasting_path::find(arguments.dry_run)?)?;
    let variables = environment::folder_variables().into_iter();
    let environment = variables.map(|(name, folder)| Ok((name.to_owned(), text(&folder)?)));
    let environment = environment.collect::<anyhow::Result<_>>()?;
    Ok(ServerCommand { program, options, environment, key_variables: key_variables(cli) })
}
