use super::*;

pub(super) static RULES: Rules = Rules { define, refer };

fn define(node: Node, out: &mut Outliner) -> Option<()> {
    match node.kind() {
        "namespace_declaration" | "file_scoped_namespace_declaration" => {
            let name = out.text(node.field("name")?);
            let package =
                out.container().map_or(name.to_owned(), |outer| format!("{}.{name}", outer.name));
            out.declare_package(&package);
            let members = node.field("body").unwrap_or(node).parts();
            out.define(
                out.named(node, Kind::Module)?
                    .ending_with(node.field("name"))
                    .with_members(members),
            )
        }
        "class_declaration" | "record_declaration" => out.define_container(node, Kind::Class),
        "struct_declaration" => out.define_container(node, Kind::Struct),
        "interface_declaration" => out.define_container(node, Kind::Interface),
        "enum_declaration" => out.define_container(node, Kind::Enum),
        "extension_declaration" => out.define(
            Definition::new(node, Kind::Impl, "extension")
                .with_body(node.part(&["extension_body"])),
        ),
        "enum_member_declaration" => out.binding(node, Kind::Variant, node.field("name")?),
        "delegate_declaration" => out.define_leaf(node, Kind::Type),
        "method_declaration"
        | "constructor_declaration"
        | "destructor_declaration"
        | "local_function_statement"
        | "operator_declaration"
        | "conversion_operator_declaration" => {
            let name = node.field("name").map_or("operator", |name| out.text(name));
            let body = node.part(&["constructor_initializer"]).or(node.field("body"));
            out.define(Definition::new(node, Kind::Function, name).before(body))
        }
        "property_declaration" | "indexer_declaration" | "event_declaration" => property(node, out),
        "field_declaration" | "event_field_declaration" => {
            let declarators =
                node.part(&["variable_declaration"])?.parts_of(&["variable_declarator"]);
            let is_constant =
                node.parts_of(&["modifier"]).iter().any(|word| out.text(*word) == "const");
            let kind = if is_constant { Kind::Constant } else { Kind::Field };
            out.each_prefixed(node, declarators, |out, one| {
                out.binding(one, kind, one.field("name")?)
            })
        }
        "global_statement" | "preproc_if" | "preproc_elif" | "preproc_else" => {
            out.visit_parts(node)
        }
        _ => None,
    }
}

/// `{ get; private set; }` is part of the signature; accessors with code are not.
fn property(node: Node, out: &mut Outliner) -> Option<()> {
    let name = node.field("name").map_or("this", |name| out.text(name));
    let definition = Definition::new(node, Kind::Field, name);
    let accessors = node.field("accessors");
    out.define(
        match accessors.filter(|list| list.parts().iter().all(|one| one.field("body").is_none())) {
            Some(plain) => definition.ending_with(Some(plain)),
            None => definition.before(accessors.or(node.field("value"))),
        },
    )
}

fn refer(node: Node, out: &mut Outliner) -> ControlFlow<()> {
    match node.kind() {
        "using_directive" => {
            let path = node.parts().pop().map_or("", |path| out.text(path));
            let alias = node.field("name").map(|alias| out.text(alias));
            if alias.is_some() || node.part(&["static"]).is_some() {
                out.import_member(path, alias);
            } else {
                out.import(path, Binding::everything(), Visibility::Private);
            }
        }
        "identifier" => mention_type(node, out),
        _ => return Continue(()),
    }
    Break(())
}
