//! Reads a workflow's steps, and refuses every mistake that can be found before a run.

mod bodies;
mod front_matter;

use std::collections::{HashMap, HashSet};

use serde_json::Value;

use crate::{
    AgentStep, Body, Problem, Step, Workflow,
    document::RESULT,
    step::{OnFailure, Remote, Repetition, Requirement},
    templates::{GIVEN, lone_expression, variable_name},
    yaml::{Content, Fields, Node, is_name, plain, unknown},
};

const MAX_STEPS: usize = 500;
const MAX_ROUNDS: usize = 100;
const MAX_DEPTH: usize = 8;
/// Names that templates have only in some places, or that are fields of a group's result.
const RESERVED: [&str; 15] = [
    "item", "needs", "round", "rounds", "file", "ok", "error", "skipped", "text", "self", "true",
    "false", "none", "loop", RESULT,
];

struct Reader<'a> {
    workflow: &'a Workflow,
    /// The variables that a template may read at this point.
    known: Vec<String>,
    /// The ids so far, in their plain form.
    ids: HashSet<String>,
    /// The fields of each step whose result has a declared shape.
    fields: HashMap<String, Vec<String>>,
    depth: usize,
    /// The steps here run side by side or in another folder, which the run's own session cannot.
    is_isolated: bool,
}

/// The ids are needed before the steps are read, to find each step's section.
fn step_ids(steps: &Node) -> Vec<String> {
    let entries = steps.items().iter().flat_map(|it| it.entries("").unwrap_or_default());
    let ids = |(key, node): &(String, Node)| match plain(key).as_str() {
        "id" => Vec::from_iter(node.text("id").ok()),
        "steps" => step_ids(node),
        _ => Vec::new(),
    };
    entries.flat_map(ids).take(2 * MAX_STEPS).collect()
}

impl<'a> Reader<'a> {
    fn new(workflow: &'a Workflow) -> Self {
        Self {
            workflow,
            known: GIVEN.map(str::to_owned).into(),
            ids: HashSet::new(),
            fields: HashMap::new(),
            depth: 0,
            is_isolated: false,
        }
    }

    fn read_all(mut self, node: &Node) -> Result<Vec<Step>, Problem> {
        let steps = self.steps(node)?;
        self.check_section(RESULT)?;
        Ok(steps)
    }

    fn steps(&mut self, node: &Node) -> Result<Vec<Step>, Problem> {
        if node.items().is_empty() || self.depth >= MAX_DEPTH {
            return Err(node
                .problem(format!("`steps` must have a step, and may nest only {MAX_DEPTH} deep")));
        }
        self.depth += 1;
        let mut steps = Vec::new();
        for item in node.items() {
            steps.push(self.step(item, &steps)?);
        }
        self.depth -= 1;
        Ok(steps)
    }

    fn step(&mut self, node: &Node, earlier: &[Step]) -> Result<Step, Problem> {
        let mut fields = node.fields("a step")?;
        let mut step =
            Step { line: node.line, ..Step::new(&self.id(&mut fields)?, Body::Value(Value::Null)) };
        let known_outside = self.known.len();
        let was_isolated = self.is_isolated;
        step.condition = self.expression(&mut fields, "if")?;
        step.title = fields.text("title")?;
        // The condition holds for the whole list, so it cannot read `item`.
        let remote = self.switch(&mut fields, "remote")?;
        step.repetition = self.repetition(&mut fields)?;
        if let Some(condition) = remote {
            let builds_on = self.expression(&mut fields, "builds_on")?;
            step.remote = Some(Remote { condition, builds_on });
        }
        step.worktree = self.switch(&mut fields, "worktree")?;
        step.rechecks = step.worktree.is_some() && fields.flag("recheck")?.unwrap_or(false);
        self.is_isolated |= step.worktree.is_some()
            || matches!(step.repetition, Some(Repetition::Items { is_parallel: true, .. }));
        step.file = self.template(&mut fields, "file")?;
        if step.file.is_some() {
            self.known.push("file".to_owned());
        }
        step.body = self.body(&step, &mut fields)?;
        self.known.push(variable_name(&step.id));
        if let Body::Agent(AgentStep { returns: Some(shape), .. }) = &step.body
            && step.repetition.is_none()
            && step.worktree.is_none()
        {
            self.fields.insert(variable_name(&step.id), shape.fields());
        }
        step.requirements = self.requirements(&mut fields)?;
        if let Some(Repetition::Rounds { until, .. }) = &mut step.repetition {
            *until = self.expression(&mut fields, "until")?;
        }
        step.on_failure = on_failure(&mut fields, earlier, &step.id)?;
        fields.finish(&format!("the step `{}`", step.id))?;
        let is_list = matches!(step.repetition, Some(Repetition::Items { .. }));
        if step.remote.is_some()
            && !(is_list && step.worktree.is_some() && !step.inner().is_empty())
        {
            return Err(node.problem("`remote` needs `for_each`, `worktree` and `steps`"));
        }
        if self.is_isolated && step.uses_own_session() {
            return Err(node.problem(
                "`agent: self` cannot run in parallel or in another worktree; give a role",
            ));
        }
        self.known.truncate(known_outside);
        self.known.push(variable_name(&step.id));
        self.is_isolated = was_isolated;
        Ok(step)
    }

    fn id(&mut self, fields: &mut Fields) -> Result<String, Problem> {
        let id = fields.text("id")?.ok_or(Problem::at(fields.line, "this step has no `id`"))?;
        let problem = if !is_name(&id) {
            "an id is letters, digits and underscores".to_owned()
        } else if GIVEN.iter().chain(&RESERVED).any(|it| *it == id) {
            format!("`{id}` means something else in templates; choose another id")
        } else if !self.ids.insert(plain(&id)) {
            format!("there are two steps `{id}`")
        } else if self.ids.len() > MAX_STEPS {
            format!("a workflow may have at most {MAX_STEPS} steps")
        } else {
            return Ok(id);
        };
        Err(Problem::at(fields.line, problem))
    }

    fn repetition(&mut self, fields: &mut Fields) -> Result<Option<Repetition>, Problem> {
        let list = self.expression(fields, "for_each")?;
        let rounds = fields.number("repeat", 1, MAX_ROUNDS)?;
        let (repetition, names) = match (list, rounds) {
            (None, None) => return Ok(None),
            (None, Some(at_most)) => {
                (Repetition::Rounds { at_most, until: None }, ["round", "rounds"])
            }
            (Some(list), None) => (
                Repetition::Items {
                    list,
                    is_parallel: fields.flag("parallel")?.unwrap_or(false),
                    workers: self.expression(fields, "workers")?,
                },
                ["item", "needs"],
            ),
            _ => return Err(Problem::at(fields.line, "give either `for_each` or `repeat`")),
        };
        self.known.extend(names.map(str::to_owned));
        Ok(Some(repetition))
    }

    fn requirements(&self, fields: &mut Fields) -> Result<Vec<Requirement>, Problem> {
        let read = |node: &Node| {
            if let Content::Scalar(_) = node.content {
                return Ok(Requirement {
                    condition: self.checked_expression(node, "require")?,
                    otherwise: None,
                });
            }
            let mut fields = node.fields("a requirement")?;
            let condition = self.expression(&mut fields, "that")?;
            let otherwise = self.template(&mut fields, "else")?;
            fields.finish("a requirement")?;
            Ok(Requirement {
                condition: condition.ok_or(node.problem("a requirement needs `that`"))?,
                otherwise,
            })
        };
        fields.take("require").iter().flat_map(|it| it.items()).map(read).collect()
    }

    fn expression(
        &self,
        fields: &mut Fields,
        key: &'static str,
    ) -> Result<Option<String>, Problem> {
        fields.take(key).map(|node| self.checked_expression(node, key)).transpose()
    }

    /// Reads a flag, or the condition on which it is set.
    fn switch(&self, fields: &mut Fields, key: &'static str) -> Result<Option<String>, Problem> {
        let Some(node) = fields.take(key) else { return Ok(None) };
        match node.text(key)?.to_lowercase().as_str() {
            "true" | "yes" => Ok(Some(true.to_string())),
            "false" | "no" => Ok(None),
            _ => self.checked_expression(node, key).map(Some),
        }
    }

    /// An expression may stand bare or in braces. That of `for_each` may also be a YAML list.
    fn checked_expression(&self, node: &Node, key: &str) -> Result<String, Problem> {
        let text = match node.content {
            Content::List(_) if key == "for_each" => node.to_json().to_string(),
            _ => node.text(key)?,
        };
        let text = lone_expression(&text).unwrap_or(&text).trim();
        let names = self.workflow.templates.variables_of_expression(text);
        self.check_names(names.map_err(|why| node.problem(why))?, |_| node.line)?;
        Ok(text.to_owned())
    }

    fn template(&self, fields: &mut Fields, key: &'static str) -> Result<Option<String>, Problem> {
        let Some(node) = fields.take(key) else { return Ok(None) };
        self.check_templates(node)?;
        node.text(key).map(Some)
    }

    fn check_templates(&self, node: &Node) -> Result<(), Problem> {
        match &node.content {
            Content::Scalar(Value::String(text)) => {
                let names =
                    self.workflow.templates.variables_of(text).map_err(|why| node.problem(why))?;
                self.check_names(names, |_| node.line)?;
            }
            Content::Scalar(_) => {}
            Content::List(items) => {
                for item in items {
                    self.check_templates(item)?;
                }
            }
            Content::Map(fields) => {
                for (_, field) in fields {
                    self.check_templates(field)?;
                }
            }
        }
        Ok(())
    }

    /// Checks a section's template, and says whether the section has any text.
    fn check_section(&self, name: &str) -> Result<bool, Problem> {
        let Some(section) = self.workflow.sections.get(name) else { return Ok(false) };
        let has_use =
            |line: &str, name: &str| line.split_once('{').is_some_and(|it| it.1.contains(name));
        let line_of = |name: &str| {
            section.line + section.text.lines().position(|it| has_use(it, name)).unwrap_or(0)
        };
        let names = self.workflow.templates.variables_of(&section.text);
        let names = names.map_err(|why| Problem::at(section.line, why))?;
        self.check_names(names, line_of)?;
        Ok(!section.text.is_empty())
    }

    /// `names` have their attributes, as in `options.plan`.
    fn check_names(
        &self,
        names: Vec<String>,
        line_of: impl Fn(&str) -> usize,
    ) -> Result<(), Problem> {
        let options: Vec<&str> = self.workflow.options.iter().map(|it| it.name.as_str()).collect();
        for path in names {
            let (name, problem) = match path.split('.').collect::<Vec<_>>()[..] {
                ["options", name, ..] if !options.contains(&name) => {
                    (name, format!("there is no option {}", unknown(name, &options)))
                }
                [name, ..] if !self.known.iter().any(|it| it == name) => (
                    name,
                    format!("no earlier step or input is called {}", unknown(name, &self.known)),
                ),
                [name, field, ..]
                    if let Some(fields) =
                        self.fields.get(name).filter(|all| all.iter().all(|it| it != field)) =>
                {
                    (field, format!("`{name}` returns no {}", unknown(field, fields)))
                }
                _ => continue,
            };
            return Err(Problem::at(line_of(name), problem));
        }
        Ok(())
    }
}

fn on_failure(fields: &mut Fields, earlier: &[Step], own: &str) -> Result<OnFailure, Problem> {
    let Some(node) = fields.take("on_failure") else { return Ok(OnFailure::Stop) };
    let forms = "`on_failure` is stop, continue, or { back_to: STEP, at_most: N }";
    if let Content::Scalar(_) = node.content {
        return match node.text("on_failure")?.to_lowercase().as_str() {
            "stop" => Ok(OnFailure::Stop),
            "continue" => Ok(OnFailure::Continue),
            _ => Err(node.problem(forms)),
        };
    }
    let mut fields = node.fields("`on_failure`")?;
    let to = fields.text("back_to")?;
    let at_most = fields.number("at_most", 0, MAX_ROUNDS)?;
    fields.finish("`on_failure`")?;
    let ids: Vec<&str> = earlier.iter().map(|it| it.id.as_str()).chain([own]).collect();
    match to.ok_or(node.problem(forms))? {
        to if ids.contains(&to.as_str()) => {
            Ok(OnFailure::GoBack { to, at_most: at_most.unwrap_or(1) })
        }
        to => {
            Err(node
                .problem(format!("no earlier step of this list is called {}", unknown(&to, &ids))))
        }
    }
}
