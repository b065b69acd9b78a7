//! Which todos a run takes, in what order, and where it works on them.

use std::{collections::BTreeMap, fmt::Write, path::Path};

use cairn_host::{
    sessions::access::calling_session,
    worktrees::{
        completion::{Completion, Item},
        history::forget_undone_merges,
        project_worktrees,
    },
};
use cairn_knowledge::{KnowledgeBase, Priority, Status, Todo, Todos, markdown};
use cairn_operation::{
    Audience, Authority, CallContext, Effect, Error, Operation, Result, TextReply, Tool,
    config::load_config, knowledge::base_of_run, notes::counted,
};
use cairn_repo::redact;
use cairn_runs::claims::{claim_work, rival_for};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{claims::claim_of, taking_up::failed_worktree};
use crate::forge::feedback::pull_request_of;

const MAX_ITEMS: usize = 200;
const DEFAULT_WORKERS: usize = 3;

#[derive(Deserialize, JsonSchema)]
pub struct PickWork {
    /// Ids, a priority, a plan's path or some words; default all that are ready
    #[serde(default)]
    pattern: String,
    #[serde(default)]
    dry_run: bool,
    #[serde(default)]
    parallel: bool,
    #[serde(default)]
    sequential: bool,
    #[serde(default)]
    worktree: bool,
    #[serde(default)]
    in_place: bool,
    #[serde(default)]
    remote: bool,
    #[schemars(range(min = 1, max = 200))]
    workers: Option<usize>,
}

#[derive(Serialize)]
pub struct PickedWork {
    #[serde(flatten)]
    picks: Picks,
    in_worktrees: bool,
    workers: usize,
    /// For remote items, the worktrees in which earlier work on them has failed, by their ids.
    failed_in: BTreeMap<String, String>,
}

#[derive(Default, Serialize)]
struct Picks {
    items: Vec<Item>,
    /// The items that cannot be taken now, each with the reason.
    waiting: Vec<String>,
    warnings: Vec<String>,
    /// Why the run counts as failed, whatever becomes of its items.
    failure: Option<String>,
}

impl Tool for PickWork {
    const DESCRIPTION: &'static str = "Gives as `items` the plan, or the ready todos that match and that no other run has, each after those that it depends on. The tool `todos` lists them.";
    const EFFECT: Effect = Effect::Additive;
    const AUDIENCE: Audience = Audience::Steps;
}

impl Operation for PickWork {
    const NAME: &'static str = "pick_work";
    const AUTHORITY: Authority = Authority::Edit;
    type Reply = TextReply<PickedWork>;

    fn run(self, cx: &CallContext) -> Result<TextReply<PickedWork>> {
        for (both, names) in [
            (self.parallel && self.sequential, "--parallel and --sequential"),
            (self.worktree && self.in_place, "--worktree and --in-place"),
            (self.parallel && self.in_place, "--parallel and --in-place"),
            (self.remote && self.in_place, "--remote and --in-place"),
        ] {
            if both {
                return Err(Error::bad_call(format!("{names} do not go together")));
            }
        }
        let base = &base_of_run(cx)?;
        let config = load_config(cx, cx.roots()?)?;
        // The lock keeps a todo from being completed between reading it and claiming it.
        let _guard = cx.connection.engine.lock_edits()?;
        let mut picks = match self.plan(base)? {
            Some(path) => choose_plan(cx, base, &path)?,
            None => self.choose_todos(cx, base)?,
        };
        if !self.dry_run && !picks.items.is_empty() {
            // Workers have their own models.
            if !self.remote && calling_session(cx)?.is_none_or(|it| it.model.is_empty()) {
                return Err(config.no_model());
            }
            for item in &picks.items {
                claim_work(cx, &claim_of(base, item))?;
            }
        }
        let calls_for_worktrees = match &picks.items[..] {
            [] => false,
            [only] => failed_worktree(cx, base, only)?.is_some(),
            _ => true,
        };
        let in_worktrees = self.worktree
            || self.remote
            || !self.in_place && calls_for_worktrees && base.roots().checkout().is_ok();
        let usual = if self.remote { MAX_ITEMS } else { DEFAULT_WORKERS };
        let workers =
            if in_worktrees && !self.sequential { self.workers.unwrap_or(usual) } else { 1 };
        let mut failed_in = BTreeMap::new();
        for item in picks.items.iter().filter(|_| self.remote) {
            failed_in.extend(failed_worktree(cx, base, item)?.map(|it| (item.id.clone(), it.name)));
        }
        let place = match (self.remote, in_worktrees) {
            (true, _) if workers == MAX_ITEMS => "on other machines".to_owned(),
            (true, _) => format!("on other machines, {workers} at a time"),
            (false, true) => format!("in worktrees, {workers} at a time"),
            (false, false) => "in place".to_owned(),
        };
        let checks: Vec<&str> = config.file.checks.keys().map(String::as_str).collect();
        let text = picks.describe(self.pattern.trim(), &place, &checks);
        // In place, a failed item leaves its changes behind, so each waits for the one before.
        if !in_worktrees {
            for at in 1..picks.items.len() {
                picks.items[at].depends_on = vec![picks.items[at - 1].id.clone()];
            }
        }
        Ok(TextReply::new(text, PickedWork { picks, in_worktrees, workers, failed_in }))
    }
}

impl PickWork {
    fn plan(&self, base: &KnowledgeBase) -> Result<Option<String>> {
        let typed = self.pattern.trim();
        let is_file = base.folder().join(typed).is_file();
        if !is_file && base.folder().join("todos").join(typed).is_file() {
            return Ok(None);
        }
        let is_path = (typed.to_lowercase().ends_with(".md") || typed.contains('/') && is_file)
            && (is_file || !typed.contains(' '));
        if !is_path {
            return Ok(None);
        }
        let path = base.roots().resolve_entry(Path::new(typed))?;
        Ok((path.folder() != "todos").then(|| path.to_string()))
    }

    fn choose_todos(&self, cx: &CallContext, base: &KnowledgeBase) -> Result<Picks> {
        let todos = Todos::read(base);
        let pattern = self.pattern.trim();
        let mut picks = Picks::default();
        let ids: Vec<&str> = pattern.split([' ', ',']).filter(|it| !it.is_empty()).collect();
        let is_named = !ids.is_empty() && ids.iter().all(|it| Todo::is_id(it))
            || pattern.to_lowercase().ends_with(".md")
                && (pattern.contains("todos") || todos.find(pattern).is_ok());
        let priority = |it: &&str| Priority::named(it).filter(|_| it.starts_with(['p', 'P']));
        let priorities: Option<Vec<Priority>> = ids.iter().map(priority).collect();
        let mut wanted: Vec<&Todo> = match priorities {
            _ if is_named && !Todo::is_id(ids[0]) => vec![todos.find(pattern)?],
            _ if is_named => {
                ids.iter().map(|it| todos.find(it)).collect::<cairn_knowledge::Result<_>>()?
            }
            _ if ids.is_empty() => todos.todos.iter().collect(),
            Some(named) => todos
                .todos
                .iter()
                .filter(|it| it.priority.is_some_and(|it| named.contains(&it)))
                .collect(),
            None => todos.search(base, pattern),
        };
        match wanted.iter().find(|it| is_named && it.status != Status::Ready) {
            Some(Todo { id, status: Status::Pending, .. }) => {
                return Err(Error::Refused(format!(
                    "{id} is pending; `cairn triage --approve {id}` makes it ready"
                )));
            }
            Some(done) => return Err(Error::Refused(format!("{} is complete already", done.id))),
            None => {}
        }
        let pending = wanted.iter().filter(|it| it.status == Status::Pending).count();
        let mut free = Vec::new();
        for todo in wanted.extract_if(.., |it| it.status == Status::Ready) {
            let why_not = match pull_request_of(todo).filter(|_| !is_named) {
                Some(number) => Some(format!(
                    "it belongs on the branch of a pull request; `cairn work --pr {number}` takes it"
                )),
                None => obstacle(cx, base, &Item { id: todo.id.clone(), ..Item::default() })?,
            };
            match why_not {
                Some(why) => picks.waiting.push(format!("{}: {why}", todo.id)),
                None => free.push(todo),
            }
        }
        let schedule = todos.schedule(&free);
        for (todo, why) in &schedule.waiting {
            picks.waiting.push(format!("{}: {why}", todo.id));
        }
        if let Some(cycle) = schedule.cycles.first() {
            picks.failure = Some(format!("the dependencies form a cycle: {}", cycle.join(" → ")));
        } else if schedule.has_faults || is_named && !picks.waiting.is_empty() {
            picks.failure = Some(picks.waiting.join("; "));
        }
        for todo in schedule.order.iter().take(MAX_ITEMS) {
            let mut depends_on = todo.dependencies.clone();
            depends_on.retain(|id| picks.items.iter().any(|it| it.id == *id));
            picks.items.push(Item {
                id: todo.id.clone(),
                title: todo.title.clone(),
                depends_on,
                ..item_at(base, &todo.path)?
            });
        }
        for todo in schedule.order.iter().skip(MAX_ITEMS) {
            picks.waiting.push(format!("{}: a run takes {MAX_ITEMS} at most", todo.id));
        }
        picks.warnings = [todos.warnings.clone(), schedule.warnings].concat();
        if pending > 0 {
            let count = counted(pending, "todo");
            picks.warnings.push(format!("{count} left pending; `cairn triage` decides on them"));
        }
        Ok(picks)
    }
}

impl Picks {
    fn describe(&self, pattern: &str, place: &str, checks: &[&str]) -> String {
        let mut text = match self.items.len() {
            0 if pattern.is_empty() => "No todo is ready to be worked on.\n".to_owned(),
            0 => {
                format!("Nothing is ready to be worked on for `{}`.\n", markdown::one_line(pattern))
            }
            count => format!("It would work on {}, {place}:\n", counted(count, "item")),
        };
        for Item { id, title, depends_on, .. } in &self.items {
            let after = if depends_on.is_empty() {
                String::new()
            } else {
                format!(" (after {})", depends_on.join(", "))
            };
            let _ = writeln!(text, "- {id}: {title}{after}");
        }
        match checks {
            _ if self.items.is_empty() => text,
            [] => text + "No checks are set up, so it would be marked unverified.\n",
            _ => text + &format!("Checks: {}\n", checks.join(", ")),
        }
    }
}

fn choose_plan(cx: &CallContext, base: &KnowledgeBase, path: &str) -> Result<Picks> {
    let item = item_at(base, path)?;
    let title = markdown::one_line(markdown::title(&item.content).unwrap_or(path));
    let item = Item { id: "plan".to_owned(), title, is_plan: true, ..item };
    match obstacle(cx, base, &item)? {
        _ if item.content.trim().is_empty() => Err(Error::Refused(format!("{path} is empty"))),
        _ if item.boxes.is_empty() && Completion::is_logged_in(&item.content) => Ok(Picks {
            waiting: vec![format!("{path}: its Work Log says that it is completed")],
            ..Picks::default()
        }),
        Some(why) => Err(Error::Refused(format!("{path}: {why}"))),
        None => Ok(Picks { items: vec![item], ..Picks::default() }),
    }
}

fn item_at(base: &KnowledgeBase, path: &str) -> Result<Item> {
    let text = base.read(path)?;
    Ok(Item {
        path: path.to_owned(),
        boxes: markdown::open_boxes(&text),
        content: redact(&text).0.into_owned(),
        ..Item::default()
    })
}

fn obstacle(cx: &CallContext, base: &KnowledgeBase, item: &Item) -> Result<Option<String>> {
    if let Some(other) = rival_for(cx, &claim_of(base, item))? {
        return Ok(Some(format!("session {other} has taken it")));
    }
    let mut worktrees = project_worktrees(cx)?;
    for worktree in &mut worktrees {
        forget_undone_merges(cx, worktree)?;
    }
    let done = worktrees.into_iter().find(|it| it.completes.iter().any(|it| it.is_of(base, item)));
    Ok(done.map(|it| {
        format!(
            "its work waits for your merge review; see `cairn worktrees preview {} --diff`",
            it.name
        )
    }))
}
