//! The `read_file` tool.

use std::{borrow::Cow, fmt};

use cairn_context::{Definitions, with_line_numbers};
use cairn_models::has_image_extension;
use cairn_operation::{
    Authority, CallContext, Caller, Effect, Error, Operation, Result, Tool,
    arguments::{given, suggestion},
    contexts::load_selection,
    images::add_image_file,
    notes::{Notes, some_of},
    results,
    results::{first_page, stored_result},
    seen::note_read,
};
use cairn_repo::{LineRange, Lines, SourceFile, Warning};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::overview::DIFF_PATH;

/// The most names that an error lists.
const MAX_LISTED: usize = 60;

#[derive(Deserialize, JsonSchema)]
pub struct ReadFile {
    /// Relative to the root, or absolute
    path: String,
    /// From 1; negative counts from the end
    start_line: Option<i64>,
    /// How many lines
    #[schemars(range(min = 1))]
    limit: Option<u64>,
    /// Read only this definition, such as total or Cart.total
    symbol: Option<String>,
}

#[derive(Serialize)]
pub struct Page {
    path: String,
    text: String,
    /// `None` if the file is empty.
    lines: Option<LineRange>,
    total_lines: u32,
    /// Fewer lines came than were asked for.
    cut: bool,
    #[serde(flatten)]
    notes: Notes,
    /// A model must cite lines, so its text has their numbers.
    #[serde(skip)]
    is_numbered: bool,
}

impl Tool for ReadFile {
    const DESCRIPTION: &'static str = include_str!("../descriptions/read_file.md");
    const EFFECT: Effect = Effect::ReadOnly;
}

impl Operation for ReadFile {
    const NAME: &'static str = "read_file";
    const AUTHORITY: Authority = Authority::Read;
    type Reply = Page;

    fn run(self, cx: &CallContext) -> Result<Page> {
        if let Some(id) = self.path.strip_prefix(results::PREFIX) {
            return self.page(cx, &self.path, &stored_result(cx, id)?, None);
        }
        let roots = cx.roots()?;
        if self.path == DIFF_PATH {
            let selected =
                load_selection(cx)?.diff.ok_or(Error::bad_call("no diff is selected"))?;
            let patches = roots.diff(&selected.compare, &selected.paths)?.patches;
            let text: String = patches.into_iter().map(|it| it.text).collect();
            return self.page(cx, DIFF_PATH, &text, None);
        }
        let target = roots.locate_file(self.path.as_ref()).map_err(|error| match error {
            cairn_repo::Error::NotOneFile(_) => Error::bad_call(format!(
                "`path` must be one file; get_file_tree lists `{}`",
                self.path
            )),
            other => other.into(),
        })?;
        if target.ranges.len() + usize::from(self.start_line.is_some()) > 1 {
            return Err(Error::bad_call("read one range at a time, with start_line and limit"));
        }
        let is_discovery = matches!(cx.connection.caller, Caller::Discovery { .. });
        if has_image_extension(target.path.name().as_ref()) && !cx.is_user() && !is_discovery {
            let line =
                add_image_file(cx, target.path.as_str(), &roots.readable_place(&target.path)?)?;
            return self
                .page(cx, target.path.as_str(), &line, None)
                .map(|it| Page { is_numbered: false, ..it });
        }
        let file = roots.read(&target.path, target.access)?;
        let of_symbol = given(&self.symbol).map(|name| lines_of(&file, name)).transpose()?;
        let range = of_symbol.as_ref().or(target.ranges.first());
        let mut page = self.page(cx, file.path.as_str(), &file.text, range)?;
        page.notes.warnings.clone_from(&file.warnings);
        if let Err(error) = note_read(cx, &file, page.part()) {
            page.notes
                .warnings
                .push(Warning::general(format!("not added to the selection: {error}")));
        }
        Ok(page)
    }
}

impl ReadFile {
    /// `in_path` is a range that was written as `FILE:A-B`.
    fn page(
        &self,
        cx: &CallContext,
        path: &str,
        text: &str,
        in_path: Option<&LineRange>,
    ) -> Result<Page> {
        let lines = Lines::new(text);
        let total = i64::from(lines.count());
        let first = match self.start_line.or(in_path.map(|range| range.first.into())) {
            Some(from_end @ ..0) => (total + 1).saturating_add(from_end).max(1),
            start => start.unwrap_or(1).max(1),
        };
        if first > total.max(1) {
            return Err(Error::bad_call(format!(
                "{path} ends at line {total}, so start_line cannot be {first}"
            )));
        }
        let last = match self.limit {
            Some(limit) => (first - 1).saturating_add_unsigned(limit),
            None => in_path.map_or(total, |range| range.last.into()),
        };
        let wanted = LineRange { first: first as u32, last: last.max(first).min(total) as u32 };
        // One line that is too long for a page is left for the reply's own cut.
        let is_numbered = !cx.is_user() && path != DIFF_PATH && !path.starts_with(results::PREFIX);
        let mut fitting = Cow::from(first_page(cx, lines.slice(wanted)));
        if is_numbered {
            fitting = first_page(cx, &with_line_numbers(&fitting, wanted.first)).to_owned().into();
        }
        let count = fitting.lines().count().max(1) as u32;
        let shown = LineRange { first: wanted.first, last: wanted.first + count - 1 };
        Ok(Page {
            path: path.to_owned(),
            text: lines.slice(shown).to_owned(),
            lines: (total > 0).then_some(shown),
            total_lines: lines.count(),
            cut: shown.last < wanted.last,
            notes: Notes::default(),
            is_numbered,
        })
    }
}

/// Overloads, and a type with its `impl` blocks, are read together.
fn lines_of(file: &SourceFile, name: &str) -> Result<LineRange> {
    let definitions = Definitions::of(&file.path, &file.text);
    let found = definitions.named(name);
    let (Some(first), Some(last)) = (found.first(), found.last()) else {
        let names: Vec<&str> = definitions.all().iter().map(|it| it.name.as_str()).collect();
        let hint = suggestion(name, "definitions", &names[..names.len().min(MAX_LISTED)]);
        return Err(Error::bad_call(format!("{} does not define {hint}", file.path)));
    };
    if found.iter().any(|it| it.parent != first.parent) {
        let names: Vec<String> = found.iter().map(|it| it.full_name()).collect();
        return Err(Error::bad_call(format!("`{name}` could be {}", some_of(&names))));
    }
    Ok(LineRange { first: first.lines.first, last: last.lines.last.max(first.lines.last) })
}

impl Page {
    /// `None` if the page is the whole file.
    fn part(&self) -> Option<LineRange> {
        self.lines.filter(|lines| *lines != LineRange { first: 1, last: self.total_lines })
    }
}

impl fmt::Display for Page {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let total = self.total_lines;
        let place = match self.part() {
            Some(lines) if self.cut => {
                format!(
                    "[Lines {lines} of {total}: cut for size. Go on with start_line {}.]\n",
                    lines.last + 1
                )
            }
            Some(lines) => format!("[Lines {lines} of {total}]\n"),
            None if total == 0 => return out.write_str("[The file is empty.]\n"),
            None => String::new(),
        };
        match self.lines.filter(|_| self.is_numbered) {
            Some(lines) => out.write_str(&with_line_numbers(&self.text, lines.first))?,
            None => out.write_str(&self.text)?,
        }
        match place + &self.notes.to_string() {
            notes if notes.is_empty() => Ok(()),
            notes if self.text.ends_with('\n') => write!(out, "\n{notes}"),
            notes => write!(out, "\n\n{notes}"),
        }
    }
}
