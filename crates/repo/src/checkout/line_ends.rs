//! A file keeps its line ends where git would convert them, in either direction.

use std::collections::HashMap;

use super::Checkout;
use crate::{Content, Result};

impl Checkout {
    /// The bytes of each object, as git stores it.
    pub(super) fn sizes<'a>(
        &self,
        objects: impl Iterator<Item = &'a str>,
    ) -> Result<HashMap<String, usize>> {
        let input = objects.flat_map(|id| id.bytes().chain([b'\n'])).collect();
        let lines = self
            .git("cat-file")
            .args(["--batch-check=%(objectname) %(objectsize)"])
            .input(input)
            .line()?;
        let parse = |line: &str| {
            line.split_once(' ').and_then(|(id, size)| Some((id.to_owned(), size.parse().ok()?)))
        };
        Ok(lines.lines().filter_map(parse).collect())
    }
}

/// `old` is on the disk, and `new` is as git would write it. `stored` has their sizes in git, which
/// are smaller by a byte for each line where git has taken CR out.
pub(super) fn kept(old: &Content, new: Content, stored: [Option<&usize>; 2]) -> Content {
    let (Content::File { bytes: old, .. }, Content::File { bytes, mode }) = (old, &new) else {
        return new;
    };
    let is_converted = |bytes: &[u8], stored: Option<&usize>| {
        let ends = memchr::memmem::find_iter(bytes, b"\r\n").count();
        ends > 0 && stored == Some(&(bytes.len() - ends))
    };
    let lines = || bytes.split(|byte| *byte == b'\n');
    let bytes = match (is_converted(old, stored[0]), is_converted(bytes, stored[1])) {
        (true, false) if !bytes.contains(&b'\r') && !bytes.contains(&0) => {
            lines().collect::<Vec<_>>().join(&b"\r\n"[..])
        }
        (false, true) if old.contains(&b'\n') && !old.contains(&b'\r') => {
            lines().map(|it| it.strip_suffix(b"\r").unwrap_or(it)).collect::<Vec<_>>().join(&b'\n')
        }
        _ => return new,
    };
    Content::File { bytes, mode: *mode }
}
