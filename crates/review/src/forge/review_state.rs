//! The one comment that sums up Cairn's reviews of a pull request. It also holds what the next
//! review needs, since a CI job keeps no files.

use cairn_knowledge::Finding;
use cairn_operation::{CallContext, Result};
use cairn_repo::{Checkout, truncate};
use serde::{Deserialize, Serialize};

use super::{
    gh::{Gh, MAX_BODY_BYTES, fitted},
    threads::Comment,
};

/// Cairn's comment starts with this marker.
const MARKER: &str = "<!-- cairn:review -->";
const STATE_START: &str = "\n<!-- cairn:state ";
const STATE_END: &str = " -->";
const MAX_STATE_BYTES: usize = MAX_BODY_BYTES / 2;
const MAX_PROSE_BYTES: usize = 600;

/// It is stored in comments, so its serialised form must stay readable.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct ReviewState {
    /// The commit up to which the pull request has been reviewed completely.
    pub(crate) reviewed: Option<String>,
    /// The reviewers that were named, if not all were asked.
    pub(crate) agent: String,
    pub(crate) open: Vec<Finding>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Conversation {
    pub(super) url: String,
    pub(super) head_ref_oid: String,
    comments: Vec<Comment>,
}

impl Conversation {
    pub(super) fn read(gh: &Gh, name: Option<&str>) -> Result<Self> {
        gh.view(name, "url,headRefOid,comments")
    }

    /// Anyone can write the marker, so the author counts too.
    pub(super) fn own_comment(&self) -> Option<&Comment> {
        self.comments.iter().rfind(|it| it.viewer_did_author && it.body.starts_with(MARKER))
    }
}

impl ReviewState {
    /// Empty if there has been no review, or its comment cannot be read. All is then reviewed.
    pub(crate) fn read(cx: &CallContext, checkout: &Checkout, name: &str) -> Self {
        let conversation = Conversation::read(&Gh { cx, checkout }, Some(name)).ok();
        let state = conversation.as_ref().and_then(Conversation::own_comment).and_then(|comment| {
            let json = comment.body.trim_end().strip_suffix(STATE_END)?.rsplit_once(STATE_START)?.1;
            serde_json::from_str(json).ok()
        });
        state.unwrap_or_default()
    }

    /// A state that is too large is left out.
    pub(super) fn into_comment(mut self, summary: &str) -> Result<String> {
        for finding in &mut self.open {
            for prose in [&mut finding.problem, &mut finding.suggestion] {
                *prose = truncate(&cairn_repo::redact(prose).0, MAX_PROSE_BYTES).to_owned();
            }
            finding.title = cairn_repo::redact(&finding.title).0.into_owned();
            (finding.echoes, finding.fix, finding.known_as) = Default::default();
        }
        // These two could end the HTML comment, or mention someone.
        let json = serde_json::to_string(&self)?.replace('>', r"\u003e").replace('@', r"\u0040");
        let state = if json.len() > MAX_STATE_BYTES {
            String::new()
        } else {
            format!("\n{STATE_START}{json}{STATE_END}")
        };
        Ok(format!("{MARKER}\n{}{state}", fitted(summary, MAX_BODY_BYTES - state.len())))
    }
}
