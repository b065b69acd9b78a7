//! Listing, checking, adding and disabling workflows, and rendering them as skills.

use std::{path::PathBuf, sync::LazyLock};

use cairn_operation::{
    Audience, Authority, CallContext, Error, Operation, Result,
    config::{
        config_here, config_with,
        documents::{command_name, name_of},
        project::{project_file, project_path},
        trust::SetTrust,
        writing::Changes,
    },
    knowledge::reviewers::load_reviewers,
};
use cairn_repo::{Content, Step, apply_steps, real_path};
use cairn_workflows::{Frontend, STARTER, WorkflowOption};
use regex::{Captures, Regex};
use serde::{Deserialize, Serialize};

use crate::catalogue::{Catalogue, Entry, FOLDER, Origin, load_catalogue, user_workflows_folder};

/// Lists the workflows, with what is wrong with any.
pub struct ListWorkflows;

#[derive(Serialize)]
pub struct Workflows {
    pub workflows: Vec<WorkflowInfo>,
    /// The names of the reviewers that a review can have.
    pub reviewers: Vec<String>,
    pub warnings: Vec<String>,
}

#[derive(Serialize)]
pub struct WorkflowInfo {
    pub name: String,
    pub title: String,
    pub description: String,
    pub icon: Option<String>,
    pub origin: Origin,
    pub path: Option<PathBuf>,
    pub enabled: bool,
    pub trusted: bool,
    pub needs_task: bool,
    pub options: Vec<WorkflowOption>,
    /// What is wrong with the workflow, with the file and the line.
    pub error: Option<String>,
    /// Where the workflow of the same name comes from, whose place this one takes.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub replaces: Option<Origin>,
    #[serde(skip)]
    pub text: String,
}

/// Shows a workflow's file, and what is wrong with it.
/// The argument is a workflow's name, or the path of any file.
pub struct ShowWorkflow(pub String);

/// Adds a workflow's file: a new one, a clone or an import.
#[derive(Deserialize)]
pub struct AddWorkflow {
    /// By default, the source's name.
    pub name: Option<String>,
    pub source: WorkflowSource,
    pub in_project: bool,
    /// The new workflow may take the place of another that has its name.
    #[serde(default)]
    pub is_confirmed: bool,
}

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum WorkflowSource {
    Starter,
    Clone(String),
    File(PathBuf),
}

/// Enables or disables a workflow, in the user's config.
#[derive(Deserialize)]
pub struct EnableWorkflow {
    pub name: String,
    pub is_enabled: bool,
}

/// Renders a workflow as instructions for an outside agent.
pub struct RenderSkill {
    pub name: String,
    pub frontend: Frontend,
    pub task: String,
}

impl Operation for ListWorkflows {
    const NAME: &'static str = "workflows list";
    const AUTHORITY: Authority = Authority::Read;
    type Reply = Workflows;

    fn run(self, cx: &CallContext) -> Result<Workflows> {
        let catalogue = load_catalogue(cx, &config_here(cx)?)?;
        let workflows =
            catalogue.entries.iter().map(|it| WorkflowInfo::of(it, &catalogue)).collect();
        let panel = load_reviewers(cx)?;
        let mut warnings: Vec<String> =
            catalogue.passed_over.into_iter().map(|(_, why)| why).collect();
        let mut reviewers = Vec::new();
        for (name, parsed) in panel.all {
            reviewers.push(name);
            warnings.extend(parsed.err());
        }
        warnings.extend(panel.passed_over);
        Ok(Workflows { workflows, reviewers, warnings })
    }
}

impl Operation for ShowWorkflow {
    const NAME: &'static str = "workflows show";
    const AUTHORITY: Authority = Authority::Read;
    type Reply = WorkflowInfo;

    fn run(self, cx: &CallContext) -> Result<WorkflowInfo> {
        let catalogue = load_catalogue(cx, &config_here(cx)?)?;
        let start = cx.start()?;
        let path = start.native(start.current_folder()).join(&self.0);
        if cx.is_user() && self.0.contains(['.', '/', '\\']) {
            return Ok(WorkflowInfo::of(&Entry::of_file(cx, &path, Origin::User), &catalogue));
        }
        Ok(WorkflowInfo::of(catalogue.find(&self.0)?, &catalogue))
    }
}

impl Operation for AddWorkflow {
    const NAME: &'static str = "workflows new";
    const AUTHORITY: Authority = Authority::User;
    type Reply = WorkflowInfo;

    fn run(self, cx: &CallContext) -> Result<WorkflowInfo> {
        let config = config_here(cx)?;
        let roots = cx.start()?;
        let catalogue = load_catalogue(cx, &config)?;
        let is_clone = matches!(self.source, WorkflowSource::Clone(_));
        let (own_name, mut text) = match self.source {
            WorkflowSource::Starter => (String::new(), STARTER.to_owned()),
            WorkflowSource::Clone(name) => {
                let entry = trusted(catalogue.find(&name)?)?;
                (entry.name.clone(), entry.text.clone())
            }
            WorkflowSource::File(path) => {
                let entry = Entry::of_file(cx, &roots.first_folder().join(&path), Origin::User);
                entry.workflow()?;
                // A skill is named by its folder.
                match entry.path.as_ref().and_then(|it| it.parent()) {
                    Some(folder) if entry.name == "skill" => (name_of(folder), entry.text),
                    _ => (entry.name, entry.text),
                }
            }
        };
        let name =
            self.name.map_or(own_name.clone(), |it| command_name(it.trim_end_matches(".md")));
        if is_clone && name != own_name {
            text = with_title(&text, &name);
        }
        if matches!(name.as_str(), "" | "readme" | "help") {
            return Err(Error::bad_call(
                "a workflow's name needs a letter or a digit, and cannot be readme or help",
            ));
        }
        let (folder, origin) = if self.in_project {
            (project_path(cx, &roots, FOLDER)?, Origin::Project)
        } else {
            (user_workflows_folder(cx).ok_or(Error::NoDataFolder)?, Origin::User)
        };
        let path = folder.join(format!("{name}.md"));
        let existing = catalogue.entries.iter().find(|it| it.name == name && it.origin == origin);
        let existing = existing.and_then(|it| it.path.clone());
        if let Some(taken) = existing.or(path.exists().then(|| path.clone())) {
            let taken = taken.display();
            return Err(Error::Refused(format!("{taken} exists already; choose another name")));
        }
        let rival = catalogue.entries.iter().find(|it| it.name == name).map(|it| it.origin);
        let replaces = rival.filter(|it| *it < origin);
        if let Some(other) = replaces.filter(|_| !self.is_confirmed) {
            return Err(Error::NeedsUser(format!(
                "it would take the place of {} workflow {name}, until you delete it",
                other.owner()
            )));
        }
        let after = Content::File { bytes: text.into(), mode: None };
        apply_steps(&[Step::Replace { path: real_path(&path), before: Content::Absent, after }])?;
        if self.in_project {
            cx.run(SetTrust { files: &[project_file(cx, path.clone())?], is_trusted: true })?;
        }
        let info =
            WorkflowInfo::of(&Entry::of_file(cx, &path, origin), &load_catalogue(cx, &config)?);
        Ok(WorkflowInfo { replaces, ..info })
    }
}

impl Operation for EnableWorkflow {
    const NAME: &'static str = "workflows enable";
    const AUTHORITY: Authority = Authority::User;
    type Reply = WorkflowInfo;

    fn run(self, cx: &CallContext) -> Result<WorkflowInfo> {
        let own = config_with(cx, None)?;
        let name = cx.run(ShowWorkflow(self.name))?.name;
        let others =
            own.file.workflows.disabled.iter().filter(|it| !it.eq_ignore_ascii_case(&name));
        let disabled: toml_edit::Value =
            others.chain((!self.is_enabled).then_some(&name)).collect();
        let mut changes = Changes::default();
        changes.set(&["workflows", "disabled"], disabled);
        changes.write(own.environment.config_file.as_deref().ok_or(Error::NoDataFolder)?)?;
        match cx.run(ShowWorkflow(name))? {
            info if info.enabled == self.is_enabled => Ok(info),
            _ => Err(Error::Refused("your config is changed, but this project's own `workflows.disabled` is laid over it".into())),
        }
    }
}

impl Operation for RenderSkill {
    const NAME: &'static str = "workflows show --skill";
    const AUTHORITY: Authority = Authority::Read;
    type Reply = String;

    fn run(self, cx: &CallContext) -> Result<String> {
        let catalogue = load_catalogue(cx, &config_here(cx)?)?;
        let entry = catalogue.find(&self.name)?;
        for nested in catalogue.with_nested(entry)? {
            trusted(nested)?;
        }
        let by_hand = |name: &str| {
            let tool = cx.connection.engine.operations.find_for_step(name)?;
            (tool.audience == Audience::Steps).then_some(tool.description)
        };
        Ok(entry.workflow()?.skill(&catalogue.library(entry)?, self.frontend, &self.task, &by_hand))
    }
}

impl WorkflowInfo {
    /// The workflow is enabled, and its file has no mistake.
    pub fn is_usable(&self) -> bool {
        self.enabled && self.error.is_none()
    }

    pub(super) fn of(entry: &Entry, catalogue: &Catalogue) -> Self {
        let workflow = entry.workflow().ok();
        Self {
            name: entry.name.clone(),
            title: workflow.map_or(entry.name.clone(), |it| it.title.clone()),
            description: workflow
                .map(|it| it.description.split_whitespace().collect::<Vec<_>>().join(" "))
                .unwrap_or_default(),
            icon: workflow.and_then(|it| it.icon.clone()),
            origin: entry.origin,
            path: entry.path.clone(),
            enabled: entry.is_enabled,
            trusted: entry.is_trusted,
            needs_task: workflow.is_some_and(|it| it.needs_task),
            options: workflow.map(|it| it.options.clone()).unwrap_or_default(),
            error: catalogue.with_nested(entry).err().map(|it| it.to_string()),
            replaces: entry.replaces,
            text: entry.text.clone(),
        }
    }
}

/// Titles a clone after its own name, so that lists tell it from its original.
fn with_title(text: &str, name: &str) -> String {
    static TITLE: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"\A(\x{feff}?---\r?\n(?:[^-\n].*\n|\r?\n)*?name:)[^\r\n]*")
            .expect("the pattern is valid")
    });
    let mut letters = name.chars().map(|it| if it == '-' { ' ' } else { it });
    let title: String =
        letters.next().into_iter().flat_map(char::to_uppercase).chain(letters).collect();
    TITLE.replace(text, |found: &Captures| format!("{} {title:?}", &found[1])).into_owned()
}

/// Refuses an untrusted workflow, since a copy of it or a skill would be followed without question.
pub(super) fn trusted(entry: &Entry) -> Result<&Entry> {
    if entry.is_trusted {
        return Ok(entry);
    }
    let name = &entry.name;
    Err(Error::Refused(format!(
        "{name} came with the project; accept it first, with `cairn trust`"
    )))
}
