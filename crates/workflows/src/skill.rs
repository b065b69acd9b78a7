//! A workflow as instructions for an outside agent, which follows them by itself.

use std::sync::LazyLock;

use regex::{Captures, Regex};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{
    Body, Checking, Command, Library, Step, Workflow, WorkflowOption,
    document::{ARGUMENTS, RESULT},
    step::{OWN_SESSION, Repetition, Requirement},
};

/// How the agent reaches Cairn's tools.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Frontend {
    Mcp,
    Cli,
}

struct Writer<'a> {
    library: &'a Library,
    frontend: Frontend,
    by_hand: &'a dyn Fn(&str) -> Option<&'static str>,
    text: String,
}

impl Workflow {
    /// `by_hand` describes an operation that only the engine has, for the agent to do itself.
    pub fn skill(
        &self,
        library: &Library,
        frontend: Frontend,
        task: &str,
        by_hand: &dyn Fn(&str) -> Option<&'static str>,
    ) -> String {
        match &self.plain {
            Some(text) if text.contains(ARGUMENTS) => return text.replace(ARGUMENTS, task) + "\n",
            Some(text) => return format!("{text}\n\n{task}\n"),
            None => {}
        }
        let tools = match frontend {
            Frontend::Mcp => include_str!("../prompts/skill_mcp.md"),
            Frontend::Cli => include_str!("../prompts/skill_cli.md"),
        };
        let rules = include_str!("../prompts/skill.md").replace("{name}", &self.name);
        let text = format!(
            "# {}\n\n{}\n\nThe task: {task}\n\n{rules}\n{tools}",
            self.title, self.description
        );
        let mut writer = Writer { library, frontend, by_hand, text };
        for option in &self.options {
            let WorkflowOption { name, description, default, .. } = option;
            let default =
                default.as_ref().map(|it| format!(" (otherwise {it})")).unwrap_or_default();
            writer.text +=
                &format!("\n- ‹options.{name}›, if the task gives it: {description}{default}");
        }
        writer.steps(self, &self.steps, "");
        let steps = self.all_steps();
        let is_shared = |name: &&String| !name.is_empty() && steps.iter().all(|it| it.id != **name);
        for name in self.sections.keys().filter(is_shared) {
            let heading = if name == RESULT {
                "End by telling the user".to_owned()
            } else {
                format!("The text called {name}")
            };
            writer.text += &format!("\n\n## {heading}\n\n{}", quoted(&self.sections[name].text));
        }
        writer.text + "\n"
    }
}

impl Writer<'_> {
    fn steps(&mut self, workflow: &Workflow, steps: &[Step], outer: &str) {
        for (number, step) in (1..).zip(steps) {
            let title = step.title.as_ref().map(|it| format!(": {it}")).unwrap_or_default();
            self.say(format!("## {outer}{number}. {}{title}", step.id));
            if let Some(condition) = &step.condition {
                self.say(format!("Only if ‹{condition}›."));
            }
            let modifiers = step.modifiers();
            if !modifiers.is_empty() {
                self.say(format!("How: {}.", modifiers.join("; ")));
            }
            if step.worktree.is_some() {
                self.say(include_str!("../prompts/skill_worktree.md").to_owned());
            }
            match &step.repetition {
                Some(Repetition::Items { list, .. }) => self.say(format!("The items are ‹{list}›. One starts only once all in its `depends_on` have passed.")),
                Some(Repetition::Rounds { until: Some(until), .. }) => self.say(format!("Stop as soon as ‹{until}›.")),
                _ => {}
            }
            if let Some(file) = &step.file {
                self.say(format!("Its ‹file› is {}.", readable(file)));
            }
            self.body(workflow, step, &format!("{outer}{number}."));
            for Requirement { condition, otherwise } in &step.requirements {
                let end = otherwise.as_ref().map_or(".".into(), |it| format!(": {}", readable(it)));
                self.say(format!("`{}` fails unless ‹{condition}›{end}", step.id));
            }
        }
    }

    fn body(&mut self, workflow: &Workflow, step: &Step, number: &str) {
        let section = workflow.sections.get(&step.id).map_or("", |it| it.text.as_str());
        let words = match &step.body {
            Body::Call { tool, arguments } => self.call(tool, arguments),
            Body::Agent(agent) => {
                let prompt =
                    workflow.plain.as_deref().or(agent.prompt.as_deref()).unwrap_or(section);
                let prompt = prompt.replace(ARGUMENTS, "{{ task }}")
                    + &agent
                        .instructions(&agent.bounds)
                        .replace("End your reply with one JSON object of", "Note the result in");
                match agent.role.as_str() {
                    OWN_SESSION => readable(&prompt),
                    role => format!(
                        "Brief a fresh sub-agent in the role {}:\n\n{}",
                        readable(role),
                        quoted(&prompt)
                    ),
                }
            }
            Body::Ask { question, choices } => {
                let ask =
                    format!("Ask the user, and wait for the ‹answer›: {}", readable(question));
                if choices.is_empty() {
                    ask
                } else {
                    format!("{ask} ({})", readable(&choices.join("; ")))
                }
            }
            Body::Check(Checking { is_strict: true, .. }) => {
                "Run the project's checks. This fails on any failure.".to_owned()
            }
            Body::Check(Checking { is_baseline: true, .. }) => {
                "Run the project's checks, and note which fail already.".to_owned()
            }
            Body::Check(Checking { names, .. }) if names.is_empty() => {
                "Run the project's checks. This fails on any failure that was not there before."
                    .to_owned()
            }
            Body::Check(Checking { names, .. }) => format!(
                "Run the project's check {}. This fails on any failure that was not there before.",
                names.join(", ")
            ),
            Body::Run(command) => {
                let Command { script, is_computed, variables, .. } = command;
                let script = if *is_computed { readable(script) } else { script.clone() };
                let script = script.replace('\n', "\n    ");
                let mut text = format!("Run this, and keep its ‹output›:\n\n    {script}");
                if !variables.is_empty() {
                    text +=
                        &format!("\n\nIts environment has:{}", fields(&variables.clone().into()));
                }
                text
            }
            Body::Workflow { name, arguments } => {
                let arguments = fields(arguments);
                self.say(format!("Follow the workflow {name}, whose steps are below.{arguments}"));
                if let Some(inner) = self.library.get(name) {
                    self.steps(inner, &inner.steps, number);
                }
                return;
            }
            Body::Steps(steps) => return self.steps(workflow, steps, number),
            Body::Write { appends } => format!(
                "{} that file:\n\n{}",
                if *appends { "Add this to" } else { "Write this to" },
                quoted(section)
            ),
            Body::Value(Value::Null) => return,
            Body::Value(value) => format!("Work out:{}", fields(value)),
        };
        self.say(words);
    }

    fn call(&self, tool: &str, arguments: &Value) -> String {
        // Outside a session, the Oracle's tool has another name.
        let tool = if tool == "ask_oracle" { "oracle_send" } else { tool };
        let words = match ((self.by_hand)(tool), self.frontend) {
            (Some(what), _) => format!("Do by your own means what the engine would: {what}"),
            (None, Frontend::Mcp) => format!("Call the tool `{tool}`."),
            (None, Frontend::Cli) => {
                format!("Run `cairn call {tool} -`, with these arguments as JSON on its stdin.")
            }
        };
        words + &fields(arguments)
    }

    fn say(&mut self, paragraph: String) {
        self.text.truncate(self.text.trim_end().len());
        self.text += "\n\n";
        self.text += &paragraph;
    }
}

fn fields(value: &Value) -> String {
    let shown = |value: &Value| {
        readable(&value.as_str().map_or_else(|| value.to_string(), str::to_owned))
            .trim()
            .replace('\n', "\n  ")
    };
    match value {
        Value::Object(all) => {
            all.iter().map(|(name, it)| format!("\n- {name}: {}", shown(it))).collect()
        }
        other => format!("\n- value: {}", shown(other)),
    }
}

fn quoted(template: &str) -> String {
    let quote = |line| format!("> {line}").trim_end().to_owned();
    readable(template).lines().map(quote).collect::<Vec<_>>().join("\n")
}

/// Rewrites a template without braces, which some clients would fill in themselves.
fn readable(template: &str) -> String {
    static TAG: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"(?s)\{\{[-+]?(.*?)[-+]?\}\}|\{%[-+]?(.*?)[-+]?%\}")
            .expect("the pattern is valid")
    });
    let replace = |tag: &Captures| match (tag.get(1), tag.get(2)) {
        (Some(value), _) => format!("‹{}›", value.as_str().trim()),
        (_, block) => format!("[{}]", block.map_or("", |it| it.as_str().trim())),
    };
    TAG.replace_all(template, replace).into_owned()
}
