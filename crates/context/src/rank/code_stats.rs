//! How much of a passage explains, and how much decides. Comments talk as tasks do, so they match
//! well, but the fault is in the logic. Both are guessed line by line, alike for all languages.

use crate::terms::words;

const COMMENT_OPENINGS: [&str; 6] = ["//", "/*", "* ", "*/", "# ", "-- "];
const DOC_QUOTES: &str = "\"\"\"";

#[derive(Clone, Copy, Default)]
pub(crate) struct Texture {
    bytes: usize,
    comment_bytes: usize,
    pub(super) branches: usize,
}

/// Takes a file's passages in order, since a long docstring lies in several.
#[derive(Default)]
pub(super) struct Gauge {
    is_in_docstring: bool,
    pub(super) whole: Texture,
}

impl Texture {
    /// From 0 to 1.
    pub(crate) fn commentary(self) -> f32 {
        self.comment_bytes as f32 / self.bytes.max(1) as f32
    }
}

impl Gauge {
    pub(super) fn measure(&mut self, code: &str) -> Texture {
        let mut texture = Texture::default();
        for line in code.lines().map(str::trim) {
            let quotes = line.matches(DOC_QUOTES).count();
            texture.bytes += line.len();
            if self.is_in_docstring
                || quotes > 0
                || COMMENT_OPENINGS.iter().any(|opening| line.starts_with(opening))
            {
                texture.comment_bytes += line.len();
            } else {
                texture.branches += words(line).filter(|word| is_branch(word)).count();
            }
            self.is_in_docstring ^= quotes % 2 == 1;
        }
        self.whole.bytes += texture.bytes;
        self.whole.comment_bytes += texture.comment_bytes;
        texture
    }
}

fn is_branch(word: &str) -> bool {
    matches!(word, "if" | "elif" | "else" | "for" | "while" | "match" | "case" | "try" | "return")
}
