//! One command's sandbox, from its policy to what it was denied.

mod preparing;

use std::{
    ffi::OsString,
    io,
    path::{Path, PathBuf},
    process::{Child, Command},
    sync::Arc,
};

use cairn_repo::{FileLock, real_path};

#[cfg(target_os = "linux")]
use crate::namespaces::{self, Gateway};
use crate::{
    ARGUMENT, Denial, Mechanism, Policy, Variables,
    evidence::{self, Evidence},
    git::{self, GitCopy},
    network::{Connector, Proxy},
    places::{Access, Places, Secret},
    scan::{RUN_BY_OTHERS, ScanCache},
    seatbelt,
    variables::withhold_secrets,
    workspace::{HIDDEN_TEXT, Placeholder, Placeholders},
};

/// What the sandboxes of one process share.
#[derive(Default)]
pub struct Sandboxes {
    scans: ScanCache,
    placeholders: Placeholders,
}

pub struct Sandbox<'a> {
    shared: &'a Sandboxes,
    mechanism: Mechanism,
    policy: Policy,
    /// The command's whole environment.
    pub variables: Variables,
    withheld: Vec<String>,
    places: Places,
    secrets: Vec<Secret>,
    /// The files that other programs run or load, as far as they existed before the command.
    protected: Vec<PathBuf>,
    git: Option<GitCopy>,
    proxy: Option<Proxy>,
    #[cfg(target_os = "linux")]
    gateway: Option<Gateway>,
    placeholder: Option<Arc<Placeholder>>,
    /// A scratch folder for this command alone.
    state: PathBuf,
    /// A lock that keeps other commands from the layers that this one writes.
    _layers: Option<FileLock>,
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
        let connector = Connector::take_proxy_from(&mut variables);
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
        sandbox.configure(connector)?;
        Ok(sandbox)
    }
}

impl Sandbox<'_> {
    /// The arguments with which Cairn's own program runs `program` in this sandbox. `guard` are
    /// the arguments that would run it under a guard alone.
    pub fn arguments(&self, guard: &[OsString], program: &[OsString]) -> Vec<OsString> {
        match self.mechanism {
            Mechanism::Namespaces => [&[ARGUMENT.into()], program].concat(),
            Mechanism::Seatbelt => {
                [guard, &seatbelt::command_line(&self.places, &self.policy.hosts), program].concat()
            }
            _ => [guard, program].concat(),
        }
    }

    /// `command` must have [`Self::arguments`]. Closing the child's input ends the whole sandbox.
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

    /// No mount can keep a file from being made, so new files that other programs would run are
    /// disabled afterwards.
    fn check_new_files(&self) -> io::Result<Vec<Denial>> {
        let Policy { workspace, folder, checkouts, .. } = &self.policy;
        let mut denials = Vec::new();
        let now = self.shared.scans.of(workspace);
        for path in now.protected.iter().filter(|it| !self.protected.contains(it)) {
            // From a worktree, such files reach the user only through a merge.
            let is_loaded = checkouts.is_empty()
                && (path.ends_with(".cairn")
                    || path.parent().is_some_and(|it| folder.starts_with(it)))
                && RUN_BY_OTHERS.iter().any(|it| path.ends_with(it));
            if path.ends_with(".git") && self.could_have_made(path) {
                denials.extend(git::disable_hooks_and_settings(path)?);
            } else if is_loaded && *self.places.access_to(path) == Access::Write {
                git::disable(path)?;
                denials.push(Denial::Disarmed(path.clone()));
            }
        }
        let is_stand_in = |it: &&PathBuf| {
            it.metadata().is_ok_and(|it| it.is_file() && it.len() == HIDDEN_TEXT.len() as u64)
                && std::fs::read(it).is_ok_and(|it| it == HIDDEN_TEXT.as_bytes())
        };
        let new = now.secret.iter().filter(|path| self.secrets.iter().all(|it| it.path != **path));
        denials.extend(new.filter(is_stand_in).cloned().map(Denial::StandIn));
        Ok(denials)
    }

    /// Whether the command could write that `.git`, and the folder that it stands for. If not, the user
    /// has added a worktree or a submodule meanwhile.
    fn could_have_made(&self, git: &Path) -> bool {
        let folder = git.parent().and_then(cairn_repo::git_folder);
        let is_writable = |path: &Path| *self.places.access_to(path) == Access::Write;
        let is_the_users = |it: &PathBuf| self.git.as_ref().is_some_and(|git| git.holds(it));
        is_writable(git) && !folder.as_ref().is_some_and(is_the_users)
    }

    /// Call this when the child has ended. `script` and `output` show which files it could not reach.
    pub fn finish(
        mut self,
        script: &str,
        output: &str,
        has_failed: bool,
    ) -> io::Result<Vec<Denial>> {
        let hosts = self.proxy.iter().flat_map(Proxy::refused);
        #[cfg(target_os = "linux")]
        let hosts = hosts.chain(self.gateway.iter_mut().flat_map(Gateway::refused));
        let mut all: Vec<Denial> = hosts.map(Denial::Host).collect();
        if self.policy.may_write {
            all.extend(self.check_new_files()?);
        }
        if let Some(git) = self.git.take() {
            all.extend(git.write_back()?);
        }
        all.extend(evidence::discarded(&self.state.join("workspace/upper")));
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
        if let Some(placeholder) = self.placeholder.take() {
            self.shared.placeholders.release(placeholder);
        }
        let _ = cairn_repo::remove_folder(&self.state);
    }
}
