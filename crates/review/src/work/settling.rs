//! Records the outcome of each item's attempt. Doing it twice changes nothing more.

use std::fmt::Write;

use cairn_agents::truncate_middle;
use cairn_host::{
    sessions::access::calling_session,
    state::lock_worktrees,
    worktrees::{
        Worktree,
        completion::{Completion, Item},
        find_worktree, save_worktree, worktree_around,
    },
};
use cairn_knowledge::{
    Draft, KnowledgeBase, Revision, Status, Todos,
    markdown::{fenced, one_line},
};
use cairn_operation::{
    Audience, Authority, CallContext, Effect, Operation, Result, TextReply, Tool,
    clock::{timestamp, today},
    knowledge::{base_of_run, editing::change_notes},
    notes::{counted, some_of},
};
use cairn_repo::truncate;
use cairn_runs::record::checks_of_run;
use cairn_workflows::WHERE_WORK_IS;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{
    completing::complete_item,
    rechecking::Recheck,
    taking_up::{FailedInPlace, note_attempt_in_place},
};

const MAX_REPORT_BYTES: usize = 4000;
const MAX_LAST_WORDS_BYTES: usize = 800;
const MAX_LESSON_BYTES: usize = 600;
const MAX_LESSON_PATHS: usize = 5;

#[derive(Deserialize, JsonSchema)]
pub struct SettleWork {
    #[schemars(with = "Value")]
    attempts: Vec<Attempt>,
    /// The result's worktree, if that has not been merged whole
    unmerged: Option<String>,
    /// The change that merged them, with which their completion is undone
    merge: Option<i64>,
    /// The merge has left some of their files behind, so check again
    #[serde(default)]
    altered: bool,
}

#[derive(Serialize)]
pub struct SettledWork {
    items: Vec<SettledItem>,
    failure: Option<String>,
}

#[derive(Serialize)]
struct SettledItem {
    id: String,
    title: String,
    status: ItemStatus,
    /// Where a failed item's work is.
    worktree: Option<String>,
    error: Option<String>,
}

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
enum ItemStatus {
    Waiting,
    Failed,
    Unmerged,
    /// What was merged is not what was checked, and the checks now fail.
    Altered,
    Complete,
    Unverified,
}

/// An item, and the results of its steps in `work.md`.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Attempt {
    item: Item,
    error: Option<String>,
    skipped: bool,
    worktree: Option<String>,
    start: StepResult,
    earlier: StepResult,
    implement: StepResult,
    checks: StepResult,
    recheck: StepResult,
    changed: StepResult,
    audit: Audit,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct StepResult {
    text: String,
    passed: Vec<String>,
    failures: Vec<String>,
    files: Vec<String>,
    /// The snapshot that the step took, or whose files it checked.
    tree: Option<String>,
    /// The files without the work that was taken up.
    before: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Audit {
    reason: String,
    /// The numbers of the checkboxes that are met.
    met: Vec<f64>,
    lesson: Option<Draft>,
}

impl Tool for SettleWork {
    const DESCRIPTION: &'static str = "Notes each attempt in its Work Log. One that has passed the checks and is in the user's checkout becomes complete, in its file's name and its status, and its lesson is kept. A failed one stays ready.";
    const EFFECT: Effect = Effect::Destructive;
    const AUDIENCE: Audience = Audience::Steps;
}

impl Operation for SettleWork {
    const NAME: &'static str = "settle_work";
    const AUTHORITY: Authority = Authority::Edit;
    type Reply = TextReply<SettledWork>;

    fn run(self, cx: &CallContext) -> Result<TextReply<SettledWork>> {
        let base = &base_of_run(cx)?;
        let session = calling_session(cx)?.unwrap_or_default();
        let run = session.workflow.clone().unwrap_or_default().id;
        let mark = format!("session {}, run {run}", session.id);
        let own_worktree = worktree_around(cx, cx.roots()?.first_folder())?;
        let unmerged = own_worktree.as_ref().map(|it| it.name.clone()).or(self.unmerged.clone());
        let mut text = String::new();
        let mut items = Vec::new();
        let mut completions = Vec::new();
        let checks = checks_of_run(cx)?;
        // Each landing was checked with all that had landed before it.
        let mut checked = Vec::new();
        if !self.altered {
            for attempt in self.attempts.iter().filter(|it| it.error.is_none()) {
                checked.extend(attempt.checks.tree.clone());
                checked.extend(attempt.recheck.tree.clone());
            }
        }
        let mut recheck = Recheck::default();
        for attempt in &self.attempts {
            let completion = Completion {
                session: Some(session.id.clone()),
                checks: checks.clone(),
                checked: checked.clone(),
                ..attempt.completion(base, &mark)
            };
            if !attempt.skipped && attempt.worktree.is_none() && own_worktree.is_none() {
                note_attempt_in_place(cx, base, &attempt.item, attempt.left_in_place())?;
            }
            let (status, state) = match (&attempt.error, &unmerged) {
                _ if attempt.skipped => {
                    (ItemStatus::Waiting, "not started, since one before it failed".to_owned())
                }
                (Some(why), _) => {
                    // The work moves to another worktree when it is taken up.
                    let why = why.split(WHERE_WORK_IS).next().unwrap_or_default();
                    attempt.log_failure(cx, base, why, &mark)?;
                    let kept = match &attempt.worktree {
                        Some(name) => {
                            Attempt::mark_worktree(cx, name, &completion, why)?;
                            format!(
                                "its work is in the worktree {name}, and a resume or a new `cairn work` takes it up"
                            )
                        }
                        None if attempt.start.tree.is_none() => "nothing was changed".to_owned(),
                        None => "its changes are still in your checkout".to_owned(),
                    };
                    let why = why.lines().next().unwrap_or_default();
                    (ItemStatus::Failed, format!("failed, and stays ready; {kept}. {why}"))
                }
                (None, Some(_))
                    if own_worktree.as_ref().is_some_and(|it| it.pull_request.is_some()) =>
                {
                    completions.push(completion);
                    (ItemStatus::Unmerged, "done, and complete once you push it".to_owned())
                }
                (None, Some(name)) if !completion.is_recorded(base) => {
                    completions.push(completion);
                    (
                        ItemStatus::Unmerged,
                        format!(
                            "done, and complete once you merge it; see `cairn worktrees preview {name} --diff`"
                        ),
                    )
                }
                (None, _) => match recheck.objection(cx, &completion)? {
                    Some(why) => (ItemStatus::Altered, why),
                    None if completion.is_verified => {
                        (ItemStatus::Complete, complete_item(cx, &completion, self.merge)?)
                    }
                    None => (ItemStatus::Unverified, complete_item(cx, &completion, self.merge)?),
                },
            };
            let Item { id, title, .. } = &attempt.item;
            let _ = writeln!(text, "- {id} {title}: {}", one_line(&state));
            if status == ItemStatus::Failed {
                text += &attempt.evidence_of_failure();
            }
            items.push(SettledItem {
                id: id.clone(),
                title: title.clone(),
                status,
                worktree: attempt.worktree.clone().filter(|_| status == ItemStatus::Failed),
                error: attempt.error.clone(),
            });
        }
        if let Some(mut worktree) = own_worktree {
            worktree
                .completes
                .retain(|old| completions.iter().all(|it| !it.is_of(base, &old.item)));
            worktree.completes.extend(completions);
            save_worktree(cx, &worktree)?;
        }
        let has_failed = |status| matches!(status, ItemStatus::Failed | ItemStatus::Altered);
        let failed = items.iter().filter(|it| has_failed(it.status)).count();
        let failure =
            (failed > 0).then(|| format!("{} of {} failed", failed, counted(items.len(), "item")));
        Ok(TextReply::new(text, SettledWork { items, failure }))
    }
}

impl Attempt {
    fn completion(&self, base: &KnowledgeBase, mark: &str) -> Completion {
        let Self { item, implement, checks, recheck, changed, audit, .. } = self;
        let mut evidence = vec![checks.text.clone()];
        if !recheck.passed.is_empty() {
            evidence.push(format!("After merging: {}", recheck.text));
        }
        let files =
            if changed.files.is_empty() { "nothing".to_owned() } else { some_of(&changed.files) };
        evidence.push(format!("Changed: {files}"));
        evidence.push(format!("Audit: {}", audit.reason));
        let is_met = |number: usize| audit.met.iter().any(|it| *it as usize == number);
        let own = audit.lesson.clone().unwrap_or(Draft {
            context: Some(item.title.clone()),
            action: Some(truncate(&one_line(&implement.text), MAX_LESSON_BYTES).to_owned()),
            // An account of one fix is about its files, but a rule holds wherever the auditor says.
            paths: Some(changed.files.iter().take(MAX_LESSON_PATHS).cloned().collect()),
            ..Draft::default()
        });
        let paths =
            own.paths.iter().flatten().filter(|it| base.roots().resolve_entry(it.as_ref()).is_ok());
        let paths = Some(paths.cloned().collect::<Vec<_>>()).filter(|it| !it.is_empty());
        Completion {
            base: base.folder().to_owned(),
            mark: mark.to_owned(),
            // A worker may have checks that this machine lacks, and only the last run counts.
            is_verified: !if recheck.text.is_empty() { checks } else { recheck }.passed.is_empty(),
            evidence: evidence.iter().map(|it| format!("- {}\n", one_line(it))).collect(),
            resolution: truncate(&implement.text, MAX_REPORT_BYTES).to_owned(),
            ticks: (1..)
                .zip(&item.boxes)
                .filter(|it| is_met(it.0))
                .map(|it| it.1.clone())
                .collect(),
            lesson: Draft {
                source: Some(format!(
                    "work on {}",
                    if item.is_plan { item.path.clone() } else { format!("todo {}", item.id) }
                )),
                paths,
                ..own
            },
            item: Item { content: String::new(), ..item.clone() },
            ..Completion::default()
        }
    }

    fn left_in_place(&self) -> Option<FailedInPlace> {
        Some(FailedInPlace {
            evidence: truncate_middle(self.error.as_ref()?, MAX_REPORT_BYTES).into_owned(),
            before: self.earlier.before.clone().or(self.start.tree.clone())?,
            after: self.changed.tree.clone()?,
            files: self.changed.files.clone(),
        })
    }

    /// Notes in the attempt's worktree what has failed there, for the run that takes it up.
    fn mark_worktree(
        cx: &CallContext,
        name: &str,
        completion: &Completion,
        why: &str,
    ) -> Result<()> {
        let _guard = lock_worktrees(cx)?;
        // The user may have removed it while the run waited.
        let Ok(worktree) = find_worktree(cx, Some(name)) else { return Ok(()) };
        let why = truncate_middle(why, MAX_REPORT_BYTES).into_owned();
        let failed = Completion {
            base: completion.base.clone(),
            item: completion.item.clone(),
            evidence: why,
            ..Completion::default()
        };
        save_worktree(cx, &Worktree { failed: Some(failed), ..worktree })
    }

    /// The failing tests and the agent's last words, as indented lines.
    fn evidence_of_failure(&self) -> String {
        // The error has the reason why an agent is blocked.
        let words = one_line(self.implement.text.split("Blocked:").next().unwrap_or_default());
        let words = truncate_middle(&words, MAX_LAST_WORDS_BYTES);
        let said = (!words.is_empty()).then(|| format!("The agent said: {words}"));
        self.checks.failures.iter().chain(&said).map(|it| format!("    {it}\n")).collect()
    }

    /// Logs the failure, and makes the todo ready again in case the agent has marked it complete.
    fn log_failure(
        &self,
        cx: &CallContext,
        base: &KnowledgeBase,
        why: &str,
        mark: &str,
    ) -> Result<()> {
        let id = &self.item.id;
        change_notes(cx, base, &format!("Noted that {id} failed"), |edits| {
            let todos = Todos::read(base);
            let [todo] = todos.with_id(id) else { return Ok(()) };
            if !base.read(&todo.path)?.contains(mark) {
                let action = format!("Work failed ({mark})");
                let details = fenced(&truncate_middle(why, MAX_REPORT_BYTES));
                edits.log(&timestamp(), &[(id.clone(), format!("failed: {}", todo.title))])?;
                let status = (todo.status == Status::Complete).then_some(Status::Ready);
                let revision =
                    Revision { status, action: &action, details: &details, ..Revision::default() };
                edits.revise_todo(todo, &today(), &revision)?;
            }
            Ok(())
        })
    }
}
