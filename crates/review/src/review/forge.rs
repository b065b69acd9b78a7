//! Pull requests: what `gh` knows of one, and the one comment that Cairn keeps on it.

use std::{process::Command, sync::LazyLock};

use cairn_host::sessions::access::users_own_session;
use cairn_operation::{
    Audience, Authority, CallContext, Effect, Error, Operation, Result, TextReply, Tool,
    arguments::given,
};
use cairn_repo::{Checkout, Remote, redact, truncate};
use regex::Regex;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

/// Cairn's comment starts with this marker.
const MARKER: &str = "<!-- cairn:review -->";
/// GitHub takes 65,536 characters.
const MAX_COMMENT_BYTES: usize = 60_000;

#[derive(Default)]
pub(super) struct PullRequest {
    pub(super) number: u64,
    pub(super) url: Option<String>,
    /// The branch that the pull request is to be merged into.
    pub(super) base: Option<String>,
    host: String,
    /// As `owner/name`.
    project: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
pub struct PostReview {
    /// Its number or URL; default that of the branch
    pull_request: Option<String>,
    body: String,
}

#[derive(Serialize)]
pub struct PostedComment {
    url: String,
}

impl PullRequest {
    pub(super) fn parse(typed: &str) -> Option<Self> {
        static URL: LazyLock<Regex> = LazyLock::new(|| {
            Regex::new(r"^https?://([^/]+)/(.+?)(?:/-)?/(?:pull|merge_requests)/([0-9]+)")
                .expect("the pattern is valid")
        });
        let Some(parts) = URL.captures(typed) else {
            let digits = Some(typed.trim_start_matches('#'))
                .filter(|it| it.bytes().all(|it| it.is_ascii_digit()))?;
            return Some(Self { number: digits.parse().ok()?, ..Self::default() });
        };
        let [url, host, project] = [0, 1, 2].map(|at| parts[at].to_owned());
        Some(Self {
            number: parts[3].parse().ok()?,
            url: Some(url),
            base: None,
            host,
            project: Some(project),
        })
    }

    /// Adds what `gh` knows. Without `gh`, or without a login, the remote's refs are enough.
    pub(super) fn with_details(self, cx: &CallContext, checkout: &Checkout) -> Self {
        let name = self.url.clone().unwrap_or(self.number.to_string());
        let view = gh(cx, checkout, &["pr", "view", &name, "--json", "url,baseRefName"], "");
        let view: Value =
            view.ok().and_then(|it| serde_json::from_str(&it).ok()).unwrap_or_default();
        let environment = &cx.connection.engine.environment;
        let base = view["baseRefName"].as_str().or(environment.variable("GITHUB_BASE_REF"));
        Self {
            base: base.map(str::to_owned),
            url: view["url"].as_str().map(str::to_owned).or(self.url),
            ..self
        }
    }

    /// Finds the pull request's remote. Another project may have one with the same number.
    pub(super) fn remote_among<'a>(&self, remotes: &'a [Remote<'a>]) -> Result<&'a Remote<'a>> {
        let known =
            self.url.as_deref().and_then(|it| Some(Self::parse(it)?.project?.to_lowercase()));
        let is_match = |remote: &&Remote| {
            let url = remote.url.trim_end_matches('/').trim_end_matches(".git").to_lowercase();
            let start = known.as_ref().and_then(|it| url.strip_suffix(it));
            start.is_some_and(|it| it.ends_with(['/', ':']))
        };
        match (remotes.iter().find(is_match), &self.project) {
            (Some(remote), _) => Ok(remote),
            (None, Some(project)) => Err(Error::Refused(format!(
                "no remote of this checkout is {project}; add it with `git remote add`"
            ))),
            (None, None) => remotes.first().ok_or(Error::Refused(format!(
                "this checkout has no remote to get pull request {} from",
                self.number
            ))),
        }
    }
}

impl Tool for PostReview {
    const DESCRIPTION: &'static str = "Posts it on the pull request through `gh`, in place of the earlier one. Only when the user has asked for that.";
    const EFFECT: Effect = Effect::Destructive;
    const AUDIENCE: Audience = Audience::Steps;
}

impl Operation for PostReview {
    const NAME: &'static str = "post_review";
    const AUTHORITY: Authority = Authority::Edit;
    type Reply = TextReply<PostedComment>;

    fn run(self, cx: &CallContext) -> Result<TextReply<PostedComment>> {
        check_can_post(cx)?;
        let checkout = cx.roots()?.checkout()?;
        let gh = |arguments: &[&str], input: &str| gh(cx, &checkout, arguments, input);
        let name = given(&self.pull_request).filter(|it| PullRequest::parse(it).is_some());
        let view: Value = serde_json::from_str(&gh(
            &[&["pr", "view"], name.as_slice(), &["--json", "url,comments"]].concat(),
            "",
        )?)?;
        let Some(PullRequest { url: Some(url), host, project: Some(project), .. }) =
            view["url"].as_str().and_then(PullRequest::parse)
        else {
            return Err(Error::Refused("gh gave no pull request's URL".into()));
        };
        let cut = if self.body.len() > MAX_COMMENT_BYTES {
            "\n\nThe rest is too long for a comment."
        } else {
            ""
        };
        let body = format!("{MARKER}\n{}{cut}", redact(truncate(&self.body, MAX_COMMENT_BYTES)).0);
        // Anyone can write the marker.
        let is_own = |it: &&Value| {
            it["viewerDidAuthor"] == true
                && it["body"].as_str().is_some_and(|it| it.starts_with(MARKER))
        };
        let own = view["comments"].as_array().into_iter().flatten().rfind(is_own);
        let id = own.and_then(|it| {
            it["url"].as_str()?.rsplit_once("#issuecomment-")?.1.parse::<u64>().ok()
        });
        match id.map(|id| format!("repos/{project}/issues/comments/{id}")) {
            Some(route) => gh(
                &["api", "--hostname", &host, "--method", "PATCH", &route, "--input", "-"],
                &json!({ "body": body }).to_string(),
            ),
            None => gh(&["pr", "comment", &url, "--body-file", "-"], &body),
        }?;
        let verb = if id.is_some() { "Updated" } else { "Posted" };
        Ok(TextReply::new(format!("{verb} the comment on {url}"), PostedComment { url }))
    }
}

pub(super) fn check_can_post(cx: &CallContext) -> Result<()> {
    users_own_session(cx)?
        .ok_or(Error::Refused("only a run that the user has started may post a comment".into()))?;
    gh_command(cx).map(drop)
}

fn gh_command(cx: &CallContext) -> Result<Command> {
    let environment = &cx.connection.engine.environment;
    let path = environment.find_program("gh").ok_or(Error::Refused(
        "a comment is posted through GitHub's `gh`, which is not on PATH".into(),
    ))?;
    let mut program = Command::new(path);
    program.env_clear().envs(&environment.variables).env("GH_PROMPT_DISABLED", "1");
    // These variables would put colours in the JSON that `gh` prints.
    program.env_remove("CLICOLOR_FORCE").env_remove("GH_FORCE_TTY");
    Ok(program)
}

fn gh(cx: &CallContext, checkout: &Checkout, arguments: &[&str], input: &str) -> Result<String> {
    let mut program = gh_command(cx)?;
    program.args(arguments);
    let ended = checkout.run_program(program, input.into())?;
    if ended.status.success() {
        return Ok(String::from_utf8_lossy(&ended.stdout).into_owned());
    }
    let stderr = String::from_utf8_lossy(&ended.stderr);
    Err(Error::Refused(format!("gh failed: {}", redact(truncate(stderr.trim(), 600)).0)))
}
