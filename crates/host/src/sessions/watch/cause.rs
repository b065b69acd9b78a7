//! Attributes a file's change to whatever was running when it was made.

use std::{collections::HashSet, path::PathBuf, time::Duration};

use cairn_operation::Result;
use cairn_repo::{Checkout, Content, FileChange};
use cairn_sessions::Role;
use cairn_store::WriteKind;

/// How long after the start of a call an outside agent may report it.
pub(super) const REPORTING_DELAY: Duration = Duration::from_secs(1);

#[derive(Clone)]
pub enum WriteCause {
    Command,
    /// A command whose sandbox lets it change a file's permissions at most.
    ReadOnlyCommand,
    Check,
    /// An outside agent's own tool, on the files that it names.
    Edit {
        paths: Vec<PathBuf>,
        /// If the agent did not ask first, the text that it says it replaced and wrote.
        text: Option<String>,
    },
    /// An outside agent is between calls.
    Idle,
    /// An outside agent did not ask, so its command may have begun before Cairn heard of it.
    LateCommand,
}

impl WriteCause {
    pub(super) fn may_write(&self) -> bool {
        !matches!(self, Self::ReadOnlyCommand | Self::Idle)
    }

    pub(super) fn may_have_made(&self, change: &FileChange, checkout: &Checkout) -> bool {
        let path = checkout.native(&change.path);
        match self {
            Self::Command | Self::Check | Self::Idle => true,
            Self::ReadOnlyCommand => change.objects()[0] == change.objects()[1],
            Self::Edit { paths, .. } => paths.iter().any(|it| path.starts_with(it)),
            Self::LateCommand => {
                let time = path.symlink_metadata().and_then(|it| it.modified());
                time.ok().and_then(|it| it.elapsed().ok()).is_none_or(|age| age < REPORTING_DELAY)
            }
        }
    }

    /// `None` if undo has nothing to do with the change. `is_alone` means a worktree in which no
    /// other session's command ran.
    pub(super) fn kind_of(
        &self,
        change: &FileChange,
        checkout: &Checkout,
        is_alone: bool,
        role: Role,
    ) -> Result<Option<WriteKind>> {
        Ok(match self {
            // A check's change is taken back as soon as the check ends.
            Self::Check if is_alone => None,
            Self::Check => Some(WriteKind::Check),
            Self::Edit { text: Some(text), .. } if !explains(text, change, checkout)? => {
                Some(WriteKind::Uncertain)
            }
            Self::Edit { .. } => Some(WriteKind::Edit),
            Self::Idle if !is_alone => None,
            // In a restricted role, the change counts as the agent's and fails the turn.
            Self::Idle if !role.is_restricted() => Some(WriteKind::Uncertain),
            _ if is_alone => Some(WriteKind::Own),
            _ => Some(WriteKind::Uncertain),
        })
    }
}

/// Whether each added or removed line contains a line of `text`. If not, someone else has edited
/// the same file.
fn explains(text: &str, change: &FileChange, checkout: &Checkout) -> Result<bool> {
    let contents = checkout.contents(std::slice::from_ref(change))?.concat();
    let texts: Vec<String> = contents.iter().map(Content::text).collect();
    let lines = |text: &'_ str| -> HashSet<String> {
        text.lines().map(str::trim).filter(|it| !it.is_empty()).map(str::to_owned).collect()
    };
    let (reported, before, after) = (lines(text), lines(&texts[0]), lines(&texts[1]));
    let is_reported =
        |line: &String| reported.contains(line) || reported.iter().any(|it| line.contains(it));
    Ok(before.symmetric_difference(&after).all(is_reported))
}
