use cairn_repo::{Access, NoProgress, Search, SearchOptions};
use cairn_testkit::{Project, fake_private_key, fake_token, seeded};
use proptest::{
    collection::vec,
    prelude::*,
    sample::{Index, select},
};

use crate::{locate, read, root};

fn search(project: &Project, pattern: &str, options: SearchOptions) -> Vec<String> {
    let (root, targets) = (root(project), locate(project, &[]).expect("a listing"));
    let search = Search::new(pattern, &options).expect("a valid pattern");
    let files = search.run(&root, &targets, &NoProgress).flatten();
    files
        .flat_map(|file| {
            file.lines
                .into_iter()
                .map(move |line| format!("{}:{}:{}", file.path, line.line, line.text))
        })
        .collect()
}

#[test]
fn the_options_mean_what_they_do_in_ripgrep() {
    let project = Project::with(&[("a.py", "a.b\naxb\nCart\ncarts\n"), ("lib/b.rs", "cart\n")]);
    let plain = SearchOptions::default;
    assert_eq!(search(&project, "^a.b$", plain()), ["a.py:1:a.b", "a.py:2:axb"]);
    assert_eq!(search(&project, "a.b", SearchOptions { literal: true, ..plain() }), ["a.py:1:a.b"]);
    let loose_word = SearchOptions { ignore_case: true, whole_word: true, ..plain() };
    assert_eq!(search(&project, "cart", loose_word), ["a.py:3:Cart", "lib/b.rs:1:cart"]);
    assert_eq!(
        search(&project, "Cart", SearchOptions { lines_before: 1, ..plain() }),
        ["a.py:2:axb", "a.py:3:Cart"]
    );
    assert_eq!(
        search(&project, "cart", SearchOptions { globs: vec!["*.rs".into()], ..plain() }),
        ["lib/b.rs:1:cart"]
    );
    assert_eq!(
        search(&project, "cart", SearchOptions { globs: vec!["!lib".into()], ..plain() }),
        ["a.py:4:carts"]
    );
}

#[test]
fn other_encodings_and_line_ends_match_like_plain_text() {
    let project = Project::with(&[]);
    project.write("a.txt", b"first\r\nun caf\xe9 cr\xe8me\r\n");
    assert_eq!(search(&project, "crème$", SearchOptions::default()), ["a.txt:2:un café crème"]);
}

#[test]
fn a_match_at_the_end_of_a_huge_line_gets_a_short_window() {
    let project = Project::with(&[("a.min.js", &format!("{}needle()", "é=1;".repeat(72_000)))]);
    let found = search(&project, "needle", SearchOptions::default());
    assert!(found[0].len() < 400 && found[0].ends_with("needle()"), "{found:?}");
    assert!(found[0].starts_with("a.min.js:1:[…359880 bytes…]"));
}

#[test]
fn no_pattern_can_find_or_probe_a_secret() {
    let project =
        Project::with(&[(".env", "TOKEN=1\n"), ("a.py", &format!("TOKEN = '{}'\n", fake_token()))]);
    assert_eq!(
        search(&project, "TOKEN", SearchOptions::default()),
        ["a.py:1:TOKEN = '[REDACTED]'"]
    );
    assert!(search(&project, "ghp_a1", SearchOptions::default()).is_empty());
}

#[test]
fn a_line_is_found_only_as_it_is_shown_in_the_whole_file() {
    let pieces = [
        "plain line\n".to_owned(),
        "\n".to_owned(),
        format!("token {}\n", fake_token()),
        "password: Xy7$kq9*Lm2\n".to_owned(),
        "secret: >-\n  Hq7$kq9*Lm2\n".to_owned(),
        "- name: DB_PASSWORD\n  value: Zz7$kq9*Lm2\n".to_owned(),
        "url: postgres://app:s3cretpass@db.shop.io/x\n".to_owned(),
        format!("inline: {}\n", fake_private_key()),
    ];
    let project = Project::with(&[]);
    let cases = (vec(select(pieces.to_vec()), 1..12), any::<Index>(), 0..2_usize);
    proptest!(seeded(150), |((pieces, chosen, context) in cases)| {
        let text = pieces.concat();
        project.write("a.yml", &text);
        let shown = read("a.yml", &text, Access::Named).unwrap().text;
        let shown: Vec<&str> = shown.lines().collect();
        let real = *chosen.get(&Vec::from_iter(text.lines()));
        let options = SearchOptions { literal: true, lines_after: context, ..SearchOptions::default() };
        let (roots, search) = (root(&project), Search::new(real, &options).unwrap());
        let targets = roots.locate(&["a.yml"]).unwrap().targets;
        let found: Vec<_> = search.run(&roots, &targets, &NoProgress).flat_map(|it| it.unwrap().lines).collect();
        for line in &found {
            prop_assert_eq!(&line.text, shown[line.line as usize - 1]);
        }
        prop_assert_eq!(found.is_empty(), !shown.iter().any(|line| line.contains(real)));
    });
}
