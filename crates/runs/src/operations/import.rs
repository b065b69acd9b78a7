//! Keeps an outside model's answer as a plan.

use std::path::Path;

use cairn_operation::{
    Authority, CallContext, Error, Operation, Result,
    export::{export_file, numbered},
};
use cairn_repo::RepoPath;
use cairn_workflows::{MAX_FILE_BYTES, slug};

const FOLDER: &str = "plans";

/// Keeps an outside model's answer as a plan, in a new file.
pub struct ImportPlan {
    pub text: String,
    /// By default, the plan is named after its first heading or its first line.
    pub name: Option<String>,
}

impl Operation for ImportPlan {
    const NAME: &'static str = "import";
    const AUTHORITY: Authority = Authority::User;
    type Reply = RepoPath;

    fn run(self, cx: &CallContext) -> Result<RepoPath> {
        let text = self.text.replace("\r\n", "\n");
        if text.trim().is_empty() || text.len() > MAX_FILE_BYTES || text.contains('\0') {
            return Err(Error::bad_call(format!(
                "the answer must be text of at most {} MiB, and not empty",
                MAX_FILE_BYTES >> 20
            )));
        }
        let heading = text
            .lines()
            .take_while(|it| !it.starts_with("```"))
            .find_map(|it| it.strip_prefix("# "));
        let title = self.name.as_deref().or(heading).unwrap_or(&text);
        let title =
            ["Feature:", "Plan:"].iter().find_map(|it| title.strip_prefix(it)).unwrap_or(title);
        let wanted = format!("{FOLDER}/{}.md", slug(title));
        let folder = cx.roots()?.first_folder();
        let free =
            numbered(Path::new(&wanted)).find(|it| folder.join(it).symlink_metadata().is_err());
        export_file(
            cx,
            free.as_deref().and_then(Path::to_str).or(Some(&wanted)),
            "plan",
            &format!("{}\n", text.trim()),
        )
    }
}
