use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Outline {
    /// The definitions in source order, each container before its members.
    pub symbols: Vec<Symbol>,
    pub imports: Vec<Import>,
    /// The packages or namespaces that the file declares itself part of, with dots between parts.
    pub packages: Vec<String>,
    /// The names that the file uses, sorted. They are collected only for languages in which a name
    /// can be used without an import.
    pub mentions: Vec<String>,
    pub flaw: Option<Flaw>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Symbol {
    pub name: String,
    pub kind: Kind,
    /// The enclosing definition, or the type that a method written outside it belongs to.
    pub parent: Option<String>,
    /// How many definitions enclose this one in the source.
    pub depth: u16,
    /// Where the signature starts, after any decorators.
    pub line: u32,
    pub end_line: u32,
    /// The signature on one line, without comments. A long value is shown as `…`.
    pub signature: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    Module,
    Class,
    Struct,
    Enum,
    Interface,
    Trait,
    /// An `impl` block or an extension: members for a type that is defined elsewhere.
    Impl,
    Type,
    Function,
    Method,
    Macro,
    Test,
    Constant,
    Variable,
    Field,
    Variant,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Import {
    /// The module as written, such as `../shelf`, `crate::store` or `shop.parts`.
    pub module: String,
    /// The names taken from the module: `*` for everything, and none for the module itself.
    pub names: Vec<Binding>,
    pub visibility: Visibility,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Binding {
    pub name: String,
    /// The name in the importing file.
    pub local: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Visibility {
    /// The import is for the file's own use.
    Private,
    /// The import is passed on to whoever imports this file.
    Reexported,
    /// The code uses a qualified name, with no import statement.
    Inline,
}

/// Why an outline may lack definitions.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Flaw {
    SyntaxError {
        line: u32,
    },
    /// Parsing reached its limit of time or size at this line.
    CutShort {
        line: u32,
    },
}

impl Kind {
    pub fn is_type(self) -> bool {
        use Kind::*;
        matches!(self, Class | Struct | Enum | Interface | Trait | Impl | Type)
    }

    pub fn is_value(self) -> bool {
        matches!(self, Self::Constant | Self::Variable | Self::Field | Self::Variant)
    }
}

impl Binding {
    pub(crate) fn new(name: &str, alias: Option<&str>) -> Self {
        Self { name: name.to_owned(), local: alias.unwrap_or(name).to_owned() }
    }

    pub(crate) fn everything() -> Vec<Self> {
        vec![Self::new("*", None)]
    }
}
