//! A session's links in both directions, and an overseer's scopes, waking and audit log.

use cairn_host::operations::oversight::{
    granting::{ListScopes, ReadAudit},
    linking::{LinkSessions, ListLinks},
    waking::ShowWaking,
};
use cairn_operation::Result;
use cairn_sessions::Grant;
use serde_json::{Value, json};

use super::{Visit, or_error, sessions::report, sidebar};

const USUAL_ROWS: u32 = 30;

pub(super) fn page(visit: &Visit) -> Result<Value> {
    let (session, count) = (report(visit)?, visit.rows(USUAL_ROWS));
    let id = || session.session_id.clone();
    let ends = match (visit.query.get("overseer"), visit.query.get("target")) {
        (Some(overseer), _) => Some((overseer.to_owned(), id())),
        (_, target) => target.map(|it| (id(), it.to_owned())),
    };
    let propose = |(overseer, target)| {
        or_error(
            visit.run(LinkSessions { overseer, target, is_confirmed: false }).map(|it| json!(it)),
        )
    };
    let mut others = sidebar::recent(visit)?;
    others.retain(|it| it.session_id != id() && it.parent_id.is_none());
    let audit = visit.run(ReadAudit { id: Some(id()), count })?;
    Ok(json!({
        "session": session, "others": others, "proposed": ends.map(propose),
        "links": visit.run(ListLinks { id: id() })?,
        "scopes": visit.run(ListScopes { id: Some(id()) })?,
        "waking": session.is_overseer().then(|| visit.run(ShowWaking(id()))).transpose()?,
        "usual_limits": Grant::usual("").limits,
        "has_more": audit.len() == count as usize, "audit": audit,
    }))
}
