//! Codifying, where lessons turn up, and generating commands.

use cairn_host::sessions::request::StartSession;
use cairn_sessions::Role;
use cairn_testhost::task;
use cairn_testkit::{assert_has, call};
use serde_json::json;

use crate::{
    harness::{Rig, run, say},
    panel::{FAULTY, REVIEWER, review_by},
};

#[test]
fn a_model_words_a_lesson_which_then_reaches_any_workflow_in_any_worktree() {
    let rig = Rig::with_panel("");
    let lesson = json!({ "context": "Sending invoice mails", "action": "Queue them", "rationale": "SMTP stalls", "category": "Mail", "tags": ["invoice"] });
    rig.on("The user wants this remembered", say(lesson));
    let id = rig.completes(&run("codify", "smtp hung the checkout again")).output["id"].take();
    assert_eq!(rig.lessons()[0].lesson.category, "mail");
    let same = json!({ "context": "Other", "action": "Words", "category": "x", "tags": [], "same_as": id });
    rig.on("The user wants this remembered", say(same));
    assert_eq!(rig.completes(&run("codify", "invoice mails block")).output["is_new"], false);

    rig.add_workflow("twice", "---\nsteps:\n  - { id: a, agent: self, prompt: First }\n  - { id: b, agent: self, prompt: Second }\n  - { id: c, agent: explore, prompt: Third }\n---");
    rig.completes(&run("twice", "resend invoice mails").in_worktree());
    rig.completes(&run("twice", "paint the logo"));
    let has_lesson =
        |words| Vec::from_iter(rig.prompts_with(words).iter().map(|it| it.contains("Queue them")));
    assert_eq!(
        ["First", "Second", "Third"].map(has_lesson),
        [[true, false], [false, false], [true, false]]
    );

    let add = call("lessons", json!({ "op": "add", "action": "Mine" }));
    let explorer = StartSession { role: Role::Explore, ..task(&add) };
    assert_has(&rig.user().complete(explorer).text, &["may not write files"]);
    assert_has(&rig.user().agent(&add).text, &["Kept .knowledge/learnings/mine"]);
}

#[test]
fn what_is_generated_is_validated_first_and_can_be_run_at_once() {
    let rig = Rig::with_panel("");
    let design = |kind: &str, name: &str, definition: &str| {
        say(json!({ "kind": kind, "name": name, "definition": definition }))
    };
    let wanted = "The user wants a new command";
    let workflow = "---\nneeds_task: false\nsteps:\n  - { id: count, run: wc -l < money.py }\n---\n## result\n{{ count.output | trim }} lines";
    rig.on(
        wanted,
        design("workflow", "Line Count", &workflow.replace("count.output", "cuont.output")),
    );
    rig.on(
        "That file was refused: line-count:7: no earlier step",
        design("workflow", "Line Count", &format!("```markdown\n{workflow}\n```")),
    );
    let generate = run("generate", "count the lines");
    assert_has(
        &rig.completes(&generate.with_flag("dry_run")).text,
        &["wc -l", "Nothing was written"],
    );
    assert_eq!(rig.changes(), "");
    rig.completes(&generate);
    assert_eq!(rig.changes(), "?? .cairn/workflows/line-count.md\n");
    assert_eq!(rig.completes(&run("line-count", "")).text, "2 lines");

    rig.on(wanted, design("reviewer", "dates", "---\nwords: [tax]\n---\nMind the fiscal year."));
    rig.completes(&run("generate", "review dates"));
    rig.write("money.py", FAULTY);
    assert_eq!(rig.completes(&review_by("dates", "")).output["reviewers"], json!(["dates"]));
    assert_has(&rig.prompts_with(REVIEWER)[0], &["Mind the fiscal year."]);

    rig.on("That file was refused", design("reviewer", "dates", "Another."));
    rig.fails_with(&run("generate", "again"), &["there is a command `dates` already"]);
    assert_has(&rig.text_of(".cairn/reviewers/dates.md"), &["fiscal"]);
}

#[test]
fn a_lesson_keeps_each_reason_its_category_and_its_paths_from_any_folder() {
    let rig = Rig::new("");
    let user = rig.user().in_folder(rig.path("lib"));
    for why in ["They get lost.", "An audit asked."] {
        let lesson = json!({ "op": "add", "action": "Number the lines", "rationale": why, "category": "Größe", "paths": ["notes.txt"] });
        user.tool("lessons", lesson);
    }
    let id = rig.lessons().remove(0).lesson.id;
    user.tool("lessons", json!({ "op": "edit", "id": id, "paths": ["lib/notes.txt", "cart.py"] }));
    let [shown] = &rig.lessons()[..] else { panic!("the lessons were not joined") };
    assert_eq!(shown.lesson.rationale, "They get lost.\n\nAn audit asked.");
    assert_eq!(shown.lesson.category, "größe");
    assert_eq!(shown.lesson.paths, ["lib/notes.txt", "cart.py"]);
    for query in ["notes.txt", "GRÖßE"] {
        let found = user.tool("lessons", json!({ "op": "search", "query": query }));
        assert_has(&found.text, &["Number the lines"]);
    }
}
