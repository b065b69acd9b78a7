//! Shorthands for navigating a syntax tree.

use tree_sitter::Node;

pub(crate) trait Syntax<'t>: Copy {
    fn field(self, name: &str) -> Option<Node<'t>>;
    /// The named children under a field that repeats.
    fn fields(self, name: &str) -> Vec<Node<'t>>;
    /// The named children, without comments.
    fn parts(self) -> Vec<Node<'t>>;
    /// The first child, named or not, of one of these kinds.
    fn part(self, kinds: &[&str]) -> Option<Node<'t>>;
    fn first_part(self) -> Option<Node<'t>>;
    /// Visits this node and those below it in order, going down wherever `visit` returns true.
    /// It does not recurse, so no nesting can overflow the stack.
    fn descend(self, visit: impl FnMut(Node<'t>) -> bool);

    fn parts_of(self, kinds: &[&str]) -> Vec<Node<'t>> {
        self.parts().into_iter().filter(|part| kinds.contains(&part.kind())).collect()
    }

    /// The first node of one of these kinds, at any depth.
    fn find(self, kinds: &[&str]) -> Option<Node<'t>> {
        let mut found = None;
        self.descend(|node| {
            if found.is_none() && kinds.contains(&node.kind()) {
                found = Some(node);
            }
            found.is_none()
        });
        found
    }

    /// The value after this node's own `=`.
    fn assigned(self) -> Option<Node<'t>> {
        let equals = self.part(&["="])?;
        self.parts().into_iter().find(|part| part.start_byte() >= equals.end_byte())
    }
}

impl<'t> Syntax<'t> for Node<'t> {
    fn field(self, name: &str) -> Option<Self> {
        self.child_by_field_name(name)
    }

    fn fields(self, name: &str) -> Vec<Self> {
        self.children_by_field_name(name, &mut self.walk()).filter(Node::is_named).collect()
    }

    fn parts(self) -> Vec<Self> {
        self.named_children(&mut self.walk()).filter(|child| !is_comment(*child)).collect()
    }

    fn part(self, kinds: &[&str]) -> Option<Self> {
        self.children(&mut self.walk()).find(|child| kinds.contains(&child.kind()))
    }

    fn first_part(self) -> Option<Self> {
        self.named_children(&mut self.walk()).find(|child| !is_comment(*child))
    }

    fn descend(self, mut visit: impl FnMut(Self) -> bool) {
        let mut cursor = self.walk();
        loop {
            if visit(cursor.node()) && cursor.goto_first_child() {
                continue;
            }
            while !cursor.goto_next_sibling() {
                if !cursor.goto_parent() {
                    return;
                }
            }
        }
    }
}

pub(crate) fn is_comment(node: Node) -> bool {
    node.kind().ends_with("comment")
}

/// The line on which `node` starts, counted from 1.
pub(crate) fn line_of(node: Node) -> u32 {
    node.start_position().row as u32 + 1
}
