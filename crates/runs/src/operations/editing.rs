//! Saves an edited workflow, or deletes one.

use cairn_operation::{
    Authority, CallContext, Error, Operation, Result,
    config::{config_here, project::project_file, trust::SetTrust},
    journal::{Changed, Plan, commit_change},
};
use cairn_repo::{Content, Step, apply_steps, real_path};
use serde::Deserialize;

use super::managing::{WorkflowInfo, trusted};
use crate::catalogue::{Entry, Origin, load_catalogue};

/// Replaces a workflow's file, if the new text is valid.
#[derive(Deserialize)]
pub struct SaveWorkflow {
    name: String,
    text: String,
    /// The text that was edited, so that no other change is overwritten.
    known: String,
}

/// Deletes a workflow's file. `undo` brings it back.
#[derive(Deserialize)]
pub struct DeleteWorkflow {
    pub name: String,
}

impl Operation for DeleteWorkflow {
    const NAME: &'static str = "workflows delete";
    const AUTHORITY: Authority = Authority::User;
    type Reply = Changed;

    fn run(self, cx: &CallContext) -> Result<Changed> {
        let catalogue = load_catalogue(cx, &config_here(cx)?)?;
        let Entry { name, path, replaces, .. } = catalogue.find(&self.name)?;
        let Some((folder, file)) = path.as_ref().and_then(|it| it.parent().zip(it.file_name()))
        else {
            return Err(Error::Refused(format!("{name} is built in, so it can only be disabled")));
        };
        // If the file is a link, only the link goes.
        let path = real_path(folder).join(file);
        let back = replaces.map(|it| format!(", so {} workflow {name} is used again", it.owner()));
        let reply =
            Changed::saying(format!("Deleted {}{}", path.display(), back.unwrap_or_default()));
        let lock = cx.connection.engine.lock_edits()?;
        let steps =
            vec![Step::Replace { before: Content::at(&path)?, after: Content::Absent, path }];
        commit_change(cx, &lock, &cx.start()?, Plan { steps, reply, ..Plan::default() }, None)
    }
}

impl Operation for SaveWorkflow {
    const NAME: &'static str = "workflows save";
    const AUTHORITY: Authority = Authority::User;
    type Reply = WorkflowInfo;

    fn run(self, cx: &CallContext) -> Result<WorkflowInfo> {
        let catalogue = load_catalogue(cx, &config_here(cx)?)?;
        let old = catalogue.find(&self.name).and_then(trusted)?;
        let Some(path) = old.path.clone() else {
            let name = &old.name;
            return Err(Error::Refused(format!("{name} is built in; clone it, and edit that")));
        };
        let with_lf = |text: &str| text.replace("\r\n", "\n");
        if with_lf(&old.text) != with_lf(&self.known) {
            return Err(Error::Refused(format!(
                "{} has changed since you opened it; copy your text, and discard the draft to see it",
                path.display()
            )));
        }
        let text = with_lf(&self.text)
            .replace('\n', if old.text.contains("\r\n") { "\r\n" } else { "\n" });
        let new = Entry::new(cx, old.name.clone(), old.origin, Some(path.clone()), text);
        catalogue.with_nested(&new)?;
        let real = real_path(&path);
        let before = Content::at(&real)?;
        let after = Content::File { bytes: new.text.clone().into(), mode: None };
        apply_steps(&[Step::Replace { path: real, before, after }])?;
        if old.origin == Origin::Project {
            cx.run(SetTrust { files: &[project_file(cx, path)?], is_trusted: true })?;
        }
        Ok(WorkflowInfo::of(&new, &catalogue))
    }
}
