use cairn_repo::Roots;
use cairn_testkit::Project;
use serde_json::json;

use crate::{Agent, assert_has, shop};

#[test]
fn two_clients_share_a_context_only_when_one_binds_the_others() {
    let (project, one) = shop();
    let two = Agent::new(&project, "two");
    one.select("add", &["money.py"]);
    one.text("prompt", json!({ "op": "set", "text": "mine" }));
    two.select("set", &["lib/tax.py"]);
    assert_eq!(
        (one.selected(), two.selected()),
        (vec!["money.py".into()], vec!["lib/tax.py".into()])
    );
    assert_eq!(two.json("prompt", json!({}))["prompt"], "");

    let id = one.json("bind_context", json!({ "op": "status" }))["context_id"].clone();
    assert_has(
        &two.text("bind_context", json!({ "op": "list" })),
        &[id.as_str().unwrap(), "client one", "\"mine\""],
    );
    two.text("bind_context", json!({ "op": "bind", "context_id": id }));
    two.select("add", &["lib/notes.txt"]);
    assert_eq!(one.selected(), ["money.py", "lib/notes.txt"]);

    let mut user = Agent::user(&project);
    user.0.context = id.as_str().map(String::from);
    user.select("remove", &["money.py"]);
    assert_eq!(
        (one.selected(), Agent::user(&project).selected()),
        (vec!["lib/notes.txt".into()], vec![])
    );
}

#[test]
fn a_connection_keeps_one_context_for_each_set_of_folders_that_it_binds() {
    let (project, agent) = shop();
    agent.select("add", &["money.py"]);
    agent.text("bind_context", json!({ "op": "bind", "working_dirs": [project.root()] }));
    assert_eq!(agent.selected(), ["money.py"]);
    agent.text("bind_context", json!({ "op": "bind", "working_dirs": ["lib"] }));
    assert_eq!(agent.text("get_file_tree", json!({})), "notes.txt\ntax.py\n");
    assert!(agent.selected().is_empty());
    agent.text("bind_context", json!({ "op": "bind", "working_dirs": ["."] }));
    assert_eq!(agent.selected(), ["money.py"]);
}

#[test]
fn several_roots_are_one_workspace() {
    let (project, mut agent) = shop();
    let web = Project::in_git(&[
        ("money.py", "def cents():\n    pass\n"),
        ("page.ts", "export const page = 1;\n"),
    ]);
    agent.0.start = Roots::open(&[project.root(), web.root()]).ok();
    assert_has(
        &agent.text("get_file_tree", json!({ "type": "roots" })),
        &["with project/", "with project-2/"],
    );
    assert_has(
        &agent.refusal("read_file", json!({ "path": "money.py" })),
        &["project/money.py or project-2/money.py"],
    );
    assert_has(
        &agent.text("file_search", json!({ "pattern": "^def " })),
        &["project/money.py\n1:", "project-2/money.py\n1:"],
    );
    agent.select("add", &["cart.py", "project-2/page.ts"]);
    assert_eq!(agent.selected(), ["project/cart.py", "project-2/page.ts", "auto project/money.py"]);

    agent.select("add", &["lib/*"]);
    assert!(
        !agent.select("remove", &["lib/*"]).contains("lib/")
            && agent.select("remove", &["."]).contains("0 files")
    );

    project.write("project-2/index.md", "in the first root");
    agent.text(
        "apply_edits",
        json!({ "path": "project-2/index.md", "rewrite": "new", "on_missing": "create" }),
    );
    assert_eq!(
        (project.read("project-2/index.md"), web.read("index.md")),
        ("in the first root".into(), "new".into())
    );
    agent.replace("page.ts", "1", "2");
    agent.text(
        "file_actions",
        json!({ "action": "move", "path": "project/lib/tax.py", "new_path": "project-2/tax.py" }),
    );
    let changes = agent.text("git", json!({ "op": "diff", "detail": "files" }));
    assert_has(
        &changes,
        &["deleted project/lib/tax.py", "modified project-2/page.ts", "added project-2/tax.py"],
    );
    assert_has(&agent.text("git", json!({ "op": "status" })), &["# project\n", "# project-2\n"]);
}
