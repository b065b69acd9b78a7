//! How an operation is called: the caller's connection, the check of authority, and the context.

pub mod engine;
pub(crate) mod operation;
pub mod registry;
pub mod relay;
pub mod session_host;

use std::{
    cell::{OnceCell, RefCell},
    sync::Arc,
    time::Instant,
};

use cairn_context::PackedFile;
use cairn_repo::{Cancellation, Progress, Roots};
use cairn_store::Store;

use crate::{
    Caller, ClientLimits, Engine, Error, Hosted, Operation, Reach, ReplyForm, Result,
    folders::folders, logging::describe_for_log,
};

/// Who is calling, and from where. It holds no state, so a frontend may make one for each call.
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
    pub limits: ClientLimits,
}

#[derive(Clone, Copy)]
pub struct Call<'a> {
    pub connection: &'a Connection,
    pub progress: &'a dyn Progress,
    pub cancellation: &'a Cancellation,
}

/// What an operation works with. It comes from a call that has checked the caller's authority, or
/// from [`Call::trusted_context`].
pub struct CallContext<'a> {
    pub connection: &'a Connection,
    pub progress: &'a dyn Progress,
    pub cancellation: &'a Cancellation,
    /// Looked up once, so that a call stays in one place even if another binds meanwhile.
    pub(crate) place: OnceCell<Workplace>,
    /// The files whose contents are in the reply.
    pub(crate) shown: RefCell<Vec<PackedFile>>,
    /// The first change to files that the call has made, which `undo` takes.
    pub(crate) change: OnceCell<i64>,
}

/// Where a call works.
pub(crate) struct Workplace {
    pub(crate) context: Option<String>,
    pub(crate) roots: Roots,
}

impl Connection {
    /// The connection's key in the store.
    pub fn id(&self) -> String {
        let start = self.start.iter().flat_map(Roots::folders);
        start.fold(self.name.clone(), |id, folder| format!("{id}\n{}", folder.display()))
    }
}

impl<'a> Call<'a> {
    pub fn run<O: Operation>(&self, request: O) -> Result<O::Reply> {
        let cx = self.admit(&request)?;
        run_and_log(&cx, request)
    }

    /// Runs the operation in the background engine, which is started if need be.
    pub fn run_hosted<O: Hosted>(&self, request: O) -> Result<O::Reply> {
        self.relay(O::NAME, true, ReplyForm::default(), &request)
            .unwrap_or_else(|| self.run(request))
    }

    /// The one place where a caller's authority is checked.
    pub(crate) fn admit<O: Operation>(&self, request: &O) -> Result<CallContext<'_>> {
        let caller = &self.connection.caller;
        if let Some(action) = caller.forbidden_action(O::NAME, request.authority()) {
            return Err(Error::Forbidden {
                caller: caller.to_string(),
                operation: O::NAME,
                action,
            });
        }
        self.cancellation.check()?;
        let cx = self.trusted_context();
        if let Some(host) = self.connection.engine.session_host()
            && let Some(start) = &self.connection.start
            && !matches!(caller, Caller::Session { .. })
        {
            host.follow_project(&cx, start.first_folder())?;
        }
        Ok(cx)
    }

    /// Skips the check of authority, so it is only for a connection that the engine has made itself,
    /// never for one that a frontend has made for a caller. Its uses are:
    ///
    /// - work with no caller: recovery after a crash, and waking an overseer;
    /// - a session's turn and a workflow's steps, in the name of their session;
    /// - part of an admitted call that goes on under another name or in other roots: discovery's
    ///   selection, a session's context, a review in CI, and [`CallContext::on_behalf`].
    ///
    /// An operation that is run through [`CallContext::run`] is checked all the same.
    pub fn trusted_context(&self) -> CallContext<'a> {
        let Self { connection, progress, cancellation } = *self;
        CallContext {
            connection,
            progress,
            cancellation,
            place: OnceCell::new(),
            shown: RefCell::default(),
            change: OnceCell::new(),
        }
    }
}

impl<'a> CallContext<'a> {
    /// Runs another operation, with the same check of the caller's authority.
    pub fn run<O: Operation>(&self, request: O) -> Result<O::Reply> {
        let Self { connection, progress, cancellation, .. } = *self;
        Call { connection, progress, cancellation }.run(request)
    }

    /// Runs the engine's own `work` as `caller` and in `roots`, with no check of authority. With
    /// `is_unstoppable` it goes on after this call has been cancelled.
    pub fn on_behalf<T>(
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

    pub fn store(&self) -> Result<&'a Store> {
        Ok(self.connection.engine.store()?)
    }

    pub fn change_id(&self) -> Option<i64> {
        self.change.get().copied()
    }

    pub fn is_user(&self) -> bool {
        self.connection.caller == Caller::User
    }

    /// Where the caller started, whatever it has bound since.
    pub fn start(&self) -> Result<Roots> {
        Ok(self.confine(self.connection.start.clone().ok_or(Error::NoRoots)?))
    }

    /// Makes `roots` stop when the call is cancelled, and enforce `.cairnignore` on all but the user.
    pub fn confine(&self, roots: Roots) -> Roots {
        let roots = roots
            .with_cancellation(self.cancellation)
            .with_tracker(&self.connection.engine.memory.tracker);
        if self.is_user() { roots } else { roots.with_cairnignore_enforced() }
    }
    /// The roots of the caller's context.
    pub fn roots(&self) -> Result<&Roots> {
        Ok(&self.place()?.roots)
    }

    pub(crate) fn place(&self) -> Result<&Workplace> {
        if let Some(place) = self.place.get() {
            return Ok(place);
        }
        let context = match (&self.connection.context, self.store()) {
            (Some(id), store) => Some(
                store?.read(|tx| tx.context(id))?.ok_or_else(|| Error::NoContext(id.clone()))?,
            ),
            (None, Ok(store)) => store.read(|tx| tx.context_of(&self.connection.id()))?,
            // Reading works without the store. Whatever needs it says so.
            (None, Err(_)) => None,
        };
        let roots = match (&context, self.start()) {
            (Some(context), Ok(start)) if folders(&start) == context.roots => start,
            (Some(context), _) => {
                self.confine(Roots::open(&context.roots).map_err(Error::RootGone)?)
            }
            (None, start) => start?,
        };
        Ok(self.place.get_or_init(|| Workplace { context: context.map(|it| it.id), roots }))
    }
}

/// Logs the operation's name, and never its request or its reply.
pub(crate) fn run_and_log<O: Operation>(cx: &CallContext, request: O) -> Result<O::Reply> {
    let start = Instant::now();
    let outcome = request.run(cx);
    let took = start.elapsed();
    match &outcome {
        Ok(_) => tracing::debug!(operation = O::NAME, ?took, "done"),
        Err(error @ (Error::Io { .. } | Error::Store(_) | Error::EngineLost(_))) => {
            tracing::warn!(operation = O::NAME, error = describe_for_log(error), "failed");
        }
        Err(error) => {
            tracing::debug!(operation = O::NAME, error = describe_for_log(error), "refused")
        }
    }
    outcome
}
