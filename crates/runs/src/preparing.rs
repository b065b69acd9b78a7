//! Turns an assignment into the record with which a run starts.

use std::path::Path;

use cairn_host::{
    hooks::Assignment, operations::sessions::mentions::with_images,
    sessions::messages::checked_text,
};
use cairn_operation::{
    CallContext, Error, Result,
    config::{Config, checks_of, file},
    contexts::load_selection,
};
use cairn_repo::{Access, Roots, real_path, redact};
use cairn_sessions::{Input, Role};
use cairn_workflows::{FileOption, Inputs, OptionKind, Workflow, to_json};
use serde_json::{Map, Value};

use crate::{
    catalogue::{load_catalogue, sources},
    record::RunRecord,
    tool_names::uses_models,
    validation::check_steps,
};

pub(crate) struct PreparedRun {
    pub(crate) name: String,
    pub(crate) role: Role,
    pub(crate) needs_model: bool,
    pub(crate) is_from_top: bool,
    pub(crate) record: RunRecord,
    /// Why the run cannot start, though its steps can be shown.
    pub(crate) obstacle: Option<Error>,
}

pub(crate) fn prepare_run(
    cx: &CallContext,
    config: &Config,
    assignment: Assignment,
    has_model: bool,
) -> Result<PreparedRun> {
    let catalogue = load_catalogue(cx, config)?;
    let entry = catalogue.find(&assignment.workflow)?;
    let workflow = entry.workflow()?;
    let name = entry.name.clone();
    let all = catalogue.with_nested(entry)?;
    if !entry.is_enabled {
        return Err(Error::Refused(format!(
            "{name} is disabled; `cairn workflows enable {name}` enables it"
        )));
    }
    let obstacle = all.iter().find_map(|it| check_steps(it, config).err());
    let (task, options) = task_and_options(cx, workflow, &assignment)?;
    let mut files = workflow.options.iter().filter(|it| it.kind == OptionKind::File);
    let has_file = files.any(|it| options.contains_key(&it.name));
    if task.is_empty() && workflow.needs_task && !has_file {
        return Err(Error::bad_call(format!("{name} needs a task")));
    }
    let selection = if assignment.takes_selection { selected_paths(cx)? } else { Vec::new() };
    let wants_interview =
        assignment.interviews.unwrap_or(config.file.workflows.interview) && !task.is_empty();
    let mut warnings: Vec<String> =
        catalogue.passed_over.iter().filter(|it| it.0 == name).map(|it| it.1.clone()).collect();
    warnings.extend(config.warnings().map(|it| it.message));
    if wants_interview && !has_model {
        warnings.push("there is no interview, since no model is set up".to_owned());
    }
    let inputs = Inputs {
        task: if task.is_empty() {
            task
        } else {
            with_images(cx, &checked_text(config, &task)?, cx.roots()?.first_folder())?
        },
        options,
        date: jiff::ZonedDateTime::now().date().to_string(),
        has_model,
        models: config.chosen_names().into_iter().map(str::to_owned).collect(),
        selection,
        interviews: wants_interview && has_model,
        attended: assignment.is_attended && cx.is_user(),
    };
    let typed = assignment.options.values().filter_map(Value::as_str);
    Ok(PreparedRun {
        role: Role::named(&workflow.role).unwrap_or_default(),
        needs_model: workflow
            .needs_model(&|tool| uses_models(cx.connection.engine.operations, tool)),
        is_from_top: workflow.is_from_top,
        obstacle,
        record: RunRecord {
            sources: sources(&all),
            inputs,
            checks: checks_of(cx, config)?,
            has_project_config: config.project.as_ref().is_some_and(|it| it.trusted),
            is_users: cx.is_user(),
            typed: typed.map(|it| it.trim().to_owned()).collect(),
            warnings,
            item: None,
        },
        name,
    })
}

/// A task that is the path of a document stands for the workflow's file.
fn task_and_options(
    cx: &CallContext,
    workflow: &Workflow,
    assignment: &Assignment,
) -> Result<(String, Map<String, Value>)> {
    let mut options =
        workflow.accept_options(assignment.options.clone()).map_err(Error::BadCall)?;
    let roots = cx.roots()?;
    // An agent's paths start at the root, wherever the user is.
    let is_below = cx.is_user() && !roots.current_folder().as_str().is_empty();
    let from_root = |typed: &str| match roots.typed_in_current_folder(typed.as_ref()).to_str() {
        Some(path) if is_below => path.to_owned(),
        _ => typed.to_owned(),
    };
    let mut task = assignment.task.trim().to_owned();
    if is_below && !task.is_empty() && roots.native(roots.current_folder()).join(&task).exists() {
        task = Path::new(".").join(from_root(&task)).display().to_string();
    }
    for option in workflow.options.iter().filter(|it| it.kind == OptionKind::File) {
        let is_document = [".md", ".txt"].iter().any(|it| task.to_lowercase().ends_with(it))
            && (!task.contains(char::is_whitespace) || roots.first_folder().join(&task).is_file());
        let path = match options.get(&option.name) {
            Some(given) => given.as_str().map_or(given.to_string(), from_root),
            None if is_document => std::mem::take(&mut task),
            None => continue,
        };
        let text = read_document(cx, Path::new(&path))?;
        options.insert(option.name.clone(), to_json(FileOption { text, path }));
    }
    Ok((task, options))
}

/// Only the user may name a document outside the project.
fn read_document(cx: &CallContext, path: &Path) -> Result<String> {
    let roots = cx.roots()?;
    let native = roots.first_folder().join(path);
    if !cx.is_user() {
        roots.read(&roots.resolve(path)?, Access::Named)?;
    }
    match file::read(&native)?.map(|it| it.replace("\r\n", "\n")) {
        Some(text) if !text.trim().is_empty() => Ok(redact(text.trim()).0.into_owned()),
        Some(_) => Err(Error::Refused(format!("{} is empty", path.display()))),
        None => Err(Error::Refused(format!("there is no file {}", path.display()))),
    }
}

fn selected_paths(cx: &CallContext) -> Result<Vec<String>> {
    let paths: Vec<String> = load_selection(cx)?.files.keys().map(ToString::to_string).collect();
    if paths.is_empty() {
        Err(Error::Refused("nothing is selected; `cairn select add PATH` selects a file".into()))
    } else {
        Ok(paths)
    }
}

impl PreparedRun {
    /// Moves the run from `folder` up to `top`. A task that is a path keeps its meaning.
    pub(crate) fn move_up(&mut self, folder: &Path, top: &Roots) {
        let depth = folder.ancestors().position(|it| it == top.first_folder()).unwrap_or(0);
        let height = &mut self.record.checks.project_height;
        *height = height.saturating_sub(depth);
        let task = &mut self.record.inputs.task;
        let named = real_path(&folder.join(&*task));
        if depth > 0
            && !task.is_empty()
            && named.exists()
            && let Some(path) = top.relative(&named)
        {
            *task = format!("./{path}");
        }
    }

    /// The name of the run's session.
    pub(crate) fn title(&self) -> String {
        let inputs = &self.record.inputs;
        let subject =
            if inputs.task.is_empty() { inputs.file() } else { Some(inputs.task.as_str()) };
        subject.map_or(self.name.clone(), |it| format!("{}: {it}", self.name))
    }

    pub(crate) fn into_input(self) -> Result<Input> {
        let opening = format!("Workflow {}", self.title());
        if let Some(obstacle) = self.obstacle {
            return Err(obstacle);
        }
        let record = serde_json::to_string(&self.record)?;
        Ok(Input::Workflow { name: self.name, opening, record })
    }
}
