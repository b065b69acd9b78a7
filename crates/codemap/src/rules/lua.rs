use super::*;

pub(super) static RULES: Rules = Rules { define, refer };

fn define(node: Node, out: &mut Outliner) -> Option<()> {
    match node.kind() {
        "function_declaration" => {
            let function = member(node, Kind::Function, node.field("name")?, out);
            out.define(function.ending_with(node.field("parameters")))
        }
        "variable_declaration" => out.visit_prefixed(node, node.parts()),
        "assignment_statement" => {
            let values = node.part(&["expression_list"])?.parts();
            for (target, value) in
                node.part(&["variable_list"])?.fields("name").into_iter().zip(values)
            {
                bind(node, target, value, out);
            }
            Some(())
        }
        "field" => {
            let function =
                node.field("value").filter(|value| value.kind() == "function_definition")?;
            bind(node, node.field("name")?, function, out)
        }
        "block" => {
            // What a block assigns is running state; the functions that it shares are not.
            for part in node.parts() {
                let is_value = part.kind() == "assignment_statement"
                    && part.find(&["function_definition"]).is_none();
                if !is_value && !out.text(part).starts_with("local ") {
                    out.visit(part);
                }
            }
            Some(())
        }
        "return_statement" | "expression_list" | "table_constructor" | "do_statement"
        | "if_statement" | "elseif_statement" | "else_statement" => out.visit_parts(node),
        _ => None,
    }
}

fn bind(node: Node, target: Node, value: Node, out: &mut Outliner) -> Option<()> {
    let plain = member(node, Kind::Variable, target, out).with_value(Some(value));
    out.define(match value.kind() {
        "function_definition" => {
            member(node, Kind::Function, target, out).ending_with(value.field("parameters"))
        }
        "table_constructor" => plain.with_members(value.parts()),
        _ if required(value, out).is_some() || target.kind() == "bracket_index_expression" => {
            return None;
        }
        _ => plain,
    })
}

/// `M.count` and `M:count` are members of `M`.
fn member<'t>(node: Node<'t>, kind: Kind, target: Node, out: &Outliner) -> Definition<'t> {
    let name = target.field("field").or(target.field("method")).unwrap_or(target);
    Definition::new(node, kind, out.text(name))
        .owned_by(target.field("table").map(|table| out.text(table)))
}

fn refer(node: Node, out: &mut Outliner) -> ControlFlow<()> {
    if let Some(module) = required(node, out) {
        out.import(module, Vec::new(), Visibility::Private);
    }
    Continue(())
}

fn required<'s>(node: Node, out: &Outliner<'s>) -> Option<&'s str> {
    if node.kind() != "function_call" || out.text(node.field("name")?) != "require" {
        return None;
    }
    let argument = node.field("arguments")?.part(&["string"])?;
    Some(out.text(argument.field("content")?))
}
