//! A module for each command.

mod agent;
mod ask;
mod call;
mod chats;
mod completions;
mod context;
mod doctor;
mod hook;
mod import;
mod install;
mod install_skills;
mod lessons;
mod map;
mod mcp;
mod pack;
mod pr;
mod read;
mod rules;
mod run;
mod search;
mod select;
mod serve;
mod session_flags;
mod sessions;
mod setup;
mod setup_checks;
mod setup_servers;
mod todos;
mod token;
mod tree;
mod triage;
mod trust;
mod ui;
mod undo;
mod worker;
mod workflows;
mod worktrees;

use std::{ffi::OsString, path::PathBuf};

use clap::Subcommand;

use crate::{Global, cli::Cli};

#[derive(Subcommand)]
pub(crate) enum Command {
    /// Find the code that a task needs, and fit it to a token budget
    Context(context::Arguments),
    /// Ask your models about the code
    Ask(ask::Arguments),
    /// List, show and delete the chats of `ask`
    Chats(chats::Arguments),
    /// Have an agent do a task: the built-in one, Claude Code, Codex, Gemini or OpenCode
    #[command(after_help = concat!(include_str!("../help/agent.txt"), "\n", include_str!("../help/talking.txt")))]
    Agent(agent::Arguments),
    /// Have one session coordinate others towards a goal, within what you grant it
    #[command(after_help = concat!(include_str!("../help/oversee.txt"), "\n", include_str!("../help/talking.txt")))]
    Oversee(agent::Arguments),
    /// Compose, watch, approve and review in your browser
    Ui(ui::Arguments),
    /// Run a workflow, whose order and limits Cairn enforces; each is also a command of its own
    Run(run::Arguments),
    /// List, check, clone and write workflows
    Workflows(workflows::Arguments),
    /// Decide on each finding that is pending
    Triage(triage::Arguments),
    /// List and filter the todos
    Todos(todos::Arguments),
    /// List, search, edit and forget what this project has learnt
    Lessons(lessons::Arguments),
    /// Bring another model's answer back, as a plan or as a message to a session
    Import(import::Arguments),
    /// List, follow, answer, steer, stop, resume and link agents' sessions
    Sessions(sessions::Arguments),
    /// Make worktrees for sessions, and merge their work
    Worktrees(worktrees::Arguments),
    /// Open a pull request with a session's own change
    Pr(pr::Arguments),
    /// Package the files that you name, or everything
    Pack(pack::Arguments),
    /// Show definitions and imports, without bodies
    Map(map::Arguments),
    /// Show the files as a tree
    Tree(tree::Arguments),
    /// Search the files for a regular expression
    Search(search::Arguments),
    /// Print a file, or some of its lines
    Read(read::Arguments),
    /// Keep a selection of files, slices and code maps, and package it
    Select(select::Arguments),
    /// Give a coding agent Cairn's tools, by adding Cairn to its settings
    Install(install::Arguments),
    /// Give an agent places and lessons; the hooks of `install --hooks` run this
    Hook(hook::Arguments),
    /// Serve the tools to an MCP client
    Mcp(mcp::Arguments),
    /// Run one of those tools
    Call(call::Arguments),
    /// Take back a change that was made through Cairn, or all of a session's
    Undo(undo::Arguments),
    /// Find your keys and local servers, and choose models
    Setup(setup::Arguments),
    /// Check the config, the keys and the servers, and say how to fix them
    Doctor(doctor::Arguments),
    /// Accept this project's own config, workflows, reviewers and settings for outside agents
    Trust(trust::Arguments),
    /// List, add and remove the commands and hosts that are allowed without asking
    Rules(rules::Arguments),
    /// Run the background engine in this terminal, or stop it
    Serve(serve::Arguments),
    /// Take work items that other machines send with --remote
    Worker(worker::Arguments),
    /// Print a shell's completion script, or write the man pages
    Completions(completions::Arguments),
    #[command(external_subcommand)]
    Workflow(Vec<OsString>),
}

impl Command {
    pub(crate) fn run(self, global: Global) -> anyhow::Result<()> {
        if let Self::Hook(arguments) = self {
            hook::run(global, arguments);
            return Ok(());
        }
        let cli = self.choose_root(Cli::open(global, self.directory())?)?;
        match self {
            Self::Context(arguments) => context::run(cli, arguments),
            Self::Ask(arguments) => ask::run(&cli, arguments),
            Self::Agent(arguments) => agent::run(&cli, arguments, false),
            Self::Oversee(arguments) => agent::run(&cli, arguments, true),
            Self::Run(arguments) => run::run(cli, arguments.words(), true),
            Self::Workflow(words) => run::run(cli, &words, false),
            Self::Workflows(arguments) => workflows::run(&cli, arguments),
            Self::Triage(arguments) => triage::run(&cli, arguments),
            Self::Todos(arguments) => todos::run(&cli, arguments),
            Self::Lessons(arguments) => lessons::run(&cli, arguments),
            Self::Import(arguments) => import::run(&cli, arguments),
            Self::Sessions(arguments) => sessions::run(&cli, arguments),
            Self::Worktrees(arguments) => worktrees::run(&cli, arguments),
            Self::Pr(arguments) => pr::run(&cli, arguments),
            Self::Serve(arguments) => serve::run(&cli, arguments),
            Self::Worker(arguments) => worker::run(&cli, &arguments),
            Self::Ui(arguments) => ui::run(&cli, arguments),
            Self::Chats(arguments) => chats::run(&cli, arguments),
            Self::Setup(arguments) => setup::run(&cli, arguments),
            Self::Trust(arguments) => trust::run(&cli, arguments),
            Self::Rules(arguments) => rules::run(&cli, arguments),
            Self::Completions(arguments) => completions::run(&cli, arguments),
            Self::Doctor(it) => doctor::run(&cli, &it),
            Self::Pack(arguments) => pack::run(cli, arguments),
            Self::Map(arguments) => map::run(&cli, arguments),
            Self::Tree(arguments) => tree::run(&cli, arguments),
            Self::Search(arguments) => search::run(&cli, arguments),
            Self::Read(arguments) => read::run(&cli, arguments),
            Self::Select(arguments) => select::run(cli, arguments),
            Self::Install(arguments) => install::run(&cli, arguments),
            Self::Hook(_) => Ok(()),
            Self::Mcp(arguments) => mcp::run(&cli, arguments),
            Self::Call(arguments) => call::run(cli, arguments),
            Self::Undo(arguments) => undo::run(&cli, arguments),
        }
    }

    /// Commands that are about a task work on the whole project. Those that list or search files
    /// keep to the current folder, as ripgrep does.
    fn choose_root(&self, cli: Cli) -> anyhow::Result<Cli> {
        match self {
            Self::Ask(ask::Arguments { within, selection: true, .. }) => {
                cli.in_project_of_selection(within.root.as_deref())
            }
            Self::Context(context::Arguments { within, .. })
            | Self::Ask(ask::Arguments { within, .. })
            | Self::Chats(chats::Arguments { within, .. })
            | Self::Agent(agent::Arguments { within, .. })
            | Self::Oversee(agent::Arguments { within, .. })
            | Self::Ui(ui::Arguments { within, .. }) => cli.in_project(within.root.as_deref()),
            Self::Select(_) => cli.in_project_of_selection(None),
            Self::Workflows(_) | Self::Import(_) | Self::Lessons(_) | Self::Worker(_) => {
                cli.in_project(None)
            }
            _ => Ok(cli),
        }
    }

    /// The `-C` that follows the command's name.
    fn directory(&self) -> Option<PathBuf> {
        match self {
            Self::Search(arguments) => arguments.directory(),
            Self::Run(arguments) => {
                run::directory_in(arguments.words()).or(arguments.at.folder.clone())
            }
            Self::Workflow(words) => run::directory_in(words),
            Self::Completions(_) | Self::Hook(_) => None,
            Self::Workflows(workflows::Arguments { at, .. })
            | Self::Triage(triage::Arguments { at, .. })
            | Self::Todos(todos::Arguments { at, .. })
            | Self::Lessons(lessons::Arguments { at, .. })
            | Self::Import(import::Arguments { at, .. })
            | Self::Context(context::Arguments { at, .. })
            | Self::Ask(ask::Arguments { at, .. })
            | Self::Agent(agent::Arguments { at, .. })
            | Self::Oversee(agent::Arguments { at, .. })
            | Self::Sessions(sessions::Arguments { at, .. })
            | Self::Worktrees(worktrees::Arguments { at, .. })
            | Self::Pr(pr::Arguments { at, .. })
            | Self::Serve(serve::Arguments { at, .. })
            | Self::Worker(worker::Arguments { at, .. })
            | Self::Ui(ui::Arguments { at, .. })
            | Self::Chats(chats::Arguments { at, .. })
            | Self::Setup(setup::Arguments { at, .. })
            | Self::Doctor(doctor::Arguments { at, .. })
            | Self::Trust(trust::Arguments { at, .. })
            | Self::Rules(rules::Arguments { at, .. })
            | Self::Pack(pack::Arguments { at, .. })
            | Self::Map(map::Arguments { at, .. })
            | Self::Tree(tree::Arguments { at, .. })
            | Self::Read(read::Arguments { at, .. })
            | Self::Select(select::Arguments { at, .. })
            | Self::Install(install::Arguments { at, .. })
            | Self::Mcp(mcp::Arguments { at, .. })
            | Self::Call(call::Arguments { at, .. })
            | Self::Undo(undo::Arguments { at, .. }) => at.folder.clone(),
        }
    }
}
