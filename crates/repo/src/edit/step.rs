use std::{
    fs,
    io::{self, ErrorKind, Write},
    path::{Path, PathBuf},
};

use super::{EditError, error::failed, write};
use crate::{Version, platform, roots::real_path};

/// The largest file whose content is kept so that it can be restored.
const MAX_KEPT_BYTES: u64 = 256 << 20;

/// What is at a path.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Content {
    Absent,
    /// A file that exists keeps its mode, unless a step changes whether it can be run.
    File {
        bytes: Vec<u8>,
        mode: Option<u32>,
    },
    Link(PathBuf),
    Folder,
}

/// One reversible change. Its paths are absolute, with no link among their folders.
#[derive(Clone, Debug)]
pub enum Step {
    Replace {
        path: PathBuf,
        before: Content,
        after: Content,
    },
    /// `version` is set only if a file is moved.
    Move {
        from: PathBuf,
        to: PathBuf,
        version: Option<Version>,
    },
}

/// Runs all of `steps`. If one fails, those that ran are undone.
pub fn apply_steps(steps: &[Step]) -> Result<(), EditError> {
    for (done, step) in steps.iter().enumerate() {
        if let Err(cause) = step.run() {
            for step in steps[..done].iter().rev() {
                if let Err(rollback) = step.inverse().run() {
                    return Err(EditError::HalfDone {
                        cause: cause.into(),
                        rollback: rollback.into(),
                    });
                }
            }
            return Err(cause);
        }
    }
    Ok(())
}

impl Content {
    pub fn at(path: &Path) -> Result<Self, EditError> {
        let metadata = match fs::symlink_metadata(path) {
            Err(error)
                if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) =>
            {
                return Ok(Self::Absent);
            }
            other => other.map_err(failed(path))?,
        };
        if metadata.is_symlink() {
            fs::read_link(path).map(Self::Link).map_err(failed(path))
        } else if metadata.is_dir() {
            Ok(Self::Folder)
        } else if !metadata.is_file() {
            Err(failed(path)(io::Error::other("it is a FIFO, a socket or a device")))
        } else if metadata.len() > MAX_KEPT_BYTES {
            Err(EditError::TooLarge { path: path.to_owned(), limit: MAX_KEPT_BYTES })
        } else {
            let bytes = fs::read(path).map_err(failed(path))?;
            Ok(Self::File { bytes, mode: platform::mode(&metadata) })
        }
    }

    /// Reads `path` as git sees it: a folder counts as absent, and so does anything behind a link
    /// to a folder.
    pub fn file_at(path: &Path) -> Result<Self, EditError> {
        if path.parent().is_some_and(|folder| real_path(folder) != folder) {
            return Ok(Self::Absent);
        }
        Self::at(path).map(|it| if it == Self::Folder { Self::Absent } else { it })
    }

    pub fn bytes(&self) -> Option<&[u8]> {
        if let Self::File { bytes, .. } = self { Some(bytes) } else { None }
    }

    /// The decoded text of a file. Anything else has an empty text.
    pub fn text(&self) -> String {
        crate::decode_text(self.bytes().unwrap_or_default().to_vec())
    }

    /// Whether the two contents are equal, apart from their modes.
    pub fn has_same_data(&self, other: &Self) -> bool {
        match (self.bytes(), other.bytes()) {
            (Some(bytes), Some(other_bytes)) => bytes == other_bytes,
            _ => self == other,
        }
    }

    pub fn is_executable(&self) -> bool {
        matches!(self, Self::File { mode: Some(mode), .. } if mode & 0o100 != 0)
    }

    fn is_at(&self, path: &Path) -> bool {
        Self::at(path).is_ok_and(|found| found.has_same_data(self))
    }
}

impl Step {
    pub(super) fn moving(from: PathBuf, to: PathBuf) -> Self {
        Self::Move { version: version_at(&from), from, to }
    }

    /// The path that holds this step's result.
    pub fn path(&self) -> &Path {
        let (Self::Replace { path, .. } | Self::Move { to: path, .. }) = self;
        path
    }

    pub fn inverse(&self) -> Self {
        match self.clone() {
            Self::Replace { path, before, after } => {
                Self::Replace { path, before: after, after: before }
            }
            Self::Move { from, to, version } => Self::Move { from: to, to: from, version },
        }
    }

    /// Returns a path that is not in the state that this step expects, if there is one.
    pub fn obstacle(&self) -> Option<&Path> {
        let (path, is_as_expected) = match self {
            Self::Replace { path, before, .. } => (path, before.is_at(path)),
            Self::Move { to, .. } if !Content::Absent.is_at(to) => (to, false),
            Self::Move { from, version, .. } => {
                (from, from.symlink_metadata().is_ok() && version_at(from) == *version)
            }
        };
        (!is_as_expected).then_some(path)
    }

    fn run(&self) -> Result<(), EditError> {
        let (source, target) = match self {
            Self::Replace { path, .. } => (path, path),
            Self::Move { from, to, .. } => (from, to),
        };
        let folder_of = |path: &Path| path.parent().unwrap_or(path).to_owned();
        // A folder may have become a link out of the roots since this was planned.
        for folder in [folder_of(source), folder_of(target)] {
            if real_path(&folder) != folder {
                return Err(EditError::Changed(folder));
            }
        }
        let _lock = write::lock_folder_of(source);
        let check = || self.obstacle().map_or(Ok(()), |path| Err(EditError::Changed(path.into())));
        match self {
            Self::Replace { path, after: Content::Folder, .. } if path.is_symlink() => {
                Err(EditError::Changed(path.clone()))
            }
            Self::Replace { path, after: Content::Folder, .. } => {
                fs::create_dir_all(path).map_err(failed(path))
            }
            // A folder that has gained other files stays.
            Self::Replace { path, before: Content::Folder, .. } => match fs::remove_dir(path) {
                Err(error)
                    if matches!(
                        error.kind(),
                        ErrorKind::DirectoryNotEmpty | ErrorKind::NotFound
                    ) =>
                {
                    Ok(())
                }
                outcome => outcome.map_err(failed(path)),
            },
            Self::Replace { path, after: Content::Absent, .. } => {
                check()?;
                fs::remove_file(path).map_err(failed(path))
            }
            Self::Replace { path, after: Content::Link(leads_to), .. } => {
                check()?;
                fs::create_dir_all(folder_of(path)).map_err(failed(path))?;
                platform::make_link(leads_to, path).map_err(failed(path))
            }
            Self::Replace { path, before, after: after @ Content::File { bytes, mode } } => {
                let keeps_mode =
                    before.bytes().is_some() && before.is_executable() == after.is_executable();
                let new_mode = if keeps_mode { None } else { *mode };
                write::write_file(path, &mut |file| file.write_all(bytes), new_mode, &check)
            }
            Self::Move { from, to, .. } => {
                check()?;
                write::rename(from, to).map_err(failed(from))
            }
        }
    }
}

fn version_at(path: &Path) -> Option<Version> {
    match Content::at(path) {
        Ok(Content::File { bytes, .. }) => Some(Version::of(&bytes)),
        _ => None,
    }
}
