//! A blocking POST to the engine. It is written on a bare socket because the call must end when it
//! is cancelled, must never go through a proxy, and has no time limit.

use std::{
    io::{self, BufRead, BufReader, ErrorKind, Read, Write},
    net::{Ipv4Addr, TcpStream},
    time::Duration,
};

use axum::http::{HeaderValue, StatusCode};
use cairn_repo::Cancellation;

use crate::{Error, Result};

const CANCELLATION_POLL: Duration = Duration::from_millis(250);

pub(crate) enum Outcome {
    Reply(Vec<u8>),
    Refused(StatusCode),
    /// Nothing was sent.
    NotListening,
}

/// A socket whose reads and writes wait until they succeed or the call is cancelled.
struct CancellableStream<'a>(TcpStream, &'a Cancellation);

/// Cancelling closes the connection, which cancels the call in the engine.
pub(crate) fn post(
    port: u16,
    token: &str,
    path: &str,
    body: &[u8],
    cancellation: &Cancellation,
) -> Result<Outcome> {
    HeaderValue::from_str(token).map_err(io::Error::other)?;
    let Ok(socket) = TcpStream::connect((Ipv4Addr::LOCALHOST, port)) else {
        return Ok(Outcome::NotListening);
    };
    socket.set_nodelay(true)?;
    socket.set_read_timeout(Some(CANCELLATION_POLL))?;
    socket.set_write_timeout(Some(CANCELLATION_POLL))?;
    let mut stream = CancellableStream(socket, cancellation);
    let head = format!(
        "POST {path} HTTP/1.1\r\nhost: 127.0.0.1:{port}\r\nauthorization: Bearer {token}\r\n\
         content-length: {}\r\n\r\n",
        body.len()
    );
    // The engine may refuse a request before it has read all of it, and its reply then says why.
    if let Err(error) = stream.write_all(&[head.as_bytes(), body].concat()) {
        tracing::debug!(%error, "could not send all of a request");
    }
    read_response(BufReader::new(stream)).ok_or(Error::Lost)
}

/// `None` if the response is cut off. The engine gives every reply a `content-length`.
fn read_response(mut stream: impl BufRead) -> Option<Outcome> {
    let mut lines = stream.by_ref().lines();
    let status: StatusCode = lines.next()?.ok()?.split(' ').nth(1)?.parse().ok()?;
    if status != StatusCode::OK {
        return Some(Outcome::Refused(status));
    }
    let mut length = None;
    loop {
        match lines.next()?.ok()?.split_once(':') {
            Some((name, value)) if name.eq_ignore_ascii_case("content-length") => {
                length = value.trim().parse().ok();
            }
            Some(_) => {}
            None => break,
        }
    }
    let mut body = Vec::new();
    let received = stream.take(length?).read_to_end(&mut body).ok()?;
    (Some(received as u64) == length).then_some(Outcome::Reply(body))
}

impl CancellableStream<'_> {
    fn retry(
        &mut self,
        mut transfer: impl FnMut(&mut TcpStream) -> io::Result<usize>,
    ) -> io::Result<usize> {
        loop {
            match transfer(&mut self.0) {
                Err(error)
                    if matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::TimedOut) =>
                {
                    self.1.check().map_err(io::Error::other)?;
                }
                outcome => return outcome,
            }
        }
    }
}

impl Read for CancellableStream<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.retry(|socket| socket.read(buffer))
    }
}

impl Write for CancellableStream<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.retry(|socket| socket.write(bytes))
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
