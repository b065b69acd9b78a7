//! Works out what is reviewed from what the user has typed.

use std::path::Path;

use cairn_context::is_note;
use cairn_host::hooks::Assignment;
use cairn_operation::{
    Audience, Authority, CallContext, Connection, Effect, Environment, Error, Operation, Result,
    TextReply, Tool, arguments::given, config::config_here,
};
use cairn_repo::Diff;
use cairn_runs::catalogue::load_catalogue;
use cairn_workflows::Body;
use regex::RegexBuilder;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Target, history::History};
use crate::forge::{posting::check_can_post, review_state::ReviewState};

/// Patterns for the ways in which a sentence names a target. The first that fits counts.
const PHRASES: [(&str, &str); 9] = [
    (r"\b(?:last|latest) (\d+) commits", "HEAD~$1..HEAD"),
    (r"\b(?:last|latest) commit\b", "HEAD^!"),
    (r"\bcommit (HEAD[~^\d]*|[0-9a-f]{6,})", "$1^!"),
    (r"(https?://\S+/(?:pull|merge_requests)/\d+)", "$1"),
    (r"\b(?:PR|pull request) #?(\d+)", "#$1"),
    (r"(\S*\w\.\.\.?\w[\w/~^.-]*[\w^]|\S*\w\.\.\.?\w)", "$1"),
    (r"\b(?:against|since|versus|vs\.?) (?:the )?([\w/.~^-]*[\w^])", "mergebase:$1"),
    (r"\bstaged (?:changes?|work|files?|diff)\b|\bstaged\W*$", "staged"),
    (r"\b(?:this|my) branch\b", "mergebase:main"),
];
const UNCOMMITTED: &str = "uncommitted";

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
pub struct ReviewScope {
    task: String,
    /// In place of what the task names
    scope: Option<String>,
    project: bool,
    ci: bool,
    /// The review is to be posted
    comment: bool,
    /// Review all of a pull request, whatever was posted before
    full: bool,
    /// The reviewers, if only some are asked
    agent: Option<String>,
}

#[derive(Serialize)]
#[serde(untagged)]
pub enum SettledScope {
    Target(Box<Target>),
    /// The user is to be asked.
    Unclear {
        is_unclear: bool,
    },
}

impl Tool for ReviewScope {
    const DESCRIPTION: &'static str = "Settles what is reviewed: what the task names, else the uncommitted work. With neither, it `is_unclear`.";
    const EFFECT: Effect = Effect::Additive;
    const AUDIENCE: Audience = Audience::Steps;
}

impl Operation for ReviewScope {
    const NAME: &'static str = "review_scope";
    const AUTHORITY: Authority = Authority::Read;
    type Reply = TextReply<SettledScope>;

    fn run(self, cx: &CallContext) -> Result<TextReply<SettledScope>> {
        if self.comment {
            check_can_post(cx)?;
        }
        let settled = match self.target(cx)? {
            Some(target) => SettledScope::Target(self.after_earlier_review(cx, target)?.into()),
            None => SettledScope::Unclear { is_unclear: true },
        };
        Ok(TextReply::new("", settled))
    }
}

impl ReviewScope {
    /// Narrows a pull request to what is new since the review that was posted last.
    fn after_earlier_review(&self, cx: &CallContext, mut target: Target) -> Result<Target> {
        let Some(name) = target.pull_request.as_ref().filter(|_| self.comment) else {
            return Ok(target);
        };
        let state = ReviewState::read(cx, &cx.roots()?.checkout()?, name);
        target.carried = state.open;
        let is_same_review = !self.full
            && target.focus.is_empty()
            && state.agent == self.agent.clone().unwrap_or_default();
        match state.reviewed.filter(|_| is_same_review) {
            Some(reviewed) => History::of(cx, true)?.only_since(target, &reviewed),
            None => Ok(target),
        }
    }

    /// `None` if the user is to be asked.
    fn target(&self, cx: &CallContext) -> Result<Option<Target>> {
        let task = self.task.trim();
        let roots = cx.roots()?;
        let is_path = !task.is_empty()
            && roots.resolve(Path::new(task)).is_ok_and(|it| roots.native(&it).exists());
        let finish = |target: Target, is_path: bool| {
            let focus =
                if is_path || is_word(task) && given(&self.scope).is_none() { "" } else { task };
            let paths = Vec::from_iter(is_path.then(|| task.to_owned()));
            Some(Target { focus: focus.to_owned(), paths, is_ci: self.ci, ..target })
        };
        if self.project && is_word(task) && !is_path {
            return Err(Error::Refused(format!("there is no folder `{task}` here")));
        } else if self.project {
            let checkout = roots.checkout().ok();
            let branch = checkout.as_ref().and_then(|it| it.branch());
            let base = checkout.and_then(|it| it.resolve("HEAD").ok());
            let target = Target {
                label: "the project".to_owned(),
                is_checked_out: true,
                branch,
                base: base.unwrap_or_default(),
                ..Target::default()
            };
            return Ok(finish(target, is_path).map(|it| Target {
                focus: if is_path { String::new() } else { task.to_owned() },
                ..it
            }));
        }
        let history = History::of(cx, self.ci)?;
        match given(&self.scope).map(str::trim) {
            Some(typed) => {
                let name = target_in(typed).unwrap_or(typed.to_owned());
                return Ok(finish(history.target(&name)?, is_path));
            }
            None if is_path && !history.knows(task) => {
                return Ok(finish(history.target(UNCOMMITTED)?, true));
            }
            None if is_word(task) => return Ok(finish(history.target(task)?, false)),
            None => {}
        }
        match target_in(task).map(|it| history.target(&it)) {
            // The words may have meant something else.
            Some(Err(Error::Refused(_))) if !self.ci => Ok(None),
            Some(named) => Ok(finish(named?, false)),
            None if !self.ci && has_only_notes(&roots.diff(UNCOMMITTED, &[""; 0])?) => Ok(None),
            None => Ok(finish(history.target(UNCOMMITTED)?, false)),
        }
    }
}

/// For a review with `--ci`, returns this connection with the config of the change's base.
pub fn connection_for_ci(
    cx: &CallContext,
    Assignment { workflow, task, options, .. }: &Assignment,
) -> Result<Option<Connection>> {
    let is_set = |name: &str| options.get(name).is_some_and(|it| *it == true || *it == "true");
    if !is_set("ci") {
        return Ok(None);
    }
    let catalogue = load_catalogue(cx, &config_here(cx)?)?;
    let steps = catalogue.find(workflow)?.workflow()?.all_steps();
    if !steps
        .iter()
        .any(|it| matches!(&it.body, Body::Call { tool, .. } if tool == ReviewScope::NAME))
    {
        return Ok(None);
    }
    let typed = options.get("scope").and_then(Value::as_str).map(str::to_owned);
    let request = ReviewScope {
        task: task.clone(),
        scope: typed,
        project: is_set("project"),
        ci: true,
        ..ReviewScope::default()
    };
    let ci_base = request.target(cx)?.map(|it| it.base);
    let engine = &cx.connection.engine;
    let engine = engine.with_environment(Environment { ci_base, ..engine.environment.clone() });
    Ok(Some(Connection { engine, ..cx.connection.clone() }))
}

fn has_only_notes(diff: &Diff) -> bool {
    diff.patches.iter().all(|it| is_note(&it.path))
}

fn is_word(text: &str) -> bool {
    !text.is_empty() && !text.contains(char::is_whitespace)
}

fn target_in(sentence: &str) -> Option<String> {
    if is_word(sentence) {
        return None;
    }
    for (pattern, form) in PHRASES {
        let pattern = RegexBuilder::new(pattern).case_insensitive(true).build();
        if let Some(found) = pattern.expect("the pattern is valid").captures(sentence) {
            let mut target = String::new();
            found.expand(form, &mut target);
            return Some(target);
        }
    }
    None
}
