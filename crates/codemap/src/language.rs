/// The functions with which JavaScript and TypeScript define a test.
pub(crate) const TEST_CALLS: [&str; 5] = ["describe", "it", "test", "suite", "context"];
/// The words that show that a Rust macro wraps ordinary items.
pub(crate) const RUST_ITEM_WORDS: [&str; 9] =
    ["fn", "struct", "enum", "trait", "impl", "mod", "use", "static", "const"];

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Language {
    Astro,
    Bash,
    C,
    Cpp,
    CSharp,
    Dart,
    Elixir,
    Go,
    Java,
    JavaScript,
    Kotlin,
    Lua,
    /// The cells of a Jupyter notebook in Python, as `cairn_repo` shows them.
    Notebook,
    Php,
    Python,
    Ruby,
    Rust,
    Scala,
    Svelte,
    Swift,
    Tsx,
    TypeScript,
    Vue,
    Zig,
}

impl Language {
    /// Tells the language by the file's name alone. `.h` counts as C here; [`Self::detect`] looks
    /// closer.
    pub fn from_name(name: &str) -> Option<Self> {
        let extension = name.rsplit_once('.').map_or("", |(_, extension)| extension);
        Some(match extension.to_ascii_lowercase().as_str() {
            "astro" => Self::Astro,
            "svelte" => Self::Svelte,
            "vue" => Self::Vue,
            "ipynb" => Self::Notebook,
            "sh" | "bash" | "bats" | "bashrc" => Self::Bash,
            "c" | "h" if extension != "C" => Self::C,
            "c" | "cc" | "cpp" | "cxx" | "c++" | "hh" | "hpp" | "hxx" | "h++" | "ipp" | "tpp"
            | "inl" | "cu" | "cuh" | "ino" => Self::Cpp,
            "cs" | "csx" => Self::CSharp,
            "dart" => Self::Dart,
            "ex" | "exs" => Self::Elixir,
            "go" => Self::Go,
            "java" => Self::Java,
            "js" | "jsx" | "mjs" | "cjs" => Self::JavaScript,
            "kt" | "kts" => Self::Kotlin,
            "lua" => Self::Lua,
            "php" | "phtml" => Self::Php,
            "py" | "pyi" | "pyw" => Self::Python,
            "rb" | "rake" | "gemspec" | "ru" => Self::Ruby,
            "rs" => Self::Rust,
            "scala" | "sc" | "sbt" => Self::Scala,
            "swift" => Self::Swift,
            "tsx" => Self::Tsx,
            "ts" | "mts" | "cts" => Self::TypeScript,
            "zig" => Self::Zig,
            "" if matches!(name, "Rakefile" | "Gemfile") => Self::Ruby,
            _ => return None,
        })
    }

    /// Tells the language by the file's name, and by its text for headers and scripts.
    pub fn detect(name: &str, text: &str) -> Option<Self> {
        let is_header = name.ends_with(['h', 'H']);
        let opening = &text[..text.floor_char_boundary(1000)];
        match Self::from_name(name) {
            Some(Self::C) if is_header && looks_like_objective_c(text) => None,
            Some(Self::C) if is_header && looks_like_cpp(text) => Some(Self::Cpp),
            // Flow's annotations are nearly TypeScript's.
            Some(Self::JavaScript) if opening.contains("@flow") => Some(Self::Tsx),
            Some(Self::Notebook) if !opening.starts_with("# Notebook in python") => None,
            None => from_shebang(text),
            known => known,
        }
    }

    /// The language of the code itself, which a component or a notebook has inside it.
    pub fn of_code(self) -> Self {
        match self {
            Self::Astro | Self::Svelte | Self::Vue => Self::TypeScript,
            Self::Notebook => Self::Python,
            other => other,
        }
    }

    /// The name that Markdown fences use.
    pub fn name(self) -> &'static str {
        self.name_and_grammar().0
    }

    pub(crate) fn grammar(self) -> tree_sitter::Language {
        self.name_and_grammar().1
    }

    fn name_and_grammar(self) -> (&'static str, tree_sitter::Language) {
        use tree_sitter_typescript::{LANGUAGE_TSX, LANGUAGE_TYPESCRIPT};
        let (name, grammar) = match self {
            Self::Astro => ("astro", LANGUAGE_TYPESCRIPT),
            Self::Svelte => ("svelte", LANGUAGE_TYPESCRIPT),
            Self::Vue => ("vue", LANGUAGE_TYPESCRIPT),
            Self::Bash => ("bash", tree_sitter_bash::LANGUAGE),
            Self::C => ("c", tree_sitter_c::LANGUAGE),
            Self::Cpp => ("cpp", tree_sitter_cpp::LANGUAGE),
            Self::CSharp => ("csharp", tree_sitter_c_sharp::LANGUAGE),
            Self::Dart => ("dart", tree_sitter_dart::LANGUAGE),
            Self::Elixir => ("elixir", tree_sitter_elixir::LANGUAGE),
            Self::Go => ("go", tree_sitter_go::LANGUAGE),
            Self::Java => ("java", tree_sitter_java::LANGUAGE),
            Self::JavaScript => ("javascript", tree_sitter_javascript::LANGUAGE),
            Self::Kotlin => ("kotlin", tree_sitter_kotlin_ng::LANGUAGE),
            Self::Lua => ("lua", tree_sitter_lua::LANGUAGE),
            Self::Php => ("php", tree_sitter_php::LANGUAGE_PHP),
            Self::Python | Self::Notebook => ("python", tree_sitter_python::LANGUAGE),
            Self::Ruby => ("ruby", tree_sitter_ruby::LANGUAGE),
            Self::Rust => ("rust", tree_sitter_rust::LANGUAGE),
            Self::Scala => ("scala", tree_sitter_scala::LANGUAGE),
            Self::Swift => ("swift", tree_sitter_swift::LANGUAGE),
            Self::Tsx => ("tsx", LANGUAGE_TSX),
            Self::TypeScript => ("typescript", LANGUAGE_TYPESCRIPT),
            Self::Zig => ("zig", tree_sitter_zig::LANGUAGE),
        };
        (name, grammar.into())
    }
}

fn looks_like_objective_c(header: &str) -> bool {
    header.contains("\n@interface ") || header.contains("\n@protocol ")
}

fn looks_like_cpp(header: &str) -> bool {
    const OPENINGS: [&str; 8] = [
        "class ",
        "namespace ",
        "template<",
        "template <",
        "public:",
        "using ",
        "virtual ",
        "constexpr ",
    ];
    header.lines().map(str::trim_start).any(|line| {
        OPENINGS.iter().any(|opening| line.starts_with(opening))
            || !line.starts_with(['*', '/']) && line.contains("std::")
    })
}

fn from_shebang(text: &str) -> Option<Language> {
    let command = text.strip_prefix("#!")?.lines().next()?;
    command.split(['/', ' ']).find_map(|word| {
        Some(match word.trim_end_matches(|c: char| c.is_ascii_digit() || c == '.') {
            "sh" | "bash" | "dash" => Language::Bash,
            "python" => Language::Python,
            "node" => Language::JavaScript,
            "ruby" => Language::Ruby,
            "php" => Language::Php,
            "lua" | "luajit" => Language::Lua,
            "elixir" => Language::Elixir,
            _ => return None,
        })
    })
}
