//! The `file_actions` tool.

use cairn_operation::{
    Authority, CallContext, Effect, Error, Operation, Result, Tool,
    arguments::given,
    journal::{Changed, Identity, Plan, change_files},
    seen::check_fresh,
};
use cairn_repo::{Access, EditError, Roots};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::writing::{plan_writing, rewrite_file};

#[derive(Deserialize, JsonSchema)]
pub struct FileActions {
    action: Action,
    /// The file; move also takes a folder
    path: String,
    /// For create
    content: Option<String>,
    /// For move
    new_path: Option<String>,
    #[serde(default)]
    if_exists: IfExists,
    /// A retry with the same id is applied only once
    operation_id: Option<String>,
}

#[derive(Clone, Copy, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Action {
    Create,
    Move,
    Delete,
}

#[derive(Clone, Copy, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum IfExists {
    #[default]
    Error,
    Overwrite,
}

impl Tool for FileActions {
    const DESCRIPTION: &'static str = include_str!("../descriptions/file_actions.md");
    const EFFECT: Effect = Effect::Destructive;
}

impl Operation for FileActions {
    const NAME: &'static str = "file_actions";
    const AUTHORITY: Authority = Authority::Edit;
    type Reply = Changed;

    fn run(self, cx: &CallContext) -> Result<Changed> {
        let request = (self.action, &self.path, &self.content, &self.new_path);
        change_files(cx, Identity::of(given(&self.operation_id), &request)?, |roots| {
            self.plan(cx, roots)
        })
    }
}

impl FileActions {
    fn plan(&self, cx: &CallContext, roots: &Roots) -> Result<Plan> {
        let path = self.path.as_ref();
        let may_overwrite = self.if_exists == IfExists::Overwrite;
        let (summary, steps) = match self.action {
            Action::Create => {
                let mut draft = roots.draft(path)?;
                match (draft.version_before(), &self.content) {
                    (Some(_), _) if !may_overwrite => {
                        return Err(EditError::Exists(draft.path().clone()).into());
                    }
                    (Some(_), None) => {
                        return Err(Error::bad_call("to overwrite a file, give `content`"));
                    }
                    (_, content) => {
                        rewrite_file(cx, &mut draft, content.as_deref().unwrap_or_default())?
                    }
                }
                return plan_writing(cx, &draft, true, false);
            }
            Action::Move => {
                let new_path = given(&self.new_path)
                    .ok_or_else(|| Error::bad_call("move needs `new_path`"))?;
                let ([from, to], steps) =
                    roots.plan_move(path, new_path.as_ref(), may_overwrite)?;
                check_fresh(cx, &to, roots.read(&to, Access::Named).ok().map(|file| file.version))?;
                (format!("Moved {from} to {to}"), steps)
            }
            Action::Delete => {
                let (path, steps) = roots.plan_delete(path)?;
                (format!("Deleted {path}"), steps)
            }
        };
        Ok(Plan { steps, reply: Changed::saying(summary), ..Plan::default() })
    }
}
