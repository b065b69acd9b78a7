mod checkout;
mod diff;
mod listing;
mod locate;
mod locking;
mod merging;
mod reading;
mod search;
mod secrets;
mod temporary;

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

/// Reads a lone file with this name and content.
fn read(name: &str, content: impl AsRef<[u8]>, access: Access) -> Result<SourceFile, SkipReason> {
    let project = Project::with(&[]);
    project.write(name, content);
    let path = &locate(&project, &[name]).expect("the file exists")[0].path;
    root(&project).read(path, access).map_err(|skipped| skipped.reason)
}
