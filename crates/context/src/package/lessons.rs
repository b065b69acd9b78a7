//! The lessons that go with a package, within their share of its budget.

use cairn_repo::{Diff, Warning};

use super::{Block, Entry, Format, Mode, markup::Section};
use crate::{Advice, Advisor, Topic, Workspace, count_tokens};

const PERCENT: usize = 8;
/// The most tokens that lessons may take, even with no budget.
const MAX_TOKENS: usize = 3000;
/// A lesson that does not fit leaves room for a shorter one, but the search stops after this many.
const MAX_TOO_LONG: usize = 5;
const PREAMBLE: &str = "Notes from earlier work on this project. Apply those that fit.\n";

#[derive(Clone, Default)]
pub(crate) struct Lessons {
    pub(crate) block: Block,
    pub(crate) ids: Vec<String>,
    pub(crate) warnings: Vec<Warning>,
}

impl Workspace<'_> {
    /// Chooses the lessons for a package. `room` is the most that the package has left.
    pub(crate) fn lessons(
        &self,
        format: Format,
        (task, solutions): (&str, Option<&[String]>),
        shown: (&[Entry], &Diff),
        budget: Option<usize>,
        room: usize,
    ) -> Lessons {
        let Some(advisor) = self.advisor else { return Lessons::default() };
        let (entries, diff) = shown;
        let contents = || entries.iter().filter(|it| it.file.mode != Mode::Codemap);
        let paths =
            contents().map(|it| &it.file.path).chain(diff.patches.iter().map(|it| &it.path));
        let code = contents().map(|it| &it.text).chain(diff.patches.iter().map(|it| &it.text));
        let lines = diff
            .patches
            .iter()
            .flat_map(|it| it.text.split_inclusive('\n').skip_while(|it| !it.starts_with("@@")));
        let topic = Topic {
            task,
            solutions,
            change: &lines.filter(|it| it.starts_with(['+', '-'])).collect::<String>(),
            paths: &paths.map(|it| it.as_str()).collect::<Vec<_>>(),
            code: &code.map(String::as_str).collect::<Vec<_>>(),
        };
        let share = budget.map_or(MAX_TOKENS, |it| it.saturating_mul(PERCENT) / 100);
        Lessons::choose(advisor, &topic, format, share.min(MAX_TOKENS).min(room), &|_| true)
    }
}

/// Chooses lessons for a prompt that has no package. Returns the section's text and the ids in it.
pub fn lessons_within(
    advisor: &dyn Advisor,
    topic: &Topic,
    tokens: usize,
    is_wanted: &dyn Fn(&str) -> bool,
) -> (String, Vec<String>) {
    let Lessons { block, ids, .. } =
        Lessons::choose(advisor, topic, Format::Xml, tokens, is_wanted);
    (block.text, ids)
}

impl Lessons {
    fn choose(
        advisor: &dyn Advisor,
        topic: &Topic,
        format: Format,
        room: usize,
        is_wanted: &dyn Fn(&str) -> bool,
    ) -> Self {
        let section = |lines: &[String]| {
            Block::new(format.prose(Section::Lessons, &format!("{PREAMBLE}{}", lines.concat())))
        };
        let mut lines = Vec::new();
        let mut ids = Vec::new();
        let mut spent = 0;
        let mut too_long = 0;
        let (count, mut warnings) = advisor.advise(topic, &mut |Advice { id, text }| {
            if is_wanted(&id) {
                let line = format!("- [{id}] {text}\n");
                let tokens = count_tokens(&line);
                if spent + tokens > room {
                    too_long += 1;
                } else {
                    spent += tokens;
                    lines.push(line);
                    ids.push(id);
                }
            }
            too_long < MAX_TOO_LONG
        });
        while !lines.is_empty() && section(&lines).tokens > room {
            lines.pop();
        }
        ids.truncate(lines.len());
        if count > ids.len() {
            warnings.push(Warning::general(format!(
                "{} of {count} relevant lessons did not fit their share of the budget; `cairn lessons search` finds them",
                count - ids.len()
            )));
        }
        if ids.is_empty() {
            return Self { warnings, ..Self::default() };
        }
        advisor.note_use(topic.task, &ids);
        Self { block: section(&lines), ids, warnings }
    }
}
