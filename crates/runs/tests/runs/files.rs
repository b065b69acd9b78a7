//! The user's and the project's own workflows, and the ways to start one.

use cairn_host::operations::sessions::{SessionInput, TellSession};
use cairn_operation::Error;
use cairn_runs::operations::{
    editing::DeleteWorkflow,
    managing::{AddWorkflow, ShowWorkflow, WorkflowSource},
};
use cairn_sessions::Role;
use cairn_testhost::task;
use cairn_testkit::assert_has;
use cairn_tools::undo::Undo;
use serde_json::json;

use crate::harness::{Rig, Run, completed, run, say};

#[test]
fn a_repoprompt_workflow_is_a_plain_prompt_in_which_nothing_else_is_special() {
    let rig = Rig::new("");
    rig.on("Audit", "@say Audited.");
    let front = "\u{feff}---\r\nid: 1F\r\nname: \"My: Audit\"\r\naccent_color: #FF0000\r\ndescription: Look: closely\r\n---\r\n";
    rig.write(
        "Security Audit.md",
        format!("{front}Audit $ARGUMENTS, {{{{ x }}}} {{% y\r\n## scan\r\n$ARGUMENTS\r\n"),
    );
    rig.write("skills/tidy/SKILL.md", "Audit it all.\n");
    let import = |path: &str| AddWorkflow {
        is_confirmed: true,
        name: None,
        source: WorkflowSource::File(path.into()),
        in_project: false,
    };
    rig.ask(import("Security Audit.md"));
    rig.ask(import("skills/tidy/SKILL.md"));
    assert_has(&rig.user().refusal(import("Security Audit.md")), &["exists already"]);
    assert_eq!(rig.ask(ShowWorkflow("security-audit".into())).description, "Look: closely");
    assert_eq!(rig.completes(&run("security-audit", "the {{ cart }}")).text, "Audited.");
    rig.completes(&run("tidy", "gently"));
    assert_eq!(
        rig.prompts_with("Audit"),
        ["Audit the {{ cart }}, {{ x }} {% y\n## scan\nthe {{ cart }}", "Audit it all.\n\ngently"]
    );
}

#[test]
fn an_interview_comes_first_and_its_answers_join_the_task() {
    let rig = Rig::new("[workflows]\ninterview = true");
    rig.on("Fix", "@say Fixed.");
    rig.on("wants to be asked", say(json!({ "questions": [{ "question": "Which cart?" }] })));
    rig.add_workflow("fix", "Fix $ARGUMENTS");
    completed(rig.respond(&rig.waits(&run("fix", "the cart")), "the red one"));
    rig.completes(&Run { interviews: Some(false), ..run("fix", "the till") });
    assert_eq!(
        rig.prompts_with("Fix"),
        ["Fix the cart\n\nThe user has clarified:\n- Which cart? the red one", "Fix the till"]
    );
}

#[test]
fn each_spelling_starts_a_workflow_inside_a_session_which_keeps_its_conversation() {
    let rig = Rig::new("");
    let user = rig.user();
    rig.add_workflow("recall", "@count $ARGUMENTS");
    let id = user.agent("quince\n@say Noted.").session_id;
    for (spelling, count) in [("/cairn-recall", 1), ("/rp-recall", 2), ("/Recall", 3)] {
        let report = completed(user.send(&id, &format!("{spelling} quince")));
        assert_eq!(report.workflow.as_deref(), Some("recall"));
        assert_eq!(report.text, format!("Heard {count} times"));
    }
    assert_eq!(completed(user.send(&id, "/usr/bin is a path\n@say So it is.")).text, "So it is.");
    let error_of = |id: &str, text: &str| {
        let what = SessionInput::Message { text: text.into(), steers: false };
        user.try_run(TellSession { id: id.into(), what }).unwrap_err()
    };
    let mistyped = error_of(&id, "/cairn-recal x");
    assert!(
        matches!(&mistyped, Error::BadCall(why) if why.contains("did you mean `recall`?")),
        "{mistyped}"
    );
    assert_eq!(user.agent("/rp-recall pear").workflow.as_deref(), Some("recall"));

    let mut explore = task("@say Here.");
    explore.role = Role::Explore;
    let refusal = error_of(&user.complete(explore).session_id, "/cairn-build x");
    assert!(
        matches!(&refusal, Error::Refused(why) if why.contains("more than the role explore")),
        "{refusal}"
    );
    assert_eq!(rig.changes(), "");
}

#[test]
fn a_workflow_replaces_a_built_in_one_only_with_consent_and_until_it_is_deleted() {
    let rig = Rig::new("");
    let clone = |name: &str, is_confirmed| AddWorkflow {
        name: Some(name.into()),
        source: WorkflowSource::Clone("plan".into()),
        in_project: false,
        is_confirmed,
    };
    let delete = || DeleteWorkflow { name: "build".into() };
    assert_eq!(rig.ask(clone("quick-plan", false)).title, "Quick plan");
    assert_has(
        &rig.user().refusal(clone("build", false)),
        &["place of the built-in workflow build"],
    );
    assert_has(&rig.user().refusal(delete()), &["built in"]);
    let file = rig.ask(clone("build", true)).path.unwrap();
    let deleted = rig.ask(delete());
    assert!(rig.ask(ShowWorkflow("build".into())).path.is_none() && !file.exists());
    rig.ask(Undo { id: deleted.change_id });
    assert_eq!(rig.ask(ShowWorkflow("build".into())).path, Some(file));
}
