//! A workflow file as text: its front matter, and the sections of its prose.

use std::collections::BTreeMap;

use crate::{Problem, yaml::plain};

/// The section that has a run's closing words.
pub(crate) const RESULT: &str = "result";
/// In prose, this stands for the task.
pub(crate) const ARGUMENTS: &str = "$ARGUMENTS";

pub(crate) struct Document<'a> {
    /// The front matter, padded with empty lines so that its line numbers are the file's.
    pub(crate) front: String,
    body: Vec<&'a str>,
    /// How many lines come before the body.
    offset: usize,
}

#[derive(Default)]
pub(crate) struct Section {
    /// The number of the section's first line of text.
    pub(crate) line: usize,
    pub(crate) text: String,
}

impl<'a> Document<'a> {
    pub(crate) fn split(text: &'a str) -> Result<Self, Problem> {
        let lines: Vec<&str> = text.trim_start_matches('\u{feff}').lines().collect();
        let whole = |body| Self { front: String::new(), body, offset: 0 };
        let is_rule = |line: &&str| line.trim_end() == "---";
        let first = lines.iter().position(|line| !line.trim().is_empty()).unwrap_or(0);
        if !lines.get(first).is_some_and(is_rule) {
            // Run as a plain prompt, a file with misplaced steps would lose their limits.
            if let Some(at) = lines.iter().position(is_rule)
                && !lines[..at].iter().any(|it| it.starts_with("```"))
            {
                let mut front = lines[at + 1..].iter().take_while(|it| !is_rule(it));
                if front.any(|it| it.starts_with("steps:")) {
                    let why = "front matter must be the first thing in the file";
                    return Err(Problem::at(at + 1, why));
                }
            }
            return Ok(whole(lines));
        }
        let rest = &lines[first + 1..];
        let starts_with_key = rest
            .iter()
            .find(|it| !it.trim().is_empty() && !it.starts_with('#'))
            .is_some_and(|it| is_rule(it) || key_of(it.trim_start()).is_some());
        match rest.iter().position(is_rule) {
            // A prompt may open with a rule.
            _ if !starts_with_key => Ok(whole(lines)),
            None => Err(Problem::at(first + 1, "this front matter has no closing `---`")),
            Some(length) => Ok(Self {
                front: "\n".repeat(first + 1) + &rest[..length].join("\n") + "\n",
                body: rest[length + 1..].to_vec(),
                offset: first + length + 2,
            }),
        }
    }

    /// The line and the value of a key, read without YAML's rules, which other tools do not keep.
    pub(crate) fn loose_value(&self, key: &str) -> Option<(usize, String)> {
        let lines: Vec<&str> = self.front.lines().collect();
        let margin = lines
            .iter()
            .find(|it| key_of(it.trim_start()).is_some())
            .map(|it| &it[..it.len() - it.trim_start().len()])?;
        let lines: Vec<&str> =
            lines.iter().map(|it| it.strip_prefix(margin).unwrap_or(it)).collect();
        let at = lines.iter().position(|line| key_of(line).is_some_and(|it| it == key))?;
        let first = lines[at].split_once(':')?.1.trim();
        let more = lines[at + 1..].iter().take_while(|it| it.starts_with(' ')).map(|it| it.trim());
        let start = [first].into_iter().filter(|it| !matches!(*it, "" | "|" | ">" | "|-" | ">-"));
        let value = start.chain(more).collect::<Vec<_>>().join(" ");
        let unquoted = ['"', '\''].iter().find_map(|it| value.strip_prefix(*it)?.strip_suffix(*it));
        Some((at + 1, unquoted.unwrap_or(&value).to_owned()))
    }

    pub(crate) fn body(&self) -> String {
        self.body.join("\n").trim().to_owned()
    }

    /// A section starts at a heading that is one of `names`, so any other heading is part of the
    /// prose. What comes before the first is under the empty name.
    pub(crate) fn sections(&self, names: &[String]) -> Result<BTreeMap<String, Section>, Problem> {
        let headings = self.headings();
        let exact =
            |name: &str| Vec::from_iter(headings.iter().filter(|it| it.1 == name).map(|it| it.0));
        // Where other headings are spelled as their steps are, a `## Result` belongs to a prompt.
        let is_exact = names.iter().any(|it| it != RESULT && !exact(it).is_empty());
        let mut starts = BTreeMap::from([(0, String::new())]);
        for name in names {
            let similar = headings
                .iter()
                .find(|it| plain(it.1) == plain(name) && !(is_exact && name == RESULT));
            match exact(name)[..] {
                [_, second, ..] => {
                    let why = format!("there are two sections `{name}`");
                    return Err(Problem::at(self.offset + second + 1, why));
                }
                [at] => starts.extend([(at + 1, name.clone())]),
                [] => starts.extend(similar.map(|it| (it.0 + 1, name.clone()))),
            }
        }
        let ends = starts.keys().skip(1).map(|start| start - 1).chain([self.body.len()]);
        let section = |((start, name), end): ((&usize, &String), usize)| {
            let lines = &self.body[*start..end];
            let blank = lines.iter().take_while(|it| it.trim().is_empty()).count();
            let text = lines[blank..].join("\n").trim_end().to_owned();
            (name.clone(), Section { line: self.offset + start + blank + 1, text })
        };
        Ok(starts.iter().zip(ends).map(section).collect())
    }

    /// The headings outside fenced code, each with its line in the body.
    fn headings(&self) -> Vec<(usize, &str)> {
        let mut headings = Vec::new();
        let mut open = None;
        for (at, line) in self.body.iter().enumerate() {
            let fence = ['`', '~']
                .iter()
                .map(|it| &line[..line.len() - line.trim_start_matches(*it).len()])
                .find(|it| it.len() >= 3);
            match (open, fence) {
                (None, Some(fence)) if !line[fence.len()..].contains('`') => open = Some(fence),
                (Some(start), Some(fence)) if fence.starts_with(start) => open = None,
                (None, _) => headings.extend(
                    line.strip_prefix("## ")
                        .or(line.strip_prefix("# "))
                        .map(|it| (at, it.trim().trim_matches('`'))),
                ),
                _ => {}
            }
        }
        headings
    }
}

fn key_of(line: &str) -> Option<String> {
    let key = line.split_once(':')?.0.trim_end().trim_matches('"');
    let is_word = !key.is_empty() && key.chars().all(|c| c.is_alphanumeric() || "_-".contains(c));
    is_word.then(|| plain(key))
}
