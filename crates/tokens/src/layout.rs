//! The layout of the tables, which the build script writes and the library reads.
//!
//! All numbers are little-endian `u32`s.
//!
//! - `tokens` has the bytes of all tokens, in the order of their ranks.
//! - `starts` has where each token starts in `tokens`, and where the last one ends.
//! - `slots` is a hash table with linear probing. A slot has a token's rank and a few bits of its
//!   hash, which settle most misses without a look at `tokens`.
//! - `classes` has the classes of each character below `CLASSIFIED_BY_TABLE`, as one byte each.
//! - `ranges` has each later character at which the classes change, shifted left by 8, and those classes.

pub(crate) const SLOTS: usize = 1 << SLOT_BITS;
pub(crate) const EMPTY_SLOT: u32 = u32::MAX;
pub(crate) const RANK_MASK: u32 = (1 << 18) - 1;
const SLOT_BITS: u32 = 19;

pub(crate) const CLASSIFIED_BY_TABLE: usize = 0x800;
/// May stand in the part of a word that comes before its lower-case letters.
pub(crate) const UPPER: u8 = 1;
/// May stand in the lower-case part of a word. Letters without a case, and marks, are both.
pub(crate) const LOWER: u8 = 2;
pub(crate) const LETTER: u8 = 4;
pub(crate) const NUMBER: u8 = 8;
pub(crate) const SPACE: u8 = 16;
pub(crate) const LINE_END: u8 = 32;

/// Returns the first slot to look in for a token, and the bits that its slot has beside the rank.
#[inline]
pub(crate) fn hash(token: &[u8]) -> (usize, u32) {
    let (start, end) = if let (Some(start), Some(end)) = (token.first_chunk(), token.last_chunk()) {
        (u64::from_le_bytes(*start), u64::from_le_bytes(*end))
    } else if let (Some(start), Some(end)) = (token.first_chunk(), token.last_chunk()) {
        (u32::from_le_bytes(*start).into(), u32::from_le_bytes(*end).into())
    } else {
        (token.iter().fold(0, |all, byte| all << 8 | u64::from(*byte)), 0)
    };
    let end = end.wrapping_add(token.len() as u64) ^ 0xa076_1d64_78bd_642f;
    let product = u128::from(start ^ 0x9e37_79b9_7f4a_7c15) * u128::from(end);
    let hash = (product as u64 ^ (product >> 64) as u64).wrapping_mul(0xe703_7ed1_a0b4_28db);
    ((hash >> (64 - SLOT_BITS)) as usize, hash as u32 & !RANK_MASK)
}
