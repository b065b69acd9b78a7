//! What an agent's commands may reach, and how that is enforced. Internal to Cairn: no public API.
//!
//! A [`Policy`] says where a command works and what the user has allowed beyond that. From it,
//! [`Sandboxes::prepare`] works out which files the command sees, and gives a [`Sandbox`] for one
//! command. The best [`Mechanism`] that the system has enforces it. When the command has ended,
//! [`Sandbox::finish`] brings its commits into the repository and names each [`Denial`].
//!
//! [`Rules`] are the user's standing answers to "run this command?".

mod denial;
mod evidence;
mod git;
#[cfg(target_os = "linux")]
mod landlock;
mod mechanism;
#[cfg(target_os = "linux")]
mod namespaces;
mod network;
mod places;
mod policy;
mod rules;
mod sandbox;
mod scan;
mod seatbelt;
mod table;
mod toolchains;
mod variables;
mod workspace;

pub use denial::Denial;
pub use mechanism::{Mechanism, enter};
pub use network::Host;
pub use policy::Policy;
pub use rules::{CommandLine, Rules, Verdict};
pub use sandbox::{Sandbox, Sandboxes};

/// With this first argument, Cairn's own program must call [`enter`] before it starts a thread.
pub const ARGUMENT: &str = "--sandbox-child";

/// A command's environment.
pub type Variables = std::collections::BTreeMap<String, String>;

fn pattern(text: &str) -> regex::Regex {
    regex::Regex::new(text).expect("the pattern is valid")
}
