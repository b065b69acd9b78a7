//! The lessons that go before a step's prompt.

use cairn_context::{Topic, lessons_within};
use cairn_operation::{
    CallContext, Result, contexts::load_selection, knowledge::advisor::lesson_advisor,
};
use cairn_workflows::Prompt;

use super::StepExecutor;

const MAX_TOKENS: usize = 1500;
/// In the journal: the ids of those that the run's own session has been given.
const ADVISED: &str = ":advised";

impl StepExecutor<'_> {
    /// The section, and the ids in it.
    pub(super) fn advice_for(
        &self,
        cx: &CallContext,
        id: &str,
        prompt: &Prompt,
    ) -> Result<(String, Vec<String>)> {
        // A package brings its own.
        if id.ends_with(":repair:do") || prompt.text.contains("<lessons>\n") {
            return Ok(Default::default());
        }
        let (known, selection) = (self.advised(prompt)?, load_selection(cx)?);
        let paths: Vec<&str> = selection.files.keys().map(|it| it.as_str()).collect();
        let topic = Topic {
            task: &self.record.inputs.task,
            change: "",
            paths: &paths,
            code: &[&prompt.text],
        };
        let is_new = |id: &str| known.iter().all(|it| it != id);
        Ok(lessons_within(&lesson_advisor(cx, cx.roots()?)?, &topic, MAX_TOKENS, &is_new))
    }

    pub(super) fn note_advised(&self, prompt: &Prompt, ids: Vec<String>) -> Result<()> {
        if ids.is_empty() || prompt.role.is_some() {
            return Ok(());
        }
        self.journal.put(ADVISED, &[self.advised(prompt)?, ids].concat())
    }

    fn advised(&self, prompt: &Prompt) -> Result<Vec<String>> {
        Ok(if prompt.role.is_none() { self.journal.get(ADVISED)? } else { None }
            .unwrap_or_default())
    }
}
