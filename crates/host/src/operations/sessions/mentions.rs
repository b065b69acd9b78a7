//! The files that a user's message names with `@`.

use std::ffi::{OsStr, OsString};

use cairn_operation::{CallContext, Result, seen::note_mentioned};
use cairn_repo::{Roots, Target};
use cairn_sessions::Session;

use crate::sessions::active::in_context_of;

/// More than this is a pasted text, and no list of files.
const MAX_MENTIONS: usize = 50;

/// Adds each mentioned file to the session's selection.
pub(super) fn select_mentioned(cx: &CallContext, session: &Session, text: &str) -> Result<()> {
    if mentions(text).next().is_none() || !cx.is_user() {
        return Ok(());
    }
    let select = |own: &CallContext| {
        mentioned_files(own.roots()?, text).iter().try_for_each(|it| note_mentioned(own, &it.1))
    };
    in_context_of(cx, session, select).map(drop)
}

/// Finds each `@PATH`, `@PATH:LINES` and `@"A PATH"`. What names no file that Cairn may read, such
/// as a decorator, is only text.
pub fn mentioned_files(roots: &Roots, text: &str) -> Vec<(OsString, Target)> {
    let mut locator = roots.locator();
    let locate = |name| {
        let name = roots.typed_in_current_folder(OsStr::new(name));
        locator.file(&name).ok().map(|file| (name, file))
    };
    mentions(text).take(MAX_MENTIONS).filter_map(locate).collect()
}

fn mentions(text: &str) -> impl Iterator<Item = &str> {
    let starts_word =
        |at: usize| text[..at].chars().next_back().is_none_or(|it| it.is_whitespace() || it == '(');
    text.match_indices('@').filter(move |it| starts_word(it.0)).filter_map(|(at, _)| {
        let rest = &text[at + 1..];
        let name = match rest.strip_prefix('"') {
            Some(quoted) => quoted.split_once('"')?.0,
            None => rest
                .split(char::is_whitespace)
                .next()?
                .trim_end_matches(['.', ',', ';', ':', '!', '?', ')']),
        };
        Some(name).filter(|it| !it.is_empty())
    })
}
