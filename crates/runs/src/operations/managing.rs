//! Listing, checking, adding and disabling workflows, and rendering them as skills.

use std::path::PathBuf;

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
use serde::{Deserialize, Serialize};

use crate::catalogue::{Catalogue, Entry, FOLDER, Origin, load_catalogue, user_workflows_folder};

/// Lists the workflows, with what is wrong with any.
pub struct ListWorkflows;

#[derive(Serialize)]
pub struct Workflows {
    pub workflows: Vec<WorkflowInfo>,
    /// The names of those that a review can have.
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
    /// With the file and the line.
    pub error: Option<String>,
    #[serde(skip)]
    pub text: String,
}

/// Gives a workflow's file, and what is wrong with it.
/// By its name, or any file by its path.
pub struct ShowWorkflow(pub String);

/// Adds a workflow's file: a new one, a clone or an import.
#[derive(Deserialize)]
pub struct AddWorkflow {
    /// Otherwise that of the source.
    pub name: Option<String>,
    pub source: WorkflowSource,
    pub in_project: bool,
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

/// Gives a workflow as instructions for an outside agent.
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
        let faults = panel.all.iter().filter_map(|it| it.1.as_ref().err().cloned());
        Ok(Workflows {
            workflows,
            reviewers: panel.all.iter().map(|it| it.0.clone()).collect(),
            warnings: catalogue
                .passed_over
                .into_iter()
                .map(|it| it.1)
                .chain(faults)
                .chain(panel.passed_over.clone())
                .collect(),
        })
    }
}

impl Operation for ShowWorkflow {
    const NAME: &'static str = "workflows show";
    const AUTHORITY: Authority = Authority::Read;
    type Reply = WorkflowInfo;

    fn run(self, cx: &CallContext) -> Result<WorkflowInfo> {
        let (catalogue, path) =
            (load_catalogue(cx, &config_here(cx)?)?, cx.start()?.first_folder().join(&self.0));
        Ok(match cx.is_user() && self.0.contains(['.', '/', '\\']) {
            true => WorkflowInfo::of(&Entry::of_file(cx, &path, Origin::User), &catalogue),
            false => WorkflowInfo::of(catalogue.find(&self.0)?, &catalogue),
        })
    }
}

impl Operation for AddWorkflow {
    const NAME: &'static str = "workflows new";
    const AUTHORITY: Authority = Authority::User;
    type Reply = WorkflowInfo;

    fn run(self, cx: &CallContext) -> Result<WorkflowInfo> {
        let (config, roots) = (config_here(cx)?, cx.start()?);
        let catalogue = load_catalogue(cx, &config)?;
        let (own_name, text) = match self.source {
            WorkflowSource::Starter => (String::new(), STARTER.to_owned()),
            WorkflowSource::Clone(name) => catalogue
                .find(&name)
                .and_then(trusted)
                .map(|it| (it.name.clone(), it.text.clone()))?,
            WorkflowSource::File(path) => {
                let entry = Entry::of_file(cx, &roots.first_folder().join(&path), Origin::User);
                entry.workflow()?;
                // A skill is named by its folder.
                let folder = entry
                    .path
                    .as_ref()
                    .and_then(|it| it.parent())
                    .filter(|_| entry.name == "skill");
                (folder.map_or(entry.name.clone(), name_of), entry.text)
            }
        };
        let name = self.name.map_or(own_name, |it| command_name(it.trim_end_matches(".md")));
        if matches!(name.as_str(), "" | "readme" | "help") {
            return Err(Error::bad_call(
                "a workflow's name needs a letter or a digit, and cannot be readme or help",
            ));
        }
        let (folder, origin) = match self.in_project {
            true => (project_path(cx, &roots, FOLDER)?, Origin::Project),
            false => (user_workflows_folder(cx).ok_or(Error::NoDataFolder)?, Origin::User),
        };
        let path = folder.join(format!("{name}.md"));
        let twin = catalogue
            .entries
            .iter()
            .find(|it| it.name == name && it.origin == origin)
            .and_then(|it| it.path.clone());
        if let Some(taken) = twin.or(path.exists().then(|| path.clone())) {
            return Err(Error::Refused(format!(
                "{} exists already; choose another name",
                taken.display()
            )));
        }
        let (real, after) = (real_path(&path), Content::File { bytes: text.into(), mode: None });
        apply_steps(&[Step::Replace { path: real, before: Content::Absent, after }])?;
        if self.in_project {
            cx.run(SetTrust { files: &[project_file(cx, path.clone())?], is_trusted: true })?;
        }
        Ok(WorkflowInfo::of(&Entry::of_file(cx, &path, origin), &load_catalogue(cx, &config)?))
    }
}

impl Operation for EnableWorkflow {
    const NAME: &'static str = "workflows enable";
    const AUTHORITY: Authority = Authority::User;
    type Reply = WorkflowInfo;

    fn run(self, cx: &CallContext) -> Result<WorkflowInfo> {
        let (own, name) = (config_with(cx, None)?, cx.run(ShowWorkflow(self.name))?.name);
        let others =
            own.file.workflows.disabled.iter().filter(|it| !it.eq_ignore_ascii_case(&name));
        let mut changes = Changes::default();
        changes.set(
            &["workflows", "disabled"],
            others.chain((!self.is_enabled).then_some(&name)).collect::<toml_edit::Value>(),
        );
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
        catalogue.with_nested(entry)?.into_iter().try_for_each(|it| trusted(it).map(drop))?;
        let by_hand = |name: &str| {
            let tool = cx.connection.engine.operations.find_for_step(name)?;
            (tool.audience == Audience::Steps).then_some(tool.description)
        };
        Ok(entry.workflow()?.skill(&catalogue.library(entry)?, self.frontend, &self.task, &by_hand))
    }
}

impl WorkflowInfo {
    /// It can be run, as far as its file goes.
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
            text: entry.text.clone(),
        }
    }
}

/// A copy or a skill would be followed without any question of trust.
pub(super) fn trusted(entry: &Entry) -> Result<&Entry> {
    let refusal = || {
        Error::Refused(format!(
            "{} came with the project; accept it first, with `cairn trust`",
            entry.name
        ))
    };
    entry.is_trusted.then_some(entry).ok_or_else(refusal)
}
