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
use cairn_repo::{Checkout, Exported, RepoPath, locked, truncate};
use cairn_runs::remote::{ItemRequest, Outcome, Start, StepStop};
use cairn_sessions::{Answer, Request};
use cairn_workflows::{RemoteItem, Stop, slug};

use super::{PUBLISHED, RunWorkers, Sent, pause, sent_key};
use crate::protocol::{RELEASE, Ticket};

/// The journal key for the remote that the user has agreed to send this run's work to.
const CONSENT: &str = ":remote:consent";
/// The journal key for the remote that the run has sent its first start to.
const HAS_STARTED: &str = ":remote:started";
const MAX_LISTED_FILES: usize = 40;
const MAX_LABEL_BYTES: usize = 24;

impl RunWorkers {
    pub(super) fn prepare_start(&self, cx: &CallContext, item: &RemoteItem) -> Outcome<Start> {
        self.require_workers()?;
        let checkout = checkout_of(cx, cx.roots()?)?;
        let head = checkout.resolve("HEAD")?;
        let remote = self.endpoints.remote();
        let published =
            remote.published_ancestor(&head).map_err(|it| self.git_problem("read", it))?;
        let snapshot = checkout.snapshot()?;
        checkout.keep(&snapshot_ref_name(&self.run.id), &[&snapshot.tree])?;
        let exported = checkout.export_files(&snapshot, published.as_deref())?;
        // A later start adds only what has come back from the workers.
        if self.journal.get::<String>(HAS_STARTED)?.as_ref()
            != Some(&self.endpoints.remote_in_words)
        {
            if !exported.changed.is_empty() || !is_published(cx, &checkout, item)? {
                self.require_consent(cx, &exported)?;
            } else if !exported.held_back.is_empty() {
                self.run.warn(staying_behind(&exported.held_back));
            }
            self.journal.put(HAS_STARTED, &self.endpoints.remote_in_words)?;
        }
        let uploaded = remote.upload_large_files(&exported.commit, &exported.changed);
        uploaded.map_err(|it| self.git_problem("push to", it))?;
        let held_back = exported.held_back.iter().map(ToString::to_string).collect();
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
            self.require_consent(cx, &exported)?;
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
            self.pushes.submit(ticket.clone(), || {}, |all| vec![self.push_all(&all); all.len()]);
        pushed.ok_or("a fault in Cairn stopped it".to_owned())??;
        Ok(self.journal.put(&sent_key(id), &Sent { ticket, start: start.clone() })?)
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
    fn require_consent(&self, cx: &CallContext, exported: &Exported) -> Outcome<()> {
        let remote = &self.endpoints.remote_in_words;
        let ask = || {
            if self.journal.get::<String>(CONSENT)?.as_ref() != Some(remote) {
                self.ask_for_consent(cx, exported)?;
            }
            Ok(self.journal.put(CONSENT, remote)?)
        };
        self.consent.get_or_init(ask).clone()
    }

    fn ask_for_consent(&self, cx: &CallContext, exported: &Exported) -> Outcome<()> {
        let Exported { changed, held_back, .. } = exported;
        let mut lines =
            vec![format!("To {}, under refs/cairn/items/", self.endpoints.remote_in_words)];
        if !changed.is_empty() {
            lines.push(format!("Not as on the remote: {}", counted(changed.len(), "file")));
        }
        lines.extend(changed.iter().take(MAX_LISTED_FILES).map(|it| format!("  {it}")));
        if changed.len() > MAX_LISTED_FILES {
            lines.push(format!("  and {} more", changed.len() - MAX_LISTED_FILES));
        }
        if !held_back.is_empty() {
            lines.push(staying_behind(held_back));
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
    format!("Secret files stay behind: {}", some_of(files))
}
