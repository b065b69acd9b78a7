//! What every command runs with.

use std::{
    collections::BTreeMap,
    ffi::{OsStr, OsString},
    path::{Path, PathBuf},
    sync::Arc,
    time::Duration,
};

use cairn_engine::OPERATIONS;
use cairn_models::Effort;
use cairn_operation::{
    Call, Caller, Connection, Engine, Environment, Hosted, Operation, Reach, TextReply, Tool,
    ToolOutput, folders::project_around,
};
use cairn_repo::{Cancellation, NoProgress, Progress, Roots};
use cairn_tools::commands::HasSelection;
use cairn_web::Client;
use serde::Serialize;

use crate::{
    Global, arguments::ContextChoice, environment, failure::INTERRUPTED, interrupts, progress::Bar,
    report::Report, terminal,
};

/// How long cancelled work gets to end by itself.
const GRACE: Duration = Duration::from_millis(300);

pub(crate) struct Cli {
    /// Where the command is run, after every `-C`.
    pub(crate) folder: PathBuf,
    /// What the command works on: that folder, or the project around it.
    pub(crate) root: PathBuf,
    pub(crate) engine: Arc<Engine>,
    pub(crate) json: bool,
    pub(crate) report: Report,
    /// From `--model` or `CAIRN_MODEL`.
    pub(crate) models: Vec<String>,
    /// From `--model` alone, which changes a session's model where the variable does not.
    pub(crate) typed_model: Option<String>,
    pub(crate) effort: Option<Effort>,
    pub(crate) is_confirmed: bool,
    /// Ctrl-C ends only the operation, if that ends quickly.
    pub(crate) outlives_interrupts: bool,
    /// The session whose agent has started this process.
    session: Option<String>,
    choice: ContextChoice,
    lists_ignored_files: bool,
}

impl Cli {
    /// As with git, a second `-C` is relative to the first.
    pub(crate) fn open(global: Global, directory: Option<PathBuf>) -> anyhow::Result<Self> {
        let typed: PathBuf = [global.directory, directory].into_iter().flatten().collect();
        let here = Roots::open(&[if typed.as_os_str().is_empty() { ".".into() } else { typed }])?;
        let typed_model = global.models.first().cloned();
        let models = if global.models.is_empty() { environment::models() } else { global.models };
        let settings = Environment {
            config_file: environment::config_file(),
            models: models.clone(),
            effort: global.effort,
            approves_commands: global.yes,
            ci_base: None,
            variables: environment::variables(),
        };
        let [data, cache] = [environment::data_folder(), environment::cache_folder()];
        let engine =
            Engine::new(OPERATIONS, data, cache, settings).with_program(environment::program());
        let (session, engine) = match (environment::session(), environment::daemon_dir()) {
            (Some(client), _) => {
                (Some(client.session_id().to_owned()), engine.with_relay(Arc::new(client), true))
            }
            (None, Some(daemon_dir)) => {
                (None, engine.with_relay(Arc::new(Client(daemon_dir)), false))
            }
            (None, None) => (None, engine),
        };
        Ok(Self {
            models,
            is_confirmed: global.yes,
            outlives_interrupts: false,
            folder: here.folders().collect(),
            root: here.folders().collect(),
            engine: Arc::new(engine),
            session,
            typed_model,
            effort: global.effort,
            json: global.json,
            report: Report { is_quiet: global.quiet, is_verbose: global.verbose },
            choice: ContextChoice::default(),
            lists_ignored_files: global.no_ignore,
        })
    }

    /// The same command, as if it had been given this `--model` or `--effort`.
    pub(crate) fn reopened(
        &self,
        model: Option<&str>,
        effort: Option<Effort>,
    ) -> anyhow::Result<Self> {
        let global = Global {
            json: self.json,
            verbose: self.report.is_verbose,
            quiet: self.report.is_quiet,
            no_ignore: self.lists_ignored_files,
            models: match model {
                Some(model) => vec![model.to_owned()],
                None if self.typed_model.is_some() => self.models.clone(),
                None => Vec::new(),
            },
            effort: effort.or(self.effort),
            yes: self.is_confirmed,
            directory: Some(self.folder.clone()),
        };
        Ok(Self { root: self.root.clone(), ..Self::open(global, None)? })
    }

    /// Makes the command work on `root`, or else on the whole project around its folder.
    pub(crate) fn in_project(self, root: Option<&Path>) -> anyhow::Result<Self> {
        let root = match root {
            Some(root) => self.roots(&[root.to_owned()])?.folders().collect(),
            None => project_around(&self.roots(&[])?, environment::real_home().as_deref()),
        };
        Ok(Self { root, ..self })
    }

    /// Like [`Self::in_project`], but a subfolder that has a selection of its own stays the root
    /// until that is cleared.
    pub(crate) fn in_project_of_selection(self, root: Option<&Path>) -> anyhow::Result<Self> {
        let has_own = root.is_none()
            && call_quietly(&self.connection()?, |call| call.run(HasSelection)).unwrap_or(false);
        if has_own { Ok(self) } else { self.in_project(root) }
    }

    /// Rewrites a path that the user has typed to start at the root.
    pub(crate) fn typed_path(&self, typed: impl AsRef<OsStr>) -> anyhow::Result<OsString> {
        Ok(self.roots(&self.choice.roots)?.typed_in_current_folder(typed.as_ref()))
    }

    pub(crate) fn with(self, choice: ContextChoice) -> Self {
        Self { choice, ..self }
    }

    /// With no roots named, this is the command's own root.
    pub(crate) fn roots(&self, named: &[PathBuf]) -> anyhow::Result<Roots> {
        let folders: Vec<PathBuf> = named.iter().map(|root| self.folder.join(root)).collect();
        let roots = if named.is_empty() {
            Roots::open(&[&self.root])?.with_current_folder(&self.folder)
        } else {
            Roots::open(&folders)?
        };
        Ok(if self.lists_ignored_files { roots.with_ignored_files() } else { roots })
    }

    pub(crate) fn run<O: Operation>(&self, request: O) -> anyhow::Result<O::Reply> {
        self.call(|call, _| call.run(request))
    }

    /// Runs an operation in the background engine. `stage` says what is being waited for.
    pub(crate) fn run_hosted<O: Hosted>(
        &self,
        stage: &'static str,
        request: O,
    ) -> anyhow::Result<O::Reply> {
        self.call(|call, bar| {
            bar.begin(stage, 0);
            call.run_hosted(request)
        })
    }

    pub(crate) fn is_in_session(&self) -> bool {
        self.session.is_some()
    }

    /// In a session, tools run in the engine with that session's authority. What runs here may only read.
    pub(crate) fn connection(&self) -> anyhow::Result<Connection> {
        let (name, caller) = match self.session.clone() {
            Some(id) => (
                format!("session {id}"),
                Caller::Client { name: format!("in session {id}"), is_read_only: true },
            ),
            None => ("shell".to_owned(), Caller::User),
        };
        Ok(Connection {
            engine: self.engine.clone(),
            name,
            caller,
            start: Some(self.roots(&self.choice.roots)?),
            reach: Reach::Anywhere,
            context: self.choice.context.clone(),
            limits: Default::default(),
        })
    }

    /// Runs a tool, and prints its reply.
    pub(crate) fn print_tool<T: Tool + Serialize>(&self, request: T) -> anyhow::Result<()> {
        self.print_output(T::NAME, &self.call(|call, _| call.run_tool_request(request))?)
    }

    pub(crate) fn print_output(&self, tool: &str, output: &ToolOutput) -> anyhow::Result<()> {
        self.print(&output.text, &output.json)?;
        anyhow::ensure!(!output.has_failed, "{tool} failed");
        Ok(())
    }

    /// `reply` is what `--json` prints in place of `text`.
    pub(crate) fn print(&self, text: &str, reply: &impl Serialize) -> anyhow::Result<()> {
        Ok(if self.json { terminal::print_json(reply) } else { terminal::print(text) }?)
    }

    /// A terminal gets the text rendered.
    pub(crate) fn print_markdown(&self, text: &str, reply: &impl Serialize) -> anyhow::Result<()> {
        match terminal::screen().filter(|_| !self.json) {
            Some(screen) => Ok(terminal::print_painted(&screen.markdown(text))?),
            None => self.print(text, reply),
        }
    }

    /// `--json` prints `{key: value}` in place of `text`.
    pub(crate) fn print_field(
        &self,
        text: &str,
        key: &str,
        value: impl Serialize,
    ) -> anyhow::Result<()> {
        self.print(text, &BTreeMap::from([(key, value)]))
    }

    pub(crate) fn print_reply(&self, reply: &TextReply<impl Serialize>) -> anyhow::Result<()> {
        self.print(&reply.text, reply)?;
        self.report.omissions(&[], &reply.warnings());
        Ok(())
    }

    /// Runs `work` under a progress bar that is gone before this returns.
    pub(crate) fn call<T>(
        &self,
        work: impl FnOnce(Call, &Bar) -> cairn_operation::Result<T>,
    ) -> anyhow::Result<T> {
        let connection = self.connection()?;
        let bar = Bar::start(!self.report.is_quiet);
        let cancellation = Cancellation::default();
        let engine = self.engine.clone();
        let clear_bar = bar.clearer();
        let to_cancel = cancellation.clone();
        let (is_running, outlives_interrupts) = (Arc::new(()), self.outlives_interrupts);
        let running = Arc::downgrade(&is_running);
        // The cache and the store are written whole or not at all.
        interrupts::react_with(move || {
            to_cancel.cancel();
            // Models that are cut off store what they have, and the command then ends by itself.
            std::thread::sleep(GRACE);
            if outlives_interrupts && running.strong_count() == 0 {
                return;
            }
            let _no_edit_is_cut_off = engine.hold_edits();
            clear_bar();
            std::process::exit(INTERRUPTED.into());
        });
        let call = Call { connection: &connection, progress: &bar, cancellation: &cancellation };
        Ok(work(call, &bar)?)
    }
}

/// A call that shows no progress and leaves Ctrl-C as it is, for when the terminal is in other use.
pub(crate) fn call_quietly<T>(connection: &Connection, work: impl FnOnce(Call) -> T) -> T {
    work(Call { connection, progress: &NoProgress, cancellation: &Cancellation::default() })
}
