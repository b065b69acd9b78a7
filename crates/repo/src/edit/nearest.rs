//! Finds the lines that a failed search text was most likely meant to match.

use std::{collections::HashMap, fmt::Write};

use rayon::prelude::*;

use crate::{lookalikes::describe_difference, truncate};

const MAX_LINES_SHOWN: usize = 30;
const MAX_LINE_BYTES: usize = 300;
/// A line that the search text has more often than this says little about where it is.
const MAX_REPEATS: usize = 8;
const MAX_TIES: usize = 100;
const MIN_SIMILARITY: f64 = 0.4;

pub(super) fn describe(text: &str, search: &str) -> String {
    let lines: Vec<&str> = text.lines().collect();
    let wanted: Vec<&str> = search.lines().collect();
    let Some(start) = by_equal_lines(&lines, &wanted).or_else(|| by_similarity(&lines, &wanted))
    else {
        return "Nothing there is like it; read the file again.".to_owned();
    };
    let found = &lines[start..lines.len().min(start + wanted.len())];
    let differs = |at: &usize| found[*at].trim_start() != wanted[*at].trim_start();
    let difference = (0..found.len()).find(differs);
    let unseen = difference.and_then(|at| {
        // A search text may start in the middle of its first line.
        let (found, wanted) = (found[at].trim_ascii(), wanted[at].trim_ascii());
        let opening = wanted.split(|c: char| !c.is_ascii_alphanumeric()).next().unwrap_or_default();
        let start = found.find(opening).filter(|_| at == 0).unwrap_or(0);
        Some((at, describe_difference(&found[start..], wanted)?))
    });
    let mut description = match difference {
        _ if let Some((at, unseen)) = unseen => {
            format!("The nearest text first differs on line {}, and {unseen}", start + at + 1)
        }
        Some(at) if found[at].trim() == wanted[at].trim() => {
            format!(
                "The nearest text differs in the white space at the end of line {}",
                start + at + 1
            )
        }
        Some(at) => format!("The nearest text first differs on line {}", start + at + 1),
        None if found.len() < wanted.len() => "The nearest text ends sooner".to_owned(),
        None => "The nearest text nests its lines differently".to_owned(),
    } + ":";
    let skipped = difference.unwrap_or(0).saturating_sub(MAX_LINES_SHOWN / 2);
    for (at, line) in found.iter().enumerate().skip(skipped).take(MAX_LINES_SHOWN) {
        let cut = if line.len() > MAX_LINE_BYTES { "…" } else { "" };
        let _ =
            write!(description, "\n{}\t{}{cut}", start + at + 1, truncate(line, MAX_LINE_BYTES));
    }
    description
}

/// Finds the likeliest start. Each line that both texts have votes, by its length, for the start
/// that would align it.
fn by_equal_lines(lines: &[&str], wanted: &[&str]) -> Option<usize> {
    let mut offsets: HashMap<&str, Vec<usize>> = HashMap::new();
    for (at, line) in
        wanted.iter().enumerate().filter(|(_, line)| line.contains(char::is_alphanumeric))
    {
        offsets.entry(line.trim()).or_default().push(at);
    }
    let mut votes: HashMap<usize, usize> = HashMap::new();
    for (at, line) in lines.iter().map(|line| line.trim()).enumerate() {
        for offset in offsets.get(line).into_iter().flatten().take(MAX_REPEATS) {
            *votes.entry(at.saturating_sub(*offset)).or_default() += line.len();
        }
    }
    let most = *votes.values().max()?;
    let mut tied: Vec<usize> =
        votes.into_iter().filter(|(_, votes)| *votes == most).map(|(start, _)| start).collect();
    tied.sort_unstable();
    // Where the equal lines do not decide, the others do.
    let similarity = |start: &usize| {
        let pairs = lines[*start..].iter().zip(wanted).take(MAX_LINES_SHOWN);
        pairs
            .map(|(line, wanted)| strsim::sorensen_dice(&comparable(line), &comparable(wanted)))
            .sum::<f64>()
    };
    tied.into_iter().take(MAX_TIES).rev().max_by(|a, b| similarity(a).total_cmp(&similarity(b)))
}

fn by_similarity(lines: &[&str], wanted: &[&str]) -> Option<usize> {
    let (offset, longest) = wanted.iter().enumerate().max_by_key(|(_, line)| line.trim().len())?;
    let longest = comparable(longest);
    let (best, at) = lines
        .par_iter()
        .map(|line| partial_similarity(&comparable(line), &longest))
        .zip(0..lines.len())
        .max_by(|a, b| a.0.total_cmp(&b.0).then(b.1.cmp(&a.1)))?;
    (best >= MIN_SIMILARITY).then(|| at.saturating_sub(offset))
}

/// A search text is often a few words out of a long line, whose other words must not count much.
fn partial_similarity(line: &str, part: &str) -> f64 {
    let of_whole = strsim::sorensen_dice(line, part);
    let share_found = of_whole * (line.len() + part.len()) as f64 / (2 * part.len().max(1)) as f64;
    (of_whole + 2.0 * share_found.min(1.0)) / 3.0
}

fn comparable(line: &str) -> String {
    truncate(line.trim(), MAX_LINE_BYTES).to_lowercase()
}
