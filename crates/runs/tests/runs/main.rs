//! Workflows in this process, on a scripted model. The commands in them are a Unix shell's.

#![cfg(unix)]

mod built_in;
mod checks;
mod files;
mod harness;
mod limits;
mod resuming;
mod scenarios;

use cairn_host::hooks::Hooks;
use cairn_operation::Registry;
use cairn_runs::runner::Runner;
use cairn_testhost::NO_WORKFLOWS;

static OPERATIONS: Registry = harness::registry!();
const HOOKS: Hooks = Hooks { workflows: &Runner { dispatcher: None }, ..NO_WORKFLOWS };
