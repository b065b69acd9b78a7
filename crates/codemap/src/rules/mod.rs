//! For each grammar, which nodes define something and which refer to other files.

mod bash;
mod c;
mod csharp;
mod dart;
mod elixir;
mod go;
mod java;
mod kotlin;
mod lua;
mod php;
mod python;
mod ruby;
mod rust;
mod scala;
mod script;
mod swift;
mod zig;

use std::ops::ControlFlow::{self, Break, Continue};

use tree_sitter::Node;

use crate::{
    Binding, Kind, Language, Visibility,
    definition::Definition,
    masks::UsedName,
    outliner::{Outliner, Rules},
    syntax::Syntax,
};

pub(crate) fn for_language(language: Language) -> &'static Rules {
    match language {
        Language::Bash => &bash::RULES,
        Language::C | Language::Cpp => &c::RULES,
        Language::CSharp => &csharp::RULES,
        Language::Dart => &dart::RULES,
        Language::Elixir => &elixir::RULES,
        Language::Go => &go::RULES,
        Language::Java => &java::RULES,
        Language::JavaScript | Language::Tsx | Language::TypeScript => &script::RULES,
        Language::Astro | Language::Svelte | Language::Vue => &script::RULES,
        Language::Kotlin => &kotlin::RULES,
        Language::Lua => &lua::RULES,
        Language::Php => &php::RULES,
        Language::Python | Language::Notebook => &python::RULES,
        Language::Ruby => &ruby::RULES,
        Language::Rust => &rust::RULES,
        Language::Scala => &scala::RULES,
        Language::Swift => &swift::RULES,
        Language::Zig => &zig::RULES,
    }
}

/// Notes what the bodies that were hidden from the grammar refer to.
pub(crate) fn refer_to_names(names: &[UsedName], language: Language, out: &mut Outliner) {
    for UsedName { bytes, is_member, line } in names {
        let name = &out.source[bytes.clone()];
        match language {
            Language::Java => {
                for part in name.split('.').filter(|part| part.starts_with(char::is_uppercase)) {
                    out.mention(part);
                }
            }
            Language::Go if !is_member => go::refer_to_name(name, out),
            Language::Rust if !is_member && name.contains(':') => {
                rust::refer_to_path(name, *line, out)
            }
            _ => {}
        }
    }
}

/// Notes a capitalised name: in most languages, a type that may live in another file.
fn mention_type(node: Node, out: &mut Outliner) {
    let name = out.text(node);
    if name.starts_with(char::is_uppercase) {
        out.mention(name);
    }
}

/// Tells a constant by its capitals, for languages with no keyword for constants.
fn kind_by_case(name: &str) -> Kind {
    let is_constant = name.contains(char::is_uppercase) && !name.contains(char::is_lowercase);
    if is_constant { Kind::Constant } else { Kind::Variable }
}
