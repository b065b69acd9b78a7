use std::ops::Range;

use super::{Masked, lines};

pub(super) fn simplify(text: &str, masked: &mut Masked) {
    for line in lines(text) {
        if is_lone_annotation(line.code) {
            masked.fill(&line, 0..line.code.len(), " ");
        } else if let Some(guard) = when_guard(line.code) {
            masked.fill(&line, guard, " ");
        } else if line.code.split(' ').any(|word| matches!(word, "class" | "object" | "interface"))
        {
            // The grammar wants each member to end its line, as those of `class A { fun f() }` do not.
            for (at, _) in line.code.match_indices(" }") {
                if !line.code[..at].ends_with(['{', ';', ' ']) {
                    masked.fill(&line, at..at + 1, ";");
                }
            }
        }
    }
}

/// Whether the line is just an annotation with arguments, which the grammar can read as an
/// expression that takes in the declaration below it.
fn is_lone_annotation(code: &str) -> bool {
    let Some((name, arguments)) = code.strip_prefix('@').and_then(|rest| rest.split_once('('))
    else {
        return false;
    };
    let mut depth = 1;
    let end = arguments.find(|c| {
        depth += i32::from(c == '(') - i32::from(c == ')');
        depth == 0
    });
    !name.contains(' ') && end.is_some_and(|end| end + 1 == arguments.len())
}

/// Finds `if x > 1` in the branch `is Int if x > 1 -> …`.
fn when_guard(code: &str) -> Option<Range<usize>> {
    let (condition, _) = code.split_once("->")?;
    let (subject, _) = condition.split_once(" if ")?;
    let is_branch = !subject.contains(['=', '(', '"', '/', '*'])
        && !subject.starts_with("return")
        && !condition.contains('{');
    is_branch.then_some(subject.len()..condition.len())
}
