//! A session's own changes, as a diff.

use cairn_host::operations::sessions::diff::{DiffPart, DiffSession, SessionDiff};

use crate::*;

fn diff_of(rig: &Rig, id: &str) -> SessionDiff {
    rig.run(DiffSession { id: id.into(), part: DiffPart::Whole })
}

fn edit(path: &str, search: &str, replace: &str) -> String {
    call("apply_edits", json!({ "path": path, "search": search, "replace": replace }))
}

#[test]
fn the_diff_has_none_of_the_users_edits_and_git_can_take_it_back() {
    let lines: String = (1..=30).map(|it| format!("line {it}.\n")).collect();
    let files = [("long.txt", &*lines), ("old name.txt", "a\nb\n"), ("gone.txt", "no newline")];
    let rig = Rig::around(Project::in_git(&files), "");
    let user_edits = |old, new| rig.write("long.txt", rig.text_of("long.txt").replace(old, new));
    user_edits("line 1.", "mine before");
    let moving = json!({ "action": "move", "path": "old name.txt", "new_path": "größe.txt" });
    let script = [
        edit("long.txt", "line 10.", "first"),
        call("file_actions", moving),
        edit("größe.txt", "b", "c"),
        call("file_actions", json!({ "action": "delete", "path": "gone.txt" })),
        create("empty.txt", ""),
    ];
    let id = rig.agent(&script.concat());
    user_edits("line 30.", "mine between");
    rig.send(&id, &edit("long.txt", "line 20.", "second"));

    let shown = diff_of(&rig, &id);
    assert_eq!(shown.files, ["empty.txt", "gone.txt", "größe.txt", "long.txt", "old name.txt"]);
    assert_lacks(&shown.diff, &["mine"]);
    let patch = rig.home().join("session.patch");
    rig.write(&patch, &shown.diff);
    rig.git(&["apply", "--reverse", patch.to_str().unwrap()]);
    assert_eq!(rig.git(&["status", "--short"]), " M long.txt\n");
    assert_eq!(rig.git(&["diff", "--numstat"]), "2\t2\tlong.txt\n");
}

#[test]
fn a_command_that_makes_a_script_is_in_the_diff_and_what_was_undone_is_not() {
    let rig = Rig::new();
    let (id, ..) = rig.work_apart(&shell("echo true > run.sh; chmod +x run.sh money.py"));
    rig.send(&id, &create("later.txt", "x\n"));
    rig.run(UndoSession { only_last_turn: true, ..undo(&id) });
    let shown = diff_of(&rig, &id);
    assert_eq!(shown.files, ["money.py", "run.sh"]);
    assert_has(
        &shown.diff,
        &["old mode 100644\nnew mode 100755\n", "new file mode 100755\n", "+true"],
    );
}
