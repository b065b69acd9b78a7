//! From bytes to the text that an editor would show.

use std::{borrow::Cow, fmt::Write};

use chardetng::{EncodingDetector, Iso2022JpDetection, Utf8Detection};
use encoding_rs::{Encoding, UTF_8, UTF_16BE, UTF_16LE};

/// As many bytes as git looks at to tell binary from text.
pub(crate) const SNIFF_BYTES: usize = 8000;
const GUESS_BYTES: usize = 32 * 1024;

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

/// Spells out the control characters other than `keep`, so that they cannot steer a terminal.
pub fn escape_controls<'a>(text: &'a str, keep: &[char]) -> Cow<'a, str> {
    let is_unsafe = |c: char| c.is_control() && !keep.contains(&c);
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
    if utf32_reader(head).is_some() || utf16_encoding(head).is_some() {
        return false;
    }
    let is_odd = |byte: &&u8| matches!(byte, 1..=6 | 14..=26 | 28..=31);
    memchr::memchr(0, head).is_some()
        || head.starts_with(b"%PDF-")
        || head.iter().filter(is_odd).count() > 2 + head.len() / 20
}

pub(crate) fn decode(bytes: Vec<u8>) -> Decoded {
    let Decoded { mut text, doubt } = to_unicode(bytes);
    if text.starts_with('\u{feff}') {
        text.remove(0);
    }
    if memchr::memchr(b'\r', text.as_bytes()).is_some() {
        let line_end = if text.contains('\n') { "\r\n" } else { "\r" };
        text = text.replace(line_end, "\n");
    }
    Decoded { text, doubt }
}

fn to_unicode(bytes: Vec<u8>) -> Decoded {
    if let Some(read) = utf32_reader(&bytes) {
        let unit = |four: &[u8; 4]| char::from_u32(read(*four)).unwrap_or('\u{fffd}');
        return Decoded { text: bytes.as_chunks().0.iter().map(unit).collect(), doubt: None };
    }
    if let Some(encoding) = utf16_encoding(&bytes) {
        return decode_as(encoding, &bytes);
    }
    let bytes = match String::from_utf8(bytes) {
        Ok(text) => return Decoded { text, doubt: None },
        Err(error) => error.into_bytes(),
    };
    if is_mostly_utf8(&bytes) {
        return decode_as(UTF_8, &bytes);
    }
    let encoding = guess_encoding(&bytes);
    let Decoded { text, doubt } = decode_as(encoding, &bytes);
    let guess = || format!("has bytes that are not valid UTF-8; read as {}", encoding.name());
    Decoded { text, doubt: doubt.or_else(|| Some(guess())) }
}

fn decode_as(encoding: &'static Encoding, bytes: &[u8]) -> Decoded {
    let (text, malformed) = encoding.decode_without_bom_handling(bytes);
    let doubt = malformed
        .then(|| format!("has bytes that are not valid {}; shown as U+FFFD", encoding.name()));
    Decoded { text: text.into_owned(), doubt }
}

fn utf32_reader(bytes: &[u8]) -> Option<fn([u8; 4]) -> u32> {
    match bytes {
        [0xff, 0xfe, 0, 0, ..] => Some(u32::from_le_bytes),
        [0, 0, 0xfe, 0xff, ..] => Some(u32::from_be_bytes),
        _ => None,
    }
}

/// By its byte order mark, or by an opening of plain ASCII in two-byte units.
fn utf16_encoding(bytes: &[u8]) -> Option<&'static Encoding> {
    if let Some((encoding, _)) = Encoding::for_bom(bytes) {
        return (encoding != UTF_8).then_some(encoding);
    }
    let units = bytes[..bytes.len().min(256)].as_chunks::<2>().0;
    let is_ascii_at = |low: usize| {
        let is_ascii = |unit: &&[u8; 2]| {
            unit[1 - low] == 0 && (unit[low].is_ascii_graphic() || unit[low].is_ascii_whitespace())
        };
        units.len() >= 8
            && !units.contains(&[0, 0])
            && units.iter().filter(is_ascii).count() * 10 >= units.len() * 9
    };
    [(0, UTF_16LE), (1, UTF_16BE)].into_iter().find(|(low, _)| is_ascii_at(*low)).map(|(_, e)| e)
}

/// Legacy encodings seldom form valid UTF-8 by chance, so a majority of it means damaged UTF-8.
fn is_mostly_utf8(bytes: &[u8]) -> bool {
    let (mut valid, mut invalid) = (0, 0);
    for chunk in bytes.utf8_chunks() {
        valid += chunk.valid().bytes().filter(|byte| *byte >= 0xc0).count();
        invalid += usize::from(!chunk.invalid().is_empty());
    }
    valid >= invalid || bytes.starts_with("\u{feff}".as_bytes())
}

fn guess_encoding(bytes: &[u8]) -> &'static Encoding {
    let end = bytes.len().min(Encoding::ascii_valid_up_to(bytes) + GUESS_BYTES);
    let mut detector = EncodingDetector::new(Iso2022JpDetection::Deny);
    detector.feed(&bytes[..end], end == bytes.len());
    detector.guess(None, Utf8Detection::Deny)
}
