use super::*;

pub(super) static RULES: Rules = Rules { define, refer };

fn define(node: Node, out: &mut Outliner) -> Option<()> {
    match node.kind() {
        "class_declaration" | "record_declaration" => out.define_container(node, Kind::Class),
        "interface_declaration" | "annotation_type_declaration" => {
            out.define_container(node, Kind::Interface)
        }
        "enum_declaration" => out.define_container(node, Kind::Enum),
        "enum_body_declarations" => out.visit_parts(node),
        "enum_constant" => {
            out.define(out.named(node, Kind::Variant)?.ending_with(node.field("name")))
        }
        "method_declaration"
        | "constructor_declaration"
        | "compact_constructor_declaration"
        | "annotation_type_element_declaration" => out.define_leaf(node, Kind::Function),
        "field_declaration" | "constant_declaration" => {
            out.each_prefixed(node, node.fields("declarator"), |out, declarator| {
                let name = declarator.field("name")?;
                out.binding(declarator, kind_by_case(out.text(name)), name)
            })
        }
        _ => None,
    }
}

fn refer(node: Node, out: &mut Outliner) -> ControlFlow<()> {
    let path = || node.part(&["scoped_identifier", "identifier"]).map_or("", |path| out.text(path));
    match node.kind() {
        "package_declaration" => out.declare_package(path()),
        "import_declaration" if node.part(&["asterisk"]).is_some() => {
            out.import(path(), Binding::everything(), Visibility::Private);
        }
        "import_declaration" => out.import_member(path(), None),
        "scoped_type_identifier" if out.text(node).starts_with(char::is_lowercase) => {
            out.qualified_use(out.text(node))
        }
        "identifier" | "type_identifier" => mention_type(node, out),
        _ => return Continue(()),
    }
    Break(())
}
