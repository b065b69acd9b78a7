//! What must hold for Cairn's own parsers on any input. Internal to Cairn: no public API.
//!
//! A [`Target`] panics where that does not hold. `scripts/fuzz` searches for such input, starting
//! from `seeds`; the tests run every seed, so a finding becomes a test by being put there.

mod files;
#[cfg(fuzzing)]
mod git;
mod notes;
mod workflow;

use std::fs;

use tempfile::TempDir;

pub type Target = fn(&[u8]);

pub const TARGETS: &[(&str, Target)] = &[
    ("workflow", workflow::workflow),
    ("todo", notes::todo),
    ("lesson", notes::lesson),
    ("edit", files::edit),
    ("range", files::range),
    #[cfg(fuzzing)]
    ("git", git::output),
];

/// The divider between the parts of an input that has several.
const DIVIDER: &[u8] = b"\n=====\n";

fn parts(input: &[u8]) -> impl Iterator<Item = &[u8]> {
    let mut start = 0;
    memchr::memmem::find_iter(input, DIVIDER).chain([input.len()]).map(move |end| {
        let part = &input[start..end];
        start = end + DIVIDER.len();
        part
    })
}

fn folder_with(paths: &[&str], content: &[u8]) -> TempDir {
    let folder = tempfile::tempdir().expect("there is a temporary folder");
    for path in paths.iter().map(|it| folder.path().join(it)) {
        fs::create_dir_all(path.with_file_name("")).expect("the folder can be made");
        fs::write(path, content).expect("the file can be written");
    }
    folder
}
