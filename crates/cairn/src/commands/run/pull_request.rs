//! `cairn work --pr`: makes todos of a pull request's feedback, resolves on its branch those that
//! the user approves, and offers the push.

use cairn_host::{sessions::request::Placement, worktrees::NewWorktree};
use cairn_knowledge::{Status, Todo};
use cairn_review::{
    forge::feedback::{Feedback, ImportFeedback},
    todos::{ManageTodos, reply::TodosData},
};
use cairn_runs::operations::starting::StartWorkflow;

use crate::{
    attach::AttachMode,
    cli::Cli,
    commands::{pr, session_flags::introduce, triage},
    failure::{Shortfall, Waiting},
    report::counted,
    terminal,
};

/// `run` lacks only its task and its place.
pub(super) fn work_off(
    cli: &Cli,
    pull_request: &str,
    mut run: StartWorkflow,
    detaches: bool,
) -> anyhow::Result<()> {
    let is_dry_run = run.assignment.options.contains_key("dry_run");
    let mut feedback =
        cli.run(ImportFeedback { pull_request: pull_request.to_owned(), is_dry_run })?;
    let number = feedback.pull_request.number;
    if is_dry_run {
        let new = feedback.new.iter().map(|it| format!("new  {it}\n")).collect::<String>();
        return cli.print(&(listing(&feedback.todos) + &new), &feedback);
    }
    cli.report.say(&format!("Pull request {number}: {}", counted(feedback.new.len(), "new todo")));
    let asks = terminal::can_ask() && !cli.json;
    // Anyone may have written a comment, so `--yes` approves none.
    let pending: Vec<String> =
        with_status(&feedback, Status::Pending).map(|it| it.path.clone()).collect();
    if asks && !pending.is_empty() {
        triage::decide_on(cli, &pending)?;
        if let TodosData::List(now) = cli.run(ManageTodos::default())?.data {
            feedback.todos = now
                .todos
                .into_iter()
                .filter(|it| feedback.todos.iter().any(|old| old.id == it.id))
                .collect();
        }
    }
    let (worktree, done) = feedback.unpushed.clone().unzip();
    let done = done.unwrap_or_default();
    let ready: Vec<&str> = with_status(&feedback, Status::Ready)
        .filter(|it| !done.contains(&it.id))
        .map(|it| it.id.as_str())
        .collect();
    if ready.is_empty() {
        return match worktree.filter(|_| !done.is_empty()) {
            Some(name) => offer_push(cli, name, asks),
            None => report_nothing_ready(cli, &feedback, asks),
        };
    }

    run.assignment.task = ready.join(" ");
    // Each todo gets a worktree of its own, so that failed work stays out of the push.
    run.assignment.options.insert("worktree".to_owned(), "true".into());
    run.name = run.name.or(Some(format!("Pull request {number}")));
    run.place = match worktree {
        Some(name) => Placement::Worktree(name),
        None => Placement::NewWorktree(NewWorktree {
            base_ref: Some(feedback.head),
            pull_request: Some(feedback.pull_request),
            ..NewWorktree::default()
        }),
    };
    let report = cli.run_hosted("Making the worktree", run)?;
    introduce(cli, &report);
    if detaches {
        return cli.leave(&report);
    }
    let name = report.worktree.clone().unwrap_or_default();
    match cli.attach(report, AttachMode::Owner) {
        Ok(report) if report.status == cairn_sessions::Status::Completed => {
            offer_push(cli, name, asks)
        }
        Err(error) if error.is::<Shortfall>() => {
            cli.report.say(&format!("`cairn pr {name}` pushes what has passed, and `cairn work --pr {number}` tries the rest again"));
            Err(error)
        }
        other => other.map(drop),
    }
}

fn offer_push(cli: &Cli, worktree: String, asks: bool) -> anyhow::Result<()> {
    if asks {
        return pr::offer(cli, worktree);
    }
    Err(Waiting(format!(
        "Nothing is pushed yet. To see the change and push it, run: cairn pr {worktree}"
    ))
    .into())
}

fn report_nothing_ready(cli: &Cli, feedback: &Feedback, has_asked: bool) -> anyhow::Result<()> {
    let number = feedback.pull_request.number;
    let pending: Vec<&str> =
        with_status(feedback, Status::Pending).map(|it| it.id.as_str()).collect();
    if pending.is_empty() || has_asked {
        return cli.print(
            &format!("Pull request {number} has nothing that is ready to be worked on.\n"),
            feedback,
        );
    }
    cli.print(&listing(&feedback.todos), feedback)?;
    let how = format!(
        "approve those that you want, as in `cairn triage --approve {}`, and run `cairn work --pr {number}` again",
        pending[0]
    );
    Err(Waiting(format!("{} pending; {how}", counted(pending.len(), "todo"))).into())
}

fn with_status(feedback: &Feedback, status: Status) -> impl Iterator<Item = &Todo> {
    feedback.todos.iter().filter(move |it| it.status == status)
}

fn listing(todos: &[Todo]) -> String {
    todos.iter().map(|it| format!("{}  {}  {}\n", it.id, it.status, it.title)).collect()
}
