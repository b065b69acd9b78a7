//! Detects an encoding, and converts between its bytes and characters.

use chardetng::{EncodingDetector, Iso2022JpDetection, Utf8Detection};
use encoding_rs::{Encoding, UTF_8, UTF_16BE, UTF_16LE};

const GUESS_BYTES: usize = 32 * 1024;

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Codec {
    Utf8,
    Utf16(ByteOrder),
    Utf32(ByteOrder),
    /// An encoding such as Latin-1 or Shift-JIS, which can only be guessed.
    Legacy(&'static Encoding),
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum ByteOrder {
    Little,
    Big,
}

impl Codec {
    /// Guesses the encoding of bytes that are not UTF-16, UTF-32 or valid UTF-8.
    pub(super) fn guess(bytes: &[u8]) -> Self {
        if is_mostly_utf8(bytes) {
            return Self::Utf8;
        }
        let end = bytes.len().min(Encoding::ascii_valid_up_to(bytes) + GUESS_BYTES);
        let mut detector = EncodingDetector::new(Iso2022JpDetection::Deny);
        detector.feed(&bytes[..end], end == bytes.len());
        Self::Legacy(detector.guess(None, Utf8Detection::Deny))
    }

    /// Detects UTF-16 or UTF-32 by a byte order mark, or UTF-16 by ASCII text in two-byte units.
    pub(crate) fn detect_wide(bytes: &[u8]) -> Option<Self> {
        match bytes {
            [0xff, 0xfe, 0, 0, ..] => return Some(Self::Utf32(ByteOrder::Little)),
            [0, 0, 0xfe, 0xff, ..] => return Some(Self::Utf32(ByteOrder::Big)),
            [0xff, 0xfe, ..] => return Some(Self::Utf16(ByteOrder::Little)),
            [0xfe, 0xff, ..] => return Some(Self::Utf16(ByteOrder::Big)),
            [0xef, 0xbb, 0xbf, ..] => return None,
            _ => {}
        }
        let units = bytes[..bytes.len().min(256)].as_chunks::<2>().0;
        memchr::memchr(0, units.as_flattened())?;
        let is_ascii_in = |order: &ByteOrder| {
            let is_ascii = |unit: &&[u8; 2]| {
                let [low, high] = order.arrange(**unit);
                high == 0 && (low.is_ascii_graphic() || low.is_ascii_whitespace())
            };
            units.len() >= 8
                && !units.contains(&[0, 0])
                && units.iter().filter(is_ascii).count() * 10 >= units.len() * 9
        };
        [ByteOrder::Little, ByteOrder::Big].into_iter().find(is_ascii_in).map(Self::Utf16)
    }

    pub(crate) fn name(self) -> &'static str {
        self.standard().map_or("UTF-32", Encoding::name)
    }

    /// Returns the text, with any byte order mark, and whether bad bytes became U+FFFD.
    pub(crate) fn decode(self, bytes: &[u8]) -> (String, bool) {
        let Some(encoding) = self.standard() else {
            let mut text = String::new();
            self.each_character(bytes, |character, _| text.push(character));
            let mut encoded = Vec::new();
            let is_intact = self.encode(&text, &mut encoded).is_ok() && encoded == bytes;
            return (text, !is_intact);
        };
        let (text, is_malformed) = encoding.decode_without_bom_handling(bytes);
        (text.into_owned(), is_malformed)
    }

    /// Visits the characters that [`Self::decode`] returns, each with the offset at which its bytes
    /// end.
    pub(crate) fn each_character(self, bytes: &[u8], mut visit: impl FnMut(char, usize)) {
        let mut end = 0;
        let mut next = |character: Option<char>, width: usize| {
            end += width;
            visit(character.unwrap_or(char::REPLACEMENT_CHARACTER), end);
        };
        match self {
            Self::Utf8 => {
                for chunk in bytes.utf8_chunks() {
                    for character in chunk.valid().chars() {
                        next(Some(character), character.len_utf8());
                    }
                    if !chunk.invalid().is_empty() {
                        next(None, chunk.invalid().len());
                    }
                }
            }
            Self::Utf16(order) => {
                let (units, rest) = bytes.as_chunks();
                let units = units.iter().map(|unit| u16::from_le_bytes(order.arrange(*unit)));
                for character in char::decode_utf16(units).map(Result::ok) {
                    next(character, 2 * character.map_or(1, char::len_utf16));
                }
                if !rest.is_empty() {
                    next(None, rest.len());
                }
            }
            Self::Utf32(order) => {
                let (units, rest) = bytes.as_chunks();
                for unit in units {
                    next(char::from_u32(u32::from_le_bytes(order.arrange(*unit))), 4);
                }
                if !rest.is_empty() {
                    next(None, rest.len());
                }
            }
            Self::Legacy(encoding) => {
                let mut decoder = encoding.new_decoder_without_bom_handling();
                let mut output = String::with_capacity(32);
                for end in 1..=bytes.len() {
                    output.clear();
                    let _ = decoder.decode_to_string(
                        &bytes[end - 1..end],
                        &mut output,
                        end == bytes.len(),
                    );
                    // A bad sequence shows only at the next byte, which is then a character too.
                    let count = output.chars().count();
                    for (at, character) in output.chars().enumerate() {
                        visit(character, end.saturating_sub(count - 1 - at));
                    }
                }
            }
        }
    }

    /// Appends the encoded `text` to `bytes`. Fails with the first character that the encoding
    /// lacks.
    pub(crate) fn encode(self, text: &str, bytes: &mut Vec<u8>) -> Result<(), char> {
        match self {
            Self::Utf8 => bytes.extend(text.as_bytes()),
            Self::Utf16(order) => {
                bytes
                    .extend(text.encode_utf16().flat_map(|unit| order.arrange(unit.to_le_bytes())));
            }
            Self::Utf32(order) => {
                bytes.extend(
                    text.chars()
                        .flat_map(|character| order.arrange(u32::from(character).to_le_bytes())),
                );
            }
            Self::Legacy(encoding) => {
                let (encoded, _, is_lossy) = encoding.encode(text);
                let is_lacking =
                    |character: &char| encoding.encode(character.encode_utf8(&mut [0; 4])).2;
                if is_lossy && let Some(lacking) = text.chars().find(is_lacking) {
                    return Err(lacking);
                }
                bytes.extend(encoded.iter());
            }
        }
        Ok(())
    }

    fn standard(self) -> Option<&'static Encoding> {
        match self {
            Self::Utf8 => Some(UTF_8),
            Self::Utf16(ByteOrder::Little) => Some(UTF_16LE),
            Self::Utf16(ByteOrder::Big) => Some(UTF_16BE),
            Self::Utf32(_) => None,
            Self::Legacy(encoding) => Some(encoding),
        }
    }
}

impl ByteOrder {
    /// Converts a code unit from this byte order to little-endian, or back.
    fn arrange<const N: usize>(self, mut unit: [u8; N]) -> [u8; N] {
        if self == Self::Big {
            unit.reverse();
        }
        unit
    }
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
