//! The available workflows: the built-in ones, the user's and the project's.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
    sync::OnceLock,
};

use cairn_operation::{
    CallContext, Error, Registry, Result,
    arguments::{plain, suggestion},
    config::{
        Config,
        documents::{files_in, name_of},
        file,
        project::{ProjectFile, project_documents},
    },
};
use cairn_workflows::{BUILT_IN, Body, Library, Problem, Workflow};
use serde::{Deserialize, Serialize};

use crate::tool_names::{check_tools, unknown_key};

pub const FOLDER: &str = "workflows";

#[derive(Clone, Copy, PartialEq, PartialOrd, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Origin {
    BuiltIn,
    User,
    Project,
}

pub struct Entry {
    pub(crate) name: String,
    pub(crate) origin: Origin,
    pub(crate) path: Option<PathBuf>,
    pub(crate) text: String,
    /// Parsed on demand, since most calls need only one workflow.
    parsed: OnceLock<std::result::Result<Workflow, Problem>>,
    operations: Registry,
    pub(crate) is_enabled: bool,
    pub(crate) is_trusted: bool,
    /// Where the workflow of the same name comes from, whose place this one takes.
    pub(crate) replaces: Option<Origin>,
}

/// One entry for each name, the built-in names first.
pub struct Catalogue {
    pub(crate) entries: Vec<Entry>,
    /// Files that are not used, each with the name that it would have had and the reason.
    pub(crate) passed_over: Vec<(String, String)>,
}

pub fn load_catalogue(cx: &CallContext, config: &Config) -> Result<Catalogue> {
    let mut catalogue = Catalogue { entries: Vec::new(), passed_over: Vec::new() };
    for (name, text) in BUILT_IN {
        catalogue.add(Entry::new(cx, name.to_owned(), Origin::BuiltIn, None, text.to_owned()));
    }
    for path in user_workflows_folder(cx).iter().flat_map(|it| files_in(it)) {
        catalogue.add(Entry::of_file(cx, &path, Origin::User));
    }
    let project_files = match cx.roots() {
        Ok(roots) => project_documents(cx, roots, FOLDER)?,
        Err(_) => Vec::new(),
    };
    for ProjectFile { path, text, trusted } in project_files {
        let entry = if text.is_empty() {
            Entry::of_file(cx, &path, Origin::Project)
        } else {
            Entry::new(cx, name_of(&path), Origin::Project, Some(path), text)
        };
        catalogue.add(Entry { is_trusted: trusted, ..entry });
    }
    for entry in &mut catalogue.entries {
        entry.is_enabled =
            !config.file.workflows.disabled.iter().any(|it| it.eq_ignore_ascii_case(&entry.name));
    }
    Ok(catalogue)
}

impl Origin {
    /// The words before "workflow".
    pub fn owner(self) -> &'static str {
        match self {
            Self::BuiltIn => "the built-in",
            Self::User => "your own",
            Self::Project => "this project's",
        }
    }
}

pub(crate) fn user_workflows_folder(cx: &CallContext) -> Option<PathBuf> {
    Some(cx.connection.engine.environment.config_file.as_ref()?.with_file_name(FOLDER))
}

impl Entry {
    pub(crate) fn new(
        cx: &CallContext,
        name: String,
        origin: Origin,
        path: Option<PathBuf>,
        text: String,
    ) -> Self {
        Self {
            name,
            origin,
            path,
            text,
            parsed: OnceLock::new(),
            operations: cx.connection.engine.operations,
            is_enabled: true,
            is_trusted: true,
            replaces: None,
        }
    }

    pub(crate) fn of_file(cx: &CallContext, path: &Path, origin: Origin) -> Self {
        let entry = |text| Self::new(cx, name_of(path), origin, Some(path.to_owned()), text);
        let problem = match file::read(path) {
            Ok(Some(text)) => return entry(text),
            Err(Error::BadConfig { problem, .. }) => problem,
            _ => "there is no such file".to_owned(),
        };
        Self { parsed: Err(Problem::at(1, problem)).into(), ..entry(String::new()) }
    }

    pub fn workflow(&self) -> Result<&Workflow> {
        let parsed = self.parsed.get_or_init(|| {
            if self.name.is_empty() {
                return Err(Problem::at(1, "its file's name needs a letter or a digit"));
            }
            let workflow = Workflow::parse(&self.name, &self.text)?;
            check_tools(&workflow, self.operations)?;
            Ok(workflow)
        });
        parsed.as_ref().map_err(|problem| self.error_at(problem))
    }

    pub(crate) fn error_at(&self, Problem { line, message }: &Problem) -> Error {
        let place = self.path.as_ref().map_or(self.name.clone(), |it| it.display().to_string());
        Error::Refused(format!("{place}:{line}: {message}"))
    }
}

impl Catalogue {
    /// Finds a workflow by its name or its title.
    pub fn find(&self, name: &str) -> Result<&Entry> {
        let entries = || self.entries.iter();
        let found = entries()
            .find(|it| it.name == name)
            .or_else(|| entries().find(|it| plain(&it.name) == plain(name)))
            .or_else(|| {
                entries().find(|it| it.workflow().is_ok_and(|it| plain(&it.title) == plain(name)))
            });
        found.ok_or_else(|| {
            let names: Vec<&str> = entries().map(|it| it.name.as_str()).collect();
            let hint = suggestion(name, "workflows", &names);
            Error::bad_call(format!("there is no workflow {hint}"))
        })
    }

    /// Returns `entry` and every workflow that it runs.
    pub(crate) fn with_nested<'a>(&'a self, entry: &'a Entry) -> Result<Vec<&'a Entry>> {
        let mut all = Vec::new();
        self.collect_nested(entry, &mut Vec::new(), &mut all)?;
        Ok(all)
    }

    pub(crate) fn library(&self, entry: &Entry) -> Result<Library> {
        library_of(&sources(&self.with_nested(entry)?))
    }

    fn collect_nested<'a>(
        &'a self,
        entry: &'a Entry,
        outer: &mut Vec<&'a str>,
        all: &mut Vec<&'a Entry>,
    ) -> Result<()> {
        if all.iter().any(|it| it.name == entry.name) {
            return Ok(());
        }
        all.push(entry);
        outer.push(&entry.name);
        for step in entry.workflow()?.all_steps() {
            let Body::Workflow { name, arguments } = &step.body else { continue };
            let problem = |message: String| entry.error_at(&Problem::at(step.line, message));
            if outer.contains(&name.as_str()) {
                return Err(problem(format!("`{name}` would run itself")));
            }
            let Some(inner) = self.entries.iter().find(|it| it.name == *name) else {
                return Err(problem(format!("there is no workflow `{name}`")));
            };
            let options = inner.workflow()?.options.iter().map(|it| it.name.as_str());
            let known: Vec<&str> = options.chain(["task"]).collect();
            if let Some(key) = unknown_key(arguments, &known) {
                let hint = suggestion(key, "options", &known);
                return Err(problem(format!("{name} has no option {hint}")));
            }
            self.collect_nested(inner, outer, all)?;
        }
        outer.pop();
        Ok(())
    }

    /// A cloned repository must not be able to change what a command that the user knows does.
    fn add(&mut self, entry: Entry) {
        let Some(known) = self.entries.iter_mut().find(|it| it.name == entry.name) else {
            return self.entries.push(entry);
        };
        let path = entry.path.clone().unwrap_or_default();
        let reason = if known.origin == entry.origin {
            "another file beside it has the same name"
        } else if entry.is_trusted {
            *known = Entry { replaces: Some(known.origin), ..entry };
            return;
        } else {
            "it takes the place of another workflow only once you accept it with `cairn trust`"
        };
        self.passed_over.push((entry.name, format!("{} is not used: {reason}", path.display())));
    }
}

pub(crate) fn sources(entries: &[&Entry]) -> BTreeMap<String, String> {
    entries.iter().map(|it| (it.name.clone(), it.text.clone())).collect()
}

pub(crate) fn library_of(sources: &BTreeMap<String, String>) -> Result<Library> {
    let mut library = Library::new();
    for (name, text) in sources {
        let workflow = Workflow::parse(name, text)
            .map_err(|problem| Error::Refused(format!("{name}, {problem}")))?;
        library.insert(name.clone(), workflow);
    }
    Ok(library)
}
