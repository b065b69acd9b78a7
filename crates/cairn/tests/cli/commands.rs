use serde_json::json;

use crate::{cairn, finish, json, run, shop};

#[test]
fn context_prints_a_package_and_a_summary_and_leaves_the_repository_alone() {
    let shop = shop();
    let outcome = run(&shop, &["context", "round_up is off by one"]);
    insta::assert_snapshot!(format!("{}--- stderr\n{}", outcome.stdout, outcome.stderr));
    assert_eq!(shop.git(&["status", "--porcelain", "--ignored"]), "");
    assert_eq!(run(&shop, &["context", "-q", "round_up"]).stderr, "");
}

#[test]
fn context_replies_in_the_documented_shape_to_a_task_on_stdin() {
    let shop = shop();
    let command = cairn(&shop, &["context", "--no-model", "--json", "--budget", "32k", "-"]);
    let reply: serde_json::Value =
        serde_json::from_str(&finish(command, b"\xef\xbb\xbfround_up\r\nfails\r\n").stdout)
            .unwrap();
    assert_eq!((&reply["budget"], &reply["match"]), (&json!(32000), &json!("strong")));
    assert!(
        reply["text"]
            .as_str()
            .unwrap()
            .ends_with("<user_instructions>\nround_up\nfails\n</user_instructions>\n")
    );
    let file = &reply["files"][0];
    assert_eq!(
        (&file["path"], &file["mode"], &file["ranges"]),
        (&json!("money.py"), &json!("full"), &json!([[1, 2]]))
    );
    assert!(file["tokens"].as_u64() < reply["tokens"].as_u64() && file["why"].is_string());
    assert!(reply["ranking"][0]["path"] == "money.py" && reply["ranking"][0]["score"].is_f64());
    assert_eq!(reply["skipped"], json!([{ "path": "logo.png", "reason": "binary" }]));
}

#[test]
fn pack_takes_ranges_maps_and_a_prompt() {
    let reply = json(
        &shop(),
        &["pack", "lib/notes.txt:2-3", "--map", "cart.py", "--prompt", "Why?", "--preset", "plan"],
    );
    assert_eq!(
        (&reply["files"][0]["ranges"], &reply["files"][1]["mode"]),
        (&json!([[2, 3]]), &json!("codemap"))
    );
    assert!(reply["budget"].is_null() && reply.get("ranking").is_none());
    assert!(reply["text"].as_str().unwrap().contains("<instructions>\nWrite a plan"));
}

#[test]
fn a_saved_package_is_not_packed_again() {
    let shop = shop();
    let printed = run(&shop, &["pack"]).stdout;
    for _ in 0..2 {
        assert_eq!(run(&shop, &["pack", "-o", "out.xml"]).stdout, "");
        assert_eq!(std::fs::read_to_string(shop.path("out.xml")).unwrap(), printed);
    }
}

#[test]
fn map_gives_signatures_as_text_and_as_json() {
    let shop = shop();
    let expected = "# cart.py\nuses money.py\nimports money\n3 class A\n4   def run(self, x: int) -> str\n\n# money.py\n1 def round_up(x)\n";
    assert_eq!(run(&shop, &["map", "cart.py", "--expand", "uses"]).stdout, expected);
    let method = json!({ "name": "run", "kind": "method", "parent": "A", "line": 4, "end_line": 5, "signature": "def run(self, x: int) -> str" });
    assert_eq!(json(&shop, &["map"])["files"][0]["symbols"][1], method);
}

#[test]
fn tree_and_read_follow_the_directory_flag_before_or_after_the_command() {
    let shop = shop();
    assert_eq!(run(&shop, &["tree"]).stdout, "lib/\n  notes.txt\ncart.py\nlogo.png\nmoney.py\n");
    assert_eq!(run(&shop, &["-C", "lib", "tree"]).stdout, "notes.txt\n");
    assert_eq!(run(&shop, &["read", "-C", "lib", "notes.txt:2-3"]).stdout, "two\nthree\n");
    assert_eq!(run(&shop, &["read", "-n", "lib/notes.txt:5-99"]).stdout, "5\tfive\n");
}

#[test]
fn search_prints_as_ripgrep_does() {
    let shop = shop();
    let search = |arguments: &[&str]| run(&shop, &[&["search"], arguments].concat()).stdout;
    assert_eq!(search(&["-Fi", "ROUND_UP(X):"]), "money.py:1:def round_up(x):\n");
    assert_eq!(search(&["-l", "round_up"]), "cart.py\nmoney.py\n");
    assert_eq!(search(&["-cw", "x", "-g", "m*"]), "money.py:2\n");
    let expected = "notes.txt:1:one\nnotes.txt-2-two\n--\nnotes.txt-4-four\nnotes.txt:5:five\n";
    assert_eq!(search(&["-C", "1", "-C", "lib", "one|five"]), expected);
    assert_eq!(search(&["absent"]), "");
    assert_eq!(
        json(&shop, &["search", "three"])["files"][0]["lines"],
        json!([{ "line": 3, "text": "three", "is_match": true }])
    );
}

#[test]
fn budgets_are_read_as_people_write_them() {
    let shop = shop();
    for (typed, tokens) in [("32K", 32_000), ("1.5k", 1500), ("32,000", 32_000), ("1m", 1_000_000)]
    {
        assert_eq!(json(&shop, &["pack", "money.py", "--budget", typed])["budget"], tokens);
    }
}

#[test]
fn completions_and_man_pages_know_the_built_in_workflows_and_no_others() {
    let project = shop();
    project.write(".cairn/workflows/smuggled.md", "Say hello.");
    for shell in ["bash", "zsh", "fish", "powershell", "elvish"] {
        let script = run(&project, &["completions", shell]).stdout;
        assert!(script.contains("deep-plan") && script.contains("max-cost"), "{shell}");
        assert!(!script.contains("smuggled"), "{shell}");
    }
    run(&project, &["completions", "--man", "pages"]);
    for (page, words) in [("cairn.1", "token budget"), ("cairn-sessions-wake.1", "SYNOPSIS")] {
        let text = String::from_utf8(project.read(format!("pages/{page}"))).unwrap();
        assert!(text.contains(words), "{text}");
    }
}
