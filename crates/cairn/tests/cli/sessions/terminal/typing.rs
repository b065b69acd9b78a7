//! The line editor, its commands, and Ctrl-C.

use cairn_testkit::{assert_has, assert_lacks, call, create, shell};
use serde_json::json;

use super::Terminal;
use crate::sessions::{GATE, Rig, eventually, id_of, text};

const CTRL_C: &str = "\x03";
const CTRL_D: &str = "\x04";

fn latest(rig: &Rig) -> String {
    id_of(&rig.ends(0, &["sessions"])["sessions"][0])
}

fn messages(rig: &Rig) -> Vec<String> {
    let all = rig.events(&latest(rig), "message");
    all.iter().filter(|it| it["from"] == "the user").map(|it| text(&it["text"])).collect()
}

#[test]
fn a_message_can_be_edited_completed_pasted_and_recalled_in_the_next_run() {
    let rig = Rig::new();
    rig.write_program(
        rig.home().join("editor"),
        "#!/bin/sh\nprintf ' from the editor' >> \"$1\"\n",
    );
    let mut command = rig.cairn(&["agent"]);
    command.env("EDITOR", rig.home().join("editor"));
    let mut terminal = Terminal::of(&command, 100);
    terminal.expect_idle("What is the task?");
    terminal.press("/he\t\r");
    terminal.expect_idle("/compact");
    assert!(rig.server.requests().is_empty());

    terminal.press("界 wrld\x1b[D\x1b[D\x1b[Do\x05 @mon");
    terminal.expect("Tab:  @money.py");
    terminal.press("\t\\\r\x1b[200~pasted\r@say One\x1b[201~\r");
    terminal.expect_idle("\nOne\n");
    terminal.press("Draft\x07");
    terminal.expect("> Draft from the editor");
    terminal.press("\r");
    eventually(|| (rig.server.requests().len() == 2).then_some(()));
    terminal.press(CTRL_D);
    assert_eq!(terminal.exit_status(), 0);
    assert_eq!(messages(&rig), ["界 world @money.py \npasted\n@say One", "Draft from the editor"]);
    let listed = rig.ends(0, &["call", "bind_context", r#"{"op": "list"}"#]);
    let owner = format!("pair session {}", latest(&rig));
    let own = listed["contexts"].as_array().unwrap().iter().find(|it| it["owner"] == owner);
    let context = text(&own.expect("the session has a context")["context_id"]);
    assert_has(&rig.attempt(&["select", "--context", &context]).stdout, &["money.py"]);

    let terminal = Terminal::open(&rig, &["agent", "--continue"]);
    assert_lacks(&terminal.expect_idle("> Draft from the editor"), &["pasted"]);
    terminal.press("\x1b[A\x1b[A");
    terminal.expect("pasted");
}

#[test]
fn a_draft_outlasts_output_and_questions_and_answers_none() {
    let rig = Rig::new();
    let secret =
        call("ask_user", json!({ "questions": [{ "question": "Password?", "secret": true }] }));
    let task = shell(GATE) + &shell("touch one") + &shell("touch two") + &secret + "@say Over";
    let terminal = Terminal::open(&rig, &["agent", &task]);
    terminal.expect_question("    touch ~/at-gate");
    terminal.press("y\r");
    rig.at_gate(|| {
        terminal.press("yes");
        terminal.expect("> yes");
    });
    assert_has(&terminal.expect_question("    touch one"), &["Your draft comes back"]);
    terminal.press("\r");
    terminal.wait_until(|it| it.matches("    touch one").count() == 2);
    terminal.expect_question("    touch one");
    // What was typed for a question that someone else answers must not answer the next.
    terminal.press("y");
    terminal.expect("? y\nYour draft");
    rig.ends(0, &["sessions", "respond", &latest(&rig), "--detach", "no"]);
    terminal.expect_question("    touch two");
    terminal.press("n\r");
    terminal.expect_question("Password? (a secret)");
    terminal.press("tr0ub4dor\r");
    terminal.expect_idle("\nOver\n\n> yes\n");
    assert!(!rig.path("one").exists() && !rig.path("two").exists());
    assert_lacks(&terminal.bytes(), &["tr0ub4dor"]);
    assert!(!rig.project.text_of(rig.home().join("cairn/data/history")).contains("tr0ub4dor"));
}

#[test]
fn commands_act_on_the_session_and_a_steer_is_acknowledged() {
    let rig = Rig::new();
    let terminal =
        Terminal::open(&rig, &["agent", "--yes", &(create("new.py", "x = 1\n") + &shell(GATE))]);
    rig.at_gate(|| {
        terminal.send("@say Steered");
        terminal.expect("It reads that before its next tool call.");
    });
    assert_eq!(
        terminal
            .expect_idle("It has read your message.\n\nSteered")
            .matches("@say Steered")
            .count(),
        1
    );
    for (typed, shown) in [
        ("/diff", "> /diff\nnew.py +1 (new)\n1 + x = 1"),
        ("/cost", "tokens\n\n>\nlocal/a"),
        ("/model local/b", "\nlocal/b · "),
        ("/model", "> /model\nThe model is local/b."),
        ("/modle", "there is no command /modle"),
        ("!echo $((6 * 7))", "\n42\n"),
        ("/compact", "The conversation was compacted."),
        ("/undo", "takes this back"),
    ] {
        terminal.send(typed);
        terminal.expect_idle(shown);
    }
    assert!(!rig.path("new.py").exists());
    assert_eq!(messages(&rig).len(), 2);

    rig.add_workflow("greet", "---\nsteps: [{ id: hello, title: Say hello, agent: explore }]\n---\n## hello\n@say Hi\n## result\nGreeted");
    terminal.send("/greet me");
    terminal.expect_idle("\nGreeted");
}

#[test]
fn ctrl_c_clears_then_stops_then_leaves_at_each_kind_of_prompt() {
    let rig = Rig::new();
    let mut terminal = Terminal::open(&rig, &["agent"]);
    terminal.expect_idle("What is the task?");
    terminal.press("half");
    terminal.expect("> half");
    terminal.press(CTRL_C);
    terminal.wait_until(|it| !it.contains("half"));
    terminal.press(CTRL_C);
    assert_eq!(terminal.exit_status(), 130);

    let mut terminal = Terminal::open(&rig, &["agent", "@hang"]);
    terminal.expect("Let me think");
    terminal.press("\x1b");
    terminal.expect_idle("Stopped");
    terminal.send(&shell("touch one"));
    terminal.expect_question("    touch one");
    terminal.press(CTRL_C);
    terminal.wait_until(|it| it.matches("Stopped").count() == 2 && it.ends_with("/help"));
    terminal.send("!echo asleep; sleep 100");
    terminal.expect("\nasleep");
    terminal.press(CTRL_C);
    terminal.expect_idle("It ended with");
    terminal.send("@hang");
    terminal.wait_until(|it| it.matches("Let me think").count() == 2);
    terminal.press(CTRL_D);
    assert_eq!(terminal.exit_status(), 0);
    assert_eq!(rig.show(&latest(&rig))["status"], "running");
    assert!(!rig.path("one").exists());

    rig.work_apart(&create("new.py", "x = 1\n"));
    let mut terminal = Terminal::open(&rig, &["worktrees", "apply"]);
    terminal.answer("Merge?", "d\r");
    terminal.answer("1 + x = 1", CTRL_C);
    assert_eq!(terminal.exit_status(), 130);
    assert!(!rig.path("new.py").exists());
}

#[test]
fn a_chat_goes_on_in_the_terminal_and_by_a_short_id() {
    let rig = Rig::with_config("discovery = 'none'");
    rig.refuses(1, &["ask", "--continue", "Why?"], &["no chat yet"]);
    rig.refuses(1, &["agent", "--continue", "Why?"], &["no session yet"]);
    let mut terminal = Terminal::open(&rig, &["ask", "-f", "money.py"]);
    terminal.expect_idle("");
    terminal.send("Why?\n@say It is **bold**.");
    terminal.expect_idle("\nIt is bold.\n");
    terminal.send("@hang");
    terminal.expect("Let me think");
    terminal.press(CTRL_C);
    terminal.expect_idle("Let me think");
    terminal.send("And @cart.py ?\n@count bold");
    terminal.expect_idle("Heard 2 times");
    terminal.press(CTRL_D);
    assert_eq!(terminal.exit_status(), 0);
    assert_has(
        &rig.server.requests().pop().unwrap().texts().concat(),
        &["class A", "return x + 1"],
    );

    let chat = text(&rig.ends(0, &["ask", "--continue", "@say More"])["chat_id"]);
    assert_has(&terminal.text(), &[&format!("cairn ask --chat {chat}")]);
    assert_eq!(rig.ends(0, &["ask", "--chat", &chat[..4], "@say More"])["chat_id"], chat);
}
