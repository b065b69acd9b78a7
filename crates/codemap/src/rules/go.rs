use super::*;

pub(super) static RULES: Rules = Rules { define, refer };

fn define(node: Node, out: &mut Outliner) -> Option<()> {
    match node.kind() {
        "function_declaration" | "method_elem" => out.define_leaf(node, Kind::Function),
        "method_declaration" => {
            let receiver =
                node.field("receiver")?.find(&["type_identifier"]).map(|name| out.text(name));
            out.define(out.named(node, Kind::Method)?.before(node.field("body")).owned_by(receiver))
        }
        "type_declaration" | "const_declaration" | "var_declaration" => {
            // The keyword alone, without the bracket of a group.
            let keyword = node.child(1)?;
            let specs = node.part(&["var_spec_list"]).unwrap_or(node).parts();
            out.each_prefixed(node, vec![keyword], |out, _| {
                for spec in &specs {
                    out.visit(*spec);
                }
                Some(())
            })
        }
        "type_spec" | "type_alias" => {
            let shape = node.field("type")?;
            out.define(match shape.kind() {
                "struct_type" => out.named(node, Kind::Struct)?.with_body(shape.first_part()),
                "interface_type" => out
                    .named(node, Kind::Interface)?
                    .before(shape.part(&["{"]))
                    .with_members(shape.parts()),
                _ => out.named(node, Kind::Type)?,
            })
        }
        "const_spec" => each_name(node, Kind::Constant, out),
        "var_spec" => each_name(node, Kind::Variable, out),
        "field_declaration" if node.field("name").is_some() => each_name(node, Kind::Field, out),
        "field_declaration" | "type_elem" => {
            let embedded = node.find(&["type_identifier"])?;
            out.define(Definition::new(node, Kind::Field, out.text(embedded)))
        }
        _ => None,
    }
}

fn each_name(node: Node, kind: Kind, out: &mut Outliner) -> Option<()> {
    let value = node.field("value");
    let function = value.and_then(|values| values.part(&["func_literal"]));
    let names = out.texts(node.fields("name"));
    out.define_each(&names, |name| match function {
        Some(function) => {
            Definition::new(node, Kind::Function, name).before(function.field("body"))
        }
        None => Definition::new(node, kind, name).with_value(value),
    })
}

fn refer(node: Node, out: &mut Outliner) -> ControlFlow<()> {
    match node.kind() {
        "package_clause" => {
            out.declare_package(node.first_part().map_or("", |name| out.text(name)))
        }
        "import_spec" => {
            let alias = node.field("name").map(|alias| out.text(alias));
            let path = node.field("path").map_or("", |path| out.unquoted(path));
            out.import(path, vec![Binding::new("*", alias)], Visibility::Private);
        }
        // These are recorded with their package, as in `shelf.Size`.
        "qualified_type" => out.mention(out.text(node)),
        "selector_expression"
            if node.field("operand").is_some_and(|left| left.kind() == "identifier") =>
        {
            out.mention(out.text(node));
            out.mention(node.field("operand").map_or("", |left| out.text(left)));
        }
        "identifier" | "type_identifier" => out.mention(out.text(node)),
        _ => return Continue(()),
    }
    Break(())
}

/// Notes a name of a hidden body. Of `a.b.c`, only `a` and `a.b` can be defined in another file.
pub(super) fn refer_to_name<'s>(name: &'s str, out: &mut Outliner<'s>) {
    for (end, _) in name.match_indices('.').chain([(name.len(), "")]).take(2) {
        out.mention(&name[..end]);
    }
}
