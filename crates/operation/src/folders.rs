//! The folders around a call: its roots, and the top of their repository.

use std::path::{Path, PathBuf};

use cairn_knowledge::KnowledgeBase;
use cairn_repo::Roots;

/// The folder with a project's own config, workflows and reviewers.
pub(crate) const PROJECT_FOLDER: &str = ".cairn";

pub fn folders(roots: &Roots) -> Vec<PathBuf> {
    roots.folders().map(PathBuf::from).collect()
}

/// The top of the repository around `home`, or else `home` itself.
pub fn workspace_of(home: &Path) -> &Path {
    top_of(home).unwrap_or(home)
}

/// The folder that work which starts in `here` is about: the top of the repository, or a folder on
/// the way that has Cairn's config, lessons or todos of its own. It never holds `home`, where a
/// repository of dotfiles may start, and never leaves `here` out as an ignored folder.
pub fn project_around(here: &Roots, home: Option<&Path>) -> PathBuf {
    let folder = here.first_folder();
    let Some(top) = top_of(folder) else { return folder.to_owned() };
    let is_project =
        |it: &&Path| *it == top || it.join(PROJECT_FOLDER).is_dir() || KnowledgeBase::is_in(it);
    let project = folder.ancestors().find(is_project).unwrap_or(top);
    let holds_home = project.parent().is_none() || home.is_some_and(|it| it.starts_with(project));
    if project == folder || holds_home || here.is_hidden_from(project) { folder } else { project }
        .to_owned()
}

pub fn top_of(folder: &Path) -> Option<&Path> {
    folder.ancestors().find(|it| it.join(".git").exists())
}
