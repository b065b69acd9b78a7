//! JavaScript, TypeScript and TSX, whose grammars share their node names.

use super::*;
use crate::language::TEST_CALLS;

pub(super) static RULES: Rules = Rules { define, refer };

const FUNCTIONS: [&str; 3] = ["arrow_function", "function_expression", "generator_function"];

fn define(node: Node, out: &mut Outliner) -> Option<()> {
    let in_test = out.container().is_some_and(|outer| outer.kind == Kind::Test);
    match node.kind() {
        "function_declaration"
        | "generator_function_declaration"
        | "function_signature"
        | "method_signature"
        | "abstract_method_signature" => out.define_leaf(node, Kind::Function),
        "method_definition" if out.container().is_some() => out.define_leaf(node, Kind::Method),
        "class_declaration" | "abstract_class_declaration" => {
            out.define_container(node, Kind::Class)
        }
        "interface_declaration" => out.define_container(node, Kind::Interface),
        "internal_module" | "module" => out.define_container(node, Kind::Module),
        "enum_declaration" => out.define_container(node, Kind::Enum),
        "enum_assignment" => out.binding(node, Kind::Variant, node.field("name")?),
        "property_identifier" if out.container()?.kind == Kind::Enum => {
            out.binding(node, Kind::Variant, node)
        }
        "type_alias_declaration" => {
            let members = node.field("value").filter(|value| value.kind() == "object_type");
            out.define(out.named(node, Kind::Type)?.with_body(members))
        }
        "property_signature" => out.define_leaf(node, Kind::Field),
        "index_signature" => out.define(Definition::new(node, Kind::Field, "[]")),
        "call_signature" | "construct_signature" => {
            out.define(Definition::new(node, Kind::Method, "()"))
        }
        "field_definition" | "public_field_definition" => {
            let name = node.field("name").or(node.field("property"))?;
            out.define(bound(node, Kind::Field, out.text(name), node.field("value")))
        }
        "pair" => {
            let code = node.field("value").filter(|value| is_code(*value))?;
            out.define(bound(node, Kind::Field, out.unquoted(node.field("key")?), Some(code)))
        }
        "lexical_declaration" | "variable_declaration" if !in_test => {
            let kind =
                if node.part(&["const"]).is_some() { Kind::Constant } else { Kind::Variable };
            out.each_prefixed(node, node.parts(), |out, declarator| variable(declarator, kind, out))
        }
        "assignment_expression" if !in_test => assignment(node, out),
        "export_statement" => match (node.field("declaration"), node.field("value")) {
            (Some(declaration), _) => out.visit_prefixed(node, vec![declaration]),
            (_, value) => out.define(bound(node, Kind::Constant, "default", Some(value?))),
        },
        "ambient_declaration" => out.visit_prefixed(node, node.parts()),
        "call_expression" => call(node, out),
        "expression_statement"
        | "statement_block"
        | "parenthesized_expression"
        | "unary_expression" => out.visit_parts(node),
        _ => None,
    }
}

fn variable(declarator: Node, kind: Kind, out: &mut Outliner) -> Option<()> {
    let value = declarator.field("value");
    if value.is_some_and(|value| out.text(value).starts_with("require(")) {
        return None;
    }
    let mut names = Vec::new();
    declarator.field("name")?.descend(|target| {
        if matches!(target.kind(), "identifier" | "shorthand_property_identifier_pattern") {
            names.push(out.text(target));
        }
        target.kind().ends_with("pattern")
    });
    out.define_each(&names, |name| bound(declarator, kind, name, value))
}

/// `Type.prototype.run = function …`, `exports.run = …` and `module.exports = …`.
fn assignment(node: Node, out: &mut Outliner) -> Option<()> {
    let (target, value) = (node.field("left")?, node.field("right")?);
    let (object, name) = (out.text(target.field("object")?), out.text(target.field("property")?));
    let is_export = matches!(object, "exports" | "module" | "module.exports");
    let owner = (!is_export).then(|| object.trim_end_matches(".prototype"));
    let definition = bound(node, Kind::Constant, name, Some(value)).owned_by(owner);
    let is_code = definition.kind != Kind::Constant || !definition.members.is_empty();
    if is_export || is_code { out.define(definition) } else { None }
}

/// Defines a name that is bound to a value. The value decides the kind of definition.
fn bound<'t>(node: Node<'t>, kind: Kind, name: &str, value: Option<Node<'t>>) -> Definition<'t> {
    let plain = Definition::new(node, kind, name);
    let Some(mut inner) = value else { return plain };
    while matches!(
        inner.kind(),
        "as_expression" | "satisfies_expression" | "parenthesized_expression"
    ) {
        let Some(wrapped) = inner.first_part() else { break };
        inner = wrapped;
    }
    // As in `memo((props) => …)`: the function is what matters, not its wrapper.
    let has_short_callee = inner
        .field("function")
        .is_some_and(|callee| callee.child_count() <= 3 && callee.byte_range().len() < 40);
    let wrapped =
        if has_short_callee { inner.field("arguments").and_then(Syntax::first_part) } else { None };
    let function =
        [Some(inner), wrapped].into_iter().flatten().find(|node| FUNCTIONS.contains(&node.kind()));
    // In `(store) => (next) => …` each arrow is part of the signature.
    let bodies =
        std::iter::successors(function.and_then(|function| function.field("body")), |body| {
            if body.kind() == "arrow_function" { body.field("body") } else { None }
        });
    match (inner.kind(), bodies.last()) {
        (_, Some(body)) if function == value => {
            Definition::new(node, Kind::Function, name).before(Some(body))
        }
        (_, Some(body)) => plain.before(Some(body)).followed_by(" …)".to_owned()),
        ("class", _) => Definition::new(node, Kind::Class, name).with_body(inner.field("body")),
        ("object", _) => plain.with_value(value).with_members(inner.parts()),
        _ => plain.with_value(value),
    }
}

/// Whether the value is a function, or an object with functions among its members, as Vue's
/// `methods` is.
fn is_code(value: Node) -> bool {
    let is_function = |node: Node| FUNCTIONS.contains(&node.kind());
    let is_method = |member: &Node| {
        member.kind() == "method_definition" || member.field("value").is_some_and(is_function)
    };
    is_function(value) || value.kind() == "object" && value.parts().iter().any(is_method)
}

/// Handles a test block, or a function that is called at once to make a module's scope.
fn call(node: Node, out: &mut Outliner) -> Option<()> {
    let callee = node.field("function")?;
    let arguments = node.field("arguments")?.parts();
    let callback = arguments.iter().rfind(|argument| FUNCTIONS.contains(&argument.kind()));
    let callee_name = out.text(callee).split(['.', '(']).next()?;
    if TEST_CALLS.contains(&callee_name) {
        let (title, body) = (*arguments.first()?, callback?.field("body")?);
        let test = Definition::new(node, Kind::Test, out.unquoted(title)).ending_with(Some(title));
        let cases = body.parts_of(&["expression_statement"]);
        return out.define(test.followed_by(")".to_owned()).with_members(cases));
    }
    let called =
        if callee.kind() == "parenthesized_expression" { callee.first_part()? } else { callee };
    if FUNCTIONS.contains(&called.kind()) && out.container().is_none() {
        // A UMD wrapper takes the module as its last argument.
        out.visit(callback.copied().unwrap_or(called).field("body")?);
    }
    Some(())
}

fn refer(node: Node, out: &mut Outliner) -> ControlFlow<()> {
    match node.kind() {
        "import_statement" | "import_require_clause" => import(node, Visibility::Private, out),
        "export_statement" => import(node, Visibility::Reexported, out),
        "call_expression" => {
            let callee = node.field("function").map_or("", |callee| out.text(callee));
            if matches!(callee, "require" | "import")
                && let Some(path) = node.field("arguments").and_then(|list| list.part(&["string"]))
            {
                let before = &out.source[..node.start_byte()];
                let is_reexport = before.trim_end_matches([' ', '=']).ends_with("module.exports");
                let visibility =
                    if is_reexport { Visibility::Reexported } else { Visibility::Private };
                out.import(out.unquoted(path), Binding::everything(), visibility);
            }
        }
        _ => {}
    }
    Continue(())
}

fn import(statement: Node, visibility: Visibility, out: &mut Outliner) {
    let Some(source) = statement.field("source") else { return };
    let mut names = Vec::new();
    statement.descend(|node| {
        let text = |field| node.field(field).map(|part| out.text(part));
        names.push(match node.kind() {
            "import_specifier" | "export_specifier" => {
                Binding::new(text("name").unwrap_or_default(), text("alias"))
            }
            "namespace_import" | "namespace_export" => {
                Binding::new("*", node.first_part().map(|name| out.text(name)))
            }
            "identifier" => Binding::new("default", Some(out.text(node))),
            "*" => Binding::new("*", None),
            _ => return true,
        });
        false
    });
    out.import(out.unquoted(source), names, visibility);
}
