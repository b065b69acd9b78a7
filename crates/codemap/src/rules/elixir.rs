//! In Elixir a definition is an ordinary call, told apart by the name called.

use super::*;

pub(super) static RULES: Rules = Rules { define, refer };

fn define(node: Node, out: &mut Outliner) -> Option<()> {
    if node.kind() == "unary_operator" {
        return attribute(node, out);
    }
    let keyword = out.text(node.field("target")?);
    let arguments = node.part(&["arguments"])?;
    let (head, block) = (arguments.first_part()?, node.part(&["do_block"]));
    let kind = match keyword {
        "defmodule" => Kind::Module,
        "defprotocol" => Kind::Interface,
        "defimpl" => Kind::Impl,
        "def" | "defp" | "defdelegate" | "defguard" | "defguardp" => Kind::Function,
        "defmacro" | "defmacrop" => Kind::Macro,
        "defstruct" | "defexception" => {
            return out.define(Definition::new(node, Kind::Struct, "__struct__"));
        }
        "test" | "describe" => Kind::Test,
        "field" | "belongs_to" | "has_one" | "has_many" | "many_to_many" | "embeds_one"
        | "embeds_many" => {
            let name = out.text(head).trim_start_matches(':');
            return out.define(Definition::new(node, Kind::Field, name).before(block));
        }
        "if" | "unless" | "schema" => return out.visit_parts(block?),
        _ => return None,
    };
    out.define(match kind {
        Kind::Function | Kind::Macro => {
            Definition::new(node, kind, out.text(head.find(&["identifier"])?))
                .ending_with(Some(head))
        }
        _ if keyword == "test" => {
            Definition::new(node, kind, out.unquoted(head)).ending_with(Some(head))
        }
        _ => Definition::new(node, kind, out.unquoted(head)).with_body(block),
    })
}

fn attribute(node: Node, out: &mut Outliner) -> Option<()> {
    let call = node.field("operand")?;
    let (name, value) = (out.text(call.field("target")?), call.part(&["arguments"])?);
    let declared = |kind| Some(Definition::new(node, kind, out.text(value.find(&["identifier"])?)));
    let definition = match name {
        "type" | "typep" | "opaque" | "spec" => declared(Kind::Type)?,
        "callback" | "macrocallback" => declared(Kind::Function)?,
        "doc" | "moduledoc" | "typedoc" | "impl" | "tag" | "moduletag" | "deprecated" => {
            return None;
        }
        _ => Definition::new(node, Kind::Constant, name).with_value(Some(value)),
    };
    out.define(definition)
}

fn refer(node: Node, out: &mut Outliner) -> ControlFlow<()> {
    match node.kind() {
        "alias" => out.mention(out.text(node)),
        "call" => {
            let keyword = node.field("target").map_or("", |target| out.text(target));
            if matches!(keyword, "alias" | "import" | "use" | "require")
                && let Some(arguments) = node.part(&["arguments"])
                && let Some(module) = arguments.first_part()
            {
                import(module, arguments, out);
                return Break(());
            }
        }
        _ => {}
    }
    Continue(())
}

/// `Shop.Shelf`, `Shop.Shelf, as: Rack` or `Shop.{Shelf, Part}`.
fn import(module: Node, arguments: Node, out: &mut Outliner) {
    let option = arguments.find(&["pair"]).filter(|pair| out.text(*pair).starts_with("as:"));
    let alias = option.and_then(|pair| pair.field("value")).map(|alias| out.text(alias));
    let modules = match (module.field("left"), module.part(&["tuple"])) {
        (Some(shared), Some(list)) => list
            .parts()
            .iter()
            .map(|member| format!("{}.{}", out.text(shared), out.text(*member)))
            .collect(),
        _ => vec![out.text(module).to_owned()],
    };
    for module in modules {
        let binding = Binding::new("*", alias.or(module.rsplit('.').next()));
        out.import(&module, vec![binding], Visibility::Private);
    }
}
