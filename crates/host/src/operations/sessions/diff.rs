//! A session's own changes, as a unified diff.

use std::{fmt::Write, time::Duration};

use cairn_operation::{Authority, CallContext, Operation, Result};
use cairn_repo::{Content, FileEdit, RepoPath};
use cairn_sessions::Session;
use cairn_store::WriteKind;
use serde::{Deserialize, Serialize};
use similar::TextDiff;

use crate::sessions::{access::find_session, write_history::history_of_session};

/// After this, a diff is still right but may be longer than it need be.
const DIFF_TIME: Duration = Duration::from_millis(500);

/// Shows what a session and those below it have changed, and that has not been undone.
#[derive(Serialize, Deserialize)]
pub struct DiffSession {
    pub id: String,
    pub part: DiffPart,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub enum DiffPart {
    Whole,
    LastTurn,
    /// The `writes` of a call's result.
    Call([i64; 2]),
}

#[derive(Default, Serialize, Deserialize)]
pub struct SessionDiff {
    pub diff: String,
    pub files: Vec<String>,
    /// The files that changed while one of its commands ran, so that the change may be the user's.
    pub uncertain: Vec<String>,
}

impl Operation for DiffSession {
    const NAME: &'static str = "sessions diff";
    const AUTHORITY: Authority = Authority::User;
    type Reply = SessionDiff;

    fn run(self, cx: &CallContext) -> Result<SessionDiff> {
        let session = find_session(cx, &self.id)?;
        let mut writes = cx.store()?.read(|tx| tx.standing_writes(&session.lineage()))?;
        let is_own = |it: &cairn_store::Write| it.session == *session.id;
        match self.part {
            DiffPart::Whole => {}
            DiffPart::LastTurn => {
                let start = writes.iter().rposition(|it| it.kind == WriteKind::Start && is_own(it));
                writes.drain(..start.unwrap_or(0));
            }
            DiffPart::Call([first, last]) => {
                writes.retain(|it| is_own(it) && (first..=last).contains(&it.id))
            }
        }
        let history = history_of_session(cx, &session, &writes)?;
        let mut shown = SessionDiff { uncertain: history.uncertain()?, ..SessionDiff::default() };
        for (name, [before, after]) in history.net_changes()? {
            cx.cancellation.check()?;
            if git_mode(&before).or(git_mode(&after)).is_some() {
                shown.diff += &patch(&name, &before, &after);
                shown.files.push(name);
            }
        }
        Ok(shown)
    }
}

/// The session's whole change, and the files in which that may be the user's.
pub fn edits_of_session(
    cx: &CallContext,
    session: &Session,
) -> Result<(Vec<FileEdit>, Vec<String>)> {
    let writes = cx.store()?.read(|tx| tx.standing_writes(&session.lineage()))?;
    let history = history_of_session(cx, session, &writes)?;
    let files = history
        .net_changes()?
        .into_iter()
        .filter(|it| it.1.iter().any(|it| git_mode(it).is_some()));
    let edits = files.map(|(name, sides)| (RepoPath::from_bytes(name.as_bytes()), sides));
    Ok((edits.collect(), history.uncertain()?))
}

fn git_mode(content: &Content) -> Option<&'static str> {
    match content {
        Content::File { .. } => Some(if content.is_executable() { "100755" } else { "100644" }),
        Content::Link(_) => Some("120000"),
        Content::Absent | Content::Folder => None,
    }
}

/// One file's part of a diff, in the form that `git apply` reads.
fn patch(name: &str, before: &Content, after: &Content) -> String {
    let [a, b] = ["a", "b"].map(|side| quoted(&format!("{side}/{name}")));
    let mut patch = format!("diff --git {a} {b}\n");
    let [old_mode, new_mode] = [before, after].map(git_mode);
    let _ = match (old_mode, new_mode) {
        (None, Some(mode)) => writeln!(patch, "new file mode {mode}"),
        (Some(mode), None) => writeln!(patch, "deleted file mode {mode}"),
        (Some(old), Some(new)) if old != new => writeln!(patch, "old mode {old}\nnew mode {new}"),
        _ => Ok(()),
    };
    let [old_name, new_name] =
        [old_mode.map(|_| &*a), new_mode.map(|_| &*b)].map(|it| it.unwrap_or("/dev/null"));
    let [old, new] = [before, after].map(|content| match content {
        Content::Link(target) => target.to_string_lossy().into_owned(),
        file => file.text(),
    });
    if old.contains('\0') || new.contains('\0') {
        let _ = writeln!(patch, "Binary files {old_name} and {new_name} differ");
    } else {
        let diff = TextDiff::configure().timeout(DIFF_TIME).diff_lines(&old, &new);
        let _ = write!(patch, "{}", diff.unified_diff().header(old_name, new_name));
    }
    patch
}

fn quoted(name: &str) -> String {
    if !name.contains(['"', '\\', '\n', '\t']) {
        return name.to_owned();
    }
    let escaped = name.replace('\\', r"\\").replace('"', "\\\"");
    format!("\"{}\"", escaped.replace('\n', r"\n").replace('\t', r"\t"))
}
