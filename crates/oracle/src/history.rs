//! What each model is sent of a chat's earlier turns.

use cairn_context::count_tokens;
use cairn_models::Message;

use crate::answer::{Exchange, ModelAnswer};

pub(super) struct History<'a> {
    kept: Vec<&'a Exchange>,
    /// The tokens of the longest history that any model gets.
    pub(super) tokens: usize,
    /// How many of the oldest turns had no room.
    pub(super) dropped: usize,
}

impl<'a> History<'a> {
    pub(super) fn within(exchanges: &'a [Exchange], models: &[&str], room: usize) -> Self {
        let answered: Vec<&Exchange> = without_retries(exchanges).collect();
        let (mut tokens, mut count) = (0, 0);
        for exchange in answered.iter().rev() {
            let answers = models.iter().filter_map(|model| answer_of(exchange, model));
            let longest = answers.map(count_tokens).max();
            let with_it = tokens + count_tokens(&exchange.question) + longest.unwrap_or(0);
            if with_it > room {
                break;
            }
            (tokens, count) = (with_it, count + 1);
        }
        let dropped = answered.len() - count;
        Self { kept: answered[dropped..].to_vec(), tokens, dropped }
    }

    /// The code opens the first message, where providers can cache it. A question that this model
    /// did not answer goes with the next. Also returns the tokens of the history.
    pub(super) fn conversation(
        &self,
        model: &str,
        code: &str,
        question: &str,
    ) -> (Vec<Message>, usize) {
        let mut messages = Vec::new();
        let mut pending = code.to_owned();
        let mut tokens = 0;
        for exchange in &self.kept {
            if exchange.question == question && !exchange.answers.iter().any(ModelAnswer::has_text)
            {
                continue;
            }
            pending += &exchange.question;
            tokens += count_tokens(&exchange.question);
            if let Some(text) = answer_of(exchange, model) {
                tokens += count_tokens(text);
                let reply = cairn_models::Reply { text: text.to_owned(), ..Default::default() };
                messages.extend([
                    Message::User(std::mem::take(&mut pending)),
                    Message::Assistant(reply),
                ]);
            }
        }
        messages.push(Message::User(pending + question));
        (messages, tokens)
    }
}

/// Of questions in a row that nobody answered, only the first is kept: the others were retries.
pub(super) fn without_retries(exchanges: &[Exchange]) -> impl Iterator<Item = &Exchange> {
    let is_answered = |exchange: &Exchange| exchange.answers.iter().any(ModelAnswer::has_text);
    let is_kept = move |(at, exchange): &(usize, &Exchange)| {
        is_answered(exchange) || *at == 0 || is_answered(&exchanges[at - 1])
    };
    exchanges.iter().enumerate().filter(is_kept).map(|(_, exchange)| exchange)
}

fn answer_of<'a>(exchange: &'a Exchange, model: &str) -> Option<&'a str> {
    Some(&exchange.answers.iter().find(|it| it.model == model && it.has_text())?.text)
}
