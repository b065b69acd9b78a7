//! Front matter, read line by line. Real files break YAML's rules, and YAML would read `010` as a
//! number.

pub(crate) struct FrontMatter<'a> {
    lines: Vec<&'a str>,
    /// The indices of the lines between the two `---` lines.
    span: Option<std::ops::Range<usize>>,
    /// The top-level keys in lower case, each with its line number.
    keys: Vec<(usize, String)>,
}

impl<'a> FrontMatter<'a> {
    pub(crate) fn of(text: &'a str) -> Self {
        let lines: Vec<&str> = text.split_inclusive('\n').collect();
        let is_rule = |line: &&str| matches!(line.trim_end(), "---" | "...");
        let first = lines.iter().position(|it| !it.trim().is_empty());
        let span = first.filter(|at| is_rule(&lines[*at])).and_then(|at| {
            let inside = &lines[at + 1..];
            let length = inside.iter().position(is_rule)?;
            // A document without front matter may start with a horizontal rule.
            let mut filled = inside[..length].iter().filter(|it| !it.trim().is_empty());
            let has_keys = filled.clone().next().is_none() || filled.any(|it| key_of(it).is_some());
            has_keys.then_some(at + 1..at + 1 + length)
        });
        let keyed =
            span.clone().unwrap_or_default().filter_map(|at| Some((at + 1, key_of(lines[at])?)));
        let mut keys: Vec<(usize, String)> = keyed.collect();
        let margin = keys.iter().map(|it| indentation(lines[it.0 - 1])).min();
        keys.retain(|it| Some(indentation(lines[it.0 - 1])) == margin);
        Self { lines, span, keys }
    }

    pub(crate) fn body(&self) -> String {
        self.lines[self.body_start()..].concat()
    }

    pub(crate) fn body_start(&self) -> usize {
        self.span.as_ref().map_or(0, |it| it.end + 1)
    }

    pub(crate) fn keys(&self) -> impl Iterator<Item = (usize, &str)> {
        self.keys.iter().map(|(number, key)| (*number, key.as_str()))
    }

    pub(crate) fn text(&self, key: &str) -> Option<String> {
        let lines: Vec<&str> = self.value(key)?.into_iter().map(without_dash).collect();
        Some(unquoted(&lines.join(" ")).to_owned()).filter(|it| !it.is_empty() && it != "null")
    }

    /// Reads a list that is written in brackets, with commas, or as lines with dashes.
    pub(crate) fn list(&self, key: &str) -> Vec<String> {
        let lines = self.value(key).unwrap_or_default();
        match lines.first() {
            Some(first) if first.starts_with('-') => {
                lines.iter().map(|it| unquoted(without_dash(it)).to_owned()).collect()
            }
            _ => split_list(&lines.join(" ")),
        }
    }

    /// Returns the whole document with `key` set. Front matter is added if there was none.
    pub(crate) fn with(&self, key: &str, value: &str) -> String {
        let Some(span) = &self.span else {
            return format!("---\n{key}: {value}\n---\n\n{}", self.lines.concat());
        };
        let margin = self.keys().next().map_or("", |(number, _)| {
            let line = self.lines[number - 1];
            &line[..indentation(line)]
        });
        let (lines, name) = match self.lines_of(key) {
            Some(own) => {
                (own.clone(), self.lines[own.start].split(':').next().unwrap_or(key).into())
            }
            None => (span.end..span.end, format!("{margin}{key}")),
        };
        let (before, after) = (&self.lines[..lines.start], &self.lines[lines.end..]);
        format!("{}{name}: {value}\n{}", before.concat(), after.concat())
    }

    fn lines_of(&self, key: &str) -> Option<std::ops::Range<usize>> {
        let mut keys = self.keys().skip_while(|it| it.1 != key);
        let start = keys.next()?.0 - 1;
        let next = keys.next().map_or(self.span.as_ref()?.end, |it| it.0 - 1);
        let last = (start..next).rfind(|at| !without_comment(self.lines[*at]).is_empty())?;
        Some(start..last + 1)
    }

    fn value(&self, key: &str) -> Option<Vec<&'a str>> {
        let lines = &self.lines[self.lines_of(key)?];
        let all = [lines[0].split_once(':')?.1].into_iter().chain(lines[1..].iter().copied());
        let has_content = |it: &&str| !matches!(*it, "" | "|" | ">" | "|-" | ">-");
        Some(all.map(without_comment).filter(has_content).collect())
    }
}

/// Splits at commas, except inside quotes or braces.
pub(crate) fn split_list(text: &str) -> Vec<String> {
    let text = text.trim();
    let text = text.strip_prefix('[').and_then(|it| it.strip_suffix(']')).unwrap_or(text);
    let mut is_inside = false;
    let parts = text.split(|c| {
        is_inside ^= matches!(c, '"' | '{' | '}') && (c == '"' || !text.contains('"'));
        c == ',' && !is_inside
    });
    parts.map(|it| unquoted(it).to_owned()).filter(|it| !it.is_empty()).collect()
}

fn key_of(line: &str) -> Option<String> {
    let key = unquoted(line.split_once(':')?.0);
    let is_word = key.starts_with(char::is_alphabetic)
        && key.chars().all(|c| c.is_alphanumeric() || "_-".contains(c));
    is_word.then(|| key.to_lowercase().replace('-', "_"))
}

fn indentation(line: &str) -> usize {
    line.len() - line.trim_start().len()
}

fn without_dash(line: &str) -> &str {
    line.strip_prefix("- ").unwrap_or(line)
}

fn without_comment(line: &str) -> &str {
    let line = line.trim();
    match line.split_once(" # ") {
        _ if line.starts_with("# ") => "",
        Some((value, _)) if !line.ends_with(['"', '\'']) => value.trim_end(),
        _ => line,
    }
}

fn unquoted(text: &str) -> &str {
    let text = text.trim();
    ['"', '\''].iter().find_map(|it| text.strip_prefix(*it)?.strip_suffix(*it)).unwrap_or(text)
}
