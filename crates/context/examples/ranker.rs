//! Ranks tasks for `scripts/ranker`, with the models that it is trying.
//!
//! The first line of output names the features. Then each line of input is a question, and is
//! answered by a line with what the model saw and the package at each budget.

use std::{
    collections::{BTreeMap, HashMap},
    error::Error,
    io::{Write, stdin, stdout},
    path::PathBuf,
};

use cairn_context::{ContextRequest, Format, Model, Preset, Sample, Trial, Workspace};
use cairn_repo::{NoProgress, Roots};
use serde::{Deserialize, Serialize};

#[derive(Deserialize)]
struct Question {
    root: PathBuf,
    cache: PathBuf,
    model: PathBuf,
    task: String,
    commits: usize,
    paths: Vec<String>,
    budgets: Vec<usize>,
}

fn main() -> Result<(), Box<dyn Error>> {
    print(&BTreeMap::from(Sample::feature_names()))?;
    let mut models: HashMap<PathBuf, Model> = HashMap::new();
    for line in stdin().lines() {
        let Question { root, cache, model, task, commits, paths, budgets } =
            serde_json::from_str(&line?)?;
        if !models.contains_key(&model) {
            models.insert(model.clone(), serde_json::from_slice(&fs_err::read(&model)?)?);
        }
        let request = |budget| ContextRequest {
            task: task.clone(),
            budget,
            preset: Preset::Standard,
            format: Format::Xml,
            compare: None,
        };
        let requests: Vec<ContextRequest> = budgets.into_iter().map(request).collect();
        let trial = Trial { model: &models[&model], commits, paths: &paths, requests: &requests };
        let mut answer = Workspace::new(Roots::open(&[root])?, &cache, &NoProgress).trial(&trial);
        for context in answer.iter_mut().flat_map(|answer| &mut answer.1) {
            context.package.text.clear();
            context.package.skipped.clear();
        }
        print(&answer.map_err(|error| error.to_string()))?;
    }
    Ok(())
}

fn print(value: &impl Serialize) -> Result<(), Box<dyn Error>> {
    Ok(writeln!(stdout(), "{}", serde_json::to_string(value)?)?)
}
