//! Commits that are the user's: planned without touching a file, and then made by `git commit`, so
//! that their identity, hooks and signing apply.

use std::{
    collections::BTreeMap,
    fs, io,
    path::PathBuf,
    process::{Command, Stdio},
};

use super::{
    Checkout, FileChange, failed,
    trees::{as_blob, index_records},
};
use crate::{
    Content, Error, OnConflict, RepoPath, Result, git::process, merge_contents, path_from_bytes,
};

/// While one of these exists, `git commit` would conclude that operation.
const UNFINISHED: [(&str, &str); 3] =
    [("MERGE_HEAD", "merge"), ("CHERRY_PICK_HEAD", "cherry-pick"), ("REVERT_HEAD", "revert")];

/// A file's content before and after a change.
pub type FileEdit = (RepoPath, [Content; 2]);

pub struct PlannedCommit {
    /// A commit on no branch, which has the tree and the parent that the real one will have.
    pub id: String,
    pub parent: String,
    pub files: Vec<RepoPath>,
    /// These are left out, since their edits build on lines that the parent does not have.
    pub conflicts: Vec<RepoPath>,
    /// These are left out, since they are new and git ignores them.
    pub ignored: Vec<RepoPath>,
}

/// Runs git as the user would, with their terminal.
pub struct AsUser<'a> {
    pub variables: &'a BTreeMap<String, String>,
    /// The folder of the hooks, if any are to run.
    pub hooks: Option<PathBuf>,
}

impl Checkout {
    /// Applies `edits` to the commit `parent`.
    pub fn plan_commit(&self, parent: &str, edits: Vec<FileEdit>) -> Result<PlannedCommit> {
        let paths: Vec<RepoPath> = edits.iter().map(|it| it.0.clone()).collect();
        let ignored_paths = self.ignored_among(&paths)?;
        let (mut entries, mut conflicts, mut ignored) = (Vec::new(), Vec::new(), Vec::new());
        for ((path, [before, after]), ours) in
            edits.into_iter().zip(self.committed(parent, &paths)?)
        {
            let merged = merge_contents(&before, &ours, &after, OnConflict::KeepOurs);
            if ours == Content::Absent && ignored_paths.contains(&path) {
                ignored.push(path);
            } else if merged.has_conflict {
                conflicts.push(path);
            } else if merged.content != ours {
                let entry =
                    as_blob(&merged.content).map(|it| self.add_blob(&path, it)).transpose()?;
                entries.push((path, entry));
            }
        }
        let id = self.commit(&self.tree_with(parent, entries, &[])?, Some(parent), "Planned")?;
        let files = self.changes(parent, &id)?.into_iter().map(|it| it.path).collect();
        Ok(PlannedCommit { id, parent: parent.to_owned(), files, conflicts, ignored })
    }

    /// The edits that `changes` between two snapshots stand for.
    pub fn edits_of(&self, changes: &[FileChange]) -> Result<Vec<FileEdit>> {
        Ok(changes.iter().map(|it| it.path.clone()).zip(self.contents(changes)?).collect())
    }

    /// The edits between two commits, with the files as git would check them out here.
    pub fn edits_between(&self, from: &str, to: &str) -> Result<Vec<FileEdit>> {
        let _store = self.open_store()?;
        let changes = self.changes(from, to)?.into_iter().filter(|it| !it.is_submodule());
        let paths: Vec<RepoPath> = changes.map(|it| it.path).collect();
        let contents = self.committed(from, &paths)?.into_iter().zip(self.committed(to, &paths)?);
        Ok(paths.into_iter().zip(contents.map(Into::into)).collect())
    }

    /// The files whose staged changes are on the same lines as those of a planned commit.
    pub fn staged_conflicts(&self, planned: &PlannedCommit) -> Result<Vec<RepoPath>> {
        self.check_can_commit()?;
        let edits = self.edits_between(&planned.parent, &planned.id)?;
        Ok(self.plan_commit(&self.staged_commit()?, edits)?.conflicts)
    }

    /// Makes a planned commit on the current branch, and returns its id. What was staged stays so.
    pub fn commit_planned(&self, planned: &str, message: &str, user: &AsUser) -> Result<String> {
        self.check_can_commit()?;
        let parent = self.resolve(&format!("{planned}^"))?;
        if self.resolve("HEAD").is_ok_and(|it| it != parent) {
            return Err(Error::Git {
                command: "commit".into(),
                message: "another commit was made meanwhile".into(),
            });
        }
        let staged = self.staged_commit()?;
        let store = self.open_store()?;
        let temporary = self.temporary_folder(&store)?;
        let [index, text] = ["index", "message"].map(|it| temporary.path().join(it));
        // A copy of the index knows which files are unchanged, and which are outside a sparse checkout.
        if let Err(error) = self.copy_users_index(&index)
            && error.kind() != io::ErrorKind::NotFound
        {
            return Err(failed(&index)(error));
        }
        self.git("read-tree").index(&index).args(["--reset", "-i", planned]).bytes()?;
        fs::write(&text, message).map_err(failed(&text))?;
        let mut commit = self.users_git(user);
        commit.env("GIT_INDEX_FILE", &index).args(["commit", "--quiet", "--file"]).arg(&text);
        run_in_terminal(commit, "commit")?;

        let head = self.resolve("HEAD")?;
        let restaged = self.plan_commit(&staged, self.edits_between(&parent, &head)?)?.id;
        let entries = self.changes(&staged, &restaged)?.into_iter().map(|it| (it.path, it.after));
        let records = index_records(entries.collect(), &head);
        self.git("update-index").args(["-z", "--index-info"]).input(records).bytes()?;
        Ok(head)
    }

    /// Moves the branch of one of Cairn's worktrees, and leaves its files.
    pub fn move_branch(&self, commit: &str) -> Result<()> {
        self.git("reset").args(["-q", "--soft", commit]).bytes().map(drop)
    }

    /// Pushes `HEAD`. Git refuses unless that only adds commits to the remote's branch.
    pub fn push(&self, remote: &str, branch: &str, user: &AsUser) -> Result<()> {
        let mut push = self.users_git(user);
        push.args([
            "push",
            "--quiet",
            "--no-follow-tags",
            "--",
            remote,
            &format!("HEAD:refs/heads/{branch}"),
        ]);
        run_in_terminal(push, "push")
    }

    /// The folder of this working tree's hooks.
    pub fn hooks_folder(&self) -> Result<PathBuf> {
        let path = process::run(&self.top, &["rev-parse", "--git-path", "hooks"])?;
        Ok(self.folder().join(path_from_bytes(path.trim_ascii_end())))
    }

    fn check_can_commit(&self) -> Result<()> {
        let folder = self.git_folder.as_ref().ok_or(Error::NoRepository)?;
        match UNFINISHED.iter().find(|it| folder.join(it.0).exists()) {
            Some((_, what)) => Err(Error::UnfinishedInGit(what)),
            None => Ok(()),
        }
    }

    fn users_git(&self, AsUser { variables, hooks }: &AsUser) -> Command {
        let mut git = Command::new("git");
        git.env_clear().envs(variables.iter().filter(|it| process::is_safe_to_pass(it.0)));
        let mut setting = std::ffi::OsString::from("core.hooksPath=");
        setting.push(hooks.as_deref().unwrap_or("/dev/null".as_ref()));
        git.current_dir(self.folder()).arg("-c").arg(setting);
        git
    }
}

/// A hook shows its progress, and a key may ask for its passphrase.
fn run_in_terminal(mut git: Command, name: &str) -> Result<()> {
    let status = git.stdout(Stdio::from(io::stderr())).status().map_err(Error::GitMissing)?;
    if status.success() {
        return Ok(());
    }
    Err(Error::Git {
        command: name.to_owned(),
        message: "its own words, or a hook's, are above".into(),
    })
}
