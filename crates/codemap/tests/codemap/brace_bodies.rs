//! Bodies in braces are hidden from the grammar, which must lose no definition and no reference.

use cairn_codemap::{Language, Outline, outline};

/// Makes a body long enough to be hidden.
const PADDING: &str =
    "/* ---------------------------------------------------------------------- */";

fn outline_of(text: &str, language: Language) -> Outline {
    let [short, long] = ["", PADDING].map(|padding| outline(&text.replace('§', padding), language));
    assert_eq!(long.symbols, short.symbols);
    assert_eq!(long.flaw, None);
    long
}

fn names(outline: &Outline) -> Vec<&str> {
    outline.symbols.iter().map(|symbol| symbol.name.as_str()).collect()
}

fn imports(outline: &Outline) -> Vec<String> {
    let names = outline.imports.iter().flat_map(|it| it.names.iter().map(move |name| (it, name)));
    names.map(|(import, name)| format!("{} {}", import.module, name.name)).collect()
}

#[test]
fn go_keeps_its_types_and_the_names_in_its_bodies() {
    let text = "package a\ntype T struct {§\n\tSize int\n}\nfunc f(a interface{}) struct{ x int } {§\n\
        \ts := `}` + \"{ Quoted\" + string('}')\n\tshelf.Open().Close(Local)\n}\nfunc g() {}\n";
    let outline = outline_of(text, Language::Go);
    assert_eq!(names(&outline), ["T", "Size", "f", "g"]);
    let has = |name: &str| outline.mentions.iter().any(|it| it == name);
    assert_eq!(["shelf.Open", "Local", "Close", "Quoted"].map(has), [true, true, false, false]);
}

#[test]
fn java_keeps_the_members_of_records_and_qualified_types() {
    let text = "record R(@A({1}) int a) {§\n  int f() throws E {§ return Shelf.of(\"\"\"\n}\"\"\"); }\n\
        void g() {§ shop.parts.Bolt b; }\n  record S(int b) {§ int h() { return 1; } }\n}\n";
    let outline = outline_of(text, Language::Java);
    assert_eq!(names(&outline), ["R", "f", "g", "S", "h"]);
    assert!(outline.mentions.contains(&"Shelf".to_owned()));
    assert_eq!(imports(&outline), ["shop.parts Bolt"]);
}

#[test]
fn rust_keeps_the_paths_and_imports_in_its_bodies() {
    let text = "impl<'a> T for fn(&'a u8) {§\n  fn f() {§ /* /* } */ */ r#\"\"}\"#; '}'; store::open(); }\n\
        fn g() {§ use shelf::Size; }\n}\nmod tests {\n  fn h() {§ super::own(); }\n}\n";
    let outline = outline_of(text, Language::Rust);
    assert_eq!(names(&outline)[1..], ["f", "g", "tests", "h"]);
    assert_eq!(imports(&outline), ["shelf Size", "store open", "self own"]);
}

#[test]
fn rust_keeps_the_items_in_macros_and_the_paths_in_attributes_and_values() {
    let text = "#![no_std]\n§#[shop::entry(a = \"}\")]§\nfn main() -> ! {§ x.r#use; use a::{b, c}; d::e() }\n\
        cfg_net! {§ pub struct Net; cfg_io! {§ fn read() {§} } }\n\
        cfg_if! { if #[cfg(a)] {§ mod one; } else {§ mod other; } }\n\
        extern \"C\" {§ fn puts(); }\nmacro_rules! own {§ () => { fn unseen() {} } }\n\
        static TABLE: &[u8] = &[§\n sizes::SMALL];\nconst LAST: u8 = TABLE[§\n0];\n\
        impl Grid<{ 2 }> {§ fn get() {§} }\n";
    let outline = outline_of(text, Language::Rust);
    assert_eq!(names(&outline).join(" "), "main Net read one other puts own TABLE LAST Grid get");
    let expected = ["self one", "self other", "a b", "a c", "shop entry", "d e", "sizes SMALL"];
    assert_eq!(imports(&outline), expected);
}

#[test]
fn a_comment_in_a_rust_signature_is_dropped() {
    let text = "struct S<A, /* a */ B> {§ #[x] one: Map<fn() -> A, /* b */ B>,§ two: u8 }\n\
        fn f<A, /* c */ B>(a: A, /* d */ b: B) where A: X, /* e */ B: Y, {§}\n";
    let outline = outline_of(text, Language::Rust);
    assert_eq!(names(&outline), ["S", "one", "two", "f"]);
    assert!(outline.symbols.iter().all(|it| !it.signature.contains('*')), "{outline:?}");
}

#[test]
fn a_struct_of_flags_has_its_own_name() {
    let text = "bitflags! {\n  pub struct Mode: c::Bits {§\n    const READ = c::READ;\n  }\n\
        struct Other: u8 {§ const ALL = Self::A.bits(); }\n}\n";
    let outline = outline_of(text, Language::Rust);
    assert_eq!(names(&outline), ["Mode", "Other"]);
    assert_eq!(outline.symbols[0].signature, "pub struct Mode: c::Bits");
}

#[test]
fn a_missing_semicolon_hides_no_rust_definition() {
    let text = format!("const A: u8 = 1\nimpl B {{ {PADDING}\n  fn c() {{}}\n}}\n");
    assert!(names(&outline(&text, Language::Rust)).contains(&"c"));
}

#[test]
fn c_and_cpp_keep_the_members_of_types_with_attributes() {
    let text = "struct __attribute__((packed)) {§ int a; } b;\nstruct item *find(void) {§ return '}'; }\n\
        #define OPEN {\nclass alignas(8) C {§ int f() const {§ R\"x(})\")x\"; return 1'000; } };\n";
    assert_eq!(names(&outline_of(text, Language::Cpp)), ["b", "a", "find", "OPEN", "C", "f"]);
}

#[test]
fn a_body_that_is_left_open_does_not_hide_what_follows() {
    let text =
        format!("class A {{\n  void f() {{ {PADDING}\n    if (x) {{\n  }}\n}}\nclass B {{}}\n");
    assert!(outline(&text, Language::Java).flaw.is_some());
}

#[test]
fn a_comment_in_a_variant_is_no_part_of_its_signature() {
    let outline = outline("enum E {\n  A {\n    /// Why\n    size: u8,\n  },\n}\n", Language::Rust);
    assert_eq!(outline.symbols[1].signature, "A { size: u8 }");
}

#[test]
fn a_script_keeps_its_members_tests_modules_and_imports() {
    let text = "class A extends mix(B) {§\n  f(a): Promise<{ b: 1 }> {§ /[/}]/.test(`}${{ a }.a}{`) }\n}\n\
        const options = {§ run: () => {§ return a / b / '}' }, load() {§ require('./lazy') } }\n\
        describe('outer', () => {§\n  it.each([1])('inner', () => {§ const local = 1 })\n})\n\
        ;(function (root, make) {§ make() })(this, function () {§\n  function wrapped() {§}\n})\n\
        call()\n{§\n  let inBlock = 1\n}\ndeclare function g(): void\ninterface I {§ size: number }\n\
        type Make = () => {§ size: number }\n";
    let outline = outline_of(text, Language::TypeScript);
    let expected = "A f options run load outer inner wrapped inBlock g I size Make";
    assert_eq!(names(&outline).join(" "), expected);
    assert_eq!(imports(&outline), ["./lazy *"]);
}

#[test]
fn the_text_of_an_element_is_not_taken_for_code() {
    for content in ["don't", "a / b", "(", "http://host", "`"] {
        let text =
            format!("function A() {{§\n  return <p>{content}\n</p>\n}}\nfunction B() {{§}}\n");
        assert_eq!(names(&outline_of(&text, Language::Tsx)), ["A", "B"], "{content}");
    }
}

#[test]
fn skipped_comments_move_no_definition_and_enter_no_signature() {
    let go = "package a\ntype T struct {\n\tcalls struct {\n\t\tA struct{ x int }\n§\n\t\tB int\n\t}\n}\n§\nfunc f() {}\n";
    assert_eq!(names(&outline_of(go, Language::Go)), ["T", "calls", "f"]);
    let many = "§\nfn f() {§}\n".repeat(300) + "wrap! {\nuse a::b;\n§\nfn last() {§}\n}\n";
    let outline = outline_of(&many, Language::Rust);
    assert_eq!(outline.symbols.last().map(|it| (it.name.as_str(), it.line)), Some(("last", 604)));
}
