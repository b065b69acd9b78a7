//! Connects to an allowed host, through the user's own proxy if they have one.

use std::{
    io::{self, Read, Write},
    net::{Shutdown, TcpStream},
    thread,
};

use hyper_util::client::proxy::matcher::Matcher;

use super::LOCAL;
use crate::Variables;

const MAX_HEAD_BYTES: usize = 64 << 10;

pub(crate) struct Connector(Matcher);

impl Connector {
    /// Takes the user's proxy out of `variables`, since the command could not reach it.
    pub(crate) fn take_proxy_from(variables: &mut Variables) -> Self {
        let mut take = |name: &str| {
            let [lower, upper] = [name, &name.to_uppercase()].map(|it| variables.remove(it));
            lower.or(upper).unwrap_or_default()
        };
        let proxies = Matcher::builder().all(take("all_proxy")).no(take("no_proxy"));
        Self(proxies.http(take("http_proxy")).https(take("https_proxy")).build())
    }

    pub(crate) fn connect(&self, name: &str, port: u16) -> io::Result<TcpStream> {
        let scheme = if port == 80 { "http" } else { "https" };
        let address = format!("{scheme}://{name}:{port}").parse().map_err(io::Error::other)?;
        let proxy = if name == LOCAL { None } else { self.0.intercept(&address) };
        let Some(proxy) = proxy else {
            return TcpStream::connect((name, port));
        };
        let place = (proxy.uri().host().unwrap_or_default(), proxy.uri().port_u16().unwrap_or(80));
        let login = proxy.basic_auth().and_then(|it| it.to_str().ok());
        let login = login.map(|it| format!("Proxy-Authorization: {it}\r\n")).unwrap_or_default();
        let mut stream = TcpStream::connect(place)?;
        write!(stream, "CONNECT {name}:{port} HTTP/1.1\r\nHost: {name}:{port}\r\n{login}\r\n")?;
        match read_head(&mut stream)?.split(|byte| *byte == b' ').nth(1) {
            Some(b"200") => Ok(stream),
            _ => Err(io::Error::other("the user's proxy refused")),
        }
    }
}

/// Reads an HTTP message's head byte by byte, so that nothing after it is consumed.
pub(super) fn read_head(stream: &mut TcpStream) -> io::Result<Vec<u8>> {
    let mut head = Vec::new();
    let mut byte = [0];
    while !head.ends_with(b"\r\n\r\n") && head.len() < MAX_HEAD_BYTES {
        stream.read_exact(&mut byte)?;
        head.extend(byte);
    }
    Ok(head)
}

/// Copies data in both directions, until both streams have ended.
pub(crate) fn relay(one: &TcpStream, other: &TcpStream) {
    let pass = |mut from: &TcpStream, mut to: &TcpStream| {
        let _ = to.set_nodelay(true);
        let ending = io::copy(&mut from, &mut to).map_or(Shutdown::Both, |_| Shutdown::Write);
        let _ = to.shutdown(ending);
    };
    thread::scope(|threads| {
        threads.spawn(|| pass(one, other));
        pass(other, one);
    });
}
