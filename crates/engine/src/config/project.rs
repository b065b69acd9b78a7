//! A project's own config. It came with a clone, so it counts only as the user has accepted it.

use std::path::{Path, PathBuf};

use cairn_repo::Roots;
use serde::Serialize;
use sha2::{Digest, Sha256};

use super::file;
use crate::{Result, Scope};

const PATH: &str = ".cairn/config.toml";

#[derive(Serialize)]
pub struct ProjectConfig {
    pub path: PathBuf,
    pub text: String,
    pub trusted: bool,
}

impl ProjectConfig {
    pub(crate) fn hash(&self) -> String {
        Sha256::digest(&self.text).iter().map(|byte| format!("{byte:02x}")).collect()
    }
}

impl Scope<'_> {
    /// That of the first root, or of a folder above it in the same repository. A worktree has
    /// that of the user's checkout.
    pub(crate) fn project_config(&self, roots: &Roots) -> Result<Option<ProjectConfig>> {
        let root = self.home_of(roots.first_folder())?;
        let height = root.ancestors().position(|folder| folder.join(".git").exists()).unwrap_or(0);
        let own = self.connection.engine.environment.config_file.as_deref();
        // With `CAIRN_HOME=~/.cairn`, the user's own file is in such a place.
        let is_own = |path: &Path| {
            own.is_some_and(|own| dunce::canonicalize(own).ok() == dunce::canonicalize(path).ok())
        };
        let mut places = root.ancestors().take(height + 1).map(|folder| folder.join(PATH));
        let Some(path) = places.find(|path| path.is_file() && !is_own(path)) else {
            return Ok(None);
        };
        // One that cannot be read must not stop the work of someone who never wanted it.
        let text = file::read(&path).ok().flatten().unwrap_or_default();
        let mut project = ProjectConfig { path, text, trusted: false };
        let accepted =
            self.store().ok().map(|store| store.read(|it| it.trusted_hash(&project.path)));
        project.trusted = accepted.transpose()?.flatten() == Some(project.hash());
        Ok(Some(project))
    }
}
