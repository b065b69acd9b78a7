//! A project's own config, workflows and reviewers. They came with a clone, so they count only as
//! the user has accepted them.

use std::path::{Path, PathBuf};

use cairn_repo::{Roots, hex, real_path};
use serde::Serialize;
use sha2::{Digest, Sha256};

use super::{
    documents::{files_in, is_document},
    file,
};
use crate::{
    CallContext, Result,
    folders::PROJECT_FOLDER,
    home::{home_of, project_top},
};

pub const CONFIG: &str = "config.toml";

#[derive(Serialize)]
pub struct ProjectFile {
    pub path: PathBuf,
    pub text: String,
    pub trusted: bool,
}

impl ProjectFile {
    pub fn hash(&self) -> String {
        hex(&Sha256::digest(&self.text))
    }
}

pub fn project_config(cx: &CallContext, roots: &Roots) -> Result<Option<ProjectFile>> {
    if let Some(of_base) = files_of_base(cx, roots, CONFIG)? {
        return Ok(of_base.into_iter().next());
    }
    let mut places = project_folders(cx, roots)?.into_iter().map(|it| it.join(CONFIG));
    places.find(|path| path.is_file()).map(|path| project_file(cx, path)).transpose()
}

/// The Markdown files in that folder of `.cairn/`. A link that leads out of the project could
/// make any file of the user's a prompt.
pub fn project_documents(
    cx: &CallContext,
    roots: &Roots,
    folder: &str,
) -> Result<Vec<ProjectFile>> {
    if let Some(mut of_base) = files_of_base(cx, roots, folder)? {
        of_base.retain(|it| {
            is_document(&it.path) && it.path.parent().is_some_and(|it| it.ends_with(folder))
        });
        return Ok(of_base);
    }
    let folders = project_folders(cx, roots)?;
    let top = project_top(cx, roots)?;
    let folder = folders.iter().map(|it| it.join(folder)).find(|it| it.is_dir());
    let paths =
        folder.iter().flat_map(|it| files_in(it)).filter(|it| real_path(it).starts_with(&top));
    paths.map(|path| project_file(cx, path)).collect()
}

/// In CI, the change under review must not choose how it is reviewed. `--yes` accepts the base's.
fn files_of_base(cx: &CallContext, roots: &Roots, name: &str) -> Result<Option<Vec<ProjectFile>>> {
    let environment = &cx.connection.engine.environment;
    let Some(base) = &environment.ci_base else { return Ok(None) };
    let checkout = roots.checkout()?;
    let mut files = Vec::new();
    let inner = roots.first_folder().strip_prefix(checkout.folder()).unwrap_or(Path::new(""));
    for folder in inner.ancestors() {
        if files.is_empty() && !base.is_empty() {
            files = checkout.files_at(base, &folder.join(PROJECT_FOLDER).join(name))?;
        }
    }
    let file = |(path, text)| {
        let file = with_trust(cx, checkout.folder().join::<PathBuf>(path), text)?;
        Ok(ProjectFile { trusted: file.trusted || environment.approves_commands, ..file })
    };
    files.into_iter().map(file).collect::<Result<_>>().map(Some)
}

/// Where a file of the project's is, or else would go.
pub fn project_path(cx: &CallContext, roots: &Roots, name: &str) -> Result<PathBuf> {
    let present =
        project_folders(cx, roots)?.into_iter().map(|it| it.join(name)).find(|it| it.exists());
    Ok(present.unwrap_or(project_top(cx, roots)?.join(PROJECT_FOLDER).join(name)))
}

/// The `.cairn/` of the first root, then of each folder above it in the same repository. A worktree
/// uses the folders of the user's checkout.
fn project_folders(cx: &CallContext, roots: &Roots) -> Result<Vec<PathBuf>> {
    if cx.connection.engine.is_fetched(roots.first_folder()) {
        return Ok(Vec::new());
    }
    let root = home_of(cx, roots.first_folder())?;
    let top = project_top(cx, roots)?;
    let config_file = cx.connection.engine.environment.config_file.as_deref();
    let own = config_file.and_then(Path::parent).map(real_path);
    let folders =
        root.ancestors().take_while(|it| it.starts_with(&top)).map(|it| it.join(PROJECT_FOLDER));
    // With `CAIRN_HOME=~/.cairn`, the user's own folder is in such a place.
    Ok(folders.filter(|it| it.is_dir() && Some(real_path(it)) != own).collect())
}

pub fn project_file(cx: &CallContext, path: PathBuf) -> Result<ProjectFile> {
    // A file that cannot be read must not stop the work of someone who never wanted it.
    let text = file::read(&path).ok().flatten().unwrap_or_default();
    with_trust(cx, path, text)
}

pub fn with_trust(cx: &CallContext, path: PathBuf, text: String) -> Result<ProjectFile> {
    let mut project = ProjectFile { path, text, trusted: false };
    let accepted = cx.store().ok().map(|store| store.read(|tx| tx.trusted_hash(&project.path)));
    project.trusted = accepted.transpose()?.flatten() == Some(project.hash());
    Ok(project)
}
