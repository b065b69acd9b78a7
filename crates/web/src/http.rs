//! A blocking POST to the engine, which ends when its call is cancelled. It has no time limit and
//! never goes through a proxy.

use std::{io, net::Ipv4Addr, sync::LazyLock, time::Duration};

use cairn_repo::Cancellation;
use http_body_util::{BodyExt, Full};
use hyper::{Request, StatusCode, body::Bytes, client::conn::http1, header};
use hyper_util::rt::TokioIo;
use tokio::{
    net::TcpStream,
    runtime::{self, Runtime},
};

use crate::{Error, Result};

const CANCELLATION_POLL: Duration = Duration::from_millis(250);

/// All calls share one runtime. It has no thread of its own: a waiting caller drives it.
static RUNTIME: LazyLock<io::Result<Runtime>> =
    LazyLock::new(|| runtime::Builder::new_current_thread().enable_all().build());

pub(crate) enum Outcome {
    Reply(Vec<u8>),
    Refused(StatusCode),
    /// Nothing was sent.
    NotListening,
}

/// Cancelling closes the connection, which cancels the call in the engine.
pub(crate) fn post(
    port: u16,
    token: &str,
    path: &str,
    body: &[u8],
    cancellation: &Cancellation,
) -> Result<Outcome> {
    let request = Request::post(path)
        .header(header::HOST, format!("127.0.0.1:{port}"))
        .header(header::AUTHORIZATION, format!("Bearer {token}"))
        .body(Full::new(Bytes::copy_from_slice(body)))
        .map_err(io::Error::other)?;
    let cancelled = async {
        while cancellation.check().is_ok() {
            tokio::time::sleep(CANCELLATION_POLL).await;
        }
    };
    let runtime = RUNTIME.as_ref().map_err(|error| io::Error::other(error.to_string()))?;
    runtime.block_on(async {
        tokio::select! {
            outcome = exchange(port, request) => outcome,
            () = cancelled => Err(Error::Lost),
        }
    })
}

async fn exchange(port: u16, request: Request<Full<Bytes>>) -> Result<Outcome> {
    let Ok(stream) = TcpStream::connect((Ipv4Addr::LOCALHOST, port)).await else {
        return Ok(Outcome::NotListening);
    };
    stream.set_nodelay(true)?;
    let (mut sender, connection) =
        http1::handshake(TokioIo::new(stream)).await.map_err(|_| Error::Lost)?;
    let response = async move {
        let response = sender.send_request(request).await?;
        Ok::<_, hyper::Error>(match response.status() {
            StatusCode::OK => Outcome::Reply(response.collect().await?.to_bytes().into()),
            status => Outcome::Refused(status),
        })
    };
    // The connection is not spawned, so that dropping this future closes the socket at once.
    let (outcome, _) = tokio::join!(response, connection);
    outcome.map_err(|_| Error::Lost)
}
