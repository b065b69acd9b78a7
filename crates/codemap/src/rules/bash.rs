use super::*;

pub(super) static RULES: Rules = Rules { define, refer };

fn define(node: Node, out: &mut Outliner) -> Option<()> {
    match node.kind() {
        "function_definition" => out.define_leaf(node, Kind::Function),
        "variable_assignment" => {
            let name = node.field("name")?;
            out.binding(node, kind_by_case(out.text(name)), name)
        }
        "declaration_command" => out.visit_prefixed(node, node.parts_of(&["variable_assignment"])),
        // What a branch assigns is the script's running state; what it defines is not.
        "case_statement" | "case_item" | "if_statement" | "elif_clause" | "else_clause"
        | "compound_statement" | "list" => {
            for part in node.parts() {
                if part.kind() != "variable_assignment" {
                    out.visit(part);
                }
            }
            Some(())
        }
        _ => None,
    }
}

fn refer(node: Node, out: &mut Outliner) -> ControlFlow<()> {
    if node.kind() == "command"
        && node.field("name").is_some_and(|name| matches!(out.text(name), "source" | "."))
        && let Some(path) = node.field("argument")
    {
        out.import(out.unquoted(path), Vec::new(), Visibility::Private);
    }
    Continue(())
}
