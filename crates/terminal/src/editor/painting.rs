//! What the editor draws, and when it prints or leaves the screen.

use std::{
    borrow::Cow,
    io,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
};

use cairn_repo::locked;
use reedline::{
    Color, ExternalOutput, Highlighter, Prompt, PromptEditMode, PromptHistorySearch,
    PromptHistorySearchStatus, StatusLine, StyledText,
};

use super::{Context, completion::hint};
use crate::{Screen, Tone};

/// The live lines leave this many rows for the draft and the status line.
const RESERVED_ROWS: usize = 6;

#[derive(Clone)]
pub(super) struct Painter {
    pub(super) context: Arc<Context>,
    /// Makes the editor return.
    pub(super) leave: Arc<AtomicBool>,
    /// This paints a line that has been entered, as it stays in the scrollback.
    pub(super) is_final: bool,
}

impl Painter {
    fn screen(&self, columns: u16) -> Screen {
        // A line that fills the last column wraps in some terminals.
        Screen {
            width: usize::from(columns).saturating_sub(1),
            has_colour: self.context.options.has_colour,
        }
    }
}

impl Prompt for Painter {
    fn render_prompt_left(&self) -> Cow<'_, str> {
        let state = locked(&self.context.state);
        if state.is_hidden && !self.is_final {
            self.leave.store(true, Ordering::Relaxed);
            return "".into();
        } else if state.asked.is_some() {
            return "".into();
        }
        let (rows, columns) = console::Term::stderr().size();
        let room = if self.is_final { 0 } else { usize::from(rows).saturating_sub(RESERVED_ROWS) };
        let live = state.live.iter().skip(state.live.len().saturating_sub(room));
        live.map(|it| self.screen(columns).clip(it) + "\n")
            .chain(["\n".into()])
            .collect::<String>()
            .into()
    }

    fn render_prompt_right(&self) -> Cow<'_, str> {
        "".into()
    }

    fn render_prompt_indicator(&self, _: PromptEditMode) -> Cow<'_, str> {
        let state = locked(&self.context.state);
        match &state.asked {
            _ if state.is_hidden && !self.is_final => "",
            Some(_) => "? ",
            None => "> ",
        }
        .into()
    }

    fn render_prompt_multiline_indicator(&self) -> Cow<'_, str> {
        "  ".into()
    }

    fn render_prompt_history_search_indicator(&self, search: PromptHistorySearch) -> Cow<'_, str> {
        let label = match search.status {
            PromptHistorySearchStatus::Passing => "search",
            PromptHistorySearchStatus::Failing => "not found",
        };
        format!("({label}: {}) ", search.term).into()
    }

    fn get_prompt_color(&self) -> Color {
        Color::Default
    }
}

impl Highlighter for Painter {
    fn highlight(&self, line: &str, _: usize) -> StyledText {
        let mut state = locked(&self.context.state);
        state.has_typed_text = !line.is_empty();
        let shown = match &state.asked {
            _ if state.is_hidden => String::new(),
            Some(question) if question.is_secret => "*".repeat(line.len()),
            _ => line.to_owned(),
        };
        StyledText { buffer: vec![(Default::default(), shown)] }
    }
}

impl StatusLine for Painter {
    fn status(&mut self, line: &str, cursor: usize, columns: u16, _: bool) -> String {
        let screen = self.screen(columns);
        let state = locked(&self.context.state);
        let (status, is_waiting) = (state.status.clone(), state.wanted.is_some());
        let (is_hidden, is_asking, has_draft) =
            (state.is_hidden, state.asked.is_some(), !state.draft.0.is_empty());
        drop(state);
        screen.clip(&match hint(&self.context, line, cursor) {
            _ if is_hidden => String::new(),
            _ if is_asking && has_draft => {
                screen.paint(Tone::Faint, "Your draft comes back after this.")
            }
            _ if is_asking => status,
            _ if is_waiting => {
                screen.paint(Tone::Warning, "A question waits until you stop typing.")
            }
            Some(hint) => screen.paint(Tone::Faint, &hint),
            None => status,
        })
    }
}

impl ExternalOutput for Painter {
    /// The editor calls this many times a second, so it is also where a switch begins.
    fn drain(&mut self) -> io::Result<Vec<String>> {
        let mut state = locked(&self.context.state);
        if !state.is_hidden && state.wants_switch() {
            state.is_hidden = true;
            state.request_repaint();
        }
        if state.asked.is_some() {
            return Ok(Vec::new());
        }
        Ok(state.output.drain(..).map(|it| it + "\n").collect())
    }
}
