//! Byte-pair encoding: the neighbours whose token has the lowest rank are joined, again and again.

use std::{cmp::Reverse, collections::BinaryHeap};

use crate::tables::rank_of;

const NO_TOKEN: u32 = u32::MAX;
/// The pairs of a piece are searched in blocks of this many bytes, so that a long piece takes
/// neither quadratic time nor much memory.
const BLOCK: usize = 32;

/// The buffers for merging, which serve one piece after another.
#[derive(Default)]
pub(crate) struct Merger {
    /// At the first and the last byte of each part, its length.
    lengths: Vec<u8>,
    /// At the first byte of each part, the rank of the token that it makes with the next part.
    ranks: Vec<u32>,
    /// The lowest rank in each block.
    lowest: Vec<u32>,
    /// Blocks with their lowest rank, which may have changed since.
    queue: BinaryHeap<Reverse<(u32, u32)>>,
}

impl Merger {
    /// How many tokens `piece` is made of.
    pub(crate) fn count(&mut self, piece: &[u8]) -> usize {
        self.lengths.clear();
        self.lengths.resize(piece.len(), 1);
        self.ranks.clear();
        self.ranks.extend(piece.windows(2).map(|pair| rank_of(pair).unwrap_or(NO_TOKEN)));
        self.ranks.push(NO_TOKEN);
        self.lowest.clear();
        self.lowest.resize(piece.len().div_ceil(BLOCK), NO_TOKEN);
        for block in 0..self.lowest.len() {
            self.enqueue(block);
        }
        let mut parts = piece.len();
        while let Some(Reverse((rank, block))) = self.queue.pop() {
            let block = block as usize;
            if self.lowest[block] != rank {
                continue;
            }
            self.lowest[block] = NO_TOKEN;
            let offset = self.ranks_in(block).iter().position(|other| *other == rank);
            let start = block * BLOCK + offset.unwrap_or_default();
            let (before, second) = self.join(piece, start);
            parts -= 1;
            for block in before / BLOCK..=second / BLOCK {
                self.enqueue(block);
            }
        }
        parts
    }

    /// Joins the part at `start` with the next. Returns where the first and the last changed rank is.
    fn join(&mut self, piece: &[u8], start: usize) -> (usize, usize) {
        let second = start + usize::from(self.lengths[start]);
        let end = second + usize::from(self.lengths[second]);
        self.lengths[start] = (end - start) as u8;
        self.lengths[end - 1] = (end - start) as u8;
        let rank = |from: usize, to: usize| rank_of(&piece[from..to]).unwrap_or(NO_TOKEN);
        self.ranks[second] = NO_TOKEN;
        self.ranks[start] =
            self.lengths.get(end).map_or(NO_TOKEN, |next| rank(start, end + usize::from(*next)));
        let mut before = start;
        if start > 0 {
            before -= usize::from(self.lengths[start - 1]);
            self.ranks[before] = rank(before, end);
        }
        (before, second)
    }

    fn enqueue(&mut self, block: usize) {
        let lowest = self.ranks_in(block).iter().copied().min().unwrap_or(NO_TOKEN);
        if std::mem::replace(&mut self.lowest[block], lowest) != lowest && lowest != NO_TOKEN {
            self.queue.push(Reverse((lowest, block as u32)));
        }
    }

    fn ranks_in(&self, block: usize) -> &[u32] {
        &self.ranks[block * BLOCK..self.ranks.len().min((block + 1) * BLOCK)]
    }
}
