//! What differs between operating systems.

pub(crate) use system::{change_marks, path_from_bytes};

#[cfg(unix)]
mod system {
    use std::{
        ffi::OsStr,
        fs::Metadata,
        os::unix::{ffi::OsStrExt, fs::MetadataExt},
        path::PathBuf,
    };

    pub(crate) fn path_from_bytes(bytes: &[u8]) -> PathBuf {
        OsStr::from_bytes(bytes).into()
    }

    /// The inode and its change time in nanoseconds, which no program can set back.
    pub(crate) fn change_marks(metadata: &Metadata) -> (u64, i64) {
        let seconds = metadata.ctime().saturating_mul(1_000_000_000);
        (metadata.ino(), seconds.saturating_add(metadata.ctime_nsec()))
    }
}

#[cfg(not(unix))]
mod system {
    use std::{fs::Metadata, path::PathBuf};

    pub(crate) fn path_from_bytes(bytes: &[u8]) -> PathBuf {
        String::from_utf8_lossy(bytes).split('/').collect()
    }

    pub(crate) fn change_marks(metadata: &Metadata) -> (u64, i64) {
        (0, metadata.created().map_or(0, crate::root::nanoseconds))
    }
}
