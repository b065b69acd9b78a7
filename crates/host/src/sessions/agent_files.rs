//! A project's own settings for outside agents. Those run the hooks, servers and plugins that such
//! files name without asking, so the files need the user's trust as `.cairn/` does.

use std::path::{Path, PathBuf};

use cairn_agents::{Launch, Profile};
use cairn_operation::{
    CallContext, Result,
    config::{
        file,
        project::{ProjectFile, with_trust},
    },
    folders::workspace_of,
    home::home_of,
    notes::some_of,
};
use cairn_repo::{Roots, rebase_path};

use super::instructions::instructions_changed_since_base;

/// A link may lead in a circle.
const MAX_DEPTH: usize = 8;

/// Returns the files that the agent would load in the first of `roots`. In a worktree, each has the
/// path that it has in the user's checkout. What git ignores did not come with a clone, and is left
/// out.
pub fn agent_files(cx: &CallContext, roots: &Roots, profile: &Profile) -> Result<Vec<ProjectFile>> {
    let folder = roots.first_folder();
    let mut paths = Vec::new();
    let (top, names) = (workspace_of(folder), profile.project_files.iter());
    let (anywhere, above): (Vec<_>, Vec<_>) = names.partition(|it| it.starts_with("**/"));
    let checkout = roots.checkout().ok();
    let home = cx.connection.engine.environment.variable("HOME");
    for place in folder.ancestors().take_while(|it| it.starts_with(top)) {
        // In the home folder, these files are the user's own settings.
        if home.map(Path::new) == Some(place) {
            continue;
        }
        for name in above.iter().chain(&anywhere) {
            paths.extend(files_at(&place.join(name.trim_start_matches("**/")), MAX_DEPTH));
        }
    }
    if let Some(checkout) = checkout {
        let inner: Vec<_> = paths.iter().filter_map(|it| checkout.relative(it)).collect();
        // Git refuses to judge a path that goes through a link.
        let ignored = checkout.ignored_among(&inner).unwrap_or_default();
        paths.retain(|it| checkout.relative(it).is_none_or(|it| !ignored.contains(&it)));
        let names: Vec<String> = anywhere
            .iter()
            .flat_map(|it| [it[3..].to_owned(), format!("{}/**", &it[3..])])
            .collect();
        if !names.is_empty() && home.map(Path::new) != Some(top) {
            let tracked =
                checkout.tracked_named(&Vec::from_iter(names.iter().map(String::as_str)))?;
            paths.extend(tracked.iter().flat_map(|it| files_at(&top.join(it), MAX_DEPTH)));
        }
    }
    paths.sort();
    paths.dedup();
    let home = home_of(cx, top)?;
    let judge = |path: PathBuf| {
        // What cannot be shown cannot be accepted.
        let text = file::read(&path).ok().flatten();
        let own = with_trust(cx, rebase_path(&path, top, &home), text.clone().unwrap_or_default())?;
        Ok(ProjectFile { trusted: own.trusted && text.is_some(), ..own })
    };
    paths.into_iter().map(judge).collect()
}

/// Sets `launch` up to load none of the project's files unless all are trusted, and returns a
/// warning if it has to. The inner error says that this agent cannot be kept from loading them.
pub(crate) fn keep_out_untrusted(
    cx: &CallContext,
    launch: &mut Launch,
) -> Result<std::result::Result<Option<String>, String>> {
    let roots = cx.roots()?;
    let untrusted = agent_files(cx, roots, &launch.profile)?.into_iter().filter(|it| !it.trusted);
    let paths: Vec<String> = untrusted.map(|it| it.path.display().to_string()).collect();
    let changed = instructions_changed_since_base(cx)?;
    let why = match (&paths[..], &changed[..]) {
        ([], []) => return Ok(Ok(None)),
        ([], _) => format!("the change under review edits {}", some_of(&changed)),
        _ => format!(
            "{} can make it run commands, and `cairn trust` has not accepted that",
            some_of(&paths)
        ),
    };
    let Some(isolation) = launch.profile.without_project.clone() else {
        let remedy = if paths.is_empty() { "check out the base" } else { "run `cairn trust`" };
        return Ok(Err(format!(
            "{why}, and it cannot be started without the project's files; {remedy}, or choose another model"
        )));
    };
    launch.process_env.variables.extend(isolation.variables);
    launch.is_without_project = true;
    Ok(Ok(Some(format!("{} runs without {}, since {why}", launch.name, isolation.loses))))
}

/// Returns the file at `path`, or all files below it. Links are followed, as the agent would follow
/// them.
fn files_at(path: &Path, depth: usize) -> Vec<PathBuf> {
    match path.read_dir() {
        Ok(entries) if depth > 0 => {
            entries.flatten().flat_map(|it| files_at(&it.path(), depth - 1)).collect()
        }
        _ => Vec::from_iter(path.exists().then(|| path.to_owned())),
    }
}
