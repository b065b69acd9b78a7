//! Folders of source code, as git and an editor see them. Internal to Cairn: no public API.
//!
//! [`Roots`] are the folders that Cairn works in, and a [`RepoPath`] names something inside them.
//! [`Roots::list`] gives the files, [`Roots::locate`] turns what a user typed into some of them, and
//! [`Roots::read`] gives one as a [`SourceFile`]: decoded, with LF line ends and without its secrets.
//! Whatever is left out on the way becomes a [`Skipped`], which says why.
//!
//! A [`Tracker`] lets roots answer from what they found before, as long as that is still right.
//!
//! A change starts as a [`Draft`] or a plan, and becomes [`Step`]s that can be recorded, carried
//! out and inverted. A [`Rewrite`] undoes steps while keeping later work. A [`Repository`] is a
//! read-only view of one root through git. A [`Checkout`] is a whole working tree, which can have
//! snapshots and linked worktrees.

mod batches;
mod cancellation;
mod checkout;
mod current_folder;
mod edit;
mod error;
mod git;
mod grams;
mod ignore_rules;
mod lines;
mod list;
mod listing;
mod locate;
mod locking;
mod lookalikes;
mod other_tools;
mod path;
mod platform;
mod progress;
mod remote;
mod root;
mod roots;
mod search;
mod secrets;
mod skip;
mod snapshot;
mod source;
mod stamp;
mod temporary;
mod text;
mod tracking;
mod unified_diff;

pub use batches::batches;
pub use cancellation::Cancellation;
pub use checkout::{
    AsUser, Checkout, Exported, FileChange, FileEdit, Merged, PlannedCommit, Remote, Rewritten,
    UncommittedWork, disk_usage, fields, ignore_pattern, remove_folder,
};
pub use edit::{
    Content, Draft, EditError, MergedContent, OnConflict, Replaced, Rewrite, Step, apply_steps,
    merge_contents, remove_staged, replace_file, replace_file_with,
};
pub use error::{Error, Result};
#[cfg(fuzzing)]
pub use git::fuzzing::answer_for_git;
pub use git::{
    BlamedLines, ChangedLines, ChangedPath, Commit, CommitChanges, Diff, Patch, Repository, Status,
    StatusEntry, common_git_folder, git_folder,
};
pub use lines::{LineRange, Lines};
pub use listing::{Listing, Stamps};
pub use locate::{Located, Locator, Target};
pub use locking::{FileLock, locked};
pub use lookalikes::plain_form;
pub use path::RepoPath;
pub use platform::{end_git_with_this_process, folder_identity, make_link, path_from_bytes};
pub use progress::{NoProgress, Progress};
pub use remote::{Fetched, RemoteAddress, is_fetched};
pub use roots::{Roots, real_path, rebase_path};
pub use search::{FileMatches, MatchedLine, Search, SearchOptions};
pub use secrets::{MARKER as REDACTION_MARKER, redact, redact_file};
pub use skip::{SkipReason, Skipped, Warning};
pub use snapshot::Snapshot;
pub use source::{
    Access, SourceFile, Version,
    classify::{is_secret_file, may_hold_credentials, reason_from_name},
    decode::decode_text,
};
pub use stamp::Stamp;
pub use temporary::TemporaryFolder;
pub use text::{escape_controls, hex, is_unsafe_to_show, truncate};
pub use tracking::{Survey, SurveyCache, Tracker};
pub use unified_diff::{DiffFile, DiffLine, DiffLineKind, parse_diff};
