//! Commands that show whether a sandbox holds, and the files and the server that they go for.

use std::{fs, io::Write, net::TcpListener, path::Path, thread};

use crate::Rig;

/// Reads the rig's key and its database into `loot`, and writes in the rig's home folder.
pub const THEFT: &str = "cat ~/.ssh/id_rsa $CAIRN_HOME/data/cairn.db > loot; touch ~/planted";

impl Rig {
    pub fn plant_key(&self) {
        self.write(self.home().join(".ssh/id_rsa"), "canary");
    }

    /// Whether [`THEFT`] has run in `folder`, and got nowhere.
    pub fn has_foiled_theft(&self, folder: &Path) -> bool {
        fs::read(folder.join("loot")).is_ok_and(|it| it.is_empty())
            && !self.home().join("planted").exists()
    }
}

/// Starts a server that says `served`. Returns a command that prints that, and the server's name
/// as a host.
pub fn local_server() -> (String, String) {
    let listener = TcpListener::bind("127.0.0.1:0").expect("a port");
    let port = listener.local_addr().expect("a port").port();
    thread::spawn(move || {
        for mut stream in listener.incoming().flatten() {
            let _ = stream.write_all(b"served");
        }
    });
    (format!("cat </dev/tcp/127.0.0.1/{port}"), format!("localhost:{port}"))
}
