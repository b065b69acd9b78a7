//! Tokens that their vendors have given a fixed shape.

use std::{ops::Range, sync::LazyLock};

use regex::bytes::Regex;

use super::compile;

/// Each pattern starts with a literal, which keeps the scan fast. If a pattern has a group, only
/// the group is secret.
const SHAPES: &[&str] = &[
    // Code hosts, registries and CI
    r"gh[pousr]_[A-Za-z0-9]{20,}",
    r"github_pat_\w{22,}",
    r"gl(?:pat|dt|rt|cbt|ptt|ft|oas|agent)-[\w-]{20,}(?:\.\w\w\.\w+)?",
    r"AT(?:ATT3|BB|CTT3)[\w=-]{24,}",
    r"npm_[A-Za-z0-9]{36}\b",
    r"pypi-AgE[\w-]{40,}",
    r"rubygems_[0-9a-f]{32,}",
    r"dckr_[op]at_[\w-]{20,}",
    r"AKCp[A-Za-z0-9]{40,}",
    r"CCIPAT_\w{30,}",
    r"bk[ua]a?_[0-9a-f]{40}\b",
    r"sq[apu]_[0-9a-f]{40}\b",
    // Models
    r"sk-(?:proj|ant|or|svcacct|admin|lf)-[\w-]{16,}",
    r"sk-[A-Za-z0-9]{32,}",
    r"(?:hf|r8)_[A-Za-z0-9]{34,}",
    r"(?:gsk_|xai-|pplx-)[A-Za-z0-9]{40,}",
    r"(?:lsv2_[ps][tk]_|pcsk_|nvapi-)[\w-]{32,}",
    // Clouds
    r"A[KS]IA[A-Z0-9]{16}\b",
    r"AIza[\w-]{35}",
    r"GOCSPX-[\w-]{20,}",
    r"ya29\.[\w.-]{30,}",
    r"do[opr]_v1_[0-9a-f]{40,}",
    r"HRKU-[\w-]{30,}",
    r"(?:nfp|sbp|rnd|vc[kpi])_[A-Za-z0-9]{28,}",
    r"sb_secret_[\w-]{20,}",
    r"(?:pscale_(?:tkn|pw|oauth)_|fm[12][ar]?_|fo1_)[\w=+/.-]{32,}",
    r"dapi[0-9a-f]{32}\b",
    r"tskey-[a-z]+-[\w-]{20,}",
    r"pul-[0-9a-f]{40}\b",
    r"\.atlasv1\.([\w=-]{50,})",
    // Vaults
    r"hv[sbr]\.[\w-]{24,}",
    r"dp\.(?:pt|st|sa|ct)\.[\w.-]{36,}",
    r"ops_eyJ[\w+/=-]{40,}",
    r"AGE-SECRET-KEY-1[A-Z0-9]{50,}",
    // Payments and shops
    r"[sr]k_live_[A-Za-z0-9]{16,}",
    r"whsec_[A-Za-z0-9+/=]{24,}",
    r"sq0(?:atp|csp)-[\w-]{22,}",
    r"shp(?:at|ca|pa|ss)_[0-9a-fA-F]{32}\b",
    r"access_token\$production\$\w{16}\$([0-9a-f]{32})",
    // Mail and messages
    r"SG\.[\w-]{16,}\.[\w-]{16,}",
    r"(?:SK|key-)[0-9a-f]{32}\b",
    r"x(?:key|smtp)sib-[0-9a-f]{64}-\w{16}",
    r"xox[abeprs]-[0-9][A-Za-z0-9-]{10,}",
    r"xapp-[0-9]-[A-Za-z0-9-]{20,}",
    r"hooks\.slack\.com/services/(T\w+/B\w+/\w{16,})",
    r"/api/webhooks/[0-9]{17,}/([\w-]{60,})",
    r":(AA[\w-]{33})\b",
    // Monitoring and other tools
    r"sntry[su]_[\w+/=]{40,}",
    r"(?:glc_eyJ|glsa_)[\w+/=]{32,}",
    r"NRAK-[A-Z0-9]{27}\b",
    r"PMAK-[0-9a-f]{24}-[0-9a-f]{34}",
    r"(?:lin_api_|figd_|ntn_)[\w-]{38,}",
    r"sk\.eyJ[\w-]{20,}\.[\w-]{20,}",
    r"eyJ[\w-]{10,}\.eyJ[\w-]{10,}\.[\w-]{16,}",
];

static TOKEN: LazyLock<Regex> = LazyLock::new(|| compile(&SHAPES.join("|")));

pub(super) fn tokens(text: &str) -> impl Iterator<Item = Range<usize>> {
    TOKEN.captures_iter(text.as_bytes()).filter_map(|found| {
        let whole = found.get_match().range();
        let is_made_up =
            ["EXAMPLE", "xxxxxx", "XXXXXX"].iter().any(|it| text[whole.clone()].contains(it));
        let ends_a_number = text[..whole.start].ends_with(|c: char| c.is_ascii_digit());
        match found.iter().skip(1).flatten().next() {
            _ if is_made_up => None,
            // A Telegram bot's token starts with its number.
            Some(part) if text[whole.start..].starts_with(':') => {
                ends_a_number.then(|| part.range())
            }
            Some(part) => Some(part.range()),
            None => starts_a_word(&text[..whole.start]).then_some(whole),
        }
    })
}

/// Whether a token can start after `before`. `task-…` and `disk-…` contain `sk-`, but after an
/// escape such as `\n` or `%22` it does start a key. Inside a run of base64, any few letters turn
/// up by chance.
fn starts_a_word(before: &str) -> bool {
    let run = before
        .bytes()
        .rev()
        .take(40)
        .take_while(|it| it.is_ascii_alphanumeric() || b"+/".contains(it));
    match before.as_bytes() {
        [.., b'\\', _] | [.., b'%', _, _] | [] => true,
        [.., last] => !last.is_ascii_alphanumeric() && run.count() < 40,
    }
}
