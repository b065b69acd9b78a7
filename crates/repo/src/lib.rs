//! A folder of source code, as git and an editor see it. Internal to Cairn: no public API.
//!
//! A [`Root`] is the folder that Cairn works in, and a [`RepoPath`] names something inside it.
//! [`Root::list`] gives the files, [`Root::locate`] turns what a user typed into some of them, and
//! [`Root::read`] gives one as a [`SourceFile`]: decoded, with LF line ends and without its secrets.
//! Whatever is left out on the way becomes a [`Skipped`], which says why.

mod batches;
mod classify;
mod error;
mod git;
mod lines;
mod listing;
mod locate;
mod path;
mod platform;
mod progress;
mod root;
mod search;
mod secrets;
mod skip;
mod source;
mod text;

pub use batches::batches;
pub use classify::reason_from_name;
pub use error::{Error, Result};
pub use git::diff::{Diff, Patch};
pub use lines::{LineRange, Lines};
pub use listing::Listing;
pub use locate::{Located, Target};
pub use path::RepoPath;
pub use progress::{NoProgress, Progress};
pub use root::{Root, Stamp};
pub use search::{FileMatches, MatchedLine, Search, SearchOptions};
pub use secrets::redact;
pub use skip::{Reason, Skipped, Warning};
pub use source::{Access, SourceFile};
pub use text::{decode_text, escape_controls, truncate};
