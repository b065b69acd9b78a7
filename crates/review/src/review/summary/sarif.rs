//! Renders a review as SARIF, for code scanners.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::{Novelty, Outcome, ReviewSummary, Row};

impl ReviewSummary<'_> {
    pub(super) fn sarif(&self) -> Value {
        let rule_of = |row: &Row| row.reviewers.first().cloned().unwrap_or("review".to_owned());
        let result = |row: &Row| {
            let words = [
                Some(format!("{}.", row.title.trim_end_matches('.'))),
                row.problem.clone(),
                row.suggestion.as_ref().map(|it| format!("Suggested: {it}")),
            ];
            // A viewer would turn `](` into a link.
            let message =
                words.into_iter().flatten().collect::<Vec<_>>().join(" ").replace("](", "] (");
            let region = json!({ "startLine": row.line.max(1), "endLine": row.end_line.max(1) });
            json!({
                "ruleId": rule_of(row),
                "level": (["error", "warning", "note"][row.priority as usize]),
                "baselineState": if row.status == Novelty::New { "new" } else { "unchanged" },
                "message": { "text": message },
                "locations": [{ "physicalLocation": { "artifactLocation": { "uri": as_uri(&row.path) }, "region": region } }],
                "partialFingerprints": { "cairnFinding/v1": row.id },
            })
        };
        let rules: BTreeSet<String> = self.standing().map(rule_of).collect();
        let rules: Vec<Value> = rules.iter().map(|id| json!({ "id": id })).collect();
        let notice = |text| json!({ "level": "error", "message": { "text": text } });
        let notices = Vec::from_iter(self.failed.iter().chain(&self.panel.unreviewed).map(notice));
        json!({
            "$schema": "https://json.schemastore.org/sarif-2.1.0.json",
            "version": "2.1.0",
            "runs": [{
                "tool": { "driver": { "name": "Cairn", "version": env!("CARGO_PKG_VERSION"), "rules": rules } },
                "invocations": [{ "executionSuccessful": self.outcome() != Outcome::Incomplete, "toolExecutionNotifications": notices }],
                "results": self.standing().map(result).collect::<Vec<_>>(),
            }],
        })
    }
}

fn as_uri(path: &str) -> String {
    let encode = |byte: u8| {
        if byte.is_ascii_alphanumeric() || b"/-._~".contains(&byte) {
            char::from(byte).to_string()
        } else {
            format!("%{byte:02X}")
        }
    };
    path.bytes().map(encode).collect()
}
