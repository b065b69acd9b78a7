//! Brings the index on disk up to date with the files.

use std::{io, time::SystemTime};

use cairn_repo::{
    Access, Listing, Progress, RepoPath, Roots, SkipReason, Skipped, Stamp, Stamps, batches,
};
use foldhash::HashMap;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64;

use super::{
    Index, IndexedFile, Lengths,
    document::Document,
    segment::{self, Entry, Segment},
};
use crate::{cache::Cache, outlines, role::Role};

const MANIFEST: &str = "manifest";
const SEGMENTS: &str = "segments";
/// How much text goes into one segment, which bounds the memory that indexing takes.
const SEGMENT_BYTES: u64 = 64 << 20;
/// Segments this small are rewritten along with any change.
const TINY_SEGMENT_BYTES: u64 = 256 << 10;

#[derive(Default, Serialize, Deserialize)]
struct Manifest {
    /// How many documents each segment was written with, by its id.
    segments: Vec<(u64, u32)>,
    /// Each file's record, by the hash of its path.
    records: Vec<(u64, Record)>,
}

#[derive(Clone, Serialize, Deserialize)]
struct Record {
    /// The stamp is `None` where it cannot be relied on, so that the file is read again.
    stamp: Option<Stamp>,
    state: State,
}

#[derive(Clone, Serialize, Deserialize)]
enum State {
    Indexed { segment: u64, document: u32, text_hash: u64, lengths: Lengths, role: Role },
    Skipped(SkipReason, Option<String>),
}

struct Refresh<'a> {
    roots: &'a Roots,
    paths: &'a [RepoPath],
    cache: &'a Cache,
    progress: &'a dyn Progress,
    started: SystemTime,
    stamps: Stamps,
    /// The record of each of `paths`.
    records: Vec<Option<Record>>,
    segments: HashMap<u64, (Segment, u32)>,
}

impl Index {
    pub(crate) fn refresh(
        roots: &Roots,
        listing: &Listing,
        cache: &Cache,
        progress: &dyn Progress,
        from_scratch: bool,
    ) -> io::Result<Self> {
        let _lock = cache.lock(|| progress.begin("Waiting for another process to index", 0))?;
        let started = SystemTime::now();
        let paths = &listing.files;
        let (manifest, stamps) = rayon::join(
            || {
                if from_scratch {
                    Manifest::default()
                } else {
                    cache.load(MANIFEST).unwrap_or_default()
                }
            },
            || roots.stamps(listing),
        );
        let open = |(id, documents)| {
            Some((id, (Segment::open(&cache.path(&segment_name(id)))?, documents)))
        };
        let segments: HashMap<_, _> = manifest.segments.into_iter().filter_map(open).collect();
        let mut known: HashMap<u64, Record> = manifest.records.into_iter().collect();
        known.retain(|_, record| record.segment().is_none_or(|id| segments.contains_key(&id)));
        let records = paths.iter().map(|path| known.remove(&xxh3_64(path.as_bytes()))).collect();

        let mut refresh =
            Refresh { roots, paths, cache, progress, started, stamps, records, segments };
        let stale = refresh.stale();
        if !stale.is_empty() || !known.is_empty() {
            refresh.update(stale)?;
        }
        if !known.is_empty() {
            outlines::retain(paths, cache);
        }
        Ok(Self::from_records(paths, refresh.records, refresh.segments))
    }

    fn from_records(
        paths: &[RepoPath],
        records: Vec<Option<Record>>,
        segments: HashMap<u64, (Segment, u32)>,
    ) -> Self {
        let unmapped = |(id, (segment, documents))| (id, (segment, vec![None; documents as usize]));
        let mut segments: HashMap<u64, (Segment, Vec<Option<u32>>)> =
            segments.into_iter().map(unmapped).collect();
        let mut files = Vec::with_capacity(paths.len());
        let mut skipped = Vec::new();
        for (path, record) in paths.iter().zip(records) {
            match record.map(|record| record.state) {
                Some(State::Indexed { segment, document, lengths, role, .. }) => {
                    if let Some((_, ids)) = segments.get_mut(&segment)
                        && let Some(id) = ids.get_mut(document as usize)
                    {
                        *id = Some(files.len() as u32);
                    }
                    files.push(IndexedFile { path: path.clone(), role, lengths });
                }
                Some(State::Skipped(reason, detail)) => {
                    skipped.push(Skipped { path: path.clone(), reason, detail })
                }
                None => {}
            }
        }
        let segments = segments.into_values().collect();
        Self { files, segments, skipped, by_ending: Default::default(), damaged: false.into() }
    }
}

impl Refresh<'_> {
    /// The positions of the files that may have changed.
    fn stale(&self) -> Vec<usize> {
        let is_fresh = |at: usize| {
            self.records[at]
                .as_ref()
                .is_some_and(|record| record.stamp.is_some() && record.stamp == self.stamps[at])
        };
        (0..self.paths.len()).filter(|at| !is_fresh(*at)).collect()
    }

    fn update(&mut self, stale: Vec<usize>) -> io::Result<()> {
        // A picture with a new stamp is no reason to rewrite a segment.
        let was_skipped =
            |at: &usize| self.records[*at].as_ref().is_some_and(|it| it.segment().is_none());
        let (skipped, stale): (Vec<usize>, Vec<usize>) = stale.into_iter().partition(was_skipped);
        let mut changed = self.drop_unchanged(stale);
        changed.extend(self.drop_segments_to_merge(changed.iter().map(|at| self.size(*at)).sum()));
        changed.extend(skipped);
        changed.sort_unstable();
        self.progress.begin("Indexing", changed.len());
        let runs: Vec<_> =
            batches(&changed, usize::MAX, SEGMENT_BYTES, |at| self.size(*at)).collect();
        for batch in &runs {
            self.index_batch(batch)?;
            // Saving after each batch keeps the work of an interrupted first run.
            self.save()?;
        }
        // Stamps may be new, or files gone, with nothing to index.
        if runs.is_empty() { self.save() } else { Ok(()) }
    }

    /// Returns the files whose text has really changed, and drops their records. A checkout or a
    /// `touch` alters only the stamp.
    fn drop_unchanged(&mut self, stale: Vec<usize>) -> Vec<usize> {
        let is_same = |at: &usize| match &self.records[*at] {
            Some(Record { state: State::Indexed { text_hash, .. }, .. }) => {
                let file = self.roots.read_unredacted(&self.paths[*at], Access::Listed);
                file.is_ok_and(|file| xxh3_64(file.text.as_bytes()) == *text_hash)
            }
            _ => false,
        };
        let (same, changed): (Vec<usize>, Vec<usize>) = stale.into_par_iter().partition(is_same);
        for at in same {
            let stamp = self.reliable_stamp(at);
            if let Some(record) = &mut self.records[at] {
                record.stamp = stamp;
            }
        }
        for at in &changed {
            self.records[*at] = None;
        }
        changed
    }

    /// Drops the segments that are mostly outdated, or small compared with the text about to be
    /// indexed, and returns their files. Segments thus grow by doubling, and stay few.
    fn drop_segments_to_merge(&mut self, mut new_bytes: u64) -> Vec<usize> {
        let mut members: HashMap<u64, Vec<usize>> =
            self.segments.keys().map(|id| (*id, Vec::new())).collect();
        for (at, record) in self.records.iter().enumerate() {
            if let Some(id) = record.as_ref().and_then(Record::segment) {
                members.entry(id).or_default().push(at);
            }
        }
        let sized = |(id, files): (u64, Vec<usize>)| {
            (files.iter().map(|at| self.size(*at)).sum(), id, files)
        };
        let mut by_size: Vec<(u64, u64, Vec<usize>)> = members.into_iter().map(sized).collect();
        by_size.sort_unstable();
        let mut freed = Vec::new();
        for (bytes, id, files) in by_size {
            let is_outdated = files.len() * 2 < self.segments[&id].1 as usize;
            let is_small = new_bytes > 0
                && bytes < (2 * new_bytes).clamp(TINY_SEGMENT_BYTES, SEGMENT_BYTES / 2);
            if is_outdated || is_small {
                new_bytes += bytes;
                self.segments.remove(&id);
                freed.extend(files);
            }
        }
        for at in &freed {
            self.records[*at] = None;
        }
        freed
    }

    fn index_batch(&mut self, batch: &[usize]) -> io::Result<()> {
        let analyse = |at: &usize| {
            let file = self.roots.read_unredacted(&self.paths[*at], Access::Listed);
            self.progress.step();
            self.roots.check_cancellation().map_err(io::Error::other)?;
            Ok(file.map(|file| (xxh3_64(file.text.as_bytes()), Document::of(&file))))
        };
        let analysed: Vec<_> =
            batch.par_iter().with_max_len(16).map(analyse).collect::<io::Result<_>>()?;
        let mut entries =
            Vec::with_capacity(analysed.iter().flatten().map(|(_, file)| file.counts.len()).sum());
        // The id is random, so that a manifest can never be paired with another process's segment.
        let segment =
            std::hash::BuildHasher::hash_one(&std::hash::RandomState::new(), self.started);
        let mut document = 0;
        for (at, outcome) in batch.iter().copied().zip(analysed) {
            let mut stamp = self.reliable_stamp(at);
            let state = match outcome {
                Ok((text_hash, Document { counts, lengths })) => {
                    entries.extend(counts.into_iter().map(|(key, count)| Entry {
                        key,
                        document,
                        count,
                    }));
                    document += 1;
                    let role = Role::of(&self.paths[at]);
                    State::Indexed { segment, document: document - 1, text_hash, lengths, role }
                }
                Err(Skipped { reason, detail, .. }) => {
                    if reason == SkipReason::Unreadable {
                        stamp = None;
                    }
                    State::Skipped(reason, detail)
                }
            };
            self.records[at] = Some(Record { stamp, state });
        }
        if document > 0 {
            let name = segment_name(segment);
            self.cache.write(&name, &segment::encode(entries))?;
            let opened = Segment::open(&self.cache.path(&name));
            let opened =
                opened.ok_or_else(|| io::Error::other("a new segment could not be read back"))?;
            self.segments.insert(segment, (opened, document));
        }
        Ok(())
    }

    fn save(&self) -> io::Result<()> {
        let record = |(path, record): (&RepoPath, &Option<Record>)| {
            Some((xxh3_64(path.as_bytes()), record.clone()?))
        };
        let manifest = Manifest {
            segments: self.segments.iter().map(|(id, (_, documents))| (*id, *documents)).collect(),
            records: self.paths.iter().zip(&self.records).filter_map(record).collect(),
        };
        self.cache.store(MANIFEST, &manifest)?;
        let is_current = |name: &str| {
            u64::from_str_radix(name, 16).is_ok_and(|id| self.segments.contains_key(&id))
        };
        self.cache.sweep(SEGMENTS, is_current);
        Ok(())
    }

    fn reliable_stamp(&self, at: usize) -> Option<Stamp> {
        self.stamps[at].filter(|stamp| stamp.is_settled_at(self.started))
    }

    fn size(&self, at: usize) -> u64 {
        self.stamps[at].map_or(0, |stamp| stamp.size.min(SEGMENT_BYTES))
    }
}

impl Record {
    fn segment(&self) -> Option<u64> {
        match self.state {
            State::Indexed { segment, .. } => Some(segment),
            State::Skipped(..) => None,
        }
    }
}

fn segment_name(id: u64) -> String {
    format!("{SEGMENTS}/{id:016x}")
}
