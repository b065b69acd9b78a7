//! What a run is given: its task, its options, and some facts about where it runs.

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::{
    Problem, Workflow,
    yaml::{Content, Node, plain, unknown},
};

const KINDS: [&str; 5] = ["text", "number", "tokens", "flag", "file"];

/// It is stored, so its serialised form must stay readable.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Inputs {
    pub task: String,
    /// A file is an object with its `path` and its `text`.
    pub options: Map<String, Value>,
    /// As YYYY-MM-DD.
    pub date: String,
    pub has_model: bool,
    /// Those that a step may name.
    pub models: Vec<String>,
    /// The files that the run's selection starts with.
    pub selection: Vec<String>,
    pub interviews: bool,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct WorkflowOption {
    pub name: String,
    pub description: String,
    pub kind: OptionKind,
    /// For text; empty if any will do.
    pub choices: Vec<String>,
    pub default: Option<Value>,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum OptionKind {
    Text,
    Number,
    /// A count, which the command line also takes as in `32k`.
    Tokens,
    Flag,
    File,
}

impl WorkflowOption {
    pub(crate) fn read_all(node: &Node) -> Result<Vec<Self>, Problem> {
        let mut all: Vec<Self> = Vec::new();
        for (name, node) in node.entries("`options`")? {
            let option = Self::read(name, node)?;
            if all.iter().any(|it| it.name == option.name) {
                return Err(node.problem(format!("there are two options `{name}`")));
            }
            all.push(option);
        }
        Ok(all)
    }

    fn read(name: &str, node: &Node) -> Result<Self, Problem> {
        let name = plain(name);
        if !crate::reading::is_name(&name) {
            return Err(node.problem("an option's name is letters, digits and underscores"));
        }
        let (description, choices, default) = Default::default();
        let mut option = Self { name, description, kind: OptionKind::Text, choices, default };
        if let Content::Scalar(_) = node.content {
            return Ok(Self { description: node.text("an option").unwrap_or_default(), ..option });
        }
        let mut fields = node.fields("an option")?;
        option.description = fields.text("description")?.unwrap_or_default();
        option.choices = fields.texts("choices")?;
        let kind = fields.text("kind")?.unwrap_or(KINDS[0].to_owned()).to_lowercase();
        option.kind = serde_json::from_value(kind.clone().into())
            .map_err(|_| node.problem(format!("there is no kind {}", unknown(&kind, &KINDS))))?;
        let default = fields.take("default").map(|it| match option.kind {
            // It would have any file of the user's read without their naming it.
            OptionKind::File => Err(it.problem("a file has no default")),
            _ => option.accept(it.text("default")?.into()).map_err(|why| it.problem(why)),
        });
        option.default = default.transpose()?;
        fields.finish("an option").map(|()| option)
    }

    fn accept(&self, value: Value) -> Result<Value, String> {
        let text = value.as_str().map_or_else(|| value.to_string(), str::to_owned);
        let (accepted, wanted) = match self.kind {
            OptionKind::Text if !self.choices.is_empty() => {
                let choice = self.choices.iter().find(|it| plain(it) == plain(&text));
                (choice.cloned().map(Value::from), format!("one of {}", self.choices.join(", ")))
            }
            OptionKind::Text => return Ok(text.into()),
            OptionKind::File => return Ok(value),
            OptionKind::Flag => {
                (text.parse::<bool>().ok().map(Value::from), "true or false".into())
            }
            OptionKind::Tokens => {
                (text.parse::<u64>().ok().map(Value::from), "a whole number".into())
            }
            OptionKind::Number => {
                (serde_json::from_str(&text).ok().filter(Value::is_number), "a number".into())
            }
        };
        accepted.ok_or(format!("the option `{}` must be {wanted}", self.name))
    }
}

impl Workflow {
    /// Each in its proper type, with the defaults for the rest.
    pub fn accept_options(&self, given: Map<String, Value>) -> Result<Map<String, Value>, String> {
        let defaults =
            self.options.iter().filter_map(|it| Some((it.name.clone(), it.default.clone()?)));
        let mut accepted: Map<String, Value> = defaults.collect();
        for (name, value) in given.into_iter().filter(|(_, value)| !value.is_null()) {
            let names: Vec<&str> = self.options.iter().map(|it| it.name.as_str()).collect();
            let option = self.options.iter().find(|it| it.name == plain(&name));
            let option = option
                .ok_or_else(|| format!("{} has no option {}", self.name, unknown(&name, &names)))?;
            accepted.insert(option.name.clone(), option.accept(value)?);
        }
        Ok(accepted)
    }
}
