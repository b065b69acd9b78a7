use tree_sitter::Range;

use super::*;
use crate::{language::RUST_ITEM_WORDS, syntax::line_of};

pub(super) static RULES: Rules = Rules { define, refer };

fn define(node: Node, out: &mut Outliner) -> Option<()> {
    match node.kind() {
        "function_item" | "function_signature_item" => out.define_leaf(node, Kind::Function),
        "struct_item" | "union_item" => {
            let fields = node.part(&["field_declaration_list"]);
            out.define(out.named(node, Kind::Struct)?.with_body(fields))
        }
        "enum_item" => out.define_container(node, Kind::Enum),
        "trait_item" => out.define_container(node, Kind::Trait),
        "mod_item" => out.define_container(node, Kind::Module),
        "impl_item" => {
            let implemented = node.field("type")?;
            let name = implemented.find(&["type_identifier"]).unwrap_or(implemented);
            out.define(
                Definition::new(node, Kind::Impl, out.text(name)).with_body(node.field("body")),
            )
        }
        "field_declaration" => out.define_leaf(node, Kind::Field),
        "enum_variant" => out.define(out.named(node, Kind::Variant)?),
        "type_item" | "associated_type" => out.define_leaf(node, Kind::Type),
        "const_item" => out.binding(node, Kind::Constant, node.field("name")?),
        "static_item" => out.binding(node, Kind::Variable, node.field("name")?),
        "macro_definition" => {
            out.define(out.named(node, Kind::Macro)?.ending_with(node.field("name")))
        }
        "foreign_mod_item" => out.visit_parts(node.field("body")?),
        "macro_invocation" => items_in_macro(node.part(&["token_tree"])?, out),
        _ => None,
    }
}

/// Macros such as `cfg_net! { … }` wrap ordinary items, which the grammar sees as bare tokens.
fn items_in_macro(tokens: Node, out: &mut Outliner) -> Option<()> {
    // The branches of `cfg_if!`.
    let is_conditional = tokens.child(1).is_some_and(|first| out.text(first) == "if");
    let groups = if is_conditional { tokens.parts_of(&["token_tree"]) } else { vec![tokens] };
    for group in groups {
        items_in_braces(group, out);
    }
    Some(())
}

fn items_in_braces(tokens: Node, out: &mut Outliner) -> Option<()> {
    // Braces that look empty may hold items that were left for this second parse.
    if tokens.child_count() > 2 {
        tokens.part(&RUST_ITEM_WORDS)?;
    }
    let (open, close) = (tokens.part(&["{"])?, tokens.part(&["}"])?);
    out.reparse(Range {
        start_byte: open.end_byte(),
        start_point: open.end_position(),
        end_byte: close.start_byte(),
        end_point: close.start_position(),
    });
    Some(())
}

fn refer(node: Node, out: &mut Outliner) -> ControlFlow<()> {
    match node.kind() {
        "use_declaration" => {
            let is_public = node.part(&["visibility_modifier"]).is_some();
            let visibility = if is_public { Visibility::Reexported } else { Visibility::Private };
            let mut trees =
                Vec::from_iter(node.field("argument").map(|tree| (String::new(), tree)));
            while let Some((prefix, tree)) = trees.pop() {
                let below = |path: Option<Node>| match path {
                    Some(path) => format!("{prefix}{}::", out.text(path)),
                    None => prefix.clone(),
                };
                let (path, alias) = match tree.kind() {
                    "use_list" | "scoped_use_list" => {
                        let items = tree.field("list").unwrap_or(tree).parts().into_iter().rev();
                        trees.extend(items.map(|item| (below(tree.field("path")), item)));
                        continue;
                    }
                    "use_as_clause" => (tree.field("path").unwrap_or(tree), tree.field("alias")),
                    _ => (tree, None),
                };
                import(
                    line_of(node),
                    &format!("{prefix}{}", out.text(path)),
                    alias,
                    visibility,
                    out,
                );
            }
        }
        "extern_crate_declaration" => {
            let name = node.field("name").map_or("", |name| out.text(name));
            out.import(name, Vec::new(), Visibility::Private);
        }
        "mod_item" if node.field("body").is_none() => {
            let name = node.field("name").map_or("", |name| out.text(name));
            out.import("self", vec![Binding::new(name, None)], Visibility::Inline);
        }
        "scoped_identifier" | "scoped_type_identifier" => {
            refer_to_path(out.text(node), line_of(node), out)
        }
        "token_tree" => {}
        _ => return Continue(()),
    }
    Break(())
}

pub(super) fn refer_to_path(path: &str, line: u32, out: &mut Outliner) {
    if path.starts_with(char::is_lowercase) && !path.contains(['<', ' ']) {
        import(line, path, None, Visibility::Inline, out);
    }
}

fn import(line: u32, path: &str, alias: Option<Node>, visibility: Visibility, out: &mut Outliner) {
    let path = path.trim_start_matches("::").trim_end_matches("::self");
    // Inside `mod tests { … }`, `super` is still this file.
    let path = match path.strip_prefix("super::") {
        Some(rest) if is_in_inline_module(line, out) && rest.starts_with("super::") => {
            rest.to_owned()
        }
        Some(rest) if is_in_inline_module(line, out) => format!("self::{rest}"),
        _ => path.to_owned(),
    };
    match path.rsplit_once("::") {
        Some(("self", "*")) => {}
        Some((module, name)) => {
            let binding = Binding::new(name, alias.map(|alias| out.text(alias)));
            out.import(module, vec![binding], visibility);
        }
        None => out.import(&path, Vec::new(), visibility),
    }
}

fn is_in_inline_module(line: u32, out: &Outliner) -> bool {
    let symbols = &out.outline.symbols;
    let before = &symbols[..symbols.partition_point(|symbol| symbol.line <= line)];
    let outermost = before.iter().rfind(|symbol| symbol.depth == 0);
    outermost.is_some_and(|symbol| symbol.kind == Kind::Module && symbol.end_line >= line)
}
