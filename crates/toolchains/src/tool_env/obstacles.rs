//! The ways in which a command in a worktree would still use the user's checkout.

use std::{
    fs,
    path::{Path, PathBuf},
    sync::LazyLock,
};

use cairn_repo::real_path;
use regex::Regex;

use super::WorktreeEnv;
use crate::{
    copying::{mentions, name_of},
    python,
};

/// Each manifest, with the programs that read it.
const MANIFESTS: [(&str, &str); 4] = [
    ("Cargo.toml", "cargo"),
    ("go.mod", "go"),
    ("go.work", "go"),
    ("package.json", "npm pnpm yarn npx bun node"),
];
const PYTHON_PROGRAMS: &str = "python python3 pytest ruff mypy uv poetry";

impl WorktreeEnv {
    pub const MANIFESTS: [&str; 4] =
        [MANIFESTS[0].0, MANIFESTS[1].0, MANIFESTS[2].0, MANIFESTS[3].0];

    /// Why `command` would not test the worktree's code, and what to set. The text completes a
    /// sentence that starts with "the check". `manifests` are the project's files with the names in
    /// [`Self::MANIFESTS`], relative to its top.
    pub fn obstacle(&self, command: &str, manifests: &[PathBuf]) -> Option<String> {
        if let Some(path) = self.path_in_checkout(command) {
            return Some(format!(
                "names {path}, which is in your checkout; write that path from the project's folder, under [checks]"
            ));
        }
        let runs = |programs: &str| {
            command.split([' ', '/', '\n']).any(|word| programs.split(' ').any(|it| it == word))
        };
        // A script or a Makefile could run any of them.
        let is_unknown = !runs(PYTHON_PROGRAMS) && MANIFESTS.iter().all(|it| !runs(it.1));
        let is_read = |path: &&PathBuf| {
            is_unknown || MANIFESTS.iter().any(|it| it.0 == name_of(path) && runs(it.1))
        };
        manifests.iter().filter(is_read).find_map(|it| self.obstacle_in(it))
    }

    fn obstacle_in(&self, manifest: &Path) -> Option<String> {
        static PARENT_PATH: LazyLock<Regex> = LazyLock::new(|| {
            Regex::new(r#"(?:\bpath *= *["']|=> *)(\.\./[^"'\s]+)"#).expect("the pattern is valid")
        });
        let name = manifest.display();
        let folder = manifest.parent()?;
        if name_of(manifest) == "package.json" {
            let (package, place) =
                self.link_into_checkout(&self.worktree.join(folder).join("node_modules"))?;
            return Some(format!(
                "would load {} from {}, in your checkout; have `setup` under [worktrees] install the packages, or leave node_modules to Cairn",
                name_of(&package),
                place.display()
            ));
        }
        let text = fs::read_to_string(self.worktree.join(manifest)).ok()?;
        let is_comment =
            |line: &&str| ["#", "//"].iter().any(|it| line.trim_start().starts_with(it));
        let code: String = text.split_inclusive('\n').filter(|it| !is_comment(it)).collect();
        if let Some(path) = self.path_in_checkout(&code) {
            return Some(format!(
                "would build {path}, which is in your checkout; make that path relative in {name}"
            ));
        }
        let is_only_beside_checkout = |path: &&str| {
            let from = |top: &Path| real_path(&top.join(folder).join(path));
            !from(&self.worktree).exists()
                && self.checkouts.iter().any(|it| from(it).exists() && !from(it).starts_with(it))
        };
        let path = PARENT_PATH
            .captures_iter(&code)
            .filter_map(|it| Some(it.get(1)?.as_str()))
            .find(is_only_beside_checkout)?;
        Some(format!(
            "needs {path}, which {name} names and which is only beside your checkout; have `setup` under [worktrees] link it there, from \"$CAIRN_CHECKOUT\""
        ))
    }

    /// Finds a checkout's file or folder in `text`. A tool in a virtual environment does not count.
    fn path_in_checkout(&self, text: &str) -> Option<String> {
        self.checkouts.iter().find_map(|checkout| {
            let folder = checkout.to_string_lossy();
            mentions(text, &folder).find_map(|at| {
                let rest = text[at + folder.len()..]
                    .split(|c: char| c.is_whitespace() || "\"';&|):".contains(c))
                    .next()?;
                let path = format!("{folder}{rest}");
                let mut above = Path::new(&path).ancestors().take_while(|it| it != checkout);
                let is_installed = above.any(python::is_environment);
                (!is_installed && self.counterpart(Path::new(&path)).is_some()).then_some(path)
            })
        })
    }

    /// A package in `modules` that is really one of the checkout's own, and where that is.
    fn link_into_checkout(&self, modules: &Path) -> Option<(PathBuf, PathBuf)> {
        let mut entries = modules.read_dir().ok()?.flatten().map(|it| it.path());
        entries.find_map(|entry| {
            if name_of(&entry).starts_with('@') {
                return self.link_into_checkout(&entry);
            }
            let place = real_path(&entry);
            let inner = place.strip_prefix(self.checkout_of(&place)?).ok()?;
            inner.iter().all(|it| it != "node_modules").then(|| (entry, place.clone()))
        })
    }
}
