//! Reads a file as text, or says why it is left out.
//!
//! The index caches what this module decides, so `crates/context/build.rs` fingerprints this folder.
//! Code that decides a file's text, or whether the file is skipped, belongs here.

pub(crate) mod classify;
pub(crate) mod decode;
pub(crate) mod encoding;
pub(crate) mod notebook;

use std::{
    borrow::Cow,
    fs::{self, File},
    io::{self, Read},
    path::Path,
};

use crate::{Error, RepoPath, Roots, SkipReason, Skipped, Warning, secrets};
use decode::SNIFF_BYTES;

pub(crate) const MAX_FILE_BYTES: u64 = 32 << 20;
const MAX_STRAY_NULS: usize = 8;

/// A file as text: decoded, with LF line ends and no byte order mark. A notebook is its cells.
#[derive(Clone, Debug)]
pub struct SourceFile {
    pub path: RepoPath,
    pub text: String,
    pub version: Version,
    /// Warnings about the encoding, and about secrets that were redacted.
    pub warnings: Vec<Warning>,
}

/// A hash of a file's bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Version(pub u64);

/// How a file came to be read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Access {
    /// The file came from a listing. Generated, minified and lock files are left out.
    Listed,
    /// The file was named. Only binary and secret files are left out.
    Named,
}

impl Version {
    pub fn of(bytes: &[u8]) -> Self {
        Self(xxhash_rust::xxh3::xxh3_64(bytes))
    }
}

impl Roots {
    pub fn read(&self, path: &RepoPath, access: Access) -> Result<SourceFile, Skipped> {
        self.read_unredacted(path, access).map(SourceFile::redacted)
    }

    /// Reads a path that was resolved some time ago, and checks it again: it may since have been
    /// hidden, or a folder above it may have become a link out of the roots.
    pub fn read_again(&self, path: &RepoPath) -> Result<SourceFile, Skipped> {
        match self.resolve(&self.native(path)) {
            Ok(real) => Ok(SourceFile { path: path.clone(), ..self.read(&real, Access::Named)? }),
            Err(Error::Hidden(_)) => {
                Err(Skipped { detail: None, ..Skipped::new(path, SkipReason::Cairnignore) })
            }
            Err(error) => Err(Skipped::because(path, SkipReason::Symlink, error)),
        }
    }

    /// Where a file that is not text is, unless it is secret by its name or its folder.
    pub fn readable_place(&self, path: &RepoPath) -> Result<std::path::PathBuf, Skipped> {
        let native = self.native(path);
        let is_secret = classify::reason_from_name(path) == Some(SkipReason::Secret)
            || classify::is_in_secret_location(&native);
        if is_secret { Err(Skipped::new(path, SkipReason::Secret)) } else { Ok(native) }
    }

    /// Reads a file with its secrets intact. Use this only for work whose result holds none of the
    /// text, such as indexing.
    pub fn read_unredacted(&self, path: &RepoPath, access: Access) -> Result<SourceFile, Skipped> {
        SourceFile::read(&self.native(path), path, access)
    }
}

impl SourceFile {
    pub(crate) fn read(native: &Path, path: &RepoPath, access: Access) -> Result<Self, Skipped> {
        Self::from_bytes(path, access, || read_bytes(native, path))
    }

    /// `bytes` is not called if the name alone rules the file out.
    pub(crate) fn from_bytes(
        path: &RepoPath,
        access: Access,
        bytes: impl FnOnce() -> Result<Vec<u8>, Skipped>,
    ) -> Result<Self, Skipped> {
        let is_excluded =
            |reason: &SkipReason| access == Access::Listed || !reason.is_included_when_named();
        if let Some(reason) = classify::reason_from_name(path).filter(is_excluded) {
            return Err(Skipped::new(path, reason));
        }
        let bytes = bytes()?;
        let version = Version::of(&bytes);
        let decoded = decode::decode(bytes);
        let warning = decoded.warning();
        let text = notebook::shown(path, decoded.text);
        // Some binary formats open with a long header of text. Source may have a stray NUL or two.
        if memchr::memchr_iter(0, text.as_bytes()).nth(MAX_STRAY_NULS).is_some() {
            return Err(Skipped::new(path, SkipReason::Binary));
        }
        if classify::is_key_file(&text) {
            return Err(Skipped::because(path, SkipReason::Secret, "a private key"));
        }
        if access == Access::Listed
            && let Some(reason) = classify::reason_from_text(&text)
        {
            return Err(Skipped::new(path, reason));
        }
        let warnings = warning.map(|message| Warning::about(path, message)).into_iter().collect();
        Ok(SourceFile { path: path.clone(), text, version, warnings })
    }

    /// Blanks the file's secrets, and warns of them.
    pub fn redacted(mut self) -> Self {
        if let (Cow::Owned(clean), lines) = secrets::redact_file(&self.path, &self.text) {
            self.warnings.push(Warning::about(&self.path, secrets::describe(&lines)));
            self.text = clean;
        }
        self
    }
}

pub(crate) fn read_bytes(native: &Path, path: &RepoPath) -> Result<Vec<u8>, Skipped> {
    let unreadable = |cause: io::Error| match cause.kind() {
        io::ErrorKind::NotFound => Skipped::new(path, SkipReason::Deleted),
        _ => Skipped::because(path, SkipReason::Unreadable, cause),
    };
    if classify::is_in_secret_location(native) {
        return Err(Skipped::new(path, SkipReason::Secret));
    }
    // Checked before opening, since opening a FIFO waits for a writer.
    let metadata = fs::symlink_metadata(native).map_err(unreadable)?;
    if !metadata.is_file() {
        let reason =
            if metadata.is_symlink() { SkipReason::Symlink } else { SkipReason::SpecialFile };
        return Err(Skipped::new(path, reason));
    }
    let mut file = File::open(native).map_err(unreadable)?.take(SNIFF_BYTES as u64);
    let mut bytes = Vec::with_capacity(metadata.len().min(MAX_FILE_BYTES) as usize + 1);
    file.read_to_end(&mut bytes).map_err(unreadable)?;
    check_bytes(path, &bytes, metadata.len())?;
    if bytes.len() == SNIFF_BYTES {
        file.set_limit(MAX_FILE_BYTES);
        file.read_to_end(&mut bytes).map_err(unreadable)?;
    }
    Ok(bytes)
}

/// Refuses a file that is binary or too large. `start` holds at least its first bytes.
pub(crate) fn check_bytes(path: &RepoPath, start: &[u8], size: u64) -> Result<(), Skipped> {
    if decode::is_binary(start) {
        return Err(Skipped::new(path, SkipReason::Binary));
    }
    if size > MAX_FILE_BYTES {
        let limit = format!("the limit is {} MiB", MAX_FILE_BYTES >> 20);
        return Err(Skipped::because(path, SkipReason::TooLarge, limit));
    }
    Ok(())
}
