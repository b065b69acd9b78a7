//! Review, triage, work and lessons: once round the loop here, and each part beside this.

mod ci;
mod learning;
mod review;
mod triage;
mod work;

use std::sync::{Arc, Mutex};

use cairn_testkit::{Cue, Project, assert_has, cued};
use serde_json::{Value, json};

use super::{NO_DISCOVERY, cue, say};
use crate::{
    sessions::{Rig, call, text},
    shop,
};

const CHECK: &str = "[checks]\ntest = '! grep -rn BROKEN --include=*.py .'\n";
const REVIEWER: &str = "reviewer on a panel";
const VALIDATOR: &str = "Try to refute each";
const AUDITOR: &str = "Another agent has worked on this";
const FAULTY: &str = "def round_up(x):\n    return x - 1\n\ndef tax(x):\n    return x * 0.2\n";

/// A rig whose model can be given other cues as a test goes on.
struct Loop {
    rig: Rig,
    cues: Arc<Mutex<Vec<Cue>>>,
}

impl Loop {
    fn new(config: &str) -> Self {
        Self::around(shop(), config)
    }

    /// Until it is told otherwise, the model finds nothing, confirms all and accepts all.
    fn around(project: Project, config: &str) -> Self {
        let cues = Arc::new(Mutex::new(vec![
            cue(REVIEWER, report(&[])),
            cue(
                VALIDATOR,
                say(
                    json!({ "verdicts": (1..9).map(|it| json!({ "number": it, "stands": true, "reason": "traced" })).collect::<Vec<_>>() }),
                ),
            ),
            cue(AUDITOR, say(json!({ "resolved": true, "reason": "it is there", "met": [1] }))),
            cue("Look at the code behind", "@say {}"),
            cue("Is one mistake being made again", "@say {}"),
            cue("Review this change", "@say Nothing."),
        ]));
        let shared = cues.clone();
        let script = move |request: &_| {
            let now = shared.lock().expect("no panic").clone();
            cued(now)(request)
        };
        Self { rig: Rig::scripted(project, &format!("{NO_DISCOVERY}{config}"), script), cues }
    }

    fn on(&self, words: &str, script: impl Into<String>) {
        self.cues.lock().expect("no panic").insert(0, cue(words, script));
    }

    fn finds(&self, reviewer: &str, findings: &[Value]) {
        self.on(&format!("the {reviewer} {REVIEWER}"), report(findings));
    }

    /// Each as `ID STATUS`.
    fn todos(&self) -> Vec<String> {
        let all = self.ends(0, &["todos"])["todos"].as_array().cloned().expect("a list");
        all.iter().map(|it| format!("{} {}", text(&it["id"]), text(&it["status"]))).collect()
    }

    fn todo(&self, id: &str) -> String {
        text(&self.ends(0, &["todos", "show", id])["content"])
    }
}

impl std::ops::Deref for Loop {
    type Target = Rig;

    fn deref(&self) -> &Rig {
        &self.rig
    }
}

fn finding(title: &str, priority: &str, quote: &str) -> Value {
    json!({
        "title": title, "priority": priority, "path": "money.py", "line": 1, "quote": quote,
        "problem": "Any price shows it.", "suggestion": "Mend it.", "confidence": "high",
    })
}

fn rounds_down() -> Value {
    finding("Rounding goes down", "p1", "return x - 1")
}

fn report(findings: &[Value]) -> String {
    say(
        json!({ "summary": "Looked at the money.", "findings": findings, "sections": [{ "heading": "Risk matrix", "content": "# High" }] }),
    )
}

fn edit(path: &str, search: &str, replace: &str) -> String {
    call("apply_edits", json!({ "path": path, "search": search, "replace": replace }))
}

/// Each as `STATUS TITLE`.
fn findings(report: &Value) -> Vec<String> {
    let all = report["output"]["findings"].as_array().expect("a list");
    all.iter().map(|it| format!("{} {}", text(&it["status"]), text(&it["title"]))).collect()
}

#[test]
fn one_round_of_review_triage_and_work_makes_the_next_better() {
    let rig = Loop::new(CHECK);
    let trunk = rig.git(&["branch", "--show-current"]);
    rig.git(&["checkout", "-qb", "feature"]);
    rig.write("money.py", FAULTY);
    rig.commit();
    let magic = finding("The tax rate is a magic number", "p3", "return x * 0.2");
    rig.finds(
        "correctness",
        &[rounds_down(), finding("Runs the user's input", "p1", "eval(x)"), magic],
    );

    let first = rig.ends(0, &["review", "feature"]);
    assert_eq!(findings(&first), ["new Rounding goes down", "new The tax rate is a magic number"]);
    assert_has(
        &text(&first["text"]),
        &["Dropped 1: 1 with a quote that is not in the file", "cairn triage"],
    );
    assert_has(
        &rig.text_of("todos/001-pending-p1-rounding-goes-down.md"),
        &["return x - 1", "Looked at the money.", "#### Risk matrix"],
    );
    assert!(rig.prompts_with(VALIDATOR).iter().all(|it| !it.contains("Runs the user's input")));

    rig.ends(
        0,
        &["triage", "--approve", "1", "--reject", "2", "--reason", "the law fixes that rate"],
    );
    assert_eq!(rig.todos(), ["001 ready"]);

    rig.on("Resolve todo 001", edit("money.py", "x - 1", "BROKEN"));
    let failed = rig.ends(1, &["work"]);
    assert_has(&text(&failed["text"]), &["failed, and stays ready", "Checks failed: test"]);
    assert_eq!(rig.todos(), ["001 ready"]);

    let lesson = json!({ "context": "Rounding prices", "action": "Use the ceiling, never an offset", "rationale": "An offset lost a cent", "category": "money", "symbols": ["round_up"] });
    rig.on("Resolve todo 001", edit("money.py", "BROKEN", "-(-x // 1)"));
    rig.on(AUDITOR, say(json!({ "resolved": true, "reason": "it rounds up", "lesson": lesson })));
    rig.ends(0, &["work", "p1"]);
    assert_eq!(rig.todos(), ["001 complete"]);
    assert_has(&rig.todo("1"), &["Work failed", "Checks passed: test.", "## Resolution"]);

    rig.commit();
    rig.git(&["checkout", "-q", trunk.trim()]);
    rig.write("money.py", format!("import math\n\n\n{}", rig.text_of("money.py")));
    rig.commit();
    rig.git(&["checkout", "-q", "feature"]);
    rig.git(&["rebase", "-q", trunk.trim()]);

    assert!(rig.prompts_with(REVIEWER).iter().all(|it| !it.contains("Use the ceiling")));
    rig.finds("correctness", &[]);
    rig.finds("python", &[finding("Name that constant", "p3", "x * 0.2")]);
    let second = rig.ends(0, &["review", "feature"]);
    assert_has(
        &rig.prompts_with(REVIEWER).pop().expect("a request"),
        &["<lessons>", "Use the ceiling, never an offset"],
    );
    assert_eq!(findings(&second), ["fixed Rounding goes down"]);
    assert_has(&text(&second["text"]), &["dismissed before: the law fixes that rate"]);
    assert_eq!(rig.todos(), ["001 complete"]);

    rig.write("money.py", rig.text_of("money.py").replace("0.2", "0.25"));
    rig.finds("python", &[finding("Name that constant", "p3", "x * 0.25")]);
    assert_eq!(findings(&rig.ends(0, &["review"])), ["new Name that constant"]);
    assert_eq!(rig.todos(), ["001 complete", "003 pending"]);
}
