//! Changes to a base's files that so far are only in memory.

use std::{collections::HashSet, path::Path};

use cairn_repo::{Content, EditError, Step};

use crate::{KnowledgeBase, Result};

/// A batch of changes, in which each file may be changed once.
pub struct Edits<'a> {
    pub(crate) base: &'a KnowledgeBase,
    steps: Vec<Step>,
}

impl<'a> Edits<'a> {
    pub fn new(base: &'a KnowledgeBase) -> Self {
        Self { base, steps: Vec::new() }
    }

    pub fn into_steps(self) -> Vec<Step> {
        // Each new file in a new folder asks for that folder.
        let mut steps = self.steps;
        let mut folders = HashSet::new();
        steps.retain(|step| match step {
            Step::Replace { path, after: Content::Folder, .. } => folders.insert(path.clone()),
            _ => true,
        });
        steps
    }

    /// The lines that stay the same keep their bytes.
    pub fn write(&mut self, path: &str, text: &str) -> Result<()> {
        self.write_and_move(path, text, path)
    }

    pub fn create(&mut self, path: &str, text: &str) -> Result<()> {
        self.check_free(path)?;
        self.write(path, text)
    }

    /// Writes first and then renames, so that there is exactly one file at every moment.
    pub(crate) fn write_and_move(&mut self, path: &str, text: &str, new_path: &str) -> Result<()> {
        let roots = &self.base.roots;
        let mut draft = roots.draft(Path::new(path))?;
        if let Err(error) = draft.rewrite(text) {
            // The file's encoding may lack a character, which is then written as `&#N;`.
            let known: HashSet<char> = self.base.read_list(path)?.chars().collect();
            let escape = |c: char| {
                if c.is_ascii() || known.contains(&c) {
                    c.to_string()
                } else {
                    format!("&#{};", u32::from(c))
                }
            };
            draft.rewrite(&text.chars().map(escape).collect::<String>()).map_err(|_| error)?;
        }
        self.steps.extend(draft.steps()?);
        if !new_path.eq_ignore_ascii_case(path) {
            self.steps.push(Step::Move {
                from: roots.native(draft.path()),
                to: self.check_free(new_path)?,
                version: Some(draft.version_after()),
            });
        }
        Ok(())
    }

    pub(crate) fn delete(&mut self, path: &str) -> Result<()> {
        self.steps.extend(self.base.roots.plan_delete(Path::new(path))?.1);
        Ok(())
    }

    pub(crate) fn append(&mut self, path: &str, lines: &[String]) -> Result<()> {
        if lines.is_empty() {
            return Ok(());
        }
        let before = self.base.read_list(path)?;
        let line_end = if before.is_empty() || before.ends_with('\n') { "" } else { "\n" };
        self.write(path, &format!("{before}{line_end}{}\n", lines.join("\n")))
    }

    fn check_free(&self, path: &str) -> Result<std::path::PathBuf> {
        let resolved = self.base.roots.resolve_entry(Path::new(path))?;
        let native = self.base.roots.native(&resolved);
        match native.symlink_metadata() {
            Ok(_) => Err(cairn_repo::Error::from(EditError::Exists(resolved)).into()),
            Err(_) => Ok(native),
        }
    }
}
