//! The form that an agent's answer must have, and finding that answer in its reply.

use std::fmt;

use serde_json::{Deserializer, Map, Value};

use crate::{
    Problem,
    yaml::{Content, Node, plain},
};

/// Each brace in a reply could start the answer, and trying them all would take quadratic time.
const MAX_FALSE_STARTS: usize = 200;
const RESERVED_FIELDS: [&str; 8] =
    ["calls", "ok", "error", "skipped", "text", "file", "content", "session_id"];

pub(crate) enum Shape {
    /// A scalar, with its description for the agent.
    Single(Kind, String),
    List(Box<Shape>),
    /// A field whose name ends in `?` may be left out.
    Object(Vec<(String, Shape)>),
}

pub(crate) enum Kind {
    Text,
    Number,
    Boolean,
    Choice(Vec<String>),
}

impl Shape {
    pub(crate) fn read(node: &Node) -> Result<Self, Problem> {
        let is_reserved = |name: &str| RESERVED_FIELDS.contains(&name.trim_end_matches('?'));
        if let Some((name, field)) = node.entries("`returns`")?.iter().find(|it| is_reserved(&it.0))
        {
            let why = format!("every result has its own `{name}`; choose another name");
            return Err(field.problem(why));
        }
        Self::read_part(node)
    }

    /// Every field that the result of a step with this shape can have.
    pub(crate) fn fields(&self) -> Vec<String> {
        let declared = if let Self::Object(fields) = self { &fields[..] } else { &[] };
        let declared = declared.iter().map(|it| it.0.trim_end_matches('?'));
        declared.chain(RESERVED_FIELDS).map(str::to_owned).collect()
    }

    fn read_part(node: &Node) -> Result<Self, Problem> {
        let forms = "a field is text, number, boolean, a|b|c, a list of one of those as in [text], or a map; a colon and a description may follow";
        match &node.content {
            Content::List(items) if items.len() == 1 => {
                Ok(Self::List(Self::read_part(&items[0])?.into()))
            }
            Content::Map(fields) => {
                let field =
                    |(name, node): &(String, Node)| Ok((name.clone(), Self::read_part(node)?));
                fields.iter().map(field).collect::<Result<_, _>>().map(Self::Object)
            }
            Content::Scalar(Value::String(text)) => {
                let (kind, description) = text.split_once(':').unwrap_or((text, ""));
                let kind = match kind.trim() {
                    "text" | "string" => Kind::Text,
                    "number" => Kind::Number,
                    "boolean" => Kind::Boolean,
                    _ if kind.contains('|') => {
                        Kind::Choice(kind.split('|').map(|it| it.trim().to_owned()).collect())
                    }
                    _ => return Err(node.problem(forms)),
                };
                Ok(Self::Single(kind, description.trim().to_owned()))
            }
            _ => Err(node.problem(forms)),
        }
    }

    /// Returns the last JSON object that fits, and the rest of the reply. Errors are for the agent.
    pub(crate) fn find_in(&self, reply: &str) -> Result<(Map<String, Value>, String), String> {
        let mut at = 0;
        let mut false_starts = 0;
        let mut found = Err("the reply has no JSON object".to_owned());
        while false_starts < MAX_FALSE_STARTS
            && let Some(start) = reply[at..].find('{').map(|it| at + it)
        {
            let mut values = Deserializer::from_str(&reply[start..]).into_iter::<Value>();
            match values.next() {
                Some(Ok(value)) => {
                    at = start + values.byte_offset();
                    let fitted = self.fit(&value, "").map(|value| (value, start..at));
                    if fitted.is_ok() || found.is_err() {
                        found = fitted;
                    }
                }
                other => {
                    if let Some(Err(error)) = other
                        && found.is_err()
                        && reply[start + 1..].trim_start().starts_with('"')
                    {
                        found = Err(format!("the JSON is not valid: {error}"));
                    }
                    at = start + 1;
                    false_starts += 1;
                }
            }
        }
        let (value, span) = found?;
        let (before, after) = (reply[..span.start].trim_end(), reply[span.end..].trim_start());
        let before =
            ["```json", "```"].iter().find_map(|it| before.strip_suffix(it)).unwrap_or(before);
        let rest = format!("{}\n{}", before.trim_end(), after.strip_prefix("```").unwrap_or(after));
        Ok((value.as_object().cloned().unwrap_or_default(), rest.trim().to_owned()))
    }

    /// Accepts what is plainly meant: a number in quotes, another case, or one item for a list.
    fn fit(&self, value: &Value, at: &str) -> Result<Value, String> {
        let wrong = || format!("`{}` must be {self}", at.trim_start_matches('.'));
        match (self, value) {
            (Self::List(item), Value::Array(items)) => items
                .iter()
                .enumerate()
                .map(|(index, it)| item.fit(it, &format!("{at}[{index}]")))
                .collect(),
            (Self::List(item), one) => Ok(vec![item.fit(one, at)?].into()),
            (Self::Object(fields), Value::Object(given)) => {
                let field = |(name, shape): &(String, Self)| {
                    let (bare, is_optional) = (name.trim_end_matches('?'), name.ends_with('?'));
                    let at = format!("{at}.{bare}");
                    let value =
                        match (given.get(bare).filter(|it| !is_absent(it, is_optional)), shape) {
                            (Some(value), _) => shape.fit(value, &at)?,
                            (None, Self::List(_)) if is_optional => Value::Array(Vec::new()),
                            (None, _) if is_optional => Value::Null,
                            (None, _) => return Err(format!("`{}` is missing", &at[1..])),
                        };
                    Ok((bare.to_owned(), value))
                };
                fields.iter().map(field).collect()
            }
            (Self::Single(kind, _), Value::String(_) | Value::Number(_) | Value::Bool(_)) => {
                let text = value.as_str().map_or_else(|| value.to_string(), str::to_owned);
                let fitted = match kind {
                    Kind::Text => Some(text.into()),
                    Kind::Number => serde_json::from_str(&text).ok().filter(Value::is_number),
                    Kind::Boolean => plain(&text).parse::<bool>().ok().map(Value::from),
                    Kind::Choice(all) => {
                        all.iter().find(|it| plain(it) == plain(&text)).cloned().map(Value::from)
                    }
                };
                fitted.ok_or_else(wrong)
            }
            _ => Err(wrong()),
        }
    }
}

/// Prints the JSON that is wanted, with a description in place of each value.
impl fmt::Display for Shape {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Single(kind, description) => {
                let kind = match kind {
                    Kind::Text => "string".to_owned(),
                    Kind::Number => "number".to_owned(),
                    Kind::Boolean => "true or false".to_owned(),
                    Kind::Choice(all) => format!("\"{}\"", all.join("\" or \"")),
                };
                let colon = if description.is_empty() { "" } else { ": " };
                write!(out, "<{kind}{colon}{description}>")
            }
            Self::List(item) => write!(out, "[{item}, …]"),
            Self::Object(fields) => {
                let field = |(name, shape): &(String, Self)| match name.strip_suffix('?') {
                    Some(name) => format!("\"{name}\" (optional): {shape}"),
                    None => format!("\"{name}\": {shape}"),
                };
                write!(out, "{{{}}}", fields.iter().map(field).collect::<Vec<_>>().join(", "))
            }
        }
    }
}

/// Models often put a word in a field that they should leave out.
fn is_absent(value: &Value, is_optional: bool) -> bool {
    let fillers = ["none", "null", "n/a", "no", "nothing", "_"];
    value.is_null()
        || value.as_str().is_some_and(|it| {
            it.trim().is_empty()
                || is_optional && fillers.contains(&plain(it).trim_end_matches('.'))
        })
}
