//! Legal code that is easy to miss.

use crate::{outline_of, signatures};

#[test]
fn less_usual_definitions_are_listed() {
    for (name, text, expected) in [
        (
            "a.kt",
            "@Retention(R.RUNTIME)\n@Target(T.PROPERTY)\nannotation class Required\n",
            "Required",
        ),
        (
            "a.kt",
            "class A { fun f() {} }\nclass B {\n  companion object { val t = 1 }\n}\nval z = 1\n",
            "A f B Companion t z",
        ),
        (
            "a.kt",
            "class A {\n  fun f(x: Any) = when (x) {\n    is Int if x > 1 -> 1\n    else -> 2\n  }\n}\n",
            "A f",
        ),
        (
            "a.cs",
            "#if NEW\nclass A {}\n#elif OLD\nclass B {}\n#else\nclass C {}\n#endif\n",
            "A B C",
        ),
        (
            "a.cs",
            "static class E {\n  extension(string s) {\n    public int N() => 1;\n  }\n}\n",
            "E extension N",
        ),
        ("a.lua", "if vim then function M.shown() end end\ndo local hidden = 1 end\n", "shown"),
        (
            "a.rb",
            "A, B = 1, 2\nPoint = Struct.new(:x) do\n  def dist; end\nend\n",
            "A B Point dist",
        ),
        (
            "a.scala",
            "given order: Ordering[Int] with\n  def compare(a: Int): Int = 1\n",
            "order compare",
        ),
        (
            "a.swift",
            "var a = 1, b = 2\nvar x, y: Double\nmacro m() = #externalMacro(module: \"M\", type: \"T\")\n",
            "a b x y m",
        ),
        ("a.rs", "cfg_if! { if #[cfg(unix)] { fn u() {} } else { fn w() {} } }\n", "u w"),
        (
            "a.ex",
            "defmodule U do\n  schema \"u\" do\n    field :name, :string\n  end\nend\n",
            "U name",
        ),
        (
            "a.js",
            "export default { data: { n: 1 }, methods: { save(a) {} } }\n",
            "default methods save",
        ),
        ("a.dart", "class M = Object with Log;\n", "M"),
        ("a.sh", "case $os in\n  mac) open_it() { :; };;\nesac\n", "open_it"),
    ] {
        let outline = outline_of(name, text);
        let names: Vec<&str> = outline.symbols.iter().map(|symbol| symbol.name.as_str()).collect();
        assert_eq!((names.join(" ").as_str(), outline.flaw), (expected, None), "{text}");
    }
}

#[test]
fn wrapped_and_curried_functions_keep_their_shape() {
    let text =
        "const w = (async () => { x }) as Foo;\nconst m = (store) => (next) => next(store);\n";
    assert_eq!(
        signatures("a.ts", text),
        ["const w = (async () => …)", "const m = (store) => (next) =>"]
    );
    assert_eq!(
        signatures("a.rs", "bitflags! { pub struct F: u32 { const A = 1; } }\n")[0],
        "pub struct F: u32"
    );
}

#[test]
fn each_name_of_a_pattern_is_like_the_first_and_not_like_its_members() {
    let symbols = outline_of("a.js", "const { a, b } = { run() {} };\n").symbols;
    let named = |name: &str| symbols.iter().find(|symbol| symbol.name == name).unwrap();
    assert_eq!((named("b").kind, &named("b").signature), (named("a").kind, &named("a").signature));
}

#[test]
fn thousands_of_names_in_one_declaration_are_all_listed() {
    let names: Vec<String> = (0..8000).map(|number| format!("v{number}")).collect();
    let outline = outline_of("a.go", &format!("package p\nvar {} int\n", names.join(", ")));
    assert_eq!(outline.symbols.len(), 8000);
}
