//! The background engine's HTTP server: loopback only, and a bearer token on every request but the
//! web UI's.

use std::{
    io,
    net::{Ipv4Addr, TcpListener},
    sync::{Arc, Mutex},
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
use cairn_repo::{FileLock, locked};
use serde::Serialize;

use crate::{
    CALL, DaemonDir, DaemonInfo, Error, Result, SIGN_IN, SIGN_OUT, STOP, STOP_IF_IDLE,
    SignInRequest, activity::Activity, platform, ui::Ui,
};

/// Room for the largest file that can be edited, with its escapes.
const MAX_REQUEST_BYTES: usize = 100 << 20;
/// Time for the last replies to go out.
const GRACE_PERIOD: Duration = Duration::from_millis(100);

pub struct Server {
    pub info: DaemonInfo,
    socket: TcpListener,
    shared: Shared,
    host: Arc<Host>,
    engine_lock: FileLock,
}

#[derive(Clone)]
struct Shared {
    engine: Arc<Engine>,
    activity: Arc<Activity>,
    ui: Arc<Ui>,
    /// The engine's own port, and then those asked for by `cairn ui --port`.
    ports: Arc<Mutex<Vec<u16>>>,
}

/// Cancels a call if its connection closes before the reply is ready.
struct CancelOnDrop(Option<Arc<AuthenticatedCaller>>);

impl Server {
    /// With `parent_has_lock`, the process that started this one holds the startup lock for it.
    pub fn open(engine: &Engine, daemon_dir: &DaemonDir, parent_has_lock: bool) -> Result<Self> {
        platform::disable_huge_pages();
        let _startup_lock = if parent_has_lock { None } else { Some(daemon_dir.lock_startup()?) };
        let engine_lock = daemon_dir.try_lock_engine()?.ok_or(Error::AlreadyRunning)?;
        let socket =
            daemon_dir.read_info().and_then(|last| bind(last.port)).or_else(|_| bind(0))?;
        let port = socket.local_addr()?.port();
        let (engine, host) = become_host(engine, port, HOOKS)?;
        let info = DaemonInfo {
            port,
            pid: std::process::id(),
            token: host.user_token.clone(),
            build: daemon_dir.build_stamp(),
        };
        daemon_dir.write_info(&info)?;
        tracing::info!(pid = info.pid, port, version = env!("CARGO_PKG_VERSION"), "engine started");
        let activity = Activity::new(host.clone());
        let ui = Arc::new(Ui::new(&engine, host.clone(), activity.clone(), daemon_dir));
        let shared = Shared { engine, activity, ui, ports: Arc::default() };
        Ok(Self { info, socket, shared, host, engine_lock })
    }

    /// Serves until a client or a signal stops the engine, or it has been idle for that long. The
    /// process must then exit.
    pub fn run(self, idle: Option<Duration>) -> Result<()> {
        if let Some(idle) = idle {
            let activity = self.shared.activity.clone();
            thread::spawn(move || activity.close_after(idle));
        }
        let engine = self.shared.engine.clone();
        let engine_lock = self.run_until(async {
            tokio::select! {
                Ok(()) = tokio::signal::ctrl_c() => {}
                () = platform::terminated() => {}
            }
        })?;
        // Both locks last until the process has gone.
        std::mem::forget((engine.hold_edits(), engine_lock));
        Ok(())
    }

    /// Serves until a client stops the engine or `stop` is ready. Returns the lock that keeps
    /// another engine from starting.
    pub fn run_until(self, stop: impl Future<Output = ()>) -> Result<FileLock> {
        let Self { socket, shared, host, engine_lock, .. } = self;
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        runtime.block_on(async {
            shared.serve_on(socket)?;
            // Another program may have taken the port since, and `cairn ui --port` then says so.
            if let Some(port) = shared.ui.logins.port()
                && let Err(error) = shared.listen_on(port)
            {
                tracing::warn!(%error, "could not serve the web UI on its last port");
            }
            tokio::select! {
                () = shared.activity.closed.notified() => {}
                () = stop => {}
            }
            shared.activity.close(false);
            if tokio::task::spawn_blocking(move || host.sessions.close()).await.is_err() {
                tracing::error!("could not close the sessions");
            }
            tokio::time::sleep(GRACE_PERIOD).await;
            Ok::<_, Error>(())
        })?;
        runtime.shutdown_background();
        tracing::info!("engine stopped");
        Ok(engine_lock)
    }
}

impl Shared {
    fn listen_on(&self, port: u16) -> Result<()> {
        if locked(&self.ports).contains(&port) {
            return Ok(());
        }
        self.serve_on(bind(port).map_err(|cause| Error::Port(port, cause))?)
    }

    fn serve_on(&self, socket: TcpListener) -> Result<()> {
        let port = socket.local_addr()?.port();
        let ui = self.ui.clone();
        let mut router = Router::new().fallback(move |request| ui.respond(port, request));
        for path in [CALL, SIGN_IN, SIGN_OUT, STOP, STOP_IF_IDLE] {
            router = router.route(path, post(respond));
        }
        socket.set_nonblocking(true)?;
        let socket =
            tokio::net::TcpListener::from_std(socket)?.tap_io(|it| drop(it.set_nodelay(true)));
        tokio::spawn(axum::serve(socket, router.with_state(self.clone())).into_future());
        locked(&self.ports).push(port);
        Ok(())
    }

    fn sign_in_url(&self, body: &[u8]) -> Result<String> {
        let request: SignInRequest = serde_json::from_slice(body).map_err(io::Error::from)?;
        if let Some(port) = request.port {
            self.listen_on(port)?;
        }
        let own_port = locked(&self.ports)[0];
        self.ui.sign_in_url(request, own_port)
    }
}

fn bind(port: u16) -> io::Result<TcpListener> {
    TcpListener::bind((Ipv4Addr::LOCALHOST, port))
}

fn as_reply(outcome: Result<impl Serialize>) -> Vec<u8> {
    serde_json::to_vec(&outcome.map_err(|error| error.to_string())).unwrap_or_default()
}

async fn respond(
    State(shared): State<Shared>,
    request: Request,
) -> std::result::Result<Vec<u8>, StatusCode> {
    let Shared { engine, activity, ui, .. } = &shared;
    let path = request.uri().path().to_owned();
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
    let open_request = activity.begin_request().ok_or(StatusCode::SERVICE_UNAVAILABLE)?;
    let body = to_bytes(request.into_body(), MAX_REQUEST_BYTES)
        .await
        .map_err(|_| StatusCode::PAYLOAD_TOO_LARGE)?;
    match path.as_str() {
        SIGN_IN => return Ok(as_reply(shared.sign_in_url(&body))),
        SIGN_OUT => return Ok(as_reply(ui.sign_out())),
        _ => {}
    }
    let mut guard = CancelOnDrop(Some(caller.clone()));
    let serving = tokio::task::spawn_blocking(move || {
        let _open_request = open_request;
        caller.serve(&body)
    });
    let reply = serving.await.map_err(|_| StatusCode::INTERNAL_SERVER_ERROR);
    guard.0 = None;
    reply
}

impl Drop for CancelOnDrop {
    fn drop(&mut self) {
        if let Some(caller) = &self.0 {
            caller.cancel();
        }
    }
}
