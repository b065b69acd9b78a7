//! The files that a user's message names with `@`.

use std::{
    ffi::{OsStr, OsString},
    path::Path,
};

use cairn_models::{has_image_extension, is_image_line};
use cairn_operation::{CallContext, Result, images::add_image_file, seen::note_mentioned};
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
        let mut files = mentioned_files(own.roots()?, text);
        files.retain(|(name, _)| !has_image_extension(name.as_ref()));
        files.iter().try_for_each(|it| note_mentioned(own, &it.1))
    };
    in_context_of(cx, session, select).map(drop)
}

/// Ends a message of the user's with a line for each image that it mentions or has. The user may name
/// one anywhere, since screenshots are rarely in the project.
pub fn with_images(cx: &CallContext, text: &str, folder: &Path) -> Result<String> {
    if !cx.is_user() {
        return Ok(text.to_owned());
    }
    let environment = &cx.connection.engine.environment;
    let home = environment.home_folder().unwrap_or_default();
    let here = cx.connection.start.iter().map(|it| it.native(it.current_folder()));
    let bases: Vec<_> = here.chain([folder.to_owned()]).collect();
    let (pasted, words): (Vec<&str>, Vec<&str>) =
        text.lines().partition(|line| is_image_line(line));
    let mut lines: Vec<String> = pasted.iter().map(|line| line.trim().to_owned()).collect();
    for name in mentions(text).take(MAX_MENTIONS).filter(|it| has_image_extension(it.as_ref())) {
        let path = name.strip_prefix("~/").map_or(name.into(), |rest| home.join(rest));
        let line = match bases.iter().map(|base| base.join(&path)).find(|it| it.exists()) {
            Some(path) => add_image_file(cx, name, &path)?,
            // Not an error, since a pasted text may have such a word.
            None => format!("[{name} is not attached, since there is no such file]"),
        };
        if !lines.contains(&line) && !words.contains(&&*line) {
            lines.push(line);
        }
    }
    if lines.is_empty() {
        return Ok(text.to_owned());
    }
    Ok(format!("{}\n\n{}", words.join("\n").trim(), lines.join("\n")).trim().to_owned())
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
