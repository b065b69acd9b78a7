//! Turns a policy into the places, variables and network of one command.

use std::{
    fs::{self, File},
    io,
    path::{Path, PathBuf},
    thread,
};

use cairn_repo::{FileLock, ignore_pattern, real_path, rebase_path};

use super::Sandbox;
#[cfg(target_os = "linux")]
use crate::namespaces::{self, Gateway};
use crate::{
    Host, Mechanism, Policy, Variables,
    git::{self, GitCopy, Repository},
    network::{Connector, Proxy},
    places::{Access, Places, Secret},
    scan::Scan,
    table::TABLE,
    toolchains::{Toolchains, show_interpreter},
    workspace::hide_secrets,
};

impl Sandbox<'_> {
    pub(super) fn configure(&mut self, connector: Connector) -> io::Result<()> {
        let repository = Repository::at(&self.policy.workspace);
        let variables = self.variables.clone();
        let mut tops =
            [std::slice::from_ref(&self.policy.workspace), &self.policy.checkouts].concat();
        self.policy.skills.retain(|skill| {
            tops.iter().all(|top| !skill.starts_with(top) && !top.starts_with(skill))
        });
        tops.extend_from_slice(&self.policy.skills);
        let shared = self.shared;
        // These three steps run in parallel, since each takes a few milliseconds.
        let (settings, scans, outcome) = thread::scope(|threads| {
            let settings = threads.spawn(|| repository.as_ref().map(|it| it.settings(&variables)));
            let scans = threads.spawn(|| Vec::from_iter(tops.iter().map(|it| shared.scans.of(it))));
            let outcome = self.add_system();
            (settings.join(), scans.join(), outcome)
        });
        let (Ok(settings), Ok(scans)) = (settings, scans) else {
            return Err(io::Error::other("the workspace could not be looked through"));
        };
        outcome?;
        self.add_working_trees(&tops, scans)?;
        match repository.zip(settings) {
            Some((repository, settings)) => self.add_repository(repository, &settings)?,
            None => self.ignore_secrets_in_new_repository()?,
        }
        self.add_network(connector)
    }

    /// Whether the mechanism can mount one folder in the place of another.
    fn can_mount(&self) -> bool {
        self.mechanism == Mechanism::Namespaces
    }

    /// Adds what lies outside the workspace: the system, toolchains, caches and temporary folder.
    fn add_system(&mut self) -> io::Result<()> {
        let layers =
            if self.can_mount() { Some(lock_free_layers(&self.policy.caches)?) } else { None };
        let Self { policy, places, variables, .. } = self;
        places.untrusted = [&policy.workspace, &policy.temporary]
            .into_iter()
            .chain(&policy.checkouts)
            .cloned()
            .collect();
        let mut temporary = policy.temporary.to_string_lossy().into_owned();
        if layers.is_some() {
            temporary = "/tmp".into();
            places.set(&temporary, Access::Own(policy.temporary.clone()));
        }
        let toolchains = Toolchains {
            policy,
            variables,
            layers: layers.as_ref().map(|it| &*it.0),
            wide: Default::default(),
        };
        toolchains.add_to(places)?;
        let mut settings = toolchains.settings();
        if layers.is_none() {
            settings.extend(toolchains.redirections(places)?);
        }
        variables.extend(settings);
        variables.extend(["TMPDIR", "TMP", "TEMP"].map(|it| (it.to_owned(), temporary.clone())));
        git::add_settings(variables, &git::SETTINGS);
        places.set(&policy.temporary, Access::Write);
        places.show(&policy.program);
        self._layers = layers.map(|it| it.1);
        Ok(())
    }

    /// The first of `tops` is the workspace.
    fn add_working_trees(&mut self, tops: &[PathBuf], mut scans: Vec<Scan>) -> io::Result<()> {
        let can_mount = self.can_mount();
        let Self { places, policy, .. } = self;
        let top = &policy.workspace;
        let cairn_folder = top.join(".cairn");
        let access = if policy.may_write {
            Access::Write
        } else if can_mount {
            Access::Layered(self.state.join("workspace"))
        } else {
            Access::Read
        };
        for skill in &policy.skills {
            places.show(skill);
        }
        for checkout in &policy.checkouts {
            show_tree(places, checkout, Access::Read, &self.variables);
        }
        show_tree(places, top, access, &self.variables);
        add_exceptions(places, policy);
        if *places.access_to(&cairn_folder) == Access::Write {
            if can_mount {
                self.placeholder = self.shared.placeholders.hold(&cairn_folder)?;
            } else {
                places.set(&cairn_folder, Access::Read);
            }
            places.protect(top, &cairn_folder);
        }
        for (tree, scan) in tops.iter().zip(&scans) {
            let allowed =
                policy.readable.iter().chain(&policy.writable).map(|it| rebase_path(it, top, tree));
            for environment in &scan.environments {
                show_interpreter(places, environment);
            }
            for path in &scan.protected {
                places.protect(tree, path);
            }
            self.secrets.extend(hide_secrets(places, tree, scan, &allowed.collect::<Vec<_>>()));
        }
        self.protected = scans.swap_remove(0).protected;
        Ok(())
    }

    fn add_repository(&mut self, repository: Repository, settings: &[u8]) -> io::Result<()> {
        let can_mount = self.can_mount();
        let Self { places, policy, .. } = self;
        let top = &policy.workspace;
        repository.show(places, settings, &self.variables);
        if can_mount {
            let placeholder = self
                .placeholder
                .as_ref()
                .map(|_| Secret { path: top.join(".cairn"), is_tracked: false });
            let hidden: Vec<_> = self
                .secrets
                .iter()
                .chain(&placeholder)
                .filter(|it| it.path.starts_with(top))
                .collect();
            self.git =
                Some(GitCopy::new(repository, self.state.join("git"), policy, &hidden, places)?);
        } else if policy.may_write {
            repository.allow_commits(places, policy);
            #[cfg(target_os = "linux")]
            repository.allow_commits_by_folder(places, policy);
        }
        Ok(())
    }

    /// After `git init` and `git add -A`, a checkout would write the stand-in over the user's file.
    fn ignore_secrets_in_new_repository(&mut self) -> io::Result<()> {
        let names = self.secrets.iter().filter_map(|it| it.path.file_name());
        let patterns = names.flat_map(|it| ignore_pattern(it.as_encoded_bytes()).split_off(1));
        let list = self.state.join("ignored");
        fs_err::write(&list, patterns.collect::<Vec<u8>>())?;
        self.places.set(&list, Access::Read);
        git::add_settings(&mut self.variables, &[("core.excludesFile", &list.to_string_lossy())]);
        Ok(())
    }

    fn add_network(&mut self, connector: Connector) -> io::Result<()> {
        let hosts = &mut self.policy.hosts;
        #[cfg(target_os = "linux")]
        if self.mechanism == Mechanism::Namespaces {
            namespaces::hide_sockets(&mut self.places, hosts);
            self.gateway = Some(Gateway::new(hosts, connector, &mut self.places));
            return Ok(());
        }
        let proxy = Proxy::start(hosts, connector, &mut self.variables)?;
        hosts.push(Host::reached_at("localhost", proxy.port));
        self.proxy = Some(proxy);
        Ok(())
    }
}

/// A repository of dotfiles has the home folder in it, and that has credentials and shell profiles.
fn show_tree(places: &mut Places, top: &Path, access: Access, variables: &Variables) {
    let home = variables.get("HOME").map(|it| real_path(Path::new(it)));
    let Some(home) = home.filter(|it| it.starts_with(top)) else { return places.set(top, access) };
    let access = if access == Access::Write { access } else { Access::Read };
    places.set(top, access.clone());
    for entry in fs::read_dir(&home).into_iter().flatten().flatten() {
        let name = entry.file_name().to_string_lossy().into_owned();
        if !name.starts_with('.') && name != "Library" && !entry.path().is_symlink() {
            places.set(entry.path(), access.clone());
        }
    }
    places.set(home, Access::Hidden);
}

/// Adds the paths that the user has allowed, and those that stay hidden all the same.
fn add_exceptions(places: &mut Places, policy: &Policy) {
    for (paths, access) in [(&policy.readable, Access::Read), (&policy.writable, Access::Write)] {
        for path in paths {
            let Some(real) = places.follow(path).filter(|it| it.exists() && it.parent().is_some())
            else {
                continue;
            };
            if access == Access::Write {
                // The caches and toolchains inside the folder become writable too.
                let Places { all, untrusted, .. } = places;
                all.retain(|it, _| !it.starts_with(&real) || untrusted.contains(it));
            }
            if access == Access::Write
                || !places.access_to(&real).shows()
                || matches!(places.all.get(&real), Some(Access::Text(_)))
            {
                places.set(real, access.clone());
            }
        }
    }
    for path in
        policy.hidden.iter().chain(&TABLE.hidden).filter(|it| it.exists()).map(|it| real_path(it))
    {
        if places.access_to(&path).shows()
            && !policy.readable.contains(&path)
            && !policy.workspace.starts_with(&path)
        {
            let around = path
                .ancestors()
                .skip(1)
                .find(|it| places.all.contains_key(*it))
                .map(Path::to_owned);
            if let Some(top) = around {
                places.pin(&top, &path);
            }
            places.set(path, Access::Hidden);
        }
    }
}

/// Two mounts must not share a layer, so commands that run together each take another set.
fn lock_free_layers(caches: &Path) -> io::Result<(PathBuf, FileLock)> {
    for number in 0.. {
        let folder = caches.join(format!("layers-{number}"));
        fs_err::create_dir_all(&folder)?;
        if let Some(lock) = FileLock::try_take(File::create(folder.join("lock"))?)? {
            return Ok((folder, lock));
        }
    }
    Err(io::Error::other("too many commands are running"))
}
