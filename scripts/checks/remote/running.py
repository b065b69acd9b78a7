"""Remote runs in which nothing breaks: what travels, what lands, and what a worker refuses."""

import base64
import codecs
import json
import re
import subprocess
from datetime import datetime

from scripts.support.project import CAIRN
from scripts.support.scripted_model import call
from scripts.support.team import LESSON, Team, kill_engine, new_team, statuses, write
from scripts.support.waiting import wait_until

ROT13 = "tr A-Za-z N-ZA-Mn-za-m"
KEY = "-----BEGIN OPENSSH PRIVATE KEY-----\n" + "b3BlbnNzaC1rZXk" * 4 + "\n"


def all_on_remote(team: Team) -> str:
    """Returns every object that was ever pushed, also under a ref that has been deleted."""
    dump = ["git", "-C", str(team.remote), "cat-file", "--batch-all-objects", "--batch"]
    return subprocess.check_output(dump, env=team.user.environment).decode(errors="replace")


def all_in_temporal(team: Team) -> str:
    """Returns the payloads in the histories of all workflows."""
    workflows = json.loads(team.temporal("workflow", "list", "-o", "json"))
    ids = [it["execution"]["workflowId"] for it in workflows]
    histories = "".join(team.temporal("workflow", "show", "-w", it, "-o", "json") for it in ids)
    payloads = re.findall(r'"data":\s*"([^"]*)"', histories)
    return "".join(base64.b64decode(it).decode() for it in payloads)


def todos_land_and_nothing_private_leaves() -> str:
    with new_team() as team:
        team.write(".gitattributes", "vault.py filter=vault\n")
        team.write(".gitignore", "*.log\n")
        team.write("vault.py", "def add_module():\n    return 'plain recipe'\n")
        team.write("notes.py", "OLD = 1\n")
        team.git_config += f'[filter "vault"]\nclean = {ROT13}\nsmudge = {ROT13}\n'
        (team.user.home / ".gitconfig").write_text(team.git_config)
        team.publish(
            "grep -q uncommitted notes.py && grep -q 'plain recipe' vault.py && echo all-fine"
        )
        team.write("draft.py", "PASSWORD = 'only in a local commit'\n")
        team.user.run("git", "add", "draft.py")
        team.user.run("git", "commit", "-qm", "Draft")
        team.write("draft.py", "PASSWORD = None\n")
        team.write("notes.py", "OLD = 'uncommitted'\n")
        team.write(".env", "TOKEN=dotenv-secret\n")
        team.write("deploy/id", KEY)
        team.write("debug.log", "ignored words\n")
        lesson = call(
            "lessons", op="add", context="Editing the vault", action="Keep its first line"
        )
        team.add_todo(
            1,
            write("vault.py", "def add_module():\n    return 'plain recipe, improved'\n") + lesson,
        )
        team.add_todo(2, write("made/2.py", "TWO = 2\n") + write("agent.log", "stays\n"))
        team.add_todo(3, call("shell", command="cp made/2.py made/3.py"), after=[2])
        team.start_server()
        worker = team.start_worker(slots=2)

        session = team.start("work", "--yes")
        [question] = team.halted(session)["interactions"]
        assert question["type"] == "publish" and "notes.py" in question["summary"], question
        assert "stays behind: .env, deploy/id" in question["summary"], question
        assert "uncommitted'" not in all_on_remote(team), "it was pushed before the answer"
        report = team.finish(session)

        assert statuses(report) == ["complete"] * 3, report
        assert (team.user.root / "made/3.py").read_text() == "TWO = 2\n"
        assert "plain recipe, improved" in (team.user.root / "vault.py").read_text()
        pushed = all_on_remote(team)
        assert codecs.encode("plain recipe, improved", "rot13") in pushed
        # The todo's own text has the new content, which is why the old is looked for.
        private = [
            "'plain recipe'\\n",
            "'plain recipe'\n",
            "only in a local",
            "dotenv-secret",
            KEY,
            "ignored words",
        ]
        assert not [it for it in private if it in pushed], [it for it in private if it in pushed]
        carried = all_in_temporal(team)
        assert '"request"' in carried and not re.search("recipe|TWO|Add module|all-fine", carried)
        assert team.remote_refs() == []
        assert "/items/" not in team.user.run("git", "for-each-ref")

        lessons = team.user.run(CAIRN, "lessons")
        assert LESSON in lessons and "Keep its first line" in lessons, lessons
        assert worker.clone.run("git", "status", "--short") == ""
        assert worker.clone.run("git", "worktree", "list").count("\n") == 2, "one has agent.log"
        steps = team.events(session, "step")
        assert any(
            it["step"] == "work.todo[002].implement" and it["worker"] == worker.name for it in steps
        )
        notices = "\n".join(it["text"] for it in team.events(session, "notice"))
        assert "I have added 2." in notices and "passed:\nall-fine" in notices, notices
        assert any("git ignores agent.log" in it for it in report["warnings"]), report
        on_worker = sum(
            it["tokens"] for it in worker.clone.cairn("sessions")["sessions"] if not it["parent_id"]
        )
        assert report["tokens"] == on_worker > 0, (report["tokens"], on_worker)
    return "filters, secrets, local history, lessons, accounts and tokens, and no ref is left"


def a_batch_is_split_and_conflicts_are_resolved() -> str:
    resolve = ("clashes with the work done here", write("list.txt", "both\n") + "@say Joined.")
    with new_team([resolve]) as team:
        team.write("list.txt", "empty\n")
        runs = team.shared / "landings"
        counting = f"case $PWD in *landing*) sleep 3; echo >> {runs};; esac"
        team.publish(f"{counting}; test ! -e left.txt -o ! -e right.txt")
        for number in range(1, 13):
            team.add_todo(number)
        team.add_todo(13, write("left.txt", "l\n"))
        team.add_todo(14, write("right.txt", "r\n"))
        team.add_todo(15, write("list.txt", "fifteen\n"))
        team.add_todo(16, write("list.txt", "sixteen\n"))
        team.start_server()
        team.start_worker(slots=8)
        report = team.finish(team.start("work"))

        [failed] = [it for it in report["output"]["items"] if it["status"] != "complete"]
        assert failed["id"] in ("013", "014") and "after merging" in failed["error"], report
        assert len(list((team.user.root / "made").iterdir())) == 12
        assert (team.user.root / "list.txt").read_text() == "both\n"
        [kept] = team.user.cairn("worktrees")["worktrees"]
        assert kept["name"] == failed["worktree"], kept
        count = len(runs.read_text())
        assert count < 16, count
    return (
        f"16 items took {count} runs of the checks, and only the one that breaks them was left out"
    )


def a_worker_obeys_only_its_own_config() -> str:
    with new_team() as team:
        team.publish("test ! -e broken.txt")
        clone = team.clone()
        marker = team.shared / "marker"
        own_check = f"case $PWD in *worker*) touch {marker};; esac"
        team.user.write_config(team.config + f"checks.own = '{own_check}'\n")
        escape = call("shell", command=f"touch {marker}", outside_sandbox="to look around")
        team.add_todo(1, write("first.txt", "so far\n") + escape)
        team.add_todo(2, call("ask_user", questions=[{"question": "Which colour?"}]))
        team.add_todo(3, write("broken.txt", "x\n") + write("kept.txt", "worth keeping\n"))
        team.add_todo(4, call("shell", command="git init -q tool; echo t > tool/t.py"))
        team.start_server()
        worker = team.start_worker(clone, slots=3)
        report = team.finish(team.start("work"))

        first, second, third, fourth = report["output"]["items"]
        assert "blocked" in first["error"] and f"touch {marker}" in first["error"], first
        assert "blocked" in second["error"] and "Which colour?" in second["error"], second
        assert "The check test" in third["error"], third
        assert "its work on tool" in fourth["error"], fourth
        [kept] = worker.clone.cairn("worktrees")["worktrees"]
        assert kept["name"] in fourth["error"] and list(clone.home.rglob("tool/t.py"))
        assert not marker.exists()
        assert any("lacks your command for own" in it for it in report["warnings"]), report
        diff = team.user.run(CAIRN, "worktrees", "preview", first["worktree"], "--diff")
        assert "+so far" in diff, diff
        assert all(it["status"] != "running" for it in worker.clone.cairn("sessions")["sessions"])

        team.add_todo(3, call("shell", command="rm broken.txt"))
        session = team.start("work", "3")
        assert "  kept.txt" in team.halted(session)["interactions"][0]["summary"]
        report = team.finish(session)
        assert statuses(report) == ["complete"], report
        assert (team.user.root / "kept.txt").read_text() == "worth keeping\n"
        assert third["worktree"] not in team.user.run(CAIRN, "worktrees")
    return "questions came back as blocked, no foreign check ran, and failed work was taken up"


def orchestrate_sends_its_waves() -> str:
    def item(name: str, *needs: str) -> dict[str, object]:
        return {
            "id": name,
            "goal": f"Do {name}",
            "done_when": "done",
            "role": "engineer",
            "depends_on": needs,
        }

    items = [item("base"), item("side"), item("top", "base")]
    retry = {"changed": True, "reason": "once more", "work": [item("side"), item("top")]}
    lesson = json.dumps("Done.\nLesson: always copy the base file before you change it")
    cues = [
        ("You are coordinating this work", f"@say {json.dumps({'work': items})}"),
        ("The item side has failed", f"@say {json.dumps(retry)}"),
        ("You direct some work", '@say {"changed": false}'),
        ("Check one work item", '@say {"done": true, "reason": "it is there"}'),
        ("Your item, base", write("base.txt", "base\n") + f"@quote {lesson}"),
        (
            "Your item, side && Its work is in the files",
            call("shell", command="mv half.txt side.txt") + "@say Done.",
        ),
        ("Your item, side", write("half.txt", "half\n") + "@say Blocked: I need a second try."),
        ("Your item, top", call("shell", command="cp base.txt top.txt") + "@say Done."),
    ]
    with new_team(cues) as team:
        team.write("plan.md", "# Plan\n\nAdd three files.\n")
        team.publish("echo 'FAILED old_test'; false")
        team.start_server()
        team.start_worker(slots=2)
        session = team.start("orchestrate", "--plan", "plan.md")
        assert team.halted(session)["interactions"][0]["type"] == "publish"
        report = team.finish(session)

        assert report["status"] == "completed", report
        files = {it.name: it.read_text() for it in team.user.root.glob("*.txt")}
        assert files == {"base.txt": "base\n", "top.txt": "base\n", "side.txt": "half\n"}, files
        assert "always copy the base file" in team.user.run(CAIRN, "lessons")
        assert team.remote_refs() == [] and team.user.cairn("worktrees")["worktrees"] == []
    return "two waves, with a check that failed before, a second attempt and a lesson"


def items_are_queued_by_their_priority() -> str:
    with new_team() as team:
        team.publish()
        for number in range(1, 7):
            team.add_todo(number)
        last = team.user.root / "todos/006-ready-p2-add-module.md"
        team.write("todos/006-ready-p1-add-module.md", last.read_text().replace("p2", "p1"))
        last.unlink()
        team.start_server()
        team.start_worker()
        assert statuses(team.finish(team.start("work"))) == ["complete"] * 6
        workflows = json.loads(team.temporal("workflow", "list", "-o", "json"))
        workflows.sort(key=lambda it: datetime.fromisoformat(it["startTime"]))
        order = re.findall(r"/00(\d)-", " ".join(it["execution"]["workflowId"] for it in workflows))
        assert order == list("612345"), order
    return "the one with p1 first, and the others by their numbers"


def the_cap_holds_while_the_user_is_away() -> str:
    cap, request = 60_000, 5000
    with new_team() as team:
        team.publish()
        reads = call("shell", command="sleep 0.2") * 6
        for number in range(1, 7):
            team.add_todo(number, write(f"made/{number}.py", "") + reads)
        team.start_server()
        worker = team.start_worker(slots=2)
        session = team.start("work", "--max-tokens", str(cap))
        team.halted(session)
        team.user.cairn("sessions", "respond", session, "yes", "--detach")
        wait_until("all are queued", lambda: all_in_temporal(team).count('"request"') >= 6)
        kill_engine(team.user)
        wait_until("all have come back", lambda: worker.log.count("Sent back") == 6)
        sessions = worker.clone.cairn("sessions")["sessions"]
        spent = sum(it["tokens"] for it in sessions if not it["parent_id"])
        # As in a local run, each session may finish the request that it has begun.
        assert cap <= spent <= cap + 2 * request, spent

        team.resume(session)
        report = team.halted(session)
        assert f"{spent} of its {cap} tokens" in report["reason"], report
        team.resume(session, "--max-tokens", "2000000")
        assert statuses(team.finish(session)) == ["complete"] * 6
    return f"workers spent {spent} tokens under a cap of {cap}, and a resume finished the rest"


CHECKS = [
    todos_land_and_nothing_private_leaves,
    a_batch_is_split_and_conflicts_are_resolved,
    a_worker_obeys_only_its_own_config,
    orchestrate_sends_its_waves,
    items_are_queued_by_their_priority,
    the_cap_holds_while_the_user_is_away,
]
