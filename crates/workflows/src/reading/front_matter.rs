//! Parses a workflow's file: its settings and its sections, and then its steps.

use std::{collections::BTreeMap, sync::LazyLock};

use regex::Regex;

use super::{Reader, step_ids};
use crate::{
    MAX_FILE_BYTES, Problem, Step, Workflow, WorkflowOption,
    document::{ARGUMENTS, Document, RESULT},
    step::ROLES,
    templates::Templates,
    yaml,
};

/// Keys that only RepoPrompt's windows use.
const IGNORED_KEYS: [&str; 3] = ["id", "accent_color", "tooltip"];

impl Workflow {
    pub fn parse(name: &str, text: &str) -> Result<Self, Problem> {
        if text.len() > MAX_FILE_BYTES || text.contains('\0') {
            let most = MAX_FILE_BYTES >> 20;
            return Err(Problem::at(1, format!("a workflow is text of at most {most} MiB")));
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
            requires_model: true,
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
                workflow.steps = vec![Step::for_plain_prompt()];
                workflow.plain = Some(body);
            }
        }
        Ok(workflow)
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
        if let Some(title) = fields.text("name")? {
            self.title = title;
        }
        if let Some(description) = fields.text("description")? {
            self.description = description.trim().to_owned();
        }
        if let Some(node) = fields.take("role") {
            self.role = node.text("role")?.to_lowercase();
            if !ROLES.contains(&self.role.as_str()) {
                return Err(
                    node.problem(format!("there is no role {}", yaml::unknown(&self.role, &ROLES)))
                );
            }
        }
        self.needs_task = fields.flag("needs_task")?.unwrap_or(true);
        self.requires_model = fields.flag("needs_model")?.unwrap_or(true);
        self.is_from_top = fields.flag("from_top")?.unwrap_or(false);
        self.options =
            fields.take("options").map(WorkflowOption::read_all).transpose()?.unwrap_or_default();
        let empty =
            Problem::at(document.loose_value("steps").map_or(1, |it| it.0), "`steps` is empty");
        let steps = fields.take("steps").ok_or(empty)?;
        fields.finish("the front matter")?;

        let mut names = step_ids(steps);
        names.extend(
            INCLUDE
                .captures_iter(&document.body())
                .map(|it| it[1].to_owned())
                .chain([RESULT.to_owned()]),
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
                let why = format!("there is no section `## {}` to include", &missing[1]);
                return Err(Problem::at(section.line, why));
            }
        }
        self.steps = Reader::new(self).read_all(steps)?;

        Ok(())
    }
}
