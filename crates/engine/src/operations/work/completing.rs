//! Marks work as complete, once it is in the user's checkout.

use std::path::PathBuf;

use cairn_knowledge::{Base, Draft, Revision, Status, Todos, markdown};
use serde::{Deserialize, Serialize};

use super::Item;
use crate::{
    Result, Scope,
    knowledge::{timestamp, today},
};

/// It is stored with a worktree, so its serialised form must stay readable.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Completion {
    pub(super) item: Item,
    pub(super) base: PathBuf,
    /// It names the run in the log's entry.
    pub(super) mark: String,
    pub(super) is_verified: bool,
    pub(super) evidence: String,
    pub(super) resolution: String,
    pub(super) ticks: Vec<String>,
    pub(super) lesson: Draft,
    /// The worktree's files, as they were last checked.
    pub(super) tree: Option<String>,
}

impl Completion {
    pub(super) fn is_of(&self, base: &Base, item: &Item) -> bool {
        self.base == base.folder()
            && self.item.id == item.id
            && (!item.is_plan || self.item.path == item.path)
    }

    pub(super) fn is_recorded(&self, base: &Base) -> bool {
        let todos = Todos::read(base);
        let done = todos
            .with_id(&self.item.id)
            .iter()
            .find(|it| it.path.contains("-complete"))
            .map(|it| &it.path);
        let path = if self.item.is_plan { Some(&self.item.path) } else { done };
        path.and_then(|it| base.read(it).ok()).is_some_and(|it| it.contains(&self.mark))
    }

    pub(super) fn is_logged_in(plan: &str) -> bool {
        markdown::section(plan, &["Work Log"]).is_some_and(|it| it.contains(" - Completed"))
    }

    pub(super) fn still_to_check(&self) -> String {
        let name = if self.item.is_plan { &self.item.path } else { &self.item.id };
        format!(
            "not complete, since what was merged is not what was checked; `cairn work {name}` checks it"
        )
    }

    fn action(&self) -> String {
        format!(
            "{} ({})",
            if self.is_verified { "Completed" } else { "Completed, unverified" },
            self.mark
        )
    }
}

impl Scope<'_> {
    /// Says what has become of it.
    pub(super) fn complete(&self, completion: &Completion) -> Result<String> {
        let (base, Completion { item, ticks, evidence, is_verified, .. }) =
            (&Base::at(&completion.base)?, completion);
        let words = match (is_verified, item.boxes.len() - ticks.len()) {
            (false, _) => {
                "complete but unverified, since no checks are set up (see `cairn setup --checks`)"
                    .to_owned()
            }
            (true, open @ 1..) if item.is_plan => {
                format!("done, and the checks pass; {open} of its checkboxes not ticked")
            }
            (true, _) => "complete, and the checks pass".to_owned(),
        };
        self.change_notes(base, &format!("Completed {}", item.title), |edits| {
            if completion.is_recorded(base) {
                return Ok(words);
            }
            let (mut lessons, key) =
                (self.lessons(base), format!("{} {}", completion.mark, item.id));
            // The work is done, even if its lesson cannot be kept.
            let unkept =
                lessons.record(completion.lesson.clone(), &key, &timestamp(), base.roots()).err();
            let words = unkept
                .map_or(words.clone(), |why| format!("{words}; its lesson was not kept: {why}"));
            lessons.save(edits)?;
            if item.is_plan {
                let Ok(text) = base.read(&item.path) else {
                    return Ok(format!("{words}; its file is gone"));
                };
                edits.write(
                    &item.path,
                    &markdown::with_log_entry(
                        &markdown::with_ticks(&text, ticks),
                        &today(),
                        &completion.action(),
                        evidence,
                    ),
                )?;
                return Ok(words);
            }
            let todos = Todos::read(base);
            let [todo] = todos.with_id(&item.id) else {
                return Ok(format!("{words}; but no one file has its id now, so none was marked"));
            };
            let revision = Revision {
                status: Some(Status::Complete),
                is_verified: Some(*is_verified),
                resolution: Some(&completion.resolution),
                ticks,
                action: &completion.action(),
                details: evidence,
                ..Revision::default()
            };
            // A move is the last step of all, so a name that says complete has the rest behind it.
            edits.log(
                &timestamp(),
                &[(
                    item.id.clone(),
                    format!(
                        "{}: {}",
                        if *is_verified { "completed" } else { "completed unverified" },
                        todo.title
                    ),
                )],
            )?;
            edits.revise_todo(todo, &today(), &revision)?;
            Ok(words)
        })
    }

    /// After the user has merged a worktree themselves. Gives a line for each item.
    pub(crate) fn complete_merged(&self, name: &str, had_conflicts: bool) -> Result<Vec<String>> {
        let mut worktree = self.worktree(Some(name))?;
        let Some(tree) = self.merged_home(&worktree)?.filter(|_| !worktree.completes.is_empty())
        else {
            return Ok(Vec::new());
        };
        let line = |it: &Completion| {
            let is_as_checked = !had_conflicts && it.tree.as_ref() == Some(&tree);
            let words = if is_as_checked || !it.is_verified {
                self.complete(it)?
            } else {
                it.still_to_check()
            };
            Ok(format!("{} is {words}", it.item.id))
        };
        let lines =
            std::mem::take(&mut worktree.completes).iter().map(line).collect::<Result<_>>()?;
        self.save_worktree(&worktree).map(|()| lines)
    }
}
