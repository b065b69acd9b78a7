//! One request from a signed-in browser, which acts as the user.

use std::{
    collections::HashMap,
    fmt,
    path::{Path, PathBuf},
    str::FromStr,
    sync::{Arc, LazyLock, Mutex},
};

use axum::http::request::Parts;
use cairn_host::operations::sessions::ShowSession;
use cairn_operation::{Call, Caller, Connection, Environment, Error, Operation, Reach, Result};
use cairn_repo::{Cancellation, NoProgress, Progress, Roots, locked};
use regex::{Captures, Regex};
use serde::Serialize;

use super::{Ui, text};
use crate::activity::OpenRequest;

/// The most rows that a list is asked for, however often the user wants more.
const MAX_ROWS: u32 = 100_000;

#[derive(Clone)]
pub(super) struct BrowserRequest {
    pub(super) ui: Arc<Ui>,
    pub(super) path: String,
    pub(super) query: Query,
    /// The workspace in which operations run.
    pub(super) folder: PathBuf,
    pub(super) environment: Environment,
    /// The browser has the page already, and wants this part of it again. What its scripts keep up
    /// to date can be left out.
    pub(super) refresh: Option<String>,
    pub(super) cancellation: Cancellation,
    /// The sessions' names that have been looked up, by id.
    names: Arc<Mutex<HashMap<String, Option<String>>>>,
    _open_request: Arc<OpenRequest>,
}

/// The parameters of an address. An empty one counts as not given.
#[derive(Clone)]
pub(super) struct Query(HashMap<String, String>);

/// An address in the UI. It has the browser's key, and its workspace unless `w` gives another.
pub(super) struct Url<'a> {
    request: &'a BrowserRequest,
    path: &'a str,
    parameters: Vec<(&'a str, String)>,
}

/// Cancels the request's work when the browser has gone.
pub(super) struct CancelOnDrop(Option<(Cancellation, Arc<Ui>)>);

impl BrowserRequest {
    pub(super) fn new(
        ui: Arc<Ui>,
        parts: &Parts,
        query: Query,
        open_request: OpenRequest,
    ) -> (Self, CancelOnDrop) {
        // A page allows commands for one session at a time, whatever flags the engine was given.
        let environment =
            Environment { approves_commands: false, ..locked(&ui.engine).environment().clone() };
        let refresh = parts.headers.get("cairn-refresh").and_then(|it| it.to_str().ok());
        let cancellation = Cancellation::default();
        let guard = CancelOnDrop(Some((cancellation.clone(), ui.clone())));
        let request = Self {
            path: parts.uri.path().to_owned(),
            folder: query.get("w").map_or_else(|| ui.logins.folder(), PathBuf::from),
            refresh: refresh.map(str::to_owned),
            names: Arc::default(),
            _open_request: open_request.into(),
            ui,
            query,
            environment,
            cancellation,
        };
        (request, guard)
    }

    pub(super) fn in_folder(&self, folder: &Path) -> Self {
        Self { folder: folder.to_owned(), ..self.clone() }
    }

    pub(super) fn run<O: Operation>(&self, operation: O) -> Result<O::Reply> {
        self.with_call(&NoProgress, |call| call.run(operation))
    }

    /// The call has the selection that `cairn select` has in the same folder.
    pub(super) fn with_call<T>(
        &self,
        progress: &dyn Progress,
        work: impl FnOnce(Call) -> Result<T>,
    ) -> Result<T> {
        let start = Roots::open(&[&self.folder]);
        let connection = &Connection {
            engine: locked(&self.ui.engine).with_environment(self.environment.clone()),
            name: "shell".to_owned(),
            caller: Caller::User,
            start: start.as_ref().ok().cloned(),
            reach: Reach::Anywhere,
            context: None,
            limits: Default::default(),
        };
        // A session can be read even if its folder is gone.
        match (work(Call { connection, progress, cancellation: &self.cancellation }), start) {
            (Err(Error::NoRoots), Err(cause)) => Err(cause.into()),
            (outcome, _) => outcome,
        }
    }

    /// A message of the engine's in a page's terms, with sessions' names in place of their ids.
    pub(super) fn in_words(&self, message: impl fmt::Display) -> String {
        static ID: LazyLock<Regex> =
            LazyLock::new(|| Regex::new(r"(^|[ (])([0-9a-f]{8})\b").expect("the pattern is valid"));
        let named = |found: &Captures| match self.name_of(&found[2]) {
            Some(name) => format!("{}“{name}”", &found[1]),
            None => found[0].to_owned(),
        };
        ID.replace_all(&text::for_page(&message.to_string()), named).into_owned()
    }

    /// `None` if no session has that id.
    fn name_of(&self, id: &str) -> Option<String> {
        let look_up = || {
            let shown = self.run(ShowSession { id: id.to_owned(), has_events: false });
            Some(text::name(&shown.ok()?.session))
        };
        locked(&self.names).entry(id.to_owned()).or_insert_with(look_up).clone()
    }

    /// How many rows of a list to show.
    pub(super) fn row_count(&self, default: u32) -> u32 {
        self.query.number("count").unwrap_or(default).clamp(1, MAX_ROWS)
    }

    /// The half of the browser's login that is in its addresses.
    pub(super) fn key(&self) -> &str {
        self.query.get("k").unwrap_or_default()
    }

    pub(super) fn is_at(&self, paths: &[&str]) -> bool {
        paths.contains(&self.path.as_str())
    }

    pub(super) fn url<'a>(&'a self, path: &'a str) -> Url<'a> {
        Url { request: self, path, parameters: Vec::new() }
    }
}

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

impl<'a> Url<'a> {
    /// Adds a parameter, unless its value is `None` or empty.
    pub(super) fn with(mut self, name: &'a str, value: impl Serialize) -> Self {
        let value = text::plain(value);
        if !value.is_empty() {
            self.parameters.push((name, value));
        }
        self
    }
}

impl fmt::Display for Url<'_> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let folder = self.request.folder.to_string_lossy();
        let mut pairs: Vec<_> = self.parameters.iter().map(|(name, it)| (*name, &**it)).collect();
        if pairs.iter().all(|(name, _)| *name != "w") {
            pairs.push(("w", &folder));
        }
        pairs.push(("k", self.request.key()));
        write!(out, "{}?{}", self.path, Query::encode(pairs))
    }
}

impl CancelOnDrop {
    pub(super) fn disarm(mut self) {
        self.0 = None;
    }
}

impl Drop for CancelOnDrop {
    fn drop(&mut self) {
        if let Some((cancellation, ui)) = &self.0 {
            cancellation.cancel();
            ui.host.sessions.wake_all();
        }
    }
}
