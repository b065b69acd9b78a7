use super::*;

pub(super) static RULES: Rules = Rules { define, refer };

fn define(node: Node, out: &mut Outliner) -> Option<()> {
    match node.kind() {
        "class_declaration" | "object_declaration" | "companion_object" => {
            let body = node.part(&["class_body", "enum_class_body"]);
            let kind = match body.map(|body| body.kind()) {
                Some("enum_class_body") => Kind::Enum,
                _ if node.part(&["interface"]).is_some() => Kind::Interface,
                _ => Kind::Class,
            };
            let name = node.field("name").map_or("Companion", |name| out.text(name));
            out.define(Definition::new(node, kind, name).with_body(body))
        }
        "function_declaration" => {
            out.define(out.named(node, Kind::Function)?.before(node.part(&["function_body"])))
        }
        "secondary_constructor" => {
            let parameters = node.part(&["function_value_parameters"]);
            out.define(Definition::new(node, Kind::Method, "constructor").ending_with(parameters))
        }
        "property_declaration" => {
            let name = out.text(node.part(&["variable_declaration"])?.first_part()?);
            let code = node.part(&["getter", "setter", "property_delegate"]);
            out.define(
                Definition::new(node, kind_by_case(name), name)
                    .before(code)
                    .with_value(node.assigned()),
            )
        }
        "enum_entry" => {
            let name = node.part(&["identifier"])?;
            out.define(Definition::new(node, Kind::Variant, out.text(name)).ending_with(Some(name)))
        }
        "type_alias" => {
            out.define(Definition::new(node, Kind::Type, out.text(node.field("type")?)))
        }
        _ => None,
    }
}

fn refer(node: Node, out: &mut Outliner) -> ControlFlow<()> {
    let path = || node.part(&["qualified_identifier"]).map_or("", |path| out.text(path));
    match node.kind() {
        "package_header" => out.declare_package(path()),
        "import" if node.part(&["*"]).is_some() => {
            out.import(path(), Binding::everything(), Visibility::Private)
        }
        "import" => {
            out.import_member(path(), node.part(&["identifier"]).map(|alias| out.text(alias)))
        }
        "identifier" => mention_type(node, out),
        // Functions and extensions are top-level here too, so any call may lead to another file.
        "call_expression" => {
            let callee = node.first_part().map(|callee| callee.parts().pop().unwrap_or(callee));
            if let Some(callee) = callee
                && callee.kind() == "identifier"
            {
                out.mention(out.text(callee));
            }
            return Continue(());
        }
        _ => return Continue(()),
    }
    Break(())
}
