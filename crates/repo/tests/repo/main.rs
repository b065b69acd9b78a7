mod checkout;
mod diff;
mod listing;
mod locate;
mod locking;
mod lookalikes;
mod merging;
mod notebooks;
mod other_folders;
mod reading;
mod search;
mod secrets;
mod temporary;
#[cfg(target_os = "linux")]
mod tracking;
mod transfer;

use std::ffi::OsString;

use cairn_repo::{Access, Roots, SkipReason, Skipped, SourceFile, Target};
use cairn_testkit::Project;

fn root(project: &Project) -> Roots {
    Roots::open(&[project.root()]).expect("the root exists")
}

fn files(root: &Roots) -> Vec<String> {
    root.list().files.iter().map(|path| path.as_str().to_owned()).collect()
}

fn reasons(skipped: &[Skipped]) -> Vec<(&str, SkipReason)> {
    skipped.iter().map(|skipped| (skipped.path.as_str(), skipped.reason)).collect()
}

fn locate(project: &Project, arguments: &[&str]) -> cairn_repo::Result<Vec<Target>> {
    let arguments: Vec<OsString> = arguments.iter().map(OsString::from).collect();
    Ok(root(project).locate(&arguments)?.targets)
}

/// Makes one edit, and writes it.
fn edit(project: &Project, path: &str, search: &str, replacement: &str) -> cairn_repo::Result<()> {
    let roots = root(project);
    let mut draft = roots.draft(path.as_ref())?;
    draft.replace(search, replacement, false)?;
    Ok(cairn_repo::apply_steps(&draft.steps()?)?)
}

fn rewrite(project: &Project, path: &str, text: &str) -> cairn_repo::Result<()> {
    let roots = root(project);
    let mut draft = roots.draft(path.as_ref())?;
    draft.rewrite(text)?;
    Ok(cairn_repo::apply_steps(&draft.steps()?)?)
}

/// The patches of a comparison, as one text.
fn diff_text(project: &Project, spec: &str, paths: &[&str]) -> String {
    let patches = root(project).diff(spec, paths).expect("a diff").patches;
    patches.into_iter().map(|patch| patch.text).collect()
}

/// Reads a lone file with this name and content.
fn read(name: &str, content: impl AsRef<[u8]>, access: Access) -> Result<SourceFile, SkipReason> {
    let project = Project::with(&[]);
    project.write(name, content);
    let path = &locate(&project, &[name]).expect("the file exists")[0].path;
    root(&project).read(path, access).map_err(|skipped| skipped.reason)
}
