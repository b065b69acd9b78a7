use std::time::Duration;

use cairn_codemap::{Flaw, Language, outline_within};

use crate::{outline_of, signatures};

fn names(name: &str, text: &str) -> Vec<String> {
    outline_of(name, text).symbols.into_iter().map(|symbol| symbol.name).collect()
}

#[test]
fn wrapped_parameters_give_whole_signatures() {
    let python = "def f(\n    a: int,  # first\n    sep='  ',\n) -> str:\n    return 1\n";
    assert_eq!(signatures("a.py", python), ["def f(a: int, sep='  ') -> str"]);
    let rust = "pub fn f(\n    a: u8,\n    b: &'static str,\n) -> u8 {\n    a\n}\n";
    assert_eq!(signatures("a.rs", rust), ["pub fn f(a: u8, b: &'static str) -> u8"]);
    let c = "static int\nf(int a,\n  char *b)\n{\n  return a;\n}\n";
    assert_eq!(signatures("a.c", c), ["static int f(int a, char *b)"]);
}

#[test]
fn a_local_var_in_go_is_not_listed() {
    let go = "package a\nvar outer int\nfunc F() {\n\tvar inner int\n}\n";
    assert_eq!(signatures("a.go", go), ["var outer int", "func F()"]);
}

#[test]
fn a_file_scoped_namespace_holds_the_rest_of_the_file() {
    assert_eq!(signatures("a.cs", "namespace Shop;\nclass A { }\n"), ["namespace Shop", "class A"]);
}

#[test]
fn common_macros_do_not_derail_c_or_cpp() {
    let cpp = "QT_BEGIN_NAMESPACE\nclass SHOP_API Cart : public Base {\n  Q_OBJECT\n  Q_PROPERTY(int n READ n)\npublic:\n  int n() const;\n};\n";
    assert_eq!(signatures("a.hpp", cpp), ["class SHOP_API Cart : public Base", "int n() const"]);
    let c = "extern __printf(1, 2)\nvoid say(const char *f, ...);\nenum e {\n  ONLY_ONE\n};\n";
    assert_eq!(names("a.c", c), ["say", "e", "ONLY_ONE"]);
}

#[test]
fn methods_of_one_name_in_two_classes_are_both_listed() {
    let python = "class A:\n    def run(self): pass\nclass B:\n    def run(self): pass\n";
    let symbols = outline_of("a.py", python).symbols;
    let runs = symbols.iter().filter(|symbol| symbol.name == "run");
    let places: Vec<_> = runs.map(|run| (run.parent.as_deref(), run.line)).collect();
    assert_eq!(places, [(Some("A"), 2), (Some("B"), 4)]);
}

#[test]
fn each_extension_gets_the_right_grammar() {
    let class = "class Shelf {\npublic:\n  int size() const;\n};\n";
    for (name, text, expected) in [
        ("a.tsx", "export const Tag = (p: P) => <b/>\n", vec!["Tag"]),
        ("a.ts", "const n = <number>value;\nfunction f() {}\n", vec!["n", "f"]),
        ("a.h", "struct list { int new; };\nint class(void);\n", vec!["list", "new", "class"]),
        ("a.h", class, vec!["Shelf", "size"]),
        ("a.hpp", class, vec!["Shelf", "size"]),
        ("a.cc", class, vec!["Shelf", "size"]),
        ("a.jsx", "export const Tag = () => <b/>\n", vec!["Tag"]),
        ("a.js", "// @flow\nclass A { f(x: number): void {} }\n", vec!["A", "f"]),
        ("a.mjs", "export function f() {}\n", vec!["f"]),
        ("a.cjs", "exports.f = function () {}\n", vec!["f"]),
        ("a.kts", "fun f() {}\n", vec!["f"]),
        ("A.PY", "def f(): pass\n", vec!["f"]),
        ("deploy", "#!/usr/bin/env python3\ndef f(): pass\n", vec!["f"]),
    ] {
        assert_eq!(outline_of(name, text).flaw, None, "{name}");
        assert_eq!(names(name, text), expected, "{name}");
    }
    assert_eq!(Language::detect("notes.txt", "def f(): pass"), None);
}

#[test]
fn what_parses_around_a_syntax_error_is_mapped() {
    for (name, text) in [
        ("a.py", "def before(): pass\n\nx = foo(1, [2,\n\ndef after(): pass\n"),
        ("a.py", "def before(): pass\n\ndef broken(:\n    pass\n\ndef after(): pass\n"),
        ("a.rs", "fn before() {}\n\nfn broken() { if x {\n\nfn after() {}\n"),
        ("a.js", "function before() {}\n\nfunction broken( {\n\nfunction after() {}\n"),
        ("a.go", "package a\nfunc before() {}\nfunc broken() { for {\nfunc after() {}\n"),
        ("a.c", "int before(void) {}\n\nint broken(void) { if (\n\nint after(void) {}\n"),
    ] {
        let found = names(name, text);
        assert!(
            ["before", "after"].iter().all(|name| found.contains(&name.to_string())),
            "{text}: {found:?}"
        );
        assert!(matches!(outline_of(name, text).flaw, Some(Flaw::SyntaxError { .. })), "{text}");
    }
}

#[test]
fn deep_nesting_overflows_no_stack() {
    let (open, close) = ("[".repeat(50_000), "]".repeat(50_000));
    for (name, text) in [
        ("a.py", format!("def before(): pass\nx = {open}{close}\n")),
        ("a.py", format!("def before(): pass\nx = {open}\n")),
        ("a.js", format!("function before() {{}}\nconst x = {open}{close};\n")),
        ("a.js", format!("function before() {{}}\n{}", "{".repeat(50_000))),
        ("a.rs", format!("fn before() {{}}\n{}{}", "mod m {".repeat(5000), "}".repeat(5000))),
        ("a.rs", format!("fn before(x: {open}u8{close}) {{}}")),
    ] {
        assert_eq!(names(name, &text)[0], "before", "{name}");
    }
}

#[test]
fn a_file_past_the_limits_is_mapped_as_far_as_it_was_read() {
    let filler = format!("// {}\n", "x".repeat(1000)).repeat(5000);
    let outline = outline_of("a.rs", &format!("fn before() {{}}\n{filler}fn after() {{}}\n"));
    assert_eq!(outline.symbols.len(), 1);
    assert!(matches!(outline.flaw, Some(Flaw::CutShort { line: 2..5000 })));
}

#[test]
fn at_the_deadline_what_was_parsed_is_mapped() {
    let outline = outline_within(&"fn f() {}\n".repeat(10_000), Language::Rust, Duration::ZERO);
    assert!((1..10_000).contains(&outline.symbols.len()), "{}", outline.symbols.len());
    assert!(matches!(outline.flaw, Some(Flaw::CutShort { .. })));
}

#[test]
fn no_prefix_of_any_fixture_panics_or_points_past_its_end() {
    let fixtures = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures");
    for entry in std::fs::read_dir(fixtures).unwrap().map(Result::unwrap) {
        let text = std::fs::read_to_string(entry.path()).unwrap().replace("tem", "tém");
        for (end, _) in text.char_indices().step_by(23) {
            let lines = text[..end].lines().count() as u32;
            for symbol in outline_of(&entry.file_name().to_string_lossy(), &text[..end]).symbols {
                assert!(symbol.line <= symbol.end_line && symbol.end_line <= lines, "{symbol:?}");
            }
        }
    }
}
