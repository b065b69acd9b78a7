//! The available reviewers: the built-in ones, the user's and the project's.

use std::path::Path;

use cairn_knowledge::{BUILT_IN_REVIEWERS, Reviewer};

use crate::{
    CallContext, Result,
    config::{
        documents::{files_in, name_of},
        file,
        project::{ProjectFile, project_documents},
    },
};

pub const FOLDER: &str = "reviewers";

#[derive(Default)]
pub struct Reviewers {
    /// One for each name, or what is wrong with its file.
    pub all: Vec<(String, std::result::Result<Reviewer, String>)>,
    pub passed_over: Vec<String>,
}

pub fn load_reviewers(cx: &CallContext) -> Result<Reviewers> {
    let environment = &cx.connection.engine.environment;
    let mut reviewers = Reviewers::default();
    for (name, text) in BUILT_IN_REVIEWERS {
        reviewers.add(Path::new(name), text, true);
    }
    for path in environment.config_file.iter().flat_map(|it| files_in(&it.with_file_name(FOLDER))) {
        reviewers.add(&path, &file::read(&path).ok().flatten().unwrap_or_default(), true);
    }
    for ProjectFile { path, text, trusted } in
        cx.roots().map_or(Ok(Vec::new()), |it| project_documents(cx, it, FOLDER))?
    {
        reviewers.add(&path, &text, trusted || environment.ci_base.is_some());
    }
    Ok(reviewers)
}

impl Reviewers {
    /// A clone must not be able to silence a reviewer that the user relies on.
    fn add(&mut self, path: &Path, text: &str, may_replace: bool) {
        let name = name_of(path);
        let parsed = Reviewer::parse(&name, text)
            .map_err(|(line, why)| format!("{}:{line}: {why}", path.display()));
        match self.all.iter_mut().find(|it| it.0 == name) {
            None => self.all.push((name, parsed)),
            Some(known) if may_replace => known.1 = parsed,
            Some(_) => self.passed_over.push(format!(
                "{} is not used: it takes the place of another reviewer only once you accept it with `cairn trust`",
                path.display()
            )),
        }
    }
}
