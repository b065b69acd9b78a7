use std::{fs, io, path::Path};

use super::{Content, EditError, Step, document::Document, matching};
use crate::{
    Access, RepoPath, Result, Roots, SkipReason, Skipped, SourceFile, Version, redact_file,
    secrets::{self, MARKER},
    source::{MAX_FILE_BYTES, check_bytes, read_bytes},
};

/// A text file, existing or new, with edits that so far are only in memory.
pub struct Draft<'a> {
    roots: &'a Roots,
    path: RepoPath,
    /// The file on disk, or `None` if it does not exist yet.
    original: Option<Document>,
    edited: Document,
}

pub struct Replaced {
    pub count: usize,
    /// The search text matched at another indentation, and the new text was given that one.
    pub was_reindented: bool,
}

impl Roots {
    /// Starts editing a file. A link stands for its target.
    pub fn draft(&self, typed: &Path) -> Result<Draft<'_>> {
        let path = self.resolve(typed)?;
        let native = self.native(&path);
        if native.is_dir() || typed.to_string_lossy().ends_with(std::path::is_separator) {
            return Err(EditError::IsFolder(path).into());
        }
        self.check_changeable(&path)?;
        let original = match fs::symlink_metadata(&native) {
            Err(cause) if cause.kind() == io::ErrorKind::InvalidFilename => {
                return Err(EditError::Io { path: native, cause }.into());
            }
            Err(_) => None,
            Ok(metadata) if metadata.is_symlink() => {
                return Err(Skipped::because(&path, SkipReason::Symlink, "leads nowhere").into());
            }
            Ok(metadata) if metadata.permissions().readonly() => {
                return Err(EditError::Protected(path, "it is read-only").into());
            }
            Ok(_) => {
                let bytes = read_bytes(&native, &path)?;
                SourceFile::from_bytes(&path, Access::Named, || Ok(bytes.clone()))?;
                Some(Document::new(bytes))
            }
        };
        let edited = original.clone().unwrap_or_else(|| Document::new(Vec::new()));
        Ok(Draft { roots: self, path, original, edited })
    }
}

impl Draft<'_> {
    pub fn path(&self) -> &RepoPath {
        &self.path
    }

    /// The text that is on the disk, without its secrets. `None` if there is no file.
    pub fn text_before(&self) -> Option<String> {
        self.original
            .as_ref()
            .map(|original| redact_file(&self.path, original.text()).0.into_owned())
    }

    pub fn text_after(&self) -> String {
        redact_file(&self.path, self.edited.text()).0.into_owned()
    }

    pub fn version_before(&self) -> Option<Version> {
        self.original.as_ref().map(|original| Version::of(original.bytes()))
    }

    pub fn version_after(&self) -> Version {
        Version::of(self.edited.bytes())
    }

    /// Replaces `search`, which must occur exactly once unless `all` is set.
    pub fn replace(&mut self, search: &str, replacement: &str, all: bool) -> Result<Replaced> {
        self.roots.check_cancellation()?;
        let (search, replacement) = (with_lf(search), with_lf(replacement));
        let found = matching::find(&self.path, self.edited.text(), &search, all)?;
        self.check_markers(&search, &replacement)?;
        let added =
            found.ranges.len().saturating_mul(replacement.len().saturating_sub(search.len()));
        self.check_size(self.edited.bytes().len().saturating_add(added))?;
        let replaced = Replaced { count: found.ranges.len(), was_reindented: found.is_reindented };
        let splices = found.splices(&replacement);
        self.edited.splice(&self.path, &splices)?;
        Ok(replaced)
    }

    /// Replaces the whole text. The lines that stay the same keep their bytes.
    pub fn rewrite(&mut self, text: &str) -> Result<()> {
        self.check_size(text.len())?;
        // An empty file has no encoding or line ends to keep, so the new text is taken as it is.
        if self.edited.bytes().is_empty() {
            self.edited = Document::new(text.into());
            return Ok(());
        }
        let text = with_lf(text.strip_prefix('\u{feff}').unwrap_or(text));
        self.check_markers(self.edited.text(), &text)?;
        let whole = (0..self.edited.text().len(), text.into());
        Ok(self.edited.splice(&self.path, &[whole])?)
    }

    /// Returns the steps that write the file. There are none if the edits changed nothing.
    pub fn steps(&self) -> Result<Vec<Step>> {
        let file =
            |document: &Document| Content::File { bytes: document.bytes().to_vec(), mode: None };
        let before = self.original.as_ref().map_or(Content::Absent, file);
        let after = file(&self.edited);
        if before == after {
            return Ok(Vec::new());
        }
        let bytes = self.edited.bytes();
        if check_bytes(&self.path, bytes, bytes.len() as u64).is_err() {
            let why =
                "the new text is too long or has too many control characters to be read again";
            return Err(EditError::Protected(self.path.clone(), why).into());
        }
        let mut steps = self.roots.missing_folders(&self.path)?;
        steps.push(Step::Replace { path: self.roots.native(&self.path), before, after });
        Ok(steps)
    }

    fn check_markers(&self, old: &str, new: &str) -> Result<()> {
        let adds_one = new.matches(MARKER).count() > old.matches(MARKER).count();
        if adds_one && !secrets::spans(&self.path, self.edited.text()).is_empty() {
            return Err(EditError::Redacted(self.path.clone()).into());
        }
        Ok(())
    }

    fn check_size(&self, bytes: usize) -> Result<()> {
        if bytes as u64 > MAX_FILE_BYTES {
            let path = self.roots.native(&self.path);
            return Err(EditError::TooLarge { path, limit: MAX_FILE_BYTES }.into());
        }
        Ok(())
    }
}

fn with_lf(text: &str) -> String {
    text.replace("\r\n", "\n")
}
