"""Configures the real agents to talk to the scripted model and to nothing else."""

import json
from pathlib import Path

CODEX = """\
model = "mock-model"
model_provider = "mock"
check_for_update_on_startup = false
web_search = "disabled"
analytics.enabled = false
feedback.enabled = false
otel.metrics_exporter = "none"

[model_providers.mock]
name = "mock"
base_url = "{url}/v1"
env_key = "MOCK_KEY"
wire_api = "responses"

[features]
plugins = false
remote_plugin = false
apps = false
api_key_model_discovery = false
daemon_auto_start = false
unbounded_connection_retries = false
"""

GEMINI = {
    "security": {"auth": {"selectedType": "gemini-api-key"}},
    "general": {"enableAutoUpdate": False, "enableAutoUpdateNotification": False},
    "privacy": {"usageStatisticsEnabled": False},
    "telemetry": {"enabled": False},
    "tools": {"useRipgrep": False},
}

# Environment variables that are set to 1.
ENABLED_FLAGS = [
    "NO_BROWSER",
    "DO_NOT_TRACK",
    "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC",
    "CLAUDE_CODE_DISABLE_OFFICIAL_MARKETPLACE_AUTOINSTALL",
    "DISABLE_TELEMETRY",
    "DISABLE_ERROR_REPORTING",
    "DISABLE_AUTOUPDATER",
    "OPENCODE_PURE",
    "OPENCODE_DISABLE_AUTOUPDATE",
    "OPENCODE_DISABLE_MODELS_FETCH",
    "OPENCODE_DISABLE_LSP_DOWNLOAD",
    "OPENCODE_DISABLE_DEFAULT_PLUGINS",
    "OPENCODE_DISABLE_CLAUDE_CODE",
]


def configure(home: Path, url: str) -> dict[str, str]:
    """Writes the agents' config files into `home`, and returns their environment variables."""
    files = {
        ".codex/config.toml": CODEX.format(url=url),
        ".gemini/settings.json": json.dumps(GEMINI),
    }
    for name, text in files.items():
        (home / name).parent.mkdir()
        (home / name).write_text(text)
    provider = {
        "npm": "@ai-sdk/openai-compatible",
        "options": {"baseURL": f"{url}/v1", "apiKey": "dummy"},
        "models": {
            "m": {"tool_call": True, "modalities": {"input": ["text", "image"], "output": ["text"]}}
        },
    }
    opencode = {
        "model": "mock/m",
        "small_model": "mock/m",
        "enabled_providers": ["mock"],
        "share": "disabled",
        "autoupdate": False,
        "provider": {"mock": provider},
    }
    return dict.fromkeys(ENABLED_FLAGS, "1") | {
        "AWS_EC2_METADATA_DISABLED": "true",
        "METADATA_SERVER_DETECTION": "none",
        "npm_config_offline": "true",
        "ANTHROPIC_BASE_URL": url,
        "ANTHROPIC_API_KEY": "dummy",
        "MOCK_KEY": "dummy",
        "GOOGLE_GEMINI_BASE_URL": url,
        "GEMINI_API_KEY": "dummy",
        "GEMINI_MODEL": "gemini-2.5-flash",
        "GEMINI_CLI_TRUST_WORKSPACE": "true",
        "GEMINI_CLI_NO_RELAUNCH": "true",
        "OPENCODE_CONFIG_CONTENT": json.dumps(opencode),
    }
