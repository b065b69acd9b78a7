//! Look-ups in the tables that are part of the program.

use crate::layout::{CLASSIFIED_BY_TABLE, EMPTY_SLOT, RANK_MASK, SLOTS, hash};

macro_rules! table {
    ($name:literal) => {
        include_bytes!(concat!(env!("OUT_DIR"), "/", $name))
    };
}

static TOKENS: &[u8] = table!("tokens");
static STARTS: &[[u8; 4]] = table!("starts").as_chunks().0;
static SLOT_TABLE: &[[u8; 4]] = table!("slots").as_chunks().0;
static CLASSES: &[u8; CLASSIFIED_BY_TABLE] = table!("classes");
static RANGES: &[[u8; 4]] = table!("ranges").as_chunks().0;

/// The rank of the token that has these bytes, if there is one.
#[inline]
pub(crate) fn rank_of(bytes: &[u8]) -> Option<u32> {
    let (mut at, tag) = hash(bytes);
    loop {
        let slot = u32::from_le_bytes(SLOT_TABLE[at]);
        if slot == EMPTY_SLOT {
            return None;
        }
        let rank = slot & RANK_MASK;
        let start = |rank: u32| u32::from_le_bytes(STARTS[rank as usize]) as usize;
        // Tokens are too short for a call of `memcmp` to pay.
        if slot & !RANK_MASK == tag && TOKENS[start(rank)..start(rank + 1)].iter().eq(bytes) {
            return Some(rank);
        }
        at = (at + 1) % SLOTS;
    }
}

#[inline]
pub(crate) fn classes_of(character: char) -> u8 {
    CLASSES.get(character as usize).copied().unwrap_or_else(|| {
        let is_started = |range: &[u8; 4]| u32::from_le_bytes(*range) >> 8 <= character as u32;
        RANGES[RANGES.partition_point(is_started) - 1][0]
    })
}
