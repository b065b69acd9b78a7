//! Worktrees and merges that are cut off or damaged, and projects that are renamed.

use std::fs;

use super::*;

const APART: &str = "---\nsteps: [{ id: a, worktree: true, run: 'for n in $(seq 150); do echo $n > $n.txt; done' }]\n---";

fn merged_files(rig: &Rig) -> usize {
    (1..=150).filter(|it| rig.path(format!("{it}.txt")).exists()).count()
}

#[test]
fn a_kill_while_a_worktree_is_checked_out_ends_git_and_costs_no_file() {
    let rig = Rig::new();
    rig.write(rig.home().join("cairn/workflows/apart.md"), APART);
    rig.write(".gitattributes", "money.py filter=slow\n");
    rig.commit();
    rig.git(&[
        "config",
        "filter.slow.smudge",
        "[ -e ~/pid ] || { echo $$,$PPID > ~/pid; sleep 600; }; cat",
    ]);
    let id = id_of(&rig.ends(0, &["apart", "x", "--detach"]));
    let git = rig.await_pid("pid");
    rig.kill_engine();
    eventually(|| (!rig.is_alive(&git)).then_some(()));
    rig.refuses(1, &["worktrees", "apply", "--yes"], &["was cut off", "cairn worktrees remove"]);
    rig.ends(3, &["sessions", "resume", &id]);
    rig.ends(0, &["sessions", "respond", &id, "yes"]);
    assert!(merged_files(&rig) == 150 && rig.git(&["diff", "--name-only"]).is_empty());
    assert_eq!(rig.git(&["worktree", "list"]).lines().count(), 1);
}

#[test]
fn a_merge_that_is_cut_off_is_taken_back_and_leaves_nothing_for_git_to_add() {
    let rig = Rig::new();
    rig.write(
        rig.home().join("cairn/workflows/apart.md"),
        APART.replace("done'", "done; echo x > lib/z'"),
    );
    let id = id_of(&rig.ends(3, &["apart", "x"]));
    // A write waits for the lock on its folder.
    let lock = fs::File::open(rig.path("lib")).unwrap();
    lock.lock().unwrap();
    run(&rig, &["sessions", "respond", &id, "yes", "--detach"]);
    eventually(|| (merged_files(&rig) == 150).then_some(()));
    rig.kill_engine();
    drop(lock);
    rig.write("notes.md", "mine\n");
    rig.ends(3, &["sessions", "resume", &id]);
    assert_eq!(rig.git(&["status", "--short", "-uall"]), "?? notes.md\n");
    rig.ends(0, &["sessions", "respond", &id, "yes"]);
    assert!(merged_files(&rig) == 150 && rig.path("lib/z").exists());
}

#[test]
fn a_damaged_worktree_is_repaired_or_else_removed_with_its_files_kept() {
    let rig = Rig::new();
    let (_, name, folder) = rig.work_apart(&create("work.txt", "w"));
    fs::remove_file(folder.join(".git")).unwrap();
    assert_has(&run(&rig, &["worktrees", "preview"]).stdout, &["added     work.txt"]);
    fs::remove_dir_all(rig.path(".git/worktrees")).unwrap();
    rig.refuses(1, &["worktrees", "apply", "--yes"], &["is damaged"]);
    rig.refuses(1, &["worktrees", "remove", &name], &["--force"]);
    run(&rig, &["worktrees", "remove", &name, "--force"]);
    assert_eq!(rig.read(folder.with_file_name("removed").join(name).join("work.txt")), b"w");
    assert_eq!(rig.git(&["branch"]), "* main\n");
}

#[test]
fn sessions_and_worktrees_follow_a_project_that_is_renamed() {
    let rig = Rig::new();
    let (_, name, _) = rig.work_apart(&create("apart.txt", "a"));
    let id = rig.detach(
        &["--yes"],
        &(create("early.txt", "e") + &shell(GATE) + &create("lib/late.txt", "l")),
    );
    let renamed = rig.root().with_file_name("renamed");
    rig.at_gate(|| fs::rename(rig.root(), &renamed).unwrap());
    let there = |arguments: &[&str]| {
        let mut command = cairn(&rig, arguments);
        command.current_dir(&renamed);
        let outcome = finish(command, b"");
        assert_eq!(outcome.status, Some(0), "{}", outcome.stderr);
        outcome.stdout
    };
    eventually(|| there(&["sessions"]).contains("failed").then_some(()));
    assert!(!rig.root().exists());
    there(&["sessions", "resume", &id]);
    there(&["worktrees", "apply", "--yes"]);
    there(&["worktrees", "remove", &name]);
    let present = || ["early.txt", "lib/late.txt", "apart.txt"].map(|it| renamed.join(it).exists());
    assert_eq!(present(), [true; 3]);
    there(&["undo", "--session", &id]);
    assert_eq!(present(), [false, false, true]);
}
