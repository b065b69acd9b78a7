//! Someone else's repository, fetched into the cache so that it can be read.
//!
//! Nothing in it is run: it is checked out with no hooks, filters, links or submodules.

mod address;

use std::{
    fs::{self, File},
    io,
    path::{Path, PathBuf},
    time::Duration,
};

pub use address::RemoteAddress;
use xxhash_rust::xxh3::xxh3_64;

use crate::{
    Cancellation, Error, Result, Roots, escape_controls, git::process, real_path, remove_folder,
};

const FOLDER: &str = "remotes";
const LOCK: &str = "lock";
const MAX_IDLE_TIME: Duration = Duration::from_secs(30 * 24 * 3600);
const SETTINGS: [&str; 7] = [
    "core.hooksPath=/dev/null",
    "core.symlinks=false",
    "core.longpaths=true",
    "submodule.recurse=false",
    "maintenance.auto=false",
    // A server that has stalled for a minute is given up.
    "http.lowSpeedLimit=1",
    "http.lowSpeedTime=60",
];

/// While this lives, no other process changes the files.
pub struct Fetched {
    /// The top of the repository, or the folder in it that the address named.
    pub folder: PathBuf,
    pub commit: String,
    _lock: File,
}

/// Whether `folder` is part of a repository that was fetched into `cache`.
pub fn is_fetched(folder: &Path, cache: &Path) -> bool {
    folder.starts_with(real_path(&cache.join(FOLDER)))
}

impl RemoteAddress {
    /// Fetches the ref's newest commit, without its history.
    pub fn fetch(&self, cache: &Path, cancellation: &Cancellation) -> Result<Fetched> {
        let key = format!("{} {:?}", self.public_url(), self.reference);
        let own = cache.join(FOLDER).join(format!("{:016x}", xxh3_64(key.as_bytes())));
        let top = own.join("files").join(self.name());
        let failed = |cause| Error::Open { path: own.clone(), cause };
        let lock = lock(&own).map_err(failed)?;
        // Git leaves locks behind if it is killed, so only a fetch that has ended well is built on.
        let finished = own.join("finished");
        let last = fs::read_to_string(&finished).ok();
        if last.is_none() {
            let _ = remove_folder(&top);
        }
        fs::create_dir_all(&top).map_err(failed)?;
        let roots = Roots::open(&[&top])?.with_cancellation(cancellation);
        if let Some(commit) =
            last.filter(|it| Some(it) == self.reference.as_ref() && top.join(".git").exists())
        {
            return Ok(Fetched { folder: roots.first_folder().to_owned(), commit, _lock: lock });
        }
        let _ = fs::remove_file(&finished);
        self.git(&roots, &["init", "--quiet", "--template="])?;
        fs::create_dir_all(top.join(".git/info")).map_err(failed)?;
        fs::write(top.join(".git/info/attributes"), "* -filter\n").map_err(failed)?;
        let inner = self.fetch_reference(&roots)?;
        self.git(&roots, &["checkout", "--quiet", "--force", "--detach", "FETCH_HEAD"])?;
        let commit = self.git(&roots, &["rev-parse", "HEAD"])?;
        fs::write(finished, &commit).map_err(failed)?;
        let folder = roots.first_folder().join(inner);
        if !folder.is_dir() {
            return Err(self.failure(&format!("it has no folder {inner}")));
        }
        Ok(Fetched { folder: real_path(&folder), commit, _lock: lock })
    }

    /// Returns the path that follows the ref. A page's link does not show where a branch's name ends.
    fn fetch_reference(&self, roots: &Roots) -> Result<&str> {
        let whole = self.reference.as_deref().unwrap_or("HEAD");
        let mut ends = whole.match_indices('/').map(|(at, _)| at).filter(|_| self.is_page);
        loop {
            let (name, inner) = whole.split_at(ends.next().unwrap_or(whole.len()));
            let options = ["fetch", "--quiet", "--depth=1", "--no-tags", "--no-recurse-submodules"];
            match self.git(roots, &[&options[..], &["--", &self.url, name]].concat()) {
                Err(Error::Fetch { problem, .. })
                    if problem.contains("couldn't find remote ref") =>
                {
                    if inner.is_empty() {
                        let is_id =
                            whole.len() >= 4 && whole.bytes().all(|it| it.is_ascii_hexdigit());
                        let advice = if is_id {
                            "give a commit by its whole id"
                        } else {
                            "`git ls-remote URL` lists those that it has"
                        };
                        return Err(
                            self.failure(&format!("it has no branch or tag {whole}; {advice}"))
                        );
                    }
                }
                other => return other.map(|_| inner.trim_start_matches('/')),
            }
        }
    }

    fn git(&self, roots: &Roots, arguments: &[&str]) -> Result<String> {
        let root = &roots.all[0];
        let mut git = process::command(root);
        git.args(SETTINGS.iter().flat_map(|setting| ["-c", setting])).args(arguments);
        git.env("GIT_ALLOW_PROTOCOL", "https:http:ssh:git:file");
        let output = process::finish(root, git, Vec::new(), 1 << 16)?;
        if output.status.success() {
            return Ok(String::from_utf8_lossy(&output.stdout).trim().to_owned());
        }
        let said = String::from_utf8_lossy(&output.stderr);
        let lines = said.lines().take_while(|line| !line.is_empty()).take(3);
        Err(self.failure(
            &lines.map(|it| it.trim_start_matches("fatal: ")).collect::<Vec<_>>().join(" "),
        ))
    }

    fn failure(&self, problem: &str) -> Error {
        let problem = self
            .credentials()
            .map_or(problem.to_owned(), |it| problem.replace(&format!("{it}@"), ""));
        Error::Fetch { url: self.public_url(), problem: escape_controls(&problem, &[]).to_string() }
    }
}

/// The lock's time says when the folder was last used.
fn lock(folder: &Path) -> io::Result<File> {
    fs::create_dir_all(folder)?;
    let file = File::create(folder.join(LOCK))?;
    file.lock()?;
    for other in folder.parent().into_iter().flat_map(Path::read_dir).flatten().flatten() {
        let used = other.path().join(LOCK).metadata().and_then(|it| it.modified());
        if used.is_ok_and(|it| it.elapsed().is_ok_and(|idle| idle > MAX_IDLE_TIME)) {
            let _ = remove_folder(&other.path());
        }
    }
    Ok(file)
}
