//! Repositories inside the workspace. Git obeys their settings and hooks when anyone runs it there,
//! and a command can make one.

use std::{
    fs, io,
    path::{Path, PathBuf},
    sync::LazyLock,
};

use regex::Regex;

use crate::Denial;

/// The parts of a git folder that git runs, or takes settings from.
const ACTIVE_PARTS: [&str; 4] = ["hooks", "commondir", "config.worktree", "modules"];
const MAX_CONFIG_BYTES: u64 = 1 << 20;

/// Makes a `.git` that appeared during a command harmless. It may be the user's, so nothing is
/// deleted: whatever could run code gets the suffix `.disabled`.
pub(crate) fn disable_hooks_and_settings(git: &Path) -> io::Result<Option<Denial>> {
    static HARMLESS: LazyLock<Regex> = LazyLock::new(|| {
        let keys = "repositoryformatversion|filemode|bare|logallrefupdates|ignorecase|precomposeunicode|symlinks|\
            objectformat|refstorage|url|fetch|remote|merge|name|email";
        crate::pattern(&format!(r#"(?i)^\s*(\[\w+( "[^"\\\]]*")?\]|({keys}) *= *[^\\]*)?\s*$"#))
    });
    let config = git.join("config");
    let mut parts = vec![git.to_owned()];
    let mut cleaned_config = None;
    if git.symlink_metadata()?.is_dir() {
        let is_sample = |it: io::Result<fs::DirEntry>| {
            it.is_ok_and(|it| it.path().extension().is_some_and(|it| it == "sample"))
        };
        let is_idle = |path: &PathBuf| {
            path.symlink_metadata().is_err()
                || !path.is_symlink() && path.read_dir().is_ok_and(|mut it| it.all(is_sample))
        };
        parts = ACTIVE_PARTS.iter().map(|it| git.join(it)).filter(|it| !is_idle(it)).collect();
        if let Ok(metadata) = config.symlink_metadata() {
            let is_plain = metadata.is_file() && metadata.len() < MAX_CONFIG_BYTES;
            let text = if is_plain { fs::read_to_string(&config).ok() } else { None };
            let lines = text.iter().flat_map(|it| it.split_inclusive('\n'));
            let kept: String = lines.filter(|it| HARMLESS.is_match(it)).collect();
            cleaned_config = Some(kept).filter(|it| Some(it) != text.as_ref());
        }
    }
    if cleaned_config.is_some() {
        parts.push(config.clone());
    }
    for part in &parts {
        disable(part)?;
    }
    if let Some(text) = cleaned_config {
        fs_err::write(&config, text)?;
    }
    Ok((!parts.is_empty()).then(|| Denial::Disarmed(git.to_owned())))
}

/// Adds the suffix `.disabled` to a name, as often as it takes to find a free one.
pub(crate) fn disable(path: &Path) -> io::Result<()> {
    let mut names = std::iter::successors(Some(path.to_owned()), |it| {
        Some(it.with_added_extension("disabled"))
    });
    fs_err::rename(path, names.find(|it| it.symlink_metadata().is_err()).unwrap_or_default())
}
