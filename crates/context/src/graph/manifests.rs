//! The files that say where a project's packages are.

use std::fmt::Display;

use cairn_repo::Warning;

use super::Graph;
use crate::index::FileId;

impl Graph<'_> {
    /// Parses a manifest. One that does not parse is skipped, with a warning.
    pub(super) fn parse_manifest<T, E: Display>(
        &self,
        id: FileId,
        parse: impl FnOnce(&str) -> Result<T, E>,
    ) -> Option<T> {
        let file = &self.sources.get(id)?.file;
        let warn = |error: &E| {
            let cause = error.to_string();
            let message = format!(
                "references that depend on it are not followed: {}",
                cause.lines().next().unwrap_or_default()
            );
            if let Ok(mut warnings) = self.warnings.lock() {
                warnings.push(Warning::about(&file.path, message));
            }
        };
        parse(&file.text).inspect_err(warn).ok()
    }

    /// For each file called `manifest`, returns the word after `key` at the start of a line, and
    /// the file's folder.
    pub(super) fn declared_names(&self, manifest: &str, key: &str) -> Vec<(String, String)> {
        let declared = |id| {
            let file = &self.sources.get(id)?.file;
            let name = file
                .text
                .lines()
                .find_map(|line| line.strip_prefix(key))?
                .split_whitespace()
                .next()?;
            Some((name.trim_matches(['"', '\'']).to_owned(), file.path.folder().to_owned()))
        };
        self.index.ending_in(manifest).into_iter().filter_map(declared).collect()
    }

    /// The warnings about the manifests read so far.
    pub(crate) fn warnings(&self) -> Vec<Warning> {
        let mut warnings =
            self.warnings.lock().map(|warnings| warnings.clone()).unwrap_or_default();
        warnings.sort_by(|a, b| a.path.cmp(&b.path));
        warnings.dedup();
        warnings
    }
}
