//! Workflows as a client's skills. A file ends with a hash of what Cairn wrote, so that one which
//! it did not write, or which the user has changed, is known and left alone.

use std::path::{Path, PathBuf};

use cairn_repo::{Content, Step, apply_steps, decode_text, real_path};
use serde::Serialize;
use sha2::{Digest, Sha256};

use super::{Client, Error, Folders};

const FILE: &str = "SKILL.md";
const SIGNATURE: &str =
    "<!-- Written by `cairn install --skills`, which leaves it alone once you change it: ";
/// The longest description that the format allows.
const MAX_DESCRIPTION_BYTES: usize = 1024;

pub struct Skill {
    pub name: String,
    pub description: String,
    pub text: String,
}

pub struct SkillSet {
    pub client: Client,
    pub project: Option<PathBuf>,
    /// Goes before each skill's name, with a hyphen.
    pub prefix: String,
    /// Other skills that Cairn wrote with the same prefix are removed.
    pub skills: Vec<Skill>,
    pub is_dry_run: bool,
}

#[derive(Serialize)]
pub struct SkillFile {
    pub path: PathBuf,
    pub outcome: Outcome,
}

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Outcome {
    Written,
    Unchanged,
    Removed,
    LeftAlone,
}

impl SkillSet {
    pub fn install(&self, folders: &Folders) -> Result<Vec<SkillFile>, Error> {
        let folder = self.client.skills(folders, self.project.as_deref()).ok_or(Error::NoSkills)?;
        let mut files = Vec::new();
        for skill in &self.skills {
            let name = format!("{}-{}", self.prefix, skill.name.replace('_', "-"));
            files.push(
                self.write_or_remove(folder.join(&name).join(FILE), Some(skill.file(&name)))?,
            );
        }
        let present = folder.read_dir().into_iter().flatten().flatten();
        let ours = present.filter(|it| {
            it.file_name().to_string_lossy().starts_with(&format!("{}-", self.prefix))
        });
        let mut stale: Vec<PathBuf> = ours.map(|it| it.path().join(FILE)).collect();
        stale.retain(|path| {
            files.iter().all(|it| it.path != *path)
                && text_of(path).is_some_and(|it| it.contains(SIGNATURE))
        });
        stale.sort();
        for path in stale {
            files.push(self.write_or_remove(path, None)?);
        }
        Ok(files)
    }

    fn write_or_remove(&self, path: PathBuf, text: Option<String>) -> Result<SkillFile, Error> {
        let real = real_path(&path);
        let old = text_of(&path);
        let before = Content::at(&real)?;
        let outcome = match &text {
            _ if before != Content::Absent && !old.as_deref().is_some_and(is_as_written) => {
                Outcome::LeftAlone
            }
            None => Outcome::Removed,
            Some(_) if old == text => Outcome::Unchanged,
            Some(_) => Outcome::Written,
        };
        if !self.is_dry_run && matches!(outcome, Outcome::Written | Outcome::Removed) {
            let after =
                text.map_or(Content::Absent, |it| Content::File { bytes: it.into(), mode: None });
            apply_steps(&[Step::Replace { path: real, before, after }])?;
            // The folder stays if anything is in it.
            if let Some(Err(error)) = path.parent().map(std::fs::remove_dir) {
                tracing::debug!(%error, "kept a skill's folder");
            }
        }
        Ok(SkillFile { path, outcome })
    }
}

impl Skill {
    fn file(&self, name: &str) -> String {
        let description = match self.description.as_str() {
            "" => format!("Cairn's workflow {}", self.name),
            given => given.to_owned(),
        };
        // A JSON string is a YAML one too.
        let description =
            serde_json::Value::from(cairn_repo::truncate(&description, MAX_DESCRIPTION_BYTES));
        signed(&format!("---\nname: {name}\ndescription: {description}\n---\n\n{}\n", self.text))
    }
}

fn signed(text: &str) -> String {
    let hash = cairn_repo::hex(&Sha256::digest(text)[..8]);
    format!("{text}{SIGNATURE}{hash} -->\n")
}

fn is_as_written(text: &str) -> bool {
    text.rsplit_once(SIGNATURE).is_some_and(|(written, _)| signed(written) == text)
}

/// Git may have changed the file's line ends, so they are normalised.
fn text_of(path: &Path) -> Option<String> {
    Some(decode_text(std::fs::read(path).ok()?).replace("\r\n", "\n"))
}
