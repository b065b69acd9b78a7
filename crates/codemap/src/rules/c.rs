//! C and C++.

use super::*;

pub(super) static RULES: Rules = Rules { define, refer };

fn define(node: Node, out: &mut Outliner) -> Option<()> {
    match node.kind() {
        "function_definition" => function(node, out),
        "declaration" | "field_declaration" | "type_definition" => declaration(node, out),
        "struct_specifier" | "union_specifier" | "class_specifier" | "enum_specifier" => {
            let name = node.field("name").map_or("(anonymous)", |name| out.text(name));
            out.define(
                Definition::new(node, aggregate_kind(node), name)
                    .with_body(Some(node.field("body")?)),
            )
        }
        "enumerator" => out.binding(node, Kind::Variant, node.field("name")?),
        "alias_declaration" => out.define_leaf(node, Kind::Type),
        "concept_definition" => out.binding(node, Kind::Interface, node.field("name")?),
        "namespace_definition" if node.field("name").is_some() => {
            out.define_container(node, Kind::Module)
        }
        "template_declaration" => {
            out.visit_prefixed(node, node.parts().pop().into_iter().collect())
        }
        // A macro without a value is an include guard or a switch, which tells a reader nothing.
        "preproc_def" => {
            let value = node.field("value")?;
            out.define(out.named(node, Kind::Constant)?.with_value(Some(value)))
        }
        "preproc_function_def" => {
            out.define(out.named(node, Kind::Macro)?.ending_with(node.field("parameters")))
        }
        "namespace_definition"
        | "linkage_specification"
        | "declaration_list"
        | "preproc_if"
        | "preproc_ifdef"
        | "preproc_else"
        | "preproc_elif"
        | "preproc_elifdef" => out.visit_parts(node),
        _ => None,
    }
}

fn function(node: Node, out: &mut Outliner) -> Option<()> {
    let body = node.field("body");
    let declarator = node.field("declarator")?;
    let (name, _) = declared_name(declarator).filter(|(_, is_function)| *is_function)?;
    let head_end = node.part(&["field_initializer_list", "try_statement"]).or(body);
    out.define(qualified(node, Kind::Function, out.text(name)).before(head_end))
}

fn declaration(node: Node, out: &mut Outliner) -> Option<()> {
    let declarators = node.fields("declarator");
    let is_typedef = node.kind() == "type_definition";
    if let Some(aggregate) = node.field("type")
        && let Some(body) = aggregate.field("body")
    {
        let Some(first) = declarators.first() else {
            return define(aggregate, out);
        };
        let (declared, _) = declared_name(*first)?;
        let name = if is_typedef { declared } else { aggregate.field("name").unwrap_or(declared) };
        let names: Vec<_> = declarators.iter().map(|declarator| out.text(*declarator)).collect();
        let names = names.join(", ");
        let suffix = format!(" {{…}} {}", names.split('=').next()?);
        let definition = Definition::new(node, aggregate_kind(aggregate), out.text(name));
        return out.define(definition.with_body(Some(body)).followed_by(suffix));
    }
    let is_single = declarators.len() == 1;
    let define_one = |out: &mut Outliner, declarator: Node| {
        let (name, is_function) = declared_name(declarator)?;
        let kind = match (is_typedef, is_function) {
            (true, _) => Kind::Type,
            (_, true) => Kind::Function,
            _ => Kind::Variable,
        };
        let whole = if is_single { node } else { declarator };
        let value = declarator.field("value").or(whole.field("default_value"));
        out.define(qualified(whole, kind, out.text(name)).with_value(value))
    };
    if is_single {
        define_one(out, declarators[0])
    } else {
        out.each_prefixed(node, declarators, define_one)
    }
}

/// The name at the heart of a declarator, and whether it is a function's rather than a pointer's.
fn declared_name(mut declarator: Node) -> Option<(Node, bool)> {
    let mut is_function = false;
    while declarator.kind().ends_with("_declarator") {
        match declarator.kind() {
            "function_declarator" => is_function = true,
            "pointer_declarator" | "array_declarator" => is_function = false,
            _ => {}
        }
        declarator = declarator.field("declarator").or_else(|| declarator.parts().pop())?;
    }
    Some((declarator, is_function || declarator.kind() == "operator_cast"))
}

fn qualified<'t>(node: Node<'t>, kind: Kind, name: &str) -> Definition<'t> {
    let name =
        if name.starts_with("operator()") { name } else { name.split('(').next().unwrap_or(name) };
    match name.rsplit_once("::") {
        Some((scope, name)) => {
            let owner = scope.split('<').next().and_then(|scope| scope.rsplit("::").next());
            Definition::new(node, kind, name).owned_by(owner)
        }
        None => Definition::new(node, kind, name),
    }
}

fn aggregate_kind(node: Node) -> Kind {
    match node.kind() {
        "class_specifier" => Kind::Class,
        "enum_specifier" => Kind::Enum,
        _ => Kind::Struct,
    }
}

fn refer(node: Node, out: &mut Outliner) -> ControlFlow<()> {
    match node.kind() {
        "preproc_include" => {
            let path = node.field("path").map_or("", |path| out.unquoted(path));
            out.import(path, Binding::everything(), Visibility::Private);
            Break(())
        }
        "function_definition" | "declaration" => Break(()),
        _ => Continue(()),
    }
}
