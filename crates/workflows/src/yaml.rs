//! Front matter as a tree that knows its lines, and reading fields out of it.

use std::fmt;

use serde::de::{Deserialize, Deserializer, MapAccess, SeqAccess, Visitor};
use serde_json::Value;
use serde_saphyr::{Spanned, UserMessageFormatter};

use crate::Problem;

pub(crate) struct Node {
    pub(crate) line: usize,
    pub(crate) content: Content,
    column: usize,
    /// A number as it stands in the file, since `1.10` may be a version.
    written: Option<String>,
}

pub(crate) enum Content {
    Scalar(Value),
    List(Vec<Node>),
    /// Each value has the line of its key.
    Map(Vec<(String, Node)>),
}

/// A map from which each known key is taken, so that what is left over is unknown.
pub(crate) struct Fields<'a> {
    pub(crate) line: usize,
    left: Vec<(&'a str, &'a Node)>,
    known: Vec<&'static str>,
}

/// `text` must keep the file's line numbers.
pub(crate) fn parse(text: &str) -> Result<Node, Problem> {
    // `no` and `on` are words here, as in the choices of a question.
    let options = serde_saphyr::options! { strict_booleans: true, with_snippet: false };
    let mut tree: Node = serde_saphyr::from_str_with_options(text, options).map_err(|error| {
        let message = error.render_with_formatter(&UserMessageFormatter);
        let message = message.rsplit_once(" at line ").map_or(&*message, |(start, _)| start);
        let line = error.location().map_or(1, |it| it.line() as usize);
        let hint = match text.lines().nth(line.saturating_sub(1)) {
            Some(text) if text.contains(": {{") => "; put a template in quotes",
            _ => "",
        };
        Problem::at(line, format!("this is not valid YAML: {message}{hint}"))
    })?;
    tree.keep_spelling(&text.lines().collect::<Vec<_>>());
    Ok(tree)
}

impl Node {
    pub(crate) fn problem(&self, message: impl Into<String>) -> Problem {
        Problem::at(self.line, message)
    }

    fn keep_spelling(&mut self, lines: &[&str]) {
        match &mut self.content {
            Content::Scalar(Value::Number(number)) => {
                let line = lines.get(self.line.saturating_sub(1)).unwrap_or(&"");
                let rest = line.chars().skip(self.column.saturating_sub(1));
                let word: String =
                    rest.take_while(|c| c.is_ascii_alphanumeric() || ".+-".contains(*c)).collect();
                self.written = (word.parse().ok() == number.as_f64()).then_some(word);
            }
            Content::Scalar(_) => {}
            Content::List(items) => {
                for item in items {
                    item.keep_spelling(lines);
                }
            }
            Content::Map(fields) => {
                for (_, field) in fields {
                    field.keep_spelling(lines);
                }
            }
        }
    }

    pub(crate) fn to_json(&self) -> Value {
        match &self.content {
            Content::Scalar(value) => value.clone(),
            Content::List(items) => items.iter().map(Self::to_json).collect(),
            Content::Map(fields) => {
                fields.iter().map(|(key, it)| (key.clone(), it.to_json())).collect()
            }
        }
    }

    pub(crate) fn text(&self, what: &str) -> Result<String, Problem> {
        match &self.content {
            Content::Scalar(Value::String(text)) => Ok(text.clone()),
            Content::Scalar(other) if !other.is_null() => {
                Ok(self.written.clone().unwrap_or(other.to_string()))
            }
            _ => Err(self.problem(format!("`{what}` must be text; put a template in quotes"))),
        }
    }

    /// A lone value counts as a list of one.
    pub(crate) fn items(&self) -> &[Self] {
        match &self.content {
            Content::List(items) => items,
            _ => std::slice::from_ref(self),
        }
    }

    pub(crate) fn entries(&self, what: &str) -> Result<&[(String, Self)], Problem> {
        match &self.content {
            Content::Map(fields) => Ok(fields),
            _ => Err(self.problem(format!("{what} must be a map, as in {{ key: value }}"))),
        }
    }

    pub(crate) fn fields(&self, what: &str) -> Result<Fields<'_>, Problem> {
        let left = self.entries(what)?.iter().map(|(key, node)| (key.as_str(), node)).collect();
        Ok(Fields { line: self.line, left, known: Vec::new() })
    }
}

impl<'a> Fields<'a> {
    /// Case, and hyphens for underscores, make no difference. A key with no value counts as absent.
    pub(crate) fn take(&mut self, key: &'static str) -> Option<&'a Node> {
        self.known.push(key);
        let at = self.left.iter().position(|(written, _)| plain(written) == key)?;
        Some(self.left.remove(at).1)
            .filter(|it| !matches!(it.content, Content::Scalar(Value::Null)))
    }

    pub(crate) fn has(&self, key: &str) -> bool {
        self.left.iter().any(|(written, _)| plain(written) == key)
    }

    pub(crate) fn text(&mut self, key: &'static str) -> Result<Option<String>, Problem> {
        self.take(key).map(|node| node.text(key)).transpose()
    }

    pub(crate) fn texts(&mut self, key: &'static str) -> Result<Vec<String>, Problem> {
        self.take(key).iter().flat_map(|it| it.items()).map(|it| it.text(key)).collect()
    }

    pub(crate) fn flag(&mut self, key: &'static str) -> Result<Option<bool>, Problem> {
        let read = |node: &Node| match node.text(key)?.to_lowercase().as_str() {
            "true" | "yes" => Ok(true),
            "false" | "no" => Ok(false),
            _ => Err(node.problem(format!("`{key}` must be true or false"))),
        };
        self.take(key).map(read).transpose()
    }

    pub(crate) fn number(
        &mut self,
        key: &'static str,
        least: usize,
        most: usize,
    ) -> Result<Option<usize>, Problem> {
        let read = |node: &Node| {
            let number = node.text(key).ok().and_then(|it| it.parse().ok());
            number.filter(|it| (least..=most).contains(it)).ok_or_else(|| {
                node.problem(format!("`{key}` must be a whole number from {least} to {most}"))
            })
        };
        self.take(key).map(read).transpose()
    }

    pub(crate) fn finish(self, what: &str) -> Result<(), Problem> {
        let Some((key, node)) = self.left.first() else { return Ok(()) };
        Err(node.problem(format!("{what} takes no key {}", unknown(key, &self.known))))
    }
}

/// Quotes an unknown name, and suggests the nearest known one or else lists them all.
pub(crate) fn unknown(name: &str, known: &[impl AsRef<str>]) -> String {
    let name = &name[..name.floor_char_boundary(60)];
    let mut known: Vec<&str> = known.iter().map(AsRef::as_ref).collect();
    let likeness = |it: &str| strsim::normalized_damerau_levenshtein(it, &plain(name));
    known.sort_unstable();
    known.dedup();
    match known.iter().max_by(|a, b| likeness(a).total_cmp(&likeness(b))) {
        Some(nearest) if likeness(nearest) > 0.6 => format!("`{name}`; did you mean `{nearest}`?"),
        Some(_) => format!("`{name}`; there are: {}", known.join(", ")),
        None => format!("`{name}`"),
    }
}

pub(crate) fn is_name(text: &str) -> bool {
    text.starts_with(|c: char| c.is_ascii_alphabetic())
        && text.chars().all(|c| c.is_ascii_alphanumeric() || "_-".contains(c))
}

/// The form in which keys and names are compared.
pub(crate) fn plain(key: &str) -> String {
    key.trim().to_lowercase().replace('-', "_")
}

impl<'de> Deserialize<'de> for Node {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let Spanned { value, referenced, .. } = Spanned::deserialize(deserializer)?;
        Ok(Self {
            line: referenced.line() as usize,
            column: referenced.column() as usize,
            content: value,
            written: None,
        })
    }
}

impl<'de> Deserialize<'de> for Content {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(ContentVisitor)
    }
}

struct ContentVisitor;

macro_rules! scalars {
    ($($method:ident: $kind:ty),*) => {$(
        fn $method<E>(self, value: $kind) -> Result<Content, E> {
            Ok(Content::Scalar(value.into()))
        }
    )*};
}

impl<'de> Visitor<'de> for ContentVisitor {
    type Value = Content;

    fn expecting(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str("text, a number, a list or a map")
    }

    scalars!(visit_bool: bool, visit_i64: i64, visit_u64: u64, visit_f64: f64, visit_str: &str);

    fn visit_unit<E>(self) -> Result<Content, E> {
        Ok(Content::Scalar(Value::Null))
    }

    fn visit_none<E>(self) -> Result<Content, E> {
        Ok(Content::Scalar(Value::Null))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut list: A) -> Result<Content, A::Error> {
        std::iter::from_fn(|| list.next_element().transpose())
            .collect::<Result<_, _>>()
            .map(Content::List)
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Content, A::Error> {
        let mut fields = Vec::new();
        while let Some((key, node)) = map.next_entry::<Spanned<String>, Node>()? {
            fields.push((key.value, Node { line: key.referenced.line() as usize, ..node }));
        }
        Ok(Content::Map(fields))
    }
}
