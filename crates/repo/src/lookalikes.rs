//! Texts that look the same and are not: `Ü` as one character or as two, a no-break space for a
//! space, a character of no width. Whoever is shown one cannot tell, and types the other.

use std::{
    borrow::Cow,
    path::{Path, PathBuf},
};

use unicode_normalization::char::decompose_canonical;

/// Returns a text that is the same for all that look the same.
pub fn plain_form(text: &str) -> Cow<'_, str> {
    if text.is_ascii() {
        return text.into();
    }
    let mut plain = String::with_capacity(text.len());
    for c in text.chars() {
        push_plain(c, &mut plain);
    }
    plain.into()
}

pub(crate) fn push_plain(c: char, plain: &mut String) {
    match c {
        '\u{a0}' | '\u{2000}'..='\u{200a}' | '\u{202f}' | '\u{205f}' => plain.push(' '),
        '\u{ad}' | '\u{200b}' | '\u{2060}' | '\u{feff}' => {}
        _ => decompose_canonical(c, |part| plain.push(part)),
    }
}

/// Spells each part of `path` that does not exist as the one entry that looks the same, if there is
/// exactly one.
pub(crate) fn as_on_disk(path: PathBuf) -> PathBuf {
    if path.symlink_metadata().is_ok() {
        return path;
    }
    let mut real = PathBuf::new();
    for part in path.components() {
        real.push(part);
        if real.symlink_metadata().is_err()
            && let Some(twin) = only_twin(&real)
        {
            real = twin;
        }
    }
    real
}

fn only_twin(missing: &Path) -> Option<PathBuf> {
    let name = plain_form(missing.file_name()?.to_str()?);
    let entries = missing.parent()?.read_dir().ok()?.flatten();
    let mut twins =
        entries.filter(|it| it.file_name().to_str().is_some_and(|it| plain_form(it) == name));
    twins.next().filter(|_| twins.next().is_none()).map(|twin| twin.path())
}

/// Names the first characters in which two texts differ, if one of them is not ASCII and so may be
/// hard to see. The words go after the subject that `real` belongs to.
pub(crate) fn describe_difference(real: &str, given: &str) -> Option<String> {
    let same = real.chars().zip(given.chars()).take_while(|(a, b)| a == b).count();
    let [real, given] = [real, given].map(|text| text.chars().nth(same));
    let name =
        |c: Option<char>| c.map_or("nothing".to_owned(), |c| format!("U+{:04X}", u32::from(c)));
    [real, given].iter().flatten().any(|c| !c.is_ascii()).then(|| {
        format!("has {} at character {}, where yours has {}", name(real), same + 1, name(given))
    })
}
