//! The text that a model gets, and what is in it.
//!
//! A package is a row of [`Block`]s. Each ends with a line end and starts with neither white space
//! nor `/`, which is where the tokenizer always starts a new token, so their counts add up exactly.

mod code_map;
mod diff;
mod lessons;
mod markup;
mod preset;
mod spool;

use std::io;

use cairn_repo::{LineRange, Lines, RepoPath, Skipped, SourceFile, Version, Warning};
use serde::Serialize;

use crate::{Error, Result, TOKENIZER, count_tokens, sources::Source};
pub(crate) use code_map::{code_map, imported_modules, overlaps};
pub(crate) use diff::Changes;
pub(crate) use lessons::Lessons;
pub use lessons::lessons_within;
use markup::Section;
pub use markup::{Format, end_of_code};
pub use preset::Preset;
pub(crate) use spool::Spool;

/// The longest task or prompt.
pub const MAX_TASK_BYTES: usize = 4 << 20;

#[derive(Debug, Serialize)]
pub struct Package {
    /// With [`crate::PackRequest::may_spool`], only [`Self::read_text`] and [`Self::read_json`] are
    /// sure to give all of it.
    pub text: String,
    pub tokens: usize,
    pub budget: Option<usize>,
    pub tokenizer: &'static str,
    pub files: Vec<PackedFile>,
    /// The ids of the lessons in the package.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub lessons: Vec<String>,
    pub skipped: Vec<Skipped>,
    pub warnings: Vec<Warning>,
    /// The last of the files' contents, which belong at `end_of_contents` in `text`.
    #[serde(skip)]
    pub(crate) spool: Option<Spool>,
    #[serde(skip)]
    end_of_contents: usize,
}

#[derive(Clone, Debug, Serialize)]
pub struct PackedFile {
    pub path: RepoPath,
    pub mode: Mode,
    /// The lines shown. A code map has none.
    pub ranges: Vec<LineRange>,
    pub tokens: usize,
    pub why: String,
    /// The version of the file as it was read.
    #[serde(skip)]
    pub version: Version,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Mode {
    Full,
    Slices,
    Codemap,
}

#[derive(Clone, Default)]
pub(crate) struct Block {
    text: String,
    pub(crate) tokens: usize,
}

/// One file's block.
#[derive(Clone)]
pub(crate) struct Entry {
    pub(crate) file: PackedFile,
    text: String,
    warnings: Vec<Warning>,
}

/// What closes every package: the preset's instructions and the user's. It is never cut.
#[derive(Default)]
pub(crate) struct Brief {
    pub(crate) block: Block,
    pub(crate) warnings: Vec<Warning>,
}

/// The parts of a package, before they are joined.
pub(crate) struct Parts<'a> {
    pub(crate) format: Format,
    /// What the model should know about the package itself.
    pub(crate) note: &'a str,
    pub(crate) tree: &'a str,
    pub(crate) entries: &'a [Entry],
    pub(crate) diff: &'a Block,
    pub(crate) lessons: &'a Lessons,
    pub(crate) brief: &'a Brief,
}

impl Package {
    /// Passes the whole text to `take`, in parts.
    pub fn read_text(&mut self, take: &mut dyn FnMut(&str) -> io::Result<()>) -> io::Result<()> {
        let Some(spool) = &mut self.spool else { return take(&self.text) };
        let (before, after) = self.text.split_at(self.end_of_contents);
        take(before)?;
        spool.read(take)?;
        take(after)
    }

    /// Passes the package's JSON to `take`, in parts, with the whole text in it.
    pub fn read_json(&mut self, take: &mut dyn FnMut(&str) -> io::Result<()>) -> io::Result<()> {
        let text = std::mem::take(&mut self.text);
        let without_text = serde_json::to_string(self);
        self.text = text;
        let without_text = without_text?;
        // The text is the first field.
        let (before, after) = without_text.split_at(r#"{"text":""#.len());
        take(before)?;
        self.read_text(&mut |part| {
            let quoted = serde_json::to_string(part)?;
            take(&quoted[1..quoted.len() - 1])
        })?;
        take(after)
    }
}

impl Block {
    fn new(text: String) -> Self {
        Self { tokens: if text.is_empty() { 0 } else { count_tokens(&text) }, text }
    }
}

impl Entry {
    pub(crate) fn full(format: Format, file: &SourceFile, why: &str) -> Self {
        let lines = Lines::new(&file.text).count();
        let ranges = Vec::from_iter((lines > 0).then_some(LineRange { first: 1, last: lines }));
        let text = format.file("file", &file.path, why, &[("", &file.text)], fence_language(file));
        Self::new(file, Mode::Full, ranges, why, text)
    }

    /// Renders slices of a file. `ranges` are in order and within the file. Each is headed by the
    /// definition that it starts in.
    pub(crate) fn slices(
        format: Format,
        source: &Source,
        ranges: Vec<LineRange>,
        why: &str,
    ) -> Self {
        let Source { file, outline, .. } = source;
        let lines = Lines::new(&file.text);
        let heading = |range: &LineRange| {
            let around = outline
                .symbols
                .iter()
                .rfind(|symbol| symbol.line < range.first && range.first <= symbol.end_line);
            let place = around.map(|symbol| format!(", starting in {}", symbol.name));
            format!("Lines {range} of {}{}", lines.count(), place.unwrap_or_default())
        };
        let headings: Vec<String> = ranges.iter().map(heading).collect();
        let pieces: Vec<_> = headings
            .iter()
            .zip(&ranges)
            .map(|(heading, range)| (heading.as_str(), lines.slice(*range)))
            .collect();
        let text = format.file("file", &file.path, why, &pieces, fence_language(file));
        Self::new(file, Mode::Slices, ranges, why, text)
    }

    pub(crate) fn code_map(format: Format, file: &SourceFile, map: &str, why: &str) -> Self {
        let text = format.file("code_map", &file.path, why, &[("", map)], "");
        Self::new(file, Mode::Codemap, Vec::new(), why, text)
    }

    pub(crate) fn move_text_to(&mut self, spool: &mut Spool) -> io::Result<()> {
        spool.push(&std::mem::take(&mut self.text))
    }

    pub(crate) fn bytes(&self) -> usize {
        self.text.len()
    }

    fn new(file: &SourceFile, mode: Mode, ranges: Vec<LineRange>, why: &str, text: String) -> Self {
        let tokens = count_tokens(&text);
        let (path, version) = (file.path.clone(), file.version);
        let packed = PackedFile { path, mode, ranges, tokens, why: why.to_owned(), version };
        Self { file: packed, text, warnings: file.warnings.clone() }
    }
}

impl Brief {
    pub(crate) fn new(
        format: Format,
        preset: Preset,
        task: &str,
        budget: Option<usize>,
    ) -> Result<Self> {
        if task.len() > MAX_TASK_BYTES {
            return Err(Error::TaskTooLong { limit: MAX_TASK_BYTES });
        }
        let (task, secrets) = cairn_repo::redact(task.trim_end().trim_start_matches(['\n', '\r']));
        let mut warnings = Vec::new();
        if !secrets.is_empty() {
            warnings.push(Warning::general("a secret in the task was replaced by [REDACTED]"));
        }
        let text = format.prose(Section::Instructions, preset.instructions())
            + &format.prose(Section::UserInstructions, &task);
        let block = Block::new(text);
        if let Some(budget) = budget
            && budget < block.tokens
        {
            return Err(Error::BudgetTooSmall {
                budget,
                needed: block.tokens,
                what: "the task alone",
            });
        }
        Ok(Self { block, warnings })
    }
}

impl Parts<'_> {
    pub(crate) fn assemble(&self, budget: Option<usize>) -> Package {
        let Self { format, entries, .. } = self;
        let (maps, contents): (Vec<&Entry>, Vec<&Entry>) =
            entries.iter().partition(|entry| entry.file.mode == Mode::Codemap);
        let mut text = String::with_capacity(
            entries.iter().map(|entry| entry.text.len()).sum::<usize>() + self.tree.len() + 1024,
        );
        let mut tokens = 0;
        let mut push = |block: &str, count: usize| {
            text.push_str(block);
            tokens += count;
            text.len()
        };
        let mut end_of_contents = 0;
        let overview = format.note(self.note) + &format.tree(self.tree);
        for (section, opening, entries) in
            [(Section::FileMap, overview.as_str(), &maps), (Section::FileContents, "", &contents)]
        {
            if !opening.is_empty() || !entries.is_empty() {
                let open = Block::new(format.open(section) + opening);
                let close = Block::new(format.close(section));
                push(&open.text, open.tokens);
                for entry in entries {
                    end_of_contents = push(&entry.text, entry.file.tokens);
                }
                push(&close.text, close.tokens);
            }
        }
        for block in [self.diff, &self.lessons.block, &self.brief.block] {
            push(&block.text, block.tokens);
        }
        // A budget is a guarantee, so the final text is counted rather than added up.
        if budget.is_some() {
            tokens = count_tokens(&text);
        }
        let warnings = entries
            .iter()
            .flat_map(|entry| &entry.warnings)
            .chain(&self.lessons.warnings)
            .chain(&self.brief.warnings)
            .cloned()
            .collect();
        let files = contents.into_iter().chain(maps).map(|entry| entry.file.clone()).collect();
        Package {
            text,
            tokens,
            budget,
            tokenizer: TOKENIZER,
            files,
            lessons: self.lessons.ids.clone(),
            skipped: Vec::new(),
            warnings,
            spool: None,
            end_of_contents,
        }
    }
}

fn fence_language(file: &SourceFile) -> &'static str {
    cairn_codemap::Language::from_name(file.path.name()).map_or("", |language| language.name())
}
