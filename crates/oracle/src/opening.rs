//! Discovery's first message. It shows enough code that one reply can often settle the selection.

use std::{collections::HashMap, fmt::Write};

use cairn_context::{Context, Selection, count_tokens, lines_within, with_line_numbers};
use cairn_repo::{Access, LineRange, Lines, Roots, redact, truncate};

const LISTED_DEFINITIONS: usize = 30;
const PASSAGE_TOKENS: usize = 2500;
const MAX_PASSAGE_LINES: u32 = 40;
const MAX_DIFF_TOKENS: usize = 8000;
const MAX_SIGNATURE_BYTES: usize = 160;

/// `room` is what the model can take in all, and `overview` lists the files of `start`.
pub(crate) fn opening(
    roots: &Roots,
    (ranked, start): (&Context, &Selection),
    overview: &str,
    room: usize,
) -> String {
    let task = start_of(&redact(&start.prompt).0, room / 4);
    let mut text = format!("<task>\n{task}\n</task>\n\n");
    if let Some(diff) =
        start.effective_diff().and_then(|it| roots.diff(&it.compare, &it.paths).ok())
    {
        let whole: String = diff.patches.iter().map(|it| it.text.as_str()).collect();
        let _ =
            write!(text, "<diff>\n{}</diff>\n\n", start_of(&whole, MAX_DIFF_TOKENS.min(room / 8)));
    }
    let _ = write!(text, "The selection to start from:\n{overview}");
    if !ranked.definitions.is_empty() {
        text += "\nDefinitions that match the task's words, best first:\n";
        text += &definitions(roots, ranked, PASSAGE_TOKENS.min(room / 8));
    }
    text
}

/// The start of each definition while `tokens` last, and from then on only its first line.
fn definitions(roots: &Roots, ranked: &Context, mut tokens: usize) -> String {
    let mut files = HashMap::new();
    let mut text = String::new();
    for it in ranked.definitions.iter().take(LISTED_DEFINITIONS) {
        let _ = writeln!(text, "{}:{}-{} {}", it.path, it.line, it.end_line, it.name);
        let read = || roots.read(&it.path, Access::Listed).ok();
        let Some(file) = files.entry(&it.path).or_insert_with(read) else { continue };
        let lines = Lines::new(&file.text);
        let last = it.end_line.min(it.line + MAX_PASSAGE_LINES - 1);
        // The file may have become shorter since it was ranked.
        if last > lines.count() {
            continue;
        }
        let passage = with_line_numbers(lines.slice(LineRange { first: it.line, last }), it.line);
        let shown = match tokens.checked_sub(count_tokens(&passage)) {
            Some(left) => {
                tokens = left;
                &passage
            }
            None => truncate(passage.lines().next().unwrap_or_default(), MAX_SIGNATURE_BYTES),
        };
        let _ = writeln!(text, "{}", shown.trim_end());
    }
    text
}

pub(crate) fn start_of(text: &str, tokens: usize) -> String {
    match lines_within(text, tokens) {
        whole if whole.len() == text.len() => text.to_owned(),
        "" => format!("{} [cut for length]", truncate(text, tokens)),
        start => format!("{start}[cut for length]"),
    }
}
