//! Review, triage, work and lessons in this process, on a scripted model. The commands in these
//! tests are a Unix shell's.

#![cfg(unix)]

mod ci;
mod comments;
mod compounding;
#[path = "../../../runs/tests/runs/harness/mod.rs"]
mod harness;
mod learning;
mod panel;
mod review;
mod scenarios;
mod triage;
mod work;

use cairn_host::hooks::Hooks;
use cairn_operation::Registry;
use cairn_review::{
    forge::posting::PostReview,
    lessons::{Codify, ManageLessons},
    review::{
        parts::ReviewParts,
        recording::RecordFindings,
        scope::{ReviewScope, connection_for_ci},
        sifting::SiftFindings,
    },
    todos::ManageTodos,
    work::{
        completing::complete_merged, picking::PickWork, settling::SettleWork, taking_up::TakeUpWork,
    },
};
use cairn_runs::runner::Runner;

static OPERATIONS: Registry = harness::registry![
    Codify,
    ManageLessons,
    ManageTodos,
    PickWork,
    PostReview,
    RecordFindings,
    ReviewParts,
    ReviewScope,
    SettleWork,
    SiftFindings,
    TakeUpWork
];
const HOOKS: Hooks =
    Hooks { workflows: &Runner { dispatcher: None }, complete_merged, connection_for_ci };
