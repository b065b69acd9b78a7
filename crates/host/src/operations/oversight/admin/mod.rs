//! `session_admin`: what an overseer does under its scopes.

mod scopes;
mod structure;
mod worktrees;

use cairn_models::Effort;
use cairn_operation::{
    Audience, Authority, CallContext, Effect, Error, Operation, Result, TextReply, Tool,
    arguments::given, config::config_of,
};
use cairn_sessions::{
    Authorization, Capability, Hit, Need, Reshelving, Session, SessionFilter, SessionId, quoted,
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{
    OverseerCall,
    lanes::NewLane,
    reply::{OverseerData, OverseerReply},
    required,
};
use crate::operations::sessions::managing::SetSession;
use scopes::ScopeArguments;

const DEFAULT_COUNT: usize = 50;

#[derive(Deserialize, JsonSchema)]
pub struct SessionAdmin {
    op: Op,
    /// An id, or a lane's name
    session_id: Option<String>,
    /// Only say whether it is allowed
    #[serde(default)]
    preview: bool,
    #[serde(flatten)]
    scope: ScopeArguments,
    #[serde(flatten)]
    lane: NewLane,
    /// For inventory: words to search for
    query: Option<String>,
    /// For inventory, default 50
    #[schemars(range(min = 1, max = 1000))]
    limit: Option<usize>,
    /// For set_pin, default true
    pinned: Option<bool>,
    /// For reorder_pins, in their new order
    #[serde(default)]
    session_ids: Vec<String>,
    /// For link and unlink: the overseer's end, default you
    overseer_id: Option<String>,
    effort: Option<Effort>,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Op {
    RequestScope,
    ScopeStatus,
    ReleaseScope,
    Attenuate,
    Inventory,
    Rename,
    SetPin,
    ReorderPins,
    SetGroup,
    Archive,
    Unarchive,
    Link,
    Unlink,
    Release,
    Retire,
    Create,
    Fork,
    SetModel,
    SetEffort,
    WorktreeCreate,
    WorktreeBind,
    WorktreeRelease,
    MergePreview,
    MergeApply,
    Delete,
}

impl Op {
    /// The authority that the op needs over the session that it names. `None` if it is about no
    /// single session.
    fn need(self) -> Option<Need> {
        Some(Need::Scope(match self {
            Self::RequestScope | Self::ScopeStatus | Self::ReleaseScope | Self::ReorderPins => {
                return None;
            }
            Self::Attenuate => return Some(Need::Lane),
            Self::Inventory => Capability::Observe,
            Self::Rename | Self::SetPin | Self::SetGroup | Self::Archive | Self::Unarchive => {
                Capability::Organize
            }
            Self::SetModel | Self::SetEffort => Capability::Control,
            Self::Link | Self::Unlink | Self::Release | Self::Retire | Self::Delete => {
                Capability::Restructure
            }
            Self::Create | Self::Fork => Capability::Spawn,
            Self::WorktreeCreate
            | Self::WorktreeBind
            | Self::WorktreeRelease
            | Self::MergePreview
            | Self::MergeApply => Capability::Worktree,
        }))
    }
}

impl Tool for SessionAdmin {
    const DESCRIPTION: &'static str = include_str!("../../../../descriptions/session_admin.md");
    const EFFECT: Effect = Effect::Destructive;
    const IS_HOSTED: bool = true;
    const AUDIENCE: Audience = Audience::Overseers;
}

impl Operation for SessionAdmin {
    const NAME: &'static str = "session_admin";
    const AUTHORITY: Authority = Authority::Curate;
    type Reply = OverseerReply;

    fn run(self, cx: &CallContext) -> Result<OverseerReply> {
        let NewLane { name, model_id, worktree, .. } = &self.lane;
        let about = [name, model_id, worktree, &self.query, &self.scope.scope_id].map(given);
        let effort = self.effort.map(|it| format!("{it:?}").to_lowercase());
        let detail = self
            .preview
            .then_some("preview")
            .into_iter()
            .chain(about.into_iter().flatten())
            .chain(effort.as_deref());
        let detail = detail.collect::<Vec<_>>().join(", ");
        OverseerCall::run(cx, self.op, given(&self.session_id), &detail, |call| {
            call.sessions.check_overseer(&call.own.id)?;
            self.dispatch(call)
        })
    }
}

impl SessionAdmin {
    fn dispatch(&self, call: &OverseerCall) -> Result<OverseerReply> {
        let named = given(&self.session_id);
        match (self.op, named) {
            (Op::RequestScope, _) => return call.request_scope(&self.scope, named, self.preview),
            (Op::ScopeStatus, _) => return call.scope_status(),
            (Op::ReleaseScope, _) => {
                return call
                    .release_scope(required(&self.scope.scope_id, "scope_id")?, self.preview);
            }
            (Op::ReorderPins, _) => return self.reorder_pins(call),
            (Op::Inventory, None) => return self.inventory(call),
            // Giving up a link needs no scope.
            (Op::Unlink, Some(named)) if given(&self.overseer_id).is_none() && !self.preview => {
                return call.unlink_own(named);
            }
            (Op::Delete, _) => call.check_full_access(named)?,
            _ => {}
        }
        let named = match (self.op, named) {
            (Op::Create, None) => &call.own.id,
            _ => required(&self.session_id, "session_id")?,
        };
        let need = match self.op {
            Op::Unlink if given(&self.overseer_id).is_none() => Need::Link,
            op => op.need().unwrap_or(Need::Lane),
        };
        let authorization = call.authorize(named, need)?;
        let overseer = self.second_check(call, &authorization)?;
        if !self.preview {
            return self.act(call, &authorization, &overseer);
        }
        match self.op {
            Op::Attenuate => call.check_attenuation(&authorization.target, &self.scope)?,
            Op::Create | Op::Fork => call.check_room_beside(&authorization)?,
            Op::WorktreeCreate => {
                call.sessions.check_room_for_worktree(authorization.scope().cloned().as_slice())?
            }
            _ => {}
        }
        let lead = format!("Your {} allows that. Nothing was done.", authorization.basis);
        call.reply_about(&lead, &authorization.target.id)
    }

    /// Checks the further authority that some operations need. Returns the overseer's end of a
    /// link.
    fn second_check(&self, call: &OverseerCall, authorization: &Authorization) -> Result<Session> {
        let also = |named: &str, need| call.sessions.authorize(&call.own, named, need);
        match (self.op, given(&self.overseer_id)) {
            // A fork would reveal the target's conversation.
            (Op::Fork, _) => {
                also(&authorization.target.id, Need::LinkOr(Capability::Observe))?;
            }
            (Op::Delete, _) => {
                for member in call.sessions.family(&authorization.target)? {
                    also(&member.id, Need::Scope(Capability::Restructure))?;
                }
            }
            (Op::Link | Op::Unlink, Some(other)) if !call.own.id.starts_with(other) => {
                return Ok(also(other, Need::Scope(Capability::Restructure))?.target);
            }
            _ => {}
        }
        Ok(call.own.clone())
    }

    fn act(
        &self,
        call: &OverseerCall,
        authorization: &Authorization,
        overseer: &Session,
    ) -> Result<OverseerReply> {
        let (target, lane) = (&authorization.target, &self.lane);
        let mut set = SetSession { id: target.id.to_string(), ..SetSession::default() };
        let Reshelving { is_pinned, group, is_archived } = &mut set.shelving;
        match self.op {
            Op::Rename => set.name = Some(required(&lane.name, "name")?.to_owned()),
            Op::SetPin => *is_pinned = Some(self.pinned.unwrap_or(true)),
            Op::SetGroup => *group = Some(lane.name.clone().unwrap_or_default()),
            Op::Archive | Op::Unarchive => *is_archived = Some(self.op == Op::Archive),
            Op::SetModel => {
                let named = required(&lane.model_id, "model_id")?;
                set.model = Some(config_of(call.cx, target)?.checked_name(named, false, &[])?);
            }
            Op::SetEffort => {
                set.effort = Some(self.effort.ok_or(Error::bad_call("give `effort`"))?)
            }
            Op::Inventory => return call.read(&target.id, None),
            Op::Attenuate => return call.attenuate(target, &self.scope),
            Op::Link => return call.link(overseer, target),
            Op::Unlink => return call.unlink(overseer, target),
            Op::Release => return call.release(target),
            Op::Retire => return call.retire(target),
            Op::Delete => return call.delete(target),
            Op::Create | Op::Fork => {
                return call.make_lane(lane, Some(authorization), self.op == Op::Fork);
            }
            Op::WorktreeCreate => return call.create_worktree(authorization, lane),
            Op::WorktreeBind => {
                return call.bind_worktree(authorization, required(&lane.worktree, "worktree")?);
            }
            Op::WorktreeRelease => return call.release_worktree(authorization),
            Op::MergePreview | Op::MergeApply => {
                return call.merge(target, given(&lane.worktree), self.op == Op::MergeApply);
            }
            Op::RequestScope | Op::ScopeStatus | Op::ReleaseScope | Op::ReorderPins => {}
        }
        set.apply(call.cx, target)?;
        call.reply_about("Done.", &target.id)
    }

    fn reorder_pins(&self, call: &OverseerCall) -> Result<OverseerReply> {
        if self.session_ids.is_empty() {
            return Err(Error::bad_call("give `session_ids`"));
        }
        let id = |named: &String| {
            Ok(call.authorize(named, Need::Scope(Capability::Organize))?.target.id)
        };
        let ids = self.session_ids.iter().map(id).collect::<Result<Vec<_>>>()?;
        if self.preview {
            return Ok(TextReply::saying("Your scopes allow that. Nothing was done.".to_owned()));
        }
        call.sessions.reorder_pins(&ids)?;
        Ok(TextReply::saying("Done.".to_owned()))
    }

    fn inventory(&self, call: &OverseerCall) -> Result<OverseerReply> {
        let is_member = call.sessions.observable_by(&call.own.id)?;
        let all = SessionFilter::default();
        call.allow("scopes".to_owned())?;
        let count = self.limit.unwrap_or(DEFAULT_COUNT);
        let mut hits = match given(&self.query).filter(|it| !it.trim().is_empty()) {
            Some(query) => call.sessions.search(&all, query, count + 1, is_member)?,
            None => call
                .sessions
                .list(&all, true, count + 1, is_member)?
                .into_iter()
                .map(Hit::from)
                .collect(),
        };
        let has_more = hits.len() > count;
        hits.truncate(count);
        let ids: Vec<SessionId> = hits.iter().map(|it| it.session.session_id.clone()).collect();
        let summaries = call.sessions.summaries(&call.own.id, &ids, false)?;
        let mut text = String::new();
        for (summary, hit) in summaries.iter().zip(&hits) {
            let (folder, shelf) = (&summary.report.folder, summary.report.shelving.notes());
            let notes: Vec<String> = [format!("in {folder:?}")].into_iter().chain(shelf).collect();
            text += &format!("{}, {}\n", summary.headline(), notes.join(", "));
            text += &hit.excerpt.as_deref().map(quoted).unwrap_or_default();
        }
        text += match (has_more, hits.is_empty()) {
            (true, _) => "There are more; raise `limit` for them.\n",
            (_, true) => "Your scopes cover no such session.\n",
            _ => "",
        };
        Ok(TextReply::new(text, OverseerData::Inventory { sessions: summaries, has_more }))
    }
}
