use std::{
    io::{BufRead, BufReader, Write},
    net::TcpListener,
    os::unix::net::UnixListener,
    sync::{Arc, Mutex},
    thread,
};

use cairn_sandbox::{Denial, Host};

use crate::rig::Rig;

/// It answers with `served`, also as a proxy, and keeps the first line of each request.
fn server() -> (u16, Arc<Mutex<Vec<String>>>) {
    let (listener, requests) =
        (TcpListener::bind("127.0.0.1:0").expect("a port"), Arc::<Mutex<Vec<_>>>::default());
    let (port, kept) = (listener.local_addr().expect("a port").port(), requests.clone());
    thread::spawn(move || {
        for stream in listener.incoming().flatten() {
            let mut lines = BufReader::new(&stream).lines().map_while(Result::ok);
            while let Some(first) =
                lines.by_ref().take_while(|it| !it.is_empty()).reduce(|first, _| first)
            {
                let is_tunnel = first.starts_with("CONNECT");
                kept.lock().expect("a lock").push(first);
                let _ = write!(
                    &stream,
                    "HTTP/1.0 200 OK\r\n\r\n{}",
                    if is_tunnel { "" } else { "served" }
                );
                if !is_tunnel {
                    break;
                }
            }
        }
    });
    (port, requests)
}

fn get(url: &str) -> String {
    format!("python3 -c 'import urllib.request as r; print(r.urlopen(\"{url}\").read().decode())'")
}

fn host(text: &str) -> Host {
    text.parse().expect("a host")
}

#[test]
fn it_reaches_its_own_servers() {
    let script = "import socket as s
a = s.create_server(('127.0.0.1', 0)); s.create_connection(('localhost', a.getsockname()[1]))";
    let unix = "\nb = s.socket(s.AF_UNIX); b.bind('own.sock'); b.listen(); s.socket(s.AF_UNIX).connect('own.sock')";
    for rig in Rig::all() {
        rig.succeeds(&format!("python3 -c \"{script}{unix}\""));
    }
}

#[test]
fn a_server_of_the_machines_is_reached_only_once_it_is_allowed() {
    for mut rig in Rig::all() {
        let ((port, requests), (other, _)) = (server(), server());
        let script = get(&format!("http://127.0.0.1:{port}/"));
        rig.policy.hosts.push(host(&format!("localhost:{other}")));
        rig.is_denied(&script, Denial::Host(host(&format!("localhost:{port}"))));
        assert!(requests.lock().unwrap().is_empty());
        rig.policy.hosts.push(host(&format!("127.0.0.1:{port}")));
        assert_eq!(rig.succeeds(&script), "served\n");
    }
}

/// The user's proxy is the test's server, so no name is looked up and nothing leaves the machine.
#[test]
fn another_host_is_reached_only_once_it_is_allowed() {
    for mut rig in Rig::all() {
        let (port, requests) = server();
        rig.variables.insert("ALL_PROXY".into(), format!("http://127.0.0.1:{port}"));
        rig.policy.hosts.push(host("other.cairn-tests.example.com"));
        for name in [
            "index.cairn-tests.example.com",
            "index.cairn-tests.example.com:8080",
            "192.0.2.7:8080",
        ] {
            let script = get(&format!("http://{name}/simple"));
            rig.is_denied(&script, Denial::Host(host(name)));
            assert!(requests.lock().unwrap().is_empty());
            rig.policy.hosts.push(host(name));
            assert_eq!(rig.succeeds(&script), "served\n");
            let seen = std::mem::take(&mut *requests.lock().unwrap());
            assert!(
                seen[0].starts_with(&format!("CONNECT {name}"))
                    && seen[1].starts_with("GET /simple"),
                "{seen:?}"
            );
        }
    }
}

#[test]
fn a_unix_socket_of_the_machines_is_reached_only_once_it_is_allowed() {
    let Some(mut rig) = Rig::tight() else { return };
    for path in [rig.home().join("docker.sock"), rig.path("db.sock")] {
        let listener = UnixListener::bind(&path).unwrap();
        listener.set_nonblocking(true).unwrap();
        let script = format!(
            "python3 -c 'import socket as s; s.socket(s.AF_UNIX).connect(\"{}\")'",
            path.display()
        );
        rig.is_denied(&script, Denial::Host(Host::Socket(path.clone())));
        assert!(listener.accept().is_err());
        rig.policy.hosts.push(Host::Socket(path));
        rig.succeeds(&script);
        assert!(listener.accept().is_ok());
    }
}

#[test]
fn a_host_is_read_as_people_write_it() {
    for (typed, read) in [
        (" https://PyPI.org/ ", "pypi.org"),
        ("[::1]:5432", "localhost:5432"),
        ("unix:///a.sock", "/a.sock"),
    ] {
        assert_eq!(host(typed).to_string(), read);
    }
    assert!(
        ["", "*.shop.io", "a:0", "a:99999", "a b", "shop.io/path"]
            .iter()
            .all(|it| it.parse::<Host>().is_err())
    );
    assert_eq!(host("pypi.org").with_its_registry().len(), 2);
    assert!(host("a.io").covers(&host("a.io:443")) && !host("a.io").covers(&host("a.io:22")));
}
