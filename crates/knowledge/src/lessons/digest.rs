//! `AI.md`: the lessons for agents that read files and have no tools of Cairn's.

use std::{cmp::Reverse, collections::BTreeMap, fmt::Write};

use super::{Lesson, Lessons};
use crate::{Edits, Result, markdown::one_line};

const DIGEST: &str = ".knowledge/AI.md";
const START: &str =
    "<!-- cairn:lessons:start (this part is rewritten; write above or below it) -->";
const END: &str = "<!-- cairn:lessons:end -->";
/// Agents read the digest whole, so it must stay short.
const MAX_PER_CATEGORY: usize = 100;

impl Lessons {
    pub(super) fn write_digest(&self, edits: &mut Edits) -> Result<()> {
        let text = edits.base.read_list(DIGEST)?;
        // With a marker missing, there is no telling what Cairn wrote, so all of it stays.
        let around = text
            .rsplit_once(START)
            .and_then(|(before, rest)| Some((before.to_owned(), rest.split_once(END)?.1)));
        let (before, after) = around.unwrap_or_else(|| match text.trim() {
            "" => (String::new(), "\n"),
            _ => (format!("{}\n\n", text.strip_suffix('\n').unwrap_or(&text)), "\n"),
        });
        let digest = self.digest().replace("<!--", "&lt;!--");
        edits.write(DIGEST, &format!("{before}{START}\n{digest}{END}{after}"))
    }

    fn digest(&self) -> String {
        let mut categories: BTreeMap<String, Vec<&Lesson>> = BTreeMap::new();
        for lesson in self.all().filter(|it| !it.stale) {
            categories.entry(one_line(&lesson.category).to_lowercase()).or_default().push(lesson);
        }
        let mut text = "# What this project has learnt\n\n".to_owned();
        for (category, mut lessons) in categories {
            lessons.sort_by_key(|it| (Reverse(it.strength()), Reverse(&it.timestamp), &it.id));
            let _ = writeln!(text, "## {category}\n");
            for lesson in lessons.iter().take(MAX_PER_CATEGORY) {
                let code = [&lesson.paths[..], &lesson.symbols].concat().join(", ");
                let code = if code.is_empty() { code } else { format!("; about {code}") };
                let _ = writeln!(
                    text,
                    "- {} ({})",
                    lesson.advice(),
                    one_line(&format!("{}{code}", lesson.id))
                );
            }
            if let more @ 1.. = lessons.len().saturating_sub(MAX_PER_CATEGORY) {
                let _ = writeln!(text, "- And {more} more, which `cairn lessons search` finds.");
            }
            text.push('\n');
        }
        text
    }
}
