//! What makes a form or a button run an operation. `assets/scripts/actions.js` reads the attributes.

use std::fmt::Display;

use askama::{Template, filters::HtmlSafe};
use serde::Serialize;
use serde_json::{Map, Value};

use super::text;

/// The attributes that name an operation, and give the arguments that no field of a form gives.
#[derive(Clone, Serialize, Template)]
#[template(ext = "html", source = r#"data-do="{{ operation }}" data-args='{{ arguments }}'"#)]
pub(super) struct Action {
    operation: &'static str,
    arguments: Value,
}

#[derive(Template)]
#[template(path = "parts/button.html")]
pub(super) struct Button {
    action: Action,
    label: String,
    class: &'static str,
    /// Each attribute's name and value.
    attributes: Vec<(&'static str, String)>,
}

impl Action {
    pub(super) fn new(operation: &'static str) -> Self {
        Self::with(operation, Map::new())
    }

    pub(super) fn with(operation: &'static str, arguments: impl Serialize) -> Self {
        Self { operation, arguments: text::value(arguments) }
    }

    /// As in a field's name, dots nest, and `0` is the item of a list.
    pub(super) fn arg(mut self, name: &str, value: impl Serialize) -> Self {
        let mut place = &mut self.arguments;
        for key in name.split('.') {
            if key == "0" {
                *place = vec![Value::Null].into();
                place = &mut place[0];
            } else {
                place = &mut place[key];
            }
        }
        *place = text::value(value);
        self
    }

    /// Adds a table for the form's fields to fill, which is needed even if they leave it empty.
    pub(super) fn table(self, name: &str) -> Self {
        self.arg(name, Map::new())
    }

    pub(super) fn shelve(session: impl Serialize, is_archived: bool) -> Self {
        Self::new("sessions set").arg("id", session).arg("shelving.is_archived", is_archived)
    }

    pub(super) fn archive(session: impl Serialize, label: &str) -> Button {
        let undo = Self::shelve(&session, false);
        Self::shelve(&session, true).button(label).say("Archived the session").undo(undo)
    }

    pub(super) fn button(self, label: impl Display) -> Button {
        Button { action: self, label: label.to_string(), class: "", attributes: Vec::new() }
    }
}

impl Button {
    pub(super) fn class(self, class: &'static str) -> Self {
        Self { class, ..self }
    }

    pub(super) fn confirm(self, question: impl Display) -> Self {
        self.attribute("data-confirm", question)
    }

    /// Where to go afterwards.
    pub(super) fn then(self, address: impl Display) -> Self {
        self.attribute("data-then", address)
    }

    pub(super) fn then_open_session(self) -> Self {
        self.then("/session?id={session_id}&w={home}")
    }

    /// What to say afterwards, if the reply has no words of its own.
    pub(super) fn say(self, message: &str) -> Self {
        self.attribute("data-say", message)
    }

    /// What takes the action back, where its reply cannot say.
    pub(super) fn undo(self, action: Action) -> Self {
        self.attribute("data-undo", text::json(action))
    }

    /// The flag to set if the operation asks for consent, and the user gives it.
    pub(super) fn consent(self, flag: &str) -> Self {
        self.attribute("data-consent", flag)
    }

    /// Tells a screen reader which of several buttons with one label this is.
    pub(super) fn about(self, subject: impl Display) -> Self {
        let label = format!("{} {subject}", self.label);
        self.labelled(label)
    }

    pub(super) fn labelled(self, label: impl Display) -> Self {
        self.attribute("aria-label", label)
    }

    fn attribute(mut self, name: &'static str, value: impl Display) -> Self {
        self.attributes.push((name, value.to_string()));
        self
    }
}

impl HtmlSafe for Action {}
impl HtmlSafe for Button {}
