//! What parsing a file gave, kept in the cache between runs.

use cairn_codemap::{Flaw, Language, Outline};
use cairn_repo::{REDACTION_MARKER, RepoPath, SourceFile, Version};
use foldhash::HashSet;
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64;

use crate::{cache::Cache, passages::Passages};

const OUTLINES: &str = "outlines";
const PASSAGES: &str = "passages";
/// A smaller file is parsed about as fast as a cache entry is written.
const MIN_CACHED_BYTES: usize = 2000;

/// A file without its secrets, and its outline.
pub(crate) struct Source {
    pub(crate) file: SourceFile,
    /// `None` if no grammar fits the file.
    pub(crate) language: Option<Language>,
    pub(crate) outline: Outline,
}

#[derive(Serialize, Deserialize)]
struct Parsed {
    outline: Outline,
    has_secrets: bool,
}

impl Source {
    /// Takes a file that may still have its secrets.
    pub(crate) fn parse(mut file: SourceFile, cache: &Cache) -> Self {
        let Some(language) = Language::detect(file.path.name(), &file.text) else {
            return Self { file: file.redacted(), language: None, outline: Outline::default() };
        };
        if let Some(Parsed { outline, has_secrets }) = load(OUTLINES, &file, cache) {
            let file = if has_secrets { file.redacted() } else { file };
            return Self { file, language: Some(language), outline };
        }
        file = file.redacted();
        let outline = cairn_codemap::outline(&file.text, language);
        let parsed = Parsed { outline, has_secrets: file.text.contains(REDACTION_MARKER) };
        if is_final(&parsed.outline) {
            store(OUTLINES, &file, &parsed, cache);
        }
        Self { file, language: Some(language), outline: parsed.outline }
    }

    pub(crate) fn passages(&self, cache: &Cache) -> Passages {
        let Self { file, language, outline } = self;
        let make = || Passages::of(&file.text, language.map(|_| &outline.symbols[..]));
        if !is_final(outline) {
            return make();
        }
        load(PASSAGES, file, cache).unwrap_or_else(|| {
            let passages = make();
            store(PASSAGES, file, &passages, cache);
            passages
        })
    }
}

/// A parse that ran out of time may get further on a quieter machine.
pub(crate) fn is_final(outline: &Outline) -> bool {
    !matches!(outline.flaw, Some(Flaw::CutShort { .. }))
}

/// Removes what is cached of all files other than `paths`.
pub(crate) fn retain(paths: &[RepoPath], cache: &Cache) {
    let current: HashSet<String> = paths.iter().map(entry_name).collect();
    for folder in [OUTLINES, PASSAGES] {
        cache.sweep(folder, |name| current.contains(name));
    }
}

fn load<T: for<'de> Deserialize<'de>>(folder: &str, file: &SourceFile, cache: &Cache) -> Option<T> {
    if file.text.len() < MIN_CACHED_BYTES {
        return None;
    }
    let (version, value) = cache.load(&format!("{folder}/{}", entry_name(&file.path)))?;
    (Version(version) == file.version).then_some(value)
}

/// Failing to store only means doing the work again.
fn store(folder: &str, file: &SourceFile, value: &impl Serialize, cache: &Cache) {
    if file.text.len() >= MIN_CACHED_BYTES {
        let _ =
            cache.store(&format!("{folder}/{}", entry_name(&file.path)), &(file.version.0, value));
    }
}

/// There is one entry per path, so the cache never outgrows the tree.
fn entry_name(path: &RepoPath) -> String {
    format!("{:016x}", xxh3_64(path.as_bytes()))
}
