//! `scripts/fuzz` builds and runs this.

#![no_main]

use std::sync::LazyLock;

static TARGET: LazyLock<cairn_fuzz::Target> = LazyLock::new(|| {
    let name = std::env::var("FUZZ_TARGET").expect("FUZZ_TARGET is set");
    cairn_fuzz::TARGETS.iter().find(|it| it.0 == name).expect("FUZZ_TARGET names a target").1
});

libfuzzer_sys::fuzz_target!(|input: &[u8]| TARGET(input));
