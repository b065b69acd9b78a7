//! Writes a todo for each finding that has none.

use cairn_knowledge::{
    Edits, Finding, FindingStatus, KnowledgeBase, Ledger, NewTodo, Todos,
    markdown::{fenced, one_line},
};
use cairn_operation::{Result, clock::today};
use cairn_repo::truncate;

use super::RecordFindings;

const MAX_REPORT_BYTES: usize = 50_000;

impl RecordFindings {
    /// The ledger comes first, with each todo's id, so that a second attempt gives the same ids.
    pub(super) fn write(
        &self,
        edits: &mut Edits,
        base: &KnowledgeBase,
        todos: &Todos,
        ledger: &mut Ledger,
        found: &[(String, Finding)],
        run: &str,
    ) -> Result<()> {
        let mut new = Vec::new();
        if !self.target.is_ci && !found.is_empty() {
            let mut ids = Todos::new_ids(base, ledger)?;
            for (key, finding) in found {
                let Some(entry) = ledger.get_mut(key).filter(|it| {
                    it.status == FindingStatus::Open && (it.todo.is_none() || it.run == run)
                }) else {
                    continue;
                };
                let id = entry.todo.get_or_insert_with(|| ids.next().unwrap_or_default()).clone();
                if todos.with_id(&id).is_empty() && new.iter().all(|(other, _)| *other != id) {
                    new.push((id, self.todo_for(key, finding)));
                }
            }
        }
        ledger.save(edits)?;
        for (id, todo) in &new {
            edits.create(&todo.path(id), &todo.text(id, &today())?)?;
        }
        Ok(())
    }

    fn todo_for(&self, key: &str, finding: &Finding) -> NewTodo {
        let Finding { title, place, reviewers, confidence, echoes, .. } = finding;
        let mut facts =
            vec![format!("Reported by {}, with {confidence} confidence.", reviewers.join(", "))];
        match self.verdict_on(finding) {
            Some(Some(verdict)) => facts.push(format!("Validated: {}", verdict.reason)),
            Some(None) => facts.push("Not validated: that pass failed.".to_owned()),
            None => {}
        }
        facts.extend(echoes.iter().map(|it| format!("Also from {it}")));
        let facts: String = facts.iter().map(|it| format!("- {}\n", one_line(it))).collect();
        let mut notes = String::new();
        if let Some(report) = self.reports.iter().find(|it| it.item.id == finding.report) {
            notes = format!("From the report of {}: {}", report.item.reviewer, report.summary);
            for section in &report.sections {
                notes += &format!("\n\n#### {}\n\n{}", one_line(&section.heading), section.content);
            }
        }
        let quote = fenced(truncate(&place.quote, MAX_REPORT_BYTES));
        NewTodo {
            title: title.clone(),
            priority: finding.priority,
            tags: ["code-review".to_owned()].into_iter().chain(reviewers.clone()).collect(),
            finding: Some(key.to_owned()),
            problem: finding.problem.clone(),
            findings: format!("At {}:{}:\n\n{quote}\n\n{facts}", place.path, place.line),
            solutions: finding.suggestion.clone(),
            criteria: vec![
                "The fault can no longer happen".to_owned(),
                "The project's checks pass".to_owned(),
            ],
            notes: truncate(&notes, MAX_REPORT_BYTES).to_owned(),
            origin: format!("Found in the review of {}", self.target.label),
            ..NewTodo::default()
        }
    }
}
