//! Works out the status of one worktree.

use cairn_operation::{
    CallContext, Result,
    notes::{counted, some_of},
};
use cairn_repo::disk_usage;

use super::reply::WorktreeStatus;
use crate::{
    state::host_sessions,
    worktrees::{
        Worktree,
        history::unfinished_merge,
        preview::{Preview, preview_merge},
    },
};
use cairn_sessions::SessionId;

pub(super) fn describe(cx: &CallContext, worktree: &Worktree) -> Result<WorktreeStatus> {
    let Worktree { name, folder, branch, requested_by, released_by, created_at, .. } = worktree;
    // A release waits until its session is idle, and may be called off.
    let is_in_use = host_sessions(cx)?.in_worktree(name)?.iter().any(|it| it.parent_id.is_none());
    let released_by = if is_in_use { None } else { released_by.clone() };
    let (bytes, preview) = (disk_usage(folder), preview_merge(cx, worktree, None));
    let conflicts = unfinished_merge(cx, worktree)?.map(|(_, paths)| paths).unwrap_or_default();
    let running: Vec<SessionId> = host_sessions(cx)?
        .runs()
        .iter()
        .filter(|it| it.folder.starts_with(folder))
        .map(|it| it.id.clone())
        .collect();
    let state = match &preview {
        _ if worktree.is_incomplete => {
            "not finished, or cut off while it was made or removed".to_owned()
        }
        _ if !folder.exists() => "its folder is gone".to_owned(),
        _ if !conflicts.is_empty() => format!("its merge has conflicts in {}", some_of(&conflicts)),
        Ok(preview) if preview.files.is_empty() && !preview.left_out.is_empty() => {
            format!("work that cannot be merged, in {}", some_of(&preview.left_out))
        }
        Ok(preview) if preview.files.is_empty() => "nothing to merge".to_owned(),
        Ok(preview) => format!("{} to merge", counted(preview.files.len(), "file")),
        Err(error) => error.to_string(),
    };
    Ok(WorktreeStatus {
        released_by,
        name: name.clone(),
        path: folder.clone(),
        branch: branch.clone(),
        bytes,
        created_at: *created_at,
        state,
        unmerged: preview.as_ref().map(Preview::unmerged).unwrap_or_default(),
        unmerged_files: preview.ok().map(|it| it.files.len()),
        conflicts,
        running_sessions: running,
        requested_by: requested_by.clone(),
    })
}
