//! The files that users bring, in real folders.

mod findings;
mod lessons;
mod todos;

use cairn_knowledge::{Edits, KnowledgeBase};
use cairn_testkit::Project;

const DATE: &str = "2026-03-01";

fn base(project: &Project) -> KnowledgeBase {
    KnowledgeBase::at(&project.root()).expect("a folder")
}

fn change<T>(
    project: &Project,
    work: impl FnOnce(&KnowledgeBase, &mut Edits) -> cairn_knowledge::Result<T>,
) -> T {
    let base = base(project);
    let mut edits = Edits::new(&base);
    let outcome = work(&base, &mut edits).expect("it can be done");
    cairn_repo::apply_steps(&edits.into_steps()).expect("it is written");
    outcome
}

fn text(project: &Project, path: &str) -> String {
    String::from_utf8(project.read(path)).expect("UTF-8")
}

/// As editors save it.
fn variants(clean: &str) -> [String; 5] {
    let crlf = clean.replace('\n', "\r\n");
    [
        clean.to_owned(),
        format!("\u{feff}{clean}"),
        format!("\u{feff}{crlf}"),
        crlf,
        format!("\n\n{}\n\n\n", clean.replace('\n', " \n")),
    ]
}
