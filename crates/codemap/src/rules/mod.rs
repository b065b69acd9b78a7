//! For each grammar, which nodes define something and which refer to other files.

pub(crate) mod bash;
pub(crate) mod c;
pub(crate) mod csharp;
pub(crate) mod dart;
pub(crate) mod elixir;
pub(crate) mod go;
pub(crate) mod java;
pub(crate) mod kotlin;
pub(crate) mod lua;
pub(crate) mod php;
pub(crate) mod python;
pub(crate) mod ruby;
pub(crate) mod rust;
pub(crate) mod scala;
pub(crate) mod script;
pub(crate) mod swift;
pub(crate) mod zig;

use std::ops::ControlFlow::{self, Break, Continue};

use tree_sitter::Node;

use crate::{
    Binding, Kind, Visibility, definition::Definition, outliner::Outliner, syntax::Syntax,
};

pub(crate) struct Rules {
    /// Called for each top-level node and each member. `None` only means that it defined nothing.
    pub(crate) define: fn(Node, &mut Outliner) -> Option<()>,
    /// Called for every named node, bodies included. `Break` passes over the nodes below it.
    pub(crate) refer: fn(Node, &mut Outliner) -> ControlFlow<()>,
}

/// Notes a capitalised name: in most languages, a type that may live in another file.
fn mention_type(node: Node, out: &mut Outliner) {
    let name = out.text(node);
    if name.starts_with(char::is_uppercase) {
        out.mention(name);
    }
}

/// For languages with no keyword for constants, where capitals mark them.
fn kind_by_case(name: &str) -> Kind {
    let is_constant = name.contains(char::is_uppercase) && !name.contains(char::is_lowercase);
    if is_constant { Kind::Constant } else { Kind::Variable }
}
