//! One request from a browser, which speaks for the user.

use std::{
    collections::HashMap,
    path::{Path, PathBuf},
    str::FromStr,
    sync::Arc,
};

use cairn_operation::{Call, Caller, Connection, Environment, Operation, Reach, ReplyForm, Result};
use cairn_repo::{Cancellation, NoProgress, Progress, Roots, locked};
use serde_json::Value;

use super::Ui;
use crate::activity::Busy;

/// What is empty counts as not given.
#[derive(Clone)]
pub(super) struct Query(HashMap<String, String>);

#[derive(Clone)]
pub(super) struct Visit {
    pub(super) ui: Arc<Ui>,
    pub(super) query: Query,
    /// Its workspace.
    pub(super) folder: PathBuf,
    pub(super) environment: Environment,
    /// What scripts keep up to date can be left out.
    pub(super) is_refresh: bool,
    pub(super) cancellation: Cancellation,
    pub(super) _busy: Arc<Busy>,
}

/// Cancels the visit's work when the browser has gone.
pub(super) struct Guard(Option<(Cancellation, Arc<Ui>)>);

impl Query {
    pub(super) fn parse(text: &str) -> Self {
        let pairs = form_urlencoded::parse(text.as_bytes()).into_owned();
        Self(pairs.filter(|(_, value)| !value.trim().is_empty()).collect())
    }

    pub(super) fn encode<'a>(pairs: impl IntoIterator<Item = (&'a str, &'a str)>) -> String {
        form_urlencoded::Serializer::new(String::new()).extend_pairs(pairs).finish()
    }

    pub(super) fn get(&self, name: &str) -> Option<&str> {
        self.0.get(name).map(String::as_str)
    }

    pub(super) fn text(&self, name: &str) -> String {
        self.get(name).unwrap_or_default().to_owned()
    }

    pub(super) fn number<T: FromStr>(&self, name: &str) -> Option<T> {
        self.get(name)?.parse().ok()
    }
}

impl Visit {
    pub(super) fn new(ui: Arc<Ui>, query: Query, busy: Busy) -> (Self, Guard) {
        let folder = query.get("w").map_or_else(|| ui.passes.folder(), PathBuf::from);
        // A page allows commands for one session at a time, whatever flags the engine was given.
        let environment =
            Environment { approves_commands: false, ..locked(&ui.engine).environment().clone() };
        let cancellation = Cancellation::default();
        let guard = Guard(Some((cancellation.clone(), ui.clone())));
        (
            Self {
                ui,
                query,
                folder,
                environment,
                is_refresh: false,
                cancellation,
                _busy: busy.into(),
            },
            guard,
        )
    }

    pub(super) fn at(&self, folder: &Path) -> Self {
        Self { folder: folder.to_owned(), ..self.clone() }
    }

    pub(super) fn run<O: Operation>(&self, request: O) -> Result<O::Reply> {
        self.call(&NoProgress, |call| call.run(request))
    }

    /// Gives its reply's JSON.
    pub(super) fn tool(&self, name: &str, arguments: Value) -> Result<Value> {
        Ok(self
            .call(&NoProgress, |call| call.run_tool(name, arguments, ReplyForm::TextAndJson))?
            .json)
    }

    /// It has the selection that `cairn select` has in that folder.
    pub(super) fn call<T>(
        &self,
        progress: &dyn Progress,
        work: impl FnOnce(Call) -> Result<T>,
    ) -> Result<T> {
        let start = Roots::open(&[&self.folder]);
        let connection = Connection {
            engine: locked(&self.ui.engine).with_environment(self.environment.clone()),
            name: "shell".to_owned(),
            caller: Caller::User,
            start: start.as_ref().ok().cloned(),
            reach: Reach::Anywhere,
            context: None,
        };
        // A session can be read even if its folder is gone.
        match (
            work(Call { connection: &connection, progress, cancellation: &self.cancellation }),
            start,
        ) {
            (Err(cairn_operation::Error::NoRoots), Err(cause)) => Err(cause.into()),
            (outcome, _) => outcome,
        }
    }
}

impl Guard {
    pub(super) fn disarm(mut self) {
        self.0 = None;
    }
}

impl Drop for Guard {
    fn drop(&mut self) {
        if let Some((cancellation, ui)) = &self.0 {
            cancellation.cancel();
            ui.host.sessions.wake_all();
        }
    }
}
