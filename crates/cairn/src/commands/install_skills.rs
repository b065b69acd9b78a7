//! The part of `cairn install` that writes workflows as skills.

use cairn_mcp::install::{Outcome, Skill, SkillFile};
use cairn_runs::{
    catalogue::Origin,
    operations::managing::{ListWorkflows, RenderSkill},
};
use cairn_workflows::Frontend;

use crate::{cli::Cli, report::counted};

/// A project's workflows go only into that project.
pub(super) fn render(
    cli: &Cli,
    frontend: Frontend,
    is_for_project: bool,
) -> anyhow::Result<Vec<Skill>> {
    let mut skills = Vec::new();
    for info in cli.run(ListWorkflows)?.workflows.into_iter().filter(|it| it.enabled) {
        let problem = match (&info.error, info.origin) {
            (Some(error), _) => error.as_str(),
            (_, Origin::Project) if !is_for_project => "it is this project's, and needs --project",
            (_, Origin::Project) if !info.trusted => "it is not accepted with `cairn trust`",
            _ => {
                let text = text_of(cli, info.name.clone(), frontend)?;
                skills.push(Skill { name: info.name, description: info.description, text });
                continue;
            }
        };
        cli.report.say(&format!("warning: {} is left out: {problem}", info.name));
    }
    Ok(skills)
}

pub(super) fn text_of(cli: &Cli, name: String, frontend: Frontend) -> anyhow::Result<String> {
    cli.run(RenderSkill { name, frontend, task: "$ARGUMENTS".to_owned() })
}

pub(super) fn describe(files: &[SkillFile], is_dry_run: bool) -> String {
    let line = |SkillFile { path, outcome }: &SkillFile| {
        let words = match (outcome, is_dry_run) {
            (Outcome::Unchanged, _) => return None,
            (Outcome::LeftAlone, _) => {
                return Some(format!(
                    "Left {} alone: Cairn did not write it, or it has been changed\n",
                    path.display()
                ));
            }
            (Outcome::Written, false) => "Wrote",
            (Outcome::Written, true) => "Would write",
            (Outcome::Removed, false) => "Removed",
            (Outcome::Removed, true) => "Would remove",
        };
        Some(format!("{words} {}\n", path.display()))
    };
    let rest = match files.iter().filter(|it| it.outcome == Outcome::Unchanged).count() {
        0 if files.is_empty() => "There are no such skills\n".to_owned(),
        0 => String::new(),
        count => format!("Up to date: {}\n", counted(count, "skill")),
    };
    files.iter().filter_map(line).chain([rest]).collect()
}

pub(super) fn parse_prefix(text: &str) -> Result<String, &'static str> {
    let prefix = text.trim_start_matches('/').trim_end_matches('-').to_lowercase();
    let is_word = !prefix.is_empty() && prefix.chars().all(|c| c.is_ascii_alphanumeric());
    is_word.then_some(prefix).ok_or("give a word of letters and digits, such as rp")
}
