//! Three-way merges, of one file and of snapshots.

use cairn_repo::{Content, OnConflict, merge_contents};
use cairn_testkit::{Project, seeded};
use proptest::prelude::*;

use crate::checkout::{checkout, restore, snapshot};

const MARKERS: OnConflict = OnConflict::Mark(["ours", "theirs"]);
const LINES: &str = "1\n2\n3\n4\n5\n6\n7\n8\n9\n";

fn merge(sides: [impl Into<Vec<u8>>; 3]) -> (Vec<u8>, bool) {
    let [base, ours, theirs] = sides.map(|it| Content::File { bytes: it.into(), mode: None });
    let merged = merge_contents(&base, &ours, &theirs, MARKERS);
    (merged.content.bytes().expect("a file").to_vec(), merged.has_conflict)
}

#[test]
fn a_merge_keeps_the_files_encoding_and_line_ends_in_its_markers_too() {
    let wide = |text: &str| -> Vec<u8> {
        format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect()
    };
    let marked = "<<<<<<< ours\r\nb\r\n=======\r\nc\r\n>>>>>>> theirs\r\n";
    assert_eq!(merge(["a\r\n", "b\r\n", "c\r\n"]), (marked.into(), true));
    assert_eq!(merge(["a\r\n", "b\r\n", "c\r\n"].map(wide)), (wide(marked), true));
    assert_eq!(
        merge(["a\nb\nc\n", "A\r\nb\r\nc\r\n", "a\nb\nC\n"]),
        ("A\r\nb\r\nC\r\n".into(), false)
    );
    assert_eq!(
        merge([&b"a\n\xe9\nc"[..], b"A\n\xe9\nc", b"a\n\xe9\nC"]),
        (b"A\n\xe9\nC".into(), false)
    );
    assert_eq!(merge(["\0a\n\nb", "\0A\n\nb", "\0a\n\nB"]), ("\0A\n\nb".into(), true));
}

proptest! {
    #![proptest_config(seeded(2000))]

    /// Each side replaces some of the base's lines, which repeat, by lines of its own.
    #[test]
    fn no_line_that_either_side_wrote_is_lost(rows in prop::collection::vec((0..3u8, 0..6u8, 0..6u8), 0..12)) {
        let side = |name: &str, edit: fn(&(u8, u8, u8)) -> u8| -> String {
            let line = |(at, row): (usize, &(u8, u8, u8))| match edit(row) {
                0 => String::new(),
                1 => format!("{name}{at}\n"),
                2 => format!("{}\n{name}{at}\n", row.0),
                _ => format!("{}\n", row.0),
            };
            rows.iter().enumerate().map(line).collect()
        };
        let sides = [side("", |_| 3), side("our", |it| it.1), side("their", |it| it.2)];
        let merged = String::from_utf8(merge(sides.clone()).0).unwrap();
        for line in sides.iter().flat_map(|it| it.lines()).filter(|it| it.len() > 1) {
            prop_assert_eq!(merged.lines().filter(|it| *it == line).count(), 1);
        }
    }
}

#[cfg(unix)]
#[test]
fn snapshots_merge_across_renames_modes_and_attributes_and_no_conflict_costs_a_file() {
    let attributes = "union merge=union\nwhole -merge\n";
    let project = Project::in_git(&[
        (".gitattributes", attributes),
        ("a", LINES),
        ("union", "u\n"),
        ("whole", "1\nw\nw\nw\n"),
    ]);
    let holds =
        |script: &str| project.command("sh").args(["-c", script]).status().unwrap().success();
    let base = snapshot(&project);
    for (ours, theirs, conflicts, expected) in [
        ("echo x >> a", "mv a b", "", "test ! -e a && grep -q x b"),
        ("mv a b", "echo x >> a", "", "test ! -e a && grep -q x b"),
        ("mv a b; echo x >> b", "mv a b; chmod +x b", "", "grep -q x b && test -x b"),
        ("echo x >> a", "rm a", "a", "grep -q x a"),
        ("rm a", "echo x >> a", "a", "grep -q x a"),
        ("mv a b", "mv a c", "c", "test -e b -a -e c"),
        ("mv a b", "rm a", "b", "test -e b"),
        ("echo x >> a; echo y > b", "mv a b", "a b", "grep -q x a && grep -q y b"),
        ("echo x > n", "mkdir n; touch n/f", "n/f", "grep -q x n"),
        ("mkdir n; echo x > n/f", "touch n", "n", "grep -q x n/f"),
        ("echo x > n", "rm a; mkdir a; touch a/f", "", "test -e a/f -a -e n"),
        ("echo x >> a", "rm a; ln -s union a", "a", "grep -q x a"),
        (
            "echo x >> union",
            "echo y >> union",
            "",
            "grep -q x union && grep -q y union && ! grep -q = union",
        ),
        (
            "echo x >> whole",
            "sed 1d whole > w; mv w whole",
            "whole",
            "grep -q x whole && grep -q 1 whole",
        ),
    ] {
        let [their_tree, our_tree] = [theirs, ours].map(|script| {
            restore(&project, &base);
            assert!(holds(script));
            snapshot(&project)
        });
        let merged =
            checkout(&project).merge(&base, &our_tree, &their_tree, ["ours", "theirs"]).unwrap();
        restore(&project, &merged.tree);
        assert_eq!(
            Vec::from_iter(merged.conflicts.iter().map(|it| it.as_str())).join(" "),
            conflicts,
            "{ours} | {theirs}"
        );
        assert!(holds(expected), "{ours} | {theirs}");
    }
}
