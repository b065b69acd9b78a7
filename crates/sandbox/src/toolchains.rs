//! The system, the toolchains and their caches, as `toolchains.toml` lists them.

use std::{
    cell::OnceCell,
    collections::BTreeSet,
    env, fs, io,
    path::{Path, PathBuf},
};

use cairn_repo::{decode_text, real_path};
use xxhash_rust::xxh3::xxh3_64;

use crate::{
    Policy, Variables,
    places::{Access, Places},
    table::{Registry, TABLE},
    variables::without_credentials,
};

/// With one of these beside it, a `bin` is part of an installation.
const INSTALLATION_MARKS: [&str; 5] = ["lib", "lib64", "libexec", "pkg", "pyvenv.cfg"];

pub(crate) struct Toolchains<'a> {
    pub(crate) policy: &'a Policy,
    pub(crate) variables: &'a Variables,
    /// The folder for overlay layers. `None` if the mechanism cannot mount.
    pub(crate) layers: Option<&'a Path>,
    /// Folders that must not be shown as a whole.
    pub(crate) wide: OnceCell<Vec<PathBuf>>,
}

impl Toolchains<'_> {
    pub(crate) fn add_to(&self, places: &mut Places) -> io::Result<()> {
        for path in &TABLE.system {
            places.show(path);
        }
        if let Some(home) = self.expand("~").first().and_then(|it| places.follow(it)) {
            places.set(home, Access::Hidden);
        }
        self.add_caches(places)?;
        let mut programs = self.expand("$PATH");
        programs.retain(|it| it.is_absolute() && !places.is_untrusted(it));
        let linked: Vec<PathBuf> = programs.iter().flat_map(|it| linked_programs(it)).collect();
        let homes = linked.iter().filter_map(|it| Some(real_path(it).parent()?.to_owned()));
        // A link may lead to a script among the user's own files, which is then all that is shown.
        let homes =
            homes.map(|it| (installation_of(&it), it)).filter(|it| it.0 != it.1).map(|it| it.0);
        let installations: BTreeSet<PathBuf> =
            programs.iter().map(|it| installation_of(it)).chain(homes).collect();
        for path in self
            .expand_all(&TABLE.readable)
            .chain(installations.clone())
            .chain(programs)
            .chain(linked.clone())
        {
            if self.is_safe_to_show(&path, places) {
                places.show(&path);
            }
        }
        for environment in installations.iter().filter(|it| it.join("pyvenv.cfg").exists()) {
            show_interpreter(places, environment);
        }
        for path in self.expand_all(&TABLE.settings) {
            show_settings(places, &path);
        }
        Ok(())
    }

    fn add_caches(&self, places: &mut Places) -> io::Result<()> {
        let own = self.expand_all(&TABLE.own).chain(self.policy.replaced.iter().cloned());
        let layered = self.expand_all(&TABLE.layered).map(|it| (it, true));
        for (path, is_layered) in own.map(|it| (it, false)).chain(layered) {
            if !self.is_safe_to_show(&path, places) {
                continue;
            }
            let Some(path) = places.follow(&path) else { continue };
            let name = format!("{:016x}", xxh3_64(path.as_os_str().as_encoded_bytes()));
            match self.layers {
                None if is_layered => places.show(&path),
                None => {}
                Some(layers) if is_layered && path.is_dir() => {
                    places.set(path, Access::Layered(layers.join(name)));
                }
                Some(_) if matches!(places.access_to(&path), Access::Own(_)) => {}
                Some(_) => {
                    let own = self.policy.caches.join("own").join(name);
                    fs_err::create_dir_all(&own)?;
                    places.set(path, Access::Own(own));
                }
            }
        }
        Ok(())
    }

    /// The variables that tools get under every mechanism.
    pub(crate) fn settings(&self) -> Variables {
        let is_open = |registry: &&Registry| {
            self.policy.hosts.iter().any(|it| it.allows(&registry.hosts[0], 443))
        };
        let retries = TABLE.registries.iter().filter(|it| !is_open(it)).flat_map(|it| &it.retries);
        retries.map(|it| (it.clone(), "0".to_owned())).chain(TABLE.variables.clone()).collect()
    }

    /// The variables that move tools' caches and outputs, for a mechanism that cannot mount.
    pub(crate) fn redirections(&self, places: &mut Places) -> io::Result<Variables> {
        let caches = self.policy.caches.join("own");
        fs_err::create_dir_all(&caches)?;
        places.set(real_path(&caches), Access::Write);
        let place = |folder: &Path, name: &String| {
            (name.clone(), folder.join(name.to_lowercase()).to_string_lossy().into_owned())
        };
        let mut changes: Variables = TABLE.redirected.iter().map(|it| place(&caches, it)).collect();
        let given = |name: &str, usual| self.variables.get(name).map_or(usual, String::as_str);
        if let Some(modules) =
            self.expand("$GOMODCACHE").pop().or(self.expand("$GOPATH/pkg/mod").pop())
        {
            let usual = given("GOPROXY", "https://proxy.golang.org,direct");
            changes.insert(
                "GOPROXY".into(),
                format!("file://{}/cache/download,{usual}", modules.display()),
            );
        }
        if !self.policy.may_write {
            let temporary = &self.policy.temporary;
            changes.extend(TABLE.redirected_outputs.iter().map(|it| place(temporary, it)));
            let option = format!("-o 'cache_dir={}'", temporary.join("pytest").display());
            changes.insert(
                "PYTEST_ADDOPTS".into(),
                format!("{} {option}", given("PYTEST_ADDOPTS", "")),
            );
        }
        Ok(changes)
    }

    /// Whether `path` may be shown. A variable may name the home folder, or one with many projects.
    fn is_safe_to_show(&self, path: &Path, places: &Places) -> bool {
        let wide = self.wide.get_or_init(|| {
            let named =
                ["~", "$XDG_DATA_HOME", "$XDG_CONFIG_HOME"].iter().flat_map(|it| self.expand(it));
            named.map(|it| real_path(&it)).chain(places.untrusted.clone()).collect()
        });
        let real = fs::canonicalize(path).unwrap_or(path.to_owned());
        path.is_absolute()
            && !places.is_untrusted(&real)
            && !wide.iter().any(|it| it.starts_with(&real))
    }

    fn expand_all(&self, patterns: &[String]) -> impl Iterator<Item = PathBuf> {
        patterns.iter().flat_map(|it| self.expand(it))
    }

    fn expand(&self, pattern: &str) -> Vec<PathBuf> {
        let (start, rest) = pattern.split_once('/').unwrap_or((pattern, ""));
        let Some(name) = start.strip_prefix('$').or((start == "~").then_some("HOME")) else {
            return vec![pattern.into()];
        };
        let starts = match self.variables.get(name).filter(|it| !it.is_empty()) {
            Some(value) => env::split_paths(value).collect(),
            None => TABLE.defaults.get(name).map_or(Vec::new(), |it| self.expand(it)),
        };
        starts
            .iter()
            .map(|it| it.components().chain(Path::new(rest).components()).collect())
            .collect()
    }
}

/// Shows a file of settings, without the credentials in it.
pub(crate) fn show_settings(places: &mut Places, path: &Path) {
    let Some(real) = places.follow(path).filter(|it| it.is_file()) else { return };
    let Ok(text) = fs::read(&real).map(decode_text) else { return };
    match without_credentials(&text) {
        clean if clean != text => places.set(real, Access::Text(clean.into_bytes())),
        _ => places.set(real, Access::Read),
    }
}

/// Shows the Python that a virtual environment was made from, or uv would remake the environment.
/// An agent may have made the link, so it counts only if it leads to a whole installation.
pub(crate) fn show_interpreter(places: &mut Places, environment: &Path) {
    let mut program = environment.join("bin/python");
    let real = real_path(&program);
    let Some(prefix) = real.ancestors().nth(2) else { return };
    let mut libraries = fs::read_dir(prefix.join("lib")).into_iter().flatten().flatten();
    if !real.is_file()
        || !real.starts_with(prefix.join("bin"))
        || !libraries.any(|it| it.path().join("os.py").is_file())
    {
        return;
    }
    for name in ["bin", "lib", "lib64", "include"] {
        places.show(&prefix.join(name));
    }
    while places.follow(&program).is_none()
        && let Ok(target) = fs::read_link(&program)
    {
        program = program.with_file_name(target);
    }
}

/// The links in a folder of programs. The system's own are skipped: they are many, and lead inside it.
fn linked_programs(folder: &Path) -> Vec<PathBuf> {
    if ["/bin", "/sbin", "/usr/bin", "/usr/sbin"].iter().any(|it| folder == Path::new(it)) {
        return Vec::new();
    }
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    let links =
        entries.filter(|it| it.file_type().is_ok_and(|it| it.is_symlink())).map(|it| it.path());
    links
        .filter(|it| fs::read_link(it).is_ok_and(|it| it.components().count() > 1) && it.is_file())
        .collect()
}

/// The installation that a folder of programs belongs to, or else that folder itself.
fn installation_of(programs: &Path) -> PathBuf {
    let is_installation = |folder: &&Path| {
        folder.ends_with("node_modules")
            || INSTALLATION_MARKS.iter().any(|it| folder.join(it).exists())
                && !folder.join(".env").exists()
    };
    programs.parent().filter(is_installation).unwrap_or(programs).to_owned()
}
