//! The three-way merge of one file's bytes.

use std::{borrow::Cow, ops::Range};

use similar::{MergeResolution, TextMerge};

use super::Content;
use crate::source::{decode::SNIFF_BYTES, encoding::Codec};

/// What becomes of lines that both sides have changed.
#[derive(Clone, Copy)]
pub enum OnConflict<'a> {
    /// The whole file stays as ours.
    KeepOurs,
    /// Both versions go between markers, with these names for ours and theirs.
    Mark([&'a str; 2]),
    /// Both versions are kept with no markers, as git's `merge=union` asks.
    Join,
}

pub struct MergedContent {
    pub content: Content,
    pub has_conflict: bool,
}

/// Applies the changes from `base` to `theirs` to `ours`. Where one side has deleted a file that
/// the other changed, the changed file is kept.
pub fn merge_contents(
    base: &Content,
    ours: &Content,
    theirs: &Content,
    on_conflict: OnConflict,
) -> MergedContent {
    let whole = |content: &Content, has_conflict| (content.clone(), has_conflict);
    let (mut content, has_conflict) = match (base.bytes(), ours.bytes(), theirs.bytes()) {
        _ if theirs.has_same_data(base) || theirs.has_same_data(ours) => whole(ours, false),
        _ if ours.has_same_data(base) => whole(theirs, false),
        (base, Some(our_bytes), Some(their_bytes)) => {
            match merge_text([base.unwrap_or_default(), our_bytes, their_bytes], on_conflict) {
                Some((bytes, has_conflict)) => (Content::File { bytes, mode: None }, has_conflict),
                None => whole(ours, true),
            }
        }
        _ if *ours == Content::Absent => whole(theirs, true),
        _ => whole(ours, true),
    };
    if let (Content::File { mode, .. }, Content::File { mode: our_mode, .. }) = (&mut content, ours)
    {
        let has_changed = base.bytes().is_some()
            && theirs.bytes().is_some()
            && base.is_executable() != theirs.is_executable();
        *mode =
            if has_changed { with_execute(*our_mode, theirs.is_executable()) } else { *our_mode };
    }
    MergedContent { content, has_conflict }
}

/// Sets or clears the execute bits. Whoever may read a file may run it, as when git checks one out.
pub(crate) fn with_execute(mode: Option<u32>, is_executable: bool) -> Option<u32> {
    match mode {
        Some(mode) if (mode & 0o100 != 0) == is_executable => Some(mode),
        Some(mode) if is_executable => Some(mode | (mode & 0o444) >> 2),
        Some(mode) => Some(mode & !0o111),
        None => is_executable.then_some(0o755),
    }
}

/// Merges base, ours and theirs. Returns the bytes and whether they have a conflict, or `None` if
/// the file must stay as ours.
fn merge_text(sides: [&[u8]; 3], on_conflict: OnConflict) -> Option<(Vec<u8>, bool)> {
    let Some(codec) = Codec::detect_wide(sides[1]) else { return merge_narrow(sides, on_conflict) };
    let decode = |bytes: &[u8]| {
        let (text, is_lossy) = codec.decode(bytes);
        (!is_lossy && (bytes.is_empty() || Codec::detect_wide(bytes) == Some(codec)))
            .then_some(text)
    };
    let texts = [decode(sides[0])?, decode(sides[1])?, decode(sides[2])?];
    let (merged, has_conflict) = merge_narrow(texts.each_ref().map(String::as_bytes), on_conflict)?;
    let mut bytes = Vec::new();
    codec.encode(str::from_utf8(&merged).ok()?, &mut bytes).ok()?;
    Some((bytes, has_conflict))
}

/// Merges text in an ASCII-compatible encoding. The byte order mark and the kind of line end belong
/// to the whole file, and are merged apart from its lines. Otherwise a change of either would
/// conflict with every edit.
fn merge_narrow(sides: [&[u8]; 3], on_conflict: OnConflict) -> Option<(Vec<u8>, bool)> {
    const BOM: &[u8] = "\u{feff}".as_bytes();
    if sides.iter().any(|it| it[..it.len().min(SNIFF_BYTES)].contains(&0)) {
        return None;
    }
    let has_bom = changed_or_ours(sides.map(|it| it.starts_with(BOM)));
    let sides = sides.map(|it| it.strip_prefix(BOM).unwrap_or(it));
    let count = |text: &[u8], end: &str| memchr::memmem::find_iter(text, end).count();
    let ends = sides.map(|it| (count(it, "\r\n"), count(it, "\n")));
    let is_uniform = ends.iter().all(|(crlf, all)| *crlf == 0 || crlf == all);
    let has_crlf = changed_or_ours(ends.map(|(crlf, _)| crlf > 0));
    let plain = sides.map(|it| {
        if is_uniform { Cow::Owned(with_line_end(it, b"\n")) } else { Cow::Borrowed(it) }
    });
    let (mut merged, has_conflict) = merge_lines(plain.each_ref().map(|it| &**it), on_conflict)?;
    if is_uniform && has_crlf {
        merged = with_line_end(&merged, b"\r\n");
    }
    Some(([if has_bom { BOM } else { &[] }, &merged].concat(), has_conflict))
}

fn changed_or_ours([base, ours, theirs]: [bool; 3]) -> bool {
    if ours == base { theirs } else { ours }
}

fn with_line_end(text: &[u8], end: &[u8]) -> Vec<u8> {
    let mut converted = Vec::with_capacity(text.len());
    for line in text.split_inclusive(|byte| *byte == b'\n') {
        // A line may end in CR CR LF, which must come back whole.
        let body = if end == b"\n"
            && let Some(body) = line.strip_suffix(b"\r\n")
        {
            Some(body)
        } else {
            line.strip_suffix(b"\n")
        };
        match body {
            Some(body) => {
                converted.extend(body);
                converted.extend(end);
            }
            None => converted.extend(line),
        }
    }
    converted
}

fn merge_lines(
    [base, ours, theirs]: [&[u8]; 3],
    on_conflict: OnConflict,
) -> Option<(Vec<u8>, bool)> {
    let merge = TextMerge::from_lines(base, ours, theirs);
    let our_lines = |lines: Range<usize>| lines.filter_map(|it| merge.ours_line(it)).collect();
    let their_lines = |lines: Range<usize>| lines.filter_map(|it| merge.theirs_line(it)).collect();
    let mut merged = Vec::new();
    let mut add = |lines: Vec<&[u8]>| {
        if !lines.is_empty() && merged.last().is_some_and(|it| !b"\r\n".contains(it)) {
            merged.push(b'\n');
        }
        merged.extend(lines.concat());
    };
    for region in merge.regions() {
        let (ours, theirs) = (our_lines(region.ours_range()), their_lines(region.theirs_range()));
        match (region.resolution(), on_conflict) {
            (MergeResolution::Theirs, _) => add(theirs),
            (MergeResolution::Conflict, OnConflict::KeepOurs) => return None,
            (MergeResolution::Conflict, OnConflict::Join) => {
                add(ours);
                add(theirs);
            }
            (MergeResolution::Conflict, OnConflict::Mark([our_name, their_name])) => {
                add(vec![b"<<<<<<< ", our_name.as_bytes(), b"\n"]);
                add(ours);
                add(vec![b"=======\n"]);
                add(theirs);
                add(vec![b">>>>>>> ", their_name.as_bytes(), b"\n"]);
            }
            _ => add(ours),
        }
    }
    Some((merged, merge.is_conflicted() && !matches!(on_conflict, OnConflict::Join)))
}
