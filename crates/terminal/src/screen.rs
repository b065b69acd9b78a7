//! Colour, and fitting text to the terminal's width.

use cairn_repo::escape_controls;
use console::{Style, measure_text_width, truncate_str};
use textwrap::{Options, WordSeparator, WordSplitter, WrapAlgorithm};

const TAB: &str = "    ";
/// An indent never leaves less room than this.
const MIN_WIDTH: usize = 10;

#[derive(Clone, Copy)]
pub struct Screen {
    pub width: usize,
    pub has_colour: bool,
}

/// Only the terminal's basic colours are used, so that its theme decides how they look.
#[derive(Clone, Copy, PartialEq)]
pub enum Tone {
    Plain,
    Faint,
    Strong,
    Accent,
    Good,
    Bad,
    Warning,
}

impl Screen {
    /// Makes one line of `text` safe to show, and colours it.
    pub fn paint(self, tone: Tone, text: &str) -> String {
        self.styled(&tone.style(), text)
    }

    /// Breaks `text` into lines between its words. The first starts with `lead`, which is painted
    /// already, and the others stand under its end.
    pub fn paragraph(self, lead: &str, tone: Tone, text: &str) -> Vec<String> {
        let indent = " ".repeat(measure_text_width(lead));
        let mut lines = Vec::new();
        for line in text.trim_end().lines() {
            let first = if lines.is_empty() { lead } else { &indent };
            lines.extend(self.wrap(&self.words(&tone.style(), line), first, &indent));
        }
        lines
    }

    /// Cuts a painted line at the edge of the screen.
    pub fn clip(self, line: &str) -> String {
        truncate_str(line, self.width.max(1), "…").into_owned()
    }

    pub fn narrowed(self, columns: usize) -> Self {
        Self { width: self.width.saturating_sub(columns).max(MIN_WIDTH), ..self }
    }

    pub(crate) fn styled(self, style: &Style, text: &str) -> String {
        let text = text.replace('\t', TAB);
        let text = escape_controls(&text, &[]);
        style.clone().force_styling(self.has_colour && !text.is_empty()).apply_to(text).to_string()
    }

    /// Styles each word apart, so that a line can be broken between any two.
    pub(crate) fn words(self, style: &Style, text: &str) -> String {
        text.split(' ').map(|it| self.styled(style, it)).collect::<Vec<_>>().join(" ")
    }

    /// A word that is longer than a line, such as an address, stays whole so that it can be copied.
    pub(crate) fn wrap(self, painted: &str, first: &str, indent: &str) -> Vec<String> {
        let width = self.width.max(measure_text_width(indent) + MIN_WIDTH);
        let options = wrapping(width).break_words(!painted.is_ascii());
        let options = options.initial_indent(first).subsequent_indent(indent);
        textwrap::wrap(painted, options).into_iter().map(|it| it.trim_end().to_owned()).collect()
    }
}

pub(crate) fn wrapping(width: usize) -> Options<'static> {
    Options::new(width)
        .word_separator(WordSeparator::AsciiSpace)
        .word_splitter(WordSplitter::NoHyphenation)
        .wrap_algorithm(WrapAlgorithm::FirstFit)
}

impl Tone {
    pub(crate) fn style(self) -> Style {
        let style = Style::new();
        match self {
            Self::Plain => style,
            Self::Faint => style.dim(),
            Self::Strong => style.bold(),
            Self::Accent => style.cyan(),
            Self::Good => style.green(),
            Self::Bad => style.red(),
            Self::Warning => style.yellow(),
        }
    }
}
