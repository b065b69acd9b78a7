//! Python's bodies are skipped without the grammar, so their ends must be found all the same.

use cairn_codemap::{Flaw, Language, syntax_errors};

use crate::outline_of;

fn places(text: &str) -> Vec<(String, u32, u32)> {
    let symbols = outline_of("a.py", text).symbols.into_iter();
    symbols.map(|symbol| (symbol.name, symbol.line, symbol.end_line)).collect()
}

#[test]
fn a_body_ends_where_python_ends_it() {
    for body in [
        "    x",
        "    x\n    return y",
        "    return [\n1,\n]",
        "    return 1 + \\\n2",
        "    return '''\ndef not_one(): pass\n\\''''",
        "    s = \"it's # (\"\n    return r'\\''",
        "    x = 1  # it's (\n# a comment in the first column\n\n    return x",
        "    return f\"{x[\"(\"]}\"",
        "    return f\"{x[\"#\"]}\"",
        "    def inner():\n        pass\n    class Inner: pass",
        "\tif été:\n\t\treturn é日本",
        "    return 'a\\\nb'",
    ] {
        for line_end in ["\n", "\r\n"] {
            let text = format!("async def f(\n    a=':',\n):  # why\n{body}\n\x0cdef g(): pass\n");
            let text = text.replace('\n', line_end);
            let end = 3 + body.lines().count() as u32;
            assert_eq!(
                places(&text),
                [("f".into(), 1, end), ("g".into(), end + 1, end + 1)],
                "{text}"
            );
        }
    }
}

#[test]
fn an_import_in_a_body_is_noted() {
    let imports =
        outline_of("a.py", "def f():\n    if x:\n        from shop import cart\n").imports;
    assert_eq!(imports.iter().map(|it| it.module.as_str()).collect::<Vec<_>>(), ["shop"]);
}

#[test]
fn a_body_with_imports_is_hidden_around_them() {
    let text = "def f():\n    first = 1 + * 2\n    try:\n        step(+ * 1)\n        import one\n    \
        except Error:\n        step(+ * 2)\n    match x:\n        case 1:\n            step(+ * 3)\n        \
        case 2:\n            import two\n    @wrap\n    def g():\n        import three\n    return + * 4\n";
    let outline = outline_of("a.py", text);
    assert_eq!(outline.flaw, None);
    assert_eq!(
        Vec::from_iter(outline.imports.iter().map(|it| &*it.module)),
        ["one", "two", "three"]
    );
    assert_eq!(places(text), [("f".into(), 1, 16)]);
}

#[test]
fn an_error_in_a_body_is_a_flaw_only_if_it_could_hide_a_definition() {
    let harmless = "def f():\n    return 1 + * / 2\n";
    assert_eq!(outline_of("a.py", harmless).flaw, None);
    assert_eq!(syntax_errors(harmless, Language::Python), Some(vec![2]));

    let spanning = "def f():\n    call(1\n\ndef g():\n    call(2))\n";
    assert!(matches!(outline_of("a.py", spanning).flaw, Some(Flaw::SyntaxError { .. })));
}
