//! Workflows as a client's skills. A file ends with a hash of what Cairn wrote, so that one which
//! it did not write, or which the user has changed, is known and left alone.

use std::path::{Path, PathBuf};

use cairn_repo::{Content, Step, apply_steps, decode_text, real_path};
use serde::Serialize;
use sha2::{Digest, Sha256};

use super::{Client, Error, Folders};

const FILE: &str = "SKILL.md";
const SEAL: &str =
    "<!-- Written by `cairn install --skills`, which leaves it alone once you change it: ";
/// The most that the format allows.
const MAX_DESCRIPTION_BYTES: usize = 1024;

pub struct Skill {
    pub name: String,
    pub description: String,
    pub text: String,
}

pub struct SkillSet {
    pub client: Client,
    pub project: Option<PathBuf>,
    /// Before each name, with a hyphen.
    pub prefix: String,
    /// Cairn's others with that prefix are removed.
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
            files.push(self.put(folder.join(&name).join(FILE), Some(skill.file(&name)))?);
        }
        let present = folder.read_dir().into_iter().flatten().flatten();
        let ours = present.filter(|it| {
            it.file_name().to_string_lossy().starts_with(&format!("{}-", self.prefix))
        });
        let mut stale: Vec<PathBuf> = ours.map(|it| it.path().join(FILE)).collect();
        stale.retain(|path| {
            files.iter().all(|it| it.path != *path)
                && text_of(path).is_some_and(|it| it.contains(SEAL))
        });
        stale.sort();
        for path in stale {
            files.push(self.put(path, None)?);
        }
        Ok(files)
    }

    fn put(&self, path: PathBuf, text: Option<String>) -> Result<SkillFile, Error> {
        let (real, old) = (real_path(&path), text_of(&path));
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
            // It stays if anything is in it.
            let _ = path.parent().map(std::fs::remove_dir);
        }
        Ok(SkillFile { path, outcome })
    }
}

impl Skill {
    fn file(&self, name: &str) -> String {
        let description = Some(&self.description)
            .filter(|it| !it.is_empty())
            .cloned()
            .unwrap_or(format!("Cairn's workflow {}", self.name));
        // A JSON string is a YAML one too.
        let description =
            serde_json::Value::from(cairn_repo::truncate(&description, MAX_DESCRIPTION_BYTES));
        sealed(&format!("---\nname: {name}\ndescription: {description}\n---\n\n{}\n", self.text))
    }
}

fn sealed(text: &str) -> String {
    let hash: String =
        Sha256::digest(text).iter().take(8).map(|byte| format!("{byte:02x}")).collect();
    format!("{text}{SEAL}{hash} -->\n")
}

fn is_as_written(text: &str) -> bool {
    text.rsplit_once(SEAL).is_some_and(|(written, _)| sealed(written) == text)
}

/// Git may have given it other line ends.
fn text_of(path: &Path) -> Option<String> {
    Some(decode_text(std::fs::read(path).ok()?).replace("\r\n", "\n"))
}
