use tree_sitter::Node;

use crate::Kind;

/// What a language's rules say about one definition.
pub(crate) struct Definition<'t> {
    pub(crate) node: Node<'t>,
    pub(crate) kind: Kind,
    pub(crate) name: String,
    pub(crate) owner: Option<String>,
    /// The byte at which the signature ends.
    pub(crate) end: usize,
    pub(crate) value: Option<Node<'t>>,
    /// Text to end the signature with.
    pub(crate) suffix: String,
    pub(crate) members: Vec<Node<'t>>,
}

impl<'t> Definition<'t> {
    /// Starts a definition whose signature is all of `node`, until another method shortens it.
    pub(crate) fn new(node: Node<'t>, kind: Kind, name: &str) -> Self {
        Self {
            node,
            kind,
            name: name.to_owned(),
            owner: None,
            end: node.end_byte(),
            value: None,
            suffix: String::new(),
            members: Vec::new(),
        }
    }

    /// The signature ends where `body` starts.
    pub(crate) fn before(mut self, body: Option<Node>) -> Self {
        self.end = body.map_or(self.end, |body| self.end.min(body.start_byte()));
        self
    }

    /// The signature ends with `last`.
    pub(crate) fn ending_with(mut self, last: Option<Node>) -> Self {
        self.end = last.map_or(self.end, |last| last.end_byte());
        self
    }

    /// The signature ends where `body` starts, and the definitions in it are members.
    pub(crate) fn with_body(self, body: Option<Node<'t>>) -> Self {
        let members = body.map(crate::syntax::Syntax::parts).unwrap_or_default();
        self.before(body).with_members(members)
    }

    pub(crate) fn with_members(self, members: Vec<Node<'t>>) -> Self {
        Self { members, ..self }
    }

    /// The signature ends with `value`, which is shown only if it is short and holds no code.
    pub(crate) fn with_value(self, value: Option<Node<'t>>) -> Self {
        Self { value, ..self.before(value) }
    }

    pub(crate) fn followed_by(self, suffix: String) -> Self {
        Self { suffix, ..self }
    }

    /// Sets the type of a member that is written outside that type.
    pub(crate) fn owned_by(self, owner: Option<&str>) -> Self {
        Self { owner: owner.map(str::to_owned), ..self }
    }
}
