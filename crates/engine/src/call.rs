//! The one way to an operation.

use std::{
    cell::{OnceCell, RefCell},
    path::PathBuf,
    sync::Arc,
    time::Instant,
};

use cairn_context::{Advisor, PackedFile, Workspace};
use cairn_repo::{Cancellation, Progress, Roots};
use cairn_store::Store;
use serde_json::Value;

use crate::{
    Answer, Caller, Effect, Engine, Error, Hosted, Operation, OperationEntry, Reach, Result,
    ToolDetails, arguments::SchemaValidator, contexts::Workplace,
    knowledge::advisor::lesson_advisor, listed, listed::ListTools, operation::Tool,
    recovery::follow_project, results::deliver_reply, schema, seen::record_shown,
};

/// One caller's standing with the engine. It holds no state, so a frontend may make one for each call.
#[derive(Clone)]
pub struct Connection {
    pub engine: Arc<Engine>,
    /// Connections with the same name and the same start share a context.
    pub name: String,
    pub caller: Caller,
    /// The roots until a context with others is bound.
    pub start: Option<Roots>,
    pub reach: Reach,
    /// A context to use without binding it.
    pub context: Option<String>,
}

#[derive(Clone, Copy)]
pub struct Call<'a> {
    pub connection: &'a Connection,
    pub progress: &'a dyn Progress,
    pub cancellation: &'a Cancellation,
}

/// What an operation works with, once its caller's authority has been checked.
pub struct CallContext<'a> {
    pub(crate) connection: &'a Connection,
    pub(crate) progress: &'a dyn Progress,
    pub(crate) cancellation: &'a Cancellation,
    /// Looked up once, so that a call stays in one place even if another binds meanwhile.
    pub(crate) place: OnceCell<Workplace>,
    /// The files whose contents are in the reply.
    pub(crate) shown: RefCell<Vec<PackedFile>>,
}

impl Connection {
    /// Its key in the store.
    pub(crate) fn id(&self) -> String {
        let start = self.start.iter().flat_map(Roots::folders);
        start.fold(self.name.clone(), |id, folder| format!("{id}\n{}", folder.display()))
    }
}

impl<'a> Call<'a> {
    pub fn run<O: Operation>(&self, request: O) -> Result<O::Reply> {
        let scope = self.admit(&request)?;
        request.run(&scope)
    }

    /// In the background engine, which is started if need be.
    pub fn run_hosted<O: Hosted>(&self, request: O) -> Result<O::Reply> {
        self.relay(O::NAME, true, &request).unwrap_or_else(|| self.run(request))
    }

    /// `arguments` are as a model wrote them.
    pub fn run_tool(&self, name: &str, arguments: Value) -> Result<Answer> {
        let caller = &self.connection.caller;
        // Skills that were written for outside agents use these names.
        let is_oracle =
            matches!(caller, Caller::Session { .. }) && matches!(name, "oracle_send" | "chat_send");
        let tool = listed::find_tool(if is_oracle { "ask_oracle" } else { name })?;
        self.relay(name, tool.is_hosted, &arguments).unwrap_or_else(|| {
            match caller.is_among(tool.audience) {
                true => (tool.run)(self, arguments),
                false => Err(Error::Refused(format!(
                    "{caller} has no tool {name}; it is for {}",
                    tool.audience
                ))),
            }
        })
    }

    /// Any operation that takes JSON, in this process. A tool's reply is an [`Answer`].
    pub fn run_named(&self, name: &str, arguments: Value) -> Result<Value> {
        match listed::find_served(name) {
            Some(serve) => serve(self, arguments),
            None => Ok(serde_json::to_value(self.run_tool(name, arguments)?)?),
        }
    }

    /// Those that the caller has.
    pub fn tools(&self) -> Result<Vec<(&'static OperationEntry, ToolDetails)>> {
        let names = self
            .relay(ListTools::NAME, false, &ListTools)
            .unwrap_or_else(|| ListTools.run(&self.trusted_context()))?;
        Ok(OperationEntry::tools()
            .filter(|(listed, _)| names.iter().any(|name| name == listed.name))
            .collect())
    }

    pub(crate) fn run_as_tool<T: Tool>(&self, arguments: Value) -> Result<Answer> {
        let arguments = SchemaValidator::Arguments
            .validate(arguments, schema::of::<T>())
            .map_err(Error::BadCall)?;
        let request: T = serde_json::from_value(arguments)?;
        let (cx, start) = (self.admit(&request)?, Instant::now());
        // Only the host has callers enough to need it. What is hosted may wait for a session.
        let engine = &self.connection.engine;
        let takes_slot = T::EFFECT == Effect::ReadOnly && !T::IS_HOSTED && engine.host().is_ok();
        let _slot =
            takes_slot.then(|| engine.shared.reading.take(self.cancellation)).transpose()?;
        let reply = request.run(&cx)?;
        let (text, is_whole) = deliver_reply::<T>(&cx, reply.to_string(), start.elapsed());
        record_shown(&cx, is_whole)?;
        Ok(Answer { text, has_failed: T::has_failed(&reply), json: serde_json::to_value(reply)? })
    }

    fn admit<O: Operation>(&self, request: &O) -> Result<CallContext<'_>> {
        let caller = &self.connection.caller;
        if let Some(action) = caller.forbidden_action(O::NAME, request.authority()) {
            return Err(Error::Forbidden {
                caller: caller.to_string(),
                operation: O::NAME,
                action,
            });
        }
        self.cancellation.check()?;
        let (cx, Connection { engine, start, .. }) = (self.trusted_context(), self.connection);
        if let Some(start) = start
            .as_ref()
            .filter(|_| engine.host().is_ok() && !matches!(caller, Caller::Session { .. }))
        {
            follow_project(&cx, start.first_folder())?;
        }
        Ok(cx)
    }

    /// For the engine's own work on a connection that it made itself.
    pub(crate) fn trusted_context(&self) -> CallContext<'a> {
        let Self { connection, progress, cancellation } = *self;
        CallContext {
            connection,
            progress,
            cancellation,
            place: OnceCell::new(),
            shown: RefCell::default(),
        }
    }
}

impl<'a> CallContext<'a> {
    /// Another operation, with the same check of the caller's authority.
    pub(crate) fn run<O: Operation>(&self, request: O) -> Result<O::Reply> {
        let Self { connection, progress, cancellation, .. } = *self;
        Call { connection, progress, cancellation }.run(request)
    }

    /// For the engine's own work, as `caller` and in `roots`. With `is_unstoppable` it goes on after
    /// this call has been cancelled.
    pub(crate) fn on_behalf<T>(
        &self,
        caller: Caller,
        roots: Roots,
        is_unstoppable: bool,
        work: impl FnOnce(&CallContext) -> T,
    ) -> T {
        let connection = &Connection {
            caller,
            name: "the engine".to_owned(),
            start: Some(roots),
            context: None,
            ..self.connection.clone()
        };
        let never = Cancellation::default();
        let cancellation = if is_unstoppable { &never } else { self.cancellation };
        work(&Call { connection, progress: self.progress, cancellation }.trusted_context())
    }

    pub(crate) fn store(&self) -> Result<&'a Store> {
        Ok(self.connection.engine.store()?)
    }

    pub(crate) fn is_user(&self) -> bool {
        self.connection.caller == Caller::User
    }

    /// Where the caller started, whatever it has bound since.
    pub(crate) fn start(&self) -> Result<Roots> {
        Ok(self.confine(self.connection.start.clone().ok_or(Error::NoRoots)?))
    }

    pub(crate) fn confine(&self, roots: Roots) -> Roots {
        let roots = roots.with_cancellation(self.cancellation);
        if self.is_user() { roots } else { roots.with_cairnignore_enforced() }
    }
}

pub(crate) fn in_workspace<T>(
    cx: &CallContext,
    roots: &Roots,
    work: impl FnOnce(&Workspace) -> cairn_context::Result<T>,
) -> Result<T> {
    in_advised_workspace(cx, roots, &lesson_advisor(cx, roots)?, work)
}

pub(crate) fn in_advised_workspace<T>(
    cx: &CallContext,
    roots: &Roots,
    advisor: &dyn Advisor,
    work: impl FnOnce(&Workspace) -> cairn_context::Result<T>,
) -> Result<T> {
    let temporary;
    let caches = match &cx.connection.engine.cache_folder {
        Some(folder) => folder.as_path(),
        None => {
            let failed = |cause| Error::Io { action: "make a folder for the cache", cause };
            temporary = cairn_repo::TemporaryFolder::new().map_err(failed)?;
            temporary.path()
        }
    };
    Ok(work(&Workspace::new(roots.clone(), caches, cx.progress).with_advisor(advisor))?)
}

pub(crate) fn folders(roots: &Roots) -> Vec<PathBuf> {
    roots.folders().map(PathBuf::from).collect()
}
