use super::*;

pub(super) static RULES: Rules = Rules { define, refer };

fn define(node: Node, out: &mut Outliner) -> Option<()> {
    match node.kind() {
        "function_definition" => out.define_leaf(node, Kind::Function),
        "class_definition" => out.define_container(node, Kind::Class),
        "assignment" => assignment(node, out),
        "type_alias_statement" => {
            out.binding(node, Kind::Type, node.field("left")?.find(&["identifier"])?)
        }
        "decorated_definition"
        | "expression_statement"
        | "block"
        | "if_statement"
        | "elif_clause"
        | "else_clause"
        | "try_statement"
        | "except_clause"
        | "finally_clause"
        | "with_statement"
        | "for_statement"
        | "while_statement"
        | "match_statement"
        | "case_clause" => out.visit_parts(node),
        _ => None,
    }
}

/// Covers `a = 1`, `a: int`, `a, b = 1, 2` and `a = b = 1`.
fn assignment(node: Node, out: &mut Outliner) -> Option<()> {
    let mut names = Vec::new();
    let mut value = Some(node);
    while let Some(link) = value.filter(|link| link.kind() == "assignment") {
        link.field("left")?.descend(|target| {
            if target.kind() == "identifier" {
                names.push(out.text(target));
            }
            target.kind().contains("pattern")
        });
        value = link.field("right");
    }
    out.define_each(&names, |name| match value.filter(|value| value.kind() == "lambda") {
        Some(lambda) => Definition::new(node, Kind::Function, name).before(lambda.field("body")),
        None => Definition::new(node, kind_by_case(name), name).with_value(value),
    })
}

fn refer(node: Node, out: &mut Outliner) -> ControlFlow<()> {
    match node.kind() {
        "import_statement" => {
            for module in bindings(node, out) {
                out.import(&module.name, Vec::new(), Visibility::Private);
            }
        }
        "import_from_statement" => {
            let module = node.field("module_name").map_or("", |module| out.text(module));
            let is_star = node.part(&["wildcard_import"]).is_some();
            let names = if is_star { Binding::everything() } else { bindings(node, out) };
            // Whatever a module imports, others can import from it.
            out.import(module, names, Visibility::Reexported);
        }
        // Only statements can hold an import, and most of a tree is expressions.
        "expression_statement" | "return_statement" | "parameters" => {}
        _ => return Continue(()),
    }
    Break(())
}

fn bindings(statement: Node, out: &Outliner) -> Vec<Binding> {
    let binding = |node: Node| {
        let alias = node.field("alias").map(|alias| out.text(alias));
        Binding::new(out.text(node.field("name").unwrap_or(node)), alias)
    };
    statement.fields("name").into_iter().map(binding).collect()
}
