//! Checks a template before it is compiled.

use minijinja::{
    Environment, Value,
    machinery::{Token, tokenize},
};

/// The compiler recurses once for each operator in a row, and could overflow its stack.
const MAX_OPERATORS: usize = 150;
const MAX_ELIFS: usize = 100;

/// An error comes with its line in `source`.
pub(crate) fn vet(
    environment: &Environment,
    source: &str,
    is_expression: bool,
) -> Result<(), (usize, String)> {
    let mut operators = 0;
    let mut elifs = 0;
    let mut expected = None;
    let mut is_pattern = false;
    for (token, span) in
        tokenize(source, is_expression, environment.syntax().clone()).map_while(Result::ok)
    {
        let problem = |message: String| Err((usize::from(span.start_line), message));
        match (&token, expected.take()) {
            (Token::Ident("not"), Some("test")) => expected = Some("test"),
            (Token::Ident(name), Some(kind)) if !has(environment, kind, name) => {
                return problem(format!("there is no {kind} `{name}`"));
            }
            (Token::Pipe, _) => expected = Some("filter"),
            (Token::Ident("is"), _) => expected = Some("test"),
            (Token::Ident("elif"), _) => elifs += 1,
            (Token::VariableStart | Token::BlockStart, _) => operators = 0,
            _ => {}
        }
        let literal = match &token {
            Token::Str(text) => Some(*text),
            Token::String(text) => Some(&**text),
            _ => None,
        };
        if let Some(Err(error)) = literal.filter(|_| is_pattern).map(regex::Regex::new) {
            return problem(format!(
                "bad pattern: {}",
                error.to_string().lines().last().unwrap_or_default()
            ));
        }
        is_pattern = matches!(token, Token::Ident("matching"))
            || is_pattern && matches!(token, Token::ParenOpen);
        let is_flat = matches!(
            token,
            Token::Int(_)
                | Token::Float(_)
                | Token::Comma
                | Token::Colon
                | Token::BraceOpen
                | Token::BraceClose
                | Token::Ident("true" | "false")
        );
        operators += usize::from(!is_flat && literal.is_none());
        if operators > MAX_OPERATORS || elifs > MAX_ELIFS {
            return problem(format!(
                "a tag may have {MAX_OPERATORS} names and operators, and a template {MAX_ELIFS} `elif`s; split this up"
            ));
        }
    }
    Ok(())
}

fn has(environment: &Environment, kind: &str, name: &str) -> bool {
    let question = environment.compile_expression_owned(format!("'{name}' is {kind}"));
    question.and_then(|it| it.eval(Value::UNDEFINED)).is_ok_and(|it| it.is_true())
}
