use super::*;

pub(super) static RULES: Rules = Rules { define, refer };

fn define(node: Node, out: &mut Outliner) -> Option<()> {
    match node.kind() {
        "class_declaration" | "protocol_declaration" => {
            let kind = match node.field("declaration_kind")?.kind() {
                "struct" => Kind::Struct,
                "enum" => Kind::Enum,
                "extension" => Kind::Impl,
                "protocol" => Kind::Interface,
                _ => Kind::Class,
            };
            out.define_container(node, kind)
        }
        "function_declaration" | "protocol_function_declaration" | "init_declaration" => {
            out.define_leaf(node, Kind::Function)
        }
        "deinit_declaration" | "subscript_declaration" => {
            let name = node.kind().trim_end_matches("_declaration");
            let body = node.part(&["function_body", "computed_property"]);
            out.define(Definition::new(node, Kind::Method, name).before(body))
        }
        "property_declaration" | "protocol_property_declaration" => {
            let patterns = node
                .fields("name")
                .into_iter()
                .filter_map(|name| name.find(&["simple_identifier"]));
            let names = out.texts(patterns.collect());
            let code = node.part(&["computed_property", "willset_didset_block"]);
            let value = node.fields("value").pop();
            out.define_each(&names, |name| {
                Definition::new(node, Kind::Variable, name).before(code).with_value(value)
            })
        }
        "enum_entry" => {
            let names = out.texts(node.fields("name"));
            out.define_each(&names, |name| Definition::new(node, Kind::Variant, name))
        }
        "macro_declaration" => {
            let name = out.text(node.part(&["simple_identifier"])?);
            out.define(Definition::new(node, Kind::Macro, name).before(node.field("definition")))
        }
        "typealias_declaration" | "associatedtype_declaration" => out.define_leaf(node, Kind::Type),
        _ => None,
    }
}

fn refer(node: Node, out: &mut Outliner) -> ControlFlow<()> {
    match node.kind() {
        "import_declaration" => {
            let module = node.part(&["identifier"]).map_or("", |module| out.text(module));
            out.import(module, Binding::everything(), Visibility::Private);
        }
        "type_identifier" | "simple_identifier" => mention_type(node, out),
        _ => return Continue(()),
    }
    Break(())
}
