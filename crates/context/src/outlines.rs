//! The outlines of files, kept in the cache between runs.

use cairn_codemap::{Flaw, Language, Outline};
use cairn_repo::{RepoPath, SourceFile};
use foldhash::HashSet;
use xxhash_rust::xxh3::xxh3_64;

use crate::cache::Cache;

const OUTLINES: &str = "outlines";
/// A smaller file is parsed about as fast as a cache entry is written.
const MIN_CACHED_BYTES: usize = 2000;

/// Returns the file's language and its outline, or `None` if no grammar fits the file.
pub(crate) fn load_or_parse(file: &SourceFile, cache: &Cache) -> Option<(Language, Outline)> {
    let language = Language::detect(file.path.name(), &file.text)?;
    if file.text.len() < MIN_CACHED_BYTES {
        return Some((language, cairn_codemap::outline(&file.text, language)));
    }
    let name = format!("{OUTLINES}/{}", entry_name(&file.path));
    let text_hash = xxh3_64(file.text.as_bytes());
    if let Some((cached_hash, outline)) = cache.load::<(u64, Outline)>(&name)
        && cached_hash == text_hash
    {
        return Some((language, outline));
    }
    let outline = cairn_codemap::outline(&file.text, language);
    // A parse that ran out of time may get further on a quieter machine.
    if !matches!(outline.flaw, Some(Flaw::CutShort { .. })) {
        // Failing to store the outline only means parsing the file again.
        let _ = cache.store(&name, &(text_hash, &outline));
    }
    Some((language, outline))
}

/// Removes the cached outlines of all files other than `paths`.
pub(crate) fn retain(paths: &[RepoPath], cache: &Cache) {
    let current: HashSet<String> = paths.iter().map(entry_name).collect();
    cache.sweep(OUTLINES, |name| current.contains(name));
}

/// There is one entry per path, so the cache never outgrows the tree.
fn entry_name(path: &RepoPath) -> String {
    format!("{:016x}", xxh3_64(path.as_bytes()))
}
