//! Sessions in this process, on a scripted model. The commands in them are a Unix shell's.

#![cfg(unix)]

use cairn_host::operations::shell::Shell;
use cairn_operation::{Registry, entries::tool};
use cairn_sessions::Status;
use cairn_testhost::{GATE, NO_WORKFLOWS, Rig};
use cairn_testkit::{assert_has, puppet, shell, shop};

static OPERATIONS: Registry = Registry(&[tool::<Shell>()]);

#[test]
fn a_session_runs_commands_and_outlives_its_host() {
    let mut rig = Rig::new(OPERATIONS, NO_WORKFLOWS, shop(), "", puppet);
    let id = rig.user().approving().detach(&shell(&format!("{GATE}; cat note")));
    rig.at_gate(|| rig.write("note", "hello"));
    assert_has(&rig.await_halt(&id).text, &["hello"]);
    assert_eq!(rig.user().with_model("agent:fake").agent("@say Hi").text, "Hi");

    let id = rig.user().detach("@hang");
    rig.server.await_requests(3);
    rig.restart();
    assert_eq!(rig.report(&id).status, Status::Interrupted);
}
