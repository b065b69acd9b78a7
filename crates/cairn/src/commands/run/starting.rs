//! Starting the workflow that the command line names, or saying what it would do.

use anyhow::Context;
use cairn_host::hooks::Assignment;
use cairn_runs::operations::{
    managing::WorkflowInfo,
    starting::{DryRun, Forecast, StartWorkflow},
};
use cairn_sessions::{Role, Status};
use cairn_workflows::{OptionKind, WorkflowOption};
use clap::ArgMatches;
use indicatif::HumanCount;
use serde_json::Value;

use super::{Flags, PULL_REQUEST, id_of, pull_request};
use crate::{
    arguments::text_or_stdin, cli::Cli, commands::session_flags::introduce, delivery,
    failure::Usage, terminal,
};

pub(super) fn start(
    cli: &Cli,
    workflow: &WorkflowInfo,
    flags: Flags,
    matches: &ArgMatches,
) -> anyhow::Result<()> {
    let given = |option: &WorkflowOption| {
        Some((option.name.clone(), Value::from(matches.get_one::<String>(&id_of(option))?.clone())))
    };
    let assignment = Assignment {
        workflow: workflow.name.clone(),
        task: text_or_stdin(flags.task.join(" "))?,
        options: workflow.options.iter().filter_map(given).collect(),
        interviews: (flags.interview || flags.no_interview).then_some(flags.interview),
        takes_selection: flags.selection,
        is_attended: terminal::can_ask()
            && !cli.is_confirmed
            && !cli.json
            && !flags.detach_flag.detach,
    };
    let has_file = workflow
        .options
        .iter()
        .any(|it| it.kind == OptionKind::File && assignment.options.contains_key(&it.name));
    let lacks_task = flags.task.is_empty() && workflow.needs_task && !has_file;
    if flags.dry_run {
        let task = if lacks_task { "…".to_owned() } else { assignment.task.clone() };
        let forecast = cli.run(DryRun(Assignment { task, ..assignment }))?;
        return cli.print(&describe(&forecast), &forecast);
    }
    let (place, stage) = flags.placement.place();
    let request = |task| StartWorkflow {
        assignment: Assignment { task, ..assignment.clone() },
        model: None,
        name: flags.placement.name.clone(),
        place: place.clone(),
        max_tokens: flags.placement.max_tokens,
        max_cost: flags.max_cost,
    };
    if let Ok(Some(number)) = matches.try_get_one::<String>(PULL_REQUEST) {
        return pull_request::work_off(
            cli,
            number,
            request(String::new()),
            flags.detach_flag.detach,
        );
    }
    let start = |cli: &Cli, task| cli.run_hosted(stage, request(task));
    let report = if !lacks_task {
        start(cli, assignment.task.clone())?
    } else if terminal::can_ask() {
        cli.start_with_typed_task(Role::Pair, start)?
    } else {
        return Err(Usage(format!("give a task, as in: cairn {} \"…\"", workflow.name)).into());
    };
    introduce(cli, &report);
    let report = flags.detach_flag.attach(cli, report)?;
    if !report.artifacts.is_empty() && std::env::current_dir().is_ok_and(|it| it != report.folder) {
        cli.report.say(&format!("Its paths are from {}", report.folder.display()));
    }
    if flags.copy && report.status == Status::Completed {
        let read = |path: &String| {
            std::fs::read_to_string(report.folder.join(path))
                .with_context(|| format!("cannot read {path}"))
        };
        let artifact = report.artifacts.last();
        let text = artifact.map_or(Ok(report.text.clone()), read)?;
        delivery::copy(cli, &text, artifact.map(|it| report.folder.join(it)))?;
    }
    Ok(())
}

fn describe(Forecast { workflow, model, estimate, cost, checks, obstacle }: &Forecast) -> String {
    let mut text = format!(
        "{workflow} would run these steps, with {}:\n",
        model.as_deref().unwrap_or("no model set up")
    );
    for step in &estimate.steps {
        let title = step.title.as_ref().map(|it| format!("{it}; ")).unwrap_or_default();
        text += &format!("{}{}: {title}{}\n", "  ".repeat(step.depth + 1), step.id, step.summary);
    }
    let checks = if checks.is_empty() { "none are set up".to_owned() } else { checks.join(", ") };
    text += &format!("Checks: {checks}\n");
    if let Some(obstacle) = obstacle {
        text += &format!("It cannot start yet: {obstacle}\n");
    }
    let [least, most] = estimate.tokens.map(|it| HumanCount(it as u64));
    let cost = cost
        .map(|[least, most]| format!(", ${least:.2} to ${most:.2} before caching"))
        .unwrap_or_default();
    text + &match estimate.tokens[1] {
        0 => "Estimate: no tokens\n".to_owned(),
        _ => format!("Estimate: {least} to {most} tokens{cost}, if nothing is retried.\n"),
    }
}
