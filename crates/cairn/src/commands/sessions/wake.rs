//! `cairn sessions wake`.

use cairn_host::operations::oversight::waking::{SetWaking, WakeNow, Waking};
use cairn_sessions::{Link, Snooze, WakeSettings};
use clap::{Args, builder::BoolishValueParser};

use super::WAITING;
use crate::{arguments::parse_budget, cli::Cli, commands::session_flags::DetachFlag};

const MAX_SECONDS: u32 = 7 * 24 * 3600;

#[derive(Args)]
#[command(after_help = "A TIME is 90s, 10m or 2h, and 0 for none.")]
pub(super) struct Arguments {
    id: String,
    /// Give it its updates at once
    #[arg(long)]
    now: bool,
    /// Whether an update wakes it
    #[arg(long, value_name = "on|off", value_parser = BoolishValueParser::new(), hide_possible_values = true)]
    auto: Option<bool>,
    /// For this long, only a request for attention wakes it
    #[arg(long, value_name = "TIME", value_parser = parse_seconds)]
    snooze: Option<u32>,
    /// --auto and --snooze are for this lane or linked session alone
    #[arg(long, value_name = "NAME|ID")]
    lane: Option<String>,
    /// The least time from one automatic wake to the next
    #[arg(long, value_name = "TIME", value_parser = parse_seconds)]
    min_interval: Option<u32>,
    /// Also wake it when it has been idle for this long
    #[arg(long, value_name = "TIME", value_parser = parse_seconds)]
    idle: Option<u32>,
    /// Pause after so many automatic turns since you last spoke to it
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    max_turns: Option<u32>,
    /// Likewise, after so many tokens in them
    #[arg(long, value_name = "N", value_parser = parse_budget)]
    max_tokens: Option<usize>,
    #[command(flatten)]
    detach_flag: DetachFlag,
}

pub(super) fn run(cli: &Cli, arguments: Arguments) -> anyhow::Result<()> {
    let settings = SetWaking {
        id: arguments.id.clone(),
        target: arguments.lane,
        auto_wake: arguments.auto,
        snooze_seconds: arguments.snooze,
        min_interval_seconds: arguments.min_interval,
        idle_seconds: arguments.idle,
        automatic_turns: arguments.max_turns.map(|it| it as usize),
        automatic_tokens: arguments.max_tokens,
    };
    let waking = cli.run_hosted(WAITING, settings)?;
    if !arguments.now {
        return cli.print(&describe(&waking), &waking);
    }
    let report = cli.run_hosted(WAITING, WakeNow { id: arguments.id })?;
    arguments.detach_flag.attach(cli, report).map(drop)
}

fn describe(Waking { overseer, links }: &Waking) -> String {
    let WakeSettings {
        auto_wake,
        min_interval_seconds,
        idle_seconds,
        automatic_turns,
        automatic_tokens,
    } = overseer.waking;
    let switch = |is_on: bool, snooze: Snooze| {
        let left = Some(snooze.seconds_left()).filter(|it| *it > 0);
        let snoozed = left.map(|it| format!(", snoozed for {it} s")).unwrap_or_default();
        format!("{}{snoozed}", if is_on { "on" } else { "off" })
    };
    let of_link = |link: &Link| {
        let name = link.lane.as_ref().map(|it| format!(" ({it})")).unwrap_or_default();
        let own = switch(link.auto_wake.unwrap_or(auto_wake), link.snooze);
        format!("  {}{name}: {own}; pending updates: {}\n", link.target, link.new_updates())
    };
    let held = if overseer.is_held { ", but held since you stopped it" } else { "" };
    let timer = if idle_seconds > 0 { format!("{idle_seconds} s") } else { "off".to_owned() };
    format!(
        "Auto-wake: {}{held}\n{}Minimum interval: {min_interval_seconds} s\nIdle timer: {timer}\nAutomatic turns: {} of {automatic_turns}, and {} of {automatic_tokens} tokens\n",
        switch(auto_wake, overseer.snooze),
        links.iter().map(of_link).collect::<String>(),
        overseer.automatic_turns,
        overseer.automatic_tokens,
    )
}

fn parse_seconds(text: &str) -> Result<u32, &'static str> {
    let text = text.trim().to_ascii_lowercase();
    let units = [("s", 1), ("m", 60), ("h", 3600), ("", 1)];
    let seconds = |(unit, length): (&str, u32)| {
        text.strip_suffix(unit)?.parse::<u32>().ok()?.checked_mul(length)
    };
    let found = units.into_iter().find_map(seconds).or((text == "off").then_some(0));
    found
        .filter(|it| *it <= MAX_SECONDS)
        .ok_or("give a time of up to a week, such as 90s, 10m or 2h")
}
