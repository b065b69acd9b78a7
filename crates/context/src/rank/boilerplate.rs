//! Takes out of a report what its form and its links bring along. Those words say nothing about the
//! code, and match the project's docs and scripts instead.

use std::sync::LazyLock;

use cairn_repo::{Access, Listing, Roots};
use regex::{Captures, Regex};

const MAX_FORMS: usize = 12;
/// A shorter line may be in a form by chance.
const MIN_FORM_LINE_BYTES: usize = 12;
/// Forms are at the start of a report, so the lines of a long log need not be looked up.
const MAX_FORM_LINES: usize = 300;

/// The text of the repository's issue forms. A task of a few lines was not written in one.
pub(crate) fn issue_forms(task: &str, roots: &Roots, listing: &Listing) -> String {
    if task.lines().nth(3).is_none() {
        return String::new();
    }
    let is_form =
        |path: &str| ["ISSUE_TEMPLATE", "issue_template"].iter().any(|name| path.contains(name));
    let forms = listing.files.iter().filter(|path| is_form(path.as_str())).take(MAX_FORMS);
    forms.filter_map(|path| Some(roots.read(path, Access::Listed).ok()?.text)).collect()
}

/// The first line stays whatever it looks like.
pub(super) fn strip(task: &str, forms: &str) -> String {
    static PATTERNS: LazyLock<[Regex; 3]> = LazyLock::new(|| {
        let label = r"^(#{2,6} .{0,60}|(\*\*|__)[^`]{0,80}(\*\*|__):?)$";
        let picture = r"!\[[^\]\n]*\]\([^)\n]*\)|<img\s[^>]*>";
        let link = r#"https?://[^/\s]*([^\s)>"'?]*)[^\s)>"']*"#;
        [label, picture, link].map(|pattern| Regex::new(pattern).expect("the patterns are valid"))
    });
    let [label, picture, link] = &*PATTERNS;
    let is_of_form = |line: &str| {
        let words = line.trim_matches(|c: char| !c.is_alphanumeric());
        let words =
            words.strip_prefix(['x', 'X']).and_then(|it| it.strip_prefix("] ")).unwrap_or(words);
        // Links in a report are often rewritten, so only the words before one are compared.
        let words = words.split("](").next().unwrap_or(words);
        label.is_match(line) || words.len() >= MIN_FORM_LINE_BYTES && forms.contains(words)
    };
    let lines = task.lines().enumerate();
    let kept =
        lines.filter(|(at, line)| *at == 0 || *at > MAX_FORM_LINES || !is_of_form(line.trim()));
    let text = kept.map(|(_, line)| line).collect::<Vec<_>>().join("\n");
    // The end of a link often names a page or a file, but its numbers and hashes name nothing.
    let last_words = |link: &Captures| {
        let is_name = |part: &&str| part.len() < 60 && !part.contains(|c: char| c.is_ascii_digit());
        link[1].rsplit(['/', '#']).take(2).filter(is_name).collect::<Vec<_>>().join(" ")
    };
    link.replace_all(&picture.replace_all(&text, " "), last_words).into_owned()
}
