//! Asking the user from inside a session.

use cairn_operation::{CallContext, Error, Result, home::project_top};
use cairn_sessions::{Answer, Request, step_in_words};

use crate::{state::active_session, worktrees::worktree_around};

/// `note` is what the user wants done instead.
pub(crate) fn refusal(note: &str) -> Error {
    let words = if note.is_empty() { "" } else { ", with these words: " };
    Error::Refused(format!("it was not allowed{words}{note}"))
}

pub fn ask_and_wait(cx: &CallContext, tool: &str, request: &Request) -> Result<Answer> {
    if cx.connection.engine.environment.ci_base.is_some() {
        return Ok(Answer::Refused("this runs in CI, where nobody can be asked".to_owned()));
    }
    Ok(active_session(cx)?.run.ask(tool, request, describe_origin(cx)?, cx.cancellation)?)
}

/// The project, the worktree and the step that a question comes from.
fn describe_origin(cx: &CallContext) -> Result<String> {
    let project = project_top(cx, cx.roots()?)?;
    let session = active_session(cx)?.run.session()?;
    let mut parts = vec![project.file_name().unwrap_or(project.as_os_str()).display().to_string()];
    let worktree = worktree_around(cx, cx.roots()?.first_folder())?;
    parts.extend(worktree.map(|it| format!("worktree {}", it.name)));
    let step = cx.connection.engine.step.as_ref().map(|key| step_in_words(key, None));
    parts.extend(step.or(session.bounds.map(|_| session.name)).map(|it| format!("step {it}")));
    Ok(parts.join(", "))
}

/// Asks the user. A refusal is an error.
pub(crate) fn get_approval(cx: &CallContext, tool: &str, request: Request) -> Result<Answer> {
    match ask_and_wait(cx, tool, &request)? {
        Answer::Refused(note) => Err(refusal(&note)),
        answer => Ok(cx.cancellation.check().map(|()| answer)?),
    }
}
