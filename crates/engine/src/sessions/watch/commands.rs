//! Before and after one of a session's commands or checks.

use std::{collections::HashSet, path::PathBuf, sync::Arc};

use cairn_knowledge::{Base, Revision, Status, Todo, Todos};
use cairn_repo::{Checkout, Rewrite, Roots, Snapshot, Step};
use cairn_sessions::Event;

use super::{
    Cause, Watch,
    spans::{Seen, Span},
};
use crate::{
    Caller, Result, Scope, Worktree,
    journal::{Author, Changed, Plan},
    knowledge::today,
    notes::some_of,
};

/// A command that is being watched.
pub(crate) struct Watched {
    watch: Arc<Watch>,
    pub(super) span: Span,
    cause: Cause,
    worktree: Option<Worktree>,
    /// For a check in a worktree: the ignored files that were someone's work before it.
    ignored_work: HashSet<PathBuf>,
    /// For a step that does without todos: those that were not complete before it.
    open_todos: Vec<Todo>,
}

impl Scope<'_> {
    /// For a command in the first root. `None` if no session is calling, or there can be no snapshot.
    pub(crate) fn watch_command(&self, cause: Cause) -> Option<Watched> {
        let watch = self.own_watch()?;
        let watched = Watched::new(self, watch.clone(), cause);
        let warn = |error| {
            watch.warn_once(format!("there is no snapshot, so changes by commands in this turn can be neither checked nor undone: {error}"))
        };
        watched.map_err(warn).ok()
    }
}

impl Watched {
    fn new(scope: &Scope, watch: Arc<Watch>, cause: Cause) -> Result<Self> {
        let folder = scope.roots()?.first_folder();
        let (checkout, worktree) =
            (scope.checkout(&Roots::open(&[folder])?)?, scope.worktree_around(folder)?);
        watch.begin()?;
        let timeline = watch.host.timelines.open(checkout, worktree.is_some(), &watch.store);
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
        let ignored_work = match (&cause, &worktree) {
            (Cause::Check, Some(worktree)) => worktree.ignored_files(&before).into_iter().collect(),
            _ => HashSet::new(),
        };
        let mut open_todos = Vec::new();
        if scope.working()?.confinement().does_without("todos") {
            open_todos = Todos::read(&Base::at(folder)?).todos;
            open_todos.retain(|it| it.status != Status::Complete);
        }
        Ok(Self { watch, span, cause, worktree, ignored_work, open_todos })
    }

    /// When the command has ended, however it did.
    pub(crate) fn end(self, scope: &Scope) {
        let Self { watch, span, cause, worktree, ignored_work, open_todos } = self;
        let timeline = span.timeline.clone();
        let checkout = &timeline.checkout;
        let outcome = span.end().and_then(|(seen, after)| {
            // What follows is no act of the agent's, so its role and its step do not limit it.
            let roots = Roots::open(&[scope.roots()?.first_folder()])?;
            scope.on_behalf(Caller::User, roots, true, |scope| {
                if matches!(cause, Cause::Check) {
                    let worktree = worktree.as_ref().map(|it| (it, &ignored_work, &after));
                    return watch.after_check(scope, checkout, &seen, worktree);
                }
                watch.note_seen(checkout, &seen)?;
                watch.reopen_todos(scope, checkout, &seen, &open_todos)
            })
        });
        if let Err(error) = outcome {
            watch.warn_once(format!("the files could not be compared after a command: {error}"));
        }
    }
}

impl Watch {
    /// What a check writes is not part of the work.
    fn after_check(
        &self,
        scope: &Scope,
        checkout: &Checkout,
        seen: &Seen,
        worktree: Option<(&Worktree, &HashSet<PathBuf>, &Snapshot)>,
    ) -> Result<()> {
        if let Some((worktree, earlier, after)) = worktree {
            let mut made = worktree.ignored_files(after);
            made.retain(|it| !earlier.contains(it));
            worktree.note_outputs(&made)?;
        }
        let paths: Vec<_> = seen.changes.iter().map(|it| &it.path).collect();
        if paths.is_empty() {
            return Ok(());
        } else if worktree.is_none() || seen.is_shared {
            let text = format!(
                "{} changed while a check ran, which is not counted as this run's work",
                some_of(&paths)
            );
            self.run.record(Event::Notice { text });
            return Ok(());
        }
        let (turn, mut rewrite) = (scope.connection.engine.turn_to_edit()?, Rewrite::default());
        for (change, [before, after]) in
            seen.changes.iter().zip(checkout.contents(&seen.changes)?).rev()
        {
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
        let changed = scope.commit(&turn, &Roots::open(&[checkout.folder()])?, plan, None)?;
        self.run.record(Event::Notice { text: changed.to_string().trim_end().to_owned() });
        Ok(())
    }

    /// Only passing the checks completes a todo.
    fn reopen_todos(
        &self,
        scope: &Scope,
        checkout: &Checkout,
        seen: &Seen,
        were_open: &[Todo],
    ) -> Result<()> {
        if were_open.is_empty() || seen.changes.is_empty() {
            return Ok(());
        }
        let base = &Base::at(scope.roots()?.first_folder())?;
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
            let (action, details) = (
                "Reopened",
                "A command marked it complete, which only Cairn does, once the checks pass.",
            );
            let revision =
                Revision { status: Some(before.status), action, details, ..Revision::default() };
            let text = format!("Reopened {}, which a command had marked complete", todo.id);
            let author = Author::Session(self.run.id.clone());
            let plan = Plan { reply: Changed::saying(text.clone()), author, ..Plan::default() };
            scope.change_notes_as(base, plan, |edits| {
                Ok(edits.revise_todo(todo, &today(), &revision)?)
            })?;
            self.run.record(Event::Notice { text });
        }
        Ok(())
    }
}
