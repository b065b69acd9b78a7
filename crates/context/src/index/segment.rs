//! A file of postings, as a hash table on disk.
//!
//! ```text
//! bucket*  table  table length (u32)
//! bucket = (key's low 32 bits, byte length, (document delta, count)*)*  checksum
//! table  = offset (u32) of each bucket and of the end  checksum
//! ```
//!
//! A key's high bits choose its bucket, so a look-up is one read, and checks only what it reads.

use std::{
    fs::File,
    io::{Read, Seek, SeekFrom},
    path::Path,
    sync::Mutex,
};

use rayon::prelude::*;

use crate::cache::{append_checksum, verify_checksum};

const KEYS_PER_BUCKET: usize = 32;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Entry {
    pub(super) key: u64,
    pub(super) document: u32,
    pub(super) count: u32,
}

pub(super) struct Segment {
    file: Mutex<File>,
    offsets: Vec<u32>,
}

pub(super) fn encode(mut entries: Vec<Entry>) -> Vec<u8> {
    entries.par_sort_unstable();
    let by_key = || entries.chunk_by(|a, b| a.key == b.key);
    let buckets = by_key().count() / KEYS_PER_BUCKET + 1;
    let mut keys = by_key().peekable();
    let mut bytes = Vec::new();
    let mut table = Vec::new();
    let mut postings = Vec::new();
    for bucket in 0..buckets {
        let start = bytes.len();
        table.extend((start as u32).to_le_bytes());
        while let Some(entries) =
            keys.next_if(|entries| bucket_of(entries[0].key, buckets) == bucket)
        {
            let mut previous = 0;
            for entry in entries {
                write_varint(&mut postings, entry.document - previous);
                write_varint(&mut postings, entry.count);
                previous = entry.document;
            }
            bytes.extend((entries[0].key as u32).to_le_bytes());
            write_varint(&mut bytes, postings.len() as u32);
            bytes.append(&mut postings);
        }
        append_checksum(&mut bytes, start);
    }
    table.extend((bytes.len() as u32).to_le_bytes());
    append_checksum(&mut table, 0);
    bytes.extend(&table);
    bytes.extend((table.len() as u32).to_le_bytes());
    bytes
}

impl Segment {
    /// Opens a segment. Returns `None` if the file is missing or damaged.
    pub(super) fn open(path: &Path) -> Option<Self> {
        let mut file = File::open(path).ok()?;
        let end = file.metadata().ok()?.len().checked_sub(4)?;
        let length = u32::from_le_bytes(read_at(&mut file, end, 4)?.try_into().ok()?);
        let table = read_at(&mut file, end.checked_sub(length.into())?, length)?;
        let offsets: Vec<u32> = verify_checksum(&table)?
            .as_chunks()
            .0
            .iter()
            .copied()
            .map(u32::from_le_bytes)
            .collect();
        (offsets.len() > 1).then(|| Self { file: Mutex::new(file), offsets })
    }

    /// Calls `found` with each document that has `key`, and how often it occurs there. Returns
    /// `None` if the segment is damaged.
    pub(super) fn read(&self, key: u64, mut found: impl FnMut(usize, u32)) -> Option<()> {
        let bucket = bucket_of(key, self.offsets.len() - 1);
        let (start, end) = (self.offsets[bucket], self.offsets[bucket + 1]);
        let checksummed = read_at(&mut *self.file.lock().ok()?, start.into(), end - start)?;
        let mut rest = verify_checksum(&checksummed)?;
        while let Some((low_bits, after)) = rest.split_first_chunk() {
            rest = after;
            let length = read_varint(&mut rest)?;
            let mut postings = rest.split_off(..length as usize)?;
            if u32::from_le_bytes(*low_bits) == key as u32 {
                let mut document = 0;
                while !postings.is_empty() {
                    document += read_varint(&mut postings)? as usize;
                    found(document, read_varint(&mut postings)?);
                }
                break;
            }
        }
        Some(())
    }
}

/// The bucket rises with the key, so that sorted keys fill the buckets in order.
fn bucket_of(key: u64, buckets: usize) -> usize {
    (((key >> 32) * buckets as u64) >> 32) as usize
}

fn read_at(file: &mut File, offset: u64, length: u32) -> Option<Vec<u8>> {
    let mut bytes = vec![0; length as usize];
    file.seek(SeekFrom::Start(offset)).and_then(|_| file.read_exact(&mut bytes)).ok()?;
    Some(bytes)
}

/// Writes a LEB128 number: seven bits to a byte, lowest first.
fn write_varint(bytes: &mut Vec<u8>, mut number: u32) {
    while number >= 0x80 {
        bytes.push(number as u8 | 0x80);
        number >>= 7;
    }
    bytes.push(number as u8);
}

fn read_varint(bytes: &mut &[u8]) -> Option<u32> {
    let mut number = 0;
    for shift in (0..32).step_by(7) {
        let byte = *bytes.split_off_first()?;
        number |= u32::from(byte & 0x7f) << shift;
        if byte < 0x80 {
            return Some(number);
        }
    }
    None
}
