//! Reads a file in `docs/solutions/`, which gives one lesson for each problem that it solves.

use std::borrow::Cow;

use super::{Lesson, documents::Document, joined};
use crate::{front_matter::FrontMatter, markdown};

const SOLUTION: [&str; 4] = ["Solution", "Fix", "The Fix", "Resolution"];
const CAUSE: [&str; 2] = ["Root Cause", "Why This Works"];

pub(super) fn read(name: &str, text: &str) -> Vec<(Lesson, Document)> {
    let text = &*with_front_matter_first(text);
    let whole = whole_file(name, text);
    let problems = problems_in(text);
    if problems.len() < 2 {
        return vec![with_document(whole, text)];
    }
    let title = markdown::title(text).unwrap_or_default();
    let lesson = |(number, (heading, body)): (usize, (&str, &str))| {
        let section = |titles| markdown::section(body, titles).unwrap_or_default().to_owned();
        let heading = heading.trim_start_matches(|c: char| c.is_ascii_digit() || ". ".contains(c));
        let symptoms = section(&["Symptom", "Symptoms", "Problem"]);
        let lesson = Lesson {
            id: if number == 1 { name.to_owned() } else { format!("{name}#{number}") },
            context: joined([title.to_owned(), heading.to_owned(), symptoms], ": "),
            action: section(&SOLUTION),
            rationale: section(&CAUSE),
            ..whole.clone()
        };
        with_document(lesson, body)
    };
    (1..).zip(problems).map(lesson).collect()
}

fn with_document(lesson: Lesson, body: &str) -> (Lesson, Document) {
    let name = lesson.id.rsplit('/').next().unwrap_or_default();
    let document =
        Document::of(&format!("{name} {} {}", lesson.context, lesson.tags.join(" ")), body);
    (lesson, document)
}

/// The sections that have a solution of their own, each with its heading.
fn problems_in(text: &str) -> Vec<(&str, &str)> {
    let at_level = |level| {
        let mut sections = markdown::sections_at(text, level);
        sections.retain(|it| markdown::section(it.1, &SOLUTION).is_some());
        sections
    };
    [2, 3].into_iter().map(at_level).find(|it| it.len() > 1).unwrap_or_default()
}

fn with_front_matter_first(text: &str) -> Cow<'_, str> {
    let Some((title, rest)) = text.trim_start().split_once('\n') else { return text.into() };
    let front = FrontMatter::of(rest);
    if markdown::title(title).is_none() || front.keys().next().is_none() {
        return text.into();
    }
    let fields: String = rest.split_inclusive('\n').take(front.body_start()).collect();
    format!("{}\n{title}\n{}", fields.trim_end(), front.body()).into()
}

fn whole_file(name: &str, text: &str) -> Lesson {
    let front = FrontMatter::of(text);
    let field = |key| front.text(key).unwrap_or_default();
    let section = |titles| markdown::section(text, titles).map(str::to_owned);
    let title = markdown::title(text).map(str::to_owned).or(front.text("title"));
    let symptoms = front.list("symptoms").join("; ");
    let remedies = [section(&["Prevention", "Guidance"]), section(&SOLUTION)];
    let mut action = joined(remedies.into_iter().flatten(), "\n\n");
    if action.is_empty() {
        let body = front.body();
        let lines: Vec<&str> = body.lines().filter(|it| !it.starts_with("# ")).collect();
        lines.join("\n").trim().clone_into(&mut action);
    }
    let folder = name.split_once('/').map(|it| it.0.to_owned());
    let labels = ["module", "component"].into_iter().filter_map(|it| front.text(it));
    Lesson {
        id: name.to_owned(),
        timestamp: field("date"),
        source: "docs/solutions".to_owned(),
        context: joined([title.unwrap_or_default(), symptoms], ": "),
        action,
        rationale: section(&CAUSE).unwrap_or(field("root_cause")),
        tags: front.list("tags").into_iter().chain(labels).collect(),
        category: front
            .text("problem_type")
            .or(front.text("category"))
            .or(folder)
            .unwrap_or_default(),
        paths: front.list("paths"),
        symbols: front.list("symbols"),
        stale: field("status").eq_ignore_ascii_case("stale"),
        ..Lesson::default()
    }
}
