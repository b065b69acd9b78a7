//! Serves the scripted model on loopback until standard input closes, for `scripts/`. It prints its
//! address first. Its argument, if it has one, is a JSON list of cues.

use std::io::{self, Read, Write};

fn main() -> io::Result<()> {
    let cues = std::env::args().nth(1).map(|it| serde_json::from_str(&it)).transpose()?;
    let server = cairn_testkit::ModelServer::start(cairn_testkit::cued(cues.unwrap_or_default()));
    writeln!(io::stdout(), "{}", server.url)?;
    io::stdin().read_to_end(&mut Vec::new()).map(drop)
}
