//! Private keys, however the code around them quotes, escapes and joins their lines.

use std::{ops::Range, sync::LazyLock};

use regex::bytes::Regex;

use super::compile;

/// More than the largest keys in use, with whatever stands between their lines.
const KEY_BYTES: usize = 20_000;
/// Room for fields such as `Proc-Type:` between a header and its body.
const MAX_GAP_BYTES: usize = 300;
/// Tools wrap keys at 64, 70 or 76 characters. A patch's `+` may add one.
const WRAPPED_WIDTHS: Range<usize> = 64..78;

static HEADER: LazyLock<Regex> =
    LazyLock::new(|| compile(r"-----BEGIN [A-Z0-9 ]*PRIVATE KEY(?: BLOCK)?-----"));
static BASE64: LazyLock<Regex> = LazyLock::new(|| compile(r"(?:[A-Za-z0-9+/=]|\\/){24,}"));

pub(crate) fn holds_private_key(text: &str) -> bool {
    !bodies(text).is_empty()
}

/// Finds the base64 body of each key. Code that only mentions a header has none.
pub(super) fn bodies(text: &str) -> Vec<Range<usize>> {
    let headers: Vec<Range<usize>> =
        HEADER.find_iter(text.as_bytes()).map(|found| found.range()).collect();
    let body = |(at, header): (usize, &Range<usize>)| {
        let limit = headers.get(at + 1).map_or(text.len(), |next| next.start);
        let rest = crate::truncate(&text[header.end..limit], KEY_BYTES);
        let footer = rest.find("-----END");
        let rest = &rest[..footer.unwrap_or(rest.len())];
        let mut runs = random_runs(rest);
        let mut body = runs.next().filter(|first| first.start <= MAX_GAP_BYTES)?;
        for run in runs {
            if run.start - body.end > MAX_GAP_BYTES {
                break;
            }
            body.end = run.end;
        }
        // The last line is short, so only the footer tells that it belongs.
        if footer.is_some() && rest.len() - body.end <= MAX_GAP_BYTES {
            body.end = body
                .end
                .max(rest.trim_end_matches(|c: char| !c.is_ascii_alphanumeric() && c != '=').len());
        }
        Some(header.end + body.start..header.end + body.end)
    };
    headers.iter().enumerate().filter_map(body).collect()
}

/// Finds parts of keys in a patch. A hunk may show the middle of a key and neither end, so in a
/// patch with any sign of a key, all that could be part of one counts.
pub(super) fn fragments(patch: &str) -> Vec<Range<usize>> {
    static LAST_LINE: LazyLock<Regex> =
        LazyLock::new(|| compile(r#"(?m)^[-+ ][ \t"']*([A-Za-z0-9+/]+=+)(?:\\n)?[ "',+]*$"#));
    let mut runs: Vec<Range<usize>> = random_runs(patch).collect();
    let wrapped = runs.iter().filter(|run| WRAPPED_WIDTHS.contains(&run.len())).count();
    if wrapped < 3 && !patch.contains("PRIVATE KEY") {
        return Vec::new();
    }
    runs.retain(|run| run.len() >= 40);
    runs.extend(
        LAST_LINE.captures_iter(patch.as_bytes()).filter_map(|line| Some(line.get(1)?.range())),
    );
    runs
}

/// Base64 of random bytes is about two fifths capitals; a hash, a path or an identifier is not.
fn random_runs(text: &str) -> impl Iterator<Item = Range<usize>> {
    let looks_random = |run: &regex::bytes::Match| {
        let capitals = run.as_bytes().iter().filter(|byte| byte.is_ascii_uppercase()).count();
        capitals * 5 >= run.len() && run.as_bytes().iter().any(u8::is_ascii_lowercase)
    };
    let after_escape = |run: regex::bytes::Match| {
        run.start() + usize::from(text[..run.start()].ends_with('\\') && run.as_bytes()[0] == b'n')
            ..run.end()
    };
    BASE64.find_iter(text.as_bytes()).filter(looks_random).map(after_escape)
}
