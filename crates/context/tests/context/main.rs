mod budget;
mod fitting;
mod graph;
mod history;
mod index;
mod package;
mod ranking;

use std::ffi::OsString;

use cairn_context::{Context, ContextRequest, Format, PackRequest, Package, Preset, Workspace};
use cairn_repo::{NoProgress, Roots};
use cairn_testkit::Project;

fn workspace(project: &Project) -> Workspace<'static> {
    let root = Roots::open(&[project.root()]).expect("the root exists");
    Workspace::new(root, &project.home().join("cache"), &NoProgress)
}

fn request(task: &str, budget: usize) -> ContextRequest {
    ContextRequest {
        task: task.to_owned(),
        budget,
        preset: Preset::Standard,
        format: Format::Xml,
        compare: None,
    }
}

fn context(project: &Project, task: &str, budget: usize) -> Context {
    workspace(project).context(&request(task, budget)).expect("a package")
}

fn ranking(project: &Project, task: &str) -> Vec<String> {
    context(project, task, 4000).ranking.iter().map(|file| file.path.to_string()).collect()
}

fn paths(typed: &[&str]) -> Vec<OsString> {
    typed.iter().map(OsString::from).collect()
}

fn pack(project: &Project, request: PackRequest) -> Package {
    workspace(project).pack(&request).expect("a package")
}

/// By another implementation than the one that Cairn uses.
fn reference_count(text: &str) -> usize {
    tiktoken_rs::o200k_base_singleton().encode_ordinary(text).len()
}

/// A Python function of some sixty tokens that is about nothing.
fn filler(number: usize) -> String {
    let steps = "    total = total * 3 + len(values)\n".repeat(4);
    format!("def step_{number}(values):\n    total = {number}\n{steps}    return total\n\n\n")
}
