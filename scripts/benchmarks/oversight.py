"""Times how soon an update wakes an idle overseer whose twelve lanes are busy.

Needs a release build. The model is a stub server in this process, so one clock times both the
linked session's last reply and the overseer's next request.
"""

import itertools
import json
import queue
import threading
import time
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

from scripts.support.measurement import report
from scripts.support.project import CAIRN, DJANGO, django_project
from scripts.support.waiting import wait_until

LANES = 12
RUNS = 100
# How long the stub takes to answer each request from a lane. Real models take longer.
THINKING_SECONDS = 0.2
WORK: list[tuple[str, dict[str, Any]]] = [
    ("read_file", {"path": "django/db/models/query.py", "limit": 20}),
    ("get_code_structure", {"paths": ["django/utils/text.py"]}),
]

busy_requests = itertools.count()
finished: queue.Queue[float] = queue.Queue()
woken: queue.Queue[float] = queue.Queue()


class Model(BaseHTTPRequestHandler):
    disable_nagle_algorithm = True

    def do_POST(self) -> None:
        body = self.rfile.read(int(self.headers["Content-Length"]))
        arrived, request = time.perf_counter(), json.loads(body)
        role, messages = request["model"], request["messages"]
        if role == "lane":
            time.sleep(THINKING_SECONDS)
            self.call([WORK[next(busy_requests) % len(WORK)]])
        elif role == "target":
            finished.put(time.perf_counter())
            self.say("Finished")
        elif len(messages) == 2:
            lane = {"op": "create_lane", "role": "explore", "message": "Work"}
            self.call([("agent_session_link", lane | {"name": f"l{it}"}) for it in range(LANES)])
        else:
            if messages[-1]["role"] == "user":
                woken.put(arrived)
            self.say("Noted")

    def say(self, text: str) -> None:
        self.reply({"content": text}, "stop")

    def call(self, calls: list[tuple[str, dict[str, Any]]]) -> None:
        functions = ({"name": name, "arguments": json.dumps(it)} for name, it in calls)
        numbered = [
            {"index": at, "id": f"c{time.monotonic_ns()}", "type": "function", "function": it}
            for at, it in enumerate(functions)
        ]
        self.reply({"tool_calls": numbered}, "tool_calls")

    def reply(self, delta: dict[str, Any], reason: str) -> None:
        choices = [{"index": 0, "delta": delta}, {"index": 0, "delta": {}, "finish_reason": reason}]
        chunks = [*(json.dumps({"choices": [it]}) for it in choices), "[DONE]"]
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream")
        self.end_headers()
        # The engine is stopped while the lanes wait for replies.
        with suppress(ConnectionError):
            self.wfile.write("".join(f"data: {it}\n\n" for it in chunks).encode())

    def log_message(self, format: str, *arguments: Any) -> None:
        pass


def main() -> None:
    server = ThreadingHTTPServer(("127.0.0.1", 0), Model)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    with django_project() as django:
        django.make_repository()
        django.write_config(
            "models = { default = 'x/overseer', explore = 'x/lane' }\n"
            "limits.session_tokens = 1000000000\n"
            "oversight = { min_interval_seconds = 0, automatic_turns = 1000 }\n"
            "[providers.x]\napi = 'openai-chat'\ncontext_window = 1000000\n"
            f"base_url = 'http://127.0.0.1:{server.server_port}/v1'\n"
        )

        def running() -> int:
            return [it["state"] for it in django.cairn("sessions")["sessions"]].count("running")

        try:
            started = django.cairn("--model", "x/target", "agent", "--role", "explore", "Hello")
            target = started["session_id"]
            finished.get()
            overseer = django.cairn("oversee", "--detach", "Go")["session_id"]
            django.cairn("--yes", "sessions", "link", overseer, target)
            wait_until("the lanes are at work", lambda: next(busy_requests) > 5 * LANES)
            seconds = []
            for number in range(RUNS):
                wait_until("only the lanes run", lambda: running() == LANES)
                assert woken.empty()
                django.cairn("sessions", "send", "--detach", target, f"Turn {number}")
                seconds.append(woken.get(timeout=10) - finished.get())
            print(f"| Django {DJANGO}, {LANES} busy lanes | Median | 95th percentile |")
            report("From a target's last reply to the overseer's request", seconds)
        finally:
            django.run(CAIRN, "serve", "--stop")


if __name__ == "__main__":
    main()
