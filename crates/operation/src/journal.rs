//! Every change to a file goes through here: recorded first, then carried out.

use std::{fmt, path::Path};

use cairn_repo::{
    Content, EditError, LineRange, RepoPath, Roots, Step, Version, apply_steps, truncate,
};
use cairn_sessions::{SessionId, now};
use cairn_store::{ChangeState, NewChange, Transaction, Write, WriteKind};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use crate::{
    CallContext, Caller, Error, Result,
    call::engine::EditLock,
    clock::KEPT_SECONDS,
    contexts::{follow_edit, in_context},
    folders::{folders, workspace_of},
    roles::check_role_allows,
    seen::note_written,
};

/// A plan is made anew this often if another program gets to the file first.
const ATTEMPTS: usize = 3;

/// The reply to a change. It is stored, so its serialised form must stay readable.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Changed {
    /// What `cairn undo` takes. `None` if there was nothing to change.
    pub change_id: Option<i64>,
    pub summary: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub diff: String,
    pub warnings: Vec<String>,
    /// The change was made by an earlier call with the same `operation_id`.
    pub replayed: bool,
}

#[derive(Default)]
pub struct Plan {
    pub steps: Vec<Step>,
    pub reply: Changed,
    /// A file whose whole content the caller will know afterwards.
    pub known: Option<(RepoPath, Version)>,
    /// A file that the caller writes, with the lines if it gave only those.
    pub written: Option<(RepoPath, Option<LineRange>)>,
    pub undoes: Option<i64>,
    /// The merge that this change follows from, and is undone with.
    pub part_of: Option<i64>,
    /// If the change is cut off, it is taken back when the engine next starts.
    pub is_atomic: bool,
    pub author: Author,
    /// Runs with the change's id, in the transaction that marks the change as done.
    pub on_done: Option<OnDone>,
}

type OnDone = Box<dyn FnOnce(&Transaction, i64) -> Result<()>>;

/// Whose work a change is, when a session is undone.
#[derive(Clone, Default)]
pub enum Author {
    #[default]
    Caller,
    Session(SessionId),
    /// The change only brings others' work from one working tree to another, or tidies up.
    Nobody,
}

/// What tells a repeated request from a new one.
pub struct Identity {
    operation_id: String,
    hash: Vec<u8>,
}

impl Identity {
    pub fn of(operation_id: Option<&str>, request: &impl Serialize) -> Result<Option<Self>> {
        let Some(operation_id) = operation_id else { return Ok(None) };
        let hash = Sha256::digest(serde_json::to_vec(request)?).to_vec();
        Ok(Some(Self { operation_id: operation_id.to_owned(), hash }))
    }
}

pub fn change_files(
    cx: &CallContext,
    identity: Option<Identity>,
    plan: impl Fn(&Roots) -> Result<Plan>,
) -> Result<Changed> {
    let roots = cx.roots()?;
    let lock = cx.connection.engine.lock_edits()?;
    if let Some(identity) = &identity
        && let Some(earlier) = replay_change(cx, identity)?
    {
        return Ok(earlier);
    }
    let attempt = || {
        let plan = plan(roots)?;
        let (known, written) = (plan.known.clone(), plan.written.clone());
        let mut reply = commit_change(cx, &lock, roots, plan, identity.as_ref())?;
        if let Some((path, version)) = known {
            let native = roots.native(&path);
            reply.mention(in_context(cx, |tx, _| {
                Ok(tx.save_seen(&cx.connection.id(), &native, version)?)
            }));
        }
        if let Some((path, lines)) = written {
            reply.mention(note_written(cx, &path, lines));
        }
        Ok(reply)
    };
    for _ in 1..ATTEMPTS {
        match attempt() {
            Err(Error::Repo(cairn_repo::Error::Edit(EditError::Changed(_)))) => {}
            outcome => return outcome,
        }
    }
    attempt()
}

pub fn commit_change(
    cx: &CallContext,
    _lock: &EditLock,
    roots: &Roots,
    Plan { steps, mut reply, undoes, part_of, is_atomic, author, on_done, .. }: Plan,
    identity: Option<&Identity>,
) -> Result<Changed> {
    roots.check_cancellation()?;
    if steps.is_empty() {
        return Ok(reply);
    }
    check_role_allows(cx, &steps)?;
    // Steps make the folders that they need, which must not bring back one that was renamed.
    if let Some(gone) = roots.folders().find(|it| !it.is_dir()) {
        return Err(Error::Refused(format!(
            "{} has been moved or deleted, so nothing was written",
            gone.display()
        )));
    }
    let change = NewChange {
        roots: folders(roots),
        connection: cx.connection.id(),
        caller: cx.connection.caller.to_string(),
        operation_id: identity.map(|it| it.operation_id.clone()),
        request_hash: identity.map(|it| it.hash.clone()).unwrap_or_default(),
        summary: reply.summary.clone(),
        reply: serde_json::to_string(&reply)?,
        undoes,
        made_at: now(),
        is_atomic,
        part_of,
    };
    let session = match (author, &cx.connection.caller) {
        (Author::Session(id), _) => Some(id),
        (Author::Caller, Caller::Session { id, .. }) => Some(id.clone()),
        _ => None,
    };
    let store = cx.store()?;
    let host = cx.connection.engine.session_host();
    let write = || {
        let id = store.write_durably(|tx| {
            // Changes that were already too old at the last clean-up are kept for a session.
            let last = tx.time_of_last_change()?.unwrap_or_default();
            tx.delete_changes_made(last - KEPT_SECONDS..now() - KEPT_SECONDS)?;
            let id = tx.add_change(&change, &steps)?;
            if let Some(session) = session {
                let folder = workspace_of(roots.first_folder()).to_owned();
                let kind = WriteKind::Edit;
                tx.add_write(&Write {
                    session: session.into(),
                    folder,
                    kind,
                    change: Some(id),
                    ..Write::default()
                })?;
            }
            Ok::<_, Error>(id)
        })?;
        match apply_steps(&steps) {
            Ok(()) => reply.change_id = Some(id),
            // The change stays pending, so that the half that was done can be undone.
            Err(error @ EditError::HalfDone { .. }) => return Err(error.into()),
            Err(error) => {
                store.write(|tx| tx.delete_change(id))?;
                return Err(error.into());
            }
        }
        reply.mention(store.write(|tx| {
            for step in &steps {
                match step {
                    Step::Replace { path, .. } => follow_edit(cx, tx, roots, path)?,
                    Step::Move { from, to, .. } => tx.move_paths(from, to)?,
                }
            }
            if let Some(host) = host {
                host.note_touched(cx, tx, &files_of(&steps))?;
            }
            if let Some(on_done) = on_done {
                on_done(tx, id)?;
            }
            Ok(tx.set_change_state(id, ChangeState::Done)?)
        }));
        Ok(())
    };
    match host {
        Some(host) => host.while_writing(cx, &steps, Box::new(write))?,
        None => write()?,
    }
    if let Some(id) = reply.change_id {
        cx.change.get_or_init(|| id);
    }
    Ok(reply)
}

/// A client that has reconnected is another connection, so the request itself is compared. Two
/// clients may well both count their operations from 1.
fn replay_change(cx: &CallContext, identity: &Identity) -> Result<Option<Changed>> {
    let roots = folders(cx.roots()?);
    let earlier = cx.store()?.read(|tx| tx.changes_named(&roots, &identity.operation_id))?;
    let used = |history| Error::OperationIdUsed {
        id: truncate(&identity.operation_id, 80).to_owned(),
        history,
    };
    match earlier.iter().find(|change| change.details.request_hash == identity.hash) {
        Some(same) => match same.state {
            ChangeState::Done => {
                let reply = serde_json::from_str(&same.details.reply)?;
                Ok(Some(Changed { change_id: Some(same.id), replayed: true, ..reply }))
            }
            ChangeState::Undone => Err(used("was applied, and the user has undone it since")),
            ChangeState::Pending => {
                Err(used("was cut off, with its outcome unknown, so read the file"))
            }
        },
        None if earlier.iter().any(|it| it.details.connection == cx.connection.id()) => {
            Err(used("was used for a different edit"))
        }
        None => Ok(None),
    }
}

fn files_of(steps: &[Step]) -> Vec<&Path> {
    let files = steps.iter().flat_map(|step| match step {
        Step::Replace { before, after, .. } if [before, after].contains(&&Content::Folder) => {
            vec![]
        }
        Step::Replace { path, .. } => vec![path.as_path()],
        Step::Move { from, to, .. } => vec![from.as_path(), to],
    });
    files.collect()
}

impl Changed {
    pub fn saying(summary: String) -> Self {
        Self { summary, ..Self::default() }
    }

    /// Once a file has changed, an error would tell the caller that it has not.
    pub fn mention(&mut self, bookkeeping: Result<()>) {
        if let Err(error) = bookkeeping {
            self.warnings
                .push(format!("the change was made, but not all of it was recorded: {error}"));
        }
    }
}

impl fmt::Display for Changed {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.replayed {
            out.write_str(
                "Nothing was written now; the earlier call with this operation_id gave: ",
            )?;
        }
        match self.change_id {
            Some(id) => writeln!(out, "{} (change {id})", self.summary)?,
            None => writeln!(out, "{}", self.summary)?,
        }
        for warning in &self.warnings {
            writeln!(out, "Warning: {warning}")?;
        }
        out.write_str(&self.diff)
    }
}
