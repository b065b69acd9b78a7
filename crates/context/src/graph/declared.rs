//! Languages in which a file declares its package, and a name says nothing of its file. The index
//! tells which files seem to define it, and their outlines tell which of those the user can see.

use cairn_codemap::{Language, Outline, Visibility};

use super::{Graph, Uses, top_level};
use crate::{index::FileId, sources::Source};

/// A name that more files define is too common to mean any one of them.
const MAX_DEFINERS: usize = 200;

struct Reference<'a> {
    name: String,
    /// The package that the name is taken from, if the using file says.
    package: Option<&'a str>,
    /// Whether the package is written inline in the code, where it may be relative to another.
    is_inline: bool,
}

pub(super) fn add_uses(
    graph: &Graph,
    id: FileId,
    user: &Source,
    language: Language,
    uses: &mut Uses,
) {
    let wanted = references(user, language);
    let likely_definers =
        graph.likely_definers(id, wanted.iter().map(|wanted| wanted.name.as_str()));
    for (wanted, files) in wanted.iter().zip(likely_definers) {
        if files.len() > MAX_DEFINERS && wanted.package.is_none() {
            continue;
        }
        let sources = files.into_iter().filter_map(|file| Some((file, graph.sources.get(file)?)));
        let definers: Vec<_> = sources
            .filter(|(_, source)| top_level(source).any(|symbol| symbol.name == wanted.name))
            .collect();
        // C# may import in another file, with `global using`.
        let is_only_definer =
            language == Language::CSharp && definers.len() == 1 && wanted.package.is_none();
        let visible = definers.iter().filter(|(_, source)| {
            is_only_definer || can_see(&user.outline, wanted, &source.outline, language)
        });
        if let Some(file) = graph.nearest(id, visible.map(|(file, _)| *file)) {
            uses.entry(file).or_default().insert(wanted.name.clone());
        }
    }
}

fn references(user: &Source, language: Language) -> Vec<Reference<'_>> {
    let mut wanted = Vec::new();
    let mut known: foldhash::HashSet<&str> =
        top_level(user).map(|symbol| symbol.name.as_str()).collect();
    for import in &user.outline.imports {
        let is_inline = import.visibility == Visibility::Inline;
        for binding in import.names.iter().filter(|binding| binding.name != "*") {
            wanted.push(Reference {
                name: binding.name.clone(),
                package: Some(&import.module),
                is_inline,
            });
            if !is_inline {
                known.insert(binding.local.as_str());
            }
        }
        // A static import, or one of a nested type: the module is itself a type.
        if let Some((package, owner)) = import
            .module
            .rsplit_once('.')
            .filter(|(_, owner)| owner.starts_with(char::is_uppercase))
        {
            wanted.push(Reference { name: owner.to_owned(), package: Some(package), is_inline });
        }
    }
    // In C#, `[Audit]` means `AuditAttribute`.
    let endings: &[&str] = if language == Language::CSharp { &["", "Attribute"] } else { &[""] };
    for mention in user.outline.mentions.iter().filter(|mention| !known.contains(mention.as_str()))
    {
        let name = |ending| Reference {
            name: format!("{mention}{ending}"),
            package: None,
            is_inline: false,
        };
        wanted.extend(endings.iter().map(name));
    }
    wanted
}

fn can_see(user: &Outline, wanted: &Reference, definer: &Outline, language: Language) -> bool {
    if let Some(package) = wanted.package {
        let is_relative = |outer: &str| wanted.is_inline && outer.ends_with('.');
        let mut outers =
            definer.packages.iter().filter_map(|declared| declared.strip_suffix(package));
        return outers.any(|outer| outer.is_empty() || is_relative(outer));
    }
    let sees_outer_packages = matches!(language, Language::CSharp | Language::Scala);
    let is_visible = |package: &String| {
        let is_own = |own: &String| match own.strip_prefix(package.as_str()) {
            Some(rest) => rest.is_empty() || sees_outer_packages && rest.starts_with('.'),
            None => false,
        };
        let mut imported = user.imports.iter().filter(|import| import.module == *package);
        user.packages.iter().any(is_own)
            || imported.any(|import| import.names.iter().any(|binding| binding.name == "*"))
    };
    definer.packages.is_empty() || definer.packages.iter().any(is_visible)
}
