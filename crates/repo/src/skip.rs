use std::fmt;

use serde::{Deserialize, Serialize};

use crate::RepoPath;

/// Something that was left out, and why.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Skipped {
    pub path: RepoPath,
    pub reason: SkipReason,
    /// More about the reason, or how to get the file after all.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub detail: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum SkipReason {
    Binary,
    Generated,
    Minified,
    Lockfile,
    Secret,
    TooLarge,
    Unreadable,
    Symlink,
    SpecialFile,
    Submodule,
    Deleted,
    Sparse,
    Cairnignore,
    Unsupported,
    OverBudget,
    OverLimit,
}

/// Something to know about a result that was delivered.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Warning {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub path: Option<RepoPath>,
    pub message: String,
}

impl Skipped {
    pub fn new(path: &RepoPath, reason: SkipReason) -> Self {
        let detail = reason.is_included_when_named().then(|| "name the file to get it".to_owned());
        Self { path: path.clone(), reason, detail }
    }

    pub fn because(path: &RepoPath, reason: SkipReason, detail: impl fmt::Display) -> Self {
        Self { path: path.clone(), reason, detail: Some(detail.to_string()) }
    }
}

impl SkipReason {
    /// Whether the file is only noise, so that a user who names it gets it.
    pub fn is_included_when_named(self) -> bool {
        matches!(self, Self::Generated | Self::Minified | Self::Lockfile | Self::Cairnignore)
    }
}

impl Warning {
    pub fn general(message: impl Into<String>) -> Self {
        Self { path: None, message: message.into() }
    }

    pub fn about(path: &RepoPath, message: impl Into<String>) -> Self {
        Self { path: Some(path.clone()), message: message.into() }
    }
}

impl fmt::Display for SkipReason {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(match self {
            Self::Binary => "binary",
            Self::Generated => "generated",
            Self::Minified => "minified",
            Self::Lockfile => "lock file",
            Self::Secret => "secret",
            Self::TooLarge => "too large",
            Self::Unreadable => "unreadable",
            Self::Symlink => "link",
            Self::SpecialFile => "special file",
            Self::Submodule => "submodule",
            Self::Deleted => "deleted",
            Self::Sparse => "outside the sparse checkout",
            Self::Cairnignore => "in .cairnignore",
            Self::Unsupported => "no code map",
            Self::OverBudget => "over the budget",
            Self::OverLimit => "over the size limit",
        })
    }
}

impl fmt::Display for Skipped {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}: {}", self.path, self.reason)?;
        if let Some(detail) = &self.detail {
            write!(formatter, " ({detail})")?;
        }
        Ok(())
    }
}

impl fmt::Display for Warning {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(path) = &self.path {
            write!(formatter, "{path}: ")?;
        }
        formatter.write_str(&self.message)
    }
}
