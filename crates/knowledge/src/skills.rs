//! A `SKILL.md`: instructions for an agent, with a description of when they apply.

use std::path::PathBuf;

use cairn_repo::truncate;

use crate::front_matter::FrontMatter;

/// The longest name and description that the format allows.
const MAX_NAME_BYTES: usize = 64;
const MAX_DESCRIPTION_BYTES: usize = 1024;

#[derive(Clone)]
pub struct Skill {
    pub name: String,
    pub description: String,
    /// Only the user may call for it.
    pub is_for_user: bool,
}

/// A skill, and the folder that has its `SKILL.md` and its scripts.
#[derive(Clone)]
pub struct FoundSkill {
    pub skill: Skill,
    pub folder: PathBuf,
}

impl Skill {
    /// Without front matter, a skill has its folder's name, and its first line as its description.
    pub fn parse(folder_name: &str, text: &str) -> Self {
        let front = FrontMatter::of(text);
        let first_line = || {
            front
                .body()
                .lines()
                .map(|it| it.trim_matches(['#', ' ']))
                .find(|it| !it.is_empty())
                .map(str::to_owned)
        };
        let one_line = |text: &str, bytes| {
            truncate(&text.split_whitespace().collect::<Vec<_>>().join(" "), bytes).to_owned()
        };
        Self {
            name: one_line(&front.text("name").unwrap_or(folder_name.to_owned()), MAX_NAME_BYTES),
            description: one_line(
                &front.text("description").or_else(first_line).unwrap_or_default(),
                MAX_DESCRIPTION_BYTES,
            ),
            is_for_user: front
                .text("disable_model_invocation")
                .is_some_and(|it| it.eq_ignore_ascii_case("true")),
        }
    }

    pub fn instructions_in(text: &str) -> String {
        FrontMatter::of(text).body().trim().to_owned()
    }
}
