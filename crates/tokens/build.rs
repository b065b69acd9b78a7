//! Lays out the vocabulary and the character classes as tables that need no loading.

#[path = "src/layout.rs"]
mod layout;

use std::{env, error::Error, fs, path::Path};

use regex_syntax::hir::{Class, HirKind};

use layout::*;

const CLASSES: [(u8, &str); 6] = [
    (UPPER, r"[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]"),
    (LOWER, r"[\p{Ll}\p{Lm}\p{Lo}\p{M}]"),
    (LETTER, r"\p{L}"),
    (NUMBER, r"\p{N}"),
    (SPACE, r"\s"),
    (LINE_END, r"[\r\n]"),
];

fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo::rerun-if-changed=src/layout.rs");
    let folder = env::var_os("OUT_DIR").ok_or("cargo sets OUT_DIR")?;
    write_vocabulary(Path::new(&folder))?;
    write_classes(Path::new(&folder))
}

fn write_vocabulary(folder: &Path) -> Result<(), Box<dyn Error>> {
    let vocabulary = tiktoken::get_encoding("o200k_base").ok_or("the vocabulary is missing")?;
    let mut tokens = Vec::new();
    let mut starts = vec![0];
    let mut slots = vec![EMPTY_SLOT; SLOTS];
    assert!(vocabulary.vocab_size() < RANK_MASK as usize);
    // The commonest tokens come first, so they get the slots that they ask for.
    for rank in 0..vocabulary.vocab_size() as u32 {
        let token = vocabulary.decode(&[rank]);
        assert!(
            (1..=usize::from(u8::MAX)).contains(&token.len()),
            "merging keeps a length in a byte"
        );
        let (mut slot, tag) = hash(&token);
        while slots[slot] != EMPTY_SLOT {
            slot = (slot + 1) % SLOTS;
        }
        slots[slot] = tag | rank;
        tokens.extend(token);
        starts.push(tokens.len() as u32);
    }
    fs::write(folder.join("tokens"), tokens)?;
    fs::write(folder.join("starts"), as_bytes(&starts))?;
    Ok(fs::write(folder.join("slots"), as_bytes(&slots))?)
}

fn write_classes(folder: &Path) -> Result<(), Box<dyn Error>> {
    let mut classes = vec![0; char::MAX as usize + 1];
    for (class, pattern) in CLASSES {
        let HirKind::Class(Class::Unicode(members)) = regex_syntax::parse(pattern)?.into_kind()
        else {
            return Err(format!("{pattern} is no class of characters").into());
        };
        for range in members.ranges() {
            for classes in &mut classes[range.start() as usize..=range.end() as usize] {
                *classes |= class;
            }
        }
    }
    let is_first = |at: &usize| *at == CLASSIFIED_BY_TABLE || classes[*at] != classes[at - 1];
    let firsts = (CLASSIFIED_BY_TABLE..classes.len()).filter(is_first);
    let ranges: Vec<u32> = firsts.map(|at| (at as u32) << 8 | u32::from(classes[at])).collect();
    fs::write(folder.join("classes"), &classes[..CLASSIFIED_BY_TABLE])?;
    Ok(fs::write(folder.join("ranges"), as_bytes(&ranges))?)
}

fn as_bytes(numbers: &[u32]) -> Vec<u8> {
    numbers.iter().flat_map(|number| number.to_le_bytes()).collect()
}
