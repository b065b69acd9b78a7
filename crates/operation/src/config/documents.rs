//! Folders of Markdown files in which each file defines one workflow or reviewer.

use std::path::{Path, PathBuf};

pub(crate) fn is_document(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
    name.ends_with(".md") && !name.starts_with('.') && name != "readme.md"
}

pub fn files_in(folder: &Path) -> Vec<PathBuf> {
    let entries = folder.read_dir().into_iter().flatten().flatten();
    let mut paths: Vec<_> = entries.map(|it| it.path()).filter(|it| is_document(it)).collect();
    paths.sort();
    paths
}

pub fn name_of(path: &Path) -> String {
    command_name(&path.file_stem().unwrap_or_default().to_string_lossy())
}

/// `text` in lower case, with hyphens for whatever a command's name cannot have.
pub fn command_name(text: &str) -> String {
    let words = text.split(|c: char| !c.is_alphanumeric() && c != '_').filter(|it| !it.is_empty());
    words.collect::<Vec<_>>().join("-").to_lowercase()
}
