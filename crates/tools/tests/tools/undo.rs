use cairn_repo::Roots;
use cairn_store::{ChangeState, Store};
use cairn_tools::undo::{ListChanges, Undo};
use serde_json::json;

use crate::{Agent, assert_has, with_agent};

fn undo(user: &Agent, id: Option<i64>) -> Result<String, String> {
    user.run(Undo { id }).map(|it| it.summary).map_err(|error| error.to_string())
}

#[test]
fn undo_goes_back_change_by_change_and_can_itself_be_undone() {
    let (project, agent) = with_agent(&[("a.txt", "1\n")]);
    let user = Agent::user(&project);
    agent.replace("a.txt", "1", "2");
    let named = json!({ "path": "a.txt", "search": "2", "replace": "3", "operation_id": "x" });
    agent.text("apply_edits", named.clone());
    assert_has(&undo(&user, None).unwrap(), &["Undid change 2: Edited a.txt"]);
    assert_has(&agent.refusal("apply_edits", named), &["the user has undone it"]);
    assert_has(&undo(&user, Some(2)).unwrap_err(), &["undone already"]);
    undo(&user, None).unwrap();
    assert_eq!(project.read("a.txt"), b"1\n");
    assert_has(&undo(&user, None).unwrap_err(), &["no change here"]);

    undo(&user, Some(4)).unwrap();
    assert_eq!(project.read("a.txt"), b"2\n");
    let states: Vec<_> =
        user.run(ListChanges { count: 9 }).unwrap().iter().map(|it| (it.id, it.state)).collect();
    assert_eq!(states, [(5, "done"), (4, "undone"), (3, "done"), (2, "undone"), (1, "done")]);
}

#[test]
fn undo_refuses_when_the_file_has_changed_since() {
    for (tool, arguments, touched) in [
        ("apply_edits", json!({ "path": "a.txt", "rewrite": "2" }), "a.txt"),
        ("file_actions", json!({ "action": "create", "path": "new/c.txt" }), "new/c.txt"),
        ("file_actions", json!({ "action": "delete", "path": "a.txt" }), "a.txt"),
        (
            "file_actions",
            json!({ "action": "move", "path": "a.txt", "new_path": "c.txt" }),
            "a.txt",
        ),
        (
            "file_actions",
            json!({ "action": "move", "path": "a.txt", "new_path": "b.txt", "if_exists": "overwrite" }),
            "b.txt",
        ),
    ] {
        let (project, agent) = with_agent(&[("a.txt", "1"), ("b.txt", "b")]);
        agent.text(tool, arguments);
        project.write(touched, "the user's own work");
        let (before, user) = (project.files(), Agent::user(&project));
        assert_has(&undo(&user, None).unwrap_err(), &["cannot undo change 1", "has changed since"]);
        assert_eq!(
            (project.files(), user.run(ListChanges { count: 9 }).unwrap().len()),
            (before, 1)
        );
    }
}

#[test]
fn undo_works_from_a_subfolder_but_not_from_another_project() {
    let (project, agent) = with_agent(&[("a.txt", "1"), ("sub/b.txt", "")]);
    agent.replace("a.txt", "1", "2");
    let mut user = Agent::user(&project);
    for elsewhere in [project.home(), project.path("..")] {
        user.0.start = Roots::open(&[elsewhere]).ok();
        assert_has(&undo(&user, None).unwrap_err(), &["no change here"]);
    }
    user.0.start = Roots::open(&[project.path("sub")]).ok();
    undo(&user, None).unwrap();
    assert_eq!(project.read("a.txt"), b"1");
}

#[test]
fn a_change_that_a_crash_cut_off_is_not_run_again_and_can_be_undone() {
    for was_written in [true, false] {
        let (project, agent) = with_agent(&[("a.txt", "1")]);
        let request =
            json!({ "path": "a.txt", "search": "1", "replace": "12", "operation_id": "x" });
        agent.text("apply_edits", request.clone());
        let store = Store::open(&project.home().join("data/cairn.db")).unwrap();
        store.write(|it| it.set_change_state(1, ChangeState::Pending)).unwrap();
        if !was_written {
            project.write("a.txt", "1");
        }
        assert_has(&agent.refusal("apply_edits", request), &["outcome unknown"]);
        let summary = undo(&Agent::user(&project), None).unwrap();
        assert_eq!(
            (summary.starts_with("Undid"), project.read("a.txt")),
            (was_written, b"1".into())
        );
    }
}
