use std::os::unix::fs::symlink;

use crate::*;

fn system_prompt(rig: &Rig) -> String {
    rig.server.requests().last().expect("a request").body["messages"][0]["content"].to_string()
}

#[test]
fn skills_are_listed_by_description_and_loaded_on_request() {
    let rig = Rig::with_config("[sandbox]\n");
    rig.agent("Hello");
    assert_lacks(&rig.server.requests()[0].body.to_string(), &["skill"]);

    let own = rig.home().join(".claude/skills/release");
    let text = "\u{feff}---\r\nname: release\r\ndescription: >\r\n  Cuts a release:\r\n  tags it\r\n---\r\nRun tag.sh.\r\n";
    rig.write(own.join("SKILL.md"), text);
    rig.write(own.join("tag.sh"), "echo tagged\n");
    rig.write(own.join(".env"), "TOKEN=quince\n");
    rig.write(rig.home().join(".agents/skills/lint/SKILL.md"), "The user's lint\n");
    rig.write(".agents/skills/lint/SKILL.md", "# The project's lint\nUse ruff.\n");
    rig.write(
        ".claude/skills/deploy/SKILL.md",
        "---\ndescription: Deploys\ndisable-model-invocation: true\n---\n",
    );
    rig.write(rig.home().join("private/SKILL.md"), "Private notes\n");
    symlink(rig.home().join("private"), rig.path(".claude/skills/out")).unwrap();
    let load = |file: &str| call("skill", json!({ "name": "release", "file": file }));
    let script = load("")
        + &load("tag.sh")
        + &load("../../../private/SKILL.md")
        + &load(".env")
        + &shell(&format!("cd {}; sh tag.sh; cat .env", own.display()));
    let report = rig.yes().agent(&script);
    assert_has(&report.warnings.concat(), &["skills/out is left out"]);
    let results = rig.results(&report.session_id);
    assert_has(
        &system_prompt(&rig),
        &["- release: Cuts a release: tags it", "- lint: The project's lint"],
    );
    assert_lacks(&system_prompt(&rig), &["tag.sh", "user's lint", "Private", "Deploys"]);
    assert!(
        results[0].starts_with("Run tag.sh.") && results[0].contains("files: "),
        "{}",
        results[0]
    );
    assert_eq!(results[1], "echo tagged\n");
    assert_has(&results[2], &["is outside"]);
    assert_has(&results[3], &["secret"]);
    assert_has(&results[4], &["tagged"]);
    assert!(!rig.has_full_sandbox() || !results[4].contains("quince"), "{}", results[4]);

    rig.agent("Use the deploy skill");
    assert_has(&system_prompt(&rig), &["- deploy: Deploys"]);
}
