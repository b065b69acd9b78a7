//! Names a pull request, and finds its project among the remotes.

use std::sync::LazyLock;

use cairn_operation::{CallContext, Error, Result};
use cairn_repo::{Checkout, Remote};
use regex::Regex;
use serde::Deserialize;

use super::gh::{Gh, Project};

#[derive(Default)]
pub(crate) struct PullRequest {
    pub(crate) number: u64,
    pub(crate) url: Option<String>,
    /// The branch that the pull request is to be merged into.
    pub(crate) base: Option<String>,
    /// Known only if the user has given a URL.
    project: Option<Project>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Details {
    url: Option<String>,
    base_ref_name: Option<String>,
}

impl PullRequest {
    pub(crate) fn parse(typed: &str) -> Option<Self> {
        static URL: LazyLock<Regex> = LazyLock::new(|| {
            Regex::new(r"^https?://([^/]+)/(.+?)(?:/-)?/(?:pull|merge_requests)/([0-9]+)")
                .expect("the pattern is valid")
        });
        let Some(parts) = URL.captures(typed) else {
            let digits = Some(typed.trim_start_matches('#'))
                .filter(|it| it.bytes().all(|it| it.is_ascii_digit()))?;
            return Some(Self { number: digits.parse().ok()?, ..Self::default() });
        };
        let [url, host, path] = [0, 1, 2].map(|at| parts[at].to_owned());
        Some(Self {
            number: parts[3].parse().ok()?,
            url: Some(url),
            base: None,
            project: Some(Project { host, path }),
        })
    }

    /// What `gh` takes for this pull request.
    pub(crate) fn name(&self) -> String {
        self.url.clone().unwrap_or(self.number.to_string())
    }

    /// Adds what `gh` knows. Without `gh`, or without a login, the remote's refs are enough.
    pub(crate) fn with_details(self, cx: &CallContext, checkout: &Checkout) -> Self {
        let details: Details =
            Gh { cx, checkout }.view(Some(&self.name()), "url,baseRefName").unwrap_or_default();
        let in_ci = cx.connection.engine.environment.variable("GITHUB_BASE_REF");
        Self {
            base: details.base_ref_name.or(in_ci.map(str::to_owned)),
            url: details.url.or(self.url),
            ..self
        }
    }

    /// Finds the pull request's remote. Another project may have one with the same number.
    pub(crate) fn remote_among<'a>(&self, remotes: &'a [Remote<'a>]) -> Result<&'a Remote<'a>> {
        let known = self.url.as_deref().and_then(|it| Self::parse(it)?.project);
        match (known.and_then(|it| remote_of(&it.path, remotes)), &self.project) {
            (Some(remote), _) => Ok(remote),
            (None, Some(Project { path, .. })) => Err(Error::Refused(format!(
                "no remote of this checkout is {path}; add it with `git remote add`"
            ))),
            (None, None) => remotes.first().ok_or(Error::Refused(format!(
                "this checkout has no remote to get pull request {} from",
                self.number
            ))),
        }
    }
}

impl Project {
    /// The project and the number in a pull request's URL.
    pub(super) fn of_pull_request(url: &str) -> Result<(Self, u64)> {
        let parsed = PullRequest::parse(url).and_then(|it| Some((it.project?, it.number)));
        parsed.ok_or(Error::Refused("gh gave no pull request's URL".into()))
    }
}

pub(super) fn remote_of<'a>(project: &str, remotes: &'a [Remote<'a>]) -> Option<&'a Remote<'a>> {
    remotes.iter().find(|remote| {
        let url = without_suffix(&remote.url).to_lowercase();
        url.strip_suffix(&project.to_lowercase()).is_some_and(|it| it.ends_with(['/', ':']))
    })
}

/// Splits a remote's URL into its start, the owner and the project's name.
pub(super) fn split_url(url: &str) -> Option<(&str, &str, &str)> {
    let (rest, name) = without_suffix(url).rsplit_once('/')?;
    let (start, owner) = rest.split_at(rest.rfind(['/', ':'])? + 1);
    Some((start, owner, name))
}

fn without_suffix(url: &str) -> &str {
    url.trim_end_matches('/').trim_end_matches(".git")
}
