//! All of a folder's lessons, read through a cache that is safe to lose.

use std::{
    fs::{self, DirEntry},
    io::Write,
    path::{Path, PathBuf},
    time::SystemTime,
};

use cairn_repo::Stamp;
use foldhash::HashMap;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

use super::{Card, Format, formats};
use crate::base::{KNOWLEDGE, entries, without_extension};

pub(super) const LEARNINGS: &str = ".knowledge/learnings";
const SOLUTIONS: &str = "docs/solutions";
/// All that lessons and the ledger are read from.
pub const LESSON_FOLDERS: [&str; 2] = [KNOWLEDGE, SOLUTIONS];
const DATABASE: &str = "knowledge.db";
/// It goes up with each change to how files are read.
const CACHE_VERSION: u64 = 1;

struct Source {
    entry: DirEntry,
    file: String,
    name: String,
    format: Format,
}

#[derive(Serialize, Deserialize)]
struct Shelved {
    file: String,
    /// `None` if the file could change and keep it.
    stamp: Option<Stamp>,
    cards: Result<Vec<Card>, String>,
}

/// With warnings.
pub(super) fn read(folder: &Path, caches: Option<&Path>) -> (Vec<Card>, Vec<String>) {
    let cache = caches.map(|it| cache_file(it, folder));
    let (sources, cached) = match sources(folder) {
        none if none.is_empty() => return Default::default(),
        sources => {
            let (stamps, cached) =
                rayon::join(|| stamps(&sources), || cache.as_deref().and_then(load));
            (sources.into_iter().zip(stamps), cached.unwrap_or_default())
        }
    };
    let mut cached: HashMap<String, Shelved> =
        cached.into_iter().map(|it| (it.file.clone(), it)).collect();
    let (mut shelf, mut unread) = (Vec::new(), Vec::new());
    for (source, stamp) in sources {
        match cached.remove(&source.file).filter(|it| it.stamp == stamp && stamp.is_some()) {
            Some(known) => shelf.push(known),
            None => unread.push((source, stamp)),
        }
    }
    let is_outdated = !cached.is_empty() || unread.iter().any(|it| it.1.is_some());
    shelf.par_extend(unread.into_par_iter().map(
        |(Source { entry, file, name, format }, stamp)| Shelved {
            cards: formats::read(&entry.path(), &file, &name, format),
            file,
            stamp,
        },
    ));
    shelf.sort_unstable_by(|one, other| one.file.cmp(&other.file));
    if let Some(cache) = cache.filter(|_| is_outdated) {
        // Without it, the next reading is only slower.
        let _ = save(&cache, &shelf);
    }
    let (mut cards, mut warnings) = (Vec::with_capacity(shelf.len()), Vec::new());
    for Shelved { file, cards: own, .. } in shelf {
        match own {
            Ok(own) => cards.extend(own),
            Err(why) => warnings.push(format!("{file} is skipped: {why}")),
        }
    }
    (cards, warnings)
}

fn sources(base: &Path) -> Vec<Source> {
    let mut sources = Vec::new();
    let mut folders = vec![
        (LEARNINGS.to_owned(), Format::Learning),
        (KNOWLEDGE.to_owned(), Format::Feedback),
        (SOLUTIONS.to_owned(), Format::Solution),
    ];
    while let Some((folder, format)) = folders.pop() {
        for entry in entries(base, &folder) {
            let own = entry.file_name().to_string_lossy().into_owned();
            let file = format!("{folder}/{own}");
            let named = match format {
                Format::Solution if entry.file_type().is_ok_and(|it| it.is_dir()) => {
                    folders.push((file, format));
                    continue;
                }
                Format::Solution if own.eq_ignore_ascii_case("README.md") => None,
                Format::Solution => {
                    without_extension(&file[SOLUTIONS.len() + 1..], "md").zip(Some(format))
                }
                Format::Feedback if own == DATABASE => Some(("", Format::Database)),
                _ => without_extension(&own, "json").zip(Some(format)),
            };
            if let Some((name, format)) = named {
                sources.push(Source { name: name.to_owned(), entry, file, format });
            }
        }
    }
    sources
}

fn stamps(sources: &[Source]) -> Vec<Option<Stamp>> {
    let now = SystemTime::now();
    let stamp = |Source { entry, format, .. }: &Source| {
        let has_log = *format == Format::Database && entry.path().with_extension("db-wal").exists();
        Some(Stamp::of(&entry.metadata().ok()?)).filter(|it| it.is_settled_at(now) && !has_log)
    };
    sources.par_iter().map(stamp).collect()
}

fn cache_file(caches: &Path, folder: &Path) -> PathBuf {
    caches.join(format!("lessons/{:016x}", xxh3_64(folder.as_os_str().as_encoded_bytes())))
}

fn checksum(bytes: &[u8]) -> [u8; 8] {
    xxh3_64_with_seed(bytes, CACHE_VERSION ^ cairn_context::CACHE_FINGERPRINT).to_le_bytes()
}

fn load(cache: &Path) -> Option<Vec<Shelved>> {
    let bytes = fs::read(cache).ok()?;
    let (sum, content) = bytes.split_first_chunk()?;
    (*sum == checksum(content)).then(|| postcard::from_bytes(content).ok())?
}

fn save(cache: &Path, shelf: &[Shelved]) -> Option<()> {
    let (folder, content) = (cache.parent()?, postcard::to_stdvec(shelf).ok()?);
    fs::create_dir_all(folder).ok()?;
    let mut file = tempfile::NamedTempFile::new_in(folder).ok()?;
    file.write_all(&checksum(&content)).and_then(|()| file.write_all(&content)).ok()?;
    file.persist(cache).map(drop).ok()
}
