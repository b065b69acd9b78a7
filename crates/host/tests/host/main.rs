//! Sessions in this process, on a scripted model. The commands in them are a Unix shell's.

#![cfg(unix)]

mod approvals;
mod authority;
mod child_tool;
mod diff;
mod faults;
mod filters;
mod images;
mod lifecycle;
mod outside;
mod oversight;
mod providers;
mod rig;
mod roles;
mod rules;
mod sandbox;
mod search;
mod servers;
mod skills;
mod steering;
mod undo;
mod web_search;
mod worktrees;

use std::{fs, path::PathBuf};

use cairn_host::{
    operations::{
        manage_worktree::{ManageWorktree, WorktreeOp},
        sessions::{FindSessions, SessionInput, undoing::UndoSession},
    },
    sessions::request::StartSession,
};
use cairn_sessions::{Request, Role, Status};
use cairn_testhost::{ExpectError, ExpectStatus, GATE, task};
use cairn_testkit::{
    Project, Script, assert_has, assert_lacks, call, create, scripted_model, shell, shop,
};
use serde_json::{Value, json};

use child_tool::child;
use rig::*;
