//! The names that languages give to constructors.

/// Whether a member of this name is called by writing the name of its type.
pub fn is_constructor(name: &str) -> bool {
    matches!(name, "__init__" | "new" | "constructor" | "init" | "initialize")
}
