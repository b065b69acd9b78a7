use cairn_testkit::{Project, fake_token};
use serde_json::json;

use crate::{Agent, assert_has, with_agent};

#[test]
fn an_edit_keeps_the_files_encoding_mark_and_line_ends() {
    let utf16 = |text: &str| text.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<u8>>();
    let (old_wide, new_wide) = (utf16("\u{feff}a\r\nb\r\n"), utf16("\u{feff}a\r\né\r\n😀\r\n"));
    let cases: [(&[u8], &str, &str, &[u8]); 9] = [
        (b"a=1\n# \xe9\n", "a=1", "a=2", b"a=2\n# \xe9\n"),
        (b"# caf\xe9 au lait\nx\n", "x", "thé", b"# caf\xe9 au lait\nth\xe9\n"),
        (b"\xef\xbb\xbfa\r\nb\r\n", "a\nb", "a\nnew\nb", b"\xef\xbb\xbfa\r\nnew\r\nb\r\n"),
        (b"a\r\nb\nc\r\nd", "d", "e", b"a\r\nb\nc\r\ne"),
        (b"a\nb\n", "a\r\nb", "c\r\nd", b"c\nd\n"),
        (&old_wide, "b", "é\n😀", &new_wide),
        (
            b"for x:\n        g(x)\n",
            "    g(x)\n",
            "    g(x)\n    h(x)\n",
            b"for x:\n        g(x)\n        h(x)\n",
        ),
        (b"x\n", "x", "$& $1 $$ \\1", b"$& $1 $$ \\1\n"),
        (b"if a:\n\tb()\n\tc()\n", "b()\nc()", "b()\nd()", b"if a:\n\tb()\n\td()\n"),
    ];
    let (project, agent) = with_agent(&[]);
    for (before, search, replace, after) in cases {
        project.write("a.txt", before);
        agent.replace("a.txt", search, replace);
        assert_eq!(
            project.read("a.txt").escape_ascii().to_string(),
            after.escape_ascii().to_string()
        );
    }
    project.write("b.txt", "\u{feff}one\r\ntwo\r\n");
    agent.text("apply_edits", json!({ "path": "b.txt", "rewrite": "one\n2\n3\n" }));
    assert_eq!(project.read("b.txt"), "\u{feff}one\r\n2\r\n3\r\n".as_bytes());
}

#[test]
fn a_search_that_is_not_exact_or_not_single_is_refused_with_its_place() {
    let source = "def f(a, b):\n    return a + b\n\ndef g(a, b):\n    return a + b\n";
    let (project, agent) = with_agent(&[("a.py", source)]);
    let refusal = |search| {
        agent.refusal("apply_edits", json!({ "path": "a.py", "search": search, "replace": "" }))
    };
    assert_has(
        &refusal("def g(a,b):\n    return a + b"),
        &["first differs on line 4", "4\tdef g(a, b):"],
    );
    assert_has(&refusal("g(a;"), &["4\tdef g(a, b):"]);
    assert_has(&refusal("return a + b"), &["occurs 2 times", "lines 2, 5", "set all to true"]);
    assert_eq!(project.read("a.py"), source.as_bytes());
    let reply = agent.text(
        "apply_edits",
        json!({ "path": "a.py", "search": "a + b", "replace": "b", "all": true, "verbose": true }),
    );
    assert_has(
        &reply,
        &[
            "Edited a.py from line 2, +2 -2, 2 replacements (change 1)",
            "-    return a + b\n+    return b\n",
        ],
    );
}

#[test]
fn a_batch_is_all_or_nothing() {
    let (project, agent) = with_agent(&[("a.txt", "a b c\n")]);
    let edit = |search, replace| json!({ "search": search, "replace": replace });
    let batch = |last| json!({ "path": "a.txt", "edits": [edit("a", "x"), edit("x b", "y"), edit(last, "z")] });
    assert_has(
        &agent.refusal("apply_edits", batch("missing")),
        &["edit 3 of 3 failed, so nothing was written"],
    );
    assert_eq!(project.read("a.txt"), b"a b c\n");
    agent.text("apply_edits", batch("c"));
    assert_eq!(project.read("a.txt"), b"y z\n");
}

#[test]
fn an_operation_is_applied_once_even_after_reconnecting() {
    let (project, agent) = with_agent(&[("a.txt", "x\n")]);
    let request = |replace| json!({ "path": "a.txt", "search": "\n", "replace": replace, "operation_id": "1" });
    agent.text("apply_edits", request("y\n"));
    for again in [&agent, &Agent::new(&project, "reconnected")] {
        assert_has(
            &again.text("apply_edits", request("y\n")),
            &["Nothing was written now", "(change 1)"],
        );
    }
    assert_has(&agent.refusal("apply_edits", request("z\n")), &["was used for a different edit"]);
    assert_eq!(project.read("a.txt"), b"xy\n");
    // Another client counts its operations from 1 as well.
    Agent::new(&project, "two").text("apply_edits", request("z\n"));
    assert_eq!(project.read("a.txt"), b"xyz\n");
}

#[test]
fn a_rewrite_cannot_destroy_a_change_that_the_caller_has_not_seen() {
    let (project, agent) = with_agent(&[("a.txt", "one\ntwo\n")]);
    let rewrite = json!({ "path": "a.txt", "rewrite": "mine\n" });
    agent.text("read_file", json!({ "path": "a.txt" }));
    project.write("a.txt", "one\ntwo\ntheirs\n");
    // Neither a glimpse nor an edit elsewhere in the file shows that change.
    agent.text("read_file", json!({ "path": "a.txt", "limit": 1 }));
    agent.replace("a.txt", "one", "1");
    project.write("big.txt", "a long line of words\n".repeat(9000));
    agent.text(
        "manage_selection",
        json!({ "op": "set", "paths": ["big.txt", "a.txt"], "view": "content" }),
    );
    assert_has(&agent.refusal("apply_edits", rewrite.clone()), &["has changed since you read it"]);
    let overwrite =
        json!({ "action": "create", "path": "a.txt", "content": "", "if_exists": "overwrite" });
    assert_has(&agent.refusal("file_actions", overwrite), &["has changed since you read it"]);
    assert_eq!(project.read("a.txt"), b"1\ntwo\ntheirs\n");

    let move_over = json!({ "action": "move", "path": "big.txt", "new_path": "a.txt", "if_exists": "overwrite" });
    assert_has(&agent.refusal("file_actions", move_over), &["has changed since you read it"]);

    agent.text("read_file", json!({ "path": "a.txt", "limit": 1 }));
    agent.text("read_file", json!({ "path": "a.txt", "start_line": 2 }));
    agent.replace("a.txt", "two", "2");
    agent.text("apply_edits", rewrite);
    assert_eq!(project.read("a.txt"), b"mine\n");
}

#[test]
fn a_redaction_marker_is_never_written_over_a_secret() {
    let source = format!("key = \"{}\"\nlimit = 1\n", fake_token());
    let (project, agent) = with_agent(&[("a.py", &source)]);
    let shown =
        agent.json("read_file", json!({ "path": "a.py" }))["text"].as_str().unwrap().to_owned();
    assert_eq!(shown, "key = \"[REDACTED]\"\nlimit = 1\n");
    for (tool, arguments) in [
        ("apply_edits", json!({ "path": "a.py", "rewrite": shown.replace('1', "2") })),
        (
            "apply_edits",
            json!({ "path": "a.py", "search": shown, "replace": shown.replace('1', "2") }),
        ),
        ("file_actions", json!({ "action": "create", "path": "moved.py", "content": shown })),
    ] {
        assert_has(&agent.refusal(tool, arguments), &["stands for a secret in a.py"]);
    }
    let reply = agent.text(
        "apply_edits",
        json!({ "path": "a.py", "search": "limit = 1", "replace": "limit = 2", "verbose": true }),
    );
    assert!(!reply.contains(&fake_token()) && !project.path("moved.py").exists(), "{reply}");
    assert_eq!(project.read("a.py"), source.replace("limit = 1", "limit = 2").as_bytes());
    agent.text(
        "file_actions",
        json!({ "action": "create", "path": "doc.md", "content": "We log [REDACTED].\n" }),
    );
}

#[test]
fn only_a_new_syntax_error_is_warned_of() {
    let cases = [
        ("a.py", "def f():\n    return 1\n", "f():", "f(:", Some(1)),
        ("b.py", "def f():\n    a = 1\n    return a\n", "    return", "      return", Some(3)),
        ("c.py", "def broken(:\n    pass\n\nx = 1\n", "x = 1", "x = 2", None),
        ("a.rs", "fn a() {}\nfn b() { 1 }\n", "{ 1 }", "{ (1 }", Some(2)),
        ("a.ts", "let a = 1;\n", "1", "2", None),
        ("a.json", "{\n\"a\": 1\n}\n", "1", "1,", Some(3)),
        ("b.json", "{ // note\n\"a\": 1 }\n", "1", "2,", None),
        ("c.json", "{ // note\n\"a\": 1,\n\"b\": 2 }\n", "1,", "1", Some(2)),
        ("tsconfig.json", "{}\n", "{}", "{} // note", None),
        ("d.py", "try:\n    a()\nexcept E:\n    b()\n", "except E:\n", "", Some(3)),
        ("e.py", "if a:\n    b()\nelse:\n    c()\n", "else", "  else", Some(3)),
        ("a.toml", "a = 1\nb = 2\n", "2", "\"2", Some(2)),
        ("a.txt", "(\n", "(", "((", None),
    ];
    let (project, agent) = with_agent(&[]);
    for (path, text, search, replace, line) in cases {
        project.write(path, text);
        let reply = agent.replace(path, search, replace);
        let warned = reply
            .split_once("syntax error near line ")
            .map(|(_, line)| line.trim().parse().unwrap());
        assert_eq!(warned, line, "{path}: {reply}");
    }
}

#[cfg(unix)]
#[test]
fn links_and_modes_survive_an_edit() {
    use std::{
        fs,
        os::unix::fs::{PermissionsExt, symlink},
    };
    let (project, agent) = with_agent(&[("bin/run.sh", "echo a\n"), ("hard.txt", "a\n")]);
    fs::set_permissions(project.path("bin/run.sh"), fs::Permissions::from_mode(0o755)).unwrap();
    symlink("bin/run.sh", project.path("run")).unwrap();
    fs::hard_link(project.path("hard.txt"), project.path("twin.txt")).unwrap();
    let onto_target = json!({ "action": "move", "path": "run", "new_path": "bin/run.sh", "if_exists": "overwrite" });
    assert_has(&agent.refusal("file_actions", onto_target), &["onto or into itself"]);
    agent.replace("run", "echo a", "echo b");
    agent.replace("hard.txt", "a", "b");
    assert_eq!(
        (project.read("bin/run.sh"), project.read("twin.txt")),
        (b"echo b\n".into(), b"b\n".into())
    );
    assert!(project.path("run").is_symlink());
    assert_eq!(
        fs::metadata(project.path("bin/run.sh")).unwrap().permissions().mode() & 0o777,
        0o755
    );
    assert_eq!(fs::read_dir(project.path("bin")).unwrap().count(), 1);
}

#[test]
fn files_are_created_moved_and_deleted_without_overwriting_unasked() {
    let (project, agent) = with_agent(&[("a.txt", "a"), ("dir/b.txt", "b")]);
    let act =
        |action, path, new_path| json!({ "action": action, "path": path, "new_path": new_path });
    for (arguments, message) in [
        (act("create", "a.txt", ""), "exists already"),
        (act("create", "a.txt/below", ""), "a.txt is in the way"),
        (act("move", "a.txt", "dir/b.txt"), "exists already"),
        (act("move", "dir", "dir/inner"), "into itself"),
        (act("move", "a.txt", "new/"), "is a folder"),
        (act("delete", "dir", ""), "not empty"),
        (act("delete", ".", ""), "it is a root"),
        (act("delete", "gone.txt", ""), "no such file"),
    ] {
        assert_has(&agent.refusal("file_actions", arguments), &[message]);
    }
    agent.text("file_actions", act("move", "dir", "deep/er"));
    agent.text("file_actions", act("delete", "a.txt", ""));
    agent.text(
        "apply_edits",
        json!({ "path": "new/c.txt", "rewrite": "c\r\n", "on_missing": "create" }),
    );
    assert_eq!(
        project.files(),
        Project::with(&[("deep/er/b.txt", "b"), ("new/c.txt", "c\r\n")]).files()
    );
}

#[test]
fn without_a_journal_nothing_is_written_but_files_are_still_read() {
    let (project, agent) = with_agent(&[("a.txt", "a\n")]);
    std::fs::write(project.home().join("data"), "in the way").unwrap();
    assert_has(
        &agent.refusal("apply_edits", json!({ "path": "a.txt", "rewrite": "b" })),
        &["cannot open the database"],
    );
    assert_has(
        &agent.text("read_file", json!({ "path": "a.txt" })),
        &["a\n", "not added to the selection"],
    );
}

#[test]
fn an_edit_in_the_middle_of_a_large_file_is_shown_at_its_lines() {
    let text: String = (1..=20_000).map(|number| format!("line é {number}\n")).collect();
    let (_project, agent) = with_agent(&[("a.txt", &text)]);
    let long = "x".repeat(20_100);
    let edit = json!({ "path": "a.txt", "search": "é 10000\n", "replace": format!("\n{long}\n"), "verbose": true });
    let reply = agent.text("apply_edits", edit);
    let hunk = "@@ -9998,5 +9998,6 @@\n line é 9998\n line é 9999\n-line é 10000\n+line \n+xxx";
    assert_has(&reply, &["from line 10000, +2 -1", hunk, "x[…101 bytes…]\n line é 10001\n"]);
}
