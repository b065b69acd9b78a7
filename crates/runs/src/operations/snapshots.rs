//! Steps that take a snapshot of the files, show what has changed since, and take that back.

use std::{collections::HashMap, path::Path};

use cairn_agents::truncate_middle;
use cairn_host::{
    sessions::{questions::ask_and_wait, write_history::history_of},
    snapshots::{checkout_of, snapshot_ref_name},
    state::{active_session, own_watch},
};
use cairn_operation::{
    Audience, Authority, CallContext, Effect, Error, Operation, Result, TextReply, Tool,
    journal::{Changed, Plan, commit_change},
    notes::some_of,
};
use cairn_repo::{Access, Checkout, FileChange, RepoPath, Roots, SkipReason};
use cairn_sessions::{Answer, Event, Question, Request};
use cairn_store::{Write, WriteKind};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

const MAX_DIFF_BYTES: usize = 60_000;

#[derive(Deserialize, JsonSchema)]
pub struct Snapshot {}

#[derive(Deserialize, JsonSchema)]
pub struct Changes {
    /// A snapshot's tree
    since: String,
    /// Another tree to compare with, so that earlier work counts too
    before: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
pub struct TakeBack {
    /// The tree before the change
    from: String,
    /// The tree after it
    to: String,
}

#[derive(Serialize)]
pub struct TakenSnapshot {
    tree: String,
}

#[derive(Serialize)]
pub struct ChangesSince {
    files: Vec<String>,
    diff: String,
    tree: String,
}

impl Tool for Snapshot {
    const DESCRIPTION: &'static str =
        "Notes how the files stand now, as `tree`, without a commit or a stash.";
    const EFFECT: Effect = Effect::Additive;
    const AUDIENCE: Audience = Audience::Steps;
}

impl Operation for Snapshot {
    const NAME: &'static str = "snapshot";
    const AUTHORITY: Authority = Authority::Read;
    type Reply = TextReply<TakenSnapshot>;

    fn run(self, cx: &CallContext) -> Result<TextReply<TakenSnapshot>> {
        let tree = kept_snapshot(cx, &checkout_of(cx, cx.roots()?)?)?;
        Ok(TextReply::new("", TakenSnapshot { tree }))
    }
}

impl Tool for Changes {
    const DESCRIPTION: &'static str =
        "Gives the `files` that have changed since a snapshot, their `diff`, and a new `tree`.";
    const EFFECT: Effect = Effect::Additive;
    const AUDIENCE: Audience = Audience::Steps;
}

impl Operation for Changes {
    const NAME: &'static str = "changes";
    const AUTHORITY: Authority = Authority::Read;
    type Reply = TextReply<ChangesSince>;

    fn run(self, cx: &CallContext) -> Result<TextReply<ChangesSince>> {
        let checkout = checkout_of(cx, cx.roots()?)?;
        let since = &checkout.as_snapshot(checked_tree(&self.since)?)?;
        let tree = kept_snapshot(cx, &checkout)?;
        let work = without_checks_writes(cx, &checkout, since, &tree)?;
        let since = self.before.as_deref().map_or(Ok(since.as_str()), checked_tree)?;
        let changes = checkout.changes(since, &work)?;
        let files: Vec<String> = changes.iter().map(|it| it.path.to_string()).collect();
        let diff = visible_diff(cx, &checkout, &changes, &checkout.patch(since, &work)?)?;
        Ok(TextReply::new(some_of(&files), ChangesSince { files, diff, tree }))
    }
}

impl Tool for TakeBack {
    const DESCRIPTION: &'static str = "Takes back what the run wrote between two snapshots, and keeps all else. It asks about files that changed in the user's checkout while a command ran.";
    const EFFECT: Effect = Effect::Destructive;
    const AUDIENCE: Audience = Audience::Steps;
}

impl Operation for TakeBack {
    const NAME: &'static str = "take_back";
    const AUTHORITY: Authority = Authority::Edit;
    type Reply = Changed;

    fn run(self, cx: &CallContext) -> Result<Changed> {
        let checkout = checkout_of(cx, cx.roots()?)?;
        let from = checked_tree(&self.from)?;
        let to = checked_tree(&self.to)?;
        let past = history_of(cx, &writes_between(cx, &checkout, from, to)?, |it| {
            it == checkout.folder()
        })?;
        let chosen = Self::choose(cx, past.uncertain()?)?;
        let lock = cx.connection.engine.lock_edits()?;
        let (rewrite, _) = past.take_back(|name| chosen.iter().any(|it| it == name))?;
        if !rewrite.clashes().is_empty() {
            return Err(Error::Refused(format!(
                "{} has been changed again since, so nothing was taken back",
                some_of(&past.clashes_in(&rewrite))
            )));
        }
        let reply = Changed::saying(format!(
            "Took back the changes to {}",
            some_of(&past.names_of(rewrite.paths()))
        ));
        let plan = Plan { steps: rewrite.into_steps(), reply, is_atomic: true, ..Plan::default() };
        let changed = commit_change(cx, &lock, &Roots::open(&[checkout.folder()])?, plan, None)?;
        if let Some(id) = changed.change_id {
            let text = format!("{}; `cairn undo {id}` brings them back", changed.summary);
            active_session(cx)?.run.record(Event::Notice { text });
        }
        Ok(changed)
    }
}

impl TakeBack {
    /// Asks the user which of the changes that may be theirs are to be taken back.
    fn choose(cx: &CallContext, paths: Vec<String>) -> Result<Vec<String>> {
        if paths.is_empty() {
            return Ok(paths);
        }
        let question = Question {
            id: "undo".to_owned(),
            question: "A step is to be undone. These files changed while one of its commands ran, so the changes may be yours. Which should be taken back?".to_owned(),
            options: ["all", "none"].map(str::to_owned).into_iter().chain(paths.clone()).collect(),
            allows_multiple: true,
            secret: false,
        };
        let request = Request::Questions { questions: vec![question] };
        let answer = match ask_and_wait(cx, Self::NAME, &request)? {
            Answer::Answers(answers) => answers.into_values().collect(),
            _ => String::new(),
        };
        let chosen: Vec<&str> = answer.split([';', ',']).map(str::trim).collect();
        let is_all = chosen.iter().any(|it| ["all", "yes"].contains(&it.to_lowercase().as_str()));
        Ok(paths.into_iter().filter(|it| is_all || chosen.contains(&it.as_str())).collect())
    }
}

/// Takes a snapshot that git keeps for as long as the session exists.
fn kept_snapshot(cx: &CallContext, checkout: &Checkout) -> Result<String> {
    let tree = checkout.snapshot()?.tree;
    checkout.keep(&snapshot_ref_name(&active_session(cx)?.run.id), &[&tree])?;
    if let Some(watch) = own_watch(cx) {
        watch.note_snapshot(checkout, &tree)?;
    }
    Ok(tree)
}

/// The run's writes between two snapshots. If the run did not take both in this working tree, all
/// that differs between them may be anyone's.
fn writes_between(
    cx: &CallContext,
    checkout: &Checkout,
    from: &str,
    to: &str,
) -> Result<Vec<Write>> {
    let session = active_session(cx)?.run.session()?;
    let mut writes = cx.store()?.read(|it| it.standing_writes(&session.lineage()))?;
    writes.retain(|it| it.folder == checkout.folder());
    let mark = |writes: &[Write], tree: &str| {
        writes
            .iter()
            .rposition(|it| it.kind == WriteKind::Mark && it.before.as_deref() == Some(tree))
    };
    if let Some(end) = mark(&writes, to)
        && let Some(start) = mark(&writes[..end], from)
    {
        return Ok(writes.drain(start..end).collect());
    }
    Ok(vec![Write {
        session: session.id.into(),
        folder: checkout.folder().into(),
        kind: WriteKind::Uncertain,
        before: Some(from.into()),
        after: Some(to.into()),
        ..Write::default()
    }])
}

/// `now`, but with the files that only checks have written as they were in `since`.
fn without_checks_writes(
    cx: &CallContext,
    checkout: &Checkout,
    since: &str,
    now: &str,
) -> Result<String> {
    // For each file that a check wrote, its content before the first check and after the last.
    let mut written: HashMap<RepoPath, [String; 2]> = HashMap::new();
    for write in writes_between(cx, checkout, since, now)? {
        let (WriteKind::Check, Some(before), Some(after)) =
            (write.kind, &write.before, &write.after)
        else {
            continue;
        };
        for change in checkout.changes(before, after)? {
            let [before, after] = change.objects().map(str::to_owned);
            let known = written.entry(change.path).or_insert([before.clone(), before.clone()]);
            if known[1] == before {
                known[1] = after;
            }
        }
    }
    let mut changes = checkout.changes(since, now)?;
    changes.retain(|it| written.get(&it.path).is_some_and(|objects| *objects == it.objects()));
    Ok(checkout.with_changes(now, &Vec::from_iter(changes.iter().map(FileChange::inverse)))?)
}

fn checked_tree(tree: &str) -> Result<&str> {
    let is_id = tree.len() >= 40 && tree.bytes().all(|it| it.is_ascii_hexdigit());
    is_id.then_some(tree).ok_or(Error::bad_call("give the `tree` of a snapshot"))
}

/// The diff goes to a model, so it leaves out secrets and the files that are hidden from agents.
fn visible_diff(
    cx: &CallContext,
    checkout: &Checkout,
    changes: &[FileChange],
    patch: &str,
) -> Result<String> {
    let top = cx.confine(Roots::open(&[checkout.folder()])?);
    let is_hidden = |it: &&FileChange| match top.resolve(Path::new(it.path.as_str())) {
        Ok(path) => {
            cairn_repo::reason_from_name(&path) == Some(SkipReason::Secret)
                || top.read(&path, Access::Named).is_err_and(|it| it.reason == SkipReason::Secret)
        }
        Err(_) => true,
    };
    let hidden: Vec<&str> = changes.iter().filter(is_hidden).map(|it| it.path.as_str()).collect();
    let mut shown = String::new();
    let mut is_shown = true;
    for line in patch.split_inclusive('\n') {
        if line.starts_with("diff --git ") {
            // A name that git has had to quote cannot be compared.
            is_shown = hidden.iter().all(|it| !line.contains(it) && !line.contains('"'));
            shown += line;
        } else if is_shown {
            shown += line;
        }
    }
    Ok(truncate_middle(&cairn_repo::redact(&shown).0, MAX_DIFF_BYTES).into_owned())
}
