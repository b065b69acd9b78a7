//! Worktrees for a target, in its own repository.

use cairn_operation::{CallContext, Error, Result, TextReply, arguments::given};
use cairn_repo::Roots;
use cairn_sessions::{Authorization, Session};

use crate::{
    checks::check_worktree,
    operations::{
        manage_worktree::merging::merge_approved,
        oversight::{
            OverseerCall, denied,
            lanes::NewLane,
            reply::{OverseerData, OverseerReply},
        },
        sessions::managing::move_to_worktree,
    },
    sessions::active::in_context_of,
    state::lock_worktrees,
    worktrees::{
        NewWorktree, Worktree, choosing::ask_for_merge, create::create_worktree, merge::Approval,
        preview::preview_merge, reload_worktree, repositories::repository_of, save_worktree,
    },
};

impl OverseerCall<'_> {
    pub(super) fn create_worktree(
        &self,
        authorization: &Authorization,
        wanted: &NewLane,
    ) -> Result<OverseerReply> {
        let target = &authorization.target;
        let none = || Error::Refused(format!("session {} is in no git repository", target.id));
        let from = repository_of(target, given(&wanted.repository))?.ok_or_else(none)?;
        let new = NewWorktree {
            scopes: authorization.scope().into_iter().cloned().collect(),
            ..NewWorktree::default()
        };
        let Worktree { name, folder, .. } =
            create_worktree(self.cx, &from, given(&wanted.name).unwrap_or(&target.name), new)?;
        self.note(None, Some(name.clone()))?;
        let text = format!("Made worktree {name}; op worktree_bind moves the session there.\n");
        Ok(TextReply::new(text, OverseerData::NewWorktree { worktree: name, path: folder }))
    }

    pub(super) fn bind_worktree(
        &self,
        authorization: &Authorization,
        name: &str,
    ) -> Result<OverseerReply> {
        let worktree = self.worktree_for(&authorization.target, Some(name))?;
        let said = move_to_worktree(
            self.cx,
            &authorization.target,
            Some(&worktree),
            authorization.scope(),
        )?;
        self.mark(&worktree, None).map(|()| TextReply::saying(said))
    }

    pub(super) fn release_worktree(&self, authorization: &Authorization) -> Result<OverseerReply> {
        let worktree = self.worktree_for(&authorization.target, None)?;
        let said = move_to_worktree(self.cx, &authorization.target, None, authorization.scope())?;
        self.mark(&worktree, Some(self.own.id.to_string()))?;
        Ok(TextReply::saying(format!(
            "{said}. Worktree {} stays, marked for the user to clean up.",
            worktree.name
        )))
    }

    pub(super) fn merge(
        &self,
        target: &Session,
        name: Option<&str>,
        applies: bool,
    ) -> Result<OverseerReply> {
        let worktree = self.worktree_for(target, name)?;
        let preview = preview_merge(self.cx, &worktree, None)?;
        if !applies || preview.files.is_empty() {
            return Ok(TextReply::of(preview).map(OverseerData::Preview));
        } else if self.own.role.is_restricted() {
            return Err(denied(format!(
                "your role writes no such files; the user can run `cairn worktrees apply {}`",
                worktree.name
            )));
        }
        let checked =
            check_worktree(self.cx, &worktree, &target.folder)?.in_a_sentence("in the worktree");
        let preview = preview_merge(self.cx, &worktree, None)?;
        let ask = |cx: &CallContext| {
            ask_for_merge(cx, &worktree, &preview, checked.clone(), |it| self.get_approval(it))
        };
        let answer = self.cx.on_behalf(
            self.cx.connection.caller.clone(),
            Roots::open(&[&target.home])?,
            false,
            ask,
        )?;
        let approval = Approval::of(&preview.preview_id).only(answer.chosen_files());
        // The merge completes todos in the worktree's project, not in the overseer's.
        let there = Session { folder: worktree.home.clone(), ..self.own.clone() };
        let merged =
            in_context_of(self.cx, &there, |it| merge_approved(it, &worktree, None, approval))?;
        let gone = || Error::Refused(format!("{} is gone", worktree.home.display()));
        let mut reply = TextReply::of(merged.ok_or_else(gone)?).map(OverseerData::Merged);
        reply.text.extend(checked.map(|it| it + "\n"));
        Ok(reply)
    }

    fn mark(&self, worktree: &Worktree, released_by: Option<String>) -> Result<()> {
        let _lock = lock_worktrees(self.cx)?;
        save_worktree(self.cx, &Worktree { released_by, ..reload_worktree(self.cx, worktree)? })
    }
}
