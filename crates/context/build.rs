//! Fingerprints what decides the contents of the cache: some source files, and the versions of some
//! dependencies. A cache that was written under another fingerprint is never trusted, so nobody has
//! to remember to raise a version number. Any other change keeps the users' caches.

use std::{
    fs,
    hash::{DefaultHasher, Hash, Hasher},
    io,
    path::Path,
};

/// The files and folders whose code produces the cached data or defines its format.
const SOURCES: [&str; 22] = [
    "src/cache.rs",
    "src/history/patches.rs",
    "src/history/stored.rs",
    "src/index",
    "src/outlines.rs",
    "src/passages",
    "src/role.rs",
    "src/terms",
    "../codemap/src",
    // These decide a file's text, and whether the file is skipped.
    "../repo/src/source",
    "../repo/src/secrets",
    "../repo/src/text.rs",
    "../repo/src/git/changes.rs",
    // These decide which files are listed.
    "../repo/src/git/files.rs",
    "../repo/src/ignore_rules.rs",
    "../repo/src/list",
    "../repo/src/listing.rs",
    "../repo/src/other_tools.rs",
    "../repo/src/tracking/survey.rs",
    // The index stores the words of a path, the reason for a skip, and each file's stamp.
    "../repo/src/path.rs",
    "../repo/src/skip.rs",
    "../repo/src/stamp.rs",
];

/// The packages that can change the cached data, by the start of their names. The tokenizer is not
/// among them, since no token count is cached.
const PACKAGES: [&str; 7] = [
    "chardetng",
    "encoding_rs",
    "ignore",
    "postcard",
    "rust-stemmers",
    "tree-sitter",
    "unicode-normalization",
];

const LOCK_FILE: &str = "../../Cargo.lock";

fn main() -> io::Result<()> {
    let mut hasher = DefaultHasher::new();
    for source in SOURCES {
        println!("cargo::rerun-if-changed={source}");
        hash_tree(Path::new(source), &mut hasher)
            .map_err(|error| io::Error::other(format!("cannot read {source}: {error}")))?;
    }
    println!("cargo::rerun-if-changed={LOCK_FILE}");
    let lock_file = fs::read_to_string(LOCK_FILE)?;
    for prefix in PACKAGES {
        let versions = locked_versions(&lock_file, prefix);
        assert!(!versions.is_empty(), "{LOCK_FILE} has no package called {prefix}");
        versions.hash(&mut hasher);
    }
    // The standard library's tables decide which characters make up a word.
    char::UNICODE_VERSION.hash(&mut hasher);
    println!("cargo::rustc-env=CACHE_FINGERPRINT={:016x}", hasher.finish());
    Ok(())
}

fn hash_tree(path: &Path, hasher: &mut DefaultHasher) -> io::Result<()> {
    if path.is_file() {
        fs::read(path)?.hash(hasher);
        return Ok(());
    }
    let mut entries =
        fs::read_dir(path)?.map(|entry| Ok(entry?.path())).collect::<io::Result<Vec<_>>>()?;
    entries.sort();
    for entry in entries {
        hash_tree(&entry, hasher)?;
    }
    Ok(())
}

/// Returns the lock file's lines with the name, version, source and checksum of each package whose
/// name starts with `prefix`.
fn locked_versions<'a>(lock_file: &'a str, prefix: &str) -> Vec<&'a str> {
    let name = format!("name = \"{prefix}");
    let mut lines = Vec::new();
    for package in lock_file.split("[[package]]").map(str::trim) {
        if package.starts_with(&name) {
            lines.extend(package.lines().take_while(|line| !line.starts_with("dependencies")));
        }
    }
    lines
}
