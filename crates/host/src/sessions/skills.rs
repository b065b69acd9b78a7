//! Finds the skills that the user and the project have for other agents, and lists them for the
//! built-in one. It loads a skill's text only when it needs that.

use std::path::{Path, PathBuf};

use cairn_knowledge::Skill;
use cairn_operation::{Environment, folders::workspace_of};
use cairn_repo::{Access, Roots, locked, real_path, truncate};
use cairn_sessions::{Event, Session, THE_USER};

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

#[derive(Clone)]
pub(crate) struct FoundSkill {
    pub(crate) skill: Skill,
    pub(crate) folder: PathBuf,
}

/// Returns the part of the instructions that lists the skills. It is empty if there are none.
pub(super) fn introduce(active: &ActiveSession, session: &Session) -> String {
    let environment = &active.engine().environment;
    // A step that only reads has its own instructions, and in CI the project's may be a stranger's.
    let has_use = !active.step_limits().allows_no_call()
        && !active.step_limits().does_without("skill")
        && !(session.bounds.is_some() && active.is_restricted())
        && environment.ci_base.is_none();
    let mut skills = if has_use { find(&session.home, environment) } else { Vec::new() };
    skills.retain(|it| !it.skill.is_for_user || has_user_named(active, &it.skill.name));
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
/// checkout, which has the ignored ones too.
fn find(home: &Path, environment: &Environment) -> Vec<FoundSkill> {
    let top = workspace_of(home);
    let project = Roots::open(&[top]).map(Roots::with_cairnignore_enforced).ok();
    let mut places: Vec<(PathBuf, Option<&Roots>)> = Vec::new();
    for folder in home.ancestors().take_while(|it| it.starts_with(top) && project.is_some()) {
        places.extend(AGENT_FOLDERS.map(|it| (folder.join(it), project.as_ref())));
    }
    places.extend(user_folders(environment).into_iter().map(|it| (it, None)));
    let mut skills: Vec<FoundSkill> = Vec::new();
    for (place, project) in places {
        let entries = place.join("skills").read_dir().into_iter().flatten().flatten();
        let mut folders: Vec<PathBuf> = entries.map(|it| it.path()).collect();
        folders.sort();
        for found in folders.iter().filter_map(|it| read(it, project)) {
            if skills.len() < MAX_SKILLS
                && skills.iter().all(|it| it.skill.name != found.skill.name)
            {
                skills.push(found);
            }
        }
    }
    skills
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
fn read(folder: &Path, project: Option<&Roots>) -> Option<FoundSkill> {
    let path = folder.join(SKILL_FILE);
    if !path.is_file()
        || project.is_some_and(|it| it.resolve(folder).is_err() || it.resolve(&path).is_err())
    {
        return None;
    }
    // Tools for dotfiles link each file, and not its folder.
    let real = real_path(&path).parent().filter(|it| it.join(SKILL_FILE).is_file())?.to_owned();
    let roots = Roots::open(&[&real]).ok()?;
    let text = roots.read(&roots.resolve(Path::new(SKILL_FILE)).ok()?, Access::Named).ok()?.text;
    let skill = Skill::parse(&folder.file_name()?.to_string_lossy(), &text);
    (!text.contains(OWN_SIGNATURE)).then_some(FoundSkill { skill, folder: real })
}

fn has_user_named(active: &ActiveSession, name: &str) -> bool {
    let log = active.run.sessions.events(&active.run.id, 0, u32::MAX).unwrap_or_default();
    let names_it = |text: &str| {
        ["/", "$", "skill "].iter().any(|it| text.contains(&format!("{it}{name}")))
            || text.contains(&format!("{name} skill"))
    };
    log.iter().any(|it| matches!(&it.event, Event::Message { from, text, .. } if from == THE_USER && names_it(text)))
}
