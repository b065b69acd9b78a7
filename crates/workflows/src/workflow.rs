//! A workflow, from its file.

use std::{collections::BTreeMap, sync::LazyLock};

use regex::Regex;

use crate::{
    Body, Step, WorkflowOption,
    document::{Document, Section},
    reading::{Reader, step_ids},
    templates::Templates,
    yaml,
};

pub const MAX_FILE_BYTES: usize = 1 << 20;
/// The section that says what a run ends with.
pub(crate) const RESULT: &str = "result";
pub(crate) const ARGUMENTS: &str = "$ARGUMENTS";
pub(crate) const ROLES: [&str; 4] = ["pair", "engineer", "explore", "design"];
/// RepoPrompt's, for its own windows.
const IGNORED_KEYS: [&str; 3] = ["id", "accent_color", "tooltip"];

pub struct Workflow {
    /// Its file's stem, and its command.
    pub name: String,
    pub title: String,
    pub description: String,
    pub icon: Option<String>,
    /// Of the run's own session.
    pub role: String,
    pub needs_task: bool,
    /// Without it, only steps that are under a condition prompt an agent.
    pub needs_model: bool,
    /// It is about the whole project, wherever in it it is started.
    pub is_from_top: bool,
    pub options: Vec<WorkflowOption>,
    pub steps: Vec<Step>,
    /// The whole prompt of a file that has no steps.
    pub(crate) plain: Option<String>,
    pub(crate) sections: BTreeMap<String, Section>,
    pub(crate) templates: Templates,
}

/// A workflow and all that it runs, by their names.
pub type Library = BTreeMap<String, Workflow>;

#[derive(Clone, Debug, thiserror::Error)]
#[error("line {line}: {message}")]
pub struct Problem {
    pub line: usize,
    pub message: String,
}

impl Problem {
    pub fn at(line: usize, message: impl Into<String>) -> Self {
        Self { line: line.max(1), message: message.into() }
    }
}

impl Workflow {
    pub fn parse(name: &str, text: &str) -> Result<Self, Problem> {
        if text.len() > MAX_FILE_BYTES || text.contains('\0') {
            return Err(Problem::at(
                1,
                format!("a workflow is text of at most {} MiB", MAX_FILE_BYTES >> 20),
            ));
        }
        let text = text.replace("\r\n", "\n").replace('\r', "\n");
        let document = Document::split(&text)?;
        let loose = |key| document.loose_value(key).map(|(_, it)| it).filter(|it| !it.is_empty());
        let mut workflow = Self {
            name: name.to_owned(),
            title: loose("name").unwrap_or(name.to_owned()),
            description: loose("description").or(loose("tooltip")).unwrap_or_default(),
            icon: loose("icon"),
            role: ROLES[0].to_owned(),
            needs_task: true,
            needs_model: true,
            is_from_top: false,
            options: Vec::new(),
            steps: Vec::new(),
            plain: None,
            sections: BTreeMap::new(),
            templates: Templates::new(),
        };
        match (document.loose_value("steps"), document.loose_value("step"), document.body()) {
            (Some(_), ..) => workflow.read_steps(&document)?,
            (_, Some((line, _)), _) => return Err(Problem::at(line, "write `steps`, not `step`")),
            (.., body) if body.is_empty() => {
                return Err(Problem::at(1, "it has neither steps nor a prompt"));
            }
            (.., body) => {
                workflow.needs_task = body.contains(ARGUMENTS);
                (workflow.steps, workflow.plain) = (vec![Step::for_plain_prompt()], Some(body));
            }
        }
        Ok(workflow)
    }

    /// Each before those inside it.
    pub fn all_steps(&self) -> Vec<&Step> {
        self.steps.iter().flat_map(Step::with_inner).collect()
    }

    /// For each step that runs checks, their names. None stands for all.
    pub fn checks_named(&self) -> Vec<&Vec<String>> {
        self.all_steps().into_iter().filter_map(Step::checks_named).collect()
    }

    pub fn has_agents(&self) -> bool {
        self.all_steps().iter().any(|step| match &step.body {
            Body::Agent(_) => true,
            Body::Call { tool, .. } => tool.starts_with("agent_"),
            _ => false,
        })
    }

    /// Whether a step that always works in a worktree runs checks there.
    pub fn checks_in_worktree(&self) -> bool {
        let is_apart = |step: &&Step| step.worktree.as_deref() == Some("true");
        let mut apart = self.all_steps().into_iter().filter(is_apart);
        apart.any(|it| it.with_inner().into_iter().any(|it| it.checks_named().is_some()))
    }

    fn read_steps(&mut self, document: &Document) -> Result<(), Problem> {
        static INCLUDE: LazyLock<Regex> = LazyLock::new(|| {
            Regex::new(r#"\{%[-+]?\s*include\s+["'](\w+)["']"#).expect("the pattern is valid")
        });
        let front = yaml::parse(&document.front)?;
        let mut fields = front.fields("the front matter")?;
        for key in IGNORED_KEYS.into_iter().chain(["icon"]) {
            fields.take(key);
        }
        fields.text("name")?.into_iter().for_each(|it| self.title = it);
        fields
            .text("description")?
            .into_iter()
            .for_each(|it| self.description = it.trim().to_owned());
        if let Some(node) = fields.take("role") {
            self.role = node.text("role")?.to_lowercase();
            if !ROLES.contains(&self.role.as_str()) {
                return Err(
                    node.problem(format!("there is no role {}", yaml::unknown(&self.role, &ROLES)))
                );
            }
        }
        self.needs_task = fields.flag("needs_task")?.unwrap_or(true);
        self.needs_model = fields.flag("needs_model")?.unwrap_or(true);
        self.is_from_top = fields.flag("from_top")?.unwrap_or(false);
        self.options =
            fields.take("options").map(WorkflowOption::read_all).transpose()?.unwrap_or_default();
        let empty =
            Problem::at(document.loose_value("steps").map_or(1, |it| it.0), "`steps` is empty");
        let steps = fields.take("steps").ok_or(empty)?;
        fields.finish("the front matter")?;

        let (mut names, body) = (step_ids(steps), document.body());
        names.extend(
            INCLUDE.captures_iter(&body).map(|it| it[1].to_owned()).chain([RESULT.to_owned()]),
        );
        self.sections = document.sections(&names)?;
        for (name, section) in self.sections.iter_mut().filter(|(name, _)| !name.is_empty()) {
            section.text = section.text.replace(ARGUMENTS, "{{ task }}");
            self.templates.add(name, section)?;
        }
        for section in self.sections.values() {
            if let Some(missing) =
                INCLUDE.captures_iter(&section.text).find(|it| !self.sections.contains_key(&it[1]))
            {
                return Err(Problem::at(
                    section.line,
                    format!("there is no section `## {}` to include", &missing[1]),
                ));
            }
        }
        self.steps = Reader::new(self).read_all(steps)?;
        self.needs_model &= self.all_steps().iter().any(|step| step.may_use_model());
        Ok(())
    }
}
