use std::ffi::OsString;

use cairn_context::{PackRequest, Preset};
use cairn_repo::RemoteAddress;
use cairn_tools::commands::PackFiles;
use clap::{Args, ValueEnum};

use crate::{
    arguments::{Directory, parse_budget, text_or_stdin},
    cli::Cli,
    delivery::Delivery,
    remote::RemoteChoice,
};

#[derive(Args)]
#[command(after_help = include_str!("../help/pack.txt"))]
pub(crate) struct Arguments {
    /// Files, folders, globs or FILE:A-B, after a git URL if you like [default: everything]
    #[arg(value_name = "PATH[:A-B]")]
    paths: Vec<OsString>,
    /// Include PATH as a code map; may be repeated
    #[arg(long = "map", value_name = "PATH")]
    maps: Vec<OsString>,
    /// The most tokens that the package may have, such as 8000 or 32k [default: no limit]
    #[arg(long, value_name = "N", value_parser = parse_budget)]
    budget: Option<usize>,
    /// Include a diff: uncommitted, staged, unstaged, back:N, mergebase:X, a revision, or A..B
    #[arg(long, value_name = "SPEC")]
    diff: Option<String>,
    /// Instructions to end the package with
    #[arg(long, value_name = "NAME", default_value = "standard", ignore_case = true)]
    preset: PresetName,
    /// Your own instructions; - reads them from stdin
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    prompt: Option<String>,
    #[command(flatten)]
    delivery: Delivery,
    #[command(flatten)]
    source: RemoteChoice,
    #[command(flatten)]
    pub(super) at: Directory,
}

#[derive(Clone, Copy, ValueEnum)]
enum PresetName {
    /// None
    Standard,
    /// Ask for a plan
    Plan,
    /// Ask for a review; includes the uncommitted diff
    Review,
    /// Ask whether a change did what was agreed; includes the diff, and only files that you name
    DiffFollowUp,
    /// Have an agent with Cairn's tools build --prompt; shows the files as code maps
    McpBuilder,
}

pub(super) fn run(cli: Cli, mut arguments: Arguments) -> anyhow::Result<()> {
    let is_url = |it: &str| RemoteAddress::is_url(it) && !cli.folder.join(it).exists();
    let url = arguments.paths.iter().position(|it| it.to_str().is_some_and(is_url));
    arguments.source.take_from(&mut arguments.paths, url);
    let (cli, _fetched) = &arguments.source.open(cli)?;
    let request = PackRequest {
        paths: arguments.paths,
        maps: arguments.maps,
        budget: arguments.budget,
        diff: arguments.diff,
        prompt: text_or_stdin(arguments.prompt.unwrap_or_default())?,
        format: arguments.delivery.format.into(),
        preset: match arguments.preset {
            PresetName::Standard => Preset::Standard,
            PresetName::Plan => Preset::Plan,
            PresetName::Review => Preset::Review,
            PresetName::DiffFollowUp => Preset::DiffFollowUp,
            PresetName::McpBuilder => Preset::McpBuilder,
        },
        may_spool: arguments.delivery.can_stream(),
        ..PackRequest::default()
    };
    let mut package = cli.run(PackFiles(request))?;
    if arguments.delivery.can_stream() {
        arguments.delivery.stream(cli, &mut package)?;
    } else {
        arguments.delivery.deliver(cli, &package.text, &package)?;
    }
    cli.report.package(&package);
    Ok(())
}
