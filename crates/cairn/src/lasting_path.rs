//! A path to this program that clients' settings can name, and that an upgrade will not break.
//!
//! `npx`, `uvx` and `pipx run` unpack Cairn into a cache, and some package managers into a folder for
//! each version. Unless a link leads there from a lasting place, Cairn keeps a copy of itself, which
//! any later version replaces when it runs.

use std::{
    env::consts::EXE_SUFFIX,
    fs, io,
    path::{Path, PathBuf},
};

use anyhow::Context;

use crate::environment;

const VERSION: &str = env!("CARGO_PKG_VERSION");
/// Folders whose contents come and go: the caches of npm, uv, pnpm, Bun and pipx.
const PASSING_FOLDERS: [&str; 7] =
    ["_npx", "archive-v", "environments-v", ".pnpm", "dlx", "bunx-", ".cache"];

pub(crate) fn find(is_dry_run: bool) -> anyhow::Result<PathBuf> {
    let real = environment::program().context("cannot tell where this program is")?;
    let mut places = environment::programs_on_path();
    places.retain(|place| dunce::canonicalize(place).is_ok_and(|it| it == real));
    if let Some(lasting) = places.into_iter().chain([real.clone()]).find(|it| !is_passing(it)) {
        return Ok(lasting);
    }
    let copy = path_of_copy().context("there is no home folder")?;
    if !is_dry_run && copy != real {
        make_copy(&real, &copy).with_context(|| format!("cannot write {}", copy.display()))?;
    }
    Ok(copy)
}

/// Brings the copy up to this version, if there is one. An older one could not open what this stores.
pub(crate) fn refresh_copy() {
    let Some(copy) = path_of_copy() else { return };
    let Ok(noted) = fs::read_to_string(copy.with_file_name("version")) else { return };
    let numbers = |version: &str| -> Vec<u64> {
        version.trim().split(['.', '-']).flat_map(str::parse).collect()
    };
    if numbers(&noted) < numbers(VERSION)
        && let Some(Err(error)) = environment::program().map(|real| make_copy(&real, &copy))
    {
        tracing::warn!(%error, "could not update Cairn's copy of itself");
    }
}

fn is_passing(path: &Path) -> bool {
    let is_passing = |name: &str| {
        PASSING_FOLDERS.iter().any(|it| name.starts_with(it))
            || name == "Caches"
            || name.contains(VERSION)
    };
    path.iter().any(|name| is_passing(&name.to_string_lossy()))
}

/// The copy is beside the data folder, which sandboxed commands cannot read.
fn path_of_copy() -> Option<PathBuf> {
    let data = environment::data_folder()?;
    let folder = data.with_file_name(if data.ends_with("data") { "bin" } else { "cairn-bin" });
    Some(folder.join(format!("cairn{EXE_SUFFIX}")))
}

fn make_copy(real: &Path, copy: &Path) -> io::Result<()> {
    let folder = copy.parent().ok_or(io::ErrorKind::NotFound)?;
    fs::create_dir_all(folder)?;
    let new = tempfile::NamedTempFile::new_in(folder)?.into_temp_path();
    fs::copy(real, &new)?;
    // Windows can move a program that is running, but not replace it.
    if cfg!(windows) {
        let _ = fs::rename(copy, copy.with_extension("old"));
    }
    new.persist(copy)?;
    fs::write(copy.with_file_name("version"), VERSION)
}
