//! Real folders, git repositories and a scripted model server for tests. Internal to Cairn: no
//! public API.

mod acp_agent;
#[cfg(unix)]
mod github;
mod model_server;
mod provider;
mod rules;
mod scripted_model;
mod wire;

use std::{
    collections::BTreeMap,
    ffi::OsStr,
    fs,
    path::{Path, PathBuf},
    process::Command,
    time::Duration,
};

use proptest::test_runner::{Config, RngSeed};
use tempfile::TempDir;

pub use acp_agent::acp_agent;
pub use model_server::{ModelServer, Received, Script, Tail};
pub use provider::{sent_to, serve, write_config};
pub use scripted_model::{Cue, call, create, cued, scripted_model, shell};
pub use wire::APIS;

/// How long a test waits for anything. It only keeps a broken test from hanging.
pub const WAIT_TIMEOUT: Duration = Duration::from_secs(90);

/// A project folder beside an empty home folder. Both are removed when it is dropped.
pub struct Project {
    base: TempDir,
}

impl Project {
    /// A plain folder with these files.
    pub fn with(files: &[(&str, &str)]) -> Self {
        let project = Self { base: tempfile::tempdir().expect("a temporary folder") };
        for folder in [project.root(), project.home()] {
            fs::create_dir(folder).expect("a new folder");
        }
        for (path, text) in files {
            project.write(path, text);
        }
        project
    }

    /// A repository on `main`, with these files in its first commit. With none, it has no commit.
    pub fn in_git(files: &[(&str, &str)]) -> Self {
        let project = Self::with(files);
        project.git(&["init", "-q", "-b", "main"]);
        if !files.is_empty() {
            project.commit();
        }
        project
    }

    pub fn root(&self) -> PathBuf {
        self.base.path().join("project")
    }

    /// The home folder, which is outside the root.
    pub fn home(&self) -> PathBuf {
        self.base.path().join("home")
    }

    pub fn path(&self, path: impl AsRef<Path>) -> PathBuf {
        self.root().join(path)
    }

    pub fn write(&self, path: impl AsRef<Path>, content: impl AsRef<[u8]>) {
        let path = self.path(path);
        fs::create_dir_all(path.parent().expect("a parent")).expect("a new folder");
        fs::write(path, content).expect("a new file");
    }

    pub fn read(&self, path: impl AsRef<Path>) -> Vec<u8> {
        fs::read(self.path(path)).expect("a file")
    }

    pub fn text_of(&self, path: impl AsRef<Path>) -> String {
        String::from_utf8_lossy(&self.read(path)).into_owned()
    }

    /// Returns everything below the root, folders and links too, with its permissions and content.
    pub fn files(&self) -> BTreeMap<PathBuf, String> {
        let mut files = BTreeMap::new();
        let mut folders = vec![PathBuf::new()];
        while let Some(folder) = folders.pop() {
            for entry in fs::read_dir(self.path(&folder)).expect("a folder").flatten() {
                let path = folder.join(entry.file_name());
                let metadata = entry.metadata().expect("metadata");
                let content = match fs::read_link(entry.path()) {
                    Ok(target) => target.display().to_string(),
                    Err(_) if metadata.is_dir() => String::new(),
                    Err(_) => self.read(&path).escape_ascii().to_string(),
                };
                if metadata.is_dir() {
                    folders.push(path.clone());
                }
                files.insert(path, format!("{:?} {content}", metadata.permissions()));
            }
        }
        files
    }

    pub fn commit(&self) {
        self.git(&["add", "-A"]);
        self.git(&["commit", "-q", "-m", "work"]);
    }

    /// The content of every object that a ref leads to, as `git push --mirror` would send it.
    pub fn all_that_git_can_push(&self) -> String {
        let script = "git rev-list --all --objects --no-object-names | git cat-file --batch";
        let output = self.command("sh").args(["-c", script]).output().expect("a shell");
        assert!(output.status.success() && !output.stdout.is_empty());
        String::from_utf8_lossy(&output.stdout).into_owned()
    }

    /// Makes a Python environment in which `sources` is installed as `pip install -e` does it.
    /// Returns the variables that activate it.
    pub fn editable_python(
        &self,
        place: impl AsRef<Path>,
        sources: &str,
    ) -> BTreeMap<String, String> {
        let place = self.path(place);
        let made =
            self.command("python3").args(["-m", "venv", "--without-pip"]).arg(&place).status();
        assert!(made.expect("python3 on PATH").success());
        let version =
            fs::read_dir(place.join("lib")).expect("a folder").flatten().next().expect("a version");
        self.write(
            version.path().join("site-packages/shop.pth"),
            self.path(sources).to_string_lossy().as_bytes(),
        );
        let path = format!("{}/bin:{}", place.display(), std::env::var("PATH").unwrap_or_default());
        [("VIRTUAL_ENV".to_owned(), place.display().to_string()), ("PATH".to_owned(), path)].into()
    }

    /// `pid` may list several ids, with commas between them. A sandbox on Linux gives processes ids
    /// of its own, so they are looked for among the processes that have this home folder.
    pub fn is_alive(&self, pid: &str) -> bool {
        if cfg!(target_os = "linux") {
            let home = format!("HOME={}\0", self.home().display());
            let is_listed = |process: PathBuf| {
                let read = |name| fs::read_to_string(process.join(name)).unwrap_or_default();
                let status = read("status");
                let own = status
                    .lines()
                    .find(|it| it.starts_with("NSpid"))
                    .and_then(|it| it.rsplit('\t').next());
                pid.split(',').any(|it| Some(it) == own) && read("environ").contains(&home)
            };
            return fs::read_dir("/proc")
                .expect("a folder")
                .flatten()
                .any(|it| is_listed(it.path()));
        }
        let state =
            self.command("ps").args(["-o", "stat=", "-p", pid]).output().expect("ps").stdout;
        String::from_utf8_lossy(&state).split_whitespace().any(|it| !it.starts_with('Z'))
    }

    /// Whether any file in Cairn's data folder or cache contains `secret`.
    pub fn has_stored(&self, secret: &str) -> bool {
        let mut grep = self.command("grep");
        let folders = ["cairn/data", "cairn/cache"].map(|it| self.home().join(it));
        let folders: Vec<_> = folders.iter().filter(|it| it.exists()).collect();
        assert!(!folders.is_empty(), "Cairn has stored nothing to look in");
        grep.args(["-rqF", secret]).args(folders);
        grep.status().expect("grep on PATH").success()
    }

    /// Runs git in the root and returns what it prints.
    pub fn git(&self, arguments: &[&str]) -> String {
        let mut git = self.command("git");
        git.args(["-c", "user.name=Test", "-c", "user.email=test@example.com"]).args(arguments);
        let output = git.output().expect("git on PATH");
        assert!(
            output.status.success(),
            "git {arguments:?}: {}",
            String::from_utf8_lossy(&output.stderr)
        );
        String::from_utf8_lossy(&output.stdout).into_owned()
    }

    /// A command in the root, with the temporary home and nothing else of the environment but
    /// what is needed to start programs.
    pub fn command(&self, program: impl AsRef<OsStr>) -> Command {
        // To search a changed `PATH`, the standard library forks, which is slow in a large process.
        let search_path = std::env::var_os("PATH").unwrap_or_default();
        let mut places = std::env::split_paths(&search_path).map(|it| it.join(program.as_ref()));
        let found = places.find(|it| it.is_absolute() && it.is_file());
        let mut command = Command::new(found.unwrap_or(program.as_ref().into()));
        command.current_dir(self.root()).env_clear();
        command.envs(
            ["PATH", "SYSTEMROOT"].iter().filter_map(|name| Some((name, std::env::var_os(name)?))),
        );
        command.envs(["HOME", "TMPDIR", "TMP"].map(|name| (name, self.home())));
        command.env("CAIRN_HOME", self.home().join("cairn")).env("GIT_CONFIG_NOSYSTEM", "1");
        command
    }
}

/// An image of one red pixel.
pub const DOT_GIF: &[u8] =
    b"GIF89a\x01\0\x01\0\x80\0\0\xff\0\0\0\0\0,\0\0\0\0\x01\0\x01\0\0\x02\x02D\x01\0;";

/// A small repository with two Python files, a text file and a binary file.
pub fn shop() -> Project {
    Project::in_git(&[
        (
            "cart.py",
            "import money\n\nclass A:\n    def run(self, x: int) -> str:\n        return money.round_up(x)\n",
        ),
        ("lib/notes.txt", "one\ntwo\nthree\nfour\nfive\n"),
        ("logo.png", "\0"),
        ("money.py", "def round_up(x):\n    return x + 1\n"),
    ])
}

/// Sets up git filters. `*.nb` loses its outputs, as with nbstripout. `*.secret` is enciphered with
/// a key that is looked for in the working tree's own git folder, as with git-crypt.
pub fn add_filters(project: &Project) {
    let cipher = r#"test -e "$(git rev-parse --git-dir)/git-crypt/key" && tr a-z n-za-m"#;
    for (key, value) in [
        ("filter.strip.clean", "sed /^out:/d"),
        ("filter.crypt.clean", cipher),
        ("filter.crypt.smudge", cipher),
        ("filter.crypt.required", "true"),
    ] {
        project.git(&["config", key, value]);
    }
    project.write(".git/git-crypt/key", "");
    project
        .write(".gitattributes", "*.nb filter=strip\n*.secret filter=crypt\n*.txt text eol=crlf\n");
}

/// A config for proptest that tries the same cases on every run.
pub fn seeded(cases: u32) -> Config {
    Config { cases, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() }
}

/// A string shaped like a GitHub token. It is built here, so that no scanner takes the tests for a
/// leak.
pub fn fake_token() -> String {
    format!("ghp_{}", "a1B2c3".repeat(6))
}

/// A string shaped like a PEM private key. Every line of its body starts with `MIIE`.
pub fn fake_private_key() -> String {
    let (label, line) = ("RSA PRIVATE KEY-----", format!("MIIE{}\n", "vQIBADAN+/".repeat(6)));
    format!("-----BEGIN {label}\n{}MIIE==\n-----END {label}\n", line.repeat(8))
}

#[track_caller]
pub fn assert_has(text: &str, parts: &[&str]) {
    for part in parts {
        assert!(text.contains(part), "no {part:?} in:\n{text}");
    }
}

#[track_caller]
pub fn assert_lacks(text: &str, parts: &[&str]) {
    for part in parts {
        assert!(!text.contains(part), "{part:?} is in:\n{text}");
    }
}
