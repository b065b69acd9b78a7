//! Puts an item's result on the git remote. Of all attempts at an item, only one can.

use cairn_host::worktrees::{Worktree, reload_worktree, save_worktree, tools::ignored_work};
use cairn_operation::{CallContext, Error, Result, notes::some_of};
use cairn_repo::RepoPath;
use cairn_runs::serving::{ItemNotes, notes_of_item};
use cairn_sessions::Session;
use cairn_workflows::{failure, is_failure};
use serde_json::Value;

use crate::{
    endpoints::Endpoints,
    protocol::{Heartbeat, ItemReport, Ticket},
};

pub(super) fn report_on(
    cx: &CallContext,
    session: &Session,
    progress: Heartbeat,
    result: Option<Value>,
) -> Result<ItemReport> {
    let ItemNotes { has_earlier_work, check_outputs } = notes_of_item(cx, session)?;
    let mut warnings = session.warnings.clone();
    warnings.dedup();
    Ok(ItemReport { progress, result, has_earlier_work, check_outputs, warnings })
}

/// Returns the item's result, which is that of another attempt if that was first.
pub(super) fn deliver(
    endpoints: &Endpoints,
    ticket: &Ticket,
    work: Option<(&CallContext, &Worktree)>,
    mut report: ItemReport,
) -> Result<String> {
    let home = endpoints.home();
    let start = home.resolve(&format!("{}^", ticket.request))?;
    let mut files = start.clone();
    if let Some((cx, worktree)) = work {
        let checkout = worktree.open()?;
        let (first, last) = (worktree.first_snapshot(&checkout)?, checkout.snapshot()?);
        let exported = checkout.export_changes(&start, [&first, &last.tree], "Work")?;
        endpoints.remote().upload_large_files(&exported.commit, &exported.changed)?;
        let ignored = ignored_work(cx, worktree, &checkout, &last)?;
        let stranded = [exported.held_back, last.left_out].concat();
        note_what_stays(cx, worktree, &stranded, &ignored, &mut report)?;
        files = exported.commit;
    }
    let result = home.commit_like(&files, &start, &serde_json::to_string(&report)?)?;
    // If the push fails, the next attempt on this machine need not do the item again.
    home.keep_in_repository(&format!("{}/{}", unsent_group(ticket), ticket.request), &result)?;
    push_result(endpoints, ticket, result)
}

/// Keeps the worktree if it has work that no commit can take. The item fails with `stranded` work,
/// as a local one does. Whether it needs `ignored` files is for the run's checks to show.
fn note_what_stays(
    cx: &CallContext,
    worktree: &Worktree,
    stranded: &[RepoPath],
    ignored: &[RepoPath],
    report: &mut ItemReport,
) -> Result<()> {
    if stranded.is_empty() && ignored.is_empty() {
        return Ok(());
    }
    save_worktree(cx, &Worktree { is_remote_item: false, ..reload_worktree(cx, worktree)? })?;
    let place = format!("stays in the worktree {} on {}", worktree.name, report.progress.worker);
    if !ignored.is_empty() {
        report.warnings.push(format!("git ignores {}, so that {place}", some_of(ignored)));
    }
    if !stranded.is_empty() {
        let why = format!(
            "its work on {} is secret, too large or another repository, so that {place}; do it in place",
            some_of(stranded)
        );
        match report.result.as_mut().filter(|it| !is_failure(it)).and_then(Value::as_object_mut) {
            Some(results) => results.extend(failure(why).as_object().cloned().unwrap_or_default()),
            None => report.warnings.push(why),
        }
    }
    Ok(())
}

/// Pushes a result that an earlier attempt on this machine has made and could not push.
pub(super) fn deliver_unsent(endpoints: &Endpoints, ticket: &Ticket) -> Result<Option<String>> {
    let name = format!("refs/cairn/{}/{}", unsent_group(ticket), ticket.request);
    endpoints.home().resolve(&name).ok().map(|it| push_result(endpoints, ticket, it)).transpose()
}

/// The ref moves only from the request, so a late attempt replaces no result and brings back no
/// ref that the run has deleted.
fn push_result(endpoints: &Endpoints, ticket: &Ticket, result: String) -> Result<String> {
    let pushed = endpoints.remote().replace_own(&ticket.ref_name(), [&ticket.request, &result]);
    let winner = match pushed {
        Ok(()) => Some(result),
        Err(error) => match fetch_tip(endpoints, ticket)? {
            Some(tip) if tip == ticket.request => {
                let remote = &endpoints.remote_in_words;
                return Err(Error::Refused(format!(
                    "it cannot push its result to {remote}: {error}"
                )));
            }
            other => other,
        },
    };
    endpoints.home().release(&[unsent_group(ticket)])?;
    winner.ok_or(Error::Refused("the run no longer wants the item".into()))
}

/// Where the item's ref is on the git remote. `None` if there is no such ref.
pub(super) fn fetch_tip(endpoints: &Endpoints, ticket: &Ticket) -> Result<Option<String>> {
    let (home, group) = (endpoints.home(), format!("fetched/{}/{}", ticket.run, ticket.item));
    // A pattern that matches nothing is no error, unlike a name.
    endpoints.remote().fetch_own(&format!("{}*", ticket.ref_name()), &format!("{group}/tip*"))?;
    let tip = home.resolve(&format!("refs/cairn/{group}/tip")).ok();
    home.release(&[group])?;
    Ok(tip)
}

fn unsent_group(ticket: &Ticket) -> String {
    format!("unsent/{}/{}", ticket.run, ticket.item)
}
