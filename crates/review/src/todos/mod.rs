//! The tool `todos`, which lists, shows and adds todos. Deciding on them is in `triage`.

pub mod in_work;
pub mod reply;
mod triage;

use std::{fmt::Write, sync::LazyLock};

use cairn_knowledge::{
    CodeQuote, FindingStatus, KnowledgeBase, Ledger, NewTodo, Priority, Status, Todo, Todos,
    markdown,
};
use cairn_operation::{
    Authority, CallContext, Effect, Error, Operation, Result, TextReply, Tool,
    arguments::given,
    clock::{timestamp, today},
    journal::Changed,
    knowledge::{editing::change_notes, files_of, knowledge_base},
};
use cairn_repo::redact;
use regex::Regex;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::forge::feedback::pull_request_of;
use in_work::{InWork, in_work};
use reply::{CodePlace, RejectedTodo, ShownTodo, TodoList, TodosData, TodosReply};

const LINES_AROUND: usize = 3;

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
pub struct ManageTodos {
    pub op: TodoOp,
    pub ids: Vec<String>,
    /// For list: pending, ready, complete or rejected
    pub status: Option<String>,
    /// p1 to p3
    pub priority: Option<String>,
    pub tags: Vec<String>,
    /// For list
    pub query: Option<String>,
    pub title: Option<String>,
    /// The description, or the reason to reject
    pub text: Option<String>,
}

#[derive(Clone, Copy, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum TodoOp {
    #[default]
    List,
    Show,
    Create,
    Approve,
    Reject,
    Restore,
    // This and those below are the user's alone, so no agent is told of them.
    #[schemars(skip)]
    Done,
    #[schemars(skip)]
    Reopen,
    #[schemars(skip)]
    Describe,
}

/// Any change to todos that the user makes, including those that the tool does not offer.
#[derive(Deserialize)]
pub struct DecideOnTodos(ManageTodos);

impl Operation for DecideOnTodos {
    const NAME: &'static str = "triage";
    const AUTHORITY: Authority = Authority::User;
    type Reply = Changed;

    fn run(self, cx: &CallContext) -> Result<Changed> {
        let reply = self.0.run(cx)?;
        let warnings = reply.warnings.unwrap_or_default();
        Ok(Changed { change_id: cx.change_id(), warnings, ..Changed::saying(reply.text) })
    }
}

impl Tool for ManageTodos {
    const DESCRIPTION: &'static str = include_str!("../../descriptions/todos.md");
    const EFFECT: Effect = Effect::Destructive;
}

impl Operation for ManageTodos {
    const NAME: &'static str = "todos";
    const AUTHORITY: Authority = Authority::Read;
    type Reply = TodosReply;

    fn authority(&self) -> Authority {
        match self.op {
            TodoOp::List | TodoOp::Show => Self::AUTHORITY,
            TodoOp::Done | TodoOp::Reopen | TodoOp::Describe => Authority::User,
            _ => Authority::Edit,
        }
    }

    fn run(self, cx: &CallContext) -> Result<TodosReply> {
        let base = &knowledge_base(cx)?;
        match (self.op, &self.ids[..]) {
            (TodoOp::List, _)
                if given(&self.status).is_some_and(|it| it.eq_ignore_ascii_case("rejected")) =>
            {
                rejected(base)
            }
            (TodoOp::List, _) => self.list(cx, base),
            (TodoOp::Create, _) => self.create(cx, base),
            (TodoOp::Show, [id]) => show(cx, base, Todos::read(base).find(id)?),
            (TodoOp::Show, _) => Err(Error::bad_call("give one todo in `ids`")),
            (_, []) => Err(Error::bad_call("give the todos in `ids`")),
            _ => self.decide(cx, base),
        }
    }
}

impl ManageTodos {
    fn priority(&self) -> Result<Option<Priority>> {
        let named = |it| Priority::named(it).ok_or(Error::bad_call("a priority is p1, p2 or p3"));
        given(&self.priority).map(named).transpose()
    }

    fn list(&self, cx: &CallContext, base: &KnowledgeBase) -> Result<TodosReply> {
        let named = |it| {
            Status::named(it)
                .ok_or(Error::bad_call("a status is pending, ready, complete or rejected"))
        };
        let status = given(&self.status).map(named).transpose()?;
        let priority = self.priority()?;
        let all = Todos::read(base);
        let mut todos = given(&self.query)
            .map_or_else(|| all.todos.iter().collect(), |it| all.search(base, it));
        todos.retain(|todo| {
            status.is_none_or(|it| it == todo.status)
                && (priority.is_none() || priority == todo.priority)
                && self
                    .tags
                    .iter()
                    .all(|tag| todo.tags.iter().any(|it| it.eq_ignore_ascii_case(tag)))
                && (self.ids.is_empty() || self.ids.iter().any(|it| Todo::has_id(&todo.id, it)))
        });
        let in_work = in_work(cx, base, &todos)?;
        let mut text: String = todos.iter().map(|it| line(it, in_work.get(&it.id))).collect();
        if text.is_empty() {
            text += if all.todos.is_empty() {
                "There are no todos; `cairn review` makes them.\n"
            } else {
                "No todo is like that.\n"
            };
        }
        if cx.is_user()
            && let gone @ [_, ..] = &without_their_code(base, &todos)[..]
        {
            let ids = gone.join(" ");
            let _ = writeln!(
                text,
                "\nThe quoted code of {ids} is gone. If you fixed it, run `cairn todos done {ids}`."
            );
        }
        let list =
            TodoList { todos: todos.into_iter().cloned().collect(), counts: all.counts(), in_work };
        Ok(TextReply::new(text, TodosData::List(list)).with_warnings(&all.warnings))
    }

    fn create(&self, cx: &CallContext, base: &KnowledgeBase) -> Result<TodosReply> {
        let title = given(&self.title).map(markdown::one_line).filter(|it| !it.is_empty());
        let new = NewTodo {
            title: redact(&title.ok_or(Error::bad_call("a todo needs a title"))?).0.into_owned(),
            priority: self.priority()?.unwrap_or_default(),
            tags: self.tags.clone(),
            problem: redact(given(&self.text).unwrap_or_default()).0.into_owned(),
            origin: format!("Added by {}", cx.connection.caller),
            ..NewTodo::default()
        };
        change_notes(cx, base, &format!("Added the todo {}", new.title), |edits| {
            let id = Todos::new_ids(base, &Ledger::read(base)?)?.next().unwrap_or_default();
            edits.create(&new.path(&id), &new.text(&id, &today())?)?;
            edits.log(&timestamp(), &[(id.clone(), format!("created: {}", new.title))])?;
            let path = new.path(&id);
            Ok(TextReply::new(format!("Created {path}\n"), TodosData::Created { id, path }))
        })
    }
}

fn line(
    Todo { id, status, priority, title, dependencies, unverified, .. }: &Todo,
    work: Option<&InWork>,
) -> String {
    let priority = priority.map_or("--".to_owned(), |it| it.to_string());
    let note = match status {
        _ if let Some(work) = work => format!(" ({work})"),
        Status::Complete if *unverified => " (unverified)".to_owned(),
        Status::Pending | Status::Ready if !dependencies.is_empty() => {
            format!(" (after {})", dependencies.join(", "))
        }
        _ => String::new(),
    };
    format!("{id}  {status:<8}  {priority}  {title}{note}\n")
}

/// The ids of the open todos whose quoted lines are no longer in their file.
fn without_their_code<'a>(base: &KnowledgeBase, todos: &[&'a Todo]) -> Vec<&'a str> {
    // A ledger that cannot be read must not hide the list.
    let Ok(ledger) = Ledger::read(base) else { return Vec::new() };
    let mut files = files_of(base.roots(), None);
    let is_gone = |todo: &&&Todo| {
        let entry = todo.finding.as_ref().and_then(|it| ledger.get(it));
        todo.status != Status::Complete
            && entry.is_some_and(|it| files.follow(&it.place, &it.place.path).is_none())
    };
    todos.iter().filter(is_gone).map(|it| it.id.as_str()).collect()
}

fn rejected(base: &KnowledgeBase) -> Result<TodosReply> {
    let ledger = Ledger::read(base)?;
    let mut text = String::new();
    let mut all = Vec::new();
    for entry in ledger.entries().filter(|it| it.status == FindingStatus::Dismissed) {
        let id = entry.todo.as_ref().unwrap_or(&entry.id);
        let reason = entry.reason.as_ref().map(|it| format!(": {it}")).unwrap_or_default();
        let title = markdown::one_line(&format!("{}{reason}", entry.title));
        let _ = writeln!(text, "{id}  rejected  {}  {title}", entry.priority);
        all.push(RejectedTodo {
            id: id.clone(),
            priority: entry.priority,
            title: entry.title.clone(),
            reason: entry.reason.clone(),
        });
    }
    let text = if text.is_empty() { "No todo was rejected.\n".to_owned() } else { text };
    Ok(TextReply::new(text, TodosData::Rejected { rejected: all }).with_warnings(&ledger.warnings))
}

fn show(cx: &CallContext, base: &KnowledgeBase, todo: &Todo) -> Result<TodosReply> {
    let content = redact(&base.read(&todo.path)?).0.into_owned();
    let section = |title| markdown::section(&content, &[title]).map(String::from);
    // A pull request's lines are on its branch, so the checkout would show other code.
    let is_elsewhere = pull_request_of(todo).is_some();
    let (code, place) =
        if is_elsewhere { (None, None) } else { code_of(cx, base, todo, &content)? };
    let problem = [section("Problem Statement"), section("Findings").filter(|_| is_elsewhere)];
    let place = place.map(|it| CodePlace {
        folder: base.folder().to_owned(),
        end_line: it.end_line(),
        line: it.line,
        path: it.path,
    });
    let excerpt = code.as_deref().unwrap_or_default();
    let text = format!("{}\n\n{}\n\n{excerpt}", todo.path, content.trim_end());
    let shown = ShownTodo {
        in_work: in_work(cx, base, &[todo])?.remove(&todo.id),
        is_code_gone: code.is_some() && place.is_none(),
        todo: todo.clone(),
        problem: problem.into_iter().flatten().reduce(|first, next| format!("{first}\n\n{next}")),
        solutions: section("Proposed Solutions"),
        content,
        code,
        place,
    };
    Ok(TextReply::new(text, TodosData::Shown(shown.into())))
}

/// The code that a todo is about, as it is now. A todo without a finding is taken to be about the
/// first place that it names.
fn code_of(
    cx: &CallContext,
    base: &KnowledgeBase,
    todo: &Todo,
    content: &str,
) -> Result<(Option<String>, Option<CodeQuote>)> {
    static PLACE: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"([\w./@-]+):([0-9]{1,7})\b").expect("the pattern is valid"));
    let roots = cx.confine(base.roots().clone());
    let ledger = Ledger::read(base)?;
    let mut files = files_of(&roots, None);
    let place = match todo.finding.as_ref().and_then(|it| ledger.get(it)).map(|it| &it.place) {
        Some(then) => match files.follow(then, &then.path) {
            None => {
                let mut gone =
                    format!("{} does not have this code now:\n{}\n", then.path, then.quote);
                if todo.status != Status::Complete {
                    let _ =
                        writeln!(gone, "If it is fixed, `cairn todos done {}` closes it.", todo.id);
                }
                return Ok((Some(gone), None));
            }
            now => now,
        },
        None => PLACE.captures_iter(content).find(|it| files.has(&it[1])).and_then(|it| {
            Some(CodeQuote {
                path: it[1].to_owned(),
                line: it[2].parse().ok()?,
                ..CodeQuote::default()
            })
        }),
    };
    let code = place
        .as_ref()
        .map(|it| format!("{}:{}\n{}", it.path, it.line, files.excerpt(it, LINES_AROUND)));
    Ok((code, place))
}
