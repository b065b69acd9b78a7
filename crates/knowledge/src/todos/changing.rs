//! Writes new todos and revises existing ones.

use std::fmt::Write;

use super::{Priority, Status, Todo};
use crate::{
    Edits, Error, Result,
    base::{MAX_NOTE_BYTES, TODOS, WORK_LOG},
    front_matter::FrontMatter,
    markdown::{self, embedded, one_line},
    text::{label, slug},
    todo_id::normalise_id,
};

/// A todo that has no file yet. Its texts are Markdown.
#[derive(Default)]
pub struct NewTodo {
    pub title: String,
    pub priority: Priority,
    pub tags: Vec<String>,
    pub dependencies: Vec<String>,
    pub finding: Option<String>,
    pub problem: String,
    pub findings: String,
    pub solutions: String,
    pub criteria: Vec<String>,
    pub notes: String,
    /// The title of the first entry in the todo's work log.
    pub origin: String,
}

#[derive(Default)]
pub struct Revision<'a> {
    pub status: Option<Status>,
    pub priority: Option<Priority>,
    /// Text to put at the start of the problem statement.
    pub description: Option<&'a str>,
    pub resolution: Option<&'a str>,
    pub is_verified: Option<bool>,
    /// The texts of the checkboxes to tick.
    pub ticks: &'a [String],
    pub action: &'a str,
    pub details: &'a str,
}

impl NewTodo {
    pub fn path(&self, id: &str) -> String {
        format!("{TODOS}/{id}-pending-{}-{}.md", self.priority, slug(&self.title, "todo"))
    }

    pub fn text(&self, id: &str, date: &str) -> Result<String> {
        let Self { title, priority, .. } = self;
        let tags: Vec<String> =
            self.tags.iter().map(|it| label(it)).filter(|it| !it.is_empty()).collect();
        let number = |it: &String| {
            normalise_id(it).ok_or_else(|| Error::Refused(format!("`{it}` is no todo's number")))
        };
        let dependencies = self.dependencies.iter().map(number).collect::<Result<Vec<_>>>()?;
        let mut text = format!(
            "---\nstatus: pending\npriority: {priority}\nissue_id: \"{id}\"\ntags: [{}]\ndependencies: {dependencies:?}\n",
            tags.join(", ")
        );
        if let Some(finding) = &self.finding {
            let _ = writeln!(text, "finding: {finding:?}");
        }
        let _ = writeln!(text, "---\n\n# {}", one_line(title));
        let criteria = self.criteria.iter().map(|it| format!("- [ ] {}\n", one_line(it)));
        for (heading, content) in [
            ("Problem Statement", embedded(&self.problem)),
            ("Findings", embedded(&self.findings)),
            ("Proposed Solutions", embedded(&self.solutions)),
            ("Recommended Action", String::new()),
            ("Acceptance Criteria", criteria.collect()),
            ("Work Log", format!("### {date} - {}", one_line(&self.origin))),
            ("Notes", embedded(&self.notes)),
        ] {
            let _ = writeln!(text, "\n{}", format!("## {heading}\n\n{content}").trim_end());
        }
        if text.len() as u64 > MAX_NOTE_BYTES {
            return Err(Error::Refused(format!("a todo may have {} MiB", MAX_NOTE_BYTES >> 20)));
        }
        Ok(text)
    }
}

impl Edits<'_> {
    /// Returns the todo's new path. Keys and text that Cairn does not know stay as they are.
    pub fn revise_todo(&mut self, todo: &Todo, date: &str, revision: &Revision) -> Result<String> {
        let mut text = markdown::with_ticks(&self.base.read(&todo.path)?, revision.ticks);
        let status = revision.status.unwrap_or(todo.status);
        let priority = revision.priority.or(todo.priority);
        let mut path = todo.path.clone();
        if revision.status.is_some() || revision.priority.is_some() {
            text = FrontMatter::of(&text).with("status", &status.to_string());
            if let Some(priority) = priority {
                text = FrontMatter::of(&text).with("priority", &priority.to_string());
            }
            let parts = [Some(status.to_string()), priority.map(|it| it.to_string())];
            let parts = parts.into_iter().flatten().chain([todo.slug.clone()]);
            let name: Vec<String> = parts.filter(|it| !it.is_empty()).collect();
            path = format!("{TODOS}/{}-{}.md", todo.id, name.join("-"));
        }
        if let Some(is_verified) = revision.is_verified {
            text = FrontMatter::of(&text)
                .with("verification", if is_verified { "passed" } else { "unverified" });
        }
        text = markdown::with_log_entry(&text, date, revision.action, revision.details);
        for (title, paragraph) in
            [("Problem Statement", revision.description), ("Resolution", revision.resolution)]
        {
            if let Some(paragraph) = paragraph {
                text = markdown::with_paragraph(&text, title, &embedded(paragraph));
            }
        }
        self.write_and_move(&todo.path, &text, &path)?;
        Ok(path)
    }

    pub fn remove_todo(&mut self, todo: &Todo) -> Result<()> {
        self.delete(&todo.path)
    }

    /// Appends to the work log. Each event is a todo's id and what has happened to that todo.
    pub fn log(&mut self, time: &str, events: &[(String, String)]) -> Result<()> {
        let line = |(id, event): &(String, String)| format!("{time} todo {id} {}", one_line(event));
        self.append(WORK_LOG, &events.iter().map(line).collect::<Vec<_>>())
    }
}
