//! The `read_file` tool.

use std::fmt;

use cairn_operation::{
    Authority, CallContext, Effect, Error, Operation, Result, Tool,
    notes::Notes,
    results,
    results::{first_page, stored_result},
    seen::note_read,
};
use cairn_repo::{LineRange, Lines, Warning};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Deserialize, JsonSchema)]
pub struct ReadFile {
    /// Relative to the root, or absolute
    path: String,
    /// From 1; negative counts from the end
    start_line: Option<i64>,
    /// How many lines
    #[schemars(range(min = 1))]
    limit: Option<u64>,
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
        let file = roots.read(&target.path, target.access)?;
        let mut page = self.page(cx, file.path.as_str(), &file.text, target.ranges.first())?;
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
        let count = first_page(cx, lines.slice(wanted)).lines().count().max(1) as u32;
        let shown = LineRange { first: wanted.first, last: wanted.first + count - 1 };
        Ok(Page {
            path: path.to_owned(),
            text: lines.slice(shown).to_owned(),
            lines: (total > 0).then_some(shown),
            total_lines: lines.count(),
            cut: shown.last < wanted.last,
            notes: Notes::default(),
        })
    }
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
        out.write_str(&self.text)?;
        match place + &self.notes.to_string() {
            notes if notes.is_empty() => Ok(()),
            notes if self.text.ends_with('\n') => write!(out, "\n{notes}"),
            notes => write!(out, "\n\n{notes}"),
        }
    }
}
