use cairn_host::operations::sessions::{forking::ForkSession, managing::DeleteSession};
use cairn_testkit::DOT_GIF;

use crate::*;

fn images_sent(rig: &Rig) -> usize {
    rig.server
        .requests()
        .last()
        .expect("a request")
        .body
        .to_string()
        .matches("data:image/png")
        .count()
}

#[test]
fn an_image_that_the_user_names_or_the_agent_reads_reaches_the_model() {
    let rig = Rig::new();
    rig.write(rig.home().join("my shot.gif"), DOT_GIF);
    rig.write("lib/dot.GIF", DOT_GIF);
    let id = rig.agent("Compare @\"~/my shot.gif\" with @lib/dot.GIF, not @missing.png");
    assert_eq!(images_sent(&rig), 2);
    assert_has(
        &rig.server.requests().last().unwrap().body.to_string(),
        &["missing.png is not attached"],
    );
    let read = |path: &str| call("read_file", json!({ "path": path }));
    rig.user()
        .send(&id, &(read("lib/dot.GIF") + &read("logo.png") + &read("../home/my shot.gif")))
        .completed();
    assert_eq!(images_sent(&rig), 3);
    assert_has(
        &rig.results(&id).concat(),
        &["[Image lib/dot.GIF at", "logo.png: it is no PNG", "is outside"],
    );
    assert_has(
        &rig.try_run(task("See @logo.png")).err().unwrap().to_string(),
        &["cannot use the image logo.png"],
    );

    rig.client("other").agent("See @\"~/my shot.gif\"");
    assert_eq!(images_sent(&rig), 0);

    let fork = rig.run(ForkSession { id: id.to_string(), at: None, in_worktree: false }).session_id;
    let stored = || rig.home().join("cairn/data/images").read_dir().unwrap().count();
    rig.run(DeleteSession { id: id.to_string() });
    assert_eq!(stored(), 1);
    rig.run(DeleteSession { id: fork.to_string() });
    assert_eq!(stored(), 0);
}

#[test]
fn an_outside_agent_that_takes_no_images_says_so_and_can_go_on() {
    let rig = Rig::new();
    rig.write("dot.gif", DOT_GIF);
    let report = rig.outside().attend(task("See @dot.gif"));
    assert_eq!(report.status, Status::Failed);
    assert_has(report.reason.as_deref().unwrap(), &["agent:fake takes no images"]);
    let report = rig.outside().send(&report.session_id, "@say Without it.").completed();
    assert_has(&report.warnings.concat(), &["gets only the text"]);
}
