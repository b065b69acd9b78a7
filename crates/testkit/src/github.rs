//! A bare remote, and a stand-in for `gh` that serves pull requests on it.

use std::{fs, os::unix::fs::PermissionsExt, path::PathBuf};

use serde_json::{Value, json};

use crate::Project;

impl Project {
    /// Where the stand-in looks for the remote.
    pub fn remote(&self) -> PathBuf {
        self.home().join("acme/shop")
    }

    /// Pushes `main` to a new bare remote named `origin`.
    pub fn add_remote(&self) {
        let remote = self.remote().display().to_string();
        self.git(&["init", "-q", "--bare", "-b", "main", &remote]);
        self.git(&["remote", "add", "origin", &remote]);
        self.git(&["push", "-q", "origin", "main"]);
    }

    pub fn remote_git(&self, arguments: &[&str]) -> String {
        self.git(&[&["-C", &self.remote().display().to_string()], arguments].concat())
    }

    /// Returns a `PATH` that has the stand-in.
    pub fn path_with_gh(&self) -> String {
        let bin = self.home().join("bin");
        if !bin.join("gh").exists() {
            self.write_program(bin.join("gh"), include_str!("../gh.py"));
            self.write(self.home().join("github.json"), json!({ "pulls": {} }).to_string());
        }
        format!("{}:{}", bin.display(), std::env::var("PATH").expect("a PATH"))
    }

    pub fn write_program(&self, path: impl AsRef<std::path::Path>, text: &str) {
        self.write(&path, text);
        fs::set_permissions(self.path(path), PermissionsExt::from_mode(0o755)).expect("a mode");
    }

    /// The stand-in's data: `pulls` by their numbers, and `logs` by their jobs.
    pub fn github(&self) -> Value {
        self.path_with_gh();
        serde_json::from_str(&self.text_of(self.home().join("github.json"))).expect("JSON")
    }

    pub fn change_github(&self, change: impl FnOnce(&mut Value)) {
        let mut state = self.github();
        change(&mut state);
        self.write(self.home().join("github.json"), state.to_string());
    }
}
