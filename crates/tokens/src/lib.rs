//! Counts tokens exactly. Internal to Cairn: no public API.
//!
//! Tokenizer libraries build their tables when a program starts, which takes longer than most of
//! Cairn's commands do. Here the build script makes them, so the first count is as quick as any.

mod layout;
mod merging;
mod pieces;
mod tables;

use foldhash::HashMap;

use merging::Merger;

/// The vocabulary that every count is exact for. Other models' counts differ.
pub const TOKENIZER: &str = "o200k_base";
/// How many pieces of one text have their count remembered. Names in code repeat.
const MAX_REMEMBERED: usize = 1 << 14;

/// Special markers such as `<|endoftext|>` count as the ordinary text that they are here.
pub fn count_tokens(text: &str) -> usize {
    let mut merger = Merger::default();
    let mut merged: HashMap<&[u8], usize> = HashMap::default();
    let (mut count, mut start) = (0, 0);
    while start < text.len() {
        let end = pieces::end_of_piece(text, start);
        let piece = &text.as_bytes()[start..end];
        // Every byte is a token.
        if piece.len() == 1 || tables::rank_of(piece).is_some() {
            count += 1;
        } else {
            if merged.len() == MAX_REMEMBERED {
                merged.clear();
            }
            count += *merged.entry(piece).or_insert_with(|| merger.count(piece));
        }
        start = end;
    }
    count
}

/// The longest run of whole lines from the start of `text` that has at most `tokens` tokens, to
/// within a few lines. A short text is not counted: no token is under a byte.
pub fn lines_within(text: &str, tokens: usize) -> &str {
    // Starting here avoids counting all of a huge text. Ordinary code has some four bytes to a
    // token.
    let mut end = text.len().min(tokens.saturating_mul(8));
    loop {
        let prefix = if end == text.len() {
            text
        } else {
            &text[..memchr::memrchr(b'\n', &text.as_bytes()[..end]).map_or(0, |at| at + 1)]
        };
        if prefix.len() <= tokens {
            return prefix;
        }
        let count = count_tokens(prefix);
        if count <= tokens {
            return prefix;
        }
        end = (prefix.len() * tokens / count) * 99 / 100;
    }
}
