use std::{
    fs,
    time::{Duration, SystemTime},
};

use serde::{Deserialize, Serialize};

use crate::platform::{self, nanoseconds};

/// The metadata that shows whether a file has changed, without reading it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Stamp {
    pub size: u64,
    modified: i64,
    changed: i64,
    inode: u64,
}

/// The coarsest timestamps in common use are FAT's, at two seconds.
const CLOCK_RESOLUTION: Duration = Duration::from_secs(2);
/// Well over the longest time by which a kernel's file timestamps lag.
const KERNEL_TICK: Duration = Duration::from_millis(50);

impl Stamp {
    pub fn of(metadata: &fs::Metadata) -> Self {
        let (inode, changed) = platform::inode_and_change_time(metadata);
        let modified = metadata.modified().map_or(0, nanoseconds);
        Self { size: metadata.len(), modified, changed, inode }
    }

    /// Whether any write after `moment` is sure to alter the stamp. A file written within one
    /// tick of the file system's clock could be written again and keep its stamp.
    pub fn is_settled_at(&self, moment: SystemTime) -> bool {
        self.is_older_than(CLOCK_RESOLUTION, moment)
    }

    /// Like [`Self::is_settled_at`], but true sooner if the stamp shows that its file system has
    /// fine timestamps.
    pub fn is_settled_precisely(&self, moment: SystemTime) -> bool {
        self.is_older_than(self.resolution(), moment)
    }

    /// Whether the file has not changed since `moment`, and any later write is sure to alter the
    /// stamp. This relies on the inode's change time, which Windows lacks.
    pub(crate) fn precedes(&self, moment: SystemTime) -> bool {
        self.changed.saturating_add(self.resolution().as_nanos() as i64) < nanoseconds(moment)
    }

    fn resolution(&self) -> Duration {
        let is_fine = self.modified % 1_000_000 != 0 || self.changed % 1_000_000 != 0;
        if is_fine { KERNEL_TICK } else { CLOCK_RESOLUTION }
    }

    fn is_older_than(&self, resolution: Duration, moment: SystemTime) -> bool {
        let resolution = resolution.as_nanos() as u64;
        [self.modified, self.changed]
            .iter()
            .all(|time| time.abs_diff(nanoseconds(moment)) > resolution)
    }
}
