//! What the `todos` tool answers.

use std::{collections::BTreeMap, path::PathBuf};

use cairn_knowledge::{Priority, Status, Todo};
use cairn_operation::TextReply;
use serde::Serialize;

use super::in_work::InWork;

pub type TodosReply = TextReply<TodosData>;

#[derive(Serialize)]
#[serde(untagged)]
pub enum TodosData {
    List(TodoList),
    Rejected { rejected: Vec<RejectedTodo> },
    Shown(Box<ShownTodo>),
    Created { id: String, path: String },
    Decided { decisions: Vec<Decision> },
}

#[derive(Serialize)]
pub struct TodoList {
    pub todos: Vec<Todo>,
    /// These count all todos, whatever the filters are.
    pub counts: BTreeMap<Status, usize>,
    /// By id, the listed todos that a run has taken, or whose work waits for its merge.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub in_work: BTreeMap<String, InWork>,
}

#[derive(Serialize)]
pub struct RejectedTodo {
    pub id: String,
    pub priority: Priority,
    pub title: String,
    pub reason: Option<String>,
}

#[derive(Serialize)]
pub struct ShownTodo {
    pub todo: Todo,
    pub content: String,
    /// The code that the todo is about, as it is now.
    pub code: Option<String>,
    pub place: Option<CodePlace>,
    pub problem: Option<String>,
    pub solutions: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub in_work: Option<InWork>,
    /// The file no longer has the lines that the todo quotes.
    #[serde(skip)]
    pub is_code_gone: bool,
}

#[derive(Serialize)]
pub struct CodePlace {
    pub folder: PathBuf,
    pub path: String,
    pub line: usize,
    pub end_line: usize,
}

#[derive(Serialize)]
pub struct Decision {
    pub id: String,
    pub decision: String,
}
