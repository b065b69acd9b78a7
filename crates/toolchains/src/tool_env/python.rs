//! Python in a worktree: a hook that redirects imports, and virtual environments of its own.

use std::{
    borrow::Cow,
    env,
    fs::{self, File},
    io,
    path::{Path, PathBuf},
    process::{Command, Stdio},
    sync::LazyLock,
};

use cairn_repo::{Cancellation, path_from_bytes, real_path, rebase_path};
use regex::Regex;
use xxhash_rust::xxh3::xxh3_64;

use super::WorktreeEnv;
use crate::{
    Variables,
    copying::{Copier, files_below, name_of},
    path_name,
    python::{MARKER, is_environment},
};

const HOOK: [(&str, &str); 2] = [
    ("cairn_worktree.py", include_str!("../../python/cairn_worktree.py")),
    ("sitecustomize.py", include_str!("../../python/sitecustomize.py")),
];
const LAYER_FILE: &str = "zz_cairn_worktree.pth";
const HOOK_VARIABLE: &str = "CAIRN_PYTHON_HOOK";
const PROGRAMS: &str = if cfg!(windows) { "Scripts" } else { "bin" };

impl WorktreeEnv {
    /// Rewrites a check's command so that a `PYTHONPATH=tests` in it does not turn the hook off.
    pub fn keeping_hook(command: &str) -> Cow<'_, str> {
        static SETTING: LazyLock<Regex> =
            LazyLock::new(|| Regex::new(r"\bPYTHONPATH=(\S)").expect("the pattern is valid"));
        if cfg!(windows) {
            return Cow::Borrowed(command);
        }
        SETTING.replace_all(command, format!("PYTHONPATH=\"$${HOOK_VARIABLE}\":$1"))
    }

    /// The files of the checkout that Python was kept from importing since this was last asked.
    pub fn take_missing_modules(&self) -> Vec<String> {
        let list = self.missing_modules_file();
        let text = fs::read_to_string(&list).unwrap_or_default();
        let _ = fs::write(list, "");
        let mut paths: Vec<String> = text.lines().map(str::to_owned).collect();
        paths.sort();
        paths.dedup();
        paths
    }

    pub(crate) fn redirect_python(&self, variables: &mut Variables) -> io::Result<()> {
        self.write_hook()?;
        let active =
            variables.get("VIRTUAL_ENV").map(PathBuf::from).filter(|it| is_environment(it));
        if let Some(active) = active.filter(|it| !real_path(it).starts_with(&self.worktree)) {
            let key = xxh3_64(active.as_os_str().as_encoded_bytes());
            let own = self.counterpart(&active).filter(|it| is_environment(it));
            let own = own.unwrap_or_else(|| self.support.join(format!("venv-{key:016x}")));
            self.layer_environment(&active, &own)?;
            prepend_path(variables, &path_name(variables), own.join(PROGRAMS))?;
            variables.insert("VIRTUAL_ENV".into(), own.to_string_lossy().into_owned());
        }
        // uv would install the worktree into that environment, in place of the user's checkout.
        variables.retain(|name, value| {
            name != "UV_PROJECT_ENVIRONMENT" || Path::new(value).is_relative()
        });
        variables.insert(HOOK_VARIABLE.into(), self.hook_folder().to_string_lossy().into_owned());
        prepend_path(variables, "PYTHONPATH", self.hook_folder())
    }

    /// Poetry finds its environment by the project's path, so it would make an empty one.
    pub(crate) fn provide_poetry_environment(
        &self,
        project: &Path,
        variables: &Variables,
    ) -> io::Result<()> {
        // Poetry runs a project's plugins, so it is asked in the user's own checkout.
        let checkout = self.checkouts.last().unwrap_or(&self.worktree);
        let source = checkout.join(project);
        let own = self.worktree.join(project).join(".venv");
        if !source.is_dir() || own.symlink_metadata().is_ok() {
            return Ok(());
        }
        let poetry = which::which_in("poetry", variables.get(&path_name(variables)), &source);
        let Ok(poetry) = poetry else { return Ok(()) };
        let mut query = Command::new(poetry);
        query.args(["env", "info", "--path"]).current_dir(&source).env_clear().envs(variables);
        let answer = query.stdin(Stdio::null()).output()?;
        match path_from_bytes(answer.stdout.trim_ascii()) {
            found if found.is_absolute() && is_environment(&found) => {
                self.layer_environment(&found, &own)
            }
            _ => Ok(()),
        }
    }

    /// Makes `own` an environment that has all the packages of `base`, without a copy of them. What
    /// is installed in it stays there, so `pip install -e .` leaves the user's environment alone.
    pub(crate) fn layer_environment(&self, base: &Path, own: &Path) -> io::Result<()> {
        self.write_hook()?;
        let lock = File::create(self.support.join("venv.lock"))?;
        lock.lock()?;
        if is_environment(own) {
            return Ok(());
        }
        let programs = files_below(&base.join(PROGRAMS), |it| name_of(it) == "__pycache__");
        // A command may have left links there, which writing would follow.
        cairn_repo::remove_folder(own).map_err(io::Error::other)?;
        fs::create_dir_all(own)?;
        fs::write(own.join(".gitignore"), "*\n")?;
        Copier { from: base, to: own }.copy_all(&programs, &Cancellation::default())?;
        let versions =
            base.join("lib").read_dir().into_iter().flatten().flatten().map(|it| it.path());
        let all = versions.chain([base.join("Lib")]).map(|it| it.join("site-packages"));
        for packages in all.filter(|it| it.is_dir()) {
            let folder = rebase_path(&packages, base, own);
            // A JSON string is a Python string too.
            let base = serde_json::Value::from(packages.to_string_lossy());
            let mut lines = format!(
                "{}\nimport site, cairn_worktree; site.addsitedir({base}); cairn_worktree.redirect()\n",
                self.hook_folder().display()
            );
            // If the base is another worktree's, that may be removed before this one.
            let inherited = fs::read_to_string(packages.join(LAYER_FILE)).unwrap_or_default();
            lines.extend(inherited.split_inclusive('\n').skip(1));
            fs::create_dir_all(&folder)?;
            fs::write(folder.join(LAYER_FILE), lines)?;
        }
        fs::copy(base.join(MARKER), own.join(MARKER)).map(drop)
    }

    pub(crate) fn missing_modules_file(&self) -> PathBuf {
        self.hook_folder().join("missing")
    }

    fn hook_folder(&self) -> PathBuf {
        self.support.join("python")
    }

    fn write_hook(&self) -> io::Result<()> {
        let places = [&self.worktree].into_iter().chain(&self.checkouts);
        let places =
            places.map(|it| it.as_os_str().as_encoded_bytes()).collect::<Vec<_>>().join(&0);
        fs::create_dir_all(self.hook_folder())?;
        for (name, bytes) in HOOK
            .map(|(name, text)| (name, text.as_bytes()))
            .into_iter()
            .chain([("places", &*places)])
        {
            let path = self.hook_folder().join(name);
            if fs::read(&path).ok().as_deref() != Some(bytes) {
                fs::write(path, bytes)?;
            }
        }
        Ok(())
    }
}

fn prepend_path(variables: &mut Variables, name: &str, folder: PathBuf) -> io::Result<()> {
    let rest =
        variables.get(name).filter(|it| !it.is_empty()).into_iter().flat_map(env::split_paths);
    let list = env::join_paths([folder].into_iter().chain(rest)).map_err(io::Error::other)?;
    variables.insert(name.to_owned(), list.to_string_lossy().into_owned());
    Ok(())
}
