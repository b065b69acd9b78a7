//! An HTTP proxy on loopback, for the mechanisms that cannot give a command a network of its own.

use std::{
    collections::BTreeSet,
    io::{self, Write},
    net::{Ipv4Addr, TcpListener, TcpStream},
    sync::{
        Arc, Mutex,
        atomic::{AtomicBool, Ordering},
    },
    thread,
};

use super::{Connector, Host, connector::read_head, relay};
use crate::Variables;

pub(crate) struct Proxy {
    pub(crate) port: u16,
    shared: Arc<Shared>,
}

struct Shared {
    hosts: Vec<Host>,
    connector: Connector,
    refused: Mutex<BTreeSet<Host>>,
    has_ended: AtomicBool,
}

impl Proxy {
    /// Starts the proxy, and points the proxy settings in `variables` at it.
    pub(crate) fn start(
        hosts: &[Host],
        connector: Connector,
        variables: &mut Variables,
    ) -> io::Result<Self> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
        let port = listener.local_addr()?.port();
        let shared = Arc::new(Shared {
            hosts: hosts.to_vec(),
            connector,
            refused: Mutex::default(),
            has_ended: AtomicBool::new(false),
        });
        let address = format!("http://127.0.0.1:{port}");
        let own = "localhost,127.0.0.1,::1";
        for (name, value) in
            [("http_proxy", &*address), ("https_proxy", &address), ("no_proxy", own)]
        {
            variables
                .extend([name.to_owned(), name.to_uppercase()].map(|it| (it, value.to_owned())));
        }
        variables.insert("NODE_USE_ENV_PROXY".into(), "1".into());
        let proxy = Self { port, shared: shared.clone() };
        thread::spawn(move || {
            let is_open = |_: &TcpStream| !shared.has_ended.load(Ordering::Relaxed);
            for client in listener.incoming().map_while(Result::ok).take_while(is_open) {
                let shared = shared.clone();
                thread::spawn(move || shared.serve(client));
            }
        });
        Ok(proxy)
    }

    pub(crate) fn refused(&self) -> BTreeSet<Host> {
        cairn_repo::locked(&self.shared.refused).clone()
    }
}

impl Drop for Proxy {
    fn drop(&mut self) {
        self.shared.has_ended.store(true, Ordering::Relaxed);
        // A connection wakes the thread that is waiting in `accept`.
        let _ = TcpStream::connect((Ipv4Addr::LOCALHOST, self.port));
    }
}

impl Shared {
    fn serve(&self, mut client: TcpStream) -> io::Result<()> {
        let head = read_head(&mut client)?;
        let mut headers = [httparse::EMPTY_HEADER; 128];
        let mut request = httparse::Request::new(&mut headers);
        request.parse(&head).map_err(io::Error::other)?;
        let method = request.method.unwrap_or_default();
        let target = request.path.unwrap_or_default().trim_start_matches("http://");
        let (address, path) = target.split_once('/').unwrap_or((target, ""));
        let Ok(Host::Tcp { name, port }) = address.parse() else {
            return client.write_all(b"HTTP/1.1 400 Bad Request\r\n\r\n");
        };
        let port = port.unwrap_or(80);
        if !self.hosts.iter().any(|it| it.allows(&name, port)) {
            let mut refused = cairn_repo::locked(&self.refused);
            refused.insert(Host::reached_at(&name, port));
            return client
                .write_all(b"HTTP/1.1 403 Blocked by the sandbox\r\nContent-Length: 0\r\n\r\n");
        }
        let Ok(mut server) = self.connector.connect(&name, port) else {
            return client.write_all(b"HTTP/1.1 502 Bad Gateway\r\nContent-Length: 0\r\n\r\n");
        };
        if method == "CONNECT" {
            client.write_all(b"HTTP/1.1 200 OK\r\n\r\n")?;
        } else {
            // The client's next request may be for another host.
            let mut head =
                format!("{method} /{path} HTTP/1.1\r\nConnection: close\r\n").into_bytes();
            for it in
                request.headers.iter().filter(|it| !it.name.to_lowercase().ends_with("connection"))
            {
                head.extend([it.name.as_bytes(), b": ", it.value, b"\r\n"].concat());
            }
            server.write_all(&[&head, b"\r\n".as_slice()].concat())?;
        }
        relay(&client, &server);
        Ok(())
    }
}
