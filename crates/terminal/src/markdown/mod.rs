//! Markdown as lines for a terminal.
//!
//! Each top-level block is rendered by itself, once the next has begun. So a reply looks the same
//! in whatever pieces it arrives, and no line that has been printed needs to change.

mod block;
mod table;

use pulldown_cmark::{Event, Options, Parser};

use crate::{Screen, Tone};

/// The preview of a longer block is its last lines as they are, since it is redrawn for each word.
const MAX_PREVIEWED_BYTES: usize = 8_000;
const RAW_PREVIEW_LINES: usize = 12;

#[derive(Default)]
pub struct MarkdownStream {
    /// The text from the start of the block that is still open.
    open: String,
    has_shown_block: bool,
}

impl Screen {
    pub fn markdown(self, text: &str) -> Vec<String> {
        let mut stream = MarkdownStream::default();
        [stream.push(self, text), stream.finish(self)].concat()
    }
}

impl MarkdownStream {
    /// Returns the lines of the blocks that `text` completes.
    pub fn push(&mut self, screen: Screen, text: &str) -> Vec<String> {
        self.open += text;
        // Only a whole line shows whether it starts a block.
        let whole_lines = self.open.rfind('\n').filter(|_| text.contains('\n'));
        whole_lines.map(|at| self.take_blocks(screen, at + 1)).unwrap_or_default()
    }

    /// The open block as it stands.
    pub fn preview(&self, screen: Screen) -> Vec<String> {
        if self.open.len() <= MAX_PREVIEWED_BYTES {
            return Self { open: self.open.clone(), ..*self }.finish(screen);
        }
        let last = self.open.lines().rev().take(RAW_PREVIEW_LINES);
        let mut lines: Vec<String> = last.map(|it| screen.paint(Tone::Plain, it)).collect();
        lines.reverse();
        lines
    }

    /// Returns the remaining lines, and starts afresh.
    pub fn finish(&mut self, screen: Screen) -> Vec<String> {
        self.open.push('\n');
        let mut lines = self.take_blocks(screen, self.open.len());
        let last = std::mem::take(&mut self.open);
        lines.extend(self.render(screen, &last));
        self.has_shown_block = false;
        lines
    }

    /// Takes all but the last of the blocks that start before `end`.
    fn take_blocks(&mut self, screen: Screen, end: usize) -> Vec<String> {
        let (mut lines, mut taken) = (Vec::new(), 0);
        let text = std::mem::take(&mut self.open);
        for start in block_starts(&text[..end]).into_iter().skip(1) {
            lines.extend(self.render(screen, &text[taken..start]));
            taken = start;
        }
        self.open = text[taken..].to_owned();
        lines
    }

    fn render(&mut self, screen: Screen, text: &str) -> Vec<String> {
        let mut lines = block::render(screen, text);
        if !lines.is_empty() && std::mem::replace(&mut self.has_shown_block, true) {
            lines.insert(0, String::new());
        }
        lines
    }
}

fn parser(text: &str) -> Parser<'_> {
    Parser::new_ext(text, Options::ENABLE_TABLES | Options::ENABLE_STRIKETHROUGH)
}

/// The start of each top-level block's first line.
fn block_starts(text: &str) -> Vec<usize> {
    let (mut starts, mut depth) = (Vec::new(), 0);
    for (event, range) in parser(text).into_offset_iter() {
        if depth == 0 {
            starts.push(text[..range.start].rfind('\n').map_or(0, |at| at + 1));
        }
        match event {
            Event::Start(_) => depth += 1,
            Event::End(_) => depth -= 1,
            _ => {}
        }
    }
    starts.dedup();
    starts
}
