//! What a check writes is not part of the work.

use cairn_operation::{
    CallContext, Result,
    journal::{Author, Changed, Plan, commit_change},
    notes::some_of,
};
use cairn_repo::{Checkout, Content, FileChange, Rewrite, Roots, Step};
use cairn_sessions::Event;
use similar::{ChangeTag, TextDiff};

use super::Watch;
use crate::worktrees::Worktree;

/// A file that was there before a check, and that the check has changed.
pub struct CheckEdit {
    pub path: String,
    /// Each starts with `-` or `+`.
    pub lines: Vec<String>,
    /// The worktree's work is in this file, and the check's edit has been taken back.
    pub is_taken_from_work: bool,
}

impl Watch {
    /// `worktree` is the one in which only the check ran, with its files before that. Anywhere else,
    /// the changes may be someone's, and stay.
    pub(super) fn after_check(
        &self,
        cx: &CallContext,
        checkout: &Checkout,
        changes: &[FileChange],
        worktree: Option<(&Worktree, &str)>,
    ) -> Result<Vec<CheckEdit>> {
        if changes.is_empty() {
            return Ok(Vec::new());
        }
        let paths = Vec::from_iter(changes.iter().map(|it| &it.path));
        let contents = checkout.contents(changes)?;
        let work = match worktree {
            Some((worktree, before)) => {
                checkout.changes(&worktree.first_snapshot(checkout)?, before)?
            }
            None => Vec::new(),
        };
        let edited = changes.iter().zip(&contents).filter(|it| !it.0.is_addition());
        let edits = edited.map(|(change, contents)| CheckEdit {
            path: change.path.to_string(),
            lines: changed_lines(contents),
            is_taken_from_work: work.iter().any(|it| it.path == change.path),
        });
        let edits = edits.collect();
        if worktree.is_none() {
            let text = format!(
                "{} changed while a check ran, which is not counted as this run's work",
                some_of(&paths)
            );
            self.run.record(Event::Notice { text });
            return Ok(edits);
        }
        let lock = cx.connection.engine.lock_edits()?;
        let mut rewrite = Rewrite::default();
        for (change, [before, after]) in changes.iter().zip(contents).rev() {
            let path = checkout.native(&change.path);
            rewrite.drop_empty_folders(checkout.folder(), &path);
            rewrite.take_back(&Step::Replace { path, before, after })?;
        }
        let reply = Changed::saying(format!("Took back what a check wrote to {}", some_of(&paths)));
        let plan = Plan {
            steps: rewrite.into_steps(),
            reply,
            author: Author::Nobody,
            is_atomic: true,
            ..Plan::default()
        };
        let changed = commit_change(cx, &lock, &Roots::open(&[checkout.folder()])?, plan, None)?;
        self.run.record(Event::Notice { text: changed.to_string().trim_end().to_owned() });
        Ok(edits)
    }
}

fn changed_lines(contents: &[Content; 2]) -> Vec<String> {
    let [before, after] = contents.each_ref().map(Content::text);
    let diff = TextDiff::configure()
        .timeout(std::time::Duration::from_secs(1))
        .diff_lines(&before, &after);
    let changed = diff.iter_all_changes().filter(|it| it.tag() != ChangeTag::Equal);
    changed.map(|it| format!("{}{}", it.tag(), it.value().trim_end_matches(['\r', '\n']))).collect()
}
