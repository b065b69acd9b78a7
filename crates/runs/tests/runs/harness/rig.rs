//! The test host, with what tests of workflows do to it and ask of it.

use std::{
    ops::Deref,
    sync::{Arc, Mutex},
};

use cairn_host::{
    operations::{
        manage_worktree::{
            ManageWorktree, WorktreeOp,
            reply::{WorktreeData, WorktreeStatus},
        },
        sessions::{FindSessions, SessionInput, StopSession, TellSession, undoing::UndoSession},
    },
    worktrees::preview::Preview,
};
use cairn_operation::{
    Error, Operation, Result,
    config::{
        project::{project_config, project_documents},
        trust::SetTrust,
    },
    knowledge::reviewers,
};
use cairn_runs::catalogue;
use cairn_sessions::{Report, SessionId, Status};
use cairn_testkit::{Cue, Project, Received, Script, assert_has, cued, shop};

use super::{Run, completed, cue, failed, text, waiting};
use crate::{HOOKS, OPERATIONS};

pub(crate) struct Rig {
    host: cairn_testhost::Rig,
    cues: Arc<Mutex<Vec<Cue>>>,
}

impl Rig {
    /// `config` continues the table `[models]`.
    pub(crate) fn new(config: &str) -> Self {
        Self::cued(shop(), config, Vec::new())
    }

    pub(crate) fn cued(project: Project, config: &str, cues: Vec<Cue>) -> Self {
        let cues = Arc::new(Mutex::new(cues));
        let shared = cues.clone();
        let script = move |request: &Received| {
            let cues = shared.lock().expect("no panic").clone();
            cued(cues)(request)
        };
        Self { cues, ..Self::scripted(project, config, script) }
    }

    pub(crate) fn scripted(
        project: Project,
        config: &str,
        script: impl Fn(&Received) -> Script + Send + Sync + 'static,
    ) -> Self {
        let host = cairn_testhost::Rig::new(OPERATIONS, HOOKS, project, config, script);
        Self { host, cues: Arc::default() }
    }

    /// Gives the model a cue that comes before all that it has.
    pub(crate) fn on(&self, words: &str, script: impl Into<String>) {
        self.cues.lock().expect("no panic").insert(0, cue(words, script));
    }

    /// Adds a workflow to the user's own.
    pub(crate) fn add_workflow(&self, name: &str, text: &str) {
        self.write(self.home().join(format!("cairn/workflows/{name}.md")), text);
    }

    /// Accepts the project's config, workflows and reviewers as they are now.
    pub(crate) fn trust(&self) {
        let trusted = self.user().with_call(|call| -> Result<()> {
            let cx = &call.trusted_context();
            let mut files = Vec::from_iter(project_config(cx, cx.roots()?)?);
            for folder in [catalogue::FOLDER, reviewers::FOLDER] {
                files.extend(project_documents(cx, cx.roots()?, folder)?);
            }
            call.run(SetTrust { files: &files, is_trusted: true }).map(drop)
        });
        trusted.expect("the files are trusted");
    }

    /// Starts a run, and returns its session's id without waiting.
    #[track_caller]
    pub(crate) fn start(&self, run: &Run) -> SessionId {
        run.user(self).run(run.request()).session_id
    }

    /// Starts a run, and waits until it halts.
    #[track_caller]
    pub(crate) fn attend(&self, run: &Run) -> Report {
        self.await_halt(&self.start(run))
    }

    #[track_caller]
    pub(crate) fn completes(&self, run: &Run) -> Report {
        completed(self.attend(run))
    }

    #[track_caller]
    pub(crate) fn waits(&self, run: &Run) -> Report {
        waiting(self.attend(run))
    }

    #[track_caller]
    pub(crate) fn fails(&self, run: &Run) -> Report {
        failed(self.attend(run))
    }

    /// Checks that the run starts, and fails for a reason that has all of `parts`.
    #[track_caller]
    pub(crate) fn fails_with(&self, run: &Run, parts: &[&str]) -> Report {
        let report = self.fails(run);
        assert_has(super::reason(&report), parts);
        report
    }

    /// Checks that the run is refused before it starts, and not as a mistake in the request.
    #[track_caller]
    pub(crate) fn refuses(&self, run: &Run, parts: &[&str]) {
        let error = self.error_of(run);
        assert!(!matches!(error, Error::BadCall(_) | Error::NeedsUser(_)), "{error}");
        assert_has(&error.to_string(), parts);
    }

    #[track_caller]
    pub(crate) fn error_of(&self, run: &Run) -> Error {
        run.user(self).try_run(run.request()).expect_err("the run is refused")
    }

    #[track_caller]
    pub(crate) fn ask<O: Operation>(&self, request: O) -> O::Reply {
        self.user().run(request)
    }

    #[track_caller]
    pub(crate) fn respond(&self, report: &Report, answer: &str) -> Report {
        self.user().respond(&report.session_id, answer)
    }

    #[track_caller]
    pub(crate) fn resume(&self, id: &SessionId) -> Report {
        self.user().resume(id)
    }

    #[track_caller]
    pub(crate) fn refuses_to_resume(&self, id: &str) {
        let what = SessionInput::Resume { max_tokens: None, max_cost: None };
        assert_has(
            &self.user().refusal(TellSession { id: id.into(), what }),
            &["nothing to resume"],
        );
    }

    #[track_caller]
    pub(crate) fn stop(&self, id: &SessionId) {
        self.ask(StopSession { id: id.to_string() });
        self.await_status(id, Status::Cancelled);
    }

    #[track_caller]
    pub(crate) fn undo_session(&self, id: &str) {
        self.ask(UndoSession { id: id.into(), ..UndoSession::default() });
    }

    /// Replaces the host as if its process had been killed: from this moment, it stores nothing.
    pub(crate) fn crash(&mut self) {
        let database = self.database();
        let execute = |sql: &str| database.execute_batch(sql).expect("SQL");
        let mut sql = "BEGIN IMMEDIATE; CREATE TABLE IF NOT EXISTS crash (now);".to_owned();
        let query = "SELECT name FROM pragma_table_list
                     WHERE type = 'table' AND name NOT LIKE 'sqlite%' AND name != 'crash'";
        let mut tables = database.prepare(query).expect("SQL");
        for table in tables.query_map([], |row| row.get::<_, String>(0)).expect("tables").flatten()
        {
            for change in ["INSERT", "UPDATE", "DELETE"] {
                sql += &format!(
                    "CREATE TRIGGER IF NOT EXISTS crash_{table}_{change} BEFORE {change} ON {table}
                     WHEN EXISTS (SELECT 1 FROM crash) BEGIN SELECT RAISE(ABORT, 'crashed'); END;"
                );
            }
        }
        execute(&(sql + "INSERT INTO crash VALUES (1); COMMIT"));
        self.host.host.sessions.close();
        let query = "SELECT count(*) FROM sessions WHERE details ->> 'status' = 'running'";
        let running: u32 = database.query_row(query, [], |row| row.get(0)).expect("SQL");
        assert!(running > 0, "the host has stored that it was closed");
        execute("DELETE FROM crash");
        self.host.restart();
    }

    pub(super) fn database(&self) -> rusqlite::Connection {
        self.engine.store().expect("the store");
        let database = rusqlite::Connection::open(self.home().join("cairn/data/cairn.db"))
            .expect("the database");
        database.pragma_update(None, "synchronous", "off").expect("a setting");
        database
    }

    pub(crate) fn sessions(&self) -> Vec<Report> {
        let found = self.ask(FindSessions { count: 100, ..FindSessions::default() });
        found.sessions.into_iter().map(|hit| hit.session).collect()
    }

    pub(crate) fn worktrees(&self) -> Vec<WorktreeStatus> {
        let WorktreeData::List { worktrees } = self.ask(ManageWorktree::default()).data else {
            panic!("no list")
        };
        worktrees
    }

    /// Previews the merge of the only worktree. Returns the text too, which has the diff.
    #[track_caller]
    pub(crate) fn preview(&self) -> (Preview, String) {
        let op = WorktreeOp::Preview;
        let reply =
            self.ask(ManageWorktree { op, include_diff: true, ..ManageWorktree::default() });
        let WorktreeData::Preview(preview) = reply.data else { panic!("no preview") };
        (preview, reply.text)
    }

    /// Merges the only worktree, and returns the summary.
    #[track_caller]
    pub(crate) fn merge(&self) -> String {
        let preview_id = Some(self.preview().0.preview_id);
        let request =
            ManageWorktree { op: WorktreeOp::Apply, preview_id, ..ManageWorktree::default() };
        let WorktreeData::Merged(applied) = self.user().approving().run(request).data else {
            panic!("no merge")
        };
        assert_eq!(applied.conflicts, [""; 0]);
        applied.changed.summary
    }

    /// The steps that have ended, each as `KEY STATE`.
    pub(crate) fn steps(&self, id: &SessionId) -> Vec<String> {
        let ended = self.events(id, "step").into_iter().filter(|it| it["state"] != "started");
        ended.map(|it| format!("{} {}", text(&it["step"]), text(&it["state"]))).collect()
    }

    pub(crate) fn notices(&self, id: &SessionId) -> String {
        self.events(id, "notice").iter().map(|it| format!("{}\n", text(&it["text"]))).collect()
    }

    /// The text of the run's one artifact in that folder.
    #[track_caller]
    pub(crate) fn artifact(&self, report: &Report, folder: &str) -> String {
        let paths = Vec::from_iter(report.artifacts.iter().filter(|it| it.starts_with(folder)));
        assert_eq!(paths.len(), 1, "{report:#?}");
        self.text_of(paths[0])
    }

    /// The last message of each request, if it has these words.
    pub(crate) fn prompts_with(&self, words: &str) -> Vec<String> {
        let requests = self.server.requests();
        requests.iter().filter_map(|it| it.texts().pop()).filter(|it| it.contains(words)).collect()
    }

    pub(crate) fn request_count(&self) -> usize {
        self.server.requests().len()
    }

    pub(crate) fn changes(&self) -> String {
        self.git(&["status", "--short", "-uall"])
    }
}

impl Deref for Rig {
    type Target = cairn_testhost::Rig;

    fn deref(&self) -> &Self::Target {
        &self.host
    }
}
