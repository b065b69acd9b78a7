//! Steps that check a workflow or a reviewer that a model has written, and save it.

use cairn_host::sessions::access::users_own_session;
use cairn_knowledge::{KnowledgeBase, Reviewer};
use cairn_operation::{
    Audience, Authority, CallContext, Effect, Error, Operation, Result, TextReply, Tool,
    config::{
        config_here,
        documents::command_name,
        project::{project_file, project_path},
    },
    knowledge::{editing::change_notes, reviewers, reviewers::load_reviewers},
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    catalogue::{self, Entry, Origin, load_catalogue},
    validation::check_steps,
};

/// Cairn's own commands, each of which would hide a workflow of its name.
const COMMANDS: &str = "agent ask call chats completions context doctor generate-agent help hook import install lessons map mcp oversee pack pr read \
    readme rules run search select serve sessions setup todos tree triage trust ui undo worker workflows worktrees";
const MAX_NAME_BYTES: usize = 50;

#[derive(Deserialize, JsonSchema)]
pub(crate) struct Definition {
    kind: Kind,
    name: String,
    /// The whole file
    definition: String,
}

#[derive(Clone, Copy, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Kind {
    Workflow,
    Reviewer,
}

#[derive(Deserialize, JsonSchema)]
pub struct VetDefinition(Definition);

#[derive(Deserialize, JsonSchema)]
pub struct SaveDefinition(Definition);

#[derive(Serialize)]
pub struct VettedDefinition {
    name: String,
}

#[derive(Serialize)]
pub struct SavedDefinition {
    path: String,
    trusted: bool,
}

impl Tool for VetDefinition {
    const DESCRIPTION: &'static str = "Fails if a new workflow or reviewer has a fault, or its name is taken. `cairn workflows check` does the same for a file.";
    const EFFECT: Effect = Effect::ReadOnly;
    const AUDIENCE: Audience = Audience::Steps;
}

impl Operation for VetDefinition {
    const NAME: &'static str = "vet_definition";
    const AUTHORITY: Authority = Authority::Read;
    type Reply = TextReply<VettedDefinition>;

    fn run(self, cx: &CallContext) -> Result<TextReply<VettedDefinition>> {
        let definition = &self.0;
        let name = definition.name();
        let config = config_here(cx)?;
        let catalogue = load_catalogue(cx, &config)?;
        if name.is_empty() || name.len() > MAX_NAME_BYTES {
            return Err(Error::Refused(format!(
                "its name must be a word or a few, of at most {MAX_NAME_BYTES} bytes"
            )));
        }
        let is_taken = COMMANDS.split_whitespace().any(|it| it == name)
            || catalogue.entries.iter().any(|it| it.name == name)
            || load_reviewers(cx)?.all.iter().any(|it| it.0 == name);
        if is_taken {
            return Err(Error::Refused(format!(
                "there is a command `{name}` already; choose another name"
            )));
        }
        match definition.kind {
            Kind::Reviewer => {
                Reviewer::parse(&name, &definition.text())
                    .map_err(|(line, why)| Error::Refused(format!("{name}:{line}: {why}")))?;
            }
            Kind::Workflow => {
                let entry = Entry::new(cx, name.clone(), Origin::Project, None, definition.text());
                for entry in catalogue.with_nested(&entry)? {
                    check_steps(entry, &config)?;
                }
            }
        }
        Ok(TextReply::new(definition.text(), VettedDefinition { name }))
    }
}

impl Tool for SaveDefinition {
    const DESCRIPTION: &'static str = "Writes it as a new file in .cairn/workflows/ or .cairn/reviewers/. It is `trusted` if the user started the run.";
    const EFFECT: Effect = Effect::Destructive;
    const AUDIENCE: Audience = Audience::Steps;
}

impl Operation for SaveDefinition {
    const NAME: &'static str = "save_definition";
    const AUTHORITY: Authority = Authority::Edit;
    type Reply = TextReply<SavedDefinition>;

    fn run(self, cx: &CallContext) -> Result<TextReply<SavedDefinition>> {
        let definition = &self.0;
        let text = definition.text();
        let folder = match definition.kind {
            Kind::Workflow => catalogue::FOLDER,
            Kind::Reviewer => reviewers::FOLDER,
        };
        let folder = project_path(cx, cx.roots()?, folder)?;
        let native = folder.join(format!("{}.md", definition.name()));
        let project = KnowledgeBase::at(folder.ancestors().nth(2).unwrap_or(&folder))?;
        let path = project.roots().relative(&native).unwrap_or_default().to_string();
        // The file is there already if an earlier attempt was cut off.
        if project.read(&path).ok().as_ref() != Some(&text) {
            change_notes(cx, &project, &format!("Created {path}"), |edits| {
                Ok(edits.create(&path, &text)?)
            })?;
        }
        let file = project_file(cx, native)?;
        let is_trusted = users_own_session(cx)?.is_some() && file.text == text;
        if is_trusted {
            cx.store()?.write(|it| it.set_trusted_hash(&file.path, Some(&file.hash())))?;
        }
        Ok(TextReply::new("", SavedDefinition { path, trusted: is_trusted }))
    }
}

impl Definition {
    fn name(&self) -> String {
        command_name(self.name.trim_end_matches(".md"))
    }

    fn text(&self) -> String {
        let whole = self.definition.replace("\r\n", "\n");
        // Inside a code fence, the steps would be read as a plain prompt.
        let fenced = whole.trim().strip_prefix("```").and_then(|it| it.split_once('\n'));
        let inner =
            fenced.and_then(|it| it.1.strip_suffix("```")).map(|it| it.trim_end_matches('`'));
        format!("{}\n", inner.unwrap_or(&whole).trim())
    }
}
