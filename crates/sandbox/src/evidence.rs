//! Works out which files and variables a command was denied.
//!
//! The system does not report a file that it has refused, so those are read from the command and
//! its output. That only explains: nothing is enforced here.

use std::{
    collections::BTreeSet,
    fs,
    path::{Path, PathBuf},
    sync::LazyLock,
};

use cairn_repo::real_path;
use regex::Regex;

use crate::{
    Denial, Host, Policy,
    network::is_socket,
    pattern,
    places::{Access, Places, Secret},
    scan::TOOL_FOLDERS,
    workspace::HIDDEN_TEXT,
};

const MAX_NAMED: usize = 5;
/// The most paths of one output that are examined, since each costs a look at the disk.
const MAX_EXAMINED: usize = 200;

pub(crate) struct Evidence<'a> {
    pub(crate) script: &'a str,
    pub(crate) output: &'a str,
    pub(crate) has_failed: bool,
    pub(crate) policy: &'a Policy,
    pub(crate) places: &'a Places,
    pub(crate) home: &'a Path,
}

impl Evidence<'_> {
    pub(crate) fn denials(&self, secrets: &[Secret], withheld: &[String]) -> Vec<Denial> {
        static REFUSED: LazyLock<Regex> = LazyLock::new(|| {
            pattern(
                "(?i-u)read-only file system|resource busy|permission denied|not permitted|cannot (lock|touch|create)|EROFS|EBUSY|EACCES|EPERM",
            )
        });
        static MISSING: LazyLock<Regex> = LazyLock::new(|| {
            pattern(
                "(?i-u)no such file|ENOENT|not found|does not exist|cannot (find|connect)|refused",
            )
        });
        let mut found = BTreeSet::new();
        let complaints =
            self.output.lines().filter(|it| REFUSED.is_match(it) || MISSING.is_match(it));
        let lines = complaints.chain(self.has_failed.then_some(self.script));
        let paths = lines.flat_map(|line| self.paths_in(line).map(move |it| (it, line)));
        for (path, line) in paths.take(MAX_EXAMINED) {
            found.extend(self.denial_at(path, line != self.script && REFUSED.is_match(line)));
        }
        let has_trouble = self.has_failed || self.output.contains("error:");
        let is_named =
            |name: &str| has_word(self.script, name) || has_trouble && has_word(self.output, name);
        let was_read = self.output.contains(HIDDEN_TEXT.trim_end());
        for Secret { path, .. } in
            secrets.iter().filter(|it| it.path.starts_with(&self.policy.workspace))
        {
            let name = path.strip_prefix(&self.policy.folder).unwrap_or(path).to_string_lossy();
            if is_named(&name) || was_read && secrets.len() == 1 || self.misses_setting_in(path) {
                found.insert(Denial::Read(path.clone()));
            }
        }
        for folder in &self.places.pinned {
            let name = folder.strip_prefix(&self.policy.folder).unwrap_or(folder).to_string_lossy();
            if self.output.lines().any(|it| it.contains("resource busy") && has_word(it, &name)) {
                found.insert(Denial::Protected(folder.clone()));
            }
        }
        // Git does not name the file.
        if self.output.contains("Cannot save the current status") {
            found.insert(Denial::Protected(".git/refs/stash".into()));
        }
        found.extend(withheld.iter().filter(|it| is_named(it)).cloned().map(Denial::Variable));
        let written: Vec<Denial> = found.iter().filter_map(Denial::as_read).collect();
        let shown = found.into_iter().filter(|it| !written.contains(it));
        shown.map(|it| it.relative_to(&self.policy.workspace)).take(MAX_NAMED).collect()
    }

    /// For a mechanism that does not see connections: this machine's ports that the command names.
    pub(crate) fn local_servers(&self) -> Vec<Denial> {
        #[cfg(target_os = "linux")]
        if self.has_failed {
            let is_named = |port: &u16| {
                [self.script, self.output].iter().any(|it| has_word(it, &port.to_string()))
            };
            let ports = crate::network::listening_ports().into_iter().filter(is_named);
            let hosts = ports.map(|it| Host::reached_at("localhost", it));
            return hosts
                .filter(|host| !self.policy.hosts.iter().any(|it| it.covers(host)))
                .map(Denial::Host)
                .collect();
        }
        Vec::new()
    }

    fn denial_at(&self, path: PathBuf, was_refused: bool) -> Option<Denial> {
        let is_own = ["/dev", "/proc"].iter().any(|it| path.starts_with(it));
        let is_inner = self.places.is_untrusted(&path) || path.iter().any(|it| it == ".git");
        let is_ancestor = self.places.all.keys().any(|it| it.starts_with(&path) && *it != path);
        match self.places.access_to(&path) {
            _ if is_own => None,
            _ if is_socket(&path) => {
                let is_allowed =
                    |it: &Host| matches!(it, Host::Socket(own) if real_path(own) == path);
                (!self.policy.hosts.iter().any(is_allowed))
                    .then_some(Denial::Host(Host::Socket(path)))
            }
            Access::Read | Access::Text(_) if was_refused && is_inner => {
                Some(Denial::Protected(path))
            }
            Access::Read if was_refused => Some(Denial::Write(path)),
            Access::Hidden if was_refused && !path.exists() => Some(Denial::Write(path)),
            Access::Hidden | Access::Own(_) if path.exists() && !is_ancestor && !is_inner => {
                let own = self.places.all.iter().find_map(|(at, access)| match access {
                    Access::Own(own) => {
                        Some(own.join(path.strip_prefix(at).ok()?)).filter(|it| it.exists())
                    }
                    _ => None,
                });
                own.is_none().then_some(Denial::Read(path))
            }
            _ => None,
        }
    }

    fn paths_in(&self, line: &str) -> impl Iterator<Item = PathBuf> {
        let words = line.split(|c: char| c.is_whitespace() || "'\"`‘’“”:;,=<>|&()[]".contains(c));
        let words = words
            .map(|it| it.trim_end_matches('.'))
            .filter(|it| it.contains('/') || it.starts_with('.'));
        // A shell starts its complaints with its own path.
        let words =
            words.filter(move |it| !line.strip_prefix(it).is_some_and(|it| it.starts_with(": ")));
        words.map(|word| {
            let in_home = ["~/", "$HOME/", "${HOME}/"].iter().find_map(|it| word.strip_prefix(it));
            real_path(&in_home.map_or(self.policy.folder.join(word), |it| self.home.join(it)))
        })
    }

    /// Whether a failure names a variable that this file sets.
    fn misses_setting_in(&self, file: &Path) -> bool {
        static SETTING: LazyLock<Regex> =
            LazyLock::new(|| pattern(r"(?m-u)^(?:export )?([A-Z][A-Z0-9]*_[A-Z0-9_]+) *="));
        let is_small = self.has_failed && file.metadata().is_ok_and(|it| it.len() < 64 << 10);
        if !is_small {
            return false;
        }
        let text = fs::read_to_string(file).unwrap_or_default();
        SETTING.captures_iter(&text).any(|it| has_word(self.output, &it[1]))
    }
}

/// The files that were written into `layer`, other than tools' caches.
pub(crate) fn discarded(layer: &Path) -> Option<Denial> {
    let mut files = Vec::new();
    let mut folders = vec![layer.to_owned()];
    while files.len() < MAX_NAMED
        && let Some(folder) = folders.pop()
    {
        for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
            let (name, path) = (entry.file_name().to_string_lossy().into_owned(), entry.path());
            let is_cache = TOOL_FOLDERS.contains(&&*name)
                || [".coverage", "coverage", ".git", ".venv", ".cache"]
                    .iter()
                    .any(|it| name == *it)
                || [".egg-info", ".tsbuildinfo"].iter().any(|it| name.ends_with(it));
            match entry.file_type() {
                _ if is_cache => {}
                Ok(kind) if kind.is_dir() => folders.push(path),
                _ => files.extend(path.strip_prefix(layer).map(Path::to_owned)),
            }
        }
    }
    files.sort();
    files.truncate(MAX_NAMED);
    (!files.is_empty()).then_some(Denial::Discarded(files))
}

fn has_word(text: &str, word: &str) -> bool {
    let is_part = |c: char| c.is_alphanumeric() || c == '_';
    text.match_indices(word).any(|(at, _)| {
        let after = &text[at + word.len()..];
        !text[..at].ends_with(is_part) && !after.trim_start_matches('.').starts_with(is_part)
    })
}
