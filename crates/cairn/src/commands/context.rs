use cairn_context::{Context, ContextRequest, Preset, Strength};
use cairn_oracle::{builder::Built, commands::BuildContext};
use cairn_repo::RemoteAddress;
use clap::{Args, ValueEnum};

use crate::{
    arguments::{Directory, RootChoice, parse_budget, text_or_stdin},
    cli::Cli,
    delivery::Delivery,
    failure::Usage,
    remote::RemoteChoice,
};

#[derive(Args)]
#[command(after_help = include_str!("../help/context.txt"))]
pub(crate) struct Arguments {
    /// A few words or a whole issue report; - reads it from stdin
    #[arg(required = true)]
    task: Vec<String>,
    /// The most tokens that the package may have, such as 8000 or 32k
    #[arg(long, value_name = "N", default_value = "60000", value_parser = parse_budget)]
    budget: usize,
    /// Have your model explore and improve the choice, which costs tokens; --for and --model imply it
    #[arg(long)]
    discover: bool,
    /// What your models should give. With no model, the package asks its reader for that
    #[arg(long = "for", value_name = "PURPOSE", ignore_case = true)]
    purpose: Option<Purpose>,
    /// Use no model, whatever the other options say
    #[arg(long)]
    no_model: bool,
    #[command(flatten)]
    delivery: Delivery,
    #[command(flatten)]
    source: RemoteChoice,
    #[command(flatten)]
    pub(super) within: RootChoice,
    #[command(flatten)]
    pub(super) at: Directory,
}

#[derive(Clone, Copy, ValueEnum)]
enum Purpose {
    /// The package itself
    Clarify,
    /// An answer, with evidence
    Question,
    /// A plan for the change
    Plan,
    /// A review of the uncommitted changes, whose diff is included
    Review,
}

pub(super) fn run(cli: Cli, mut arguments: Arguments) -> anyhow::Result<()> {
    let url = match &arguments.task[..] {
        [first, ..] if RemoteAddress::is_git_url(first) => Some(0),
        [_, second] if RemoteAddress::is_git_url(second) => Some(1),
        _ => None,
    };
    arguments.source.take_from(&mut arguments.task, url);
    anyhow::ensure!(!arguments.task.is_empty(), Usage("give a task after the URL".into()));
    let (cli, _fetched) = &arguments.source.open(cli)?;
    let request = ContextRequest {
        task: text_or_stdin(arguments.task.join(" "))?,
        budget: arguments.budget,
        compare: None,
        format: arguments.delivery.format.into(),
        preset: match arguments.purpose.unwrap_or(Purpose::Clarify) {
            Purpose::Clarify => Preset::Standard,
            Purpose::Question => Preset::Question,
            Purpose::Plan => Preset::Plan,
            Purpose::Review => Preset::Review,
        },
    };
    let asks_for_models =
        arguments.discover || arguments.purpose.is_some() || cli.typed_model.is_some();
    let uses_models = asks_for_models && !arguments.no_model && !cli.is_in_session();
    let streams = arguments.delivery.is_plain_stdout(cli);
    let wants_answer = uses_models && request.preset != Preset::Standard;
    let built = cli.watch(streams, |call, listener| {
        call.run(BuildContext { request, uses_models, listener })
    })?;
    let Built { context, discovery, consultation } = &built;
    match consultation {
        Some(streamed) if streams => cli.print(&streamed.perspectives(), &built)?,
        Some(answered) if cli.json || answered.has_text() => {
            // The answer has been paid for, so it is shown rather than lost.
            if let Err(error) = arguments.delivery.deliver(cli, &answered.text(), &built) {
                cli.print(&answered.text(), &built)?;
                return cli.conclude(answered).and(Err(error));
            }
        }
        // An error message must not replace what a file or the clipboard holds.
        Some(_) => {}
        None => arguments.delivery.deliver(cli, &context.package.text, &built)?,
    }
    cli.report.package(&context.package);
    match discovery {
        Some(discovery) if discovery.fell_back.is_none() => {}
        _ => report_match(cli, context),
    }
    if let Some(discovery) = discovery {
        cli.report.say(&discovery.to_string());
    }
    if wants_answer && consultation.is_none() {
        cli.report
            .say("No model is set up to answer, so this is the package for one; see `cairn setup`");
    } else if uses_models && arguments.discover && discovery.is_none() {
        cli.report.say("No model is set up to explore, so none has; see `cairn setup`");
    }
    if let Some(consultation) = consultation {
        cli.conclude(consultation)?;
    }
    Ok(())
}

fn report_match(cli: &Cli, context: &Context) {
    let advice = "name a file, a function or an error message";
    match context.strength {
        Strength::Strong => {
            let best: Vec<String> =
                context.ranking.iter().take(3).map(|file| file.path.to_string()).collect();
            cli.report.say(&format!("Best matches: {}", best.join(", ")));
        }
        Strength::Weak => {
            cli.report.say(&format!("Weak match: little here has the task's words; {advice}"))
        }
        Strength::None => {
            cli.report.say(&format!("No match: no file has any of the task's words; {advice}"))
        }
    }
}
