//! Reads a unified diff into files and numbered lines.

/// One file's part of a diff.
#[derive(Default)]
pub struct DiffFile<'a> {
    /// The name after the change, or before it if the file was deleted.
    pub path: String,
    pub lines: Vec<DiffLine<'a>>,
}

pub struct DiffLine<'a> {
    pub kind: DiffLineKind,
    pub old: Option<u32>,
    pub new: Option<u32>,
    /// Without its sign.
    pub text: &'a str,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum DiffLineKind {
    Same,
    Added,
    Removed,
    /// The line with which a hunk starts.
    Hunk,
    /// Anything else, such as a change of mode.
    Note,
}

/// The old or the new side of a hunk.
#[derive(Default)]
struct Side {
    next_line: u32,
    lines_left: u32,
}

pub fn parse_diff(text: &str) -> Vec<DiffFile<'_>> {
    let mut files = Vec::<DiffFile>::new();
    let (mut old, mut new) = (Side::default(), Side::default());
    for line in text.lines() {
        if files.is_empty() || line.starts_with("diff --git ") {
            files.push(DiffFile::default());
        }
        let Some(file) = files.last_mut() else { continue };
        if old.lines_left + new.lines_left > 0 && line.starts_with([' ', '+', '-']) {
            let (sign, text) = line.split_at(1);
            let kind = match sign {
                "+" => DiffLineKind::Added,
                "-" => DiffLineKind::Removed,
                _ => DiffLineKind::Same,
            };
            let (old, new) = ((sign != "+").then(|| old.next()), (sign != "-").then(|| new.next()));
            file.lines.push(DiffLine { kind, old, new, text });
        } else if let Some(names) = line.strip_prefix("diff --git ") {
            let start = names.rfind(" \"b/").or(names.rfind(" b/")).map_or(0, |at| at + 1);
            file.path = path_in(&names[start..]).unwrap_or(names.to_owned());
            (old, new) = Default::default();
        } else if let Some(name) = line.strip_prefix("+++ ").or(line.strip_prefix("--- ")) {
            if let Some(path) = path_in(name) {
                file.path = path;
            }
        } else if !line.starts_with("index ") {
            let mut kind = DiffLineKind::Note;
            if let Some(sides) = sides_of(line) {
                ((old, new), kind) = (sides, DiffLineKind::Hunk);
            }
            file.lines.push(DiffLine { kind, old: None, new: None, text: line });
        }
    }
    files
}

impl DiffFile<'_> {
    pub fn count(&self, kind: DiffLineKind) -> usize {
        self.lines.iter().filter(|it| it.kind == kind).count()
    }
}

/// Git quotes a name that has unusual characters, and ends one that has spaces with a tab.
fn path_in(name: &str) -> Option<String> {
    let name = name.trim_end_matches('\t');
    let name = match name.strip_prefix('"').and_then(|it| it.strip_suffix('"')) {
        Some(quoted) => {
            let unescaped =
                |part: &str| part.replace("\\\"", "\"").replace(r"\t", "\t").replace(r"\n", "\n");
            quoted.split(r"\\").map(unescaped).collect::<Vec<_>>().join(r"\")
        }
        None => name.to_owned(),
    };
    name.strip_prefix("a/").or(name.strip_prefix("b/")).map(str::to_owned)
}

fn sides_of(line: &str) -> Option<(Side, Side)> {
    let side = |text: &str| {
        let (first, count) = text.split_once(',').unwrap_or((text, "1"));
        let lines_left = count.parse::<u32>().ok()?.min(u32::MAX / 2);
        Some(Side { next_line: first.parse().ok()?, lines_left })
    };
    let (old, new) = line.strip_prefix("@@ -")?.split_once(" @@")?.0.split_once(" +")?;
    side(old).zip(side(new))
}

impl Side {
    fn next(&mut self) -> u32 {
        let number = self.next_line;
        self.next_line = number.saturating_add(1);
        self.lines_left = self.lines_left.saturating_sub(1);
        number
    }
}
