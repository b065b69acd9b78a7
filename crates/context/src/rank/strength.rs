use serde::Serialize;

use super::{Candidate, Task, files::Matches};
use crate::{sources::Sources, terms::parts};

/// The share of a short task's worth that one passage and its path must have.
const STRONG_SHARE: f32 = 0.65;
/// A longer task has more words that are beside the point, so less of it need be found.
const SHORT_TASK_TERMS: f32 = 6.0;
/// A task may be written in another language than the code's, and still name the code well.
const FOREIGN_WORD_WEIGHT: f32 = 0.1;
/// Words that would fit more files than this by chance alone do not single any out.
const MAX_EQUALLY_LIKELY_FILES: f32 = 50.0;
const JUDGED_FILES: usize = 3;

/// How well the task matched anything at all.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Strength {
    Strong,
    Weak,
    None,
}

impl Strength {
    /// Judges how much of the task the best files contain. Scores cannot tell, since they are
    /// relative and some file always comes first.
    pub(super) fn of(
        ranked: &[Candidate],
        task: &Task,
        matches: &Matches,
        sources: &Sources,
    ) -> Self {
        let (mut worth, mut terms) = (0.0, 0.0);
        for (at, term) in task.terms.iter().enumerate() {
            let weight = if term.word.is_ascii() || matches.is_known[at] {
                1.0
            } else {
                FOREIGN_WORD_WEIGHT
            };
            worth += weight * matches.term_worth[at];
            // A word from late in a report is only part of a term.
            terms += weight * term.weight.min(1.0).sqrt();
        }
        let needed = worth * STRONG_SHARE * (SHORT_TASK_TERMS / terms).min(1.0).sqrt();
        // Common words are all found somewhere, and still point nowhere in particular.
        let rarity: f32 = task
            .terms
            .iter()
            .zip(&matches.term_worth)
            .map(|(term, worth)| worth / term.weight)
            .sum();
        let is_specific =
            rarity >= (sources.index.ids().len() as f32 / MAX_EQUALLY_LIKELY_FILES).ln();
        let is_strong = |file: &Candidate| {
            let found = file.analysis.as_ref().map_or(0.0, |analysis| analysis.best)
                + matches.scores[file.id].path;
            let is_pointed = is_specific || matches.scores[file.id].path > 0.0;
            found >= needed && is_pointed && !task.is_vague
                || file.is_named()
                || defines_compound_name(file, sources)
        };
        match ranked {
            [] => Self::None,
            _ if ranked.iter().take(JUDGED_FILES).any(is_strong) => Self::Strong,
            _ => Self::Weak,
        }
    }
}

/// A task and a file hardly share a name such as `parse_header` by chance, as they may `parse`.
fn defines_compound_name(file: &Candidate, sources: &Sources) -> bool {
    let Some(source) = sources.get(file.id) else { return false };
    let mut named = file
        .passages()
        .iter()
        .filter(|scored| scored.is_named)
        .filter_map(|scored| scored.passage.symbol);
    named.any(|at| parts(&source.outline.symbols[at].name).nth(1).is_some())
}
