//! Runs sessions inside a test's own process. Internal to Cairn: no public API.
//!
//! A [`Rig`] is a project, a scripted model and a host. A test acts on it through a [`Frontend`],
//! which runs typed operations as the user or as a client.
//!
//! ```ignore
//! let rig = Rig::new(OPERATIONS, NO_WORKFLOWS, shop(), "", puppet);
//! let report = rig.user().approving().agent(&shell("echo hello"));
//! assert_eq!(report.text, "Done: hello\n");
//! ```
//!
//! Linking this crate changes how the test program starts: see `before_main`. The program stands in
//! for Cairn's own as a guard and as a sandbox, but it has none of Cairn's commands.

#![cfg(unix)]

mod before_main;
mod expectations;
mod frontend;
mod hooks;
mod probes;
mod rig;
mod waiting;

pub use expectations::{ExpectError, ExpectStatus};
pub use frontend::{Frontend, task};
pub use hooks::NO_WORKFLOWS;
pub use probes::{THEFT, local_server};
pub use rig::{Rig, fake_agent_command};
pub use waiting::GATE;
