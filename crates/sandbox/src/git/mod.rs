//! What a command may do with git: read the history, stage, and commit to its own branch.

mod copy;
mod nested;

use std::{
    collections::{BTreeSet, HashSet},
    fs,
    path::{Path, PathBuf},
    process::{Command, Stdio},
};

use cairn_repo::{common_git_folder, fields, git_folder, path_from_bytes};

pub(crate) use copy::GitCopy;
pub(crate) use nested::{disable, disable_hooks_and_settings};

use crate::{
    Policy, Variables,
    places::{Access, Places},
    toolchains::show_settings,
};

/// Cairn's snapshots have untracked secrets in them, and the others are keys.
const HIDDEN: [&str; 3] = ["cairn", "git-crypt", "crypt"];
/// No key to sign with is in reach, and nothing may go on in the background.
pub(crate) const SETTINGS: [(&str, &str); 5] = [
    ("commit.gpgSign", "false"),
    ("tag.gpgSign", "false"),
    ("gc.auto", "0"),
    ("maintenance.auto", "false"),
    ("core.fsmonitor", "false"),
];

pub(crate) struct Repository {
    pub(crate) top: PathBuf,
    /// This working tree's git folder.
    own: PathBuf,
    /// The git folder that all working trees share.
    common: PathBuf,
}

impl Repository {
    pub(crate) fn at(top: &Path) -> Option<Self> {
        let own = git_folder(top)?;
        Some(Self { top: top.to_owned(), common: common_git_folder(&own), own })
    }

    /// Git's listing of its settings, each with the file that it comes from.
    pub(crate) fn settings(&self, variables: &Variables) -> Vec<u8> {
        let mut listing = git(&self.top);
        listing.env_clear().envs(variables).args(["config", "-z", "--show-origin", "--list"]);
        output_of(&mut listing).unwrap_or_default()
    }

    /// Makes the repository and git's settings readable, and keeps hooks and settings that lie in
    /// the workspace from being written.
    pub(crate) fn show(&self, places: &mut Places, settings: &[u8], variables: &Variables) {
        places.set(&self.common, Access::Read);
        for folder in HIDDEN.map(|it| self.common.join(it)).into_iter().filter(|it| it.exists()) {
            places.set(folder, Access::Hidden);
        }
        let objects = self.common.join("objects");
        for other in fs::read_to_string(objects.join("info/alternates")).unwrap_or_default().lines()
        {
            places.show(&objects.join(other));
        }
        let mut files = HashSet::new();
        let home = Path::new(variables.get("HOME").map_or("", String::as_str));
        for [origin, setting] in fields(settings).collect::<Vec<_>>().as_chunks().0 {
            if let Some(file) = origin.strip_prefix(b"file:") {
                files.insert(self.top.join(path_from_bytes(file)));
            }
            let setting = String::from_utf8_lossy(setting);
            if let Some(("core.hookspath" | "core.excludesfile" | "core.attributesfile", path)) =
                setting.split_once('\n')
            {
                let path = path.strip_prefix("~/").map_or(self.top.join(path), |it| home.join(it));
                places.protect(&self.top, &path);
                if !path.starts_with(&self.top) && path.parent().is_some() && path != home {
                    places.show(&path);
                }
            }
        }
        for file in files {
            places.protect(&self.top, &file);
            show_settings(places, &file);
        }
        // Git would take a repository that a command makes in an empty submodule for that submodule.
        for folder in submodules(&self.top, &self.own.join("index")).unwrap_or_default() {
            if self.top.join(&folder).join(".git").symlink_metadata().is_err() {
                places.protect(&self.top, &self.top.join(folder));
            }
        }
        for hook in fs::read_dir(self.common.join("hooks")).into_iter().flatten().flatten() {
            if hook.file_type().is_ok_and(|it| it.is_symlink()) {
                places.protect(&self.top, &cairn_repo::real_path(&hook.path()));
            }
        }
    }

    /// Makes the files that a commit writes writable, for a mechanism that cannot mount.
    pub(crate) fn allow_commits(&self, places: &mut Places, policy: &Policy) {
        let files = ["index", "HEAD", "ORIG_HEAD", "COMMIT_EDITMSG", "MERGE_MSG", "AUTO_MERGE"];
        let branch = policy.branch.iter().map(|it| self.common.join("refs/heads").join(it));
        for file in files.iter().map(|it| self.own.join(it)).chain(branch) {
            places.set(file.with_added_extension("lock"), Access::Write);
            places.set(file, Access::Write);
        }
        let folders = ["objects", "logs", "lfs", "packed-refs.lock"].map(|it| self.common.join(it));
        for folder in folders.into_iter().chain([self.own.join("logs")]) {
            places.set(folder, Access::Write);
        }
    }

    /// The folders in which a commit makes files, for a mechanism that cannot allow a file before
    /// it exists.
    #[cfg(target_os = "linux")]
    pub(crate) fn allow_commits_by_folder(&self, places: &mut Places, policy: &Policy) {
        let branch = policy.branch.iter().map(|it| self.common.join("refs/heads").join(it));
        for folder in
            branch.filter_map(|it| Some(it.parent()?.to_owned())).chain([self.own.clone()])
        {
            let _ = fs::create_dir_all(&folder);
            places.set(folder, Access::Write);
        }
    }
}

pub(crate) fn add_settings(variables: &mut Variables, settings: &[(&str, &str)]) {
    let given: usize =
        variables.get("GIT_CONFIG_COUNT").and_then(|it| it.parse().ok()).unwrap_or(0);
    for (number, (key, value)) in (given..).zip(settings.iter().copied()) {
        variables.insert(format!("GIT_CONFIG_KEY_{number}"), key.into());
        variables.insert(format!("GIT_CONFIG_VALUE_{number}"), value.into());
    }
    variables.insert("GIT_CONFIG_COUNT".into(), (given + settings.len()).to_string());
}

pub(crate) fn tracked_among(top: &Path, paths: &[&PathBuf]) -> HashSet<PathBuf> {
    if paths.is_empty() {
        return HashSet::new();
    }
    // Most secret files are untracked, and searching the index for them is quicker than running git.
    let index = git_folder(top).and_then(|it| fs::read(it.join("index")).ok());
    let may_have = |index: &Vec<u8>| {
        let name = |path: &Path| {
            Some([path.strip_prefix(top).ok()?.as_os_str().as_encoded_bytes(), b"\0"].concat())
        };
        paths.iter().filter_map(|it| name(it)).any(|it| may_hold(index, &it))
    };
    if !index.as_ref().is_some_and(may_have) {
        return HashSet::new();
    }
    let listing =
        output_of(git(top).args(["ls-files", "-z", "--"]).args(paths)).unwrap_or_default();
    fields(&listing).map(|it| top.join(path_from_bytes(it))).collect()
}

/// The submodules in `index`, relative to `top`. Returns `None` if git cannot read that index.
fn submodules(top: &Path, index: &Path) -> Option<BTreeSet<PathBuf>> {
    const MODE: [u8; 4] = 0o160_000_u32.to_be_bytes();
    let bytes = fs::read(index).ok().filter(|it| it.starts_with(b"DIRC"))?;
    if !may_hold(&bytes, &MODE) {
        return Some(BTreeSet::new());
    }
    let listing = entries_in(top, index)?;
    let links = fields(&listing).filter(|it| it.starts_with(b"160000"));
    Some(
        links
            .filter_map(|it| it.splitn(2, |byte| *byte == b'\t').nth(1))
            .map(path_from_bytes)
            .collect(),
    )
}

/// Whether an index may have an entry with these bytes. Version 4 shortens its paths, and a split
/// index has entries elsewhere.
fn may_hold(index: &[u8], bytes: &[u8]) -> bool {
    let has = |bytes: &[u8]| memchr::memmem::find(index, bytes).is_some();
    index.starts_with(b"DIRC\0\0\0\x04") || has(bytes) || has(b"link\0")
}

fn entries_in(top: &Path, index: &Path) -> Option<Vec<u8>> {
    output_of(git(top).env("GIT_INDEX_FILE", index).args(["ls-files", "-zs"]))
}

fn git(top: &Path) -> Command {
    let mut git = Command::new("git");
    git.current_dir(top).stdin(Stdio::null()).env_remove("GIT_DIR").env_remove("GIT_INDEX_FILE");
    git.args([
        "--literal-pathspecs",
        "-c",
        "core.fsmonitor=false",
        "-c",
        "core.hooksPath=/dev/null",
    ]);
    git
}

fn output_of(git: &mut Command) -> Option<Vec<u8>> {
    git.output().ok().filter(|it| it.status.success()).map(|it| it.stdout)
}
