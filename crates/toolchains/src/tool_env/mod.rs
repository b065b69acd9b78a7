//! Gives a worktree what its commands need, and points their variables at it.

mod obstacles;
mod python;

use std::{
    env, fs, io,
    path::{Path, PathBuf},
};

use cairn_repo::{Cancellation, real_path, rebase_path};

use crate::{
    Variables,
    copying::{Copier, files_below, name_of},
    python::{is_built_in_place, is_environment},
};

/// These variables locate the user's own files, which may be inside a repository of dotfiles.
const KEPT_VARIABLES: [&str; 6] = ["HOME", "USERPROFILE", "XDG_", "CAIRN_", "GIT_", "TMP"];
/// Settings and lock files that projects often keep out of git, and that a build depends on.
const LOCAL_SETTINGS: [&str; 5] =
    ["go.work", "go.work.sum", "Cargo.lock", ".cargo/config.toml", "uv.lock"];
const CARGO_FOLDERS: [(&str, &str); 2] =
    [("CARGO_TARGET_DIR", "target-dir"), ("CARGO_BUILD_BUILD_DIR", "build-dir")];

/// A worktree and the checkouts that it came from. None of the paths has a link in it.
pub struct WorktreeEnv {
    /// The top of the working tree that the worktree was made from, and of each before that. The
    /// user's checkout is last.
    pub checkouts: Vec<PathBuf>,
    pub worktree: PathBuf,
    /// A folder for the worktree's tools, outside it.
    pub support: PathBuf,
}

impl WorktreeEnv {
    /// Copies files from the checkout, unless they are there already. `paths` are from its top.
    pub fn copy(&self, paths: &[PathBuf], cancellation: &Cancellation) -> io::Result<()> {
        let paths: Vec<PathBuf> = paths.iter().map(|it| self.checkouts[0].join(it)).collect();
        self.copier().copy_all(&paths, cancellation)
    }

    /// Gives the worktree the installed packages that it still lacks. `ignored` is what git ignores in
    /// the checkout, and `poetry_projects` are the folders with a `poetry.lock`; both from its top.
    pub fn provide(
        &self,
        ignored: &[PathBuf],
        poetry_projects: &[PathBuf],
        variables: &Variables,
        cancellation: &Cancellation,
    ) -> io::Result<()> {
        let is_cache =
            |it: &Path| matches!(name_of(it), ".cache" | ".vite" | ".vite-temp" | ".vitest");
        let mut files = Vec::new();
        for path in ignored {
            let source = self.checkouts[0].join(path);
            let own = self.worktree.join(path);
            if own.symlink_metadata().is_ok() || own.parent().is_none_or(|it| !it.is_dir()) {
                continue;
            } else if is_environment(&source) {
                self.layer_environment(&source, &own)?;
            } else if name_of(path) == "node_modules" || is_built_in_place(&source) {
                // Through links, Node would resolve a workspace's packages in the checkout.
                files.extend(files_below(&source, is_cache));
            } else if let Some(setting) = LOCAL_SETTINGS
                .iter()
                .find(|it| path.ends_with(it) || path.join("config.toml").ends_with(it))
            {
                files.push(if path.ends_with(setting) {
                    source
                } else {
                    source.join("config.toml")
                });
            }
        }
        self.copier().copy_all(&files, cancellation)?;
        for project in poetry_projects {
            self.provide_poetry_environment(project, variables)?;
        }
        Ok(())
    }

    /// Points the variables of a command at the worktree.
    pub fn apply(&self, variables: &mut Variables) -> io::Result<()> {
        self.redirect_python(variables)?;
        self.give_cargo_own_folders(variables);
        for (_, value) in variables
            .iter_mut()
            .filter(|it| KEPT_VARIABLES.iter().all(|kept| !it.0.starts_with(kept)))
        {
            // A URL is no list of paths.
            if value.contains("://") {
                continue;
            }
            let all: Vec<PathBuf> = env::split_paths(value).collect();
            let moved: Vec<PathBuf> =
                all.iter().map(|it| self.counterpart(it).unwrap_or(it.clone())).collect();
            if moved != all
                && let Ok(list) = env::join_paths(&moved)
            {
                *value = list.to_string_lossy().into_owned();
            }
        }
        Ok(())
    }

    /// The paths in the support folder that a command with these variables writes. The rest of the
    /// folder also runs outside the sandbox, and so must stay read-only.
    pub fn written_by_commands(&self, variables: &Variables) -> io::Result<Vec<PathBuf>> {
        let places = ["VIRTUAL_ENV", "CARGO_TARGET_DIR", "CARGO_BUILD_BUILD_DIR"]
            .map(|it| variables.get(it));
        let mut places: Vec<PathBuf> = places.into_iter().flatten().map(PathBuf::from).collect();
        places.retain(|it| it.parent() == Some(&self.support));
        for folder in &places {
            fs::create_dir_all(folder)?;
        }
        fs::File::options().create(true).append(true).open(self.missing_modules_file())?;
        places.push(self.missing_modules_file());
        Ok(places)
    }

    /// The worktree's copy of a path in a checkout, if there is one.
    pub(crate) fn counterpart(&self, path: &Path) -> Option<PathBuf> {
        if !path.is_absolute() {
            return None;
        }
        let real = real_path(path);
        let checkout = self.checkout_of(&real)?;
        Some(rebase_path(&real, checkout, &self.worktree)).filter(|it| it.exists())
    }

    pub(crate) fn checkout_of(&self, path: &Path) -> Option<&PathBuf> {
        self.checkouts.iter().find(|it| path.starts_with(it) && !path.starts_with(&self.worktree))
    }

    /// In a shared folder, Cargo takes one checkout's build for another's if the sources are older.
    fn give_cargo_own_folders(&self, variables: &mut Variables) {
        let home = |name: &str| variables.get(name).map(PathBuf::from);
        let cargo_home =
            home("CARGO_HOME").or(home("HOME").or(home("USERPROFILE")).map(|it| it.join(".cargo")));
        let folders = self.worktree.ancestors().map(|it| it.join(".cargo")).chain(cargo_home);
        let files = folders.flat_map(|it| ["config.toml", "config"].map(|name| it.join(name)));
        let config: String = files.filter_map(|it| fs::read_to_string(it).ok()).collect();
        let has_alias = variables.remove("CARGO_BUILD_TARGET_DIR").is_some();
        for (name, key) in CARGO_FOLDERS {
            let is_shared = match variables.get(name) {
                Some(folder) => Path::new(folder).is_absolute(),
                None => has_alias || config.contains(key),
            };
            if is_shared {
                variables.insert(
                    name.to_owned(),
                    self.support.join("cargo").to_string_lossy().into_owned(),
                );
            }
        }
    }

    fn copier(&self) -> Copier<'_> {
        Copier { from: &self.checkouts[0], to: &self.worktree }
    }
}
