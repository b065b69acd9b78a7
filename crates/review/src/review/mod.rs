//! What the steps of a review call, in their order. The panel itself is agents in `review.md`.

pub mod forge;
mod history;
pub mod parts;
pub mod recording;
pub mod scope;
pub mod sifting;
mod summary;

use serde::{Deserialize, Serialize};

/// What is reviewed. It is journalled, so its serialised form must stay readable.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Target {
    /// As the user would call it.
    label: String,
    /// As for a diff. `None` for the whole project.
    compare: Option<String>,
    /// None for all files.
    paths: Vec<String>,
    /// The commit that the change is to go on top of.
    base: String,
    /// The commit that has the code, unless the working tree does.
    head: Option<String>,
    /// An agent's tools show that code.
    is_checked_out: bool,
    /// By which the ledger knows where a finding is.
    branch: Option<String>,
    /// Its number or its URL.
    pull_request: Option<String>,
    /// What else the user has said.
    focus: String,
    is_ci: bool,
}

/// Who reviews what. It is journalled, so its serialised form must stay readable.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Panel {
    /// All that are in a part.
    files: Vec<String>,
    parts: Vec<Part>,
    seats: Vec<Seat>,
    model: Option<String>,
    /// What should have been reviewed and cannot be, each with the reason.
    unreviewed: Vec<String>,
    /// What is not for reviewing, such as pictures and lock files.
    left_out: Vec<String>,
    /// The reviewers whose files have a fault, each with that.
    broken: Vec<String>,
    warnings: Vec<String>,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
struct Part {
    files: Vec<String>,
    package: String,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
struct Seat {
    id: String,
    reviewer: String,
    brief: String,
    part: usize,
}

/// One seat's result.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Report {
    item: Seat,
    /// If it failed.
    error: Option<String>,
    summary: String,
    findings: Vec<Reported>,
    sections: Vec<Section>,
}

/// As a model has written it.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Reported {
    title: String,
    priority: cairn_knowledge::Priority,
    path: String,
    line: f64,
    quote: String,
    problem: String,
    suggestion: String,
    confidence: String,
    lesson: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Section {
    heading: String,
    content: String,
}
