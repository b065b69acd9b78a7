//! The walker that every language's rules drive.

use std::{collections::HashSet, mem, ops::ControlFlow, time::Duration};

use tree_sitter::{Node, Range};

use crate::{
    Binding, Flaw, Import, Kind, Language, Outline, Symbol, Visibility,
    definition::Definition,
    parse::TimedParser,
    signature::{Signature, text_at},
    syntax::Syntax,
};

/// Real definitions nest a few levels. The limit keeps a hostile file from overflowing the stack.
const MAX_NESTING: usize = 100;
const MAX_NAME_BYTES: usize = 200;

pub(crate) struct Rules {
    /// Called for each top-level node and each member. `None` only means that it defined nothing.
    pub(crate) define: fn(Node, &mut Outliner) -> Option<()>,
    /// Called for every named node, bodies included. `Break` passes over the nodes below it.
    pub(crate) refer: fn(Node, &mut Outliner) -> ControlFlow<()>,
}

pub(crate) struct Outliner<'s> {
    pub(crate) source: &'s str,
    pub(crate) outline: Outline,
    pub(crate) parser: TimedParser<'s>,
    rules: &'static Rules,
    /// The open containers, as indexes of symbols.
    scope: Vec<usize>,
    /// What wrappers such as `export` or `template <…>` put before the next signatures.
    prefix: Signature,
    nesting: usize,
    imported: HashSet<Import>,
    mentions: foldhash::HashSet<&'s str>,
}

impl<'s> Outliner<'s> {
    pub(crate) fn new(
        source: &'s str,
        language: Language,
        rules: &'static Rules,
        time: Duration,
    ) -> Self {
        Self {
            source,
            outline: Outline::default(),
            parser: TimedParser::new(source, language, time),
            rules,
            scope: Vec::new(),
            prefix: Signature::default(),
            nesting: 0,
            imported: HashSet::new(),
            mentions: foldhash::HashSet::default(),
        }
    }

    pub(crate) fn finish(mut self) -> Outline {
        if let Some(end) = self.parser.truncated_at() {
            let line = self.source[..end].matches('\n').count() as u32 + 1;
            self.outline.flaw = Some(Flaw::CutShort { line });
        }
        self.outline.mentions = self.mentions.into_iter().map(str::to_owned).collect();
        self.outline.mentions.sort_unstable();
        self.outline
    }

    /// Parses a part of the text as if it were a file, and maps it within the open container.
    pub(crate) fn reparse(&mut self, part: Range) {
        if !self.parser.is_out_of_time()
            && let Some(tree) = self.parser.parse(Some(part))
        {
            self.read(tree.root_node());
        }
    }

    /// Collects the definitions and the references below `root`.
    pub(crate) fn read(&mut self, root: Node) {
        self.visit_parts(root);
        root.descend(|node| !node.is_named() || (self.rules.refer)(node, self).is_continue());
    }

    pub(crate) fn visit(&mut self, node: Node) {
        if self.nesting < MAX_NESTING {
            self.nesting += 1;
            if node.is_error() {
                self.visit_parts(node);
            } else {
                (self.rules.define)(node, self);
            }
            self.nesting -= 1;
        }
    }

    /// Visits the children of a node that defines nothing itself, such as an `if` or a list.
    pub(crate) fn visit_parts(&mut self, node: Node) -> Option<()> {
        for part in node.parts() {
            self.visit(part);
        }
        Some(())
    }

    /// Calls `define` for each of `parts`, with the text of `outer` up to the first of them as the
    /// start of the signature: `export` for a function, or `int` for both names in `int a, b`.
    pub(crate) fn each_prefixed<'t>(
        &mut self,
        outer: Node,
        parts: Vec<Node<'t>>,
        mut define: impl FnMut(&mut Self, Node<'t>) -> Option<()>,
    ) -> Option<()> {
        let end = parts.first()?.start_byte();
        let before = self.prefix.clone();
        self.prefix.append(self.source, outer, end);
        for part in parts {
            define(self, part);
        }
        self.prefix = before;
        Some(())
    }

    pub(crate) fn visit_prefixed(&mut self, outer: Node, parts: Vec<Node>) -> Option<()> {
        self.each_prefixed(outer, parts, |out, part| {
            out.visit(part);
            Some(())
        })
    }

    pub(crate) fn define(&mut self, definition: Definition) -> Option<()> {
        let Definition { node, name, owner, .. } = &definition;
        if name.is_empty() || name.len() > MAX_NAME_BYTES {
            return None;
        }
        let mut signature = self.prefix.clone();
        signature.row = None;
        signature.append(self.source, *node, self.safe_end(*node, definition.end));
        if let Some(value) = definition.value {
            signature.append_value(self.source, value);
        }
        signature.push_code(&definition.suffix);
        let line = signature.row.unwrap_or(node.start_position().row) as u32 + 1;
        let is_member =
            owner.is_some() || self.container().is_some_and(|outer| outer.kind.is_type());
        let symbol = Symbol {
            name: name.split_whitespace().collect::<Vec<_>>().join(" "),
            kind: match definition.kind {
                Kind::Function if is_member => Kind::Method,
                Kind::Variable if is_member => Kind::Field,
                kind => kind,
            },
            parent: owner.clone().or_else(|| self.container().map(|outer| outer.name.clone())),
            depth: self.scope.len() as u16,
            line,
            end_line: self.last_line(*node).max(line),
            signature: signature.finish(),
        };
        self.scope.push(self.outline.symbols.len());
        self.outline.symbols.push(symbol);
        let prefix = mem::take(&mut self.prefix);
        for member in definition.members {
            self.visit(member);
        }
        self.prefix = prefix;
        self.scope.pop();
        Some(())
    }

    /// Defines several names with one signature, as `a, b = 1, 2` does. It is worked out once.
    pub(crate) fn define_each<'t>(
        &mut self,
        names: &[&str],
        definition: impl FnOnce(&str) -> Definition<'t>,
    ) -> Option<()> {
        let (name, others) = names.split_first()?;
        let at = self.outline.symbols.len();
        self.define(definition(name))?;
        for name in others {
            let symbol = Symbol { name: (*name).to_owned(), ..self.outline.symbols[at].clone() };
            self.outline.symbols.push(symbol);
        }
        Some(())
    }

    /// A definition whose name is its `name` field.
    pub(crate) fn named<'t>(&self, node: Node<'t>, kind: Kind) -> Option<Definition<'t>> {
        Some(Definition::new(node, kind, self.text(node.field("name")?)))
    }

    /// Defines something whose signature is all before its `body` field.
    pub(crate) fn define_leaf(&mut self, node: Node, kind: Kind) -> Option<()> {
        self.define(self.named(node, kind)?.before(node.field("body")))
    }

    /// Defines something with members in its `body` field.
    pub(crate) fn define_container(&mut self, node: Node, kind: Kind) -> Option<()> {
        self.define(self.named(node, kind)?.with_body(node.field("body")))
    }

    /// Defines something that may be given a value after `=`.
    pub(crate) fn binding(&mut self, node: Node, kind: Kind, name: Node) -> Option<()> {
        self.define(Definition::new(node, kind, self.text(name)).with_value(node.assigned()))
    }

    pub(crate) fn container(&self) -> Option<&Symbol> {
        self.scope.last().map(|index| &self.outline.symbols[*index])
    }

    pub(crate) fn import(&mut self, module: &str, names: Vec<Binding>, visibility: Visibility) {
        let import = Import { module: module.to_owned(), names, visibility };
        if !module.is_empty() && !module.contains('\n') && self.imported.insert(import.clone()) {
            self.outline.imports.push(import);
        }
    }

    /// Imports the last part of a dotted path from the parts before it.
    pub(crate) fn import_member(&mut self, path: &str, alias: Option<&str>) {
        let (module, name) = path.rsplit_once('.').unwrap_or((path, "*"));
        self.import(module, vec![Binding::new(name, alias)], Visibility::Private);
    }

    /// Notes a type that the code spells out with its package.
    pub(crate) fn qualified_use(&mut self, path: &str) {
        if let Some((package, name)) = path.rsplit_once('.') {
            self.import(package, vec![Binding::new(name, None)], Visibility::Inline);
        }
    }

    pub(crate) fn declare_package(&mut self, name: &str) {
        self.outline.packages.push(name.to_owned());
    }

    pub(crate) fn mention(&mut self, name: &'s str) {
        self.mentions.insert(name);
    }

    pub(crate) fn text(&self, node: Node) -> &'s str {
        text_at(self.source, node.byte_range())
    }

    pub(crate) fn texts(&self, nodes: Vec<Node>) -> Vec<&'s str> {
        nodes.into_iter().map(|node| self.text(node)).collect()
    }

    /// A string literal without its quotes.
    pub(crate) fn unquoted(&self, node: Node) -> &'s str {
        self.text(node).trim_matches(['"', '\'', '`', '<', '>'])
    }

    /// Cuts a signature short near a syntax error, where a node can take in the bodies that follow
    /// it.
    fn safe_end(&self, node: Node, end: usize) -> usize {
        let head = if node.has_error() { text_at(self.source, node.start_byte()..end) } else { "" };
        let body = head.find(';').and_then(|end| head[..end].find('{'));
        let stops = [";\n", "{\n", "\\\n"].iter().filter_map(|stop| head.find(stop)).chain(body);
        stops.min().map_or(end, |stop| node.start_byte() + stop)
    }

    /// A node's last line that is not blank. Some grammars count the line ends after a definition
    /// as part of it.
    fn last_line(&self, node: Node) -> u32 {
        let line_ends = self.text(node).trim_end().bytes().filter(|byte| *byte == b'\n').count();
        (node.start_position().row + line_ends + 1) as u32
    }
}
