use std::{borrow::Cow, fs, io, path::Path, rc::Rc};

use super::{
    Content, EditError, Step,
    document::{Document, Splice},
    matching,
};
use crate::{
    Access, RepoPath, Result, Roots, SkipReason, Skipped, SourceFile, Version, redact_file,
    secrets::{self, MARKER},
    source::{
        MAX_FILE_BYTES, check_bytes,
        notebook::{self, Notebook},
        read_bytes,
    },
};

/// A text file, existing or new, with edits that so far are only in memory.
pub struct Draft<'a> {
    roots: &'a Roots,
    path: RepoPath,
    /// The file on disk, or `None` if it does not exist yet.
    original: Option<Rc<Document>>,
    edited: Rc<Document>,
    /// The cells of a notebook, which edits apply to. `edited` then follows them.
    cells: Option<Cells>,
}

struct Cells {
    /// The JSON that the numbers in the cells' headings refer to.
    json: String,
    text: Document,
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
                Some(Rc::new(Document::new(bytes)))
            }
        };
        let edited = original.clone().unwrap_or_else(|| Document::new(Vec::new()).into());
        let json = if edited.text().is_empty() { notebook::EMPTY } else { edited.text() };
        let cells = if notebook::is_notebook(&path) { Cells::of(json) } else { None };
        Ok(Draft { roots: self, path, original, edited, cells })
    }
}

impl Cells {
    fn of(json: &str) -> Option<Self> {
        let text = Document::new(Notebook::parse(json)?.text().into());
        Some(Self { json: json.to_owned(), text })
    }
}

impl Draft<'_> {
    pub fn path(&self) -> &RepoPath {
        &self.path
    }

    /// The text that is on the disk, without its secrets. `None` if there is no file.
    pub fn text_before(&self) -> Option<Cow<'_, str>> {
        self.original.as_ref().map(|original| self.shown(original))
    }

    pub fn text_after(&self) -> Cow<'_, str> {
        self.shown(&self.edited)
    }

    fn shown<'d>(&self, document: &'d Document) -> Cow<'d, str> {
        if !notebook::is_notebook(&self.path) {
            return redact_file(&self.path, document.text()).0;
        }
        let cells = notebook::shown(&self.path, document.text().to_owned());
        redact_file(&self.path, &cells).0.into_owned().into()
    }

    /// The text that edits apply to.
    fn text(&self) -> &str {
        self.cells.as_ref().map_or(&*self.edited, |cells| &cells.text).text()
    }

    fn splice(&mut self, splices: &[Splice]) -> Result<()> {
        let Some(cells) = &mut self.cells else {
            self.edited = self.edited.spliced(&self.path, splices)?.into();
            return Ok(());
        };
        cells.text = cells.text.spliced(&self.path, splices)?;
        let json =
            Notebook::parse(&cells.json).map(|notebook| notebook.with_text(cells.text.text()));
        let whole = (0..self.edited.text().len(), json.unwrap_or_default().into());
        self.edited = self.edited.spliced(&self.path, &[whole])?.into();
        Ok(())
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
        let found = matching::find(&self.path, self.text(), &search, all)?;
        self.check_markers(&search, &replacement)?;
        let added =
            found.ranges.len().saturating_mul(replacement.len().saturating_sub(search.len()));
        self.check_size(self.edited.bytes().len().saturating_add(added))?;
        let replaced = Replaced { count: found.ranges.len(), was_reindented: found.is_reindented };
        let splices = found.splices(&replacement);
        self.splice(&splices)?;
        Ok(replaced)
    }

    /// Replaces the whole text. The lines that stay the same keep their bytes.
    pub fn rewrite(&mut self, text: &str) -> Result<()> {
        self.check_size(text.len())?;
        // A notebook may also be written as its JSON.
        if self.cells.is_some() && text.trim_start().starts_with('{') {
            let why = "the new text is neither its cells nor the JSON of a notebook";
            Notebook::parse(text).ok_or_else(|| EditError::Protected(self.path.clone(), why))?;
            self.cells = None;
        }
        // An empty file has no encoding or line ends to keep, so the new text is taken as it is.
        if self.edited.bytes().is_empty() && self.cells.is_none() {
            self.edited = Document::new(text.into()).into();
            return Ok(());
        }
        let text = with_lf(text.strip_prefix('\u{feff}').unwrap_or(text));
        self.check_markers(self.text(), &text)?;
        self.splice(&[(0..self.text().len(), text.into())])
    }

    /// Returns the steps that write the file. There are none if the edits changed nothing.
    pub fn steps(&self) -> Result<Vec<Step>> {
        let file =
            |document: &Document| Content::File { bytes: document.bytes().to_vec(), mode: None };
        let before = self.original.as_deref().map_or(Content::Absent, file);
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
        if adds_one && !secrets::spans(&self.path, self.text()).is_empty() {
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
