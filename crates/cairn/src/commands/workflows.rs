use std::path::PathBuf;

use anyhow::ensure;
use cairn_repo::escape_controls;
use cairn_runs::{
    catalogue::Origin,
    operations::editing::DeleteWorkflow,
    operations::managing::{
        AddWorkflow, EnableWorkflow, ListWorkflows, ShowWorkflow, WorkflowInfo, WorkflowSource,
    },
};
use cairn_workflows::Frontend;
use clap::{Args, Subcommand};
use serde_json::json;

use super::{install_skills, run::is_command};
use crate::{arguments::Directory, cli::Cli, report::counted, terminal};

#[derive(Args)]
#[command(after_help = include_str!("../help/workflows.txt"))]
pub(crate) struct Arguments {
    #[command(subcommand)]
    action: Option<Action>,
    #[command(flatten)]
    pub(super) at: Directory,
}

#[derive(Subcommand)]
enum Action {
    /// List the built-in workflows, yours and this project's (the default)
    List,
    /// Print a workflow's file
    Show {
        name: String,
        /// Print it as instructions for an outside agent instead
        #[arg(long)]
        skill: bool,
    },
    /// Start a workflow's file
    New {
        name: String,
        #[command(flatten)]
        home: Home,
    },
    /// Copy a workflow, to change it; under the same name the copy takes its place
    Clone {
        name: String,
        new_name: Option<String>,
        #[command(flatten)]
        home: Home,
    },
    /// Copy workflow files in, RepoPrompt's and skills included
    Import {
        #[arg(required = true)]
        files: Vec<PathBuf>,
        /// In place of the file's own
        #[arg(long)]
        name: Option<String>,
        #[command(flatten)]
        home: Home,
    },
    /// Delete a workflow's file; `cairn undo` brings it back
    Delete { name: String },
    /// Offer a workflow again
    Enable { name: String },
    /// Offer a workflow no more, as a command, a prompt or a skill
    Disable { name: String },
    /// Say what is wrong with these workflows or files [default: all]
    Check {
        #[arg(value_name = "NAME|FILE")]
        names: Vec<String>,
    },
}

#[derive(Args)]
struct Home {
    /// Put it in this project's .cairn/workflows/, not among your own
    #[arg(long)]
    project: bool,
}

pub(super) fn run(cli: &Cli, arguments: Arguments) -> anyhow::Result<()> {
    let add = |name, source, home: &Home| {
        cli.run(AddWorkflow { name, source, in_project: home.project, is_confirmed: true })
    };
    let enable = |name, is_enabled| {
        let info = cli.run(EnableWorkflow { name, is_enabled })?;
        let state = if is_enabled { "enabled" } else { "disabled" };
        cli.print(&format!("{} is {state}\n", info.name), &info)
    };
    match arguments.action.unwrap_or(Action::List) {
        Action::List => list(cli),
        Action::Show { name, skill: true } => {
            let text = install_skills::text_of(cli, name, Frontend::Mcp)?;
            cli.print_field(&text, "text", &text)
        }
        Action::Show { name, .. } => {
            let info = cli.run(ShowWorkflow(name))?;
            let mut reply = json!(info);
            reply["text"] = info.text.as_str().into();
            cli.print(&info.text, &reply)?;
            if let Some(error) = &info.error {
                terminal::tell(&format!("warning: {error}"));
            }
            Ok(())
        }
        Action::New { name, home } => {
            announce(cli, &[add(Some(name), WorkflowSource::Starter, &home)?])
        }
        Action::Clone { name, new_name, home } => {
            announce(cli, &[add(new_name, WorkflowSource::Clone(name), &home)?])
        }
        Action::Import { files, name, home } => {
            let count = files.len();
            let mut added = Vec::new();
            for file in files {
                match add(name.clone(), WorkflowSource::File(file), &home) {
                    Ok(info) => added.push(info),
                    Err(error) => terminal::tell(&format!("error: {error}")),
                }
            }
            announce(cli, &added)?;
            ensure!(added.len() == count, "{} not imported", counted(count - added.len(), "file"));
            Ok(())
        }
        Action::Delete { name } => {
            let deleted = cli.run(DeleteWorkflow { name })?;
            cli.print(&deleted.to_string(), &deleted)
        }
        Action::Enable { name } => enable(name, true),
        Action::Disable { name } => enable(name, false),
        Action::Check { names } => check(cli, names),
    }
}

fn list(cli: &Cli) -> anyhow::Result<()> {
    let mut all = cli.run(ListWorkflows)?;
    all.warnings.extend(all.workflows.iter().filter_map(clash));
    let width = all.workflows.iter().map(|it| it.name.chars().count()).max().unwrap_or(0);
    let line = |it: &WorkflowInfo| {
        let origin = match it.origin {
            Origin::BuiltIn => None,
            Origin::User => Some("yours"),
            Origin::Project if it.trusted => Some("this project's"),
            Origin::Project => Some("this project's, not trusted"),
        };
        let notes: Vec<&str> =
            origin.into_iter().chain((!it.enabled).then_some("disabled")).collect();
        let notes =
            if notes.is_empty() { String::new() } else { format!("({}) ", notes.join(", ")) };
        let words =
            it.error.as_ref().map_or(it.description.clone(), |error| format!("error: {error}"));
        format!("{:width$}  {notes}{}", it.name, escape_controls(&words, &[])).trim_end().to_owned()
            + "\n"
    };
    cli.print(&all.workflows.iter().map(line).collect::<String>(), &all)?;
    cli.report.say(&format!("Reviewers: {}", all.reviewers.join(", ")));
    cli.report.warn(&all.warnings);
    Ok(())
}

fn check(cli: &Cli, names: Vec<String>) -> anyhow::Result<()> {
    let mut all = cli.run(ListWorkflows)?;
    if !names.is_empty() {
        all.workflows =
            names.into_iter().map(|it| cli.run(ShowWorkflow(it))).collect::<Result<_, _>>()?;
    }
    all.warnings.extend(all.workflows.iter().filter_map(clash));
    let errors: Vec<&String> = all.workflows.iter().filter_map(|it| it.error.as_ref()).collect();
    let lines = errors
        .iter()
        .map(|it| format!("{it}\n"))
        .chain(all.warnings.iter().map(|it| format!("warning: {it}\n")));
    let sound =
        format!("No fault in {}\n", counted(all.workflows.len() - errors.len(), "workflow"));
    cli.print(&lines.chain(errors.is_empty().then_some(sound)).collect::<String>(), &all)?;
    ensure!(errors.is_empty(), "{} cannot be run", counted(errors.len(), "workflow"));
    Ok(())
}

fn announce(cli: &Cli, added: &[WorkflowInfo]) -> anyhow::Result<()> {
    let text: String =
        added.iter().filter_map(|it| Some(format!("{}\n", it.path.as_ref()?.display()))).collect();
    cli.print_field(&text, "workflows", added)?;
    for info in added {
        if let Some(other) = info.replaces {
            let (owner, name) = (other.owner(), &info.name);
            cli.report.say(&format!(
                "It takes the place of {owner} workflow, until `cairn workflows delete {name}`"
            ));
        }
        let warning = info.error.clone().or(clash(info)).map(|it| format!("warning: {it}"));
        cli.report.say(&warning.unwrap_or(format!("Run it with: cairn {} TASK", info.name)));
    }
    if added.iter().any(|it| it.origin == Origin::Project) {
        cli.report.say("After you change it, accept it again with `cairn trust`");
    }
    Ok(())
}

fn clash(WorkflowInfo { name, .. }: &WorkflowInfo) -> Option<String> {
    is_command(name).then(|| format!("the workflow {name} clashes with the command of that name, so it runs only as `cairn run {name}`"))
}
