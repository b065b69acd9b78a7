//! Templates and expressions. A value is only ever put in as text: it is never read as a template.

use std::collections::{BTreeMap, HashSet};

use minijinja::{Environment, UndefinedBehavior, syntax::SyntaxConfig, value::Serde};
use serde_json::Value;

use crate::{
    Problem,
    document::{ARGUMENTS, Section},
    filters,
    vetting::vet,
};

/// The variables that every template may read.
pub(crate) const GIVEN: [&str; 9] =
    ["task", "slug", "options", "date", "has_model", "models", "selection", "attended", "failure"];
/// The most instructions that one template may run, so that a loop cannot run for ever.
const FUEL: u64 = 2_000_000;
const MAX_TEXT_BYTES: usize = 16 << 20;

pub(crate) struct Templates(Environment<'static>);

/// A clone shares the values.
#[derive(Clone, Default)]
pub(crate) struct Variables(BTreeMap<String, minijinja::Value>);

/// A buffer that refuses to grow beyond `MAX_TEXT_BYTES`.
struct Bounded(Vec<u8>);

impl Variables {
    /// A field of a step's result, if it is text.
    pub(crate) fn text_of(&self, name: &str, field: &str) -> Option<String> {
        self.0.get(name)?.get_attr(field).ok()?.as_str().map(str::to_owned)
    }

    pub(crate) fn to_json(&self) -> serde_json::Map<String, Value> {
        self.0.iter().map(|(name, value)| (name.clone(), crate::to_json(value))).collect()
    }

    pub(crate) fn set(&mut self, name: &str, value: impl serde::Serialize) {
        self.0.insert(name.to_owned(), Serde(value).into());
    }
}

impl Templates {
    pub(crate) fn new() -> Self {
        let mut environment = Environment::new();
        let syntax = SyntaxConfig::builder().trim_blocks(true).lstrip_blocks(true).build();
        environment.set_syntax(syntax.unwrap_or_default());
        // A step that was skipped has none of its fields.
        environment.set_undefined_behavior(UndefinedBehavior::Chainable);
        environment.set_fuel(Some(FUEL));
        environment.set_formatter(|out, state, value| {
            if value.is_none() { Ok(()) } else { minijinja::escape_formatter(out, state, value) }
        });
        filters::add_to(&mut environment);
        Self(environment)
    }

    pub(crate) fn add(&mut self, name: &str, section: &Section) -> Result<(), Problem> {
        let problem = |line: usize, why| Problem::at(section.line + line.saturating_sub(1), why);
        vet(&self.0, &section.text, false).map_err(|(line, why)| problem(line, why))?;
        let added = self.0.add_template_owned(name.to_owned(), section.text.clone());
        added.map_err(|error| problem(error.line().unwrap_or(1), describe(&error)))
    }

    /// The variables that a template reads, with their attributes.
    pub(crate) fn variables_of(&self, template: &str) -> Result<Vec<String>, String> {
        vet(&self.0, template, false).map_err(|it| it.1)?;
        let template = self.0.template_from_str(template).map_err(|it| describe(&it))?;
        Ok(self.without_functions(template.undeclared_variables(true)))
    }

    pub(crate) fn variables_of_expression(&self, expression: &str) -> Result<Vec<String>, String> {
        vet(&self.0, expression, true).map_err(|it| it.1)?;
        let expression =
            self.0.compile_expression_owned(expression.to_owned()).map_err(|it| describe(&it))?;
        Ok(self.without_functions(expression.undeclared_variables(true)))
    }

    pub(crate) fn section(&self, name: &str, variables: &Variables) -> Result<String, String> {
        render(self.0.get_template(name), variables)
    }

    pub(crate) fn text(&self, template: &str, variables: &Variables) -> Result<String, String> {
        render(self.0.template_from_str(&template.replace(ARGUMENTS, "{{ task }}")), variables)
    }

    pub(crate) fn holds(&self, expression: &str, variables: &Variables) -> Result<bool, String> {
        Ok(self.evaluate(expression, variables)?.is_true())
    }

    pub(crate) fn value(&self, expression: &str, variables: &Variables) -> Result<Value, String> {
        serde_json::to_value(self.evaluate(expression, variables)?).map_err(|it| it.to_string())
    }

    /// Renders each string in `value` as a template. A lone expression keeps its type.
    pub(crate) fn fill(&self, value: &Value, variables: &Variables) -> Result<Value, String> {
        match value {
            Value::String(text) => match lone_expression(text) {
                Some(expression) => self.value(expression, variables),
                None => self.text(text, variables).map(Value::from),
            },
            Value::Array(items) => items.iter().map(|it| self.fill(it, variables)).collect(),
            Value::Object(fields) => fields
                .iter()
                .map(|(key, it)| Ok((key.clone(), self.fill(it, variables)?)))
                .collect(),
            other => Ok(other.clone()),
        }
    }

    fn evaluate(
        &self,
        expression: &str,
        variables: &Variables,
    ) -> Result<minijinja::Value, String> {
        let compiled = self.0.compile_expression_owned(expression.to_owned());
        compiled
            .and_then(|it| it.eval(variables.0.clone()))
            .map_err(|it| format!("{}, in `{expression}`", describe(&it)))
    }

    fn without_functions(&self, names: HashSet<String>) -> Vec<String> {
        let mut names: Vec<String> =
            names.into_iter().filter(|name| self.0.globals().all(|(it, _)| it != name)).collect();
        names.sort();
        names
    }
}

/// Returns what stands between the braces, if the text is one expression and nothing else.
pub(crate) fn lone_expression(text: &str) -> Option<&str> {
    let inside = text.trim().strip_prefix("{{")?.strip_suffix("}}")?;
    (!inside.contains("{{") && !inside.contains("{%")).then_some(inside)
}

/// The name by which templates read a step's result. To them, a hyphen is a minus.
pub(crate) fn variable_name(id: &str) -> String {
    id.replace('-', "_")
}

fn render(
    template: Result<minijinja::Template, minijinja::Error>,
    variables: &Variables,
) -> Result<String, String> {
    let mut out = Bounded(Vec::new());
    let rendered =
        template.and_then(|it| it.render_captured_to(variables.0.clone(), &mut out).map(drop));
    rendered.map(|()| String::from_utf8_lossy(&out.0).trim().to_owned()).map_err(|it| describe(&it))
}

fn describe(error: &minijinja::Error) -> String {
    let cause = std::error::Error::source(error).map(ToString::to_string);
    let detail = cause.or(error.detail().map(str::to_owned)).map(|it| format!(" ({it})"));
    format!("bad template: {}{}", error.kind(), detail.unwrap_or_default())
}

impl std::io::Write for Bounded {
    fn write(&mut self, bytes: &[u8]) -> std::io::Result<usize> {
        if self.0.len() + bytes.len() > MAX_TEXT_BYTES {
            let most = MAX_TEXT_BYTES >> 20;
            return Err(std::io::Error::other(format!("it gives over {most} MiB")));
        }
        self.0.extend(bytes);
        Ok(bytes.len())
    }

    fn flush(&mut self) -> std::io::Result<()> {
        Ok(())
    }
}
