use cairn_sandbox::{CommandLine, Rules, Verdict};
use proptest::prelude::*;

fn judge(command: &str) -> Verdict {
    let allow = ["pytest", "cargo test", "tail", "git"].map(String::from).into();
    Rules { allow, deny: vec!["git push".into(), "rm -rf".into()] }
        .judge(&CommandLine::parse(command))
}

#[test]
fn a_chain_is_allowed_if_a_rule_covers_every_part() {
    for command in [
        "pytest",
        "pytest -k 'a or b' tests/*.py \"$FILE\" 2>&1 | tail -n 5",
        "cargo  'test' --all && pytest >/dev/null; pytest < input.txt # again",
        "pytest \\\n  -x",
        "git commit -m push",
    ] {
        assert_eq!(judge(command), Verdict::Allowed, "{command}");
    }
}

#[test]
fn no_rule_covers_another_command_a_substitution_or_output_to_a_file() {
    for command in [
        "",
        "pytest2",
        "./pytest",
        "cargo",
        "cargo build",
        "cargo $X",
        "pytest; id",
        "pytest\nid",
        "pytest & id",
        "pytest | sh",
        "pytest $(id)",
        "pytest \"a$(pytest)\"",
        "pytest `id`",
        "pytest <(id)",
        "pytest ${X@P}",
        "pytest $((x))",
        "pytest > out",
        "pytest >> out",
        "pytest &> out",
        "pytest 2>out",
        "pytest >& out",
        "> out pytest",
        "pytest <> out",
        "pytest < /dev/tcp/a/1",
        "pytest <<E\n$(id)\nE",
        "LD_PRELOAD=x pytest",
        "PATH=.; pytest",
        "pytest() { id; }; pytest",
        "(pytest)",
        "pytest 'open",
        "pytest\\\nx",
        "pytest\r#; id",
        "cargo >/dev/null run test",
    ] {
        assert_eq!(judge(command), Verdict::Undecided, "{command:?}");
    }
}

#[test]
fn a_denial_wins_wherever_the_command_stands() {
    for command in [
        "git push",
        "pytest && git push origin",
        "echo $(git push)",
        "/usr/bin/git -C . push",
        "A=1 git 'push'",
        "env A=1 git push",
        "bash -lc 'cd x; git push'",
        "if true; then git push; fi",
        "g\\it push",
    ] {
        assert_eq!(judge(command), Verdict::Denied("git push".into()), "{command}");
    }
    for command in ["rm x -rf", "rm -fr x", "rm -r -f x"] {
        assert_eq!(judge(command), Verdict::Denied("rm -rf".into()), "{command}");
    }
    assert_eq!(judge("rm -r --from x"), Verdict::Undecided);
}

#[test]
fn always_makes_a_rule_of_the_words_that_say_what_is_run() {
    for (command, rules) in [
        ("pytest tests/a.py -x", &["pytest"][..]),
        ("cd web && npm run build -- -w | tail", &["cd", "npm run build", "tail"]),
        ("cargo test -p a", &["cargo test"]),
        (".venv/bin/python3.12 -m pytest -q", &[".venv/bin/python3.12 -m pytest"]),
        ("uv run python manage.py test", &["uv run python manage.py"]),
        ("CI=1 go test ./...", &["CI=1 go test"]),
        ("git -C x log", &["git -C x log"]),
        ("python -c 'print(1)'", &["python -c 'print(1)'"]),
        ("timeout 5 make", &["timeout 5 make"]),
        ("git; python; sh; $X; sh -c \"$X\"", &[]),
    ] {
        assert_eq!(CommandLine::parse(command).suggested_rules(), rules, "{command}");
    }
}

proptest! {
    #![proptest_config(cairn_testkit::seeded(1500))]

    /// Bash itself is the judge: `good` and `bad` are functions, and the second leaves a mark.
    #[test]
    #[cfg(unix)]
    fn what_a_rule_allows_runs_nothing_else_and_writes_no_file(
        rest in r#"( bad|bad| good| |;|&|\||\n|\\|'|"|`|\$|\(|\)|\{|\}|#|>|<|=|2|!|x){0,7}"#,
    ) {
        let (command, rules) = (format!("good {rest}"), Rules { allow: vec!["good".into()], deny: Vec::new() });
        if rules.judge(&CommandLine::parse(&command)) == Verdict::Allowed {
            let project = cairn_testkit::Project::with(&[]);
            let script = format!("good() {{ :; }}; bad() {{ : > mark; }}; trap wait EXIT\n{command}");
            project.command("bash").args(["-c", &script]).output().unwrap();
            assert!(project.files().is_empty(), "{command:?}");
        }
    }
}
