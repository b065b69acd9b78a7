//! Posts a review on its pull request.

use cairn_host::sessions::access::users_own_session;
use cairn_knowledge::Finding;
use cairn_operation::{
    Audience, Authority, CallContext, Effect, Error, Operation, Result, TextReply, Tool,
    arguments::given, notes::counted,
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{
    gh::{self, Gh, Project},
    inline::{ChangedFile, LineComment},
    pull_request::PullRequest,
    review_state::{Conversation, ReviewState},
};

/// GitHub times out on a review with very many comments.
const MAX_COMMENTS_AT_ONCE: usize = 30;

#[derive(Deserialize, JsonSchema)]
pub struct PostReview {
    /// Its number or URL; default that of the branch
    pull_request: Option<String>,
    body: String,
    /// The `open` of record_findings
    #[serde(default)]
    #[schemars(with = "Value")]
    open: Vec<Finding>,
    /// The commit up to which all has been reviewed
    reviewed: Option<String>,
    /// The reviewers, if only some were asked
    agent: Option<String>,
}

#[derive(Serialize)]
pub struct PostedComment {
    url: String,
}

#[derive(Serialize)]
struct Review<'a> {
    commit_id: &'a str,
    event: &'static str,
    body: String,
    comments: &'a [LineComment],
}

#[derive(Serialize)]
struct Body {
    body: String,
}

impl Tool for PostReview {
    const DESCRIPTION: &'static str = "Posts it on the pull request through `gh`, in place of the earlier one, and each new finding on its line. Only when the user has asked for that.";
    const EFFECT: Effect = Effect::Destructive;
    const AUDIENCE: Audience = Audience::Steps;
}

impl Operation for PostReview {
    const NAME: &'static str = "post_review";
    const AUTHORITY: Authority = Authority::Edit;
    type Reply = TextReply<PostedComment>;

    fn run(self, cx: &CallContext) -> Result<TextReply<PostedComment>> {
        check_can_post(cx)?;
        let gh = Gh { cx, checkout: &cx.roots()?.checkout()? };
        let name = given(&self.pull_request).filter(|it| PullRequest::parse(it).is_some());
        let conversation = Conversation::read(&gh, name)?;
        let (project, _) = Project::of_pull_request(&conversation.url)?;
        let on_lines = post_on_lines(&gh, &conversation, &self.open);
        // The next review is to try the lines again.
        let reviewed = self.reviewed.filter(|it| !it.is_empty() && on_lines.is_ok());
        let state =
            ReviewState { reviewed, agent: self.agent.unwrap_or_default(), open: self.open };
        let body = state.into_comment(&self.body)?;
        let own = conversation.own_comment();
        let id = own.and_then(|it| it.url.rsplit_once("#issuecomment-")?.1.parse::<u64>().ok());
        let url = conversation.url.clone();
        match id {
            Some(id) => {
                gh.send(&project, "PATCH", &format!("issues/comments/{id}"), &Body { body })?
            }
            None => drop(gh.text(&["pr", "comment", &url, "--body-file", "-"], &body)?),
        }
        let verb = if id.is_some() { "Updated" } else { "Posted" };
        let lines = match on_lines? {
            0 => String::new(),
            count => format!(", and added {} to its diff", counted(count, "comment")),
        };
        Ok(TextReply::new(format!("{verb} the comment on {url}{lines}"), PostedComment { url }))
    }
}

pub(crate) fn check_can_post(cx: &CallContext) -> Result<()> {
    users_own_session(cx)?
        .ok_or(Error::Refused("only a run that the user has started may post a comment".into()))?;
    gh::command(cx).map(drop)
}

/// Returns how many comments are new. A finding outside the diff is only in the summary.
fn post_on_lines(gh: &Gh, conversation: &Conversation, findings: &[Finding]) -> Result<usize> {
    if findings.is_empty() {
        return Ok(0);
    }
    let (project, number) = Project::of_pull_request(&conversation.url)?;
    let route = format!("repos/{}/pulls/{number}/files?per_page=100", project.path);
    let files: Vec<ChangedFile> =
        gh.pages::<Vec<_>>(&project, &[&route])?.into_iter().flatten().collect();
    let threads = gh.threads(&project, number)?;
    let comments = findings.iter().filter_map(|it| LineComment::of(it, &files));
    let new: Vec<LineComment> =
        comments.filter(|it| !threads.iter().any(|thread| it.repeats(thread))).collect();
    for comments in new.chunks(MAX_COMMENTS_AT_ONCE) {
        let body = format!("Cairn's review has {}.", counted(comments.len(), "new finding"));
        let review =
            Review { commit_id: &conversation.head_ref_oid, event: "COMMENT", body, comments };
        gh.send(&project, "POST", &format!("pulls/{number}/reviews"), &review)?;
    }
    Ok(new.len())
}
