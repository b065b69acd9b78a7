//! Runs the tutorial's commands that need no model, in a small project with Flask's layout.

use cairn_testkit::Project;

use crate::{cairn, finish, run};

#[test]
fn each_command_of_the_tutorial_succeeds() {
    let sessions: String = (0..30).map(|it| format!("def refresh_session_cookie_{it}(request):\n    return Config()['SESSION_REFRESH_EACH_REQUEST']\n")).collect();
    let project = Project::in_git(&[
        (
            "src/flask/app.py",
            &format!("from .config import Config\n{}", "DEBUG = False\n".repeat(60)),
        ),
        ("src/flask/config.py", "class Config(dict):\n    pass\n"),
        ("src/flask/sessions.py", &format!("from .config import Config\n{sessions}")),
        ("tests/test_config.py", "def test_config():\n    pass\n"),
    ]);
    let commands: Vec<&str> = include_str!("../../../../docs/tutorial.md")
        .lines()
        .filter_map(|line| line.strip_prefix("$ cairn "))
        .collect();
    assert!(commands.len() >= 10);
    let outcomes: Vec<_> = commands
        .iter()
        .map(|line| {
            let words = shlex::split(line).unwrap();
            finish(cairn(&project, &Vec::from_iter(words.iter().map(String::as_str))), b"")
        })
        .collect();
    run(&project, &["serve", "--stop"]);
    for (line, outcome) in commands.iter().zip(outcomes) {
        assert!(
            outcome.status == Some(0) && !outcome.stdout.is_empty(),
            "{line}: {}",
            outcome.stderr
        );
    }
}
