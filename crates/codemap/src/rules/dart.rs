use super::*;

pub(super) static RULES: Rules = Rules { define, refer };

const CALLABLES: [&str; 8] = [
    "function_signature",
    "getter_signature",
    "setter_signature",
    "operator_signature",
    "constructor_signature",
    "constant_constructor_signature",
    "factory_constructor_signature",
    "redirecting_factory_constructor_signature",
];
const VARIABLE_LISTS: [&str; 3] =
    ["static_final_declaration_list", "initialized_identifier_list", "identifier_list"];

fn define(node: Node, out: &mut Outliner) -> Option<()> {
    match node.kind() {
        "class_declaration" if let Some(mixed) = node.part(&["mixin_application_class"]) => {
            out.define(Definition::new(node, Kind::Class, out.text(mixed.first_part()?)))
        }
        "class_declaration" | "extension_type_declaration" => {
            out.define_container(node, Kind::Class)
        }
        "mixin_declaration" => out.define_container(node, Kind::Trait),
        "enum_declaration" => out.define_container(node, Kind::Enum),
        "extension_declaration" => {
            let name = out.text(node.field("name").or(node.field("class"))?);
            out.define(Definition::new(node, Kind::Impl, name).with_body(node.field("body")))
        }
        "enum_entry" => out.define(out.named(node, Kind::Variant)?.ending_with(node.field("name"))),
        "type_alias" => out.define(Definition::new(
            node,
            Kind::Type,
            out.text(node.part(&["type_identifier"])?),
        )),
        "member_declaration" => out.visit_parts(node),
        kind if kind.ends_with("declaration") => match node.part(&VARIABLE_LISTS) {
            Some(list) => out.each_prefixed(node, list.parts(), |out, variable| {
                out.binding(variable, Kind::Variable, variable.field("name").unwrap_or(variable))
            }),
            None => {
                let signature = node.find(&CALLABLES)?;
                let name = signature.fields("name").pop().map_or("operator", |name| out.text(name));
                out.define(Definition::new(node, Kind::Function, name).ending_with(Some(signature)))
            }
        },
        _ => None,
    }
}

fn refer(node: Node, out: &mut Outliner) -> ControlFlow<()> {
    let visibility = match node.kind() {
        "library_import" | "part_of_directive" => Visibility::Private,
        "library_export" | "part_directive" => Visibility::Reexported,
        kind if kind.ends_with("declaration") => return Break(()),
        _ => return Continue(()),
    };
    // A conditional import has a path for each platform.
    node.descend(|part| {
        if part.kind() == "uri" {
            out.import(out.unquoted(part), Binding::everything(), visibility);
        }
        true
    });
    Break(())
}
