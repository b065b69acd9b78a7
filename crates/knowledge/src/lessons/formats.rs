//! Parses each format of lesson file. Every field is optional.

use std::path::Path;

use cairn_repo::decode_text;
use rusqlite::{Connection, types::ValueRef};
use serde_json::{Map, Value};
use xxhash_rust::xxh3::xxh3_64;

use super::{Format, IndexedLesson, Lesson, joined, solutions};
use crate::{
    base::{MAX_NOTE_BYTES, read_file},
    front_matter::split_list,
    text::{terms, without_whitespace},
};

const MAX_DATABASE_BYTES: u64 = 1 << 30;
/// A shorter id is a counter, and so is unique only within its format.
const MIN_UNIQUE_ID: usize = 8;
const DEFAULT_CATEGORY: &str = "general";
const UNTITLED: &str = "Untitled";

/// A JSON object or a database row, with its keys in lower case.
struct Fields(Map<String, Value>);

/// `name` is the file's path within its format's folder, without the extension.
pub(super) fn read(
    native: &Path,
    file: &str,
    name: &str,
    format: Format,
) -> Result<Vec<IndexedLesson>, String> {
    let index = |(lesson, alias): (Lesson, String)| {
        IndexedLesson::of(Lesson { file: file.to_owned(), format, ..lesson }, &alias)
    };
    let text = || read_file(native, MAX_NOTE_BYTES).map(|it| decode_text(it.unwrap_or_default()));
    let (lesson, alias) = match format {
        Format::Database => {
            let rows = rows(native).map_err(|it| it.to_string())?.into_iter().map(lesson_from_row);
            return Ok(rows.filter(has_words).map(|it| index((it, String::new()))).collect());
        }
        Format::Solution => match solutions::read(name, &text()?) {
            all if all.iter().any(|it| has_words(&it.0)) => {
                let with_document = |(lesson, document)| IndexedLesson {
                    document: Some(document),
                    ..index((lesson, String::new()))
                };
                return Ok(all.into_iter().map(with_document).collect());
            }
            _ => (Lesson::default(), String::new()),
        },
        Format::Learning | Format::Feedback => {
            let fields = Fields::parse(&text()?)?;
            let lesson = fields.lesson();
            let suffix = format!("-{}", lesson.category);
            let id = match name.strip_suffix(&suffix) {
                Some(id) if format == Format::Feedback => id,
                _ => name,
            };
            (Lesson { id: id.to_owned(), ..lesson }, fields.text("id"))
        }
    };
    if !has_words(&lesson) {
        return Err("it has no lesson in it".to_owned());
    }
    Ok(vec![index((lesson, alias))])
}

impl IndexedLesson {
    /// `alias` is the id inside the lesson's file, which may differ from the file's name.
    pub(super) fn of(mut lesson: Lesson, alias: &str) -> Self {
        if lesson.category.is_empty() {
            lesson.category = DEFAULT_CATEGORY.to_owned();
        }
        let Lesson { id, context, action, rationale, tags, symbols, format, .. } = &lesson;
        let labels = [&tags.join(" "), &symbols.join(" ")].map(String::as_str).join(" ");
        let words = without_whitespace(&format!("{context}{action}")).to_lowercase();
        let identity = |id: &str| match format {
            Format::Learning if id.len() < MIN_UNIQUE_ID => format!("learning {id}"),
            Format::Feedback | Format::Database if id.len() < MIN_UNIQUE_ID => {
                format!("feedback {id} {}", lesson.category)
            }
            _ => id.to_owned(),
        };
        let ids = [id.as_str(), alias].into_iter().filter(|it| !it.is_empty());
        // Two files beside each other are two lessons, whatever ids they claim.
        let ids = ids.take(if *format == Format::Learning { 1 } else { 2 }).map(identity);
        Self {
            terms: terms(&format!("{context} {action} {rationale} {labels}")),
            labels: terms(&labels),
            document: None,
            identities: ids.chain([words]).map(|it| xxh3_64(it.as_bytes())).collect(),
            is_in_other_worktree: false,
            duplicates: Vec::new(),
            is_changed: false,
            lesson,
        }
    }
}

fn has_words(lesson: &Lesson) -> bool {
    !lesson.context.is_empty() || !lesson.action.is_empty() || !lesson.rationale.is_empty()
}

impl Fields {
    fn parse(text: &str) -> Result<Self, String> {
        Ok(Self::of(
            serde_json::from_str(text).map_err(|it| format!("it is no JSON object ({it})"))?,
        ))
    }

    fn of(fields: Map<String, Value>) -> Self {
        Self(fields.into_iter().map(|(key, value)| (key.to_lowercase(), value)).collect())
    }

    /// The two JSON formats have no key that means two things, so one reading serves both.
    fn lesson(&self) -> Lesson {
        let first = |keys: &[&str]| {
            keys.iter().map(|it| self.text(it)).find(|it| !it.is_empty()).unwrap_or_default()
        };
        let improvements = self.0.get("codified_improvements").and_then(Value::as_array);
        let improvements = improvements
            .into_iter()
            .flatten()
            .filter_map(|it| Some(Self::of(it.as_object()?.clone())));
        let mut actions = vec![self.text("action")];
        let mut paths = self.list("paths");
        for improvement in improvements {
            actions
                .push(joined([improvement.text("title"), improvement.text("description")], ": "));
            let location = improvement.text("location");
            if is_path(&location) {
                paths.push(location);
            }
        }
        Lesson {
            timestamp: first(&["timestamp", "created_at"]),
            source: self.text("source"),
            context: first(&["context", "feedback_summary", "original_feedback"]),
            action: joined(actions, "\n"),
            rationale: first(&["rationale", "root_cause"]),
            tags: self.list("tags"),
            category: self.text("category"),
            paths,
            symbols: self.list("symbols"),
            code: self.typed("code"),
            repeats: self.typed("repeats"),
            key: self.text("key"),
            stale: self.text("status").eq_ignore_ascii_case("stale"),
            ..Lesson::default()
        }
    }

    fn text(&self, key: &str) -> String {
        self.0.get(key).map(text_of).unwrap_or_default()
    }

    fn list(&self, key: &str) -> Vec<String> {
        match self.0.get(key) {
            Some(Value::Array(all)) => {
                all.iter().map(text_of).filter(|it| !it.is_empty()).collect()
            }
            _ => split_list(&self.text(key)),
        }
    }

    fn typed<T: serde::de::DeserializeOwned + Default>(&self, key: &str) -> T {
        self.0.get(key).and_then(|it| T::deserialize(it).ok()).unwrap_or_default()
    }
}

fn text_of(value: &Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::String(text) => text.trim().to_owned(),
        Value::Array(all) => joined(all.iter().map(text_of), "\n"),
        Value::Object(all) => joined(all.values().map(text_of), "\n"),
        other => other.to_string(),
    }
}

fn is_path(text: &str) -> bool {
    text.contains(['/', '.']) && !text.contains([' ', ':']) && text != "N/A"
}

/// Reads a copy, since even a reader makes files beside a database that has a write-ahead log.
fn rows(native: &Path) -> Result<Vec<Fields>, Box<dyn std::error::Error>> {
    let folder = cairn_repo::TemporaryFolder::new()?;
    for extension in ["db", "db-wal"] {
        if let Some(bytes) = read_file(&native.with_extension(extension), MAX_DATABASE_BYTES)? {
            std::fs::write(folder.path().join("copy").with_extension(extension), bytes)?;
        }
    }
    let database = Connection::open(folder.path().join("copy.db"))?;
    // A view could run for ever.
    database.set_db_config(rusqlite::config::DbConfig::SQLITE_DBCONFIG_ENABLE_VIEW, false)?;
    let mut statement = database.prepare("SELECT * FROM learnings")?;
    let names: Vec<String> = statement.column_names().map(str::to_owned).collect();
    let rows = statement.query_map([], |row| {
        let cell = |(at, name): (usize, &String)| {
            let value = match row.get_ref_unwrap(at) {
                ValueRef::Text(bytes) | ValueRef::Blob(bytes) => {
                    String::from_utf8_lossy(bytes).into()
                }
                ValueRef::Integer(number) => number.into(),
                _ => Value::Null,
            };
            (name.clone(), value)
        };
        Ok(Fields::of(names.iter().enumerate().map(cell).collect()))
    })?;
    Ok(rows.collect::<Result<_, _>>()?)
}

fn lesson_from_row(row: Fields) -> Lesson {
    let inner = Fields::parse(&row.text("metadata")).map(|it| it.lesson()).unwrap_or_default();
    let or_column = |own: String, column: &str| {
        if own.is_empty() { row.text(column) } else { own }
    };
    Lesson {
        id: row.text("id"),
        context: Some(or_column(inner.context, "title"))
            .filter(|it| !it.eq_ignore_ascii_case(UNTITLED))
            .unwrap_or_default(),
        action: or_column(inner.action, "content"),
        category: or_column(inner.category, "category"),
        source: or_column(inner.source, "source"),
        timestamp: or_column(inner.timestamp, "created_at"),
        ..inner
    }
}
