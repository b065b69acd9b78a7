use std::{
    ffi::OsString,
    fs,
    io::{self, Read},
    ops::Deref,
    path::{Path, PathBuf},
    process::Command,
};

use cairn_sandbox::{Denial, Mechanism, Policy, Sandboxes, Variables};
use cairn_testkit::Project;

const PROGRAM: &str = env!("CARGO_BIN_EXE_sandbox_child");

pub(crate) struct Rig {
    project: Project,
    pub(crate) mechanism: Mechanism,
    pub(crate) policy: Policy,
    pub(crate) variables: Variables,
    sandboxes: Sandboxes,
}

#[derive(Debug)]
pub(crate) struct Ran {
    pub(crate) has_failed: bool,
    pub(crate) output: String,
    pub(crate) denials: Vec<Denial>,
}

impl Rig {
    /// With namespaces, where the system allows them.
    pub(crate) fn tight() -> Option<Self> {
        Self::all().find(|it| it.mechanism == Mechanism::Namespaces)
    }

    /// One for each mechanism that works here.
    pub(crate) fn all() -> impl Iterator<Item = Self> {
        let best = Mechanism::find(Path::new(PROGRAM));
        // With no program to set them up, there are no namespaces.
        let next = (best == Mechanism::Namespaces).then(|| Mechanism::find(Path::new("")));
        [best].into_iter().chain(next).filter(Mechanism::exists).map(Self::new)
    }

    fn new(mechanism: Mechanism) -> Self {
        let project = Project::in_git(&[("a.txt", "a\n"), ("lib/b.txt", "b\n")]);
        project.write(project.home().join(".gitconfig"), "[user]\nname = A\nemail = a@b\n");
        let own = project.home().join("cairn");
        let policy = Policy {
            program: PROGRAM.into(),
            workspace: project.root(),
            folder: project.root(),
            may_write: true,
            branch: Some("main".into()),
            temporary: own.join("tmp"),
            caches: own.join("caches"),
            state: own.join("state"),
            ..Policy::default()
        };
        let variables = [
            ("HOME".into(), project.home().display().to_string()),
            ("PATH".into(), std::env::var("PATH").expect("a path")),
        ];
        Self {
            project,
            mechanism,
            policy,
            variables: variables.into(),
            sandboxes: Sandboxes::default(),
        }
    }

    pub(crate) fn in_home(&self, path: &str, text: &str) -> PathBuf {
        self.write(self.home().join(path), text);
        self.home().join(path)
    }

    pub(crate) fn add_to_path(&mut self, folder: &Path) {
        self.variables
            .entry("PATH".into())
            .and_modify(|it| *it += &format!(":{}", folder.display()));
    }

    /// Goes on in a linked worktree, on the branch `cairn/one`.
    pub(crate) fn in_worktree(mut self) -> Self {
        let folder = self.home().join("worktree");
        self.git(&["worktree", "add", "-qb", "cairn/one", &folder.to_string_lossy()]);
        (self.policy.workspace, self.policy.folder) = (folder.clone(), folder);
        (self.policy.checkouts, self.policy.branch) = (vec![self.root()], Some("cairn/one".into()));
        self
    }

    pub(crate) fn run(&self, script: &str) -> Ran {
        self.run_while(script, || {})
    }

    /// `act` runs once the sandbox is set up.
    pub(crate) fn run_while(&self, script: &str, act: impl FnOnce()) -> Ran {
        let prepared =
            self.sandboxes.prepare(&self.mechanism, self.policy.clone(), self.variables.clone());
        let mut sandbox = prepared.expect("a sandbox");
        let mut words = sandbox.arguments(&[], &["bash", "-c", script].map(OsString::from));
        let program =
            if self.mechanism == Mechanism::Namespaces { PROGRAM.into() } else { words.remove(0) };
        let ((mut pipe, writer), mut command) =
            (io::pipe().expect("a pipe"), Command::new(program));
        command.args(words).current_dir(&self.policy.folder);
        command.stdout(writer.try_clone().expect("a pipe")).stderr(writer);
        let (mut child, mut output) =
            (sandbox.spawn(&mut command).expect("a child"), String::new());
        let _input = child.stdin.take();
        drop(command);
        act();
        pipe.read_to_string(&mut output).expect("text");
        let has_failed = !child.wait().expect("a status").success();
        Ran {
            denials: sandbox.finish(script, &output, has_failed).expect("denials"),
            has_failed,
            output,
        }
    }

    #[track_caller]
    pub(crate) fn succeeds(&self, script: &str) -> String {
        let ran = self.run(script);
        assert!(
            !ran.has_failed && ran.denials.is_empty(),
            "{script} with {:?}: {ran:#?}",
            self.mechanism
        );
        ran.output
    }

    #[track_caller]
    pub(crate) fn is_denied(&self, script: &str, denial: Denial) -> String {
        let ran = self.run(script);
        let is_so = ran.denials.contains(&denial) && (ran.has_failed || denial.undoes_work());
        assert!(is_so, "{script} with {:?}: {ran:#?}", self.mechanism);
        ran.output
    }

    pub(crate) fn text_of(&self, path: impl AsRef<Path>) -> String {
        fs::read_to_string(self.path(path)).expect("a file")
    }
}

impl Deref for Rig {
    type Target = Project;

    fn deref(&self) -> &Project {
        &self.project
    }
}
