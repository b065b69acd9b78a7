use super::{Masked, lines};

/// The grammar parses only the first branch of an `#if`. Without the directives it parses them
/// all, which is sound as long as none of them stands in the middle of a declaration.
pub(super) fn hide_conditions(text: &str, masked: &mut Masked) {
    let mut directives = Vec::new();
    let mut previous = ";";
    for line in lines(text) {
        let directive = line.code.strip_prefix('#').map(str::trim_start);
        if directive
            .is_some_and(|word| ["if", "el", "endif"].iter().any(|start| word.starts_with(start)))
        {
            if !previous.ends_with(['{', '}', ';', ']', ',']) {
                return;
            }
            directives.push(line);
        } else if let Some(code) = line
            .code
            .split("//")
            .next()
            .filter(|code| !code.is_empty() && !code.starts_with(['#', '/', '*']))
        {
            previous = code.trim_end();
        }
    }
    for line in &directives {
        masked.fill(line, 0..line.code.len(), " ");
    }
}
