//! Once round the loop of review, triage, work and lessons.

use cairn_review::todos::TodoOp;
use cairn_testkit::assert_has;
use serde_json::json;

use crate::{
    harness::{CHECK, Rig, edit, run, say},
    panel::{AUDITOR, FAULTY, REVIEWER, VALIDATOR, about, finding, findings, rounds_down},
};

#[test]
fn one_round_of_review_triage_and_work_makes_the_next_better() {
    let rig = Rig::with_panel(CHECK);
    rig.git(&["checkout", "-qb", "feature"]);
    rig.write("money.py", FAULTY);
    rig.commit();
    let magic = finding("The tax rate is a magic number", "p3", "return x * 0.2");
    rig.finds(
        "correctness",
        &[rounds_down(), finding("Runs the user's input", "p1", "eval(x)"), magic],
    );

    let first = rig.completes(&run("review", "feature"));
    assert_eq!(findings(&first), ["new Rounding goes down", "new The tax rate is a magic number"]);
    assert_has(&first.text, &["Dropped 1: 1 with a quote that is not in the file", "cairn triage"]);
    assert_has(
        &rig.text_of("todos/001-pending-p1-rounding-goes-down.md"),
        &["return x - 1", "Looked at the money.", "#### Risk matrix"],
    );
    assert!(rig.prompts_with(VALIDATOR).iter().all(|it| !it.contains("Runs the user's input")));

    rig.reject("2", "the law fixes that rate");
    rig.ask(about(TodoOp::Approve, "1"));
    assert_eq!(rig.todos(), ["001 ready"]);

    rig.on("Resolve todo 001", edit("money.py", "x - 1", "BROKEN"));
    assert_has(
        &rig.fails(&run("work", "")).text,
        &["failed, and stays ready", "Checks failed: test"],
    );
    assert_eq!(rig.todos(), ["001 ready"]);

    let lesson = json!({ "context": "Rounding prices", "action": "Use the ceiling, never an offset", "rationale": "An offset lost a cent", "category": "money", "symbols": ["round_up"] });
    rig.on("Resolve todo 001", edit("money.py", "BROKEN", "-(-x // 1)"));
    rig.on(AUDITOR, say(json!({ "resolved": true, "reason": "it rounds up", "lesson": lesson })));
    rig.completes(&run("work", "p1"));
    assert_eq!(rig.todos(), ["001 complete"]);
    assert_has(&rig.todo("1").content, &["Work failed", "Checks passed: test.", "## Resolution"]);

    rig.commit();
    rig.git(&["checkout", "-q", "main"]);
    rig.write("money.py", format!("import math\n\n\n{}", rig.text_of("money.py")));
    rig.commit();
    rig.git(&["checkout", "-q", "feature"]);
    rig.git(&["rebase", "-q", "main"]);

    assert!(rig.prompts_with(REVIEWER).iter().all(|it| !it.contains("Use the ceiling")));
    rig.finds("correctness", &[]);
    rig.finds("python", &[finding("Name that constant", "p3", "x * 0.2")]);
    let second = rig.completes(&run("review", "feature"));
    assert_has(
        &rig.prompts_with(REVIEWER).pop().unwrap(),
        &["<lessons>", "Use the ceiling, never an offset"],
    );
    assert_eq!(findings(&second), ["fixed Rounding goes down"]);
    assert_has(&second.text, &["dismissed before: the law fixes that rate"]);
    assert_eq!(rig.todos(), ["001 complete"]);

    rig.write("money.py", rig.text_of("money.py").replace("0.2", "0.25"));
    rig.finds("python", &[finding("Name that constant", "p3", "x * 0.25")]);
    assert_eq!(findings(&rig.completes(&run("review", ""))), ["new Name that constant"]);
    assert_eq!(rig.todos(), ["001 complete", "003 pending"]);
}
