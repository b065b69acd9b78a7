//! What Cairn knows of Python, Node, Cargo and Go. Internal to Cairn: no public API.
//!
//! A worktree has none of what git ignores, and the user's tools point at their own checkout: an
//! editable install, a workspace's links, a shared build folder. A [`WorktreeEnv`] gives a worktree
//! what its commands need, points them at its code, and names what cannot be pointed there.
//! [`Outputs`] tells the ignored files that tools made from those that are someone's work, and
//! [`cannot_start`] says whether a command would run at all.

mod copying;
mod outputs;
mod python;
mod starting;
mod tool_env;

pub use outputs::Outputs;
pub use starting::{cannot_start, failed_to_start};
pub use tool_env::WorktreeEnv;

/// A command's environment.
pub type Variables = std::collections::BTreeMap<String, String>;

/// Windows spells `PATH` in any case.
fn path_name(variables: &Variables) -> String {
    let is_path = |name: &&String| cfg!(windows) && name.eq_ignore_ascii_case("PATH");
    variables.keys().find(is_path).cloned().unwrap_or("PATH".to_owned())
}
