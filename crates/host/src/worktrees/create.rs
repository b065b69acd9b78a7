//! Making a worktree, and making it ready for work.

use std::{
    path::{Path, PathBuf},
    sync::Arc,
    time::Duration,
};

use cairn_agents::process::{Ending, ShellLimits};
use cairn_operation::{
    Call, CallContext, Caller, Engine, Error, Result,
    config::{config_here, load_config},
    folders::top_of,
    home::home_of,
    ids::random_id,
    logging::log_failure,
    workspace::in_workspace,
};
use cairn_repo::{Checkout, FileChange, NoProgress, Roots, Snapshot, path_from_bytes};
use cairn_sessions::{CAIRN_SENDER, Event, Run, RunState, now};

use super::{
    NewWorktree, Worktree, removing::discard_worktree, save_worktree, worktree_around, worktree_for,
};
use crate::{
    commands::{
        Script,
        approval::{apply_rules, approve_command},
        run_script,
    },
    sessions::{access::calling_session, active::connection_to},
    state::{active_session, host_sessions, lock_worktrees},
};

const SETUP_TIMEOUT: Duration = Duration::from_secs(30 * 60);
const MAX_NAME_WORDS: usize = 4;
const MAX_WORD_BYTES: usize = 12;

/// Makes a worktree of the working tree around `from`, named after `topic`. If it cannot be made
/// ready, nothing of it is left.
pub(crate) fn create_worktree(
    cx: &CallContext,
    from: &Path,
    topic: &str,
    wanted: NewWorktree,
) -> Result<Worktree> {
    let name = format!("{}-{}", slug(wanted.branch.as_deref().unwrap_or(topic)), random_id(2)?);
    create_named_worktree(cx, from, name, wanted)
}

pub fn create_named_worktree(
    cx: &CallContext,
    from: &Path,
    name: String,
    wanted: NewWorktree,
) -> Result<Worktree> {
    let own = calling_session(cx)?;
    let scopes = wanted.scopes.clone();
    host_sessions(cx)?
        .count_worktree(own.as_ref(), &scopes, || make_worktree(cx, from, name, wanted))
}

pub(super) fn make_worktree(
    cx: &CallContext,
    from: &Path,
    name: String,
    wanted: NewWorktree,
) -> Result<Worktree> {
    let roots = Roots::open(&[from])?;
    let checkout = roots.clone().with_cancellation(cx.cancellation).checkout()?;
    let setup = load_config(cx, &roots)?.file.worktrees.setup;
    let start = match &wanted.base_ref {
        Some(revision) => checkout.resolve(revision)?,
        None => checkout.head_or_empty_commit()?,
    };
    let mut files = checkout.snapshot()?;
    if wanted.base_ref.is_some() {
        files.tree = checkout.as_snapshot(wanted.files.as_ref().unwrap_or(&start))?;
    }
    let mut worktree = Worktree {
        folder: cx.connection.engine.worktrees_folder()?.join(&name),
        branch: wanted.branch.unwrap_or(format!("cairn/{name}")),
        origin: checkout.folder().to_owned(),
        earlier_origins: worktree_around(cx, checkout.folder())?
            .map(|it| it.parent_worktrees())
            .unwrap_or_default(),
        home: home_of(cx, checkout.folder())?,
        shared: checkout.common_ancestor("HEAD", &start),
        created_at: now(),
        is_incomplete: true,
        pull_request: wanted.pull_request,
        is_remote_item: wanted.is_remote_item,
        began_as_users: has_only_users_files(cx, &checkout, &files, wanted.base_ref.is_some())?,
        name,
        start,
        ..Worktree::default()
    };
    if checkout.resolve(&format!("refs/heads/{}", worktree.branch)).is_ok() {
        return Err(Error::Refused(format!(
            "there is a branch {} already; choose a new name, and give that one as the base",
            worktree.branch
        )));
    }
    // Recorded first, so that a crash leaves nothing that `cairn worktrees` does not list.
    save_worktree(cx, &worktree)?;
    match prepare_worktree(cx, &checkout, &files, &mut worktree, from, setup.as_deref()) {
        Ok(()) => Ok(worktree),
        Err(error) => {
            log_failure("remove a half-made worktree", discard_worktree(cx, &worktree));
            Err(error)
        }
    }
}

/// The worktree's branch starts at the user's commit. Their uncommitted work is only in its files.
fn prepare_worktree(
    cx: &CallContext,
    origin: &Checkout,
    files: &Snapshot,
    worktree: &mut Worktree,
    from: &Path,
    setup: Option<&str>,
) -> Result<()> {
    let failed = |cause| Error::Io { action: "give the worktree what git ignores", cause };
    origin
        .keep_in_repository(&format!("{}/start", worktree.snapshot_ref_name()), &worktree.start)?;
    origin.add_worktree(&worktree.folder, &worktree.branch, &worktree.start)?;
    let own = Roots::open(&[&worktree.folder])?.with_cancellation(cx.cancellation).checkout()?;
    let (base, changes) = own.fill(files)?;
    let (untracked, uncommitted): (Vec<_>, Vec<_>) =
        changes.into_iter().partition(FileChange::is_addition);
    origin.keep(&worktree.snapshot_ref_name(), &[&base])?;
    own.keep(&worktree.snapshot_ref_name(), &[])?;
    let mut uncommitted: Vec<String> =
        uncommitted.iter().map(|it| it.path.as_str().to_owned()).collect();
    uncommitted.sort();
    (worktree.base, worktree.uncommitted) = (Some(base), Some(uncommitted));
    let environment = &cx.connection.engine.environment;
    let config_home = environment.variable("XDG_CONFIG_HOME").map(PathBuf::from);
    let config_home =
        config_home.or(environment.variable("HOME").map(|it| Path::new(it).join(".config")));
    let excludes = origin.excludes_file().or(config_home.map(|it| it.join("git/ignore")));
    let untracked: Vec<_> = untracked.into_iter().map(|it| it.path).collect();
    worktree.hide_from_commands(&untracked, excludes).map_err(failed)?;
    let tools = worktree.tool_env();
    tools.copy(&origin.included()?, cx.cancellation).map_err(failed)?;
    // Git knows of no empty folder.
    let place = worktree.place_of(&home_of(cx, from)?);
    std::fs::create_dir_all(&place)
        .map_err(|cause| Error::Io { action: "make the session's folder", cause })?;
    let roots = Roots::open(&[from])?;
    in_workspace(cx, &Roots::open(&[place])?, |workspace| {
        workspace.share_index_of(&roots);
        Ok(())
    })?;
    if let Some(script) = setup {
        run_setup(cx, worktree, script)?;
    }
    let ignored: Vec<PathBuf> =
        files.ignored.iter().map(|it| path_from_bytes(it.as_bytes())).collect();
    let locks = origin.tracked_named(&["poetry.lock"])?;
    let poetry: Vec<PathBuf> =
        locks.iter().filter_map(|it| it.parent()).map(PathBuf::from).collect();
    tools.provide(&ignored, &poetry, &environment.variables, cx.cancellation).map_err(failed)?;
    worktree.note_outputs(&worktree.unexplained_files(&own.snapshot()?))?;
    worktree.is_incomplete = false;
    save_worktree(cx, worktree)
}

/// Whether no agent can have changed what a worktree starts with, so far as Cairn knows.
fn has_only_users_files(
    cx: &CallContext,
    origin: &Checkout,
    files: &Snapshot,
    has_base: bool,
) -> Result<bool> {
    let (top, user) = (origin.folder(), Caller::User.to_string());
    Ok(match worktree_around(cx, top)? {
        _ if has_base => false,
        Some(other) => other.began_as_users && other.base.as_ref() == Some(&files.tree),
        // An MCP client has tools of its own, whose edits Cairn does not see.
        None if !cx.is_user() && calling_session(cx)?.is_none() => false,
        None => !cx.store()?.read(|tx| tx.is_written_by_others(top, &user))?,
    })
}

/// The set-up has no sandbox if the worktree's files are the user's alone, since it is then the
/// user's own code.
fn run_setup(cx: &CallContext, worktree: &Worktree, script: &str) -> Result<()> {
    let is_protected = worktree.began_as_users || config_here(cx)?.mechanism().is_fully_enforced();
    if !is_protected && active_session(cx).is_ok() {
        approve_command(cx, script, true)?;
    } else if !is_protected && !cx.is_user() && !apply_rules(cx, script)? {
        return Err(Error::Refused(format!(
            "there is no full sandbox here, so the set-up command `{script}` needs a rule that allows it; or the user can run `cairn worktrees create`"
        )));
    }
    let (ran, _) = run_script(
        cx,
        Script {
            variables: [("CAIRN_CHECKOUT".into(), worktree.home.to_string_lossy().into_owned())]
                .into(),
            is_outside_sandbox: worktree.began_as_users,
            ..Script::new(script, &worktree.folder, ShellLimits::of(SETUP_TIMEOUT), None)
        },
    )?;
    cx.cancellation.check()?;
    match ran.ending {
        Ending::Exited(0) => Ok(()),
        ending => Err(Error::Refused(format!(
            "the worktree's set-up command `{script}` {ending}:\n{}",
            ran.output.trim_end()
        ))),
    }
}

/// A session whose worktree has been removed goes on in a new one in the same place, so that it
/// still does not touch the user's checkout. A run cannot, since its steps' work would be missing.
pub(crate) fn renew_worktree(engine: &Arc<Engine>, run: &Run) -> Result<()> {
    let session = run.session()?;
    if session.has_run(RunState::Open) || top_of(&session.home).is_none() {
        return Ok(());
    }
    let (Some(name), Ok(home)) = (session.worktree, Roots::open(&[&session.home])) else {
        return Ok(());
    };
    let connection = connection_to(engine, &run.id, run.role, home, true);
    let cx =
        Call { connection: &connection, progress: &NoProgress, cancellation: &run.cancellation }
            .trusted_context();
    let _lock = lock_worktrees(&cx)?;
    match worktree_for(&cx, &session.home, &name) {
        Ok(known) if known.folder.exists() => return Ok(()),
        Ok(gone) => drop(discard_worktree(&cx, &gone)?),
        Err(_) => {}
    }
    let is_taken = cx.roots()?.checkout()?.is_branch(&format!("cairn/{name}"));
    let branch = if is_taken { Some(format!("cairn/{name}-{}", random_id(2)?)) } else { None };
    create_named_worktree(
        &cx,
        &session.home,
        name,
        NewWorktree { branch, ..NewWorktree::default() },
    )?;
    let text = "Your worktree was removed, and has been made anew from the user's files as they are now. Read a file again before you rely on it.";
    run.record(Event::message(CAIRN_SENDER, text));
    Ok(())
}

pub fn slug(text: &str) -> String {
    let words = text.split(|c: char| !c.is_ascii_alphanumeric()).filter(|it| !it.is_empty());
    let words: Vec<&str> =
        words.take(MAX_NAME_WORDS).map(|it| cairn_repo::truncate(it, MAX_WORD_BYTES)).collect();
    if words.is_empty() { "work".to_owned() } else { words.join("-").to_lowercase() }
}
