//! Watches one of a session's commands or checks, by comparing the files before and after it.

use std::{collections::HashSet, path::PathBuf, sync::Arc};

use cairn_knowledge::{KnowledgeBase, Revision, Status, Todo, Todos};
use cairn_operation::{
    CallContext, Caller, Result,
    clock::today,
    journal::{Author, Changed, Plan},
    knowledge::editing::change_notes_as,
    logging::log_failure,
    notes::some_of,
};
use cairn_repo::{Checkout, Roots};
use cairn_sessions::Event;

use super::{
    Watch,
    cause::WriteCause,
    checks::CheckEdit,
    spans::{SeenChanges, Span},
};
use crate::{
    expiry::expire_snapshots,
    snapshots::checkout_of,
    state::{active_session, own_watch},
    worktrees::{Worktree, worktree_around},
};

/// A command that is being watched.
pub(crate) struct WatchedCommand {
    watch: Arc<Watch>,
    pub(super) span: Span,
    cause: WriteCause,
    worktree: Option<Worktree>,
    /// The snapshot from before the command.
    tree: String,
    /// `HEAD` before an agent's command, in a worktree that has uncommitted work of the user's.
    head: Option<String>,
    /// For a check in a worktree, the ignored files that were there before it and came from no
    /// check.
    unexplained: HashSet<PathBuf>,
    /// For a step that does without todos, the todos that were not complete before the command.
    open_todos: Vec<Todo>,
}

/// Starts watching a command in the first root. `None` if no session is calling, or no snapshot can
/// be taken.
pub(crate) fn watch_command(cx: &CallContext, cause: WriteCause) -> Option<WatchedCommand> {
    let watch = own_watch(cx)?;
    let watched = WatchedCommand::new(cx, watch.clone(), cause);
    let warn = |error| {
        watch.warn_once(format!("there is no snapshot, so changes by commands in this turn can be neither checked nor undone: {error}"))
    };
    watched.map_err(warn).ok()
}

impl WatchedCommand {
    fn new(cx: &CallContext, watch: Arc<Watch>, cause: WriteCause) -> Result<Self> {
        let folder = cx.roots()?.first_folder();
        let checkout = checkout_of(cx, &Roots::open(&[folder])?)?;
        let worktree = worktree_around(cx, folder)?;
        watch.begin()?;
        log_failure("release old snapshots", expire_snapshots(cx, &checkout));
        let timeline = watch.watches.timelines.open(checkout, worktree.is_some(), &watch.store);
        let span = timeline.begin(&watch.session, cause.clone())?;
        let (checkout, before) = (&span.timeline.checkout, span.last_snapshot());
        let large: Vec<_> =
            before.left_out.iter().filter(|it| checkout.native(it).is_file()).collect();
        if !large.is_empty() {
            watch.warn_once(format!(
                "undo will not cover what is untracked and too large or unreadable: {}",
                some_of(&large)
            ));
        }
        let unexplained = match (&cause, &worktree) {
            (WriteCause::Check, Some(worktree)) => {
                worktree.unexplained_files(&before).into_iter().collect()
            }
            _ => HashSet::new(),
        };
        let mut open_todos = Vec::new();
        if active_session(cx)?.step_limits().does_without("todos") {
            open_todos = Todos::read(&KnowledgeBase::at(folder)?).todos;
            open_todos.retain(|it| it.status != Status::Complete);
        }
        let tree = before.tree.clone();
        let may_commit_users_work = !matches!(cause, WriteCause::Check | WriteCause::Edit { .. })
            && worktree.as_ref().is_some_and(Worktree::has_users_work);
        let head = if may_commit_users_work { checkout.resolve("HEAD").ok() } else { None };
        let watched = Self { watch, span, cause, worktree, tree, head, unexplained, open_todos };
        watched.hide_users_changes();
        Ok(watched)
    }

    /// In a worktree, hides the user's uncommitted changes from the agent's git.
    pub(super) fn hide_users_changes(&self) {
        if let (Some(worktree), WriteCause::Command | WriteCause::Idle) =
            (&self.worktree, &self.cause)
        {
            let now = self.span.last_snapshot();
            worktree.hide_users_changes(&self.span.timeline.checkout, Some(&now.tree));
        }
    }

    /// Call this when the command has ended, however it did. For a check, returns the files that it
    /// has edited.
    pub(crate) fn end(self, cx: &CallContext) -> Vec<CheckEdit> {
        let Self { watch, span, cause, worktree, tree, head, unexplained, open_todos } = self;
        let timeline = span.timeline.clone();
        let checkout = &timeline.checkout;
        if let (Some(worktree), WriteCause::Command | WriteCause::Idle) = (&worktree, &cause) {
            worktree.hide_users_changes(checkout, None);
        }
        match worktree.as_ref().zip(head).map(|(it, head)| it.clean_commits(checkout, &head)) {
            Some(Ok(Some(text))) => watch.run.record(Event::Notice { text }),
            Some(Err(error)) => watch.warn_once(format!(
                "your uncommitted work could not be taken out of the agent's commits: {error}"
            )),
            _ => {}
        }
        let outcome = span.end().and_then(|(seen, after)| {
            // What follows is no act of the agent's, so its role and its step do not limit it.
            let roots = Roots::open(&[cx.roots()?.first_folder()])?;
            cx.on_behalf(Caller::User, roots, true, |cx| {
                if !matches!(cause, WriteCause::Check) {
                    watch.note_seen(checkout, &seen)?;
                    return watch
                        .reopen_todos(cx, checkout, &seen, &open_todos)
                        .map(|()| Vec::new());
                }
                if let Some(worktree) = &worktree {
                    let mut made = worktree.unexplained_files(&after);
                    made.retain(|it| !unexplained.contains(it));
                    worktree.note_outputs(&made)?;
                }
                let alone_in = if seen.is_shared { None } else { worktree.as_ref() };
                watch.after_check(cx, checkout, &seen.changes, alone_in.map(|it| (it, &*tree)))
            })
        });
        outcome.unwrap_or_else(|error| {
            watch.warn_once(format!("the files could not be compared after a command: {error}"));
            Vec::new()
        })
    }
}

impl Watch {
    /// Only passing the checks completes a todo.
    fn reopen_todos(
        &self,
        cx: &CallContext,
        checkout: &Checkout,
        seen: &SeenChanges,
        were_open: &[Todo],
    ) -> Result<()> {
        if were_open.is_empty() || seen.changes.is_empty() {
            return Ok(());
        }
        let base = &KnowledgeBase::at(cx.roots()?.first_folder())?;
        let is_written = |todo: &&Todo| {
            seen.changes
                .iter()
                .any(|it| checkout.native(&it.path) == base.folder().join(&todo.path))
        };
        for todo in Todos::read(base)
            .todos
            .iter()
            .filter(|it| it.status == Status::Complete)
            .filter(is_written)
        {
            let Some(before) = were_open.iter().find(|it| it.id == todo.id) else { continue };
            let action = "Reopened";
            let details =
                "A command marked it complete, which only Cairn does, once the checks pass.";
            let revision =
                Revision { status: Some(before.status), action, details, ..Revision::default() };
            let text = format!("Reopened {}, which a command had marked complete", todo.id);
            let author = Author::Session(self.run.id.clone());
            let plan = Plan { reply: Changed::saying(text.clone()), author, ..Plan::default() };
            change_notes_as(cx, base, plan, |edits| {
                Ok(edits.revise_todo(todo, &today(), &revision)?)
            })?;
            self.run.record(Event::Notice { text });
        }
        Ok(())
    }
}
