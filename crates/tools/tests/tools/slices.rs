use cairn_repo::{LineRange, real_path};
use cairn_store::StoredView;
use cairn_testkit::seeded;
use proptest::{collection::vec, prelude::*, sample::Index};
use serde_json::json;

use crate::{Agent, assert_has, with_agent};

const FIRST: &str = "def first(a):\n    total = a + 1\n    return None\n\n";
const SECOND: &str = "def second(b):\n    count = b * 2\n    return None\n\n";

#[test]
fn a_slice_follows_its_code_through_edits_moves_and_changes_behind_cairns_back() {
    let (project, agent) = with_agent(&[("a.txt", &[FIRST, SECOND].concat())]);
    let ranges = json!([{ "start_line": 5, "end_line": 7, "description": "the counter" }]);
    agent.text(
        "manage_selection",
        json!({ "op": "add", "slices": [{ "path": "a.txt", "ranges": ranges }] }),
    );
    agent.replace("a.txt", "def first", "import os\ndef first");
    assert_eq!(agent.selected(), ["a.txt:6-8"]);
    agent.replace("a.txt", "b * 2\n", "b * 3\n    log(count)\n");
    assert_eq!(agent.selected(), ["a.txt:6-9"]);
    project.write("a.txt", [SECOND, FIRST].concat().replace('\n', "\r\n"));
    assert_eq!(agent.selected(), ["a.txt:1-3"]);
    agent.text(
        "file_actions",
        json!({ "action": "move", "path": "a.txt", "new_path": "src/b.txt" }),
    );
    let content = agent.text("manage_selection", json!({ "view": "content" }));
    assert_has(&content, &["src/b.txt:1-3", "the counter", SECOND.trim()]);
    assert!(!content.contains("first"));
}

#[test]
fn a_slice_whose_code_is_gone_is_flagged_and_comes_back_with_it() {
    let (project, agent) = with_agent(&[("a.txt", &[FIRST, SECOND].concat())]);
    agent.select("add", &["a.txt:1-3"]);
    project.write("a.txt", SECOND);
    let content = agent.text("manage_selection", json!({ "view": "content" }));
    assert_has(&content, &["the slice that was at lines 1-3 is gone"]);
    assert!(!content.contains("return None"), "{content}");
    project.write("a.txt", [SECOND, FIRST].concat());
    assert_eq!(agent.selected(), ["a.txt:5-7"]);
}

#[test]
fn a_slice_is_not_misled_by_lookalikes_and_recovers_what_it_lost() {
    let method = |name: &str| {
        format!("@cached\ndef {name}(self):\n    self.value = 1\n    self.done = True\n\n")
    };
    let [init, repr, helper] = ["__init__", "__repr__", "helper"].map(method);
    let second = "class B:\ndef __repr__(self):\n    pass\n";
    let stub = "@cached\ndef __init__(self):\n    raise NotImplementedError\n\n";
    let (project, agent) = with_agent(&[("a.txt", &[&init, &repr, second].concat())]);
    agent.select("add", &["a.txt:1-4"]);
    for (parts, expected) in [
        (vec![&helper, &init, &repr, second], Some("a.txt:6-9")),
        (vec![stub, &repr, second], Some("a.txt:1-3")),
        (vec!["@cached\ndef __init__(self):\n\n", &repr, second], Some("a.txt:1-2")),
        (vec![&init, &repr, second], Some("a.txt:1-4")),
        (vec![&repr, second], None),
    ] {
        project.write("a.txt", parts.concat());
        assert_eq!(agent.selected(), Vec::from_iter(expected), "{parts:?}");
    }
    assert_has(&agent.select("add", &["a.txt:7"]), &["remove a.txt:1-4 to forget it"]);
    assert!(!agent.select("remove", &["a.txt:1-4"]).contains("gone"));
    std::fs::remove_file(project.path("a.txt")).unwrap();
    assert_eq!(agent.select("remove", &["a.txt:7"]), "Selection: 0 files, 0 tokens\n");
}

#[test]
fn a_slice_with_a_twin_stays_itself_when_a_near_copy_is_put_above_it() {
    let file = |first: &str| {
        format!("class A:\n{first}def up():\n    go()\n\nclass B:\ndef up():\n    go()\n")
    };
    let (project, agent) = with_agent(&[("a.txt", &file(""))]);
    agent.select("add", &["a.txt:2-3"]);
    project.write("a.txt", file("def up2():\n    go()\n\n"));
    assert_eq!(agent.selected(), ["a.txt:5-6"]);
}

/// Most of its lines are those of every other function. One that is like a deleted function in
/// all its lines, and stands in its place, would be that function renamed.
fn function(number: usize, extra_lines: usize) -> String {
    let name = char::from(b'a' + number as u8).to_string().repeat(24);
    let extra: String = (0..extra_lines).map(|line| format!("    {name}_{line}();\n")).collect();
    format!("fn {name}() {{\n    let value = {name};\n{extra}    check(value);\n    Ok(())\n}}\n\n")
}

#[test]
fn slices_track_random_edits_and_never_point_at_other_code() {
    let edits = vec((0..5, any::<Index>(), any::<Index>(), any::<bool>(), any::<bool>()), 1..10);
    let (project, agent) = with_agent(&[]);
    proptest!(seeded(120), |(chosen in 0..6usize, edits in edits)| {
        let mut functions: Vec<(usize, usize)> = (0..6).map(|name| (name, 0)).collect();
        let text = |functions: &[(usize, usize)]| functions.iter().map(|(name, extra)| function(*name, *extra)).collect::<String>() + "// end\n";
        project.write("a.txt", text(&functions));
        agent.select("set", &[&format!("a.txt:{}-{}", 6 * chosen + 1, 6 * chosen + 5)]);
        let last = edits.len() - 1;
        for (round, (kind, one, other, through_cairn, looks)) in edits.into_iter().enumerate() {
            let (old, at) = (text(&functions), one.index(functions.len()));
            match kind {
                0 => functions.insert(at, (6 + round, 0)),
                1 if functions.len() > 1 => drop(functions.remove(at)),
                2 => {
                    let moved = functions.remove(at);
                    functions.insert(other.index(functions.len() + 1), moved);
                }
                _ => functions[at].1 += 1,
            }
            if through_cairn {
                agent.replace("a.txt", &old, &text(&functions));
            } else {
                project.write("a.txt", text(&functions));
            }
            if looks || round == last {
                let expected = functions.iter().position(|(name, _)| *name == chosen).map(|at| {
                    let first = text(&functions[..at]).lines().count();
                    format!("a.txt:{first}-{}", first + 4 + functions[at].1)
                });
                let gone = agent.json("manage_selection", json!({}))["gone"].as_array().unwrap().len();
                prop_assert_eq!((agent.selected(), gone), (Vec::from_iter(expected.clone()), usize::from(expected.is_none())));
            }
        }
    });
}

#[test]
fn the_slices_of_many_idle_clients_catch_up_when_they_are_read() {
    let (project, agent) = with_agent(&[("a.txt", &[FIRST, SECOND].concat())]);
    let others: Vec<_> = (0..8).map(|number| Agent::new(&project, &number.to_string())).collect();
    for other in &others {
        other.select("add", &["a.txt:5-7"]);
    }
    agent.replace("a.txt", "def first", "import os\ndef first");
    agent.replace("a.txt", "b * 2\n", "b * 3\n    log(count)\n");
    for other in &others {
        assert_eq!(other.selected(), ["a.txt:6-9"]);
    }
}

#[test]
fn slices_that_a_release_stored_with_their_text_still_follow_their_code() {
    let (project, agent) = with_agent(&[("a.txt", &[FIRST, SECOND].concat())]);
    agent.select("add", &["a.txt"]);
    let slice = json!({ "lines": LineRange { first: 5, last: 7 }, "description": "" });
    let tracked = json!([{ "slice": slice, "is_gone": false, "forms": [] }]);
    let json = json!({ "mode": "slices", "base": ([FIRST, SECOND].concat()), "tracked": tracked });
    let view = StoredView { json: json.to_string(), base: String::new() };
    let path = real_path(&project.path("a.txt"));
    let store = agent.0.engine.store().unwrap();
    store.write(|tx| tx.save_view(&tx.contexts()?[0].id, &path, &view)).unwrap();
    agent.replace("a.txt", "def first", "import os\ndef first");
    for _ in 0..2 {
        assert_eq!(agent.selected(), ["a.txt:6-8"]);
    }
}
