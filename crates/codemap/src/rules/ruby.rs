use super::*;

pub(super) static RULES: Rules = Rules { define, refer };

fn define(node: Node, out: &mut Outliner) -> Option<()> {
    match node.kind() {
        "module" => scope(node, Kind::Module, out),
        "class" => scope(node, Kind::Class, out),
        "singleton_class" => {
            let name = out.container()?.name.clone();
            let definition = Definition::new(node, Kind::Impl, &name).with_body(node.field("body"));
            out.define(definition.ending_with(node.field("value")))
        }
        "method" | "singleton_method" => {
            let kind = if out.container().is_some() { Kind::Method } else { Kind::Function };
            out.define(
                out.named(node, kind)?.ending_with(node.field("parameters").or(node.field("name"))),
            )
        }
        "assignment" => constants(node, out),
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
    let definition =
        Definition::new(node, kind, name).with_body(node.field("body")).owned_by(owner);
    out.define(definition.ending_with(node.field("superclass").or(Some(path))))
}

/// With a block, as after `Point = Struct.new(:x)`, the constant is a class.
fn constants(node: Node, out: &mut Outliner) -> Option<()> {
    let (left, value) = (node.field("left")?, node.field("right")?);
    let targets = match left.kind() {
        "constant" => vec![left],
        "left_assignment_list" => left.parts_of(&["constant"]),
        _ => return None,
    };
    let names = out.texts(targets);
    let block = value.field("block");
    let methods = block
        .and_then(|block| block.field("body"))
        .map(|body| body.parts_of(&["method", "singleton_method"]));
    match methods.filter(|methods| !methods.is_empty()) {
        Some(methods) => out.define(
            Definition::new(node, Kind::Class, names.first()?).before(block).with_members(methods),
        ),
        None => out.define_each(&names, |name| {
            Definition::new(node, Kind::Constant, name).with_value(Some(value))
        }),
    }
}

fn call(node: Node, out: &mut Outliner) -> Option<()> {
    let arguments = node.field("arguments");
    let block = node.field("block").and_then(|block| block.field("body"));
    match out.text(node.field("method")?) {
        "attr_reader" | "attr_writer" | "attr_accessor" | "has_many" | "has_one" | "belongs_to" => {
            let symbols = out.texts(arguments?.parts_of(&["simple_symbol"]));
            let names: Vec<&str> =
                symbols.iter().map(|symbol| symbol.trim_start_matches(':')).collect();
            out.define_each(&names, |name| {
                Definition::new(node, Kind::Field, name).ending_with(arguments)
            })
        }
        "describe" | "context" | "it" | "test" | "feature" | "scenario" => {
            let title = arguments?.first_part()?;
            let test = Definition::new(node, Kind::Test, out.unquoted(title));
            out.define(
                test.ending_with(arguments).with_members(block?.parts_of(&["call", "method"])),
            )
        }
        "included" | "class_methods" | "class_eval" => out.visit_parts(block?),
        _ => out.visit_prefixed(node, arguments?.parts_of(&["method", "singleton_method"])),
    }
}

fn refer(node: Node, out: &mut Outliner) -> ControlFlow<()> {
    match node.kind() {
        "constant" | "scope_resolution" => {
            out.mention(out.text(node));
            return Break(());
        }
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
