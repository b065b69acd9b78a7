//! From bytes to the text that an editor would show.

use std::{borrow::Cow, fmt::Write};

use crate::encoding::Codec;

/// As many bytes as git looks at to tell binary from text.
pub(crate) const SNIFF_BYTES: usize = 8000;

pub(crate) struct Decoded {
    pub(crate) text: String,
    /// Set where the text may not be what the author wrote.
    pub(crate) doubt: Option<String>,
}

/// Text in any usual encoding, with LF line ends and no byte order mark.
pub fn decode_text(bytes: Vec<u8>) -> String {
    decode(bytes).text
}

/// The longest start of `text` that has at most `bytes` bytes and ends between characters.
pub fn truncate(text: &str, bytes: usize) -> &str {
    &text[..text.floor_char_boundary(bytes)]
}

pub fn is_unsafe_to_show(c: char) -> bool {
    c.is_control() || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// Spells out the control characters other than `keep`, and those that reorder text, so that they
/// can neither steer a terminal nor make a line read as another.
pub fn escape_controls<'a>(text: &'a str, keep: &[char]) -> Cow<'a, str> {
    let is_unsafe = |c: char| is_unsafe_to_show(c) && !keep.contains(&c);
    if !text.contains(is_unsafe) {
        return text.into();
    }
    let mut escaped = String::with_capacity(text.len() + 8);
    for c in text.chars() {
        if is_unsafe(c) {
            let _ = write!(escaped, "{}", c.escape_default());
        } else {
            escaped.push(c);
        }
    }
    escaped.into()
}

pub(crate) fn is_binary(bytes: &[u8]) -> bool {
    let head = &bytes[..bytes.len().min(SNIFF_BYTES)];
    if Codec::wide(head).is_some() {
        return false;
    }
    let is_odd = |byte: &u8| u16::from(matches!(byte, 1..=6 | 14..=26 | 28..=31));
    // A narrow sum lets the compiler look at many bytes at once.
    memchr::memchr(0, head).is_some()
        || head.starts_with(b"%PDF-")
        || usize::from(head.iter().map(is_odd).sum::<u16>()) > 2 + head.len() / 20
}

pub(crate) fn decode(bytes: Vec<u8>) -> Decoded {
    // Nearly every file is valid UTF-8, which needs no copy.
    let bytes = match Codec::wide(&bytes) {
        Some(_) => bytes,
        None => match String::from_utf8(bytes) {
            Ok(text) => return Decoded { text: normalised(text), doubt: None },
            Err(error) => error.into_bytes(),
        },
    };
    let codec = Codec::of(&bytes);
    let ((text, has_bad_bytes), name) = (codec.decode(&bytes), codec.name());
    let doubt = match codec {
        _ if has_bad_bytes => Some(format!("has bytes that are not valid {name}; shown as U+FFFD")),
        Codec::Legacy(_) => Some(format!("has bytes that are not valid UTF-8; read as {name}")),
        _ => None,
    };
    Decoded { text: normalised(text), doubt }
}

/// With LF line ends and no byte order mark. A lone CR ends a line only where no LF does.
pub(crate) fn normalised(mut text: String) -> String {
    if text.starts_with('\u{feff}') {
        text.remove(0);
    }
    if memchr::memchr(b'\r', text.as_bytes()).is_some() {
        let line_end = if text.contains('\n') { "\r\n" } else { "\r" };
        text = text.replace(line_end, "\n");
    }
    text
}
