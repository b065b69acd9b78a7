use super::*;

#[test]
fn a_restricted_shell_runs_unasked_in_its_sandbox_and_always_asks_without_one() {
    let rig = Rig::new();
    let port = rig.server.url.split([':', '/']).nth(4).unwrap().to_owned();
    let commands = [
        "cat money.py && git log --oneline && echo x > $TMPDIR/t && cairn search round_up >/dev/null".to_owned(),
        "echo x >> money.py".into(),
        "rm cart.py".into(),
        "chmod +x cart.py".into(),
        "touch ~/x".into(),
        "cat $CAIRN_HOME/data/engine.json".into(),
        "cat $CAIRN_HOME/data/cairn.db".into(),
        r#"cairn call file_actions '{"action": "create", "path": "x.py"}'"#.into(),
        "unset CAIRN_SESSION; cairn sessions".into(),
        format!("exec 3<>/dev/tcp/127.0.0.1/{port}"),
        r#"cairn call file_actions '{"action": "create", "path": "docs/x.md"}'"#.into(),
    ];
    let task: String = commands.iter().map(|it| shell(it)).collect();
    let asked = Rig::without_sandbox().ends(3, &["agent", "--role", "design", "--yes", &task]);
    assert_eq!(asked["interactions"][0]["breaks_role"], true);
    if !rig.has_full_sandbox() {
        return;
    }
    let asked = rig.ends(3, &["agent", "--role", "design", &task]);
    assert_eq!(asked["interactions"][0]["hosts"], json!([format!("localhost:{port}")]));
    rig.ends(0, &["sessions", "respond", &id_of(&asked), "no"]);
    let results = rig.results(&id_of(&asked));
    let failed: Vec<bool> = results.iter().map(|it| it.starts_with("[It exited")).collect();
    assert_eq!(failed, [&[false][..], &[true; 9], &[false]].concat(), "{results:#?}");
    assert_eq!(rig.git(&["status", "--short"]), "?? docs/\n");
}

#[test]
fn a_cairn_command_in_an_agents_shell_acts_as_that_session() {
    let rig = Rig::new();
    let waiting = id_of(&rig.ends(3, &["agent", &shell("touch approved")]));
    let commands = [
        format!("cairn sessions respond {waiting} yes"),
        "cairn trust --yes".into(),
        "cairn undo".into(),
        "cairn serve --stop".into(),
        r#"cairn call shell '{"command": "true"}'"#.into(),
        "echo $CAIRN_SESSION > ~/identity; cairn agent -q --role explore '@say from the child'"
            .into(),
    ];
    let (id, said) =
        rig.agent(&["--yes"], &commands.iter().map(|it| shell(it)).collect::<String>());
    assert!(
        rig.results(&id)[..5].iter().all(|it| it.starts_with("[It exited"))
            && !rig.path("approved").exists()
    );
    assert_eq!(said, "Done: from the child\n");
    assert_eq!(json(&rig, &["sessions"])["sessions"][1]["parent_id"], id);

    let mut late = cairn(&rig, &["call", "get_file_tree"]);
    late.env("CAIRN_SESSION", rig.await_pid("identity"));
    assert_has(&finish(late, b"").stderr, &["whose turn is over"]);
}
