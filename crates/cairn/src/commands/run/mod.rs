//! `cairn run WORKFLOW`, and each workflow as a command of its own. A workflow brings flags of its
//! own, so the command line is parsed a second time once it is known.

mod pull_request;
mod starting;

use std::{ffi::OsString, path::PathBuf};

use anyhow::bail;
use cairn_runs::operations::managing::{ListWorkflows, WorkflowInfo};
use cairn_workflows::{OptionKind, WorkflowOption};
use clap::{
    Arg, ArgAction, Args, Command, CommandFactory, FromArgMatches, builder::PossibleValuesParser,
};

use super::session_flags::{DetachFlag, PlacementFlags};
use crate::{
    CommandLine, Global,
    arguments::{Directory, RootChoice, parse_budget, parse_cost},
    cli::Cli,
};

/// The id of the flag `--pr`.
const PULL_REQUEST: &str = "pull request";

#[derive(Args)]
#[command(after_help = include_str!("../../help/run.txt"), allow_external_subcommands = true, subcommand_value_name = "WORKFLOW")]
pub(crate) struct Arguments {
    #[command(subcommand)]
    workflow: Words,
    #[command(flatten)]
    pub(super) at: Directory,
}

#[derive(clap::Subcommand)]
enum Words {
    #[command(external_subcommand)]
    Unparsed(Vec<OsString>),
}

#[derive(Args)]
struct Flags {
    /// What to do; - reads it from stdin
    task: Vec<String>,
    /// Start from the files that `cairn select` has selected
    #[arg(long)]
    selection: bool,
    /// Be asked clarifying questions first
    #[arg(long, overrides_with = "no_interview")]
    interview: bool,
    /// Do not be, whatever the config says
    #[arg(long)]
    no_interview: bool,
    /// Show the steps and an estimate, and run nothing
    #[arg(long)]
    dry_run: bool,
    /// Copy the file that it writes last, or else its result, to the clipboard
    #[arg(long, conflicts_with = "detach")]
    copy: bool,
    #[command(flatten)]
    placement: PlacementFlags,
    /// Pause when it has cost this many dollars; its models need known prices
    #[arg(long, value_name = "DOLLARS", value_parser = parse_cost)]
    max_cost: Option<f64>,
    #[command(flatten)]
    detach_flag: DetachFlag,
    #[command(flatten)]
    within: RootChoice,
    #[command(flatten)]
    at: Directory,
}

impl Arguments {
    pub(super) fn words(&self) -> &[OsString] {
        let Words::Unparsed(words) = &self.workflow;
        words
    }
}

/// The `-C` among words that have not been parsed, since it decides which workflows there are.
pub(super) fn directory_in(words: &[OsString]) -> Option<PathBuf> {
    let at = words
        .iter()
        .take_while(|it| *it != "--")
        .position(|it| it.as_encoded_bytes().starts_with(b"-C"))?;
    match words[at].to_str()?.strip_prefix("-C")? {
        "" => words.get(at + 1).map(PathBuf::from),
        joined => Some(joined.trim_start_matches('=').into()),
    }
}

/// `words` start with the workflow's name.
pub(super) fn run(cli: Cli, words: &[OsString], is_after_run: bool) -> anyhow::Result<()> {
    let typed = words[0].to_string_lossy();
    let all = cli.run(ListWorkflows);
    let known = all.as_ref().map_or(&[][..], |it| &it.workflows);
    let parse = |commands: Vec<Command>| {
        let line = CommandLine::command()
            .allow_external_subcommands(false)
            .external_subcommand_value_parser(clap::builder::Resettable::Reset);
        let line = if is_after_run {
            line.mut_subcommand("run", |_| {
                Directory::augment_args(Command::new("run").subcommand_value_name("WORKFLOW"))
                    .subcommands(commands)
            })
        } else {
            line.subcommands(commands.into_iter().filter(|it| !is_command(it.get_name())))
        };
        line.get_matches()
    };
    let reviewer = all
        .iter()
        .flat_map(|it| &it.reviewers)
        .find(|it| **it == typed.to_lowercase() && known.iter().all(|own| own.name != **it));
    let name = match typed.to_lowercase().as_str() {
        _ if reviewer.is_some() => "review".to_owned(),
        "generate-agent" => "generate".to_owned(),
        name => name.to_owned(),
    };
    let Some(workflow) = known.iter().find(|it| it.name == name) else {
        // A broken config hides the workflows, but a mistyped command is still that.
        if all.is_err()
            && (is_after_run || cairn_workflows::BUILT_IN.iter().any(|it| it.0 == typed))
        {
            return all.map(drop);
        }
        parse(known.iter().map(|it| Command::new(it.name.clone())).collect());
        bail!("there is no workflow {typed}");
    };
    if let Some(error) = &workflow.error {
        bail!("{error}");
    }
    let as_reviewer = |flag: Arg| match reviewer {
        Some(name) if flag.get_long() == Some("agent") => flag.default_value(name.clone()),
        _ => flag,
    };
    let top = parse(vec![command_for(workflow).mut_args(as_reviewer).name(typed.into_owned())]);
    let mut matches = &top;
    while let Some((_, inner)) = matches.subcommand() {
        matches = inner;
    }
    let flags = Flags::from_arg_matches(matches)?;
    let cli = Cli::open(Global::from_arg_matches(&top)?, flags.at.folder.clone())?;
    let root = flags.within.root.as_deref();
    let cli =
        if flags.selection { cli.in_project_of_selection(root) } else { cli.in_project(root) }?;
    starting::start(&cli, workflow, flags, matches)
}

/// Whether Cairn has a command of that name itself.
pub(super) fn is_command(name: &str) -> bool {
    name == "help" || CommandLine::command().find_subcommand(name).is_some()
}

pub(super) fn command_for(workflow: &WorkflowInfo) -> Command {
    let mut command = Flags::augment_args(Command::new("")).about(workflow.description.clone());
    // A workflow's own option of one of these names takes the flag, and Cairn's is renamed.
    for (id, other) in [("dry_run", "estimate"), ("worktree", "run-worktree"), ("root", "run-root")]
    {
        if workflow.options.iter().any(|it| it.name == id) {
            command = command.mut_arg(id, |it| it.long(other).hide(id != "dry_run"));
        }
    }
    if let Some(help) = task_help(&workflow.name) {
        command = command.mut_arg("task", |it| it.value_name(help.0).help(help.1));
    }
    if workflow.name == "work" && workflow.options.iter().all(|it| it.name != "pr") {
        let help = "Make todos of this pull request's failed checks and open comments, and resolve on its branch those that you approve";
        command = command.arg(
            Arg::new(PULL_REQUEST)
                .long("pr")
                .value_name("NUMBER")
                .help(help)
                .conflicts_with("task"),
        );
    }
    let globals = Global::augment_args(Command::new(""));
    let taken: Vec<String> = command
        .get_arguments()
        .chain(globals.get_arguments())
        .filter_map(|it| it.get_long())
        .chain(["help"])
        .map(str::to_owned)
        .collect();
    let flag = |option: &WorkflowOption| {
        let long = option.name.replace('_', "-");
        let default =
            option.default.as_ref().map(|it| format!(" [default: {it}]")).unwrap_or_default();
        let flag = Arg::new(id_of(option))
            .long(if taken.contains(&long) { format!("option-{long}") } else { long })
            .help(format!("{}{default}", option.description))
            .help_heading("Options of this workflow")
            .value_name(option.name.to_uppercase());
        match option.kind {
            OptionKind::Flag => flag
                .num_args(0)
                .default_missing_value("true")
                .action(ArgAction::Set)
                .value_name(None),
            OptionKind::Tokens => flag
                .value_name("N")
                .value_parser(|text: &str| parse_budget(text).map(|it| it.to_string())),
            OptionKind::Number => flag.value_name("N").allow_negative_numbers(true),
            OptionKind::File => flag.value_name("FILE"),
            OptionKind::Text if option.choices.is_empty() => flag,
            OptionKind::Text => flag
                .value_parser(PossibleValuesParser::new(option.choices.clone()))
                .ignore_case(true),
        }
    };
    command.args(workflow.options.iter().map(flag))
}

/// The name and help of the positional words, for a workflow that does not take a task.
fn task_help(workflow: &str) -> Option<(&'static str, &'static str)> {
    Some(match workflow {
        "review" => (
            "TARGET",
            "uncommitted (the default), staged, a branch, a commit, a range, a path, or a pull request's number or URL; or a sentence on what to look at",
        ),
        "work" => (
            "PATTERN",
            "Ids, p1 to p3, a plan's path, or words to search for [default: all that are ready]",
        ),
        "codify" => ("TEXT", "What was learnt; - reads it from stdin"),
        _ => return None,
    })
}

fn id_of(option: &WorkflowOption) -> String {
    format!("option {}", option.name)
}
