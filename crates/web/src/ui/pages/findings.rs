//! Todos, to decide on and to work off, and lessons.

use std::collections::BTreeMap;

use askama::Template;
use cairn_knowledge::{Lesson, Status, Todo, markdown::readable};
use cairn_operation::{Operation, Result, TextReply};
use cairn_repo::{Warning, truncate};
use cairn_review::{
    lessons::{
        LessonOp, ManageLessons,
        reply::{LessonsData, ShownLesson},
    },
    todos::{
        DecideOnTodos, ManageTodos, TodoOp,
        in_work::InWork,
        reply::{CodePlace, RejectedTodo, ShownTodo, TodoList, TodosData},
    },
};

use super::{Sidebar, files::Listing, wrong_reply};
use crate::ui::{controls::Action, render, request::BrowserRequest, text};

const DEFAULT_ROWS: u32 = 50;
const LINES_AROUND: usize = 12;

#[derive(Template)]
#[template(path = "findings.html")]
struct TriagePage<'a> {
    request: &'a BrowserRequest,
    sidebar: &'a Sidebar<'a>,
    warnings: Vec<Warning>,
    pending: &'a [Todo],
    ready_count: usize,
    shown: Option<Box<ShownTodo>>,
    /// The address names a todo that has been rejected or deleted.
    is_gone: bool,
    code: Option<Listing>,
    /// Todos go by their paths here, since two may have the same id.
    current: Option<&'a str>,
    next: Option<&'a str>,
    previous: Option<&'a str>,
}

#[derive(Template)]
#[template(path = "board.html")]
struct BoardPage<'a> {
    request: &'a BrowserRequest,
    sidebar: &'a Sidebar<'a>,
    warnings: Vec<Warning>,
    columns: [(Status, Vec<&'a Todo>); 3],
    in_work: BTreeMap<String, InWork>,
    rejected: Vec<RejectedTodo>,
    /// The most cards that a column shows.
    count: usize,
}

#[derive(Template)]
#[template(path = "lessons.html")]
struct LessonsPage<'a> {
    request: &'a BrowserRequest,
    sidebar: &'a Sidebar<'a>,
    warnings: Vec<Warning>,
    query: Option<&'a str>,
    lessons: Vec<ShownLesson>,
    total: usize,
}

pub(super) fn triage(request: &BrowserRequest, sidebar: &Sidebar) -> Result<String> {
    let (TodoList { todos: mut pending, counts, .. }, warnings) =
        list_todos(request, Some("pending"))?;
    pending.sort_by_key(|it| (it.priority.is_none(), it.priority));
    let path_at = |index: usize| pending.get(index).map(|it| it.path.as_str());
    // A decision renames a todo's file, and Back then comes with the old name.
    let named = request.query.get("todo");
    let by_id = |path: &str| show_todo(request, text::last_name(path).split('-').next()?).ok();
    let mut shown = named.and_then(|path| show_todo(request, path).ok().or_else(|| by_id(path)));
    let is_gone = named.is_some() && shown.is_none();
    if shown.is_none()
        && let Some(first) = path_at(0)
    {
        shown = Some(show_todo(request, first)?);
    }
    let current = shown.as_ref().map(|it| it.todo.path.clone());
    let current = current.as_deref();
    let at = pending.iter().position(|it| Some(&*it.path) == current);
    render(TriagePage {
        request,
        sidebar,
        warnings,
        pending: &pending,
        ready_count: counts.get(&Status::Ready).copied().unwrap_or(0),
        code: shown.as_ref().and_then(|it| code_around(request, it.place.as_ref()?)),
        shown,
        is_gone,
        current,
        next: path_at(at.map_or(0, |it| it + 1)),
        previous: at.and_then(|it| path_at(it.checked_sub(1)?)),
    })
}

pub(super) fn board(request: &BrowserRequest, sidebar: &Sidebar) -> Result<String> {
    let TodosData::Rejected { mut rejected } = run_list(request, Some("rejected"))?.data else {
        return Err(wrong_reply());
    };
    let (TodoList { todos, in_work, .. }, warnings) = list_todos(request, None)?;
    let mut columns = [Status::Pending, Status::Ready, Status::Complete]
        .map(|status| (status, Vec::from_iter(todos.iter().filter(|it| it.status == status))));
    // Of the todos that are done with, the newest come first.
    let [.., (_, complete)] = &mut columns;
    complete.reverse();
    rejected.reverse();
    let count = request.row_count(DEFAULT_ROWS) as usize;
    render(BoardPage { request, sidebar, warnings, columns, in_work, rejected, count })
}

pub(super) fn lessons(request: &BrowserRequest, sidebar: &Sidebar) -> Result<String> {
    let query = request.query.get("q");
    let reply = request.run(ManageLessons {
        op: LessonOp::List,
        query: query.map(str::to_owned),
        limit: Some(request.row_count(DEFAULT_ROWS) as usize),
        ..ManageLessons::default()
    })?;
    let warnings = reply.warnings();
    let LessonsData::List { lessons, total } = reply.data else { return Err(wrong_reply()) };
    render(LessonsPage { request, sidebar, warnings, query, lessons, total })
}

/// The action that decides on one todo.
fn decision(op: &str, todo: &str) -> Action {
    Action::new(DecideOnTodos::NAME).arg("op", op).arg("ids.0", todo)
}

fn run_list(request: &BrowserRequest, status: Option<&str>) -> Result<TextReply<TodosData>> {
    request.run(ManageTodos { status: status.map(str::to_owned), ..ManageTodos::default() })
}

fn list_todos(request: &BrowserRequest, status: Option<&str>) -> Result<(TodoList, Vec<Warning>)> {
    let reply = run_list(request, status)?;
    let warnings = reply.warnings();
    let TodosData::List(list) = reply.data else { return Err(wrong_reply()) };
    Ok((list, warnings))
}

fn show_todo(request: &BrowserRequest, path: &str) -> Result<Box<ShownTodo>> {
    let show = ManageTodos { op: TodoOp::Show, ids: vec![path.to_owned()], ..Default::default() };
    let TodosData::Shown(shown) = request.run(show)?.data else { return Err(wrong_reply()) };
    Ok(shown)
}

/// `None` if the file cannot be read, or no longer has those lines.
fn code_around(request: &BrowserRequest, place: &CodePlace) -> Option<Listing> {
    let (first, last) = (place.line, place.end_line.max(place.line));
    let shown = first.saturating_sub(LINES_AROUND)..=last.saturating_add(LINES_AROUND);
    let is_marked = |line| (first..=last).contains(&line);
    let listing = Listing::read(&request.in_folder(&place.folder), &place.path, shown, is_marked);
    listing.ok().filter(|it| !it.lines.is_empty())
}

/// A lesson's category and tags, each once.
fn labels_of(lesson: &Lesson) -> Vec<&str> {
    let mut labels = Vec::<&str>::new();
    for label in [&lesson.category].into_iter().chain(&lesson.tags) {
        if !label.is_empty() && !labels.iter().any(|it| it.eq_ignore_ascii_case(label)) {
            labels.push(label);
        }
    }
    labels
}

fn date_of(lesson: &Lesson) -> &str {
    truncate(&lesson.timestamp, "2000-01-01".len())
}
