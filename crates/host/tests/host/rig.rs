//! The rig with this crate's tools, and short ways to make the requests that many tests make.

use std::ops::Deref;

use cairn_host::{
    operations::{
        ask_user::AskUser,
        manage_worktree::{
            RemoveWorktree,
            reply::{WorktreeData, WorktreeReply, WorktreeStatus},
        },
        oversight::{admin::SessionAdmin, link_tool::AgentSessionLink},
        sessions::{StopSession, TellSession, managing::SetSession},
        shell::Shell,
        skill::LoadSkill,
        web_fetch::WebFetch,
        web_search::WebSearch,
    },
    sessions::{agent_files::agent_files, describe::describe_log, request::Placement},
    worktrees::{NewWorktree, merge::Applied, preview::Preview},
};
use cairn_operation::{
    Operation, Registry, Result,
    config::{project::project_config, trust::SetTrust},
    entries::tool,
};
use cairn_oracle::oracle_send::AskOracle;
use cairn_sessions::{Report, Response, SessionId};
use cairn_testhost::{Frontend, NO_WORKFLOWS};
use cairn_testkit::Received;
use cairn_tools::{
    apply_edits::ApplyEdits, file_actions::FileActions, prompt::Prompt, read_file::ReadFile,
    selection::ManageSelection, undo::Undo,
};

use crate::{child_tool::StartChild, *};

pub(crate) static OPERATIONS: Registry = Registry(&[
    tool::<ReadFile>(),
    tool::<ManageSelection>(),
    tool::<Prompt>(),
    tool::<ApplyEdits>(),
    tool::<FileActions>(),
    tool::<StartChild>(),
    tool::<ManageWorktree>(),
    tool::<AskOracle>(),
    tool::<AskUser>(),
    tool::<Shell>(),
    tool::<WebFetch>(),
    tool::<WebSearch>(),
    tool::<LoadSkill>(),
    tool::<AgentSessionLink>(),
    tool::<SessionAdmin>(),
]);

pub(crate) struct Rig(pub(crate) cairn_testhost::Rig);

impl Rig {
    pub(crate) fn new() -> Self {
        Self::with_config("")
    }

    /// For commands that the sandbox would refuse, as an outside agent's may be.
    pub(crate) fn without_sandbox() -> Self {
        Self::with_config("[sandbox]\nenabled = false")
    }

    pub(crate) fn with_config(config: &str) -> Self {
        Self::around(shop(), config)
    }

    pub(crate) fn around(project: Project, config: &str) -> Self {
        Self(cairn_testhost::Rig::new(OPERATIONS, NO_WORKFLOWS, project, config, scripted_model))
    }

    pub(crate) fn scripted(
        config: &str,
        script: impl Fn(&Received) -> Script + Send + Sync + 'static,
    ) -> Self {
        Self(cairn_testhost::Rig::new(OPERATIONS, NO_WORKFLOWS, shop(), config, script))
    }

    /// The user, with `--yes`.
    pub(crate) fn yes(&self) -> Frontend {
        self.user().approving()
    }

    /// The user, with the fake outside agent as their model.
    pub(crate) fn outside(&self) -> Frontend {
        self.user().with_model("agent:fake")
    }

    #[track_caller]
    pub(crate) fn run<O: Operation>(&self, request: O) -> O::Reply {
        self.user().run(request)
    }

    pub(crate) fn try_run<O: Operation>(&self, request: O) -> Result<O::Reply> {
        self.user().try_run(request)
    }

    /// Runs a session to its end, and returns its id.
    #[track_caller]
    pub(crate) fn agent(&self, text: &str) -> SessionId {
        self.user().agent(text).session_id
    }

    /// Like [`Self::agent`], with the session's commands approved.
    #[track_caller]
    pub(crate) fn approved_agent(&self, text: &str) -> SessionId {
        self.yes().agent(text).session_id
    }

    /// Runs a session until it waits for the user, and returns its id.
    #[track_caller]
    pub(crate) fn waiting_agent(&self, text: &str) -> SessionId {
        self.user().attend(task(text)).waiting().session_id
    }

    /// Runs one more turn to its end, and returns what the session said last.
    #[track_caller]
    pub(crate) fn send(&self, id: &SessionId, text: &str) -> String {
        self.user().send(id, text).completed().text
    }

    #[track_caller]
    pub(crate) fn respond(&self, id: &SessionId, answer: &str) -> Report {
        self.user().respond(id, answer)
    }

    #[track_caller]
    pub(crate) fn stop(&self, id: &str) -> Report {
        self.run(StopSession { id: id.into() })
    }

    #[track_caller]
    pub(crate) fn set_model(&self, id: &str, model: &str) {
        self.run(SetSession { id: id.into(), model: Some(model.into()), ..SetSession::default() });
    }

    /// The project's sessions, as they are listed.
    pub(crate) fn sessions(&self) -> Vec<Report> {
        self.run(listing()).sessions.into_iter().map(|it| it.session).collect()
    }

    pub(crate) fn transcript(&self, id: &SessionId) -> String {
        describe_log(&self.host.sessions.events(id, 0, u32::MAX).expect("events"))
    }

    #[track_caller]
    pub(crate) fn await_results(&self, id: &SessionId, count: usize) -> Vec<String> {
        self.until_logged(id, || self.results(id).len() >= count);
        self.results(id)
    }

    /// Accepts the project's config and its settings for outside agents.
    pub(crate) fn trust(&self) -> Result<()> {
        self.user().with_call(|call| {
            let cx = call.trusted_context();
            let mut files = Vec::from_iter(project_config(&cx, cx.roots()?)?);
            for profile in cairn_agents::profiles().values() {
                files.extend(agent_files(&cx, cx.roots()?, profile)?);
            }
            call.run(SetTrust { files: &files, is_trusted: true })
        })
    }

    #[track_caller]
    pub(crate) fn undo_change(&self, id: Option<i64>) {
        self.run(Undo { id: Some(id.expect("a change")) });
    }

    /// Runs a session in a new worktree. Returns its id, the worktree's name and its folder.
    #[track_caller]
    pub(crate) fn work_apart(&self, text: &str) -> (SessionId, String, PathBuf) {
        let report = self.yes().complete(apart(text));
        (report.session_id, report.worktree.expect("a worktree"), report.folder)
    }

    /// Runs the operation on the project's only worktree.
    pub(crate) fn manage(&self, op: WorktreeOp) -> Result<WorktreeReply> {
        self.try_run(worktree_op(op))
    }

    #[track_caller]
    pub(crate) fn new_worktree(&self, base: Option<&str>) -> WorktreeStatus {
        let base_ref = base.map(str::to_owned);
        match self.run(ManageWorktree { base_ref, ..worktree_op(WorktreeOp::Create) }).data {
            WorktreeData::Status(status) => *status,
            _ => panic!("no worktree was made"),
        }
    }

    pub(crate) fn worktrees(&self) -> Vec<WorktreeStatus> {
        worktrees_of(&self.user())
    }

    #[track_caller]
    pub(crate) fn preview(&self) -> Preview {
        preview_in(self.run(worktree_op(WorktreeOp::Preview)))
    }

    /// Previews the only worktree and merges it, which must leave no conflict.
    #[track_caller]
    pub(crate) fn merge(&self) -> Applied {
        self.preview();
        let applied = self.apply(worktree_op(WorktreeOp::Apply));
        assert!(applied.conflicts.is_empty(), "{applied}");
        applied
    }

    #[track_caller]
    pub(crate) fn merge_with_conflicts(&self) {
        self.preview();
        assert!(!self.apply(worktree_op(WorktreeOp::Apply)).conflicts.is_empty());
    }

    #[track_caller]
    pub(crate) fn apply(&self, request: ManageWorktree) -> Applied {
        let reply = self.run(request);
        let WorktreeData::Merged(applied) = reply.data else { panic!("{}", reply.text) };
        applied
    }

    pub(crate) fn remove(&self, name: &str) -> Result<Vec<String>> {
        self.try_run(RemoveWorktree { name: name.into(), is_forced: false })
    }

    #[track_caller]
    pub(crate) fn remove_by_force(&self, name: &str) -> Vec<String> {
        self.run(RemoveWorktree { name: name.into(), is_forced: true })
    }

    /// Starts a new host, after an end of which the database learns nothing, as after `kill -9`.
    pub(crate) fn crash(&mut self) {
        let database = self.database();
        let tables = "SELECT name FROM pragma_table_list WHERE schema = 'main' AND type = 'table' \
                      AND name NOT LIKE 'sqlite%'";
        let mut writes = Vec::new();
        for table in column_of(&database, tables) {
            writes.extend(["INSERT", "UPDATE", "DELETE"].map(|it| format!("{it} ON {table}")));
        }
        self.fail_writes(&writes);
        self.host.sessions.close();
        self.allow_writes();
        self.0.restart();
    }

    /// Makes those statements fail, each given as `INSERT ON events`. Permissions would not hold
    /// for a file that is open, nor for root.
    pub(crate) fn fail_writes(&self, writes: &[impl AsRef<str>]) {
        let trigger = |(number, write): (usize, &str)| {
            format!(
                "CREATE TRIGGER fault{number} BEFORE {write} BEGIN SELECT RAISE(ABORT, 'disk is full'); END;"
            )
        };
        self.execute(writes.iter().map(AsRef::as_ref).enumerate().map(trigger).collect());
    }

    pub(crate) fn allow_writes(&self) {
        let faults = "SELECT name FROM sqlite_schema WHERE type = 'trigger' AND name LIKE 'fault%'";
        let names = column_of(&self.database(), faults);
        self.execute(names.iter().map(|it| format!("DROP TRIGGER {it};")).collect());
    }

    pub(crate) fn execute(&self, statements: String) {
        let batch = format!("PRAGMA synchronous = OFF; BEGIN IMMEDIATE; {statements} COMMIT");
        self.database().execute_batch(&batch).expect("the schema changes");
    }

    fn database(&self) -> rusqlite::Connection {
        rusqlite::Connection::open(self.home().join("cairn/data/cairn.db")).expect("a database")
    }
}

impl Deref for Rig {
    type Target = cairn_testhost::Rig;

    fn deref(&self) -> &Self::Target {
        &self.0
    }
}

pub(crate) fn edit_config(rig: &Rig, old: &str, new: &str) {
    let config = rig.home().join("cairn/config.toml");
    rig.write(&config, rig.text_of(&config).replace(old, new));
}

pub(crate) fn in_role(role: Role, text: &str) -> StartSession {
    StartSession { role, ..task(text) }
}

/// Starts a session in a new worktree.
pub(crate) fn apart(text: &str) -> StartSession {
    StartSession { place: Placement::NewWorktree(NewWorktree::default()), ..task(text) }
}

pub(crate) fn tell(id: &str, what: SessionInput) -> TellSession {
    TellSession { id: id.into(), what }
}

pub(crate) fn message(id: &str, text: &str) -> TellSession {
    tell(id, SessionInput::Message { text: text.into(), steers: false })
}

pub(crate) fn steering(id: &str, text: &str) -> TellSession {
    tell(id, SessionInput::Message { text: text.into(), steers: true })
}

pub(crate) fn answer(id: &str, text: &str) -> TellSession {
    let response = Response { text: Some(text.into()), ..Response::default() };
    tell(id, SessionInput::Response { interaction_id: None, response })
}

pub(crate) fn resumption(id: &str) -> TellSession {
    tell(id, SessionInput::Resume { max_tokens: None, max_cost: None })
}

pub(crate) fn listing() -> FindSessions {
    FindSessions { count: 50, ..FindSessions::default() }
}

/// Undoes a session, unless some changes may be the user's.
pub(crate) fn undo(id: &str) -> UndoSession {
    UndoSession { id: id.into(), ..UndoSession::default() }
}

/// Undoes a session, with the changes that may be the user's.
pub(crate) fn undo_all(id: &str) -> UndoSession {
    UndoSession { is_confirmed: true, ..undo(id) }
}

pub(crate) fn worktree_op(op: WorktreeOp) -> ManageWorktree {
    ManageWorktree { op, ..ManageWorktree::default() }
}

pub(crate) fn named_op(op: WorktreeOp, name: &str) -> ManageWorktree {
    ManageWorktree { worktree: Some(name.into()), ..worktree_op(op) }
}

pub(crate) fn worktrees_of(user: &Frontend) -> Vec<WorktreeStatus> {
    match user.run(worktree_op(WorktreeOp::List)).data {
        WorktreeData::List { worktrees } => worktrees,
        _ => panic!("there is no list"),
    }
}

#[track_caller]
pub(crate) fn preview_in(reply: WorktreeReply) -> Preview {
    let WorktreeData::Preview(preview) = reply.data else { panic!("{}", reply.text) };
    preview
}

fn column_of(database: &rusqlite::Connection, query: &str) -> Vec<String> {
    let mut statement = database.prepare(query).expect("a query");
    statement.query_map([], |row| row.get(0)).expect("rows").flatten().collect()
}
