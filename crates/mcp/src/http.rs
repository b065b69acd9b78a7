//! Streamable HTTP. Every request needs a token, a known `Host`, and no foreign `Origin`.

use std::{
    net::{SocketAddr, TcpListener},
    sync::Arc,
    time::Duration,
};

use axum::{
    Router,
    extract::{Request, State},
    http::{StatusCode, header},
    middleware::{self, Next},
    response::{IntoResponse, Response},
};
use cairn_operation::Engine;
use rmcp::transport::streamable_http_server::{
    StreamableHttpServerConfig, StreamableHttpService, session::local::LocalSessionManager,
};

use crate::{End, Error, MAX_MESSAGE_BYTES, Result, Server, handler::Handler};

const PATH: &str = "/mcp";
const LOOPBACK_NAMES: [&str; 3] = ["localhost", "127.0.0.1", "[::1]"];
/// An agent may wait for its user overnight, and must still have its context.
const SESSION_IDLE_TIME: Duration = Duration::from_secs(24 * 3600);

pub struct Listener {
    socket: TcpListener,
    pub address: SocketAddr,
}

impl Listener {
    /// `address` is `HOST:PORT`, or a port on loopback. Port 0 is any free one.
    pub fn bind(address: &str) -> Result<Self> {
        let address = match address.trim_start_matches(':').parse::<u16>() {
            Ok(port) => format!("127.0.0.1:{port}"),
            Err(_) => address.to_owned(),
        };
        let socket =
            TcpListener::bind(&address).map_err(|cause| Error::Listen { address, cause })?;
        socket.set_nonblocking(true)?;
        Ok(Self { address: socket.local_addr()?, socket })
    }

    pub fn url(&self) -> String {
        format!("http://{}{PATH}", self.address)
    }
}

impl Server {
    /// `other_hosts` are names that clients may use beside loopback and the address itself.
    pub fn serve_http(&self, listener: Listener, other_hosts: &[String]) -> Result<End> {
        self.run(self.serve_listener(listener, other_hosts))
    }

    /// Serves on the caller's runtime, until the future is dropped.
    pub async fn serve_listener(&self, listener: Listener, other_hosts: &[String]) -> Result<()> {
        self.engine.memory.tracker.start_watching();
        let Listener { socket, address } = listener;
        let mut own = LOOPBACK_NAMES.map(|name| format!("{name}:{}", address.port())).to_vec();
        if !address.ip().is_unspecified() {
            own.push(address.to_string());
        }
        // A tunnel may change the port. For a page, though, another port is another site.
        let hosts = own.iter().filter_map(|host| Some(host.rsplit_once(':')?.0.to_owned()));
        let config = StreamableHttpServerConfig::default()
            .with_allowed_hosts(hosts.chain(other_hosts.iter().cloned()))
            .with_allowed_origins(own.iter().map(|host| format!("http://{host}")))
            .with_max_request_body_bytes(MAX_MESSAGE_BYTES);
        let mut sessions = LocalSessionManager::default();
        sessions.session_config.keep_alive = Some(SESSION_IDLE_TIME);
        let server = self.clone();
        let handler = move || Ok(Handler::new(server.clone(), None));
        let router = Router::new()
            .route_service(PATH, StreamableHttpService::new(handler, Arc::new(sessions), config))
            .route_layer(middleware::from_fn_with_state(self.engine.clone(), authenticate));
        Ok(axum::serve(without_delay(tokio::net::TcpListener::from_std(socket)?), router).await?)
    }
}

/// A reply is a few small writes, of which the last would wait 40 ms for an acknowledgement.
fn without_delay(socket: tokio::net::TcpListener) -> impl axum::serve::Listener<Addr = SocketAddr> {
    axum::serve::ListenerExt::tap_io(socket, |stream| drop(stream.set_nodelay(true)))
}

/// The token is looked up for each request, so that revoking it takes effect at once.
async fn authenticate(
    State(engine): State<Arc<Engine>>,
    mut request: Request,
    next: Next,
) -> Response {
    let credentials = request
        .headers()
        .get(header::AUTHORIZATION)
        .and_then(|it| it.to_str().ok()?.split_once(' '));
    let secret = credentials
        .filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer"))
        .map(|(_, it)| it.trim().to_owned());
    let look_up = move || secret.map_or(Ok(None), |secret| engine.authenticate(&secret));
    match tokio::task::spawn_blocking(look_up).await {
        Ok(Ok(Some(caller))) => {
            request.extensions_mut().insert(caller);
            next.run(request).await
        }
        Ok(Ok(None)) => {
            let advice = "Send `Authorization: Bearer TOKEN`. The user makes one with `cairn mcp token issue NAME`.\n";
            (StatusCode::UNAUTHORIZED, [(header::WWW_AUTHENTICATE, "Bearer")], advice)
                .into_response()
        }
        _ => (StatusCode::INTERNAL_SERVER_ERROR, "Cairn cannot read its tokens.\n").into_response(),
    }
}
