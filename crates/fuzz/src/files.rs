use std::{fs, path::Path};

use cairn_repo::{LineRange, Lines, REDACTION_MARKER, RepoPath, Roots, apply_steps};

use crate::{folder_with, parts};

const FILE: &str = "a.txt";

/// The input is a file, a search text and its replacement.
pub(crate) fn edit(input: &[u8]) {
    let [content, search, replacement, ..] = parts(input).collect::<Vec<_>>()[..] else { return };
    let [search, replacement] = [search, replacement].map(String::from_utf8_lossy);
    let folder = folder_with(&[FILE], content);
    let roots = Roots::open(&[folder.path()]).expect("the folder opens");
    let Ok(mut draft) = roots.draft(Path::new(FILE)) else { return };
    let before = draft.text_before().expect("the file exists").into_owned();
    let Ok(replaced) = draft.replace(&search, &replacement, input.len().is_multiple_of(2)) else {
        return assert_eq!(draft.text_after(), before, "a refused edit changed the text");
    };
    let after = draft.text_after();
    // Line ends, byte order marks and secrets are not taken literally.
    let is_literal = [&before, &*search, &replacement, &after]
        .iter()
        .all(|it| !it.contains(['\r', '\u{feff}']) && !it.contains(REDACTION_MARKER));
    if is_literal && !replaced.was_reindented {
        assert_eq!(after, before.replacen(&*search, &replacement, replaced.count));
    }
    let Ok(steps) = draft.steps() else { return };
    apply_steps(&steps).expect("the edit is made");
    apply_steps(&steps.iter().rev().map(|it| it.inverse()).collect::<Vec<_>>())
        .expect("it is undone");
    assert_eq!(fs::read(folder.path().join(FILE)).expect("the file is there"), content);
}

pub(crate) fn range(input: &[u8]) {
    const TEXT: &str = "1\n2\n3\n4\n5\n6\n7\n8\n9\n10\n11\n12";
    let typed = String::from_utf8_lossy(input);
    let folder = folder_with(&[FILE], TEXT.as_bytes());
    let roots = Roots::open(&[folder.path()]).expect("the folder opens");
    let _ = roots.locate(&[format!("{FILE}{typed}")]);

    let Ok(ranges) = LineRange::parse_list(typed.trim_start_matches(':')) else { return };
    let lines = Lines::new(TEXT);
    let Ok(merged) = lines.clamp(&RepoPath::default(), &ranges) else { return };
    let shown = merged.iter().flat_map(|it| lines.slice(*it).lines());
    let wanted = (1..=lines.count()).filter(|line| ranges.iter().any(|it| it.contains(*line)));
    assert_eq!(shown.collect::<Vec<_>>(), wanted.map(|it| it.to_string()).collect::<Vec<_>>());
}
