//! The lessons that go before a step's prompt.

use cairn_context::{Topic, lessons_within};
use cairn_operation::{
    CallContext, Result, contexts::load_selection, knowledge::advisor::lesson_advisor,
};
use cairn_workflows::Prompt;

use super::StepExecutor;

const MAX_TOKENS: usize = 1500;
/// The journal key for the ids of the lessons that the run's own session has been given.
const LESSONS_GIVEN: &str = ":advised";

impl StepExecutor<'_> {
    /// Returns the section with the lessons, and their ids.
    pub(super) fn lessons_for(
        &self,
        cx: &CallContext,
        id: &str,
        prompt: &Prompt,
    ) -> Result<(String, Vec<String>)> {
        // A repair needs no lessons, and a package brings its own.
        if id.ends_with(":repair:do") || prompt.text.contains("<lessons>\n") {
            return Ok(Default::default());
        }
        let known = self.lessons_given(prompt)?;
        let selection = load_selection(cx)?;
        let paths: Vec<&str> = selection.files.keys().map(|it| it.as_str()).collect();
        let topic = Topic {
            task: &self.record.inputs.task,
            change: "",
            paths: &paths,
            code: &[&prompt.text],
            solutions: selection.solutions.as_deref(),
        };
        let is_new = |id: &str| known.iter().all(|it| it != id);
        Ok(lessons_within(&lesson_advisor(cx, cx.roots()?)?, &topic, MAX_TOKENS, &is_new))
    }

    pub(super) fn note_lessons_given(&self, prompt: &Prompt, ids: Vec<String>) -> Result<()> {
        if ids.is_empty() || prompt.role.is_some() {
            return Ok(());
        }
        self.journal.put(LESSONS_GIVEN, &[self.lessons_given(prompt)?, ids].concat())
    }

    fn lessons_given(&self, prompt: &Prompt) -> Result<Vec<String>> {
        if prompt.role.is_some() {
            return Ok(Vec::new());
        }
        Ok(self.journal.get(LESSONS_GIVEN)?.unwrap_or_default())
    }
}
