//! Checks the counts against another implementation of the vocabulary.

use cairn_tokens::{count_tokens, lines_within};
use proptest::{prelude::*, test_runner::RngSeed};

/// Some of every kind of character that the rules for pieces tell apart.
const PARTS: [&str; 44] = [
    "a",
    "word",
    "B",
    "HTTP",
    "ǅ",
    "ʰ",
    "中",
    "語",
    "\u{301}",
    "\u{93e}",
    "é",
    "Ж",
    "ſ",
    "K",
    "1",
    "2345",
    "½",
    "٣",
    " ",
    "  ",
    "\t",
    "\n",
    "\r\n",
    "\u{a0}",
    "\u{85}",
    "\u{3000}",
    "\u{1c}",
    "'",
    "'s",
    "'LL",
    "'re",
    "'T",
    "/",
    "//",
    ".",
    "_",
    "(",
    "=====",
    "😀",
    "\0",
    "\u{10ffff}",
    "<|endoftext|>",
    "self",
    "tion",
];

fn expected(text: &str) -> usize {
    tiktoken_rs::o200k_base_singleton().encode_ordinary(text).len()
}

fn config() -> ProptestConfig {
    ProptestConfig {
        cases: 4000,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    }
}

proptest! {
    #![proptest_config(config())]

    #[test]
    fn every_mix_of_characters_is_counted_right(
        parts in prop::collection::vec(prop::sample::select(&PARTS[..]), 0..24),
    ) {
        let text = parts.concat();
        prop_assert_eq!(count_tokens(&text), expected(&text));
    }

    #[test]
    fn any_text_is_counted_right(text in any::<String>()) {
        prop_assert_eq!(count_tokens(&text), expected(&text));
    }

    #[test]
    fn long_pieces_are_counted_right(text in "[a-e]{60,200}|[=*-]{60,300}| {60,400}") {
        prop_assert_eq!(count_tokens(&text), expected(&text));
    }
}

#[test]
fn real_files_are_counted_right() {
    for text in [include_str!("../../../README.md"), include_str!("../src/pieces.rs")] {
        assert_eq!(count_tokens(text), expected(text));
    }
}

#[test]
fn one_piece_of_a_megabyte_is_counted() {
    assert_eq!(count_tokens(&"a".repeat(1 << 20)), expected(&"a".repeat(1 << 10)) << 10);
}

#[test]
fn lines_are_taken_up_to_a_number_of_tokens() {
    let text = "one more line\n".repeat(1000);
    let taken = lines_within(&text, 400);
    assert!(taken.ends_with('\n'));
    assert!((380..=400).contains(&expected(taken)));
    assert_eq!(lines_within(&text, 4000), text);
}
