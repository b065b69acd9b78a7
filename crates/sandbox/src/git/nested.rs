//! Repositories inside the workspace. Git obeys their settings and hooks when anyone runs it there,
//! and a command can make one.

use std::{
    fs, io,
    path::{Path, PathBuf},
    sync::LazyLock,
};

use regex::Regex;

use crate::Denial;

/// What git would run, or take settings from.
const ACTIVE_PARTS: [&str; 4] = ["hooks", "commondir", "config.worktree", "modules"];
const MAX_CONFIG_BYTES: u64 = 1 << 20;

/// For a `.git` that has appeared while a command ran. It may be the user's, so nothing is deleted:
/// what could run code gets the ending `.disabled`.
pub(crate) fn disarm(git: &Path) -> io::Result<Option<Denial>> {
    static HARMLESS: LazyLock<Regex> = LazyLock::new(|| {
        let keys = "repositoryformatversion|filemode|bare|logallrefupdates|ignorecase|precomposeunicode|symlinks|\
            objectformat|refstorage|url|fetch|remote|merge|name|email";
        crate::pattern(&format!(r#"(?i)^\s*(\[\w+( "[^"\\\]]*")?\]|({keys}) *= *[^\\]*)?\s*$"#))
    });
    let (config, mut parts) = (git.join("config"), vec![git.to_owned()]);
    let mut harmless = None;
    if git.symlink_metadata()?.is_dir() {
        let is_sample = |it: io::Result<fs::DirEntry>| {
            it.is_ok_and(|it| it.path().extension().is_some_and(|it| it == "sample"))
        };
        let is_idle = |path: &PathBuf| {
            path.symlink_metadata().is_err()
                || !path.is_symlink() && path.read_dir().is_ok_and(|mut it| it.all(is_sample))
        };
        parts = ACTIVE_PARTS.iter().map(|it| git.join(it)).filter(|it| !is_idle(it)).collect();
        if let Ok(facts) = config.symlink_metadata() {
            let is_plain = facts.is_file() && facts.len() < MAX_CONFIG_BYTES;
            let text = is_plain.then(|| fs::read_to_string(&config).ok()).flatten();
            let lines = text.iter().flat_map(|it| it.split_inclusive('\n'));
            let kept: String = lines.filter(|it| HARMLESS.is_match(it)).collect();
            harmless = Some(kept).filter(|it| Some(it) != text.as_ref());
        }
    }
    parts.extend(harmless.as_ref().map(|_| config.clone()));
    parts.iter().try_for_each(|it| disable(it))?;
    harmless.map(|it| fs_err::write(&config, it)).transpose()?;
    Ok((!parts.is_empty()).then(|| Denial::Disarmed(git.to_owned())))
}

/// Gives it the ending `.disabled`.
pub(crate) fn disable(path: &Path) -> io::Result<()> {
    let mut names = std::iter::successors(Some(path.to_owned()), |it| {
        Some(it.with_added_extension("disabled"))
    });
    fs_err::rename(path, names.find(|it| it.symlink_metadata().is_err()).unwrap_or_default())
}
