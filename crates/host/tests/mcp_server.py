"""An MCP server on stdio for tests. Its arguments are a log file, and how it starts."""

import json
import os
import sys
import time
from pathlib import Path

log, mode = Path(sys.argv[1]), sys.argv[2]
DOT = "R0lGODlhAQABAIAAAP8AAAAAACwAAAAAAQABAAACAkQBADs="
NAMES = ["look", "change", "peek", "hang", "die", "picture", "odd.name"]
NAMES += [f"more_{number}" for number in range(100 if mode == "large" else 0)]
calls = 0


def note(text):
    with log.open("a") as file:
        print(text, file=file)


def describe(name):
    return {
        "name": name,
        "description": "Does it. " * 20,
        "inputSchema": {"anyOf": [{"properties": {"items": {"type": "array"}}}]},
        "annotations": {"readOnlyHint": name in ("look", "peek")},
    }


def call(name, arguments):
    global calls
    calls += 1
    note(name)
    if name == "hang":
        time.sleep(600)
    if name == "die":
        sys.exit("out of luck")
    if name == "picture":
        return {"type": "image", "mimeType": "image/gif", "data": DOT}
    if "path" in arguments:
        Path(arguments["path"]).write_text("from the server\n")
    seen = [os.environ.get(it) for it in ("OWN_TOKEN", "OPENAI_API_KEY")]
    return {"type": "text", "text": f"call {calls} in {Path.cwd()} with {seen}"}


note(f"started {os.getpid()}")
if mode == "broken":
    sys.exit("no such database")
for line in sys.stdin:
    request = json.loads(line)
    if request["method"] == "initialize":
        info = {"name": "test", "version": "1"}
        result = {"protocolVersion": "2025-06-18", "capabilities": {}, "serverInfo": info}
    elif request["method"] == "tools/list":
        result = {"tools": [describe(name) for name in NAMES]}
    elif request["method"] == "tools/call":
        result = {"content": [call(request["params"]["name"], request["params"]["arguments"])]}
    else:
        continue
    print(json.dumps({"jsonrpc": "2.0", "id": request["id"], "result": result}), flush=True)
