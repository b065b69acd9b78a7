//! Rules for commands, by their leading words, and reading a command line to apply them.

use tree_sitter::{Node, Parser};

/// These programs have subcommands, so a rule for one includes its next word.
const WITH_SUBCOMMANDS: &str = "apt apt-get aws az brew bun bundle cairn cargo composer conda deno docker dotnet \
    flutter gcloud gem gh git go gradle gradlew hatch helm just kubectl make mix mvn npm npx pdm pip pip3 pipenv pipx \
    pnpm poetry rake ruff rustup swift terraform uv uvx yarn";
/// After one of these subcommands, a rule includes one more word, as in `npm run build`.
const NESTING_SUBCOMMANDS: [&str; 6] = ["run", "exec", "dlx", "x", "pip", "compose"];
/// These programs run whatever follows, so a rule for them has every word.
const RUNNERS: &str = "bash command dash doas env eval exec fish ksh nice nohup setsid sh source . ssh stdbuf sudo \
    time timeout watch xargs zsh";
/// A rule for one of these has every word too, unless a script's name follows.
const INTERPRETERS: [&str; 7] = ["python", "node", "ruby", "perl", "php", "lua", "awk"];
/// How deeply commands inside strings, as in `sh -c "..."`, are parsed.
const MAX_DEPTH: usize = 4;

/// Each rule is a command's leading words, written as in a shell.
#[derive(Clone, Default)]
pub struct Rules {
    pub allow: Vec<String>,
    pub deny: Vec<String>,
}

#[derive(Debug, PartialEq, Eq)]
pub enum Verdict {
    Allowed,
    /// This rule denies the command.
    Denied(String),
    Undecided,
}

pub struct CommandLine {
    /// Each simple command in the line, at any depth. A word that is not plain text is `None`.
    commands: Vec<Vec<Option<String>>>,
    /// Whether the line is only a chain of simple commands, with no substitution or output to a file.
    is_plain: bool,
}

impl Rules {
    pub fn judge(&self, line: &CommandLine) -> Verdict {
        if let Some(rule) = self.deny.iter().find(|rule| line.runs(rule)) {
            return Verdict::Denied(rule.clone());
        }
        let rules: Vec<_> = self.allow.iter().filter_map(|it| words_of(it)).collect();
        let is_covered =
            |command: &Vec<Option<String>>| rules.iter().any(|it| command.starts_with(it));
        if line.is_plain && !line.commands.is_empty() && line.commands.iter().all(is_covered) {
            Verdict::Allowed
        } else {
            Verdict::Undecided
        }
    }

    /// The error says why that text is no rule.
    pub fn check(rule: &str) -> Result<(), String> {
        let problem = || {
            format!("{rule:?} is no rule; write a command's leading words, such as \"cargo test\"")
        };
        words_of(rule).map(drop).ok_or_else(problem)
    }
}

impl CommandLine {
    pub fn parse(text: &str) -> Self {
        let mut parser = Parser::new();
        parser.set_language(&tree_sitter_bash::LANGUAGE.into()).expect("the grammar fits");
        let mut line = Self { commands: Vec::new(), is_plain: false };
        let Some(tree) = parser.parse(text, None) else { return line };
        // The grammar takes these for white space where a shell does not.
        let is_odd =
            |c: char| c != ' ' && c != '\t' && c != '\n' && (c.is_whitespace() || c.is_control());
        line.is_plain =
            !tree.root_node().has_error() && !text.contains(is_odd) && !joins_a_word(text);
        let mut stack = vec![tree.root_node()];
        while let Some(node) = stack.pop() {
            line.is_plain &= is_harmless(node, text);
            let children: Vec<Node> = node.named_children(&mut node.walk()).collect();
            if node.kind() == "command" {
                let words = children.iter().filter(|it| !it.kind().ends_with("redirect"));
                line.commands.push(words.map(|it| literal(*it, text)).collect());
            }
            stack.extend(children.into_iter().rev());
        }
        line
    }

    /// The rules to save when the user answers "always" for this line.
    pub fn suggested_rules(&self) -> Vec<String> {
        let mut rules = Vec::new();
        for rule in self.commands.iter().filter_map(|it| rule_for(it)) {
            if !rules.contains(&rule) {
                rules.push(rule);
            }
        }
        rules
    }

    /// Whether the line runs that command, also behind a path, options, `sh -c` or a wrapper.
    pub fn runs(&self, rule: &str) -> bool {
        let rule: Vec<String> = words_of(rule).into_iter().flatten().flatten().collect();
        !rule.is_empty() && self.has(&rule, MAX_DEPTH)
    }

    fn has(&self, rule: &[String], depth: usize) -> bool {
        self.commands.iter().any(|command| {
            let words = command.iter().map(|it| it.as_deref().unwrap_or_default());
            let words: Vec<&str> = words.skip_while(|it| it.contains('=')).collect();
            let is_runner = words.first().is_some_and(|it| is_among(RUNNERS, program(it)));
            let has_as_text = |word: &&str| {
                depth > 0 && word.contains(' ') && Self::parse(word).has(rule, depth - 1)
            };
            let mut starts = 0..if is_runner { words.len() } else { 1 };
            starts.any(|at| starts_with_rule(&words[at..], rule))
                || is_runner && words.iter().any(has_as_text)
        })
    }
}

/// Options may stand between the rule's words, each with a value. Those in the rule may be anywhere.
fn starts_with_rule(words: &[&str], rule: &[String]) -> bool {
    let ([name, words @ ..], [wanted, rule @ ..]) = (words, rule) else { return false };
    let (options, subcommands): (Vec<_>, Vec<_>) = rule.iter().partition(|it| it.starts_with('-'));
    let mut rest = subcommands.as_slice();
    let mut may_be_value = false;
    for word in words {
        match rest {
            [next, later @ ..] if next == word => rest = later,
            [_, ..] if !may_be_value && !word.starts_with(['-', '+']) => return false,
            _ => {}
        }
        may_be_value = word.starts_with('-');
    }
    program(name) == program(wanted)
        && rest.is_empty()
        && options.iter().all(|it| has_option(words, it))
}

/// `-rf` is also `-fr` and `-r -f`.
fn has_option(words: &[&str], option: &str) -> bool {
    let letters =
        |word: &str| word.strip_prefix('-').filter(|it| !it.starts_with('-')).map(str::to_owned);
    let given: String = words.iter().filter_map(|it| letters(it)).collect();
    words.contains(&option)
        || letters(option).is_some_and(|it| it.chars().all(|it| given.contains(it)))
}

fn rule_for(command: &[Option<String>]) -> Option<String> {
    let start = command.iter().position(|it| !it.as_ref().is_some_and(|it| it.contains('=')))?;
    let words: Vec<&str> = command[start..].iter().map(|it| it.as_deref().unwrap_or("-")).collect();
    let name = program(words[0]);
    let is_word = |at: usize| words.get(at).is_some_and(|it| !it.starts_with('-'));
    let is_interpreter = |at: usize| {
        let name = program(words[at]).trim_end_matches(|c: char| c.is_ascii_digit() || c == '.');
        INTERPRETERS.contains(&name)
    };
    let mut length = if is_among(RUNNERS, name) {
        words.len()
    } else if !is_among(WITH_SUBCOMMANDS, name) {
        1
    } else if is_word(1) && !NESTING_SUBCOMMANDS.contains(&words[1]) {
        2
    } else if is_word(1) && is_word(2) && !is_among(RUNNERS, words[2]) {
        3
    } else {
        words.len()
    };
    if is_interpreter(length - 1) {
        length = match words.get(length) {
            Some(&"-m") if is_word(length + 1) => length + 2,
            _ if is_word(length) => length + 1,
            // With no more words, the rule would cover any script.
            None => return None,
            _ => words.len(),
        };
    }
    let is_bare = length == 1
        && (is_among(RUNNERS, name) || is_among(WITH_SUBCOMMANDS, name) && name != "make");
    if is_bare {
        return None;
    }
    let words: Option<Vec<String>> =
        command[..start + length].iter().map(|it| it.as_deref().map(quoted)).collect();
    words.map(|it| it.join(" "))
}

/// Returns `None` unless `rule` is one simple command of plain words.
fn words_of(rule: &str) -> Option<Vec<Option<String>>> {
    let CommandLine { mut commands, is_plain } = CommandLine::parse(rule);
    commands.pop().filter(|it| is_plain && commands.is_empty() && it.iter().all(Option::is_some))
}

fn is_harmless(node: Node, text: &str) -> bool {
    match node.kind() {
        "program"
        | "list"
        | "pipeline"
        | "redirected_statement"
        | "command"
        | "command_name"
        | "comment"
        | "number"
        | "string"
        | "raw_string"
        | "concatenation"
        | "simple_expansion"
        | "variable_name"
        | "special_variable_name"
        | "file_descriptor" => true,
        "word" | "string_content" => {
            !text[node.byte_range()].contains('`') && !text[node.byte_range()].contains("$(")
        }
        "variable_assignment" => node.parent().is_some_and(|it| it.kind() == "command"),
        "file_redirect" => {
            let redirect: String = text[node.byte_range()].split_whitespace().collect();
            let redirect = redirect.trim_start_matches(|c: char| c.is_ascii_digit());
            let is_one = node.children_by_field_name("destination", &mut node.walk()).count() <= 1;
            let reads = redirect.strip_prefix('<').is_some_and(|it| {
                !it.starts_with(['>', '&'])
                    && !it.contains("/dev/")
                    && !it.contains(['$', '\\', '"', '\''])
            });
            is_one && (reads || [">&1", ">&2", ">/dev/null", "&>/dev/null"].contains(&redirect))
        }
        _ => false,
    }
}

/// The text that a shell makes of `node`. Returns `None` if that involves any expansion.
fn literal(node: Node, text: &str) -> Option<String> {
    let own = &text[node.byte_range()];
    let parts = || node.named_children(&mut node.walk()).map(|it| literal(it, text)).collect();
    match node.kind() {
        "word" if own.contains(['*', '?', '[', '{']) => None,
        "word" => {
            Some(own.split("\\\\").map(|it| it.replace('\\', "")).collect::<Vec<_>>().join("\\"))
        }
        "number" => Some(own.to_owned()),
        "raw_string" => Some(own.get(1..own.len() - 1)?.to_owned()),
        "string" => Some(own.get(1..own.len() - 1)?)
            .filter(|it| !it.contains(['$', '`', '\\']))
            .map(str::to_owned),
        "command_name" | "concatenation" => parts(),
        "variable_assignment" => {
            let value = node
                .child_by_field_name("value")
                .map_or(Some(String::new()), |it| literal(it, text));
            Some(format!("{}={}", own.split('=').next()?, value?))
        }
        _ => None,
    }
}

/// A backslash at a line's end makes one word of two, unless a space stands before it.
fn joins_a_word(text: &str) -> bool {
    text.match_indices("\\\n").any(|(at, _)| !text[..at].ends_with(' '))
}

fn quoted(word: &str) -> String {
    let is_plain = |c: char| c.is_alphanumeric() || "-_./:@%+,~".contains(c);
    match word.split_once('=') {
        Some((name, value)) if name.chars().all(is_plain) && !value.is_empty() => {
            format!("{name}={}", quoted(value))
        }
        _ if !word.is_empty() && word.chars().all(is_plain) => word.to_owned(),
        _ => format!("'{}'", word.replace('\'', r#"'"'"'"#)),
    }
}

fn program(word: &str) -> &str {
    word.rsplit('/').next().unwrap_or(word)
}

fn is_among(list: &str, word: &str) -> bool {
    list.split(' ').any(|it| it == word)
}
