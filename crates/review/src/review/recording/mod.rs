//! Puts a review's findings into the ledger and into todos. Doing it twice changes nothing more.

mod todos;

use cairn_host::sessions::access::calling_session;
use cairn_knowledge::{
    DropReason, Dropped, Entry, Files, FilteredFindings, Finding, FindingStatus, KnowledgeBase,
    Ledger, Lessons, Priority, Status, Todos, markdown::one_line,
};
use cairn_operation::{
    Audience, Authority, CallContext, Effect, Operation, Result, TextReply, Tool,
    clock::today,
    knowledge::{base_of_run, editing::change_notes, files_of, read_lessons},
};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use super::{
    Panel, Report, Target,
    sifting::close_completed,
    summary::{Novelty, RecordedReview, ReviewSummary, Row},
};

/// How many of the ledger's findings the search for patterns is shown.
const MAX_EARLIER: usize = 40;

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
pub struct RecordFindings {
    #[schemars(with = "Value")]
    target: Target,
    #[schemars(with = "Value")]
    panel: Panel,
    #[schemars(with = "Value")]
    reports: Vec<Report>,
    #[schemars(with = "Value")]
    sifted: FilteredFindings,
    #[schemars(with = "Value")]
    opinions: Vec<Validation>,
    #[schemars(with = "Option<String>")]
    fail_on: Option<Priority>,
}

/// The independent pass over one part's findings.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Validation {
    error: Option<String>,
    verdicts: Vec<Verdict>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Verdict {
    number: f64,
    stands: bool,
    reason: String,
    priority: Option<Priority>,
    same_as: Option<f64>,
}

impl Tool for RecordFindings {
    const DESCRIPTION: &'static str = "Makes a todo of each finding that stands, as the tool `todos` does with op create, and sums the review up in a table.";
    const EFFECT: Effect = Effect::Destructive;
    const AUDIENCE: Audience = Audience::Steps;
}

impl Operation for RecordFindings {
    const NAME: &'static str = "record_findings";
    const AUTHORITY: Authority = Authority::Edit;
    type Reply = TextReply<RecordedReview>;

    fn run(self, cx: &CallContext) -> Result<TextReply<RecordedReview>> {
        let base = &base_of_run(cx)?;
        let run = calling_session(cx)?.and_then(|it| it.workflow).unwrap_or_default().id;
        let (standing, dropped) = self.apply_verdicts();
        let summary = format!("Recorded the review of {}", self.target.label);
        let (ledger, found, carried) = change_notes(cx, base, &summary, |edits| {
            let (mut ledger, carried) = self.target.ledger(cx, base)?;
            let todos = Todos::read(base);
            if !self.panel.files.is_empty() {
                self.follow_code(&mut ledger, base, &todos, &run);
            }
            let found = self.enter(&read_lessons(cx, base), &todos, &mut ledger, &standing, &run);
            self.write(edits, base, &todos, &mut ledger, &found, &run)?;
            Ok((ledger, found, carried))
        })?;
        let finding_of = |entry: &Entry| {
            let earlier =
                carried.iter().find(|it| it.0 == entry.id && entry.status == FindingStatus::Open);
            let earlier = earlier.map(|it| Finding { place: entry.place.clone(), ..it.1.clone() });
            found.iter().find(|it| it.0 == entry.id).map(|it| it.1.clone()).or(earlier)
        };
        let row = |entry: &Entry| {
            let finding = finding_of(entry);
            let novelty = match entry.status {
                FindingStatus::Open if entry.run == *run => Novelty::New,
                FindingStatus::Open
                    if finding.is_some()
                        || entry.branch == self.target.branch
                            && self.panel.files.contains(&entry.place.path) =>
                {
                    Novelty::Open
                }
                FindingStatus::Fixed if entry.run == *run => Novelty::Fixed,
                _ => return None,
            };
            Some(Row::of(entry, novelty, finding.as_ref()))
        };
        let mut rows: Vec<Row> = ledger.entries().filter_map(row).collect();
        rows.sort_by_key(|it| (it.status, it.priority));
        let earlier = ledger.entries().filter(|it| {
            it.status != FindingStatus::Dismissed
                && !(it.status == FindingStatus::Open && it.run == *run)
        });
        let mut earlier: Vec<String> =
            earlier.map(|it| one_line(&format!("{}: {}", it.place.path, it.title))).collect();
        earlier.drain(..earlier.len().saturating_sub(MAX_EARLIER));
        let open = rows
            .iter()
            .filter(|it| it.status != Novelty::Fixed)
            .filter_map(|it| ledger.get(&it.id));
        let described = |entry: &Entry| {
            let bare = Finding {
                title: entry.title.clone(),
                place: entry.place.clone(),
                reviewers: entry.reviewers.clone(),
                ..Finding::default()
            };
            Finding { priority: entry.priority, ..finding_of(entry).unwrap_or(bare) }
        };
        let open = open.map(described).collect();
        let summary = ReviewSummary {
            target: &self.target,
            panel: &self.panel,
            rows,
            dropped,
            failed: self.failures(),
            warnings: ledger.warnings.clone(),
            fail_on: self.fail_on,
        };
        Ok(TextReply::new(summary.as_text(), summary.into_result(earlier, open)))
    }
}

impl RecordFindings {
    fn verdict(&self, at: usize) -> Option<&Verdict> {
        let finished = self.opinions.iter().filter(|it| it.error.is_none());
        finished.flat_map(|it| &it.verdicts).find(|it| it.number as usize == at + 1)
    }

    /// Splits the new findings into those that stand and those that are dropped. A finding without
    /// a verdict stands, and makes the review incomplete.
    fn apply_verdicts(&self) -> (Vec<Finding>, Vec<Dropped>) {
        let mut standing: Vec<(usize, Finding)> = Vec::new();
        let mut dropped = self.sifted.dropped.clone();
        for (at, finding) in self.sifted.fresh.iter().enumerate() {
            let verdict = self.verdict(at);
            let finding = Finding {
                priority: verdict.and_then(|it| it.priority).unwrap_or(finding.priority),
                ..finding.clone()
            };
            let original = verdict
                .and_then(|it| it.same_as)
                .and_then(|number| standing.iter_mut().find(|it| it.0 + 1 == number as usize));
            match (original, verdict) {
                (Some(original), _) => {
                    dropped.push(Dropped::of(&finding, DropReason::Duplicate, None));
                    original.1.absorb(finding);
                }
                (_, Some(Verdict { stands: false, reason, .. })) => {
                    dropped.push(Dropped::of(&finding, DropReason::Refuted, Some(reason.clone())))
                }
                _ => standing.push((at, finding)),
            }
        }
        standing.sort_by_key(|it| it.1.priority);
        (standing.into_iter().map(|it| it.1).collect(), dropped)
    }

    /// Enters the findings in the ledger. Returns every reported finding that is open, with its id.
    fn enter(
        &self,
        lessons: &Lessons,
        todos: &Todos,
        ledger: &mut Ledger,
        standing: &[Finding],
        run: &str,
    ) -> Vec<(String, Finding)> {
        let mut found = self.sifted.known.clone();
        // The change may have put its own fault in the ledger, with a low priority.
        if self.target.is_ci {
            for entry in ledger.entries_mut() {
                let reported = found.iter().filter(|it| it.0 == entry.id).map(|it| it.1.priority);
                entry.priority = reported.fold(entry.priority, Ord::min);
            }
        }
        for (at, finding) in self.sifted.fresh.iter().enumerate() {
            if let Some(id) = &finding.known_as
                && self.verdict(at).is_some_and(|it| !it.stands)
            {
                ledger.withdraw(id);
            }
        }
        for finding in standing {
            let entry = ledger.enter(finding, &today());
            let own = entry.todo.as_ref().map_or(&[][..], |id| todos.with_id(id));
            match entry.status {
                // The user dismissed the finding while this review ran.
                FindingStatus::Dismissed => continue,
                FindingStatus::Open if entry.run == *run => {}
                // A finding is not new while its todo is still open.
                _ if own.iter().any(|it| it.status != Status::Complete) => {
                    entry.status = FindingStatus::Open;
                    entry.run.clear();
                }
                _ => {
                    entry.status = FindingStatus::Open;
                    entry.todo = None;
                    entry.run = run.to_owned();
                }
            }
            entry.unvalidated = self.verdict_on(finding).is_some_and(|it| it.is_none());
            entry.branch = self.target.branch.clone();
            entry.repeats = lessons.repeated_by(finding);
            found.push((entry.id.clone(), finding.clone()));
        }
        found
    }

    /// The outer `None` means that no verdict was asked for.
    fn verdict_on(&self, Finding { title, place, .. }: &Finding) -> Option<Option<&Verdict>> {
        let at = self.sifted.fresh.iter().position(|it| it.title == *title && it.place == *place);
        at.map(|at| self.verdict(at))
    }

    fn failures(&self) -> Vec<String> {
        let mut failures = self.panel.broken.clone();
        for Report { item, error, .. } in &self.reports {
            failures.extend(error.as_ref().map(|why| format!("{}: {why}", item.id)));
        }
        for why in self.opinions.iter().flat_map(|it| &it.error) {
            failures.push(format!("the validation, so its findings are unconfirmed: {why}"));
        }
        failures.iter().map(|it| one_line(it)).collect()
    }

    /// A finding is fixed when the branch that had its code no longer does, or when the user's own
    /// change removes that.
    fn follow_code(&self, ledger: &mut Ledger, base: &KnowledgeBase, todos: &Todos, run: &str) {
        let Target { branch, head, .. } = &self.target;
        let mut reviewed = files_of(base.roots(), head.as_deref());
        let mut here = files_of(base.roots(), None);
        let mut before = files_of(base.roots(), Some(&self.target.base));
        let completed = close_completed(ledger, todos);
        let is_own_branch = *branch == base.roots().checkout().ok().and_then(|it| it.branch());
        for entry in ledger.entries_mut().filter(|it| it.run != run) {
            if completed.contains(&entry.id) {
                entry.run = run.to_owned();
            }
            if entry.status != FindingStatus::Open {
                continue;
            }
            let find = |files: &mut Files| {
                let place = &entry.place;
                // The code of a file that is gone may have moved to any reviewed file.
                let others = if files.has(&place.path) { &[][..] } else { &self.panel.files[..] };
                [&place.path].into_iter().chain(others).find_map(|it| files.follow(place, it))
            };
            // An older commit of this branch says nothing of code that came after it.
            let is_later =
                |here: &mut Files| is_own_branch && head.is_some() && find(here).is_some();
            match find(&mut reviewed) {
                Some(place) if is_own_branch || entry.branch == *branch => {
                    entry.place = place;
                    entry.branch = branch.clone();
                }
                None if (entry.branch == *branch
                    || is_own_branch && find(&mut before).is_some())
                    && !is_later(&mut here) =>
                {
                    entry.status = FindingStatus::Fixed;
                    entry.run = run.to_owned();
                }
                _ => {}
            }
        }
    }
}
