use super::*;

pub(super) static RULES: Rules = Rules { define, refer };

fn define(node: Node, out: &mut Outliner) -> Option<()> {
    match node.kind() {
        "function_declaration" => {
            // A generic type is a function that returns a struct, whose members are its interface.
            let makes_type =
                node.field("type").is_some_and(|returned| out.text(returned) == "type");
            let body = node.field("body");
            let returned_struct = match body {
                Some(body) if makes_type => {
                    body.parts().pop().and_then(|last| last.find(&["struct_declaration"]))
                }
                _ => None,
            };
            let kind = if returned_struct.is_some() { Kind::Struct } else { Kind::Function };
            let members = returned_struct.map(Syntax::parts).unwrap_or_default();
            out.define(out.named(node, kind)?.before(body).with_members(members))
        }
        "variable_declaration" => variable(node, out),
        "container_field" => {
            let in_enum = out.container().is_some_and(|outer| outer.kind == Kind::Enum);
            out.binding(
                node,
                if in_enum { Kind::Variant } else { Kind::Field },
                node.field("name")?,
            )
        }
        "test_declaration" => {
            let name =
                node.part(&["string", "identifier"]).map_or("test", |name| out.unquoted(name));
            out.define(Definition::new(node, Kind::Test, name).before(node.part(&["block"])))
        }
        _ => None,
    }
}

fn variable(node: Node, out: &mut Outliner) -> Option<()> {
    let (name, value) = (node.part(&["identifier"])?, node.assigned());
    let kind = match value.map(|value| value.kind()) {
        Some("struct_declaration" | "union_declaration" | "opaque_declaration") => Kind::Struct,
        Some("enum_declaration") => Kind::Enum,
        Some("error_set_declaration") => {
            return out.define(Definition::new(node, Kind::Enum, out.text(name)));
        }
        _ if value.is_some_and(|value| out.text(value).starts_with("@import("))
            && node.part(&["pub"]).is_none() =>
        {
            return None;
        }
        _ if node.part(&["const"]).is_some() => return out.binding(node, Kind::Constant, name),
        _ => return out.binding(node, Kind::Variable, name),
    };
    let container = Definition::new(node, kind, out.text(name)).before(value?.part(&["{"]));
    out.define(container.with_members(value?.parts()))
}

fn refer(node: Node, out: &mut Outliner) -> ControlFlow<()> {
    if node.kind() == "builtin_function"
        && out.text(node).starts_with("@import(")
        && let Some(path) = node.find(&["string"])
    {
        out.import(out.unquoted(path), Vec::new(), Visibility::Private);
    }
    Continue(())
}
