//! One fixture for each language. In each, whatever sits in a body has `hidden` in its name.

use crate::{describe, outline_of};

macro_rules! fixtures {
    ($($language:ident: $file:literal,)*) => {$(
        #[test]
        fn $language() {
            let map = describe(&outline_of($file, include_str!(concat!("../fixtures/", $file))));
            assert!(!map.contains("hidden"), "a body or a local is in the map:\n{map}");
            insta::assert_snapshot!(map);
        }
    )*};
}

fixtures! {
    bash: "sample.sh",
    c: "sample.c",
    cpp: "sample.cpp",
    csharp: "sample.cs",
    dart: "sample.dart",
    elixir: "sample.ex",
    go: "sample.go",
    java: "sample.java",
    javascript: "sample.js",
    kotlin: "sample.kt",
    lua: "sample.lua",
    php: "sample.php",
    python: "sample.py",
    ruby: "sample.rb",
    rust: "sample.rs",
    scala: "sample.scala",
    swift: "sample.swift",
    tsx: "sample.tsx",
    typescript: "sample.ts",
    zig: "sample.zig",
}
