//! What a released Cairn stored still opens. `tests/fixtures/schema-7.sh` says what that is.

use std::{fs, path::Path};

use super::*;

const OLD_BASE: &str = "/tmp/cairn-schema-7";

/// The data has absolute paths, which are changed to those of the test's folder.
fn unpack() -> Rig {
    let project = Project::with(&[]);
    let base = project.root().parent().expect("a parent").canonicalize().expect("a folder");
    let archive = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures/schema-7.tar.gz");
    let unpacked = project
        .command("tar")
        .arg("--no-same-owner")
        .arg("-xzf")
        .arg(archive)
        .arg("-C")
        .arg(&base)
        .status();
    assert!(unpacked.expect("tar on PATH").success());
    let base = base.to_str().expect("UTF-8");
    for (folder, link) in [
        (project.path(".git/worktrees"), "gitdir"),
        (project.home().join("cairn/worktrees"), ".git"),
    ] {
        for link in fs::read_dir(folder).expect("a folder").flatten().map(|it| it.path().join(link))
        {
            project
                .write(&link, fs::read_to_string(&link).expect("a link").replace(OLD_BASE, base));
        }
    }
    let database =
        rusqlite::Connection::open(project.home().join("cairn/data/cairn.db")).expect("a database");
    assert_eq!(database.pragma_query_value(None, "user_version", |it| it.get(0)), Ok(7));
    for (table, column, kind) in [
        ("sessions", "home", "BLOB"),
        ("sessions", "details", "TEXT"),
        ("turns", "folder", "BLOB"),
        ("worktrees", "details", "TEXT"),
        ("changes", "roots", "BLOB"),
        ("contexts", "roots", "BLOB"),
        ("steps", "path", "BLOB"),
        ("run_entries", "value", "TEXT"),
    ] {
        let sql = format!(
            "UPDATE {table} SET {column} = CAST(replace(CAST({column} AS TEXT), ?, ?) AS {kind})"
        );
        database.execute(&sql, [OLD_BASE, base]).expect("the paths change");
    }
    drop(database);
    let shadows = project.home().join("cairn/data/snapshots");
    let shadow = fs::read_dir(&shadows).expect("a folder").flatten().next().expect("a repository");
    let key = xxhash_rust::xxh3::xxh3_64(format!("{base}/home/plain").as_bytes());
    fs::rename(shadow.path(), shadows.join(format!("{key:016x}"))).expect("it moves");
    Rig::around(project, "[checks]\ntest = '! grep -r BROKEN --include=*.py .'")
}

fn named(all: &Value, field: &str, start: &str) -> String {
    let is_meant = |it: &&Value| text(&it["name"]).starts_with(start);
    text(&all.as_array().expect("a list").iter().find(is_meant).expect("one of that name")[field])
}

#[test]
fn sessions_of_schema_7_are_undone_and_its_runs_resumed() {
    let rig = unpack();
    let sessions = json(&rig, &["sessions", "list", "--all"])["sessions"].take();
    let [here, trial, plain] =
        ["here", "trial", "plain"].map(|it| named(&sessions, "session_id", it));
    rig.refuses(3, &["undo", "--session", &here], &["\n  a.txt\n  new.md\n"]);
    run(&rig, &["undo", "--session", &here, "--yes"]);
    assert!(rig.text_of("a.txt") == "1\r\n2\r\n3\r\n4\r\n5\r\n" && !rig.path("new.md").exists());
    run(&rig, &["undo", "--session", &plain, "--yes"]);
    assert!(!rig.home().join("plain/p.md").exists());

    let asked = rig.ends(3, &["sessions", "respond", &trial, "yes"]);
    assert_eq!(
        asked["interactions"][0]["questions"][0]["options"],
        json!(["all", "none", "tried.md"])
    );
    rig.ends(0, &["sessions", "respond", &trial, "all"]);
    assert_eq!(rig.git(&["status", "--short"]), "?? draft.md\n");
}

#[test]
fn worktrees_of_schema_7_merge_complete_their_todos_and_are_removed() {
    let rig = unpack();
    let worktrees = json(&rig, &["worktrees"])["worktrees"].take();
    let [apart, work] = ["apart", "work"].map(|it| named(&worktrees, "name", it));
    rig.write("b.txt", "1\r\n2\r\n3\r\n4\r\nFIVE\r\n");
    assert_has(&run(&rig, &["worktrees", "apply", &apart, "--yes"]).stdout, &["1 file"]);
    assert_eq!(rig.text_of("b.txt"), "ONE\r\n2\r\n3\r\n4\r\nFIVE\r\n");
    assert_has(
        &run(&rig, &["worktrees", "apply", &work, "--yes"]).stdout,
        &["001 is complete, and the checks pass"],
    );
    for name in [apart, work] {
        run(&rig, &["worktrees", "remove", &name]);
    }
    let sessions = json(&rig, &["sessions"])["sessions"].take();
    run(&rig, &["undo", "--session", &named(&sessions, "session_id", "apart")]);
    assert_eq!(
        [rig.text_of("b.txt"), rig.text_of("draft.md")],
        ["1\r\n2\r\n3\r\n4\r\nFIVE\r\n", "draft\n"]
    );
    assert_eq!(rig.git(&["branch"]), "* main\n");
}

#[test]
fn a_chat_of_schema_7_is_read_and_goes_on() {
    let rig = unpack();
    let id = text(&json(&rig, &["chats"])["chats"][0]["chat_id"]);
    assert_has(&run(&rig, &["ask", "--chat", &id, "@count old"]).stdout, &["Heard 2 times"]);
    assert_has(&run(&rig, &["chats", "show", &id]).stdout, &["An old answer", "Heard 2 times"]);
}
