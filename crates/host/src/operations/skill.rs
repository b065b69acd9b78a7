//! The `skill` tool.

use std::path::Path;

use cairn_knowledge::Skill;
use cairn_operation::{
    Audience, Authority, CallContext, Effect, Error, Operation, Result, TextReply, Tool,
    arguments::{given, suggestion},
    reply::Summary,
};
use cairn_repo::{Access, Roots, locked};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::{sessions::skills::SKILL_FILE, state::active_session};

const MAX_LISTED_FILES: usize = 50;

#[derive(Deserialize, JsonSchema)]
pub struct LoadSkill {
    name: String,
    /// Read this file of the skill instead
    file: Option<String>,
}

impl Tool for LoadSkill {
    const DESCRIPTION: &'static str = include_str!("../../descriptions/skill.md");
    const EFFECT: Effect = Effect::ReadOnly;
    const AUDIENCE: Audience = Audience::BuiltInAgent;
}

impl Operation for LoadSkill {
    const NAME: &'static str = "skill";
    const AUTHORITY: Authority = Authority::Read;
    type Reply = TextReply<Summary>;

    fn run(self, cx: &CallContext) -> Result<Self::Reply> {
        let skills = locked(&active_session(cx)?.skills).clone();
        let found = skills.iter().find(|it| it.skill.name.eq_ignore_ascii_case(self.name.trim()));
        let folder = &found
            .ok_or_else(|| {
                let names: Vec<&str> = skills.iter().map(|it| it.skill.name.as_str()).collect();
                Error::bad_call(format!(
                    "there is no skill {}",
                    suggestion(&self.name, "skills", &names)
                ))
            })?
            .folder;
        let roots = cx.confine(Roots::open(&[folder])?);
        let read = |name: &str| -> Result<String> {
            Ok(roots.read(&roots.resolve(Path::new(name))?, Access::Named)?.text)
        };
        if let Some(file) = given(&self.file) {
            return Ok(TextReply::saying(read(file)?.trim_end().to_owned()));
        }
        let mut text = Skill::instructions_in(&read(SKILL_FILE)?);
        let listing = roots.list();
        let mut others: Vec<&str> =
            listing.files.iter().map(|it| it.as_str()).filter(|it| *it != SKILL_FILE).collect();
        if others.len() > MAX_LISTED_FILES {
            others.splice(MAX_LISTED_FILES.., ["and more"]);
        }
        if !others.is_empty() {
            text += &format!(
                "\n\n[The skill's folder is {}. Give `file` to read one of its files: {}]",
                folder.display(),
                others.join(", ")
            );
        }
        Ok(TextReply::saying(text))
    }
}
