//! What a test program does before the test harness starts.
//!
//! The host starts its own program again as a guard and as a sandbox, and the rig's config names it
//! as an outside agent. The harness would take those arguments for its own.

#![expect(unsafe_code, reason = "no safe code can run before `main`")]

use std::{
    env,
    io::{self, Write},
    process::exit,
};

use cairn_agents::process::{GUARD_ARGUMENT, guard};

pub(crate) const FAKE_AGENT_ARGUMENT: &str = "--be-the-fake-agent";
const KEPT_VARIABLES: [&str; 4] = ["PATH", "TMPDIR", "CARGO", "CARGO_MANIFEST_DIR"];
const KEPT_PREFIXES: [&str; 3] = ["RUST", "INSTA_", "PROPTEST_"];

#[used]
#[cfg_attr(target_vendor = "apple", unsafe(link_section = "__DATA,__mod_init_func"))]
#[cfg_attr(not(target_vendor = "apple"), unsafe(link_section = ".init_array"))]
static BEFORE_MAIN: extern "C" fn() = before_main;

extern "C" fn before_main() {
    // SAFETY: this sets no handler. Rust does the same just before `main`, and the guard needs it.
    unsafe { libc::signal(libc::SIGPIPE, libc::SIG_IGN) };
    let words: Vec<_> = env::args_os().collect();
    let outcome = match &words[..] {
        [_, first, rest @ ..] if first == GUARD_ARGUMENT => guard(rest),
        [_, first, rest @ ..] if first == cairn_sandbox::ARGUMENT => cairn_sandbox::enter(rest),
        [_, first, ..] if first == FAKE_AGENT_ARGUMENT => {
            cairn_testkit::acp_agent();
            Ok(0)
        }
        _ => return clear_environment(),
    };
    if let Err(error) = &outcome {
        let _ = writeln!(io::stderr(), "error: {error}");
    }
    exit(outcome.unwrap_or(1).into())
}

/// Git and the HTTP client read this process's environment, and must not find the developer's
/// config or proxy through it.
fn clear_environment() {
    for (name, _) in env::vars_os() {
        let text = name.to_string_lossy();
        if !KEPT_VARIABLES.contains(&&*text) && !KEPT_PREFIXES.iter().any(|it| text.starts_with(it))
        {
            // SAFETY: there is only one thread before `main`.
            unsafe { env::remove_var(&name) };
        }
    }
    // SAFETY: as above.
    unsafe {
        env::set_var("HOME", "/nonexistent");
        env::set_var("GIT_CONFIG_NOSYSTEM", "1");
    }
}
