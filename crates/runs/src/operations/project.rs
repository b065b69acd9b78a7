//! A step that shows what a newcomer to the project would look at first.

use cairn_context::{TreeRequest, lines_within};
use cairn_operation::{
    Audience, Authority, CallContext, Effect, Operation, Result, TextReply, Tool,
    workspace::in_workspace,
};
use cairn_repo::{Access, RepoPath};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// The starts of the names of key files at the project's top, in lower case.
const KEY_FILES: &str = "readme agents.md claude.md cargo.toml package.json pyproject.toml \
    requirements.txt go.mod gemfile pom.xml build.gradle composer.json mix.exs tsconfig.json \
    cmakelists.txt makefile";
const MAX_FILES: usize = 6;
const TOKENS_EACH: usize = 1000;

#[derive(Deserialize, JsonSchema)]
pub struct DescribeProject {}

#[derive(Serialize)]
pub struct KeyFiles {
    files: Vec<RepoPath>,
}

impl Tool for DescribeProject {
    const DESCRIPTION: &'static str =
        "Gives the project's tree, and the start of its README and of its key configs.";
    const EFFECT: Effect = Effect::ReadOnly;
    const AUDIENCE: Audience = Audience::Steps;
}

impl Operation for DescribeProject {
    const NAME: &'static str = "describe_project";
    const AUTHORITY: Authority = Authority::Read;
    type Reply = TextReply<KeyFiles>;

    fn run(self, cx: &CallContext) -> Result<TextReply<KeyFiles>> {
        let roots = cx.roots()?;
        let request = TreeRequest {
            paths: Vec::new(),
            max_depth: None,
            folders_only: false,
            budget: Some(TOKENS_EACH),
        };
        let tree = in_workspace(cx, roots, |it| it.tree(&request))?;
        let named = KEY_FILES.split_whitespace().filter_map(|start| {
            tree.files.iter().find(|it| {
                it.folder().is_empty()
                    && it.name().to_lowercase().starts_with(start)
                    && !it.name().ends_with(".lock")
            })
        });
        let mut text = format!("<tree>\n{}</tree>\n", tree.text);
        let mut files = Vec::new();
        for file in named.filter_map(|it| roots.read(it, Access::Named).ok()).take(MAX_FILES) {
            let start = lines_within(&file.text, TOKENS_EACH);
            let cut = if start.len() < file.text.len() { " cut=\"true\"" } else { "" };
            text += &format!("<file path=\"{}\"{cut}>\n{}\n</file>\n", file.path, start.trim_end());
            files.push(file.path);
        }
        Ok(TextReply::new(text, KeyFiles { files }))
    }
}
