//! Checks the reviewers' reports against the code and the ledger.

use std::collections::BTreeMap;

use cairn_knowledge::{
    CodeQuote, FilteredFindings, Finding, FindingStatus, Ledger, Status, Todos, markdown::one_line,
    sift,
};
use cairn_operation::{
    Audience, Authority, CallContext, Effect, Operation, Result, TextReply, Tool,
    knowledge::{base_of_run, files_of},
};
use cairn_repo::truncate;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Report, ReportedFinding, Target};

const MAX_TITLE_BYTES: usize = 200;
const MAX_PROSE_BYTES: usize = 10_000;

#[derive(Deserialize, JsonSchema)]
pub struct SiftFindings {
    #[schemars(with = "Value")]
    target: Target,
    #[schemars(with = "Value")]
    reports: Vec<Report>,
}

#[derive(Serialize)]
pub struct BatchedFindings {
    #[serde(flatten)]
    sifted: FilteredFindings,
    batches: Vec<Batch>,
}

/// The new findings of one part, for one validator.
#[derive(Serialize)]
struct Batch {
    part: usize,
    claims: Vec<Claim>,
}

#[derive(Serialize)]
struct Claim {
    number: usize,
    finding: Finding,
}

impl Tool for SiftFindings {
    const DESCRIPTION: &'static str = "Drops each finding whose quote is not in its file or that the user has dismissed, and merges duplicates. The new ones come in `batches`, one for each part.";
    const EFFECT: Effect = Effect::ReadOnly;
    const AUDIENCE: Audience = Audience::Steps;
}

impl Operation for SiftFindings {
    const NAME: &'static str = "sift_findings";
    const AUTHORITY: Authority = Authority::Read;
    type Reply = TextReply<BatchedFindings>;

    fn run(self, cx: &CallContext) -> Result<TextReply<BatchedFindings>> {
        let reports = self.reports.iter().filter(|it| it.error.is_none());
        let reported = reports
            .flat_map(|report| report.findings.iter().map(|it| it.finding(report)))
            .collect();
        let base = &base_of_run(cx)?;
        let (mut ledger, _) = self.target.ledger(cx, base)?;
        let mut files = files_of(cx.roots()?, self.target.head.as_deref());
        close_completed(&mut ledger, &Todos::read(base));
        let mut base_files = files_of(cx.roots()?, Some(&self.target.base));
        let sifted = sift(reported, &ledger, &mut files, &mut base_files);
        let part_of = |finding: &Finding| {
            self.reports.iter().find(|it| it.item.id == finding.report).map_or(0, |it| it.item.part)
        };
        let mut by_part: BTreeMap<usize, Vec<Claim>> = BTreeMap::new();
        for (number, finding) in (1..).zip(&sifted.fresh) {
            let claim = Claim { number, finding: finding.clone() };
            by_part.entry(part_of(finding)).or_default().push(claim);
        }
        let batches = by_part.into_iter().map(|(part, claims)| Batch { part, claims }).collect();
        Ok(TextReply::new("", BatchedFindings { sifted, batches }))
    }
}

/// Closes the findings whose todos are complete, since a fix need not touch the quoted lines.
/// Returns their ids.
pub(super) fn close_completed(ledger: &mut Ledger, todos: &Todos) -> Vec<String> {
    let mut closed = Vec::new();
    for entry in ledger.entries_mut().filter(|it| it.status == FindingStatus::Open) {
        let own = entry.todo.as_ref().map_or(&[][..], |it| todos.with_id(it));
        if own
            .iter()
            .any(|it| it.status == Status::Complete && it.finding.as_ref() == Some(&entry.id))
        {
            entry.status = FindingStatus::Fixed;
            closed.push(entry.id.clone());
        }
    }
    closed
}

impl ReportedFinding {
    fn finding(&self, report: &Report) -> Finding {
        let prose = |text: &str| truncate(text, MAX_PROSE_BYTES).to_owned();
        let named = report.item.reviewers().find(|it| self.reviewer.as_ref() == Some(it));
        Finding {
            title: truncate(&one_line(&self.title), MAX_TITLE_BYTES).to_owned(),
            priority: self.priority,
            place: CodeQuote {
                path: self.path.clone(),
                line: self.line as usize,
                quote: self.quote.clone(),
                ..CodeQuote::default()
            },
            problem: prose(&self.problem),
            suggestion: prose(&self.suggestion),
            fix: self
                .replacement
                .clone()
                .filter(|it| !it.trim().is_empty())
                .map(|it| [self.quote.clone(), it]),
            confidence: self.confidence.clone(),
            lesson: self.lesson.clone(),
            reviewers: vec![named.unwrap_or(&report.item.reviewer).clone()],
            report: report.item.id.clone(),
            ..Finding::default()
        }
    }
}
