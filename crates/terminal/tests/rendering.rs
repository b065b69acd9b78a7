//! Markdown and diffs as lines for a terminal.

use cairn_terminal::{MarkdownStream, Screen};
use cairn_testkit::seeded;
use console::{measure_text_width, strip_ansi_codes};
use proptest::{collection::vec, prelude::*, sample::select};

const PLAIN: Screen = Screen { width: 40, has_colour: false };
const PIECES: [&str; 22] = [
    "\n",
    "\n\n",
    "\r\n",
    "# ",
    "- ",
    "1. ",
    "> ",
    "    ",
    "```",
    "```rust\n",
    "**",
    "`",
    "| a | b |\n",
    "|-|-|\n",
    "---",
    "word ",
    "日本語 ",
    "[link](http://a.example)",
    "<b>",
    "\u{1b}]0;title\u{7}",
    "&#27;",
    "\u{202e}",
];

#[test]
fn markdown_is_wrapped_under_its_bullets_and_code_is_highlighted() {
    let text = "Some **bold** words.\n\n- A first item that is too long for one line\n- See [the docs](http://a.example)";
    assert_eq!(
        PLAIN.markdown(text),
        [
            "Some bold words.",
            "",
            "• A first item that is too long for one",
            "  line",
            "• See the docs (http://a.example)"
        ]
    );
    let coloured = Screen { has_colour: true, ..PLAIN }
        .markdown("```python\ndef f(): return 'a'\n```")
        .concat();
    assert!(coloured.contains("mdef\u{1b}["), "{coloured:?}");
    assert_eq!(strip_ansi_codes(&coloured).trim(), "def f(): return 'a'");
}

#[test]
fn a_table_with_a_long_cell_fits_the_screen_and_loses_no_word() {
    let lines = PLAIN.markdown(&format!(
        "| Id | Finding |\n|-|-|\n| 1 | {} |\n| 2 | 短い |",
        "long ".repeat(30)
    ));
    assert!(lines.iter().all(|it| measure_text_width(it) <= PLAIN.width), "{lines:#?}");
    assert_eq!(lines.concat().matches("long").count(), 30);
}

#[test]
fn a_long_diff_is_numbered_and_cut() {
    let diff = "--- a/a.py\n+++ b/a.py\n@@ -9,2 +9,4 @@\n same\n-old\n+new\n+more\n+most\n";
    assert_eq!(
        PLAIN.diff(diff, 3),
        ["a.py +3 -1", " 9   same", "10 - old", "10 + new", "… 2 more lines"]
    );
}

proptest! {
    #![proptest_config(seeded(400))]

    #[test]
    fn a_reply_looks_the_same_in_any_pieces_and_cannot_control_the_terminal(pieces in vec(select(&PIECES[..]), 0..30), size in 1..9usize) {
        let text = pieces.concat();
        let (mut stream, mut lines) = (MarkdownStream::default(), Vec::new());
        for chunk in text.chars().collect::<Vec<_>>().chunks(size) {
            lines.extend(stream.push(PLAIN, &String::from_iter(chunk)));
        }
        lines.extend(stream.finish(PLAIN));
        prop_assert!(!lines.concat().contains(cairn_repo::is_unsafe_to_show));
        prop_assert_eq!(lines, PLAIN.markdown(&text));
    }
}
