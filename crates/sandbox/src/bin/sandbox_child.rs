//! Stands in for Cairn's own program in this crate's tests.

use std::{env, io, process::ExitCode};

fn main() -> io::Result<ExitCode> {
    cairn_sandbox::enter(&env::args_os().skip(2).collect::<Vec<_>>()).map(ExitCode::from)
}
