//! One command's sandbox, from its policy to what it was denied.

use std::{
    ffi::OsString,
    fs::{self, File},
    io,
    path::{Path, PathBuf},
    process::{Child, Command},
    sync::Arc,
};

use cairn_repo::real_path;

#[cfg(target_os = "linux")]
use crate::namespaces::{self, Gateway};
use crate::{
    ARGUMENT, Denial, Host, Mechanism, Policy, Variables,
    denials::{self, Evidence},
    git::{self, GitCopy, Repository},
    network::{Dialler, Proxy},
    places::{Access, Places},
    seatbelt,
    survey::Surveys,
    toolchains::{TABLE, Toolchains, show_interpreter},
    variables::withhold_secrets,
    workspace::{Placeholder, Placeholders, Secret, hide_secrets, protect},
};

/// What the sandboxes of one process share.
#[derive(Default)]
pub struct Sandboxes {
    surveys: Surveys,
    placeholders: Placeholders,
}

pub struct Sandbox<'a> {
    shared: &'a Sandboxes,
    mechanism: Mechanism,
    policy: Policy,
    /// The command gets these, and no others.
    pub variables: Variables,
    withheld: Vec<String>,
    places: Places,
    secrets: Vec<Secret>,
    /// What was there, before the command, of what others run.
    protected: Vec<PathBuf>,
    git: Option<GitCopy>,
    proxy: Option<Proxy>,
    #[cfg(target_os = "linux")]
    gateway: Option<Gateway>,
    placeholder: Option<Arc<Placeholder>>,
    /// For this command alone.
    state: PathBuf,
    /// It keeps other commands from the layers that this one writes.
    _layers: Option<File>,
}

impl Sandboxes {
    /// `mechanism` must exist. `variables` are those that the command would get with no sandbox.
    pub fn prepare(
        &self,
        mechanism: &Mechanism,
        mut policy: Policy,
        mut variables: Variables,
    ) -> io::Result<Sandbox<'_>> {
        for folder in [&mut policy.state, &mut policy.caches, &mut policy.temporary] {
            fs_err::create_dir_all(&*folder)?;
            *folder = real_path(folder);
        }
        let dialler = Dialler::taking_proxy(&mut variables);
        let mut sandbox = Sandbox {
            shared: self,
            mechanism: mechanism.clone(),
            withheld: withhold_secrets(&mut variables, &policy.variables),
            variables,
            places: Places::default(),
            secrets: Vec::new(),
            protected: Vec::new(),
            git: None,
            proxy: None,
            #[cfg(target_os = "linux")]
            gateway: None,
            placeholder: None,
            state: tempfile::tempdir_in(&policy.state)?.keep(),
            _layers: None,
            policy,
        };
        sandbox.add_surroundings()?;
        sandbox.add_workspace()?;
        sandbox.add_network(dialler)?;
        Ok(sandbox)
    }
}

impl Sandbox<'_> {
    /// Whether one folder can stand in for another.
    fn can_mount(&self) -> bool {
        self.mechanism == Mechanism::Namespaces
    }

    /// All but the workspace.
    fn add_surroundings(&mut self) -> io::Result<()> {
        let layers = self.can_mount().then(|| free_layers(&self.policy.caches)).transpose()?;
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
        git::add_settings(variables);
        places.set(&policy.temporary, Access::Write);
        places.show(&policy.program);
        self._layers = layers.map(|it| it.1);
        Ok(())
    }

    fn add_workspace(&mut self) -> io::Result<()> {
        let can_mount = self.can_mount();
        let (places, policy, shared) = (&mut self.places, &self.policy, self.shared);
        let (top, allowed) =
            (policy.workspace.clone(), [&policy.readable[..], &policy.writable].concat());
        policy.checkouts.iter().for_each(|it| places.set(it, Access::Read));
        let access = match policy.may_write {
            true => Access::Write,
            false if can_mount => Access::Layered(self.state.join("workspace")),
            false => Access::Read,
        };
        show_workspace(places, &top, access, &self.variables);
        add_exceptions(places, policy);
        let own_folder = top.join(".cairn");
        if can_mount && places.access_to(&own_folder) == &Access::Write {
            self.placeholder = shared.placeholders.hold(&own_folder)?;
        }
        for checkout in &policy.checkouts {
            let allowed: Vec<_> =
                allowed.iter().map(|it| cairn_repo::relocated(it, &top, checkout)).collect();
            self.secrets.extend(hide_secrets(
                places,
                checkout,
                &shared.surveys.of(checkout),
                &allowed,
            ));
        }
        let survey = shared.surveys.of(&top);
        survey.environments.iter().for_each(|it| show_interpreter(places, it));
        survey.protected.iter().for_each(|it| protect(places, &top, it));
        if self.mechanism == Mechanism::Seatbelt {
            places.set(&own_folder, Access::Read);
        }
        self.secrets.extend(hide_secrets(places, &top, &survey, &allowed));
        self.protected = survey.protected;
        let Some(repository) = Repository::at(&top) else { return Ok(()) };
        repository.show(places, &self.variables);
        if can_mount {
            let placeholder =
                self.placeholder.as_ref().map(|_| Secret { path: own_folder, is_tracked: false });
            let unseen: Vec<_> = self
                .secrets
                .iter()
                .chain(&placeholder)
                .filter(|it| it.path.starts_with(&top))
                .collect();
            self.git =
                Some(GitCopy::new(repository, self.state.join("git"), policy, &unseen, places)?);
        } else if policy.may_write {
            repository.allow_commits(places, policy);
            #[cfg(target_os = "linux")]
            repository.allow_commits_by_folder(places, policy);
        }
        Ok(())
    }

    fn add_network(&mut self, dialler: Dialler) -> io::Result<()> {
        let hosts = &mut self.policy.hosts;
        #[cfg(target_os = "linux")]
        if self.mechanism == Mechanism::Namespaces {
            namespaces::hide_sockets(&mut self.places, hosts);
            self.gateway = Some(Gateway::new(hosts, dialler, &mut self.places));
            return Ok(());
        }
        let proxy = Proxy::start(hosts, dialler, &mut self.variables)?;
        hosts.push(Host::reached_at("localhost", proxy.port));
        self.proxy = Some(proxy);
        Ok(())
    }

    /// The arguments with which Cairn's own program runs `program` in here. `guard` are those by
    /// which it would only guard it.
    pub fn arguments(&self, guard: &[OsString], program: &[OsString]) -> Vec<OsString> {
        match self.mechanism {
            Mechanism::Namespaces => [&[ARGUMENT.into()], program].concat(),
            Mechanism::Seatbelt => {
                [guard, &seatbelt::command_line(&self.places, &self.policy.hosts), program].concat()
            }
            _ => [guard, program].concat(),
        }
    }

    /// `command` has those arguments. Closing the child's input ends all that runs in here.
    pub fn spawn(&mut self, command: &mut Command) -> io::Result<Child> {
        command.env_clear().envs(&self.variables);
        #[cfg(target_os = "linux")]
        match &mut self.gateway {
            Some(gateway) => namespaces::spawn(command, &self.policy, &self.places, gateway),
            None => crate::landlock::spawn(command, &self.places, &self.policy.hosts),
        }
        #[cfg(not(target_os = "linux"))]
        command.spawn()
    }

    /// When the child has ended. `script` and `output` tell which files it missed.
    pub fn finish(
        mut self,
        script: &str,
        output: &str,
        has_failed: bool,
    ) -> io::Result<Vec<Denial>> {
        let mut hosts = self.proxy.iter().flat_map(Proxy::refused).collect::<Vec<_>>();
        #[cfg(target_os = "linux")]
        hosts.extend(self.gateway.iter_mut().flat_map(Gateway::refused));
        let mut all: Vec<Denial> = hosts.into_iter().map(Denial::Host).collect();
        all.extend(self.git.take().map(GitCopy::bring_back).transpose()?.unwrap_or_default());
        if self.policy.may_write {
            let now = self.shared.surveys.of(&self.policy.workspace).protected;
            for git in now.iter().filter(|it| it.ends_with(".git") && !self.protected.contains(it))
            {
                all.extend(git::disarm(git)?);
            }
        }
        all.extend(denials::discarded(&self.state.join("workspace/upper")));
        let Self { policy, places, secrets, withheld, variables, .. } = &self;
        let home = Path::new(variables.get("HOME").map_or("", String::as_str));
        let evidence = Evidence { script, output, has_failed, policy, places, home };
        all.extend(evidence.denials(secrets, withheld));
        if self.proxy.is_some() {
            all.extend(evidence.local_servers());
        }
        Ok(all)
    }
}

impl Drop for Sandbox<'_> {
    fn drop(&mut self) {
        self.placeholder.take().into_iter().for_each(|it| self.shared.placeholders.release(it));
        let _ = cairn_repo::remove_folder(&self.state);
    }
}

/// A repository of dotfiles has the home folder in it, and that has credentials and shell profiles.
fn show_workspace(places: &mut Places, top: &Path, access: Access, variables: &Variables) {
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

/// What the user has allowed, and what stays hidden all the same.
fn add_exceptions(places: &mut Places, policy: &Policy) {
    for (paths, access) in [(&policy.readable, Access::Read), (&policy.writable, Access::Write)] {
        for path in paths {
            let Some(real) = places.follow(path).filter(|it| it.exists() && it.parent().is_some())
            else {
                continue;
            };
            if access == Access::Write {
                // The caches and toolchains in it are meant too.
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
            around.iter().for_each(|top| places.pin(top, &path));
            places.set(path, Access::Hidden);
        }
    }
}

/// Two mounts must not share a layer, so commands that run together each take another set.
fn free_layers(caches: &Path) -> io::Result<(PathBuf, File)> {
    for number in 0.. {
        let folder = caches.join(format!("layers-{number}"));
        fs_err::create_dir_all(&folder)?;
        let lock = File::create(folder.join("lock"))?;
        match lock.try_lock() {
            Err(fs::TryLockError::WouldBlock) => {}
            outcome => return outcome.map(|()| (folder, lock)).map_err(io::Error::from),
        }
    }
    Err(io::Error::other("too many commands are running"))
}
