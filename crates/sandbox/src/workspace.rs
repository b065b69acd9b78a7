//! Hides a working tree's secret files, and keeps its `.cairn` folder from being created.

use std::{
    collections::HashMap,
    fs, io,
    path::{Path, PathBuf},
    sync::{Arc, Mutex, Weak},
};

use cairn_repo::{decode_text, is_secret_file, real_path};

use crate::{
    git,
    places::{Access, Places, Secret},
    scan::Scan,
    variables::without_credentials,
};

/// The text that replaces a secret file. As a comment it breaks no program that loads `.env`.
pub(crate) const HIDDEN_TEXT: &str = "# Cairn's sandbox hides this file.\n";
/// A tracked file below one of these is made up, and tests need it.
const FIXTURE_FOLDERS: [&str; 6] = ["test", "spec", "fixture", "example", "sample", "mock"];
const MAX_SETTINGS_BYTES: u64 = 1 << 20;

/// Hides the secret files that were found below `top`, but for those at or below `allowed`.
pub(crate) fn hide_secrets(
    places: &mut Places,
    top: &Path,
    scan: &Scan,
    allowed: &[PathBuf],
) -> Vec<Secret> {
    let wanted = scan.secret.iter().filter(|path| !allowed.iter().any(|it| path.starts_with(it)));
    let found: Vec<&PathBuf> = wanted.filter(|it| is_secret_file(it)).collect();
    let tracked = git::tracked_among(top, &found);
    let mut secrets = Vec::new();
    for path in found {
        let real = real_path(path);
        let is_tracked = tracked.contains(path);
        if !real.is_file()
            || !places.access_to(&real).shows()
            || is_tracked && is_fixture(top, path)
        {
            continue;
        }
        let is_small = real.metadata().is_ok_and(|it| it.len() <= MAX_SETTINGS_BYTES);
        let text = if is_small { fs::read(&real).ok().map(decode_text) } else { None };
        let is_settings = [".npmrc", ".yarnrc", ".yarnrc.yml"].iter().any(|it| path.ends_with(it));
        let clean = text.as_deref().map(without_credentials);
        let stand_in = match clean {
            // Projects commit their defaults as `.env`, and their package manager's settings.
            Some(_) if clean == text && (is_settings || is_tracked && is_for_defaults(path)) => {
                continue;
            }
            Some(clean) if is_settings => clean,
            _ => HIDDEN_TEXT.to_owned(),
        };
        places.pin(top, &real);
        places.set(&real, Access::Text(stand_in.into_bytes()));
        secrets.push(Secret { path: real, is_tracked });
    }
    secrets
}

fn is_fixture(top: &Path, path: &Path) -> bool {
    let folders = path.parent().and_then(|it| it.strip_prefix(top).ok()).into_iter().flatten();
    let mut names = folders.map(|it| it.to_string_lossy().to_lowercase());
    names.any(|name| FIXTURE_FOLDERS.iter().any(|it| name.trim_matches('_').starts_with(it)))
}

fn is_for_defaults(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    name.contains(".env") || name.ends_with(".tfvars")
}

/// Only what exists can be made read-only, so an empty folder is there while commands run.
#[derive(Default)]
pub(crate) struct Placeholders(Mutex<HashMap<PathBuf, Weak<Placeholder>>>);

pub(crate) struct Placeholder(PathBuf);

impl Placeholders {
    /// Makes or shares the placeholder at `path`. Returns `None` if the user has something there.
    pub(crate) fn hold(&self, path: &Path) -> io::Result<Option<Arc<Placeholder>>> {
        let mut all = cairn_repo::locked(&self.0);
        all.retain(|_, it| it.strong_count() > 0);
        let held = all.get(path).and_then(Weak::upgrade);
        if path.symlink_metadata().is_ok() {
            return Ok(held);
        }
        fs_err::create_dir(path)?;
        let held = held.unwrap_or_else(|| Placeholder(path.to_owned()).into());
        all.insert(path.to_owned(), Arc::downgrade(&held));
        Ok(Some(held))
    }

    /// The last holder removes the folder under the lock, so that no command starts with it meanwhile.
    pub(crate) fn release(&self, placeholder: Arc<Placeholder>) {
        let _all = cairn_repo::locked(&self.0);
        if let Some(Placeholder(path)) = Arc::into_inner(placeholder) {
            // The folder stays if the user has put something in it.
            let _ = fs::remove_dir(path);
        }
    }
}
