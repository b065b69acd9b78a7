use std::{cmp::Ordering, fmt, fmt::Write, path::PathBuf, sync::Arc};

use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::{escape_controls, platform};

/// A path relative to the root, with `/` between its parts. The root itself is the empty path.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct RepoPath {
    text: Arc<str>,
    /// The real name where it is not UTF-8; `text` then spells the odd bytes as `\xNN`.
    raw: Option<Arc<[u8]>>,
}

impl RepoPath {
    /// Takes a path as git prints it.
    pub fn from_bytes(bytes: &[u8]) -> Self {
        if let Ok(text) = str::from_utf8(bytes) {
            return Self { text: text.into(), raw: None };
        }
        let mut text = String::new();
        for chunk in bytes.utf8_chunks() {
            text.push_str(chunk.valid());
            for byte in chunk.invalid() {
                let _ = write!(text, "\\x{byte:02X}");
            }
        }
        Self { text: text.into(), raw: Some(bytes.into()) }
    }

    pub fn as_str(&self) -> &str {
        &self.text
    }

    pub fn as_bytes(&self) -> &[u8] {
        self.raw.as_deref().unwrap_or(self.text.as_bytes())
    }

    pub fn name(&self) -> &str {
        self.text.rsplit_once('/').map_or(&self.text, |(_, name)| name)
    }

    /// The folder that holds this path; empty at the top.
    pub fn folder(&self) -> &str {
        self.text.rsplit_once('/').map_or("", |(folder, _)| folder)
    }

    /// The name up to its first dot.
    pub fn stem(&self) -> &str {
        self.name().split('.').find(|part| !part.is_empty()).unwrap_or_default()
    }

    pub fn extension(&self) -> &str {
        self.name().rsplit_once('.').map_or("", |(_, extension)| extension)
    }

    /// Whether this is `folder` or something below it.
    pub fn is_within(&self, folder: &RepoPath) -> bool {
        self.bytes_below(folder).is_some()
    }

    /// Returns this path relative to `folder`, if it is within that folder.
    pub(crate) fn below(&self, folder: &RepoPath) -> Option<Self> {
        if folder.text.is_empty() {
            return Some(self.clone());
        }
        self.bytes_below(folder).map(Self::from_bytes)
    }

    fn bytes_below(&self, folder: &RepoPath) -> Option<&[u8]> {
        match self.as_bytes().strip_prefix(folder.as_bytes())? {
            rest if rest.is_empty() || folder.text.is_empty() => Some(rest),
            rest => rest.strip_prefix(b"/"),
        }
    }

    pub(crate) fn join(&self, below: &[u8]) -> Self {
        match (self.as_bytes(), below) {
            ([], only) | (only, []) => Self::from_bytes(only),
            (folder, _) => Self::from_bytes(&[folder, b"/", below].concat()),
        }
    }

    pub(crate) fn to_native(&self) -> PathBuf {
        platform::path_from_bytes(self.as_bytes())
    }
}

impl Ord for RepoPath {
    fn cmp(&self, other: &Self) -> Ordering {
        (&self.text, &self.raw).cmp(&(&other.text, &other.raw))
    }
}

impl PartialOrd for RepoPath {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

/// Shows the path on one line, with control characters escaped.
impl fmt::Display for RepoPath {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&escape_controls(&self.text, &[]))
    }
}

impl Serialize for RepoPath {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        if serializer.is_human_readable() {
            serializer.serialize_str(&self.text)
        } else {
            serializer.serialize_bytes(self.as_bytes())
        }
    }
}

/// Reads only the binary form, which the cache has.
impl<'de> Deserialize<'de> for RepoPath {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        <&[u8]>::deserialize(deserializer).map(Self::from_bytes)
    }
}
