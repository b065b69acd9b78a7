use cairn_context::{count_tokens, with_line_numbers};
use serde_json::json;

use crate::{Agent, assert_has, shop, with_agent};

#[test]
fn read_file_numbers_the_lines_and_says_when_it_is_a_part() {
    let (project, agent) = shop();
    project.write("empty.txt", "");
    for (arguments, expected) in [
        (json!({ "path": "lib/tax.py" }), "1\tdef rate():\n2\t    return 19\n"),
        (
            json!({ "path": project.path("lib/tax.py"), "start_line": -9 }),
            "1\tdef rate():\n2\t    return 19\n",
        ),
        (
            json!({ "path": "lib/notes.txt", "start_line": -2, "limit": 1 }),
            "4\tfour\n\n[Lines 4-4 of 5]\n",
        ),
        (json!({ "path": "lib/notes.txt:2-3" }), "2\ttwo\n3\tthree\n\n[Lines 2-3 of 5]\n"),
        (json!({ "path": "empty.txt" }), "[The file is empty.]\n"),
    ] {
        assert_eq!(agent.text("read_file", arguments), expected);
    }
}

#[test]
fn read_file_finds_a_definition_by_its_name() {
    let code = "class A:\n    @property\n    def size(self):\n        return 1\nclass B:\n    def size(self):\n        return 2\n";
    let (_project, agent) = with_agent(&[("a.py", code)]);
    let named = |symbol| json!({ "path": "a.py", "symbol": symbol });
    assert_eq!(
        agent.text("read_file", named("A.size")),
        "2\t    @property\n3\t    def size(self):\n4\t        return 1\n\n[Lines 2-4 of 7]\n"
    );
    assert_has(&agent.text("read_file", named("B")), &["[Lines 5-7 of 7]"]);
    assert_has(&agent.refusal("read_file", named("size")), &["could be A.size, B.size"]);
    assert_has(&agent.refusal("read_file", named("sise")), &["does not define `sise`"]);
}

#[test]
fn a_change_on_disk_shows_in_the_very_next_call() {
    let (project, agent) = shop();
    agent.select("add", &["cart.py"]);
    for round in 0..5 {
        // Each has the same length as the last, and is written within the same moment.
        project.write("money.py", format!("def round_up(x{round}):\n    pass\n"));
        project.write(format!("new{round}.txt"), "");
        for (tool, arguments) in [
            ("read_file", json!({ "path": "money.py", "limit": 1 })),
            ("get_code_structure", json!({ "paths": ["cart.py"], "expand": "uses" })),
            ("file_search", json!({ "pattern": "def round_up" })),
            ("workspace_context", json!({ "include": ["files", "code"] })),
        ] {
            assert_has(&agent.text(tool, arguments), &[&format!("round_up(x{round})")]);
        }
        assert_has(&agent.text("get_file_tree", json!({})), &[&format!("new{round}.txt")]);
    }
}

/// Follows the advice at the end of each reply, and gives all that came before it.
fn read_to_the_end(agent: &Agent, tool: &str, mut arguments: serde_json::Value) -> String {
    let (mut whole, mut reply) = (String::new(), agent.text(tool, arguments.clone()));
    loop {
        assert!(count_tokens(&reply) <= 18_000 && reply.len() <= 80_000);
        let (text, advice) = reply.rsplit_once("\n[").expect("a note at the end");
        whole += text;
        let after =
            |word: &str| advice.split_once(word).and_then(|(_, it)| it.split([' ', '.']).next());
        let Some(start_line) = after("start_line ") else { return whole };
        arguments = json!({ "path": after("path ").map_or(arguments["path"].clone(), Into::into), "start_line": start_line });
        reply = agent.text("read_file", arguments.clone());
    }
}

#[test]
fn a_long_reply_is_capped_and_its_advice_leads_to_all_the_rest() {
    let long: String =
        (0..12_000).map(|line| format!("value_{line} = {}\n", line * 7919)).collect();
    let (project, agent) =
        with_agent(&[("long.txt", &long), ("wide.txt", &long.replace('\n', ";"))]);
    assert_eq!(
        read_to_the_end(&agent, "read_file", json!({ "path": "long.txt" })),
        with_line_numbers(&long, 1)
    );
    let wide = read_to_the_end(&agent, "read_file", json!({ "path": "wide.txt" }));
    assert_eq!(wide.replace("↩\n", "").trim_end(), format!("1\t{}", long.replace('\n', ";")));
    agent.select("set", &["long.txt"]);
    assert!(
        read_to_the_end(&agent, "workspace_context", json!({ "include": "files" })).contains(&long)
    );
    assert_eq!(Agent::user(&project).text("read_file", json!({ "path": "long.txt" })), long);
}

#[test]
fn file_search_finds_text_regexes_and_paths_and_counts_what_it_leaves_out() {
    let (project, agent) = shop();
    project.write("or.txt", "a || b\n");
    project.write("app/[id]/args", "f(*args)\n");
    let all = "3 matching lines in 2 files:\n";
    for (arguments, expected) in [
        (
            json!({ "pattern": "round_up(x)" }),
            "1 matching line in 1 file:\nmoney.py\n1:def round_up(x):\n".to_owned(),
        ),
        (json!({ "pattern": "a || b" }), "1 matching line in 1 file:\nor.txt\n1:a || b\n".into()),
        (
            json!({ "pattern": "r.und_up", "count_only": true }),
            format!("{all}cart.py: 2\nmoney.py: 1\n"),
        ),
        (json!({ "pattern": "r.und_up", "regex": false }), "No matches.\n".into()),
        (json!({ "pattern": "a(|b" }), "No matches.\nWarning: the pattern was taken as plain text, since as a regex it fails: unclosed group\n".into()),
        (json!({ "pattern": "*args" }), "1 matching path:\napp/[id]/args\n1 matching line in 1 file:\napp/[id]/args\n1:f(*args)\n".into()),
        (json!({ "pattern": "args", "filter": { "exclude": ["./app/[id]"] } }), "No matches.\n".into()),
        (json!({ "pattern": "{tax,x}.py" }), "1 matching path:\nlib/tax.py\n".into()),
        (json!({ "pattern": "round", "whole_word": true }), "No matches.\n".into()),
        (
            json!({ "pattern": "*.py", "filter": { "exclude": ["lib"] } }),
            "2 matching paths:\ncart.py\nmoney.py\n".into(),
        ),
        (
            json!({ "pattern": "cart" }),
            "1 matching path:\ncart.py\n1 matching line in 1 file:\ncart.py\n3:class Cart:\n"
                .into(),
        ),
        (
            json!({ "pattern": "t", "mode": "path", "path": "lib", "filter": { "extensions": [".PY"] } }),
            "1 matching path:\nlib/tax.py\n".into(),
        ),
        (
            json!({ "pattern": "round_up", "max_results": 1, "context_lines": 1 }),
            format!(
                "{all}cart.py\n1:from money import round_up\n2-\n[Not all are shown. Narrow the search, or raise max_results.]\n"
            ),
        ),
    ] {
        assert_eq!(agent.text("file_search", arguments.clone()), expected, "{arguments}");
    }
}

#[test]
fn trees_and_code_structure_keep_to_their_sizes_and_say_what_is_cut() {
    let (project, agent) = shop();
    let functions: String =
        (0..900).map(|number| format!("def function_{number}(argument):\n    pass\n")).collect();
    project.write("big.py", functions);
    let small = agent
        .text("get_code_structure", json!({ "paths": ["big.py", "cart.py"], "size": "small" }));
    assert_has(&small, &["def function_0(", "for the rest", "Left out cart.py"]);
    assert!(count_tokens(&small) < 2100);

    agent.select("add", &["money.py"]);
    assert_has(
        &agent.text("get_code_structure", json!({ "expand": "used_by" })),
        &["# money.py\nused by cart.py", "def total(self)"],
    );
    assert_eq!(agent.text("get_file_tree", json!({ "mode": "selected" })).trim(), "money.py *");
    (0..3000)
        .for_each(|number| project.write(format!("data/case_{}_of_many.txt", number * 7919), ""));
    let [auto, full] =
        ["auto", "full"].map(|mode| agent.json("get_file_tree", json!({ "mode": mode })));
    assert!(
        count_tokens(auto["text"].as_str().unwrap()) <= 10_000
            && full["text"].as_str().unwrap().lines().count() > 3000
    );
    assert!(!agent.text("get_file_tree", json!({ "mode": "folders" })).contains(".py"));
}

#[test]
fn a_search_names_no_binary_files() {
    let (project, agent) = shop();
    for number in 0..12 {
        project.write(format!("logo{number}.png"), b"\x89PNG\0\0");
    }
    let found = agent.text("file_search", json!({ "pattern": "round_up" }));
    assert!(found.contains("money.py") && !found.contains("logo"), "{found}");
}
