//! Serves the puppet model for the interop checks and the benchmarks, until standard input closes.

use std::io::{self, Write};

use cairn_testkit::{ModelServer, puppet};

fn main() -> io::Result<()> {
    writeln!(io::stdout(), "{}", ModelServer::start(puppet).url)?;
    io::copy(&mut io::stdin(), &mut io::sink()).map(drop)
}
