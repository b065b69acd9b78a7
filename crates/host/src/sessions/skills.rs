//! Finds the skills that the user and the project have for other agents, and lists them for the
//! built-in one. It loads a skill's text only when it needs that.

use std::{
    cell::LazyCell,
    path::{Path, PathBuf},
};

use cairn_knowledge::{FoundSkill, Skill};
use cairn_operation::{Environment, folders::workspace_of};
use cairn_repo::{Access, Roots, locked, real_path, truncate};
use cairn_sessions::{Event, Logged, Session, THE_USER};

use super::active::ActiveSession;

pub(crate) const SKILL_FILE: &str = "SKILL.md";
/// The folders that have a `skills/`, in a project and in the home folder.
const AGENT_FOLDERS: [&str; 6] =
    [".agents", ".claude", ".codex", ".gemini", ".opencode", ".cursor"];
/// Such a skill only starts one of Cairn's workflows.
const OWN_SIGNATURE: &str = "Written by `cairn install --skills`";
const MAX_SKILLS: usize = 200;
/// Descriptions are shortened so that the list stays near this size, which is about 2,000 tokens.
const LIST_BYTES: usize = 8000;

/// Returns the part of the instructions that lists the skills. It is empty if there are none.
pub(super) fn introduce(active: &ActiveSession, session: &Session) -> String {
    let environment = &active.engine().environment;
    // A step that only reads has its own instructions, and in CI the project's may be a stranger's.
    let goes_without = active.step_limits().allows_no_call()
        || active.step_limits().does_without("skill")
        || session.bounds.is_some() && active.is_restricted()
        || environment.ci_base.is_some();
    let (mut skills, problems) =
        if goes_without { Default::default() } else { find(&session.home, environment) };
    for problem in problems.into_iter().filter(|it| !session.warnings.contains(it)) {
        active.run.warn(problem);
    }
    let users_words = LazyCell::new(|| users_words(active));
    skills.retain(|it| !it.skill.is_for_user || names_skill(&users_words, &it.skill.name));
    let share = LIST_BYTES / skills.len().max(1);
    let line = |FoundSkill { skill, .. }: &FoundSkill| {
        format!("\n- {}: {}", skill.name, truncate(&skill.description, share))
    };
    let list: String = skills.iter().map(line).collect();
    *locked(&active.skills) = skills;
    if list.is_empty() {
        list
    } else {
        format!("\n\n{}{list}", include_str!("../../prompts/skills.md").trim_end())
    }
}

/// Of skills with one name, the nearest to the project's folder counts. They are read from the user's
/// checkout, which has the ignored ones too. Also says which cannot be used.
fn find(home: &Path, environment: &Environment) -> (Vec<FoundSkill>, Vec<String>) {
    let top = workspace_of(home);
    let project = Roots::open(&[top]).map(Roots::with_cairnignore_enforced).ok();
    let mut places: Vec<(PathBuf, Option<&Roots>)> = Vec::new();
    for folder in home.ancestors().take_while(|it| it.starts_with(top) && project.is_some()) {
        places.extend(AGENT_FOLDERS.map(|it| (folder.join(it), project.as_ref())));
    }
    places.extend(user_folders(environment).into_iter().map(|it| (it, None)));
    let (mut skills, mut problems) = (Vec::<FoundSkill>::new(), Vec::new());
    for (place, project) in places {
        let entries = place.join("skills").read_dir().into_iter().flatten().flatten();
        let mut folders: Vec<PathBuf> = entries.map(|it| it.path()).collect();
        folders.sort();
        for folder in folders.iter().filter(|it| it.join(SKILL_FILE).is_file()) {
            match read(folder, project) {
                Ok(found) => skills.extend(
                    found.filter(|new| skills.iter().all(|it| it.skill.name != new.skill.name)),
                ),
                Err(why) => {
                    problems.push(format!("the skill in {} is left out: {why}", folder.display()))
                }
            }
        }
    }
    if skills.len() > MAX_SKILLS {
        problems.push(format!("only {MAX_SKILLS} of the {} skills are listed", skills.len()));
        skills.truncate(MAX_SKILLS);
    }
    (skills, problems)
}

fn user_folders(environment: &Environment) -> Vec<PathBuf> {
    let home = environment.home_folder();
    let moved =
        ["CLAUDE_CONFIG_DIR", "CODEX_HOME"].iter().filter_map(|it| environment.variable(it));
    let settings = environment.variable("XDG_CONFIG_HOME").map(PathBuf::from);
    let settings = settings.or(home.as_ref().map(|it| it.join(".config")));
    let usual = home.iter().flat_map(|home| AGENT_FOLDERS.map(|it| home.join(it)));
    moved.map(PathBuf::from).chain(usual).chain(settings.map(|it| it.join("opencode"))).collect()
}

/// A user's skill may be a link to anywhere. A project's must not lead out of the project.
fn read(folder: &Path, project: Option<&Roots>) -> cairn_repo::Result<Option<FoundSkill>> {
    let path = folder.join(SKILL_FILE);
    if let Some(project) = project {
        project.resolve(&path)?;
    }
    // Tools for dotfiles link each file, and not its folder.
    let real = real_path(&path);
    let roots = Roots::open(&[real.parent().unwrap_or(folder)])?;
    let text = roots.read(&roots.resolve(Path::new(SKILL_FILE))?, Access::Named)?.text;
    let skill = Skill::parse(&folder.file_name().unwrap_or_default().to_string_lossy(), &text);
    let has_use = !text.trim().is_empty() && !text.contains(OWN_SIGNATURE);
    Ok(has_use.then(|| FoundSkill { skill, folder: roots.first_folder().to_owned() }))
}

fn users_words(active: &ActiveSession) -> String {
    let log = active.run.sessions.events(&active.run.id, 0, u32::MAX).unwrap_or_default();
    let text = |it: Logged| match it.event {
        Event::Message { from, text, .. } if from == THE_USER => Some(text + "\n"),
        _ => None,
    };
    log.into_iter().filter_map(text).collect()
}

fn names_skill(text: &str, name: &str) -> bool {
    [format!("/{name}"), format!("${name}"), format!("skill {name}"), format!("{name} skill")]
        .iter()
        .any(|it| text.contains(it))
}
