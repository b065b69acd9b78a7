//! What is stored about a run when it starts, so that it cannot change under the run.

use std::collections::BTreeMap;

use cairn_host::state::active_session;
use cairn_operation::{
    CallContext, Result,
    config::{checks::Checks, checks_of, load_config},
    run_journal::RunJournal,
};
use cairn_sessions::{RUN_RECORD, Session};
use cairn_workflows::Inputs;
use serde::{Deserialize, Serialize};

use crate::remote::ItemRequest;

/// The record is stored, so its serialised form must stay readable.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct RunRecord {
    /// The text of the workflow and of each that it runs, by name.
    pub(crate) sources: BTreeMap<String, String>,
    pub(crate) inputs: Inputs,
    /// An agent that edits the project's config ends the trust in it, but must not end its checks.
    #[serde(flatten)]
    pub(crate) checks: Checks,
    /// Whether the project had a trusted config. Deleting it must not end the checks either.
    #[serde(default = "yes")]
    pub(crate) has_project_config: bool,
    /// The user started the run. For anyone else, even trusted commands need an approval.
    pub(crate) is_users: bool,
    /// The values of the options that were given, as opposed to their defaults.
    pub(crate) typed: Vec<String>,
    pub(crate) warnings: Vec<String>,
    /// On a worker, the one item that the run is for.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) item: Option<ServedItem>,
}

/// The part of a run's record that makes it the run of one item.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct ServedItem {
    pub(crate) request: ItemRequest,
    /// The snapshot that its worktree began with.
    pub(crate) base: String,
    /// The commits before and after the work of an earlier attempt.
    pub(crate) earlier: [String; 2],
}

/// A record of an earlier release lacks the field, and keeps its checks.
fn yes() -> bool {
    true
}

pub fn journal_of_run(cx: &CallContext) -> Result<RunJournal> {
    journal_of(cx, &active_session(cx)?.run.session()?)
}

/// The journal of the session's latest run.
pub fn journal_of(cx: &CallContext, session: &Session) -> Result<RunJournal> {
    let run = session.workflow.as_ref().map(|it| it.id.clone()).unwrap_or_default();
    Ok(RunJournal::new(cx.connection.engine.store()?.clone(), session.id.clone(), run))
}

/// The checks of the calling run, with any that the config has gained meanwhile.
pub fn checks_of_run(cx: &CallContext) -> Result<Checks> {
    let mut all = journal_of_run(cx)?.get::<RunRecord>(RUN_RECORD)?.unwrap_or_default().checks;
    all.checks.extend(load_config(cx, cx.roots()?)?.file.checks);
    Ok(all)
}

impl RunRecord {
    /// Takes the config's present checks. Returns a warning if an edit is waiting to be trusted.
    pub(crate) fn refresh_checks(&mut self, cx: &CallContext) -> Result<Option<String>> {
        let config = load_config(cx, cx.roots()?)?;
        match &config.project {
            // The edit may be an agent's, which must not end its own checks.
            Some(project) if !project.trusted && self.has_project_config => {
                return Ok(Some(format!(
                    "{} has been edited, and the edit is waiting for `cairn trust`; until then this run keeps the checks that it had",
                    project.path.display()
                )));
            }
            None if self.has_project_config => {}
            project => {
                let trusted = project.as_ref().filter(|it| it.trusted);
                let is_outdated = |warning: &String| {
                    trusted.is_some_and(|it| warning.starts_with(&*it.path.to_string_lossy()))
                };
                self.warnings.retain(|it| !is_outdated(it));
                self.has_project_config = trusted.is_some();
                self.checks = checks_of(cx, &config)?;
            }
        }
        Ok(None)
    }
}
