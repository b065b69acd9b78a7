//! Makes a test's calls, as the command line or an MCP server would.

use std::{path::Path, sync::Arc};

use cairn_host::{
    operations::sessions::{SessionInput, TellSession},
    sessions::request::StartSession,
    state::Host,
};
use cairn_operation::{Call, Connection, Environment, Operation, ReplyForm, Result, ToolOutput};
use cairn_repo::{Cancellation, NoProgress, Roots};
use cairn_sessions::{Report, Response, SessionId, Status};
use serde_json::Value;

use crate::waiting::await_halt;

/// One caller, in one folder, with one environment.
#[derive(Clone)]
pub struct Frontend {
    pub connection: Connection,
    pub(crate) host: Arc<Host>,
}

/// The request that `cairn agent TEXT` makes.
pub fn task(text: &str) -> StartSession {
    StartSession { task: text.into(), ..StartSession::default() }
}

impl Frontend {
    /// As with `--yes`.
    pub fn approving(self) -> Self {
        self.with_environment(|it| it.approves_commands = true)
    }

    /// As with `--model`.
    pub fn with_model(self, model: &str) -> Self {
        self.with_environment(|it| it.models.push(model.into()))
    }

    pub fn with_variable(self, name: &str, value: &str) -> Self {
        self.with_environment(|it| drop(it.variables.insert(name.into(), value.into())))
    }

    pub fn with_environment(mut self, change: impl FnOnce(&mut Environment)) -> Self {
        let mut environment = self.connection.engine.environment().clone();
        change(&mut environment);
        self.connection.engine = self.connection.engine.with_environment(environment);
        self
    }

    /// As with `-C`, given an absolute path.
    pub fn in_folder(mut self, folder: impl AsRef<Path>) -> Self {
        self.connection.start = Some(Roots::open(&[folder.as_ref()]).expect("a folder"));
        self
    }

    pub fn with_call<T>(&self, work: impl FnOnce(Call) -> T) -> T {
        let cancellation = &Cancellation::default();
        work(Call { connection: &self.connection, progress: &NoProgress, cancellation })
    }

    pub fn try_run<O: Operation>(&self, request: O) -> Result<O::Reply> {
        self.with_call(|call| call.run(request))
    }

    #[track_caller]
    pub fn run<O: Operation>(&self, request: O) -> O::Reply {
        succeeded(self.try_run(request))
    }

    /// Returns the message with which the operation fails.
    #[track_caller]
    pub fn refusal<O: Operation>(&self, request: O) -> String {
        self.try_run(request).err().expect("the operation is refused").to_string()
    }

    pub fn try_tool(&self, name: &str, arguments: Value) -> Result<ToolOutput> {
        self.with_call(|call| call.run_tool(name, arguments, ReplyForm::TextAndJson))
    }

    #[track_caller]
    pub fn tool(&self, name: &str, arguments: Value) -> ToolOutput {
        succeeded(self.try_tool(name, arguments))
    }

    /// Returns the message with which the tool fails.
    #[track_caller]
    pub fn tool_refusal(&self, name: &str, arguments: Value) -> String {
        self.try_tool(name, arguments).expect_err("the call is refused").to_string()
    }

    /// Runs an operation that sets a session to work, and waits until that session halts.
    #[track_caller]
    pub fn attend(&self, request: impl Operation<Reply = Report>) -> Report {
        await_halt(&self.host.sessions, &self.run(request).session_id)
    }

    /// Like [`Self::attend`], and checks that the session has completed.
    #[track_caller]
    pub fn complete(&self, request: impl Operation<Reply = Report>) -> Report {
        let report = self.attend(request);
        assert_eq!(report.status, Status::Completed, "{report:#?}");
        report
    }

    /// Starts a session, and checks that it completes.
    #[track_caller]
    pub fn agent(&self, text: &str) -> Report {
        self.complete(task(text))
    }

    /// Starts a session, and returns its id without waiting.
    #[track_caller]
    pub fn detach(&self, text: &str) -> SessionId {
        self.run(task(text)).session_id
    }

    /// Sends a message, and waits until the session halts.
    #[track_caller]
    pub fn send(&self, id: &SessionId, text: &str) -> Report {
        self.tell(id, SessionInput::Message { text: text.into(), steers: false })
    }

    /// Answers the one open question, and waits until the session halts.
    #[track_caller]
    pub fn respond(&self, id: &SessionId, answer: &str) -> Report {
        let response = Response { text: Some(answer.into()), ..Response::default() };
        self.tell(id, SessionInput::Response { interaction_id: None, response })
    }

    /// Resumes the session, and waits until it halts.
    #[track_caller]
    pub fn resume(&self, id: &SessionId) -> Report {
        self.tell(id, SessionInput::Resume { max_tokens: None, max_cost: None })
    }

    /// Gives the session any input, and waits until it halts.
    #[track_caller]
    pub fn tell(&self, id: &SessionId, what: SessionInput) -> Report {
        self.attend(TellSession { id: id.to_string(), what })
    }
}

#[track_caller]
fn succeeded<T>(outcome: Result<T>) -> T {
    outcome.map_err(|error| error.to_string()).expect("the call succeeds")
}
