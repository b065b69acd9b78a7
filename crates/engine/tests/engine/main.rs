//! What needs the whole list of operations, and the operations on Cairn's own set-up.

#[path = "../../../tools/tests/tools/agent.rs"]
mod agent;
mod config;
mod guards;
#[path = "../../../oracle/tests/oracle/models.rs"]
mod models;
mod oversight;
mod schemas;
mod settings;

use cairn_engine::OPERATIONS;

use agent::{Agent, shop};

// Only `oversight` uses these.
use cairn_operation::{Caller, Connection, Engine, Reach, Result, ToolOutput};
use cairn_repo::Roots;
use cairn_testkit::Project;
use serde_json::{Value, json};
use std::sync::Arc;
