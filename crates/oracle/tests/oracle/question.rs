//! The request that tests put to the Oracle. The tests of `engine` include this file too.

use cairn_context::Preset;
use cairn_oracle::commands::Ask;

/// As `cairn ask -f FILE… TEXT` makes it.
pub(crate) fn question(files: &[&str], text: &str) -> Ask<'static> {
    Ask {
        question: text.into(),
        files: files.iter().map(Into::into).collect(),
        takes_selection: false,
        chat: None,
        preset: Preset::Standard,
        roster: None,
        budget: None,
        explores: true,
        exports: false,
        listener: &|_| {},
    }
}
