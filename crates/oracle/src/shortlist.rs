//! Discovery chooses among the project's written-up solutions, which words alone do poorly.

use std::fmt::Write;

use cairn_context::Selection;
use cairn_operation::{CallContext, Result, knowledge::advisor::lesson_advisor};
use cairn_repo::{Roots, redact, truncate};

const COUNT: usize = 12;
const MAX_PROBLEM_BYTES: usize = 240;
const MAX_CAUSE_BYTES: usize = 160;
const HEADING: &str = "## Solutions";

#[derive(Default)]
pub(crate) struct Shortlist {
    ids: Vec<String>,
    /// The end of discovery's first message. It is empty if there is nothing to choose from.
    pub(crate) text: String,
}

impl Shortlist {
    pub(crate) fn for_task(cx: &CallContext, roots: &Roots, start: &Selection) -> Result<Self> {
        let mut list = Self::default();
        // For a diff, the changed lines choose the solutions.
        if start.effective_diff().is_some() {
            return Ok(list);
        }
        let advisor = lesson_advisor(cx, roots)?;
        let brief = |text: &str, bytes| {
            let line = redact(text).0.split_whitespace().collect::<Vec<_>>().join(" ");
            truncate(&line, bytes).to_owned()
        };
        for (number, lesson) in (1..).zip(advisor.shortlist(&start.prompt, COUNT)) {
            let problem = brief(&lesson.context, MAX_PROBLEM_BYTES);
            let cause =
                if lesson.rationale.is_empty() { &lesson.action } else { &lesson.rationale };
            let _ = writeln!(list.text, "{number}. {problem} — {}", brief(cause, MAX_CAUSE_BYTES));
            list.ids.push(lesson.id.clone());
        }
        if !list.ids.is_empty() {
            list.text = format!("\n{}{}", include_str!("../prompts/shortlist.md"), list.text);
        }
        Ok(list)
    }

    /// Returns the reply without its choice of solutions, and their ids if it has made one.
    pub(crate) fn take_choice(&self, reply: &str) -> (String, Option<Vec<String>>) {
        let Some((before, rest)) = reply.rsplit_once(HEADING).filter(|_| !self.ids.is_empty())
        else {
            return (reply.to_owned(), None);
        };
        let (choice, after) = rest.split_at(rest.find("\n#").unwrap_or(rest.len()));
        let line = choice.lines().find(|it| it.contains(char::is_alphanumeric)).unwrap_or_default();
        let numbers = line.split(|it: char| !it.is_ascii_digit());
        let id =
            |number: &str| self.ids.get(number.parse::<usize>().ok()?.checked_sub(1)?).cloned();
        (format!("{before}{after}"), Some(numbers.filter_map(id).collect()))
    }
}
