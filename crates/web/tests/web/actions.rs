//! What forms and buttons do, with the arguments that their pages give them.

use cairn_engine::{settings::ReadSettings, trust::FindProjectFiles};
use cairn_testkit::{assert_has, assert_lacks};
use serde_json::json;

use crate::{
    Rig,
    browser::{arguments_after, send},
    call,
};

#[test]
fn a_request_is_answered_by_a_buttons_decision_or_by_typed_words() {
    let rig = Rig::new();
    let browser = rig.browser();
    let task = format!("{}@say Over", call("shell", json!({ "command": "touch made" })));
    for (response, answer) in [
        (json!({ "decision": { "refuse": "" }, "text": "yes" }), "refused<"),
        (json!({ "decision": { "refuse": "yes, but later" } }), "refused: yes, but later<"),
        (json!({ "text": "no, later" }), "refused: no, later<"),
        (json!({ "text": "yes" }), "allowed<"),
        (json!({ "decision": "allow" }), "allowed<"),
        (json!({ "decision": "always" }), "allowed, from now on<"),
    ] {
        let id = rig.agent(&task).session_id;
        let inbox = browser.page("/inbox");
        assert_has(&inbox, &["Run this command?", "touch made"]);
        let button = arguments_after(&inbox, "<button class=\"primary\"");
        assert_eq!(button["what"]["response"]["response"], json!({ "decision": "allow" }));
        let mut form = arguments_after(&inbox, "<form data-request");
        let fields = form["what"]["response"]["response"].as_object_mut().unwrap();
        fields.extend(response.as_object().unwrap().clone());
        browser.run("sessions send", form);
        rig.await_rest(&id);
        let page = browser.page(&format!("/session?id={id}"));
        assert_has(&page, &[&format!("Answered by the user: {answer}")]);
    }
}

#[test]
fn a_file_is_trusted_only_as_it_was_shown() {
    let rig = Rig::new();
    let browser = rig.browser();
    let shown = || arguments_after(&browser.page("/permissions"), "data-do=\"trust\"");
    rig.write(".cairn/config.toml", "checks.test = 'true'\n");
    let outdated = shown();
    rig.write(".cairn/config.toml", "checks.test = 'false'\n");
    assert_has(&browser.try_run("trust", outdated).unwrap_err(), &["changed since it was shown"]);
    for is_trusted in [true, false] {
        browser.run("trust", shown());
        assert_eq!(rig.run(FindProjectFiles)[0].trusted, is_trusted);
    }
}

#[cfg(unix)]
#[test]
fn checks_are_saved_only_as_they_were_shown() {
    let rig = Rig::new();
    let browser = rig.browser();
    rig.write("gradlew", "");
    let executable = std::os::unix::fs::PermissionsExt::from_mode(0o755);
    std::fs::set_permissions(rig.path("gradlew"), executable).unwrap();
    let shown = arguments_after(&browser.page("/permissions"), "data-do=\"setup --checks\"");
    let other = browser.try_run("setup --checks", json!({ "test": { "command": "true" } }));
    assert_has(&other.unwrap_err(), &["changed since it was shown"]);
    browser.run("setup --checks", shown);
    assert_eq!(rig.run(cairn_engine::setup::checks::ProposeChecks).configured, ["test"]);
}

#[test]
fn a_model_that_was_found_can_be_chosen() {
    let rig = Rig::new();
    let browser = rig.browser();
    let found = browser.run("setup", json!({ "asks_usual_ports": false, "server": rig.model.url }));
    let html = found["html"].as_str().unwrap();
    let model = html.split("<option selected>").nth(1).and_then(|it| it.split('<').next()).unwrap();
    let mut form = arguments_after(html, "data-do=\"setup --model\"");
    form["roster"] = json!([model, model]);
    browser.run("setup --model", form);
    assert_eq!(rig.run(ReadSettings).own.models.oracle, [model]);
}

#[test]
fn an_action_that_is_sent_again_is_done_once() {
    let rig = Rig::new();
    let browser = rig.browser();
    let action = json!({ "operation": "todos", "arguments": { "op": "create", "title": "Once" } });
    let post = |query: &str| {
        let url = format!("{}/do?{query}&k={}", browser.origin, browser.key);
        let headers = [("cookie", &*browser.cookie), ("origin", &*browser.origin)];
        send("POST", &url, &headers, &action.to_string()).body
    };
    assert_eq!(post("id=a"), post("id=a&age=1"));
    // This engine has not run for that long, so an earlier one may have done it.
    assert_has(&post("id=b&age=86400000"), &["no longer knows whether that was done"]);
    let todos = rig.files().into_keys().filter(|it| it.extension().is_some_and(|it| it == "md"));
    assert_eq!(todos.filter(|it| it.starts_with("todos")).count(), 1);
}

#[test]
fn a_refusal_names_a_place_in_the_ui_and_no_command_or_type() {
    let rig = Rig::new();
    let browser = rig.browser();
    browser.run("todos", json!({ "op": "create", "title": "Later" }));
    let started = browser.run("run", json!({ "assignment": { "workflow": "work" } }));
    let id = rig.await_rest(started["session_id"].as_str().unwrap()).session_id;
    let page = browser.page(&format!("/session?id={id}"));
    assert_has(&page, &["the Triage page"]);
    assert_lacks(&page, &["cairn triage"]);
    let refused = browser.try_run("context_builder", json!({ "instructions": "x", "budget": -5 }));
    assert_eq!(
        refused.unwrap_err(),
        "-5 is not allowed there; give a whole number that is not negative"
    );
}
