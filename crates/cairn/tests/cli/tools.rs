//! `call`, `select` and `undo`.

use crate::{cairn, finish, json, run, shop};

#[test]
fn the_tool_reference_is_the_generated_one() {
    let generated = run(&shop(), &["call", "--reference"]).stdout;
    assert!(
        generated == include_str!("../../../../docs/tools.md"),
        "run: cargo run -- call --reference > docs/tools.md"
    );
}

#[test]
fn a_tool_is_called_from_the_shell_and_its_edit_undone() {
    let shop = shop();
    let before = shop.read("money.py");
    let edit =
        "\u{feff}{\"path\": \"money.py\",\r\n \"search\": \"+ 1\", \"replace\": \"+ 2\"}\r\n";
    let outcome = finish(cairn(&shop, &["call", "apply_edits", "-"]), edit.as_bytes());
    assert_eq!(outcome.stdout, "Edited money.py from line 2, +1 -1 (change 1)\n");
    assert_eq!(
        json(&shop, &["call", "read_file", r#"{"path": "money.py", "start_line": 2}"#])["text"],
        "    return x + 2\n"
    );
    assert!(run(&shop, &["undo", "--list"]).stdout.contains("1  done     Edited money.py"));
    run(&shop, &["undo"]);
    assert_eq!(shop.read("money.py"), before);

    for (arguments, status, message) in [
        (&["call", "read_file", "{path"][..], 2, "the arguments are not JSON"),
        (&["call", "read_file"], 2, "`path` is missing"),
        (&["call", "read_file", r#"{"path": "gone"}"#], 1, "no such file"),
        (&["select", "add", "cart.py", "mony.py"], 1, "did you mean money.py?"),
        (&["select", "--context", "nope"], 1, "there is no context `nope`"),
        (&["undo"], 1, "no change here"),
        (&["undo", "99"], 1, "there is no change 99"),
        (&["mcp", "--http", "nonsense"], 1, "cannot listen on nonsense"),
        (&["mcp", "token", "issue", "a b"], 2, "a token's name"),
    ] {
        let outcome = finish(cairn(&shop, arguments), b"");
        assert!(
            outcome.status == Some(status) && outcome.stderr.contains(message),
            "{arguments:?}: {}",
            outcome.stderr
        );
    }
}

#[test]
fn a_selection_is_kept_between_commands_and_packaged_as_the_files_are_now() {
    let shop = shop();
    run(&shop, &["select", "add", "cart.py", "lib/notes.txt:2-3"]);
    run(&shop, &["select", "prompt", "Why?", "--preset", "plan"]);
    run(&shop, &["select", "diff"]);
    shop.write("lib/notes.txt", "zero\none\ntwo\nthree\nfour\nfive\n");
    let listing = run(&shop, &["select"]).stdout;
    assert!(
        ["lib/notes.txt:3-4", "cairn://diff", "preset plan", "maps"]
            .iter()
            .all(|it| listing.contains(it)),
        "{listing}"
    );
    let package = run(&shop, &["select", "pack", "--format", "markdown"]).stdout;
    assert!(
        ["\ntwo\nthree\n`", "def round_up(x)", "+zero", "Why?"]
            .iter()
            .all(|it| package.contains(it)),
        "{package}"
    );
    assert_eq!(
        json(&shop, &["select", "get", "-C", "lib"])["files"],
        json(&shop, &["select"])["files"]
    );
}

#[test]
fn commands_that_only_read_never_make_the_database() {
    let shop = shop();
    for arguments in [
        &["context", "cart"][..],
        &["pack"],
        &["map"],
        &["tree"],
        &["search", "x"],
        &["read", "cart.py"],
    ] {
        run(&shop, arguments);
    }
    assert!(!shop.home().join("cairn/data").exists());
}

#[test]
fn a_german_locale_and_a_global_git_config_change_nothing() {
    let shop = shop();
    shop.write("money.py", "changed\n");
    let calls = [
        r#"{"op": "status"}"#,
        r#"{"op": "diff"}"#,
        r#"{"op": "show"}"#,
        r#"{"op": "log", "ref": "nope"}"#,
    ];
    let outputs = |language: &str| {
        calls.map(|arguments| {
            let mut command = cairn(&shop, &["call", "git", arguments]);
            command.envs(["LC_ALL", "LANG", "LANGUAGE"].map(|name| (name, language)));
            let outcome = finish(command, b"");
            outcome.stdout + &outcome.stderr
        })
    };
    let plain = outputs("C");
    shop.write(
        shop.home().join(".gitconfig"),
        "[diff]\nexternal = false\nnoprefix = true\n[color]\nui = always\n",
    );
    assert_eq!(outputs("de_DE.UTF-8"), plain);
    assert!(plain[1].contains("+++ b/money.py"));
}
