//! Which knowledge base a caller has. The files' formats are in the `knowledge` crate.

pub mod advisor;
pub mod editing;
pub mod in_ci;
pub mod reviewers;

use std::path::Path;

use cairn_knowledge::{Files, KnowledgeBase, Lessons};
use cairn_repo::{Access, Roots};

use crate::{CallContext, Caller, Reach, Result, home::notes_home_of};

/// In a worktree of Cairn's, this is the knowledge base of the user's checkout.
pub fn knowledge_base(cx: &CallContext) -> Result<KnowledgeBase> {
    open_base(&notes_home_of(cx, cx.roots()?.first_folder())?, is_confined(cx))
}

/// The base at the run's own folder, for a step whose paths must mean the same in both.
pub fn base_of_run(cx: &CallContext) -> Result<KnowledgeBase> {
    Ok(KnowledgeBase::at(&notes_home_of(cx, cx.roots()?.first_folder())?)?)
}

pub fn read_lessons(cx: &CallContext, base: &KnowledgeBase) -> Lessons {
    cx.connection.engine.lessons(base)
}

fn is_confined(cx: &CallContext) -> bool {
    matches!((&cx.connection.caller, &cx.connection.reach), (Caller::Client { .. }, Reach::Start))
}

/// The files as a reader is shown them, at a commit or else as they are now.
pub fn files_of<'a>(roots: &'a Roots, commit: Option<&'a str>) -> Files<'a> {
    Files::new(move |typed| match commit {
        Some(commit) => {
            Some(roots.read_at(&roots.resolve_entry(Path::new(typed)).ok()?, commit).ok()?.text)
        }
        None => Some(roots.read(&roots.resolve(Path::new(typed)).ok()?, Access::Named).ok()?.text),
    })
}

fn open_base(folder: &Path, is_confined: bool) -> Result<KnowledgeBase> {
    Ok(if is_confined { KnowledgeBase::at(folder) } else { KnowledgeBase::around(folder) }?)
}
