//! Follows the calls that an outside agent makes to its own tools.

use std::{collections::HashMap, sync::Mutex};

use cairn_agents::{Action, ActionKind};
use cairn_operation::{CallContext, logging::log_failure};
use cairn_repo::{locked, real_path};

use super::{
    cause::WriteCause,
    commands::{WatchedCommand, watch_command},
};

pub(crate) struct OutsideCalls {
    /// Covers the whole turn, for what the agent writes without reporting it.
    idle: Option<WatchedCommand>,
    /// The calls that are running, by their numbers.
    running: Mutex<HashMap<usize, WatchedCommand>>,
}

impl OutsideCalls {
    pub(crate) fn new(cx: &CallContext) -> Self {
        Self { idle: watch_command(cx, WriteCause::Idle), running: Mutex::default() }
    }

    /// The call has not run yet, so what changes while the user decides is not its doing.
    pub(crate) fn note_question(&self, number: usize) {
        locked(&self.running).remove(&number);
    }

    /// Unless it `was_allowed` just now, the call may have done its work already.
    pub(crate) fn note_start(
        &self,
        cx: &CallContext,
        number: usize,
        action: &Action,
        was_allowed: bool,
    ) {
        let Some(cause) = cause_of(cx, action, was_allowed) else { return };
        let late = match &cause {
            _ if was_allowed || action.kind == ActionKind::Other => None,
            WriteCause::Command => Some(WriteCause::LateCommand),
            edit => Some(edit.clone()),
        };
        if let Some((idle, late)) = self.idle.as_ref().zip(late) {
            // If there can be no snapshot, the next line says so.
            log_failure("attribute an outside agent's changes", idle.span.claim_late(late));
        }
        let Some(watched) = watch_command(cx, cause) else { return };
        // All that changed until now did so while the agent waited.
        if was_allowed {
            watched.span.forget_unclaimed();
        }
        locked(&self.running).insert(number, watched);
    }

    /// An edit may name its files only when it is done.
    pub(crate) fn note_success(&self, cx: &CallContext, number: usize, action: &Action) {
        if let Some((watched, WriteCause::Edit { mut paths, .. })) =
            locked(&self.running).get(&number).zip(cause_of(cx, action, true))
            && let Some(earlier) = watched.span.set_cause(WriteCause::Command)
        {
            let text = match earlier {
                WriteCause::Edit { paths: earlier, text } => {
                    paths.extend(earlier);
                    text.and(action.edited_text.clone())
                }
                _ => None,
            };
            watched.span.set_cause(WriteCause::Edit { paths, text });
        }
    }

    pub(crate) fn note_end(&self, cx: &CallContext, number: usize) {
        let Some(watched) = locked(&self.running).remove(&number) else { return };
        watched.end(cx);
        // The agent's next command may run before Cairn hears of it.
        if let Some(idle) = &self.idle {
            idle.hide_users_changes();
        }
    }

    pub(crate) fn end(self, cx: &CallContext) {
        let running = std::mem::take(&mut *locked(&self.running));
        for watched in running.into_values().chain(self.idle) {
            watched.end(cx);
        }
    }
}

/// `None` for a tool that writes nothing.
fn cause_of(cx: &CallContext, action: &Action, was_allowed: bool) -> Option<WriteCause> {
    match action.kind {
        ActionKind::Read | ActionKind::Search | ActionKind::ChangeMode => None,
        ActionKind::Edit if !action.paths.is_empty() => {
            let folder = cx.roots().ok()?.first_folder();
            let paths = action.paths.iter().map(|it| folder.join(it));
            // The file may be a link, or be reached through one.
            let paths = paths.flat_map(|it| [real_path(&it), it]).collect();
            Some(WriteCause::Edit {
                paths,
                text: if was_allowed { None } else { action.edited_text.clone() },
            })
        }
        ActionKind::Edit | ActionKind::Command | ActionKind::Other => Some(WriteCause::Command),
    }
}
