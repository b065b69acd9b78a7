//! A file's bytes beside the text that a reader is shown, so that a change to the text can be made
//! to the bytes without touching any others.

use std::{
    borrow::Cow,
    ops::Range,
    time::{Duration, Instant},
};

use similar::{Algorithm, DiffTag, capture_diff_slices_deadline};

use super::EditError;
use crate::{
    RepoPath,
    source::decode::{Decoded, decode, normalised},
};

/// After this time the diff is larger than it need be, but still correct.
const DIFF_TIME: Duration = Duration::from_secs(2);

/// A part of the text, and what takes its place.
pub(super) type Splice<'a> = (Range<usize>, Cow<'a, str>);

pub(super) struct Document {
    /// `None` if they are those of the text, as for most files.
    bytes: Option<Vec<u8>>,
    decoded: Decoded,
}

/// The position in the bytes that matches an offset in the text.
#[derive(Clone, Copy)]
struct BytePosition {
    byte: usize,
    /// The line end of the previous line, or else of the first line.
    line_end: Option<&'static str>,
}

impl Document {
    pub(super) fn new(bytes: Vec<u8>) -> Self {
        Self::of(decode(bytes.clone()), bytes)
    }

    fn of(decoded: Decoded, bytes: Vec<u8>) -> Self {
        Self { bytes: (bytes != decoded.text.as_bytes()).then_some(bytes), decoded }
    }

    pub(super) fn bytes(&self) -> &[u8] {
        self.bytes.as_deref().unwrap_or(self.text().as_bytes())
    }

    pub(super) fn text(&self) -> &str {
        &self.decoded.text
    }

    /// Applies `splices`, which are sorted and do not overlap. Text that they leave unchanged keeps
    /// its bytes.
    pub(super) fn spliced(&self, path: &RepoPath, splices: &[Splice]) -> Result<Self, EditError> {
        let Decoded { text, codec, has_bad_bytes, .. } = &self.decoded;
        let mut changes = Vec::new();
        for (range, new) in splices {
            push_differences(text, range.clone(), new, &mut changes);
        }
        let positions =
            self.positions(changes.iter().flat_map(|(range, _)| [range.start, range.end]));
        let mut bytes = Vec::with_capacity(
            self.bytes().len() + changes.iter().map(|it| it.1.len()).sum::<usize>(),
        );
        let mut copied = 0;
        for ((_, new), [start, end]) in changes.iter().zip(positions.as_chunks().0) {
            if *has_bad_bytes && new.contains(char::REPLACEMENT_CHARACTER) {
                return Err(EditError::WouldLoseBytes(path.clone()));
            }
            bytes.extend(&self.bytes()[copied..start.byte.max(copied)]);
            let new = new.replace('\n', start.line_end.unwrap_or("\n"));
            codec.encode(&new, &mut bytes).map_err(|character| EditError::Unencodable {
                path: path.clone(),
                encoding: codec.name(),
                character,
            })?;
            copied = end.byte.max(copied);
        }
        bytes.extend(&self.bytes()[copied..]);
        let edited = Decoded::with_codec(*codec, &bytes);
        // Half a character can join with new bytes beside it, and garble them.
        if *has_bad_bytes && edited.text != normalised(with_changes(text, &changes)) {
            return Err(EditError::WouldLoseBytes(path.clone()));
        }
        Ok(Self::of(edited, bytes))
    }

    /// Maps ascending offsets in the text to positions in the bytes. A CR that the text leaves out
    /// belongs to the LF after it.
    fn positions(&self, offsets: impl Iterator<Item = usize>) -> Vec<BytePosition> {
        let Decoded { text, codec, has_lf, .. } = &self.decoded;
        if self.bytes.is_none() {
            return offsets.map(|byte| BytePosition { byte, line_end: None }).collect();
        }
        let mut offsets = offsets.peekable();
        let mut positions = Vec::<BytePosition>::new();
        let mut here = BytePosition { byte: 0, line_end: None };
        let mut offset = 0;
        let mut was_cr = false;
        codec.each_character(self.bytes(), |character, end| {
            if character == '\u{feff}' && here.byte == 0 {
                here.byte = end;
                return;
            }
            while offsets.next_if(|wanted| *wanted <= offset).is_some() {
                positions.push(here);
            }
            let shown = text[offset..].chars().next().unwrap_or_default();
            let is_lone_cr = character == '\r' && shown == '\n' && !has_lf;
            if character == shown || is_lone_cr {
                if shown == '\n' {
                    let line_end = if is_lone_cr {
                        "\r"
                    } else if was_cr {
                        "\r\n"
                    } else {
                        "\n"
                    };
                    if here.line_end.replace(line_end).is_none() {
                        for position in &mut positions {
                            position.line_end = here.line_end;
                        }
                    }
                }
                offset = (offset + shown.len_utf8()).min(text.len());
                here.byte = end;
            }
            was_cr = character == '\r';
        });
        positions.extend(offsets.map(|_| here));
        positions
    }
}

fn with_changes(text: &str, changes: &[(Range<usize>, &str)]) -> String {
    let mut changed = String::new();
    let mut copied = 0;
    for (range, new) in changes {
        changed.extend([&text[copied..range.start], new]);
        copied = range.end;
    }
    changed + &text[copied..]
}

/// Narrows a splice down to the parts that differ: first by lines, then within each.
fn push_differences<'a>(
    text: &str,
    range: Range<usize>,
    new: &'a str,
    changes: &mut Vec<(Range<usize>, &'a str)>,
) {
    let old = &text[range.clone()];
    let mut push = |from: Range<usize>, to: Range<usize>| {
        let (before, after) = (&old[from.clone()], &new[to]);
        let head = shared_bytes(before.chars(), after.chars());
        let tail = shared_bytes(before[head..].chars().rev(), after[head..].chars().rev());
        if before != after {
            let changed = range.start + from.start + head..range.start + from.end - tail;
            changes.push((changed, &after[head..after.len() - tail]));
        }
    };
    if !old.contains('\n') {
        return push(0..old.len(), 0..new.len());
    }
    let (old_lines, old_starts) = lines(old);
    let (new_lines, new_starts) = lines(new);
    let deadline = Some(Instant::now() + DIFF_TIME);
    for operation in
        capture_diff_slices_deadline(Algorithm::Myers, &old_lines, &new_lines, deadline)
    {
        match operation.as_tag_tuple() {
            (DiffTag::Equal, ..) => {}
            (_, from, to) if from.len() == to.len() => {
                for (from, to) in from.zip(to) {
                    push(
                        old_starts[from]..old_starts[from + 1],
                        new_starts[to]..new_starts[to + 1],
                    );
                }
            }
            (_, from, to) => push(
                old_starts[from.start]..old_starts[from.end],
                new_starts[to.start]..new_starts[to.end],
            ),
        }
    }
}

/// Returns the lines with their ends, and where each starts. The last offset is the end of the
/// text.
fn lines(text: &str) -> (Vec<&str>, Vec<usize>) {
    let lines: Vec<&str> = text.split_inclusive('\n').collect();
    let ends = lines.iter().scan(0, |end, line| {
        *end += line.len();
        Some(*end)
    });
    let starts = [0].into_iter().chain(ends).collect();
    (lines, starts)
}

fn shared_bytes(one: impl Iterator<Item = char>, other: impl Iterator<Item = char>) -> usize {
    one.zip(other).take_while(|(a, b)| a == b).map(|(a, _)| a.len_utf8()).sum()
}
