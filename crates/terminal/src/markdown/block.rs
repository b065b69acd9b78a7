//! One block of Markdown, with all that is inside it.

use cairn_codemap::{Token, highlight_lines, language_of_fence};
use console::Style;
use pulldown_cmark::{CodeBlockKind, Event, HeadingLevel, Tag, TagEnd};

use super::{parser, table};
use crate::{Screen, Tone};

const MAX_RULE_WIDTH: usize = 40;
/// Deeper lists and quotes are indented no further.
const MAX_DEPTH: usize = 12;

struct Renderer {
    screen: Screen,
    lines: Vec<String>,
    /// The line or the cell that is being put together, painted.
    text: String,
    styles: Vec<Style>,
    containers: Vec<Container>,
    /// For each open list, the next number, or `None` for bullets.
    lists: Vec<Option<u64>>,
    /// For each open link, its address and where its words start in `text`.
    links: Vec<(String, usize)>,
    rows: Vec<Vec<String>>,
}

/// A quote or a list's item.
struct Container {
    /// What its next line starts with.
    lead: String,
    /// What the lines after that start with.
    indent: String,
}

pub(super) fn render(screen: Screen, text: &str) -> Vec<String> {
    let mut events = parser(text);
    let mut definitions: Vec<_> = events.reference_definitions().iter().collect();
    definitions.sort_by_key(|it| it.1.span.start);
    let definitions: Vec<String> =
        definitions.iter().map(|(label, it)| format!("[{label}]: {}", it.dest)).collect();
    let (lines, text, styles, containers, lists, links, rows) = Default::default();
    let mut out = Renderer { screen, lines, text, styles, containers, lists, links, rows };
    while let Some(event) = events.next() {
        match event {
            Event::Start(Tag::CodeBlock(kind)) => {
                let text_of =
                    |it| if let Event::Text(it) = it { Some(it.into_string()) } else { None };
                let code: String = events.by_ref().map_while(text_of).collect();
                out.code(if let CodeBlockKind::Fenced(info) = &kind { info } else { "" }, &code);
            }
            Event::Start(tag) => out.open(tag),
            Event::End(tag) => out.close(tag),
            // Without colour, the backticks are all that sets code off.
            Event::Code(code) if !screen.has_colour => out.add(&format!("`{code}`")),
            Event::Code(code) => out.text += &screen.words(&out.style().cyan(), &code),
            Event::Text(text) | Event::Html(text) | Event::InlineHtml(text) => out.add(&text),
            // Reports put one fact on each line.
            Event::SoftBreak | Event::HardBreak => out.end_line(),
            Event::Rule => {
                out.end_line();
                out.verbatim(
                    &screen.paint(Tone::Faint, &"─".repeat(screen.width.min(MAX_RULE_WIDTH))),
                );
            }
            _ => {}
        }
    }
    out.end_line();
    out.lines.extend(definitions.iter().map(|it| screen.paint(Tone::Faint, it)));
    out.lines
}

impl Renderer {
    fn open(&mut self, tag: Tag) {
        let style = self.style();
        match tag {
            Tag::Heading { level, .. } => {
                self.end_line();
                let is_top = level <= HeadingLevel::H2;
                self.styles.push(if is_top { style.bold().magenta() } else { style.bold() });
                if !self.screen.has_colour {
                    self.text = "#".repeat(level as usize) + " ";
                }
            }
            Tag::Emphasis => self.styles.push(style.italic()),
            Tag::Strong | Tag::TableHead => self.styles.push(style.bold()),
            Tag::Strikethrough => {
                // Not every terminal strikes through, and the words would then seem to hold.
                self.add("~~");
                self.styles.push(style.strikethrough());
            }
            Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. } => {
                self.links.push((dest_url.into_string(), self.text.len()));
            }
            Tag::BlockQuote(_) => {
                self.end_line();
                let bar = self.screen.paint(Tone::Faint, "│") + " ";
                self.containers.push(Container { lead: bar.clone(), indent: bar });
            }
            Tag::List(first) => {
                self.end_line();
                self.lists.push(first);
            }
            Tag::Item => {
                let mut lead = "• ".to_owned();
                if let Some(Some(number)) = self.lists.last_mut() {
                    (lead, *number) = (format!("{number}. "), *number + 1);
                }
                self.containers.push(Container { indent: " ".repeat(lead.chars().count()), lead });
            }
            _ => {}
        }
    }

    fn close(&mut self, tag: TagEnd) {
        match tag {
            TagEnd::Emphasis | TagEnd::Strong => drop(self.styles.pop()),
            TagEnd::Strikethrough => {
                self.styles.pop();
                self.add("~~");
            }
            TagEnd::Link | TagEnd::Image => {
                let Some((address, start)) = self.links.pop() else { return };
                let words = console::strip_ansi_codes(self.text.get(start..).unwrap_or_default());
                if words != address && !address.is_empty() {
                    self.text +=
                        &format!(" {}", self.screen.paint(Tone::Faint, &format!("({address})")));
                }
            }
            TagEnd::TableCell => {
                if self.rows.is_empty() {
                    self.rows.push(Vec::new());
                }
                if let Some(row) = self.rows.last_mut() {
                    row.push(std::mem::take(&mut self.text));
                }
            }
            TagEnd::TableHead | TagEnd::TableRow => {
                self.styles.pop_if(|_| tag == TagEnd::TableHead);
                self.rows.push(Vec::new());
            }
            TagEnd::Table => {
                let mut rows = std::mem::take(&mut self.rows);
                rows.pop();
                let indent = console::measure_text_width(&self.indent());
                for line in table::render(self.screen.narrowed(indent), &rows) {
                    self.verbatim(&line);
                }
            }
            TagEnd::Heading(_) => {
                self.end_line();
                self.styles.pop();
            }
            TagEnd::Item | TagEnd::BlockQuote(_) => {
                self.end_line();
                if self.containers.last().is_some_and(|it| it.lead != it.indent) {
                    self.verbatim("");
                }
                self.containers.pop();
            }
            TagEnd::List(_) => drop(self.lists.pop()),
            _ => self.end_line(),
        }
    }

    /// Code is neither wrapped nor framed, so that it can be copied.
    fn code(&mut self, info: &str, code: &str) {
        self.end_line();
        let screen = self.screen;
        let code = code.replace("\r\n", "\n");
        let language = language_of_fence(info).filter(|_| screen.has_colour);
        if !screen.has_colour {
            self.verbatim(&screen.paint(Tone::Plain, &format!("```{info}")));
        }
        for pieces in highlight_lines(&code, language) {
            let plain = match pieces.first().and_then(|it| it.0.chars().next()) {
                Some('+') if info == "diff" => Tone::Good,
                Some('-') if info == "diff" => Tone::Bad,
                _ => Tone::Plain,
            };
            let paint = |(text, token): &(&str, Option<Token>)| {
                screen.styled(&token.map_or(plain.style(), style_of), text)
            };
            self.verbatim(&pieces.iter().map(paint).collect::<String>());
        }
        if !screen.has_colour {
            self.verbatim("```");
        }
    }

    fn style(&self) -> Style {
        self.styles.last().cloned().unwrap_or_default()
    }

    fn add(&mut self, text: &str) {
        for piece in text.split_inclusive('\n') {
            self.text += &self.screen.words(&self.style(), piece.trim_end_matches(['\r', '\n']));
            if piece.ends_with('\n') {
                self.end_line();
            }
        }
    }

    fn end_line(&mut self) {
        let text = std::mem::take(&mut self.text);
        if !text.is_empty() {
            let lead = self.take_lead();
            self.lines.extend(self.screen.wrap(&text, &lead, &self.indent()));
        }
    }

    fn verbatim(&mut self, painted: &str) {
        let lead = self.take_lead();
        self.lines.push((lead + painted).trim_end().to_owned());
    }

    fn take_lead(&mut self) -> String {
        let containers = self.containers.iter_mut().take(MAX_DEPTH);
        containers.map(|it| std::mem::replace(&mut it.lead, it.indent.clone())).collect()
    }

    fn indent(&self) -> String {
        self.containers.iter().take(MAX_DEPTH).map(|it| it.indent.as_str()).collect()
    }
}

fn style_of(token: Token) -> Style {
    let style = Style::new();
    match token {
        Token::Comment => style.dim(),
        Token::Text => style.green(),
        Token::Constant => style.yellow(),
        Token::Keyword => style.magenta(),
        Token::Type => style.cyan(),
        Token::Function => style.blue(),
    }
}
