//! What a terminal shows of an agent's work and of a run.

use cairn_testkit::{assert_has, assert_lacks, create, shell};
use serde_json::json;

use super::Terminal;
use crate::sessions::{GATE, Rig, id_of};

fn work() -> String {
    let reply = json!("# Done\n\nIt adds **two** \u{1b}[2Jnow.\n\n```python\nreturn 2\n```");
    create("money.py", "def round_up(x):\n    return x + 2\n")
        + &shell(&format!("echo collecting; {GATE}; seq 30; echo $((4 * 5)) passed"))
        + &shell("exit 3")
        + &format!("@quote {reply}")
}

#[test]
fn edits_are_diffs_results_stand_under_their_calls_and_a_turn_ends_with_its_files() {
    let rig = Rig::new();
    let terminal = Terminal::open(&rig, &["agent", "--yes", &work()]);
    rig.at_gate(|| {
        assert_has(
            &terminal.expect("\n    collecting\n"),
            &["○ $ echo collecting", "local/a · ", "% of the window", "Esc stops"],
        )
    });
    let parts = [
        "    money.py +1 -1\n    1   def round_up(x):\n    2 -     return x + 1\n    2 +     return x + 2\n✓ $ echo collecting",
        "    30\n    20 passed\n✗ $ exit 3\n    It ",
        "It adds two ",
    ];
    let shown = terminal.expect_idle("Changed 1 file:\n  money.py +1 -1");
    assert_has(&shown, &parts);
    assert_lacks(&shown, &["○", "Esc stops", "\n```"]);
    assert_has(&terminal.bytes(), &["\x1b[32m +     return x + 2", "\x1b[1mtwo"]);
    assert_lacks(&terminal.bytes(), &["\x1b[2Jnow", "\x1b[?1049h"]);

    let id = id_of(&rig.ends(0, &["sessions"])["sessions"][0]);
    assert_has(&Terminal::open(&rig, &["sessions", "show", &id]).expect("Changed during"), &parts);
    assert_has(
        &rig.attempt(&["sessions", "show", &id]).stdout,
        &["  30\n  20 passed\n* shell exit 3"],
    );
}

#[test]
fn a_narrow_window_without_colour_keeps_wide_characters_and_the_draft_through_a_resize() {
    let rig = Rig::new();
    let words = "日本語 のテキスト ".repeat(12);
    let mut command = rig.cairn(&["agent", "--yes", &format!("{}@say {words}", shell(GATE))]);
    command.env("NO_COLOR", "1");
    let terminal = Terminal::of(&command, 60);
    rig.at_gate(|| {
        terminal.expect("○ $ touch");
        terminal.press("下書き");
        terminal.expect("> 下書き");
        terminal.resize(24);
    });
    let shown = terminal.wait_until(|it| {
        it.split_once("✓").is_some_and(|it| it.1.matches("\n日本語 のテキスト").count() == 12)
    });
    assert_eq!(terminal.expect("\n> 下書き\nlocal/a").matches("下書き").count(), 1, "{shown}");
    let colour = regex::Regex::new(r"\x1b\[(\d+;)*([349][0-8]|[1-4])(;\d+)*m").unwrap();
    assert_eq!(colour.find(&terminal.bytes()).map(|it| it.as_str()), None);
}

#[test]
fn a_run_lists_its_steps_by_title_and_its_merge_question_shows_the_diff() {
    let rig = Rig::new();
    let steps = "[{ id: all, title: Make the files, worktree: true, steps: [
        { id: unused, if: 'false', value: 1 },
        { id: each, title: Each one, for_each: '[\"a\", \"b\"]', parallel: true, worktree: true, agent: engineer, returns: { note?: text } }] }]";
    let script = create("{{ item }}.py", "x = 1\n")
        + &shell("while [ ! -e ~/go ]; do sleep 0.02; done")
        + "@say {}";
    rig.add_workflow(
        "two",
        &format!("---\nsteps: {steps}\n---\n## each\n{script}\n## result\nAll done"),
    );
    let mut terminal = Terminal::open(&rig, &["two", "files"]);
    terminal.wait_until(|it| {
        it.contains("○ Make the files")
            && it.contains("\n    ○ Each one (")
            && it.matches("while [").count() == 2
    });
    rig.write(rig.home().join("go"), "");
    terminal.expect_question("[d]iff");
    terminal.press("d\r");
    terminal.expect_question("b.py +1 (new)\n1 + x = 1");
    terminal.press("only a.py\r");
    assert_eq!(terminal.exit_status(), 0);
    let shown = terminal.expect("All done");
    assert_has(&shown, &["✓ Make the files", "Changed 1 file:\n  a.py"]);
    assert_lacks(&shown, &["○", "all.each", "not needed", "{}", "unused"]);
    assert_eq!(rig.git(&["status", "--short"]), "?? a.py\n");
}

#[test]
fn a_terminal_that_cannot_move_its_cursor_gets_plain_lines() {
    let rig = Rig::new();
    let mut command = rig.cairn(&["agent"]);
    command.env("TERM", "dumb");
    let terminal = Terminal::of(&command, 100);
    terminal.answer("What is the task?", "/help\r");
    terminal.answer("/compact", &shell("touch one"));
    terminal.answer("[y]es", "y\r");
    terminal.answer("[completed", "/diff\r");
    terminal.expect("new file mode");
    assert_lacks(&terminal.bytes(), &["\x1b"]);
}

#[test]
fn the_bare_command_groups_every_command_and_describes_each_workflow() {
    let rig = Rig::new();
    let bare = rig.attempt(&[]);
    assert_eq!(bare.status, Some(0));
    assert_has(
        &bare.stdout,
        &["Finish the work:\n  worktrees ", "\n  investigate  Trace a symptom"],
    );
    let completions = rig.attempt(&["completions", "fish"]).stdout;
    let names = regex::Regex::new(r#"needs_command" -f -a "([a-z-]+)""#).unwrap();
    let names: Vec<String> = names
        .captures_iter(&completions)
        .map(|it| format!("\n  {} ", &it[1]))
        .filter(|it| it.trim() != "help")
        .collect();
    assert!(names.len() > 30);
    assert_has(&bare.stdout, &names.iter().map(String::as_str).collect::<Vec<_>>());
}
