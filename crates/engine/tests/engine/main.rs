//! What needs the whole list of operations, and the operations on Cairn's own set-up.

#[path = "../../../tools/tests/tools/agent.rs"]
mod agent;
mod config;
mod guards;
#[path = "../../../oracle/tests/oracle/question.rs"]
mod question;
mod schemas;
#[cfg(unix)]
mod sessions;
mod settings;

use cairn_engine::OPERATIONS;

use agent::{Agent, shop};
