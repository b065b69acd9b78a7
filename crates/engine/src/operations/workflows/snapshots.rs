//! For steps: the files at one moment, what has changed since, and taking that back.

use std::path::Path;

use cairn_agents::without_middle;
use cairn_repo::{Access, Checkout, FileChange, Reason, Roots};
use cairn_sessions::{Answer, Event, Question, Request};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;

use crate::{
    Authority, Effect, Error, Operation, Result, Scope,
    journal::{Changed, Plan},
    notes::some_of,
    operation::{Audience, Tool},
    sessions::kept_name,
    worded::Worded,
};

const MAX_DIFF_BYTES: usize = 60_000;

#[derive(Deserialize, JsonSchema)]
pub(crate) struct Snapshot {}

#[derive(Deserialize, JsonSchema)]
pub(crate) struct Changes {
    /// A snapshot's tree
    since: String,
}

#[derive(Deserialize, JsonSchema)]
pub(crate) struct TakeBack {
    /// The tree before the change
    from: String,
    /// The tree after it
    to: String,
}

impl Tool for Snapshot {
    const EFFECT: Effect = Effect::Additive;
    const AUDIENCE: Audience = Audience::Steps;
}

impl Operation for Snapshot {
    const NAME: &'static str = "snapshot";
    const DESCRIPTION: &'static str =
        "Notes how the files stand now, as `tree`, without a commit or a stash.";
    const AUTHORITY: Authority = Authority::Read;
    type Reply = Worded;

    fn run(self, scope: &Scope) -> Result<Worded> {
        let tree = kept_snapshot(scope, &scope.checkout(scope.roots()?)?)?;
        scope.own_watch(&scope.working()?.run)?.inspect(|it| it.note_snapshot(&tree));
        Ok(Worded { text: String::new(), json: json!({ "tree": tree }) })
    }
}

impl Tool for Changes {
    const EFFECT: Effect = Effect::Additive;
    const AUDIENCE: Audience = Audience::Steps;
}

impl Operation for Changes {
    const NAME: &'static str = "changes";
    const DESCRIPTION: &'static str =
        "Gives the `files` that have changed since a snapshot, their `diff`, and a new `tree`.";
    const AUTHORITY: Authority = Authority::Read;
    type Reply = Worded;

    fn run(self, scope: &Scope) -> Result<Worded> {
        let checkout = scope.checkout(scope.roots()?)?;
        let (since, tree) = (checked_tree(&self.since)?, kept_snapshot(scope, &checkout)?);
        let changes = checkout.changes(since, &tree)?;
        let files: Vec<String> = changes.iter().map(|it| it.path.to_string()).collect();
        let diff = visible_diff(scope, &checkout, &changes, &checkout.patch(since, &tree)?)?;
        Ok(Worded {
            text: some_of(&files),
            json: json!({ "files": files, "diff": diff, "tree": tree }),
        })
    }
}

impl Tool for TakeBack {
    const EFFECT: Effect = Effect::Destructive;
    const AUDIENCE: Audience = Audience::Steps;
}

impl Operation for TakeBack {
    const NAME: &'static str = "take_back";
    const DESCRIPTION: &'static str =
        "Takes back what changed between two snapshots, and keeps all else.";
    const AUTHORITY: Authority = Authority::Edit;
    type Reply = Changed;

    fn run(self, scope: &Scope) -> Result<Changed> {
        let checkout = scope.checkout(scope.roots()?)?;
        let kept = self.spared(scope, &self.plan(&checkout)?.1)?;
        let turn = scope.connection.engine.turn_to_edit()?;
        let (tree, mut changes) = self.plan(&checkout)?;
        changes.retain(|it| !kept.contains(&it.path.to_string()));
        let paths: Vec<_> = changes.iter().map(|it| &it.path).collect();
        let reply = Changed::saying(format!("Took back the changes to {}", some_of(&paths)));
        let plan =
            Plan { steps: checkout.plan_restoring(&tree, &changes)?, reply, ..Plan::default() };
        let changed = scope.commit(&turn, &Roots::open(&[checkout.folder()])?, plan, None)?;
        if let Some(id) = changed.change_id {
            let text = format!("{}; `cairn undo {id}` brings them back", changed.summary);
            scope.working()?.run.record(Event::Notice { text });
        }
        Ok(changed)
    }
}

impl TakeBack {
    /// The tree to go to, and the way there from the files as they are now.
    fn plan(&self, checkout: &Checkout) -> Result<(String, Vec<FileChange>)> {
        let now = checkout.snapshot()?.tree;
        let merged = checkout.merge(checked_tree(&self.to)?, &now, checked_tree(&self.from)?)?;
        if !merged.conflicts.is_empty() {
            return Err(Error::Refused(format!(
                "{} has been changed again since, so nothing was taken back",
                some_of(&merged.conflicts)
            )));
        }
        Ok((merged.tree.clone(), checkout.changes(&now, &merged.tree)?))
    }

    /// Where some of the changes may be someone else's, the user says which files to leave.
    fn spared(&self, scope: &Scope, changes: &[FileChange]) -> Result<Vec<String>> {
        let watch = scope.own_watch(&scope.working()?.run)?;
        if changes.is_empty() || watch.is_some_and(|it| it.is_undisturbed_since(&self.from)) {
            return Ok(Vec::new());
        }
        let paths: Vec<String> = changes.iter().map(|it| it.path.to_string()).collect();
        let question = Question {
            id: "undo".to_owned(),
            question: "A step is to be undone, but the run was halted or another session wrote meanwhile, so some of these changes may not be its own. Which should be taken back?".to_owned(),
            options: ["all", "none"].map(str::to_owned).into_iter().chain(paths.clone()).collect(),
            allows_multiple: true,
            secret: false,
        };
        let answer =
            match scope.ask(Self::NAME, &Request::Questions { questions: vec![question] })? {
                Answer::Answers(answers) => answers.into_values().collect(),
                _ => String::new(),
            };
        let chosen: Vec<&str> = answer.split([';', ',']).map(str::trim).collect();
        let is_all = chosen.iter().any(|it| ["all", "yes"].contains(&it.to_lowercase().as_str()));
        Ok(paths.into_iter().filter(|it| !is_all && !chosen.contains(&it.as_str())).collect())
    }
}

/// It goes with its session.
fn kept_snapshot(scope: &Scope, checkout: &Checkout) -> Result<String> {
    let tree = checkout.snapshot()?.tree;
    checkout.keep(&format!("{}/steps/{tree}", kept_name(&scope.working()?.run.id)), &tree)?;
    Ok(tree)
}

fn checked_tree(tree: &str) -> Result<&str> {
    let is_id = tree.len() >= 40 && tree.bytes().all(|it| it.is_ascii_hexdigit());
    is_id.then_some(tree).ok_or(Error::bad_call("give the `tree` of a snapshot"))
}

/// It goes to a model, so it has no secrets and no file that is hidden from agents.
fn visible_diff(
    scope: &Scope,
    checkout: &Checkout,
    changes: &[FileChange],
    patch: &str,
) -> Result<String> {
    let top = scope.confine(Roots::open(&[checkout.folder()])?);
    let is_hidden = |it: &&FileChange| match top.resolve(Path::new(it.path.as_str())) {
        Ok(path) => {
            cairn_repo::reason_from_name(&path) == Some(Reason::Secret)
                || top.read(&path, Access::Named).is_err_and(|it| it.reason == Reason::Secret)
        }
        Err(_) => true,
    };
    let hidden: Vec<&str> = changes.iter().filter(is_hidden).map(|it| it.path.as_str()).collect();
    let (mut shown, mut is_shown) = (String::new(), true);
    for line in patch.split_inclusive('\n') {
        if line.starts_with("diff --git ") {
            // A name that git has had to quote cannot be compared.
            is_shown = hidden.iter().all(|it| !line.contains(it) && !line.contains('"'));
            shown += line;
        } else if is_shown {
            shown += line;
        }
    }
    Ok(without_middle(&cairn_repo::redact(&shown).0, MAX_DIFF_BYTES).into_owned())
}
