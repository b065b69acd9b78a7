use super::*;

pub(super) static RULES: Rules = Rules { define, refer };

fn define(node: Node, out: &mut Outliner) -> Option<()> {
    match node.kind() {
        "package_clause" => {
            // Clauses in a row nest: `package a` then `package b` is `a.b`.
            let name = out.text(node.field("name")?);
            let package = out
                .outline
                .packages
                .last()
                .map_or(name.to_owned(), |outer| format!("{outer}.{name}"));
            out.declare_package(&package);
            out.visit_parts(node.field("body")?)
        }
        "class_definition" | "object_definition" | "package_object" => {
            out.define_container(node, Kind::Class)
        }
        "trait_definition" => out.define_container(node, Kind::Trait),
        "enum_definition" => out.define_container(node, Kind::Enum),
        "enum_case_definitions" => out.visit_prefixed(node, node.parts()),
        "simple_enum_case" | "full_enum_case" => out.define_leaf(node, Kind::Variant),
        "function_definition" | "function_declaration" => out.define_leaf(node, Kind::Function),
        "type_definition" => out.define_leaf(node, Kind::Type),
        "given_definition" => {
            let name = out.text(node.field("name").or(node.field("return_type"))?);
            let members = node.part(&["with_template_body"]).map(Syntax::parts).unwrap_or_default();
            let kind = if members.is_empty() { Kind::Variable } else { Kind::Impl };
            out.define(
                Definition::new(node, kind, name).before(node.field("body")).with_members(members),
            )
        }
        "val_definition" | "var_definition" | "val_declaration" | "var_declaration" => {
            let name = node.field("pattern").or(node.field("name"))?.find(&["identifier"])?;
            out.binding(node, Kind::Variable, name)
        }
        "extension_definition" => {
            let name = out.text(node.field("parameters")?.find(&["type_identifier"])?);
            let members = node.fields("body");
            let extension =
                Definition::new(node, Kind::Impl, name).before(members.first().copied());
            out.define(extension.with_members(members))
        }
        _ => None,
    }
}

fn refer(node: Node, out: &mut Outliner) -> ControlFlow<()> {
    match node.kind() {
        "import_declaration" => {
            let path = out.texts(node.fields("path")).join(".");
            let binding = |selector: Node| match selector.kind() {
                "namespace_wildcard" => Binding::new("*", None),
                _ => {
                    let alias = selector.field("alias").map(|alias| out.text(alias));
                    Binding::new(out.text(selector.field("name").unwrap_or(selector)), alias)
                }
            };
            let selectors = match node.part(&["namespace_selectors"]) {
                Some(list) => list.parts(),
                None => node.parts_of(&["namespace_wildcard", "as_renamed_identifier"]),
            };
            if selectors.is_empty() {
                out.import_member(&path, None);
            } else {
                out.import(
                    &path,
                    selectors.into_iter().map(binding).collect(),
                    Visibility::Private,
                );
            }
        }
        "identifier" | "type_identifier" => mention_type(node, out),
        _ => return Continue(()),
    }
    Break(())
}
