//! The operations that the steps of a review call. The reviewers are agents in `review.md`.

pub mod estimate;
mod history;
pub mod parts;
pub mod recording;
pub mod scope;
pub mod sifting;
mod summary;

use cairn_knowledge::{Finding, FindingStatus, KnowledgeBase, Ledger};
use cairn_operation::{CallContext, Result, clock::today, knowledge::in_ci::ledger_for_review};
use serde::{Deserialize, Serialize};

pub(crate) use summary::escape_for_comment;

/// What is reviewed. It is journalled, so its serialised form must stay readable.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Target {
    /// The target's name, as the user would say it.
    label: String,
    /// What to diff. `None` for the whole project.
    compare: Option<String>,
    /// If empty, all files are reviewed.
    paths: Vec<String>,
    /// The commit that the change is to go on top of.
    base: String,
    /// The commit that has the code, unless the working tree does.
    head: Option<String>,
    /// The working tree has the reviewed code, so an agent's tools show it.
    is_checked_out: bool,
    /// The branch under which the ledger records findings.
    branch: Option<String>,
    /// The pull request's number or URL.
    pull_request: Option<String>,
    /// What else the user has said.
    focus: String,
    is_ci: bool,
    /// The commit up to which an earlier review has covered the pull request.
    since: Option<String>,
    /// What earlier reviews of the pull request have left open.
    carried: Vec<Finding>,
}

impl Target {
    /// The ledger with the findings that are carried over, and each of those by its id.
    fn ledger(
        &self,
        cx: &CallContext,
        base: &KnowledgeBase,
    ) -> Result<(Ledger, Vec<(String, &Finding)>)> {
        let mut ledger = ledger_for_review(cx, base)?;
        let mut carried = Vec::new();
        for finding in &self.carried {
            let is_same = |it: &&cairn_knowledge::Entry| {
                (&it.place.path, &it.place.quote, &it.title)
                    == (&finding.place.path, &finding.place.quote, &finding.title)
            };
            let known = ledger.entries().find(is_same).map(|it| it.id.clone());
            let id = match known {
                Some(id) => id,
                None => {
                    let entry = ledger.enter(finding, &today());
                    (entry.status, entry.branch) = (FindingStatus::Open, self.branch.clone());
                    entry.id.clone()
                }
            };
            carried.push((id, finding));
        }
        Ok((ledger, carried))
    }
}

/// Who reviews what. It is journalled, so its serialised form must stay readable.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Panel {
    /// Every file that is in some part.
    files: Vec<String>,
    parts: Vec<Part>,
    seats: Vec<Seat>,
    model: Option<String>,
    /// The change is large enough for the Context Builder to go first.
    is_large: bool,
    /// What should have been reviewed and cannot be, each with the reason.
    unreviewed: Vec<String>,
    /// What is not for reviewing, such as pictures and lock files.
    left_out: Vec<String>,
    /// The reviewers whose files have a mistake, each with the mistake.
    broken: Vec<String>,
    warnings: Vec<String>,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
struct Part {
    files: Vec<String>,
    package: String,
}

/// One agent's assignment to one part.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
struct Seat {
    id: String,
    /// The first reviewer whose brief the agent holds.
    reviewer: String,
    /// The other reviewers whose briefs it holds.
    others: Vec<String>,
    brief: String,
    part: usize,
}

impl Seat {
    fn reviewers(&self) -> impl Iterator<Item = &String> {
        [&self.reviewer].into_iter().chain(&self.others)
    }
}

/// One seat's result.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Report {
    item: Seat,
    /// Why the reviewer failed, if it did.
    error: Option<String>,
    summary: String,
    findings: Vec<ReportedFinding>,
    sections: Vec<Section>,
}

/// A finding, as a model has written it.
#[derive(Default, Deserialize)]
#[serde(default)]
struct ReportedFinding {
    title: String,
    priority: cairn_knowledge::Priority,
    path: String,
    line: f64,
    quote: String,
    problem: String,
    suggestion: String,
    /// What is to replace the quote.
    replacement: Option<String>,
    confidence: String,
    lesson: Option<String>,
    /// The reviewer whose brief the finding comes under.
    reviewer: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Section {
    heading: String,
    content: String,
}
