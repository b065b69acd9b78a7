//! Finds the passages that earlier commits changed, by the lines that they left behind.

use foldhash::HashMap;

use super::{ScoredPassage, commits::CommitMatches};
use crate::history::{Edit, line_key};

/// What a line next to a change counts for, relative to one that the commit added.
const AROUND_WEIGHT: f32 = 0.6;

/// Credits each passage of `text` with the scores of the commits that changed it.
pub(super) fn credit(
    passages: &mut [ScoredPassage],
    text: &str,
    edits: &[&Edit],
    commits: &CommitMatches,
) {
    if edits.is_empty() {
        return;
    }
    // A line that occurs twice tells no place.
    let mut numbers: HashMap<u32, Option<u32>> = HashMap::default();
    for (line, number) in text.lines().zip(1..) {
        if let Some(key) = line_key(line) {
            numbers.entry(key).and_modify(|known| *known = None).or_insert(Some(number));
        }
    }
    for edit in edits {
        let mut touched: HashMap<usize, f32> = HashMap::default();
        for (lines, weight) in [(&edit.patch.around, AROUND_WEIGHT), (&edit.patch.added, 1.0)] {
            for number in lines.iter().filter_map(|key| *numbers.get(key)?) {
                touched
                    .insert(passages.partition_point(|it| it.passage.range.last < number), weight);
            }
        }
        let score = commits.relative(edit.commit).powi(2) / (touched.len() as f32).sqrt();
        for (at, weight) in touched {
            if let Some(passage) = passages.get_mut(at) {
                passage.edits += score * weight;
                passage.best_edit = passage.best_edit.max(score * weight);
            }
        }
    }
}
