//! Puts an item's start and its request on the git remote.

use cairn_host::{
    sessions::questions::ask_and_wait,
    snapshots::{checkout_of, snapshot_ref_name},
};
use cairn_operation::{
    CallContext, Error, Result,
    ids::random_id,
    notes::{counted, some_of},
};
use cairn_repo::{Checkout, RepoPath, locked, truncate};
use cairn_runs::{
    outcome::{Outcome, StepStop},
    remote::{ItemRequest, Start},
};
use cairn_sessions::{Answer, Request};
use cairn_workflows::{RemoteItem, Stop, slug};

use super::{PUBLISHED, RunWorkers, Sent, pause, sent_key};
use crate::protocol::{RELEASE, Ticket};

/// The journal key for the remote that the user has agreed to send this run's work to.
const CONSENT: &str = ":remote:consent";
/// With a remote, the journal key for the files that the run's first start has kept from it.
const FIRST_START: &str = ":remote:held-back";
const MAX_LISTED_FILES: usize = 250;
const MAX_LABEL_BYTES: usize = 24;

impl RunWorkers {
    pub(super) fn prepare_start(
        &self,
        cx: &CallContext,
        item: &RemoteItem,
        earlier_files: &[RepoPath],
    ) -> Outcome<Start> {
        self.require_workers()?;
        let checkout = checkout_of(cx, cx.roots()?)?;
        let head = checkout.resolve("HEAD")?;
        let remote = self.endpoints.remote();
        let published =
            remote.published_ancestor(&head).map_err(|it| self.git_problem("read", it))?;
        let snapshot = checkout.snapshot()?;
        checkout.keep(&snapshot_ref_name(&self.run.id), &[&snapshot.tree])?;
        // A later start adds only what has come back from the workers, which is not private.
        let first_key = format!("{FIRST_START}:{}", self.endpoints.remote_in_words);
        let private: Option<Vec<String>> = self.journal.get(&first_key)?;
        let mut is_hidden = self.endpoints.home().cairnignore_filter();
        let is_private = |path: &RepoPath| {
            private.as_ref().map_or_else(|| is_hidden(path), |it| it.contains(&path.to_string()))
        };
        let exported = checkout.export_files(&snapshot, published.as_deref(), is_private)?;
        let held_back: Vec<String> = exported.held_back.iter().map(ToString::to_string).collect();
        if private.is_none() {
            let mut files = [&exported.changed, earlier_files].concat();
            files.sort();
            files.dedup();
            let left_out = self.endpoints.home().snapshot()?.left_out;
            let behind = [exported.held_back.clone(), left_out].concat();
            if !files.is_empty() || !is_published(cx, &checkout, item)? {
                self.require_consent(cx, &files, &behind)?;
            } else if !behind.is_empty() {
                self.run.warn(staying_behind(&behind));
            }
            self.journal.put(&first_key, &held_back)?;
        }
        let uploaded = remote.upload_large_files(&exported.commit, &exported.changed);
        uploaded.map_err(|it| self.git_problem("push to", it))?;
        Ok(Start { head, snapshot: snapshot.tree, commit: exported.commit, held_back })
    }

    pub(super) fn send_item(
        &self,
        cx: &CallContext,
        id: &str,
        start: &Start,
        request: &ItemRequest,
        earlier: Option<&str>,
    ) -> Outcome<()> {
        let message = self.run.secrets.cleaned(request).map_err(Error::from)?;
        let message = serde_json::to_string(&message).map_err(Error::from)?;
        let snapshots = [start.snapshot.as_str(), earlier.unwrap_or(&start.snapshot)];
        let exported =
            checkout_of(cx, cx.roots()?)?.export_changes(&start.commit, snapshots, &message)?;
        if !exported.changed.is_empty() {
            self.require_consent(cx, &exported.changed, &exported.held_back)?;
        }
        let uploaded =
            self.endpoints.remote().upload_large_files(&exported.commit, &exported.changed);
        uploaded.map_err(|it| self.git_problem("push to", it))?;
        let label = slug(truncate(request.item.label(), MAX_LABEL_BYTES));
        let ticket = Ticket {
            release: RELEASE.to_owned(),
            run: self.name()?,
            item: format!("{label}-{}", random_id(3)?),
            request: exported.commit,
            round: String::new(),
        };
        let pushed =
            self.pushes.submit(ticket.clone(), |all| vec![Some(self.push_all(all)); all.len()]);
        pushed.ok_or("a fault in Cairn stopped it".to_owned())??;
        Ok(self.journal.put(&sent_key(id), &Sent { ticket, start: start.clone() })?)
    }

    /// If this fails, following the item queues it, and deals with the failure.
    pub(super) fn queue_item(&self, id: &str) -> Outcome<()> {
        if let Some(Sent { ticket, .. }) = self.sent(id)?.filter(|_| !self.fleet.has_outage()) {
            let ticket = Ticket { round: self.round.clone(), ..ticket };
            let queued = match self.send_caps(&ticket.run)? {
                Ok(()) => self.wait(self.server.queue_item(&ticket))?,
                failure => failure,
            };
            if let Err(why) = queued {
                self.fleet.note_outage(&self.run, &why);
            }
        }
        Ok(())
    }

    fn push_all(&self, tickets: &[Ticket]) -> Outcome<()> {
        {
            let mut published = locked(&self.published);
            published.items.extend(tickets.iter().map(|it| it.item.clone()));
            self.journal.put_durably(PUBLISHED, &*published)?;
        }
        let refs: Vec<_> = tickets.iter().map(|it| (it.ref_name(), it.request.clone())).collect();
        self.endpoints.remote().push_own(&refs).map_err(|it| self.git_problem("push to", it))
    }

    /// Asks once in a run.
    fn require_consent(
        &self,
        cx: &CallContext,
        files: &[RepoPath],
        behind: &[RepoPath],
    ) -> Outcome<()> {
        let remote = &self.endpoints.remote_in_words;
        let ask = || {
            if self.journal.get::<String>(CONSENT)?.as_ref() != Some(remote) {
                self.ask_for_consent(cx, files, behind)?;
            }
            Ok(self.journal.put(CONSENT, remote)?)
        };
        self.consent.get_or_init(ask).clone()
    }

    fn ask_for_consent(
        &self,
        cx: &CallContext,
        changed: &[RepoPath],
        behind: &[RepoPath],
    ) -> Outcome<()> {
        let mut lines = vec![
            format!("To {}, under refs/cairn/items/", self.endpoints.remote_in_words),
            "The text of the task, the plan or the todos".to_owned(),
        ];
        if !changed.is_empty() {
            lines.push(format!(
                "{} that the remote lacks, or has otherwise:",
                counted(changed.len(), "file")
            ));
        }
        lines.extend(changed.iter().take(MAX_LISTED_FILES).map(|it| format!("  {it}")));
        if changed.len() > MAX_LISTED_FILES {
            lines.push(format!("  and {} more", changed.len() - MAX_LISTED_FILES));
        }
        if !behind.is_empty() {
            lines.push(staying_behind(behind));
        }
        let request = Request::Publish { summary: lines.join("\n") };
        // What was asked before a restart may have changed since.
        self.run.withdraw_questions_but(CONSENT, &request).map_err(Error::from)?;
        match ask_and_wait(cx, CONSENT, &request)? {
            Answer::Refused(_) => {
                let why = "it was not allowed to send unpublished work; a resume asks again";
                Err(Stop::Blocked(why.to_owned()).into())
            }
            _ => Ok(()),
        }
    }

    pub(super) fn git_problem(&self, action: &str, error: cairn_repo::Error) -> StepStop {
        match error {
            cairn_repo::Error::Cancelled => Stop::Cancelled.into(),
            error => {
                let problem =
                    format!("cannot {action} {}: {error}", self.endpoints.remote_in_words);
                pause(format!("{}; put that right", cairn_repo::redact(&problem).0))
            }
        }
    }
}

/// Whether the item is a file that git does not ignore, and which is so among the start's files.
fn is_published(cx: &CallContext, checkout: &Checkout, item: &RemoteItem) -> Result<bool> {
    let path = item.variables.get("item").and_then(|it| it["path"].as_str());
    let native =
        path.map(|it| cx.roots().map(|roots| roots.first_folder().join(it))).transpose()?;
    let Some(path) = native.filter(|it| it.is_file()).and_then(|it| checkout.relative(&it)) else {
        return Ok(false);
    };
    Ok(checkout.ignored_among(&[path])?.is_empty())
}

fn staying_behind(files: &[RepoPath]) -> String {
    format!(
        "What is secret, in .cairnignore or in another repository stays behind: {}",
        some_of(files)
    )
}
