//! The conversations on a pull request's lines. Only GraphQL says which are resolved.

use cairn_operation::Result;
use serde::Deserialize;
use serde_json::Value;

use super::gh::{Gh, Project};

/// `gh` turns the pages by `$endCursor` and `pageInfo`.
const QUERY: &str = "query=query($owner: String!, $name: String!, $number: Int!, $endCursor: String) {
  repository(owner: $owner, name: $name) { pullRequest(number: $number) {
    reviewThreads(first: 100, after: $endCursor) {
      pageInfo { hasNextPage endCursor }
      nodes { isResolved path line startLine originalLine
        comments(first: 100) { nodes { url body diffHunk viewerDidAuthor author { login } } } } } } } }";

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Thread {
    pub(super) is_resolved: bool,
    pub(super) path: String,
    /// `None` once those lines have changed, and for a comment on a whole file.
    pub(super) line: Option<usize>,
    pub(super) start_line: Option<usize>,
    pub(super) original_line: Option<usize>,
    pub(super) comments: Nodes<Comment>,
}

#[derive(Deserialize)]
pub(super) struct Nodes<T> {
    pub(super) nodes: Vec<T>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Comment {
    pub(super) url: String,
    pub(super) body: String,
    pub(super) diff_hunk: String,
    pub(super) viewer_did_author: bool,
    /// `None` for an account that has been deleted.
    author: Option<Account>,
}

#[derive(Default, Deserialize)]
pub(super) struct Account {
    pub(super) login: String,
}

impl Comment {
    pub(super) fn author(&self) -> &str {
        self.author.as_ref().map_or("a deleted account", |it| &it.login)
    }
}

impl Gh<'_> {
    pub(super) fn threads(&self, project: &Project, number: u64) -> Result<Vec<Thread>> {
        let (owner, name) = project.path.split_once('/').unwrap_or_default();
        let [owner, name, number] =
            [format!("owner={owner}"), format!("name={name}"), format!("number={number}")];
        let mut threads = Vec::new();
        for page in self.pages::<Value>(
            project,
            &["graphql", "-f", QUERY, "-f", &owner, "-f", &name, "-F", &number],
        )? {
            threads.extend(
                Nodes::deserialize(&page["data"]["repository"]["pullRequest"]["reviewThreads"])?
                    .nodes,
            );
        }
        Ok(threads)
    }
}
