//! A Jupyter notebook as the text of its cells, and back.
//!
//! ```text
//! # Notebook in python. …
//!
//! # %% [markdown] cell 1
//! # Some prose
//!
//! # %% cell 2 (1 output not shown)
//! plot(sales)
//! ```
//!
//! The number in a cell's heading ties edited text to the cell that it was, so that the cell keeps
//! its id, its metadata and its outputs. Every byte of the JSON outside a changed source stays.

use std::{fmt::Write, ops::Range};

use serde::Deserialize;
use serde_json::value::RawValue;

use crate::{RepoPath, Version};

const HEADING: &str = "# %%";
const OPENING: &str = "# Notebook in ";
pub(crate) const EMPTY: &str =
    "{\n \"cells\": [],\n \"metadata\": {},\n \"nbformat\": 4,\n \"nbformat_minor\": 5\n}\n";

pub(crate) struct Notebook<'a> {
    json: &'a str,
    language: String,
    /// Where the list of cells is in the JSON.
    list: Range<usize>,
    cells: Vec<Cell<'a>>,
    /// Whether cells must have ids, as they must from format 4.5 on.
    has_ids: bool,
}

struct Cell<'a> {
    json: &'a str,
    kind: String,
    source: &'a RawValue,
    /// The source as it is shown.
    text: String,
    outputs: usize,
}

#[derive(Deserialize)]
struct NotebookJson<'a> {
    #[serde(borrow)]
    cells: &'a RawValue,
    #[serde(default)]
    metadata: serde_json::Value,
    #[serde(default)]
    nbformat_minor: u32,
}

#[derive(Deserialize)]
struct CellJson<'a> {
    cell_type: String,
    #[serde(borrow)]
    source: &'a RawValue,
    #[serde(default)]
    outputs: Vec<&'a RawValue>,
}

#[derive(Deserialize)]
#[serde(untagged)]
enum Source {
    Lines(Vec<String>),
    Whole(String),
}

pub(crate) fn is_notebook(path: &RepoPath) -> bool {
    path.extension().eq_ignore_ascii_case("ipynb")
}

/// The text of a file as a reader is shown it. A notebook that does not parse, such as one with
/// conflict markers, is shown as it is, so that it can be repaired.
pub(crate) fn shown(path: &RepoPath, text: String) -> String {
    let notebook = if is_notebook(path) { Notebook::parse(&text) } else { None };
    notebook.map(|notebook| notebook.text()).unwrap_or(text)
}

impl<'a> Notebook<'a> {
    pub(crate) fn parse(json: &'a str) -> Option<Self> {
        let NotebookJson { cells: list, metadata, nbformat_minor } =
            serde_json::from_str(json).ok()?;
        let cell = |raw: &'a RawValue| {
            let CellJson { cell_type, source, outputs } = serde_json::from_str(raw.get()).ok()?;
            let text = match serde_json::from_str(source.get()).ok()? {
                Source::Lines(lines) => show(&lines.concat(), &cell_type),
                Source::Whole(text) => show(&text, &cell_type),
            };
            Some(Cell { json: raw.get(), kind: cell_type, source, text, outputs: outputs.len() })
        };
        let cells: Vec<&RawValue> = serde_json::from_str(list.get()).ok()?;
        let names = [&metadata["kernelspec"]["language"], &metadata["language_info"]["name"]];
        let language = names.into_iter().find_map(|name| name.as_str()?.split_whitespace().next());
        Some(Self {
            json,
            language: language.unwrap_or("python").to_lowercase(),
            list: range_in(json, list.get()),
            cells: cells.into_iter().map(cell).collect::<Option<_>>()?,
            has_ids: nbformat_minor >= 5,
        })
    }

    pub(crate) fn text(&self) -> String {
        let mut text = format!(
            "{OPENING}{}, shown and edited by cells. A line `{HEADING}` or `{HEADING} [markdown]` starts a new one.\n",
            self.language
        );
        for (cell, number) in self.cells.iter().zip(1..) {
            let kind =
                if cell.kind == "code" { String::new() } else { format!(" [{}]", cell.kind) };
            let outputs = match cell.outputs {
                0 => String::new(),
                1 => " (1 output not shown)".to_owned(),
                count => format!(" ({count} outputs not shown)"),
            };
            let _ = write!(text, "\n{HEADING}{kind} cell {number}{outputs}\n{}", cell.text);
        }
        text
    }

    /// Returns the JSON of this notebook with the cells of `text`, which is an edit of [`Self::text`].
    pub(crate) fn with_text(&self, text: &str) -> String {
        // Jupyter indents by one space. Other tools indent by more, or write one line.
        let list_indent = indent_at(self.json, self.list.start);
        let step = list_indent.strip_prefix('\n').unwrap_or_default();
        let indent = format!("{list_indent}{step}");
        let mut unused: Vec<Option<&Cell>> = self.cells.iter().map(Some).collect();
        let mut cells: Vec<String> = Vec::new();
        for (heading, body) in split(text) {
            let kind =
                ["markdown", "raw"].into_iter().find(|it| heading.contains(&format!("[{it}]")));
            let kind = kind.unwrap_or("code");
            let number = heading.split_once("cell ").and_then(|(_, rest)| {
                rest.split(' ').next()?.parse::<usize>().ok()?.checked_sub(1)
            });
            let old = number.and_then(|at| unused.get_mut(at)?.take_if(|cell| cell.kind == kind));
            let source = || source_json(&unshow(&body, kind), &format!("{indent}{step}"), step);
            cells.push(match old {
                Some(cell) if cell.text == body => cell.json.to_owned(),
                Some(cell) => {
                    let Range { start, end } = range_in(cell.json, cell.source.get());
                    [&cell.json[..start], &source(), &cell.json[end..]].concat()
                }
                None => {
                    let id =
                        Version::of(format!("{}{}{text}", self.json.len(), cells.len()).as_bytes());
                    self.new_cell(kind, id.0 as u32, &source(), &indent, step)
                }
            });
        }
        if cells.iter().eq(self.cells.iter().map(|cell| cell.json)) {
            return self.json.to_owned();
        }
        let list = bracketed("[]", &cells, &list_indent, step);
        [&self.json[..self.list.start], &list, &self.json[self.list.end..]].concat()
    }

    fn new_cell(&self, kind: &str, id: u32, source: &str, indent: &str, step: &str) -> String {
        let fields = [
            (true, format!("\"cell_type\": \"{kind}\"")),
            (kind == "code", "\"execution_count\": null".to_owned()),
            (self.has_ids, format!("\"id\": \"{id:08x}\"")),
            (true, "\"metadata\": {}".to_owned()),
            (kind == "code", "\"outputs\": []".to_owned()),
            (true, format!("\"source\": {source}")),
        ];
        let fields: Vec<String> = fields.into_iter().filter(|it| it.0).map(|it| it.1).collect();
        bracketed("{}", &fields, indent, step)
    }
}

/// Prose is shown as comments, so that the whole text is code. A line that could pass for a heading
/// gets one more `#`.
fn show(source: &str, kind: &str) -> String {
    let mut text = String::new();
    for line in source.trim_end().lines() {
        let line = match line {
            _ if kind == "code" => line.to_owned(),
            "" => "#".to_owned(),
            _ => format!("# {line}"),
        };
        text.extend([if is_like_heading(&line) { "#" } else { "" }, &line, "\n"]);
    }
    text
}

fn unshow(body: &str, kind: &str) -> String {
    let unshown =
        body.lines().map(|line| match if is_like_heading(line) { &line[1..] } else { line } {
            line if kind == "code" => line,
            "#" => "",
            line => line.strip_prefix("# ").unwrap_or(line),
        });
    unshown.collect::<Vec<_>>().join("\n")
}

fn is_like_heading(line: &str) -> bool {
    line.starts_with('#') && line.trim_start_matches('#').starts_with(" %%")
}

/// Each cell's heading and text. Code before the first heading is a cell of its own.
fn split(text: &str) -> Vec<(&str, String)> {
    let text =
        if text.starts_with(OPENING) { text.split_once('\n').unwrap_or_default().1 } else { text };
    let mut cells = vec![("", String::new())];
    for line in text.lines() {
        match cells.last_mut() {
            Some((_, body)) if !line.starts_with(HEADING) => body.extend([line, "\n"]),
            _ => cells.push((line, String::new())),
        }
    }
    for (_, body) in &mut cells {
        body.truncate(body.trim_end().len());
        body.extend((!body.is_empty()).then_some('\n'));
    }
    cells.retain(|(heading, body)| !heading.is_empty() || !body.is_empty());
    cells
}

fn source_json(source: &str, indent: &str, step: &str) -> String {
    let lines = source.split_inclusive('\n').map(|line| serde_json::Value::from(line).to_string());
    bracketed("[]", &lines.collect::<Vec<_>>(), indent, step)
}

/// Lays out a JSON list or object. `indent` starts a line at its own depth.
fn bracketed(brackets: &str, items: &[String], indent: &str, step: &str) -> String {
    if items.is_empty() {
        return brackets.to_owned();
    }
    let (open, close) = brackets.split_at(1);
    format!("{open}{indent}{step}{}{indent}{close}", items.join(&format!(",{indent}{step}")))
}

/// The line end and the indentation before the line that has `offset`. It is empty on the first line.
fn indent_at(json: &str, offset: usize) -> String {
    let Some(start) = json[..offset].rfind('\n') else { return String::new() };
    json[start..].chars().take_while(|c| c.is_whitespace()).collect()
}

/// Where `part`, which was borrowed from `whole`, lies in it.
fn range_in(whole: &str, part: &str) -> Range<usize> {
    let start = part.as_ptr() as usize - whole.as_ptr() as usize;
    start..start + part.len()
}
