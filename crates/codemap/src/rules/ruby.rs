use super::*;

pub(crate) static RULES: Rules = Rules { define, refer };

fn define(node: Node, out: &mut Outliner) -> Option<()> {
    match node.kind() {
        "module" => scope(node, Kind::Module, out),
        "class" => scope(node, Kind::Class, out),
        "singleton_class" => {
            let name = out.container()?.name.clone();
            let definition = Definition::new(node, Kind::Impl, &name).holding(node.field("body"));
            out.define(definition.through(node.field("value")))
        }
        "method" | "singleton_method" => {
            let kind = if out.container().is_some() { Kind::Method } else { Kind::Function };
            out.define(
                out.named(node, kind)?.through(node.field("parameters").or(node.field("name"))),
            )
        }
        "assignment" => out.binding(
            node,
            Kind::Constant,
            node.field("left").filter(|left| left.kind() == "constant")?,
        ),
        "call" => call(node, out),
        "if" | "unless" | "then" | "else" | "elsif" | "begin" | "body_statement" => {
            out.visit_parts(node)
        }
        _ => None,
    }
}

/// An empty body is no node, so the signature is ended by its own last part.
fn scope(node: Node, kind: Kind, out: &mut Outliner) -> Option<()> {
    let path = node.field("name")?;
    let name = out.text(path.field("name").unwrap_or(path));
    let owner = path.field("scope").map(|owner| out.text(owner));
    let definition = Definition::new(node, kind, name).holding(node.field("body")).owned_by(owner);
    out.define(definition.through(node.field("superclass").or(Some(path))))
}

fn call(node: Node, out: &mut Outliner) -> Option<()> {
    let arguments = node.field("arguments");
    let block = node.field("block").and_then(|block| block.field("body"));
    match out.text(node.field("method")?) {
        "attr_reader" | "attr_writer" | "attr_accessor" | "has_many" | "has_one" | "belongs_to" => {
            for symbol in arguments?.parts_of(&["simple_symbol"]) {
                let name = out.text(symbol).trim_start_matches(':');
                out.define(Definition::new(node, Kind::Field, name).through(arguments));
            }
            Some(())
        }
        "describe" | "context" | "it" | "test" | "feature" | "scenario" => {
            let title = arguments?.first_part()?;
            let test = Definition::new(node, Kind::Test, out.unquoted(title));
            out.define(test.through(arguments).with_members(block?.parts_of(&["call", "method"])))
        }
        "included" | "class_methods" | "class_eval" => out.visit_parts(block?),
        _ => out.visit_prefixed(node, arguments?.parts_of(&["method", "singleton_method"])),
    }
}

fn refer(node: Node, out: &mut Outliner) -> ControlFlow<()> {
    match node.kind() {
        "constant" => out.mention(out.text(node)),
        "call" => {
            let method = node.field("method").map_or("", |method| out.text(method));
            if matches!(method, "require" | "require_relative" | "autoload" | "load")
                && node.field("receiver").is_none()
                && let Some(path) = node.field("arguments").and_then(|list| list.part(&["string"]))
            {
                let path = out.unquoted(path);
                let start =
                    if method == "require_relative" && !path.starts_with('.') { "./" } else { "" };
                out.import(&format!("{start}{path}"), Vec::new(), Visibility::Private);
            }
        }
        _ => {}
    }
    Continue(())
}
