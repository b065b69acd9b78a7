//! What the user says while an agent works reaches it before it acts again.

use std::sync::{Arc, Barrier};

use cairn_sessions::{Decision, Response};

use crate::*;

fn responding(response: Response) -> SessionInput {
    SessionInput::Response { interaction_id: None, response }
}

#[test]
fn a_call_that_was_being_written_when_a_steer_came_does_not_run() {
    let meeting = Arc::new(Barrier::new(2));
    let model_side = meeting.clone();
    let rig = Rig::scripted("", move |request| {
        if request.texts().last().is_some_and(|it| it.starts_with("Tidy up")) {
            model_side.wait();
            model_side.wait();
        }
        scripted_model(request)
    });
    let deletion = call("file_actions", json!({ "action": "delete", "path": "lib/notes.txt" }));
    let id = rig.user().detach(&format!("Tidy up\n{deletion}"));
    meeting.wait();
    rig.run(steering(&id, "Keep the notes\n@say Kept"));
    meeting.wait();
    assert_eq!(rig.await_halt(&id).completed().text, "Kept");
    assert!(rig.path("lib/notes.txt").exists());
}

#[test]
fn an_outside_agent_is_refused_its_next_action_after_a_steer() {
    let rig = Rig::new();
    let id = rig.outside().approving().detach(&format!("@quietly {GATE}\n@write late.txt"));
    rig.at_gate(|| rig.run(steering(&id, "@say Stopped short")));
    assert_has(&rig.await_halt(&id).completed().text, &["Stopped short"]);
    assert!(!rig.path("late.txt").exists());
}

#[test]
fn a_note_beside_an_approval_is_read_after_the_approved_call_and_before_the_next() {
    let rig = Rig::new();
    let id = rig.waiting_agent(&(shell("touch allowed") + &create("next.txt", "")));
    let note = Some("@say Only that once".into());
    let response = Response { decision: Some(Decision::Allow), note, ..Response::default() };
    assert_eq!(rig.user().tell(&id, responding(response)).completed().text, "Only that once");
    assert!(rig.path("allowed").exists() && !rig.path("next.txt").exists());
}

#[test]
fn a_number_names_an_option_unless_it_comes_from_a_form() {
    let rig = Rig::new();
    let question = json!({ "questions": [{ "question": "Workers?", "options": ["One", "Many"] }] });
    for (is_literal, meant) in [(false, "Many"), (true, "2")] {
        let id = rig.waiting_agent(&call("ask_user", question.clone()));
        let response = Response { text: Some("2".into()), is_literal, ..Response::default() };
        let said = rig.user().tell(&id, responding(response)).completed().text;
        assert!(said.trim_end().ends_with(meant), "{said}");
    }
}
