//! The engine's side: loopback only, and a bearer token on every request but the web UI's.

use std::{
    fs::File,
    io,
    net::{Ipv4Addr, TcpListener},
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    thread,
    time::Duration,
};

use axum::{
    Router,
    body::to_bytes,
    extract::{Request, State},
    http::{StatusCode, header},
    routing::post,
    serve::ListenerExt,
};
use cairn_engine::HOOKS;
use cairn_host::{callers::AuthenticatedCaller, startup::become_host, state::Host};
use cairn_operation::Engine;
use serde::Serialize;

use crate::{
    CALL, DaemonDir, DaemonInfo, Error, INVITE, Invitation, Result, SIGN_OUT, STOP, STOP_IF_IDLE,
    activity::Activity, platform, ui::Ui,
};

/// Room for the largest file that can be edited, with its escapes.
const MAX_REQUEST_BYTES: usize = 100 << 20;
/// For the last replies to go out.
const GRACE: Duration = Duration::from_millis(100);

pub struct Server {
    pub info: DaemonInfo,
    socket: TcpListener,
    shared: Shared,
    host: Arc<Host>,
    claim: File,
}

#[derive(Clone)]
struct Shared {
    engine: Arc<Engine>,
    activity: Arc<Activity>,
    ui: Arc<Ui>,
    /// The engine's own, and then those asked for by `cairn ui --port`.
    ports: Arc<Mutex<Vec<u16>>>,
}

/// It is dropped when the reply is ready, or when the connection closes.
struct CancelOnDrop(Option<Arc<AuthenticatedCaller>>);

impl Server {
    /// With `is_in_turn`, whoever started this process is holding the turn for it.
    pub fn open(engine: &Engine, daemon_dir: &DaemonDir, is_in_turn: bool) -> Result<Self> {
        crate::platform::forgo_huge_pages();
        let _turn = (!is_in_turn).then(|| daemon_dir.turn()).transpose()?;
        let claim = daemon_dir.claim()?.ok_or(Error::AlreadyRunning)?;
        let socket = daemon_dir.info().and_then(|last| bind(last.port)).or_else(|_| bind(0))?;
        let port = socket.local_addr()?.port();
        let (engine, host) = become_host(&engine, port, HOOKS)?;
        let info = DaemonInfo {
            port,
            pid: std::process::id(),
            token: host.user_token.clone(),
            build: daemon_dir.build(),
        };
        daemon_dir.leave(&info)?;
        tracing::info!(pid = info.pid, port, version = env!("CARGO_PKG_VERSION"), "engine started");
        let activity = Activity::new(host.clone());
        let ui = Arc::new(Ui::new(&engine, host.clone(), activity.clone(), daemon_dir));
        let shared = Shared { engine, activity, ui, ports: Arc::default() };
        Ok(Self { info, socket, shared, host, claim })
    }

    /// Until it is stopped, or has been idle for that long. The process must then exit.
    pub fn run(self, idle: Option<Duration>) -> Result<()> {
        let Self { socket, shared, host, claim, .. } = self;
        let Shared { engine, activity, .. } = shared.clone();
        if let Some(idle) = idle {
            let activity = activity.clone();
            thread::spawn(move || activity.close_after(idle));
        }
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        runtime.block_on(async {
            shared.serve_on(socket)?;
            // Another program may have taken it since, and `cairn ui --port` then says so.
            shared.ui.passes.port().map(|port| shared.listen_on(port));
            tokio::select! {
                () = activity.closed.notified() => {}
                Ok(()) = tokio::signal::ctrl_c() => {}
                () = platform::terminated() => {}
            }
            activity.close(false);
            let _ = tokio::task::spawn_blocking(move || host.sessions.close()).await;
            tokio::time::sleep(GRACE).await;
            Ok::<_, Error>(())
        })?;
        runtime.shutdown_background();
        tracing::info!("engine stopped");
        // Both last until the process has gone.
        std::mem::forget((engine.hold_edits(), claim));
        Ok(())
    }
}

impl Shared {
    fn listen_on(&self, port: u16) -> Result<()> {
        if self.ports().contains(&port) {
            return Ok(());
        }
        self.serve_on(bind(port).map_err(|cause| Error::Port(port, cause))?)
    }

    fn serve_on(&self, socket: TcpListener) -> Result<()> {
        let (port, ui) = (socket.local_addr()?.port(), self.ui.clone());
        let router = [CALL, INVITE, SIGN_OUT, STOP, STOP_IF_IDLE]
            .iter()
            .fold(Router::new(), |it, path| it.route(path, post(answer)))
            .fallback(move |request| ui.answer(port, request));
        socket.set_nonblocking(true)?;
        let socket =
            tokio::net::TcpListener::from_std(socket)?.tap_io(|it| drop(it.set_nodelay(true)));
        tokio::spawn(axum::serve(socket, router.with_state(self.clone())).into_future());
        self.ports().push(port);
        Ok(())
    }

    fn invite(&self, body: &[u8]) -> Result<String> {
        let invitation: Invitation = serde_json::from_slice(body).map_err(io::Error::from)?;
        invitation.port.map(|port| self.listen_on(port)).transpose()?;
        let own = self.ports()[0];
        self.ui.invite(invitation, own)
    }

    fn ports(&self) -> MutexGuard<'_, Vec<u16>> {
        self.ports.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

fn bind(port: u16) -> io::Result<TcpListener> {
    TcpListener::bind((Ipv4Addr::LOCALHOST, port))
}

fn as_reply(outcome: Result<impl Serialize>) -> Vec<u8> {
    serde_json::to_vec(&outcome.map_err(|error| error.to_string())).unwrap_or_default()
}

async fn answer(
    State(shared): State<Shared>,
    request: Request,
) -> std::result::Result<Vec<u8>, StatusCode> {
    let (Shared { engine, activity, ui, .. }, path) = (&shared, request.uri().path().to_owned());
    let token = request
        .headers()
        .get(header::AUTHORIZATION)
        .and_then(|it| it.to_str().ok()?.strip_prefix("Bearer "));
    let caller = Arc::new(
        token
            .and_then(|it| AuthenticatedCaller::with_token(engine, it))
            .ok_or(StatusCode::UNAUTHORIZED)?,
    );
    if path != CALL && !caller.is_user() {
        return Err(StatusCode::FORBIDDEN);
    } else if path == STOP || path == STOP_IF_IDLE {
        return activity.close(path == STOP_IF_IDLE).then(Vec::new).ok_or(StatusCode::CONFLICT);
    }
    let busy = activity.begin().ok_or(StatusCode::SERVICE_UNAVAILABLE)?;
    let body = to_bytes(request.into_body(), MAX_REQUEST_BYTES)
        .await
        .map_err(|_| StatusCode::PAYLOAD_TOO_LARGE)?;
    match path.as_str() {
        INVITE => return Ok(as_reply(shared.invite(&body))),
        SIGN_OUT => return Ok(as_reply(ui.sign_out())),
        _ => {}
    }
    let mut guard = CancelOnDrop(Some(caller.clone()));
    let serving = tokio::task::spawn_blocking(move || {
        let _busy = busy;
        caller.serve(&body)
    });
    let reply = serving.await.map_err(|_| StatusCode::INTERNAL_SERVER_ERROR);
    guard.0 = None;
    reply
}

impl Drop for CancelOnDrop {
    fn drop(&mut self) {
        self.0.iter().for_each(|caller| caller.cancel());
    }
}
