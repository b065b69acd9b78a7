//! Markdown in which HTML is text, an image is a link, and a link leads only to the web.

use askama::filters::Safe;
use cairn_codemap::language_of_fence;
use pulldown_cmark::{
    Alignment, CodeBlockKind, Event, HeadingLevel, LinkType, Options, Parser, Tag, TagEnd, html,
};

use super::code::highlighted_lines;

const SCHEMES: [&str; 3] = ["http://", "https://", "mailto:"];
/// How many levels of headings the page itself uses.
const HEADINGS_ABOVE: usize = 2;

pub(in crate::ui) fn markdown(text: &str) -> Safe<String> {
    let options = Options::ENABLE_TABLES | Options::ENABLE_STRIKETHROUGH;
    let mut source = Parser::new_ext(text, options);
    let mut safe = Vec::new();
    // For each link or image that is open, whether it became a link.
    let mut links: Vec<bool> = Vec::new();
    while let Some(event) = source.next() {
        let event = match event {
            Event::Start(Tag::CodeBlock(kind)) => {
                Event::Html(code_block(&kind, &mut source).into())
            }
            Event::Start(Tag::HtmlBlock) => Event::Html("<p class=\"verbatim\">".into()),
            Event::End(TagEnd::HtmlBlock) => Event::End(TagEnd::Paragraph),
            Event::Html(text) | Event::InlineHtml(text) => Event::Text(text),
            Event::Start(
                Tag::Link { dest_url, link_type, .. } | Tag::Image { dest_url, link_type, .. },
            ) => {
                let scheme = if link_type == LinkType::Email { "mailto:" } else { "" };
                let is_in_link = links.contains(&true);
                let opening =
                    if is_in_link { None } else { link_to(&format!("{scheme}{dest_url}")) };
                links.push(opening.is_some());
                Event::InlineHtml(opening.unwrap_or_default().into())
            }
            Event::End(TagEnd::Link | TagEnd::Image) => {
                // A link with no words of its own would not be seen.
                if matches!(safe.last(), Some(Event::InlineHtml(it)) if it.starts_with("<a ")) {
                    safe.push(Event::Text("link".into()));
                }
                Event::InlineHtml(if links.pop() == Some(true) { "</a>" } else { "" }.into())
            }
            // Alignment would be a style attribute, which the page's policy forbids.
            Event::Start(Tag::Table(columns)) => {
                Event::Start(Tag::Table(vec![Alignment::None; columns.len()]))
            }
            Event::Start(Tag::Heading { level, id, classes, attrs }) => {
                Event::Start(Tag::Heading { level: lowered(level), id, classes, attrs })
            }
            Event::End(TagEnd::Heading(level)) => Event::End(TagEnd::Heading(lowered(level))),
            // Reports put one fact on each line.
            Event::SoftBreak => Event::HardBreak,
            other => other,
        };
        safe.push(event);
    }
    let mut out = String::new();
    html::push_html(&mut out, safe.into_iter());
    Safe(out)
}

fn code_block(kind: &CodeBlockKind, source: &mut Parser) -> String {
    let text_of =
        |event| if let Event::Text(text) = event { Some(text.into_string()) } else { None };
    let code: String = source.map_while(text_of).collect();
    let info = if let CodeBlockKind::Fenced(info) = kind { info } else { "" };
    let mut lines = highlighted_lines(&code, language_of_fence(info));
    if info == "diff" {
        for line in &mut lines {
            let class = match line.chars().next() {
                Some('+') => "added",
                Some('-') => "removed",
                _ => continue,
            };
            *line = format!("<span class=\"{class}\">{line}</span>");
        }
    }
    format!("<pre><code>{}</code></pre>", lines.join("\n"))
}

fn link_to(address: &str) -> Option<String> {
    let is_web = SCHEMES
        .iter()
        .any(|it| address.get(..it.len()).is_some_and(|own| own.eq_ignore_ascii_case(it)));
    let address = super::escaped(address);
    is_web.then(|| {
        format!("<a href=\"{address}\" title=\"{address}\" target=\"_blank\" rel=\"noreferrer\">")
    })
}

fn lowered(level: HeadingLevel) -> HeadingLevel {
    (level as usize + HEADINGS_ABOVE).try_into().unwrap_or(HeadingLevel::H6)
}
