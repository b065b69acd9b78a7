//! New todos, and changes to those that there are.

use std::{collections::HashSet, fmt::Write};

use super::{Priority, Status, Todo, Todos, normal_id, reading::leading_id};
use crate::{
    Base, Edits, Error, Ledger, Result,
    base::{MAX_NOTE_BYTES, TODOS, entries},
    front::Front,
    markdown::{self, embedded, one_line},
    wording::slug,
};

const WORK_LOG: &str = "todos/.work_log";

/// Its texts are Markdown.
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
    /// For its first entry in the log.
    pub origin: String,
}

#[derive(Default)]
pub struct Revision<'a> {
    pub status: Option<Status>,
    pub priority: Option<Priority>,
    /// It goes before what the problem statement has.
    pub description: Option<&'a str>,
    pub resolution: Option<&'a str>,
    pub is_verified: Option<bool>,
    /// The texts of checkboxes.
    pub ticks: &'a [String],
    pub action: &'a str,
    pub details: &'a str,
}

impl Todos {
    /// Each is higher than any that is in the folder, the ledger, the log or git's history.
    pub fn new_ids(base: &Base, ledger: &Ledger) -> Result<impl Iterator<Item = String> + use<>> {
        let mut names = Vec::new();
        let mut folders = vec![TODOS.to_owned()];
        while let Some(folder) = folders.pop() {
            for entry in entries(base.folder(), &folder) {
                let name = entry.file_name().to_string_lossy().into_owned();
                match entry.file_type().is_ok_and(|it| it.is_dir()) {
                    true => folders.push(format!("{folder}/{name}")),
                    false => names.push(name),
                }
            }
        }
        names.extend(base.roots.names_in_history(TODOS)?);
        names.retain(|it| super::is_named_as_todo(it));
        names.extend(ledger.entries().filter_map(|it| it.todo.clone()));
        let log = base.read_list(WORK_LOG)?;
        let logged = log.lines().filter_map(|it| it.split_once(" todo ")?.1.split(' ').next());
        // A finding without a todo is logged by its hash, which may be all digits.
        let findings: HashSet<&str> = ledger.entries().map(|it| it.id.as_str()).collect();
        names.extend(logged.filter(|it| !findings.contains(it)).map(str::to_owned));
        let numbers = names.iter().filter_map(|it| leading_id(it)?.parse::<u64>().ok());
        let highest = u128::from(numbers.max().unwrap_or(0));
        Ok((highest + 1..).map(|number| format!("{number:03}")))
    }
}

impl NewTodo {
    pub fn path(&self, id: &str) -> String {
        format!("{TODOS}/{id}-pending-{}-{}.md", self.priority, slug(&self.title, "todo"))
    }

    pub fn text(&self, id: &str, date: &str) -> Result<String> {
        let Self { title, priority, .. } = self;
        let tags: Vec<String> = self.tags.iter().map(|it| slug(it, "other")).collect();
        let number = |it: &String| {
            normal_id(it).ok_or_else(|| Error::Refused(format!("`{it}` is no todo's number")))
        };
        let dependencies = self.dependencies.iter().map(number).collect::<Result<Vec<_>>>()?;
        let mut text = format!(
            "---\nstatus: pending\npriority: {priority}\nissue_id: \"{id}\"\ntags: [{}]\ndependencies: {dependencies:?}\n",
            tags.join(", ")
        );
        text.extend(self.finding.iter().map(|it| format!("finding: {it:?}\n")));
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
        match text.len() as u64 > MAX_NOTE_BYTES {
            true => Err(Error::Refused(format!("a todo may have {} MiB", MAX_NOTE_BYTES >> 20))),
            false => Ok(text),
        }
    }
}

impl Edits<'_> {
    /// Gives its new path. Keys and text that Cairn does not know stay as they are.
    pub fn revise_todo(&mut self, todo: &Todo, date: &str, revision: &Revision) -> Result<String> {
        let mut text = markdown::with_ticks(&self.base.read(&todo.path)?, revision.ticks);
        let (status, priority) =
            (revision.status.unwrap_or(todo.status), revision.priority.or(todo.priority));
        let mut path = todo.path.clone();
        if revision.status.is_some() || revision.priority.is_some() {
            text = Front::of(&text).with("status", &status.to_string());
            if let Some(priority) = priority {
                text = Front::of(&text).with("priority", &priority.to_string());
            }
            let parts = [Some(status.to_string()), priority.map(|it| it.to_string())];
            let parts = parts.into_iter().flatten().chain([todo.slug.clone()]);
            let name: Vec<String> = parts.filter(|it| !it.is_empty()).collect();
            path = format!("{TODOS}/{}-{}.md", todo.id, name.join("-"));
        }
        if let Some(is_verified) = revision.is_verified {
            text = Front::of(&text)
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
        self.write_and_move(&todo.path, &text, &path).map(|()| path)
    }

    pub fn remove_todo(&mut self, todo: &Todo) -> Result<()> {
        self.delete(&todo.path)
    }

    /// Each is a todo's id, and what has happened to it.
    pub fn log(&mut self, time: &str, events: &[(String, String)]) -> Result<()> {
        let line = |(id, event): &(String, String)| format!("{time} todo {id} {}", one_line(event));
        self.append(WORK_LOG, &events.iter().map(line).collect::<Vec<_>>())
    }
}
