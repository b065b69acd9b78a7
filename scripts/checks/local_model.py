"""Runs Cairn against a real llama-server, over each of the server's three APIs.

These checks cover the protocols, not the quality of the answers. The argument is a GGUF model file.
"""

import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from scripts.support.check_runner import run_checks
from scripts.support.project import Project, project_at

# The API of each provider that the checks configure, by the provider's name.
APIS = {"chat": "openai-chat", "responses": "openai-responses", "messages": "anthropic"}
WINDOW = 8192
# A model this small may ramble until its output limit, which Cairn reports as "incomplete".
ANSWERED = ("completed", "incomplete")


def setup_finds_the_real_window(project: Project) -> str:
    found = project.cairn("setup", "--list", "--no-local")["providers"]
    models = next(provider["models"] for provider in found if provider["name"] == "chat")
    assert models == [{"name": "small", "context_window": WINDOW}], models
    assert project.cairn("doctor", "--model", "chat/small")["ok"]
    return f"{WINDOW} tokens"


def each_api_answers_and_continues_a_chat(project: Project) -> str:
    seen = []
    for api in APIS:
        first = project.cairn(
            "ask", "--model", f"{api}/small", "-f", "money.py", "Name the function."
        )
        second = project.cairn("ask", "--chat", first["chat_id"], "Thank you.")
        opening, following = first["answers"][0], second["answers"][0]
        for answer in (opening, following):
            assert answer["status"] in ANSWERED and answer["text"].strip(), answer
            assert answer["status"] == "completed" or "limit on its length" in answer["error"], (
                answer
            )
        assert first["tokens"] < opening["usage"]["input"] < following["usage"]["input"], following
        assert following["usage"]["cached_input"] >= opening["usage"]["input"] - 5, following
        seen.append(f"{api} {opening['status']}, then {following['usage']['cached_input']} cached")
    return "; ".join(seen)


def one_question_goes_to_all_apis(project: Project) -> str:
    models = [part for api in APIS for part in ("--model", f"{api}/small")]
    answers = project.cairn("ask", *models, "--no-discovery", "What does round_up do?")["answers"]
    assert len(answers) == 3 and all(answer["status"] in ANSWERED for answer in answers), answers
    assert len({answer["usage"]["input"] for answer in answers}) == 1, answers
    return f"each read {answers[0]['usage']['input']} tokens"


def the_server_takes_the_tools(project: Project) -> str:
    seen = []
    for api in APIS:
        built = project.cairn("context", "--model", f"{api}/small", "round_up is off by one")
        discovery = built["discovery"]
        assert discovery["usage"]["input"] > 1000 and "return x + 1" in built["text"], discovery
        seen.append(
            f"{api}: {discovery['fell_back'] or 'handed over'} in turn {discovery['turns']}"
        )
    return "; ".join(seen)


def a_prompt_past_the_window_is_an_error(project: Project) -> str:
    (project.root / "long.txt").write_text("one more line of words\n" * 2000)
    for api in APIS:
        reply = project.cairn("ask", "--model", f"{api}/overrated", "-f", "long.txt", "Why?")
        answer = reply["answers"][0]
        assert answer["status"] == "failed" and "too long" in answer["error"], answer
        fitted = project.cairn("ask", "--model", f"{api}/small", "-f", "*.*", "Why?")
        assert fitted["reduced"] and fitted["answers"][0]["status"] in ANSWERED, fitted
    return "refused where the window was overstated, and fitted where it was right"


@contextmanager
def llama_server(project: Project, model: Path) -> Iterator[str]:
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = str(free.getsockname()[1])
    address = ["--host", "127.0.0.1", "--port", port, "--offline", "--no-ui", "--alias", "small"]
    limits = ["--ctx-size", str(WINDOW), "--parallel", "1", "--temp", "0"]
    with (project.home / "server.log").open("w") as log:
        command = ["llama-server", "--model", str(model), *address, *limits]
        server = subprocess.Popen(command, env=project.environment, stdout=log, stderr=log)
    try:
        url = f"http://127.0.0.1:{port}/v1"
        while project.cairn("setup", "--list", "--server", url)["providers"][0]["problem"]:
            assert server.poll() is None, (project.home / "server.log").read_text()
            time.sleep(0.5)
        yield url
    finally:
        server.kill()
        server.wait()


def main() -> int:
    with tempfile.TemporaryDirectory() as folder, project_at(Path(folder)) as project:
        (project.root / "money.py").write_text("def round_up(x):\n    return x + 1\n")
        with llama_server(project, Path(sys.argv[1]).resolve()) as url:
            project.write_config(
                "".join(
                    f"[providers.{api}]\napi = '{APIS[api]}'\nbase_url = '{url}'\n"
                    f"models.small = {{ context_window = {WINDOW}, max_output_tokens = 100 }}\n"
                    "models.overrated.context_window = 100000\n"
                    for api in APIS
                )
            )
            return run_checks(
                project,
                (
                    setup_finds_the_real_window,
                    each_api_answers_and_continues_a_chat,
                    one_question_goes_to_all_apis,
                    the_server_takes_the_tools,
                    a_prompt_past_the_window_is_an_error,
                ),
            )


if __name__ == "__main__":
    sys.exit(main())
