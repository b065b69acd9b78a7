use super::*;

pub(super) static RULES: Rules = Rules { define, refer };

fn define(node: Node, out: &mut Outliner) -> Option<()> {
    match node.kind() {
        "namespace_definition" => {
            out.declare_package(
                &node.field("name").map_or(String::new(), |name| dotted(name, out)),
            );
            out.define_container(node, Kind::Module).or_else(|| out.visit_parts(node))
        }
        "class_declaration" => out.define_container(node, Kind::Class),
        "interface_declaration" => out.define_container(node, Kind::Interface),
        "trait_declaration" => out.define_container(node, Kind::Trait),
        "enum_declaration" => out.define_container(node, Kind::Enum),
        "enum_case" => out.binding(node, Kind::Variant, node.field("name")?),
        "function_definition" | "method_declaration" => out.define_leaf(node, Kind::Function),
        "const_declaration" | "property_declaration" => {
            let kind =
                if node.kind() == "const_declaration" { Kind::Constant } else { Kind::Field };
            let elements = node.parts_of(&["const_element", "property_element"]);
            out.each_prefixed(node, elements, |out, one| {
                out.binding(one, kind, one.find(&["name"])?)
            })
        }
        "if_statement" | "else_clause" | "compound_statement" | "colon_block" => {
            out.visit_parts(node)
        }
        _ => None,
    }
}

fn refer(node: Node, out: &mut Outliner) -> ControlFlow<()> {
    match node.kind() {
        "namespace_use_declaration" => {
            let group = node.part(&["namespace_name"]).map(|shared| dotted(shared, out) + ".");
            for clause in node.field("body").unwrap_or(node).parts_of(&["namespace_use_clause"]) {
                let path = clause.first_part().map(|path| dotted(path, out)).unwrap_or_default();
                let alias = clause.field("alias").map(|alias| out.text(alias));
                out.import_member(&(group.clone().unwrap_or_default() + &path), alias);
            }
        }
        "require_expression"
        | "require_once_expression"
        | "include_expression"
        | "include_once_expression" => {
            let path =
                node.find(&["string", "encapsed_string"]).map_or("", |path| out.unquoted(path));
            if !path.is_empty() {
                out.import(
                    &format!("./{}", path.trim_start_matches('/')),
                    Vec::new(),
                    Visibility::Private,
                );
            }
        }
        "qualified_name" if node.find(&["namespace_name"]).is_some() => {
            out.qualified_use(&dotted(node, out))
        }
        "name" => mention_type(node, out),
        _ => return Continue(()),
    }
    Break(())
}

fn dotted(name: Node, out: &Outliner) -> String {
    out.text(name).trim_start_matches('\\').replace('\\', ".")
}
