//! The `apply_edits` tool.

use cairn_operation::{
    Authority, CallContext, Effect, Error, Operation, Result, Tool,
    arguments::given,
    journal::{Changed, Identity, Plan, change_files},
    notes::counted,
};
use cairn_repo::{Draft, Roots};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::writing::{plan_writing, rewrite_file};

const MAX_EDITS: usize = 1000;

#[derive(Deserialize, JsonSchema)]
pub struct ApplyEdits {
    /// The file to edit
    path: String,
    /// Exact text that occurs once; its indentation may differ
    search: Option<String>,
    /// Written literally
    replace: Option<String>,
    /// Replace every occurrence
    #[serde(default)]
    all: bool,
    /// Applied in order, each to the result of the last
    #[serde(default)]
    edits: Vec<Edit>,
    /// The file's whole new text
    rewrite: Option<String>,
    /// For rewrite
    #[serde(default)]
    on_missing: OnMissing,
    /// Return the diff
    #[serde(default)]
    verbose: bool,
    /// A retry with the same id is applied only once
    operation_id: Option<String>,
}

#[derive(Clone, Serialize, Deserialize, JsonSchema)]
struct Edit {
    search: String,
    replace: String,
    #[serde(default)]
    all: bool,
}

#[derive(Clone, Copy, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum OnMissing {
    #[default]
    Error,
    Create,
}

/// The serialised form tells a retry from a new request, also after an upgrade.
#[derive(Serialize)]
enum Change<'a> {
    Rewrite(&'a str),
    Edits(Vec<Edit>),
}

impl Tool for ApplyEdits {
    const DESCRIPTION: &'static str = include_str!("../descriptions/apply_edits.md");
    const EFFECT: Effect = Effect::Destructive;
}

impl Operation for ApplyEdits {
    const NAME: &'static str = "apply_edits";
    const AUTHORITY: Authority = Authority::Edit;
    type Reply = Changed;

    fn run(self, cx: &CallContext) -> Result<Changed> {
        let change = self.change()?;
        let identity = Identity::of(given(&self.operation_id), &(&self.path, &change))?;
        change_files(cx, identity, |roots| self.plan(cx, roots, &change))
    }
}

impl ApplyEdits {
    /// Some models fill in every argument, so an empty one beside a full one counts as left out.
    fn change(&self) -> Result<Change<'_>> {
        let bad = |message: &str| Err(Error::bad_call(message));
        match (given(&self.rewrite), given(&self.search), self.edits.as_slice()) {
            (_, None, _) if given(&self.replace).is_some() => {
                bad("`replace` needs `search`: the text to replace, which cannot be empty")
            }
            (Some(text), None, []) => Ok(Change::Rewrite(text)),
            (None, Some(search), []) => match self.replace.clone() {
                Some(replace) => {
                    Ok(Change::Edits(vec![Edit { search: search.into(), replace, all: self.all }]))
                }
                None => bad("`search` needs `replace`; an empty one deletes the text"),
            },
            (None, None, []) if self.rewrite.is_some() && self.search.is_none() => {
                Ok(Change::Rewrite(""))
            }
            (None, None, []) => bad("give `search` and `replace`, or `edits`, or `rewrite`"),
            (None, None, edits) if edits.len() > MAX_EDITS => {
                bad(&format!("`edits` may have at most {MAX_EDITS} items; use `rewrite`"))
            }
            (None, None, edits) => Ok(Change::Edits(
                edits
                    .iter()
                    .map(|edit| Edit { all: edit.all || self.all, ..edit.clone() })
                    .collect(),
            )),
            _ => bad("give only one of `search` and `replace`, `edits`, and `rewrite`"),
        }
    }

    fn plan(&self, cx: &CallContext, roots: &Roots, change: &Change) -> Result<Plan> {
        let mut draft = roots.draft(self.path.as_ref())?;
        let is_rewrite = matches!(change, Change::Rewrite(_));
        if draft.version_before().is_none() && !(is_rewrite && self.on_missing == OnMissing::Create)
        {
            let missing = roots.not_found(&self.path);
            return Err(Error::bad_call(format!(
                "{missing} (to make it, give rewrite with on_missing create)"
            )));
        }
        let (details, warnings) = match change {
            Change::Rewrite(text) => {
                rewrite_file(cx, &mut draft, text)?;
                (String::new(), None)
            }
            Change::Edits(edits) => apply(&mut draft, edits)?,
        };
        let mut plan = plan_writing(cx, &draft, is_rewrite, self.verbose)?;
        if !plan.steps.is_empty() {
            plan.reply.summary += &details;
        }
        plan.reply.warnings.extend(warnings);
        Ok(plan)
    }
}

/// Returns what to add to the summary, and any warning.
fn apply(draft: &mut Draft, edits: &[Edit]) -> Result<(String, Option<String>)> {
    let mut places = 0;
    let mut was_reindented = false;
    for (number, Edit { search, replace, all }) in (1..).zip(edits) {
        let replaced = draft.replace(search, replace, *all).map_err(|cause| match edits.len() {
            1 => cause.into(),
            count => Error::InBatch { number, count, cause: Box::new(cause.into()) },
        })?;
        places += replaced.count;
        was_reindented |= replaced.was_reindented;
    }
    let details =
        if places > 1 { format!(", {}", counted(places, "replacement")) } else { String::new() };
    let warning =
        "the search text matched at another indentation, and the new text was given that one";
    Ok((details, was_reindented.then(|| warning.to_owned())))
}
