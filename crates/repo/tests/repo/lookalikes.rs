//! Names and texts that differ only invisibly.

use cairn_repo::apply_steps;
use cairn_testkit::{Project, assert_has, seeded};
use proptest::prelude::*;

use crate::{edit, files, locate, rewrite, root};

const DECOMPOSED: &str = "U\u{308}bersicht/U\u{308}bersicht.md";
const COMPOSED: &str = "Übersicht/Übersicht.md";

#[test]
fn a_name_is_found_in_either_form_and_a_rewrite_makes_no_twin() {
    for (on_disk, typed) in
        [(DECOMPOSED, COMPOSED), (COMPOSED, DECOMPOSED), ("at 9\u{202f}AM.md", "at 9 AM.md")]
    {
        let project = Project::with(&[(on_disk, "one\ntwo\n")]);
        let before = files(&root(&project));
        for argument in [typed, &format!("{typed}:2"), &typed.replace(".md", ".*")] {
            assert_eq!(locate(&project, &[argument]).unwrap()[0].path.as_str(), before[0]);
        }
        rewrite(&project, typed, "new\n").unwrap();
        assert_eq!((files(&root(&project)), project.text_of(on_disk)), (before, "new\n".into()));
    }
}

#[test]
fn a_name_that_fits_two_files_means_neither_and_the_error_names_the_character() {
    let project = Project::with(&[("a\u{a0}b.md", ""), ("a\u{202f}b.md", "")]);
    let error = locate(&project, &["a b.md"]).unwrap_err().to_string();
    assert_has(&error, &["did you mean", "has U+00A0 at character 2, where yours has U+0020"]);
}

#[test]
fn a_file_can_be_given_the_name_that_it_seems_to_have() {
    let project = Project::with(&[("a\u{a0}b.md", "text")]);
    let (_, steps) = root(&project).plan_move("a b.md".as_ref(), "a b.md".as_ref(), false).unwrap();
    apply_steps(&steps).unwrap();
    assert_eq!(files(&root(&project)), ["a b.md"]);
}

#[test]
fn an_edit_matches_what_looks_the_same_and_keeps_the_files_characters() {
    for (text, search, replacement, expected) in [
        ("costs 5\u{a0}€ now\n", "costs 5 € now", "costs 5 € today", "costs 5\u{a0}€ today\n"),
        ("x = \"cafe\u{301}\" + a\n", "\"café\" + a", "\"café\" + b", "x = \"cafe\u{301}\" + b\n"),
        ("to\u{200b}tal = 1\n", "total = 1", "total = 2", "to\u{200b}tal = 2\n"),
        ("a b = 1\n", "a\u{a0}b = 1", "a\u{a0}b = 2", "a b = 2\n"),
        ("a\u{a0}b\na b\n", "a b", "c", "a\u{a0}b\nc\n"),
    ] {
        let project = Project::with(&[("a.txt", text)]);
        edit(&project, "a.txt", search, replacement).unwrap();
        assert_eq!(project.text_of("a.txt"), expected);
    }
}

#[test]
fn an_edit_is_refused_where_the_texts_really_differ_or_the_place_is_unclear() {
    for (text, search, message) in [
        (
            "say(it\u{2019}s here)\n",
            "it's here",
            "has U+2019 at character 3, where yours has U+0027",
        ),
        ("the café\n", "the cafe", "has U+00E9"),
        ("a\u{a0}b\na\u{202f}b\n", "a b", "occurs 2 times"),
    ] {
        let project = Project::with(&[("a.txt", text)]);
        assert_has(&edit(&project, "a.txt", search, "x").unwrap_err().to_string(), &[message]);
    }
}

proptest! {
    #![proptest_config(seeded(64))]

    #[test]
    fn an_edit_gives_a_text_that_looks_like_the_replacement(
        old in "[ab é\u{a0}\u{200b}\n]{0,12}", new in "[ab é\u{a0}\n]{0,12}",
    ) {
        let project = Project::with(&[("a.txt", &format!("(<{old}>)\u{a0}"))]);
        edit(&project, "a.txt", &cairn_repo::plain_form(&format!("<{old}>")), &new).unwrap();
        let [found, wanted] = [project.text_of("a.txt"), format!("({new}) ")];
        prop_assert_eq!(cairn_repo::plain_form(&found), cairn_repo::plain_form(&wanted));
    }
}
