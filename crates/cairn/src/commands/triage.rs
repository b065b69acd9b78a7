//! `cairn triage`. Each decision is written at once, so leaving at any moment loses nothing.

use anyhow::bail;
use cairn_knowledge::Status;
use cairn_operation::TextReply;
use cairn_review::todos::{
    ManageTodos, TodoOp,
    reply::{Decision, ShownTodo, TodoList, TodosData},
};
use clap::{ArgGroup, Args};
use serde_json::json;

use crate::{arguments::Directory, cli::Cli, failure::Waiting, report::counted, terminal};

const CHOICES: &str = "[y]es, [n]ext, [a]ll, [c]ustom, [r]eject, [d]one, [q]uit> ";
/// How much is shown of a todo that has no problem statement.
const MAX_SHOWN_LINES: usize = 30;

#[derive(Args)]
#[command(after_help = include_str!("../help/triage.txt"), group = ArgGroup::new("approval").multiple(true))]
pub(crate) struct Arguments {
    /// Make these ready
    #[arg(long, value_name = "ID", num_args = 1.., value_delimiter = ',', group = "approval")]
    approve: Vec<String>,
    /// Make all that are pending ready, but those that you reject
    #[arg(long, visible_alias = "approve-all", group = "approval")]
    all: bool,
    /// Give those that you approve this priority
    #[arg(long, requires = "approval", value_parser = ["p1", "p2", "p3"], ignore_case = true)]
    priority: Option<String>,
    /// Put this at the top of their problem statement
    #[arg(long, requires = "approval")]
    description: Option<String>,
    /// Move these to the ledger; they are not reported again until their code changes
    #[arg(long, value_name = "ID", num_args = 1.., value_delimiter = ',')]
    reject: Vec<String>,
    /// Why you reject them
    #[arg(long, requires = "reject")]
    reason: Option<String>,
    /// Bring rejected ones back
    #[arg(long, value_name = "ID", num_args = 1.., value_delimiter = ',')]
    restore: Vec<String>,
    #[command(flatten)]
    pub(super) at: Directory,
}

struct Triage<'a> {
    cli: &'a Cli,
    decisions: Vec<Decision>,
}

pub(super) fn run(cli: &Cli, arguments: Arguments) -> anyhow::Result<()> {
    let Arguments { approve, all, priority, description, reject, reason, restore, .. } = arguments;
    let mut triage = Triage { cli, decisions: Vec::new() };
    if all || [&approve, &reject, &restore].iter().any(|it| !it.is_empty()) {
        triage.decide(TodoOp::Restore, restore, None, None)?;
        triage.decide(TodoOp::Reject, reject, None, reason)?;
        let approve = if all { paths_in(&triage.pending()?) } else { approve };
        triage.decide(TodoOp::Approve, approve, priority, description)?;
    } else {
        triage.go_through_pending()?;
    }
    triage.conclude()
}

/// Asks about each of these todos.
pub(super) fn decide_on(cli: &Cli, paths: &[String]) -> anyhow::Result<()> {
    Triage { cli, decisions: Vec::new() }.go_through(paths)
}

impl Triage<'_> {
    fn go_through_pending(&mut self) -> anyhow::Result<()> {
        let pending = self.pending()?;
        self.cli.report.omissions(&[], &pending.warnings());
        let paths = paths_in(&pending);
        if !paths.is_empty() && (self.cli.json || !terminal::can_ask()) {
            self.cli.print(&pending.text, &pending)?;
            let how =
                "decide with `cairn triage --approve ID…`, `--all` or `--reject ID… --reason WHY`";
            return Err(Waiting(format!("{} pending; {how}", counted(paths.len(), "todo"))).into());
        }
        self.go_through(&paths)
    }

    fn go_through(&mut self, paths: &[String]) -> anyhow::Result<()> {
        for (at, path) in paths.iter().enumerate() {
            let one = vec![path.clone()];
            let show = ManageTodos { op: TodoOp::Show, ids: one.clone(), ..ManageTodos::default() };
            let TodosData::Shown(shown) = self.cli.run(show)?.data else {
                bail!("{path} was not shown")
            };
            terminal::tell(&format!("\n{} of {}  {}", at + 1, paths.len(), describe(&shown)));
            let choices = ["yes", "next", "all", "custom", "reject", "done", "quit"];
            match choice(CHOICES, &choices, |it| !it.is_empty())?.as_deref() {
                Some("yes") => self.decide(TodoOp::Approve, one, None, None)?,
                Some("done") => self.decide(TodoOp::Done, one, None, None)?,
                Some("next") => {}
                Some("all") => {
                    return self.decide(TodoOp::Approve, paths[at..].to_vec(), None, None);
                }
                Some("custom") => {
                    let question = "Priority, p1 to p3 (Enter keeps it)> ";
                    let priority = choice(question, &["", "p1", "p2", "p3"], |it| it != "p")?;
                    let Some(priority) = priority else { break };
                    let Some(description) = terminal::ask("Description (Enter keeps it)> ")? else {
                        break;
                    };
                    self.decide(TodoOp::Approve, one, Some(priority), Some(description))?;
                }
                Some("reject") => {
                    let Some(reason) = terminal::ask("Why? Later reviews are told> ")? else {
                        break;
                    };
                    self.decide(TodoOp::Reject, one, None, Some(reason))?;
                }
                _ => break,
            }
        }
        Ok(())
    }

    fn decide(
        &mut self,
        op: TodoOp,
        ids: Vec<String>,
        priority: Option<String>,
        text: Option<String>,
    ) -> anyhow::Result<()> {
        if !ids.is_empty() {
            let done =
                self.cli.run(ManageTodos { op, ids, priority, text, ..ManageTodos::default() })?;
            if let TodosData::Decided { decisions } = done.data {
                self.decisions.extend(decisions);
            }
            if !self.cli.json {
                terminal::print(&done.text)?;
            }
        }
        Ok(())
    }

    fn pending(&self) -> anyhow::Result<TextReply<TodoList>> {
        let request = ManageTodos { status: Some("pending".to_owned()), ..ManageTodos::default() };
        let TextReply { text, data, warnings } = self.cli.run(request)?;
        let TodosData::List(data) = data else { bail!("the todos were not listed") };
        Ok(TextReply { text, data, warnings })
    }

    fn conclude(self) -> anyhow::Result<()> {
        let counts = self.pending()?.data.counts;
        let [pending, ready] =
            [Status::Pending, Status::Ready].map(|it| counts.get(&it).copied().unwrap_or(0));
        let steps = [
            (ready > 0, "cairn work --dry-run", "see what would be done"),
            (ready > 0, "cairn work", "resolve those that are ready"),
            (pending > 0, "cairn triage", "decide on the rest"),
            (pending + ready == 0, "cairn review", "look for more"),
        ];
        let steps: Vec<_> = steps.iter().filter(|it| it.0).collect();
        let next: String =
            steps.iter().map(|(_, command, why)| format!("  {command:<22}{why}\n")).collect();
        let reply = json!({ "decisions": self.decisions, "pending": pending, "ready": ready, "next": steps.iter().map(|it| it.1).collect::<Vec<_>>() });
        self.cli.print(&format!("{ready} ready, {pending} pending. Next:\n{next}"), &reply)
    }
}

/// The most urgent come first. A path names a todo even if another has its id.
fn paths_in(listing: &TextReply<TodoList>) -> Vec<String> {
    let mut todos: Vec<_> = listing.data.todos.iter().collect();
    todos.sort_by_key(|todo| (todo.priority.is_none(), todo.priority));
    todos.iter().map(|todo| todo.path.clone()).collect()
}

fn describe(ShownTodo { todo, content, code, problem, solutions, .. }: &ShownTodo) -> String {
    let start = || content.trim_end().lines().take(MAX_SHOWN_LINES).collect::<Vec<_>>().join("\n");
    let priority = todo.priority.map(|it| it.to_string()).unwrap_or_default();
    let parts = [
        format!("{}  {priority}  {}", todo.id, todo.title),
        code.as_deref().unwrap_or_default().trim_end().to_owned(),
        problem.clone().unwrap_or_else(start),
        solutions.as_ref().map(|it| format!("Proposed: {it}")).unwrap_or_default(),
    ];
    let parts = parts.iter().filter(|it| !it.is_empty());
    parts.map(|it| format!("{it}\n")).collect::<Vec<_>>().join("\n")
}

/// Asks until the answer is the start of one of `choices`. `None` at the end of the input.
fn choice(
    question: &str,
    choices: &[&str],
    is_clear: fn(&str) -> bool,
) -> anyhow::Result<Option<String>> {
    while let Some(typed) = terminal::ask(question)?.map(|it| it.to_lowercase()) {
        if let Some(chosen) = choices.iter().find(|it| it.starts_with(&typed) && is_clear(&typed)) {
            return Ok(Some((*chosen).to_owned()));
        }
    }
    Ok(None)
}
