//! Changes to files.
//!
//! A change is first planned, which writes nothing and yields [`Step`]s. The caller can record
//! those, and then has [`apply_steps`] run them. Each step says what it expects to find, so none
//! overwrites another writer's work, and each has an inverse.

mod document;
mod draft;
mod error;
mod indentation;
mod lookalike;
mod matching;
mod merge;
mod nearest;
mod rewrite;
mod step;
mod write;

use std::path::Path;

pub use draft::{Draft, Replaced};
pub use error::EditError;
pub(crate) use merge::with_execute;
pub use merge::{MergedContent, OnConflict, merge_contents};
pub use rewrite::Rewrite;
pub use step::{Content, Step, apply_steps};
pub use write::{remove_staged, replace_file, replace_file_with};

use crate::{
    Access, RepoPath, Result, Roots, SkipReason, SourceFile, ignore_rules::CAIRNIGNORE,
    source::classify,
};

impl Roots {
    /// Plans the deletion of a file, a link or an empty folder.
    pub fn plan_delete(&self, typed: &Path) -> Result<(RepoPath, Vec<Step>)> {
        let path = self.existing_entry(typed)?;
        Ok((path.clone(), vec![self.removal(&path)?]))
    }

    /// Plans the move of a file, a link or a folder. Also returns the old and the new path.
    pub fn plan_move(
        &self,
        typed: &Path,
        new_typed: &Path,
        may_overwrite: bool,
    ) -> Result<([RepoPath; 2], Vec<Step>)> {
        let path = self.existing_entry(typed)?;
        let mut new_path = self.resolve_entry(new_typed)?;
        // A name may be replaced by one that looks the same.
        if new_path == path
            && let Some(name) = new_typed.file_name()
            && let Some(renamed) = self.relative(&self.native(&path).with_file_name(name))
        {
            new_path = renamed;
        }
        self.check_changeable(&new_path)?;
        let (from, to) = (self.native(&path), self.native(&new_path));
        if new_path.is_within(&path) {
            return Err(EditError::IntoItself(path).into());
        }
        if self.resolve(&from).is_ok_and(|target| target == new_path) {
            return Err(EditError::IntoItself(path).into());
        }
        if from.is_dir() && !from.is_symlink() {
            self.check_contents_may_move(&path)?;
        } else if new_typed.to_string_lossy().ends_with(std::path::is_separator) {
            return Err(EditError::IsFolder(new_path).into());
        }
        let mut steps = match to.symlink_metadata() {
            Ok(metadata) if metadata.is_dir() => return Err(EditError::IsFolder(new_path).into()),
            Ok(metadata) if metadata.permissions().readonly() => {
                return Err(EditError::Protected(new_path, "it is read-only").into());
            }
            Ok(_) if may_overwrite => vec![self.removal(&new_path)?],
            Ok(_) => return Err(EditError::Exists(new_path).into()),
            Err(_) => self.missing_folders(&new_path)?,
        };
        steps.push(Step::moving(from, to));
        Ok(([path, new_path], steps))
    }

    fn existing_entry(&self, typed: &Path) -> Result<RepoPath> {
        let path = self.resolve_entry(typed)?;
        if self.native(&path).symlink_metadata().is_err() {
            return Err(self.not_found(&typed.to_string_lossy()));
        }
        self.check_changeable(&path)?;
        Ok(path)
    }

    /// Refuses to move a folder if a file in it might then no longer be hidden, or be recognised as
    /// secret.
    fn check_contents_may_move(&self, folder: &RepoPath) -> Result<()> {
        let (root, relative) = self.owner(folder);
        let mut is_hidden = root.cairnignore_filter();
        for entry in ignore::WalkBuilder::new(root.native(&relative))
            .standard_filters(false)
            .build()
            .flatten()
        {
            let why = match root.relative(entry.path()) {
                None => "it holds a git repository",
                Some(_) if classify::is_in_secret_location(entry.path()) => "it holds secrets",
                Some(path) if self.enforces_cairnignore && is_hidden(&path) => {
                    "it holds files that .cairnignore hides"
                }
                Some(_) => continue,
            };
            return Err(EditError::Protected(folder.clone(), why).into());
        }
        Ok(())
    }

    fn removal(&self, path: &RepoPath) -> Result<Step> {
        let native = self.native(path);
        let before = Content::at(&native)?;
        if before == Content::Folder && native.read_dir().is_ok_and(|mut it| it.next().is_some()) {
            return Err(EditError::NotEmpty(path.clone()).into());
        }
        Ok(Step::Replace { path: native, before, after: Content::Absent })
    }

    /// Refuses to change a protected path. Whoever cannot read a file must not lose it, or read it
    /// under another name.
    fn check_changeable(&self, path: &RepoPath) -> Result<()> {
        let native = self.native(path);
        let is_secret = || {
            let read = SourceFile::read(&native, path, Access::Named);
            read.is_err_and(|skipped| skipped.reason == SkipReason::Secret)
        };
        let why = if path.as_str().is_empty() || self.names().any(|name| name == path) {
            "it is a root"
        } else if path.name().contains(char::is_control) && !native.exists() {
            "its name has a control character"
        } else if native.is_file() && is_secret() {
            "it holds secrets"
        } else if self.enforces_cairnignore && path.name().eq_ignore_ascii_case(CAIRNIGNORE) {
            "only the user decides what is hidden"
        } else {
            return Ok(());
        };
        Err(EditError::Protected(path.clone(), why).into())
    }

    /// Steps that make the folders above `path`, outermost first.
    fn missing_folders(&self, path: &RepoPath) -> Result<Vec<Step>> {
        let mut steps = Vec::new();
        for folder in self.native(path).ancestors().skip(1) {
            match folder.symlink_metadata() {
                Ok(metadata) if metadata.is_dir() => break,
                Ok(_) => {
                    let obstacle = self.relative(folder).unwrap_or_default();
                    return Err(EditError::NotFolder(obstacle).into());
                }
                Err(_) => steps.push(Step::Replace {
                    path: folder.to_owned(),
                    before: Content::Absent,
                    after: Content::Folder,
                }),
            }
        }
        steps.reverse();
        Ok(steps)
    }
}
