//! The changes inside checked-out submodules. Git's own patch of one has only two commit ids.

use std::ffi::OsString;

use super::{Diff, left_out_of_diff};
use crate::{
    Error, RepoPath, Repository, Result, SkipReason, Warning,
    git::{comparison::Comparison, files::submodules},
};

impl Repository<'_> {
    pub(super) fn add_changes_in_submodules(
        &self,
        comparison: &Comparison,
        diff: &mut Diff,
        mut is_hidden: impl FnMut(&RepoPath) -> bool,
    ) -> Result<()> {
        for (path, root) in submodules(self.root)? {
            let Some(pathspecs) = self.pathspecs_in(&path).filter(|_| !is_hidden(&path)) else {
                continue;
            };
            let submodule = Repository { root: &root, pathspecs, named: self.named.clone() };
            let mut inner = Diff::default();
            let comparison = comparison.in_submodule(self.root, &path, &root);
            match comparison.and_then(|it| submodule.add_changes(&it, &mut inner)) {
                Err(Error::Cancelled) => return Err(Error::Cancelled),
                Err(error) => {
                    let message = format!("the changes in this submodule are not shown: {error}");
                    diff.warnings.push(Warning::about(&root.name, message));
                }
                Ok(()) => {}
            }
            for patch in inner.patches {
                if patch.path.below(self.name()).is_some_and(|it| is_hidden(&it)) {
                    diff.skipped.push(left_out_of_diff(&patch.path, SkipReason::Cairnignore));
                } else {
                    diff.patches.push(patch);
                }
            }
            diff.skipped.append(&mut inner.skipped);
            diff.warnings.append(&mut inner.warnings);
        }
        Ok(())
    }

    /// This view's pathspecs as the submodule at `folder` needs them, or `None` if none reaches it.
    pub(in crate::git) fn pathspecs_in(&self, folder: &RepoPath) -> Option<Vec<OsString>> {
        let mut inside = Vec::new();
        for pathspec in self.pathspecs.iter().map(|it| it.to_string_lossy()) {
            let (magic, path) = pathspec.split_once("./").unwrap_or_default();
            let path = RepoPath::from_bytes(path.as_bytes());
            if folder.is_within(&path) {
                return Some(Vec::new());
            }
            let is_anywhere = magic.is_empty() && path.as_str().starts_with('*');
            let rest = path.below(folder).or(is_anywhere.then_some(path));
            inside.extend(rest.map(|rest| format!("{magic}./{}", rest.as_str()).into()));
        }
        (self.pathspecs.is_empty() || !inside.is_empty()).then_some(inside)
    }
}
