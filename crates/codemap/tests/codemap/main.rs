mod brace_bodies;
mod embedded;
mod hard_input;
mod idioms;
mod languages;
mod python_bodies;

use std::fmt::Write;

use cairn_codemap::{Language, Outline, outline};

fn outline_of(name: &str, text: &str) -> Outline {
    outline(text, Language::detect(name, text).expect("a language with a grammar"))
}

fn signatures(name: &str, text: &str) -> Vec<String> {
    outline_of(name, text).symbols.into_iter().map(|symbol| symbol.signature).collect()
}

/// Everything in an outline, for snapshots.
fn describe(outline: &Outline) -> String {
    let mut text = String::new();
    for package in &outline.packages {
        writeln!(text, "package {package}").ok();
    }
    for import in &outline.imports {
        let names = import.names.iter().map(|binding| match binding.name == binding.local {
            true => binding.name.clone(),
            false => format!("{} as {}", binding.name, binding.local),
        });
        let names = names.collect::<Vec<_>>().join(", ");
        writeln!(text, "{:?} import {} [{names}]", import.visibility, import.module).ok();
    }
    for symbol in &outline.symbols {
        let indent = "  ".repeat(symbol.depth.into());
        let owner = symbol.parent.as_ref().map(|parent| format!("{parent}/")).unwrap_or_default();
        let (line, end, kind) = (symbol.line, symbol.end_line, symbol.kind);
        writeln!(
            text,
            "{indent}{line}-{end} {kind:?} {owner}{} | {}",
            symbol.name, symbol.signature
        )
        .ok();
    }
    text
}
