//! Replies that are too long or too slow for a client, kept so that it can fetch them.

use std::time::Duration;

use cairn_repo::truncate;
use cairn_sessions::now;

use crate::{
    CallContext, Error, Result, client_limits::escaped_len, clock::KEPT_SECONDS, folders::folders,
    logging::log_failure,
};

pub const PREFIX: &str = "cairn://results/";
/// A stored line must fit in a page, whatever is in it.
const MAX_LINE_BYTES: usize = 8000;
/// Nobody pages through more.
const MAX_STORED_BYTES: usize = 4 << 20;
const MAX_KEPT: u32 = 200;
/// A client may have given up on a call that took this long.
pub(crate) const SLOW: Duration = Duration::from_secs(10);

/// As much of the start of `text` as the caller can take with a few notes, in whole lines.
pub fn first_page<'t>(cx: &CallContext, text: &'t str) -> &'t str {
    if cx.is_user() { text } else { cx.connection.limits.page(text) }
}

/// What the caller gets of a finished reply of `tool`, and whether that is all of it.
pub fn deliver_reply(
    cx: &CallContext,
    tool: &str,
    text: String,
    is_costly: bool,
) -> (String, bool) {
    if cx.is_user() {
        return (text, true);
    }
    if cx.connection.limits.takes_whole(&text) {
        if is_costly {
            // The reply is whole, so it matters more than its copy.
            log_failure("store a reply", store_result(cx, tool, &text));
        }
        return (text, true);
    }
    let is_too_long = text.len() > MAX_STORED_BYTES;
    let mut text = with_short_lines(truncate(&text, MAX_STORED_BYTES));
    if is_too_long {
        text.push_str("\n[The rest was too long to keep. Ask for less at a time.]\n");
    }
    let page = first_page(cx, &text);
    let (shown, all) = (page.lines().count(), text.lines().count());
    let advice = match store_result(cx, tool, &text) {
        Ok(id) => {
            format!("read_file with path {PREFIX}{id} and start_line {} goes on", shown + 1)
        }
        Err(error) => format!("Ask for less at a time; the rest could not be stored: {error}"),
    };
    (format!("{page}\n[This reply is cut after line {shown} of {all}. {advice}.]\n"), false)
}

pub fn stored_result(cx: &CallContext, id: &str) -> Result<String> {
    let missing = || Error::NoResult(truncate(id, 40).to_owned());
    let (roots, id) = (folders(cx.roots()?), id.parse().map_err(|_| missing())?);
    cx.store()?.read(|tx| tx.result_text(&roots, id))?.ok_or_else(missing)
}

fn store_result(cx: &CallContext, tool: &str, text: &str) -> Result<i64> {
    let roots = folders(cx.roots()?);
    Ok(cx.store()?.write(|tx| {
        tx.delete_old_results(now() - KEPT_SECONDS, MAX_KEPT)?;
        tx.add_result(&roots, tool, now(), text)
    })?)
}

/// A line that is broken ends in `↩`.
fn with_short_lines(text: &str) -> String {
    let mut broken = String::with_capacity(text.len());
    let mut line_bytes = 0;
    for next in text.chars() {
        let bytes = if next.is_ascii() { escaped_len(next as u8) } else { next.len_utf8() };
        if line_bytes + bytes > MAX_LINE_BYTES && next != '\n' {
            broken.push_str("↩\n");
            line_bytes = 0;
        }
        broken.push(next);
        line_bytes = if next == '\n' { 0 } else { line_bytes + bytes };
    }
    broken
}
