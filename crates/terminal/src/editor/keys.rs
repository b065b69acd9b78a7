//! The keys: those of Emacs and most shells, and those that people know from other coding agents.

use std::{sync::Arc, time::Instant};

use cairn_repo::locked;
use reedline::{
    EditCommand, EditMode, Emacs, KeyCode, KeyModifiers, PromptEditMode, ReedlineEvent,
    ReedlineRawEvent, default_emacs_keybindings,
};

use super::Context;

pub(super) const MENU: &str = "completions";
/// The keys that the editor hands over.
pub(super) const INTERRUPT: &str = "interrupt";
pub(super) const END: &str = "end";
pub(super) const ESCAPE: &str = "escape";
pub(super) const SUSPEND: &str = "suspend";

pub(super) struct Keys {
    context: Arc<Context>,
    emacs: Emacs,
    is_after_backslash: bool,
    /// A menu or a search may be open, which Esc is to close.
    may_have_menu: bool,
}

impl Keys {
    pub(super) fn new(context: Arc<Context>) -> Self {
        let mut keys = default_emacs_keybindings();
        let host = |name: &str| ReedlineEvent::ExecuteHostCommand(name.to_owned());
        let controls = [
            ('c', host(INTERRUPT)),
            ('d', host(END)),
            ('z', host(SUSPEND)),
            ('g', ReedlineEvent::OpenEditor),
            ('j', ReedlineEvent::Edit(vec![EditCommand::InsertNewline])),
        ];
        for (letter, event) in controls {
            keys.add_binding(KeyModifiers::CONTROL, KeyCode::Char(letter), event);
        }
        let complete = vec![ReedlineEvent::Menu(MENU.to_owned()), ReedlineEvent::MenuNext];
        keys.add_binding(KeyModifiers::NONE, KeyCode::Tab, ReedlineEvent::UntilFound(complete));
        keys.add_binding(KeyModifiers::SHIFT, KeyCode::BackTab, ReedlineEvent::MenuPrevious);
        Self { context, emacs: Emacs::new(keys), is_after_backslash: false, may_have_menu: false }
    }
}

impl EditMode for Keys {
    fn parse_event(&mut self, event: ReedlineRawEvent) -> ReedlineEvent {
        locked(&self.context.state).last_key = Some(Instant::now());
        let event = self.emacs.parse_event(event);
        let is_backslash = event == ReedlineEvent::Edit(vec![EditCommand::InsertChar('\\')]);
        let was_backslash = std::mem::replace(&mut self.is_after_backslash, is_backslash);
        match &event {
            ReedlineEvent::Enter if was_backslash => {
                return ReedlineEvent::Edit(vec![
                    EditCommand::Backspace,
                    EditCommand::InsertNewline,
                ]);
            }
            ReedlineEvent::Esc if !std::mem::take(&mut self.may_have_menu) => {
                return ReedlineEvent::ExecuteHostCommand(ESCAPE.to_owned());
            }
            ReedlineEvent::SearchHistory => self.may_have_menu = true,
            ReedlineEvent::UntilFound(events)
                if matches!(events[..], [ReedlineEvent::Menu(_), ..]) =>
            {
                self.may_have_menu = true
            }
            _ => {}
        }
        event
    }

    fn edit_mode(&self) -> PromptEditMode {
        self.emacs.edit_mode()
    }
}
