//! How a review ends: its findings, its outcome and its exit status.

mod markdown;
mod sarif;

use std::collections::BTreeSet;

use cairn_knowledge::{Dropped, Entry, Finding, Priority, markdown::one_line};
use cairn_operation::notes::counted;
use serde::Serialize;

use super::{Panel, Target};
pub(crate) use markdown::escape_for_comment;

const FINDINGS: u8 = 1;
const INCOMPLETE: u8 = 4;
const EMPTY: u8 = 5;

pub(super) struct ReviewSummary<'a> {
    pub(super) target: &'a Target,
    pub(super) panel: &'a Panel,
    pub(super) rows: Vec<Row>,
    pub(super) dropped: Vec<Dropped>,
    /// The reviewers that failed, each with the reason.
    pub(super) failed: Vec<String>,
    pub(super) warnings: Vec<String>,
    pub(super) fail_on: Option<Priority>,
}

/// The result of the step that records a review.
#[derive(Serialize)]
pub struct RecordedReview {
    output: ReviewOutput,
    sarif: String,
    comment: String,
    /// The findings that stand.
    open: Vec<Finding>,
    /// The commit up to which the whole pull request has now been reviewed.
    reviewed: Option<String>,
    /// Findings of earlier reviews, for the search for patterns.
    earlier: Vec<String>,
}

/// What `cairn review --json` prints.
#[derive(Serialize)]
struct ReviewOutput {
    target: String,
    outcome: Outcome,
    findings: Vec<Row>,
    dropped: Vec<Dropped>,
    reviewers: Vec<String>,
    failed: Vec<String>,
    files: Vec<String>,
    unreviewed: Vec<String>,
    left_out: Vec<String>,
    failure: Option<String>,
    exit_status: Option<u8>,
}

#[derive(PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
enum Outcome {
    Empty,
    Incomplete,
    Findings,
    Clean,
}

#[derive(Serialize)]
pub(super) struct Row {
    pub(super) id: String,
    pub(super) status: Novelty,
    pub(super) priority: Priority,
    title: String,
    path: String,
    line: usize,
    end_line: usize,
    todo: Option<String>,
    reviewers: Vec<String>,
    /// `problem` and `suggestion` are set only if this review reported the finding.
    problem: Option<String>,
    suggestion: Option<String>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Novelty {
    New,
    Open,
    Fixed,
}

impl Row {
    pub(super) fn of(entry: &Entry, status: Novelty, finding: Option<&Finding>) -> Self {
        let place = finding.map_or(&entry.place, |it| &it.place);
        Self {
            id: entry.id.clone(),
            status,
            priority: entry.priority,
            title: entry.title.clone(),
            path: place.path.clone(),
            line: place.line,
            end_line: place.end_line(),
            todo: entry.todo.clone(),
            reviewers: entry.reviewers.clone(),
            problem: finding.map(|it| it.problem.clone()),
            suggestion: finding.map(|it| it.suggestion.clone()),
        }
    }
}

impl ReviewSummary<'_> {
    pub(super) fn as_text(&self) -> String {
        let mut text = self.markdown(&|it| one_line(it).replace('|', "\\|"), self.target.is_ci);
        if !self.target.is_ci && self.rows.iter().any(|it| it.status == Novelty::New) {
            text += "\nNext, decide on each with `cairn triage`.\n";
        }
        text
    }

    pub(super) fn into_result(self, earlier: Vec<String>, open: Vec<Finding>) -> RecordedReview {
        let is_whole = self.target.pull_request.is_some()
            && self.target.paths.is_empty()
            && self.outcome() != Outcome::Incomplete;
        let (exit_status, failure) = self.failure().unzip();
        RecordedReview {
            sarif: format!("{:#}", self.sarif()),
            comment: self.markdown(&escape_for_comment, true),
            earlier,
            open,
            reviewed: self.target.head.clone().filter(|_| is_whole),
            output: ReviewOutput {
                target: self.target.label.clone(),
                outcome: self.outcome(),
                reviewers: self.reviewers().into_iter().map(str::to_owned).collect(),
                findings: self.rows,
                dropped: self.dropped,
                failed: self.failed,
                files: self.panel.files.clone(),
                unreviewed: self.panel.unreviewed.clone(),
                left_out: self.panel.left_out.clone(),
                failure,
                exit_status,
            },
        }
    }

    fn standing(&self) -> impl Iterator<Item = &Row> {
        self.rows.iter().filter(|it| it.status != Novelty::Fixed)
    }

    fn reviewers(&self) -> BTreeSet<&str> {
        self.panel.seats.iter().flat_map(|it| it.reviewers()).map(String::as_str).collect()
    }

    fn outcome(&self) -> Outcome {
        let Panel { files, unreviewed, .. } = self.panel;
        if files.is_empty() && unreviewed.is_empty() && self.target.since.is_none() {
            Outcome::Empty
        } else if !unreviewed.is_empty() || !self.failed.is_empty() {
            Outcome::Incomplete
        } else if self.standing().next().is_some() {
            Outcome::Findings
        } else {
            Outcome::Clean
        }
    }

    /// The exit status and the reason, unless the review has passed.
    fn failure(&self) -> Option<(u8, String)> {
        let at_limit = self
            .fail_on
            .map(|limit| (limit, self.standing().filter(|it| it.priority <= limit).count()));
        match (self.outcome(), at_limit) {
            (_, Some((limit, count @ 1..))) => {
                Some((FINDINGS, format!("{} at {limit} or graver", counted(count, "finding"))))
            }
            (Outcome::Empty, _) if self.target.is_ci => {
                Some((EMPTY, "there is nothing to review".to_owned()))
            }
            (Outcome::Incomplete, _) if self.target.is_ci || self.fail_on.is_some() => {
                Some((INCOMPLETE, "the review is incomplete".to_owned()))
            }
            (Outcome::Incomplete, _) if !self.failed.is_empty() => Some((
                1,
                format!("the review is incomplete: {} of its passes failed", self.failed.len()),
            )),
            _ => None,
        }
    }
}
