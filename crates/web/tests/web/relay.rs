//! The client that relays calls, against a listener that the test controls.

use std::{
    io::{BufRead, BufReader, Read, Write},
    net::{TcpListener, TcpStream},
    thread,
};

use cairn_operation::Relay;
use cairn_repo::Cancellation;
use cairn_testkit::assert_has;
use cairn_web::SessionClient;

/// Sends a call, and has `serve` take the connection once the request has been read.
fn relay(
    cancellation: &Cancellation,
    serve: impl FnOnce(&TcpStream) + Send,
) -> Result<Vec<u8>, String> {
    let listener = TcpListener::bind("127.0.0.1:0").expect("a port");
    let port = listener.local_addr().expect("an address").port();
    thread::scope(|scope| {
        scope.spawn(|| {
            let (stream, _) = listener.accept().expect("a connection");
            let mut lines = BufReader::new(&stream).lines().map_while(Result::ok);
            assert!(lines.any(|it| it == "request"));
            serve(&stream);
        });
        SessionClient::new(&format!("id.secret@{port}")).send(b"request\n".into(), cancellation)
    })
}

#[test]
fn cancelling_a_call_closes_its_connection() {
    let cancellation = Cancellation::default();
    let outcome = relay(&cancellation, |mut stream| {
        cancellation.cancel();
        assert_eq!(stream.read(&mut [0]).unwrap(), 0);
    });
    assert!(outcome.is_err());
}

#[test]
fn only_a_whole_reply_counts() {
    let answered = |response: &str| {
        relay(&Cancellation::default(), |mut it| it.write_all(response.as_bytes()).unwrap())
    };
    assert_eq!(answered("HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nok").unwrap(), b"ok");
    for (response, cause) in [
        ("", "ended before it answered"),
        ("HTTP/1.1 200 OK\r\n", "ended before it answered"),
        ("HTTP/1.1 200 OK\r\ncontent-length: 3\r\n\r\nok", "ended before it answered"),
        ("HTTP/1.1 401 Unauthorized\r\n\r\n", "turn is over"),
        ("HTTP/1.1 413 Payload Too Large\r\n\r\n", "status 413"),
    ] {
        assert_has(&answered(response).unwrap_err(), &[cause]);
    }
}
