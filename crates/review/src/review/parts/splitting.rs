//! Cuts a file or a diff that no one part can hold.

use cairn_context::count_tokens;
use cairn_operation::contexts::with_slices;
use cairn_repo::{LineRange, Patch};

use super::Piece;

/// Consecutive lines that fit in one part.
struct Chunk {
    text: String,
    tokens: usize,
    /// The number of the first line, in the file as it is now.
    first: u32,
}

impl Piece {
    /// Splits a piece so that each new one fits in `room`, unless it is a single line.
    pub(super) fn split(self, room: usize, is_diff: bool) -> Vec<Self> {
        if self.tokens <= room {
            return vec![self];
        }
        let Patch { path, text } = &self.patch;
        let (header, body) =
            text.split_at(if is_diff { text.find("\n@@").map_or(0, |at| at + 1) } else { 0 });
        let piece = |Chunk { text: own, tokens, first }| {
            let lines = LineRange { first, last: first + own.lines().count() as u32 - 1 };
            let view = (!is_diff).then(|| with_slices(None, text, vec![lines.into()]));
            let is_cut = is_diff && !own.starts_with("@@");
            let resumption =
                if is_cut { format!("@@ from line {first} @@\n") } else { String::new() };
            let patch = Patch { path: path.clone(), text: format!("{header}{resumption}{own}") };
            Self { patch, view, tokens }
        };
        chunks(body, room, is_diff).into_iter().map(piece).collect()
    }
}

fn chunks(text: &str, room: usize, is_diff: bool) -> Vec<Chunk> {
    let mut chunks: Vec<Chunk> = Vec::new();
    let mut number = 1;
    for line in text.split_inclusive('\n') {
        // In a package, each line of a file has its number too.
        let tokens = count_tokens(line) + usize::from(!is_diff);
        match chunks.last_mut().filter(|it| it.tokens + tokens <= room) {
            Some(chunk) => {
                chunk.text += line;
                chunk.tokens += tokens;
            }
            None => chunks.push(Chunk { text: line.to_owned(), tokens, first: number }),
        }
        number = match hunk_of(line) {
            Some((first, _)) if is_diff => first,
            _ => number + u32::from(!is_diff || !line.starts_with(['-', '\\'])),
        };
    }
    chunks
}

/// For a hunk's header, the hunk's first line and its number of lines in the new file.
pub(super) fn hunk_of(line: &str) -> Option<(u32, u32)> {
    let new = line.strip_prefix("@@ ")?.split_once('+')?.1.split(' ').next()?;
    let (first, count) = new.split_once(',').unwrap_or((new, "1"));
    Some((first.parse().ok()?, count.parse().ok()?))
}
