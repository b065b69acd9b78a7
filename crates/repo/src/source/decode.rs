//! Turns a file's bytes into the text that an editor would show.

use super::encoding::Codec;

/// As many bytes as git looks at to tell binary from text.
pub(crate) const SNIFF_BYTES: usize = 8000;

#[derive(Clone)]
pub(crate) struct Decoded {
    /// The text has LF line ends and no byte order mark.
    pub(crate) text: String,
    pub(crate) codec: Codec,
    /// Whether any invalid bytes became U+FFFD.
    pub(crate) has_bad_bytes: bool,
    /// Whether the file itself has an LF. A lone CR ends a line only in a file that has none.
    pub(crate) has_lf: bool,
}

/// Decodes text in any usual encoding. The result has LF line ends and no byte order mark.
pub fn decode_text(bytes: Vec<u8>) -> String {
    decode(bytes).text
}

/// Detects the encoding and decodes the bytes. Reading, searching and editing all start here, so
/// they agree on what a file says.
pub(crate) fn decode(bytes: Vec<u8>) -> Decoded {
    if let Some(codec) = Codec::detect_wide(&bytes) {
        return Decoded::with_codec(codec, &bytes);
    }
    // Nearly every file is valid UTF-8, which needs no copy.
    match String::from_utf8(bytes) {
        Ok(text) => Decoded::new(text, Codec::Utf8, false),
        Err(error) => Decoded::with_codec(Codec::guess(error.as_bytes()), error.as_bytes()),
    }
}

impl Decoded {
    /// Decodes bytes whose encoding is already known.
    pub(crate) fn with_codec(codec: Codec, bytes: &[u8]) -> Self {
        let (text, has_bad_bytes) = codec.decode(bytes);
        Self::new(text, codec, has_bad_bytes)
    }

    fn new(text: String, codec: Codec, has_bad_bytes: bool) -> Self {
        Self { has_lf: text.contains('\n'), text: normalised(text), codec, has_bad_bytes }
    }

    /// Says why the text may not be what its author wrote, if there is a reason to doubt it.
    pub(super) fn warning(&self) -> Option<String> {
        let name = self.codec.name();
        if self.has_bad_bytes {
            Some(format!("has bytes that are not valid {name}; shown as U+FFFD"))
        } else if let Codec::Legacy(_) = self.codec {
            Some(format!("has bytes that are not valid UTF-8; read as {name}"))
        } else {
            None
        }
    }
}

/// Removes a byte order mark and turns line ends into LF.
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

pub(super) fn is_binary(bytes: &[u8]) -> bool {
    let head = &bytes[..bytes.len().min(SNIFF_BYTES)];
    if Codec::detect_wide(head).is_some() {
        return false;
    }
    let is_control = |byte: &u8| u16::from(matches!(byte, 1..=6 | 14..=26 | 28..=31));
    // A narrow sum lets the compiler look at many bytes at once.
    memchr::memchr(0, head).is_some()
        || usize::from(head.iter().map(is_control).sum::<u16>()) > 2 + head.len() / 20
}
