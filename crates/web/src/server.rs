//! The engine's side: loopback only, and a bearer token on every request.

use std::{
    fs::File,
    net::{Ipv4Addr, TcpListener},
    sync::Arc,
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
use cairn_engine::{Engine, Host, Visitor};

use crate::{CALL, Card, Error, Lodge, Result, STOP, STOP_IF_IDLE, activity::Activity, platform};

/// Room for the largest file that can be edited, with its escapes.
const MAX_REQUEST_BYTES: usize = 100 << 20;
/// For the last replies to go out.
const GRACE: Duration = Duration::from_millis(100);

pub struct Server {
    pub card: Card,
    socket: TcpListener,
    shared: Shared,
    host: Arc<Host>,
    claim: File,
}

#[derive(Clone)]
struct Shared {
    engine: Arc<Engine>,
    activity: Arc<Activity>,
}

/// It is dropped when the reply is ready, or when the connection closes.
struct CancelOnDrop(Option<Arc<Visitor>>);

impl Server {
    /// With `is_in_turn`, whoever started this process is holding the turn for it.
    pub fn open(engine: &Engine, lodge: &Lodge, is_in_turn: bool) -> Result<Self> {
        crate::platform::forgo_huge_pages();
        let _turn = (!is_in_turn).then(|| lodge.turn()).transpose()?;
        let claim = lodge.claim()?.ok_or(Error::AlreadyRunning)?;
        let bind = |port| TcpListener::bind((Ipv4Addr::LOCALHOST, port));
        let socket = lodge.card().and_then(|last| bind(last.port)).or_else(|_| bind(0))?;
        socket.set_nonblocking(true)?;
        let port = socket.local_addr()?.port();
        let (engine, host) = engine.become_host(port)?;
        let card = Card {
            port,
            pid: std::process::id(),
            token: host.user_token.clone(),
            build: lodge.build(),
        };
        lodge.leave(&card)?;
        Ok(Self {
            card,
            socket,
            shared: Shared { engine, activity: Activity::new(host.clone()) },
            host,
            claim,
        })
    }

    /// Until it is stopped, or has been idle for that long. The process must then exit.
    pub fn run(self, idle: Option<Duration>) -> Result<()> {
        let Self { socket, shared, host, claim, .. } = self;
        let Shared { engine, activity } = shared.clone();
        if let Some(idle) = idle {
            let activity = activity.clone();
            thread::spawn(move || activity.close_after(idle));
        }
        let router = [CALL, STOP, STOP_IF_IDLE]
            .iter()
            .fold(Router::new(), |it, path| it.route(path, post(answer)));
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        runtime.block_on(async {
            let socket =
                tokio::net::TcpListener::from_std(socket)?.tap_io(|it| drop(it.set_nodelay(true)));
            tokio::spawn(axum::serve(socket, router.with_state(shared)).into_future());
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
        // Both last until the process has gone.
        std::mem::forget((engine.stop_editing(), claim));
        Ok(())
    }
}

async fn answer(
    State(Shared { engine, activity }): State<Shared>,
    request: Request,
) -> std::result::Result<Vec<u8>, StatusCode> {
    let token = request
        .headers()
        .get(header::AUTHORIZATION)
        .and_then(|it| it.to_str().ok()?.strip_prefix("Bearer "));
    let visitor =
        Arc::new(token.and_then(|it| engine.visitor(it)).ok_or(StatusCode::UNAUTHORIZED)?);
    match request.uri().path() {
        CALL => {}
        _ if !visitor.is_user() => return Err(StatusCode::FORBIDDEN),
        path => {
            return activity.close(path == STOP_IF_IDLE).then(Vec::new).ok_or(StatusCode::CONFLICT);
        }
    }
    let busy = activity.begin().ok_or(StatusCode::SERVICE_UNAVAILABLE)?;
    let body = to_bytes(request.into_body(), MAX_REQUEST_BYTES)
        .await
        .map_err(|_| StatusCode::PAYLOAD_TOO_LARGE)?;
    let mut guard = CancelOnDrop(Some(visitor.clone()));
    let serving = tokio::task::spawn_blocking(move || {
        let _busy = busy;
        visitor.serve(&body)
    });
    let reply = serving.await.map_err(|_| StatusCode::INTERNAL_SERVER_ERROR);
    guard.0 = None;
    reply
}

impl Drop for CancelOnDrop {
    fn drop(&mut self) {
        self.0.iter().for_each(|visitor| visitor.cancel());
    }
}
