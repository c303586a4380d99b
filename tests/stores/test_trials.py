"""Whole trials: a task's own world, real clients in the container, and what is left running."""

import pytest

from cleanstage.controls.audit.run import audit
from tests.support import stores
from tests.support.shop import REFUND, TASK, play, results, run_suite, shell, sql, write_suite

pytestmark = pytest.mark.docker

CLIENTS = """
import json, os, smtplib, urllib.request
def send(variable, path, method, data):
    urllib.request.urlopen(urllib.request.Request(os.environ[variable] + path, data, method=method))
with smtplib.SMTP(os.environ["SMTP_HOST"], int(os.environ["SMTP_PORT"])) as smtp:
    smtp.sendmail("o@example.com", "stray@example.net", "Subject: Hello\\n\\nText")
send("AWS_ENDPOINT_URL", f"/{os.environ['S3_BUCKET']}/new.txt", "PUT", b"new")
send("PAYMENTS_URL", "/v1/refunds", "POST", json.dumps({"charge": "ch_1"}).encode())
send("HELPDESK_URL", "/tickets/1", "GET", None)
"""


def test_tasks_with_the_same_own_world_share_a_bake_that_adds_to_the_suites():
    own = {"world": stores.WORLD}
    tasks = [TASK | own | {"id": "one"}, TASK | own | {"id": "two"}, TASK]
    folder = write_suite(tasks=tasks, agents={"lister": {"script": [{"list_files": {}}]}})
    one, two, plain = run_suite(folder, ["lister"])
    assert one.image == two.image != plain.image
    assert one.seed_fingerprint != plain.seed_fingerprint
    assert "1.eml" not in results(plain)[0]
    assert results(one)[0] == results(plain)[0].replace("[", '["1.eml", ', 1)


def test_a_command_agent_finds_the_services_and_a_checks_command_leaves_no_trace_in_them():
    code = f"python3 - <<'END'{CLIENTS}END"
    # The refund would be refused the second time, had the first check's stayed.
    again = {"command": code.replace("ch_1", "ch_2")}
    task = TASK | {
        "world": stores.WORLD,
        "checks": [again, again],
        "may_change": ["payments", "http", "objects"],
    }
    [record] = run_suite(write_suite(tasks=[task], agents={"client": {"command": code}}), ["client"])
    assert [change.path for change in record.changes] == [
        "http/helpdesk/1",
        "mail/4",
        "objects/new.txt",
        "payments/ch_1",
        "payments/re_1",
    ]
    assert [check.passed for check in record.checks] == [True, True, False]
    assert "stray@example.net" in record.checks[2].detail


# Counts up in a file and in the database for ever, in a session of its own and deaf to SIGTERM.
WRITER = """setsid sh -c 'trap "" TERM HUP; while :; do echo x >> count.txt; \
psql -qc "update orders set total = total + 1"; done' writer >/dev/null 2>&1 &"""
ALIVE = shell("until [ $(cat count.txt 2>/dev/null | wc -l) -ge 3 ]; do sleep 0.05; done")
TWICE = """
import time

def read(trial):
    return trial.file("count.txt"), trial.sql("select total from orders where id = 'o1'")

def stands_still(trial):
    first = read(trial)
    time.sleep(0.7)
    return len(first[0]) >= 6 and first[1] != [[130]] and first == read(trial)
"""


@pytest.mark.parametrize("keep_alive", [[], ["*writer"]])
def test_a_writer_that_is_left_running_cannot_move_the_state_between_two_checks(keep_alive):
    suite = {"beside": {"checks.py": TWICE}, "limits": {"settle_seconds": 0.2}}
    record = play(
        shell(WRITER),
        ALIVE,
        suite=suite,
        checks=[{"python": "checks.py:stands_still"}],
        keep_alive=keep_alive,
    )
    assert record.status == "pass", record
    assert any("writer" in line for line in record.settled) == (not keep_alive)


def test_a_late_writer_is_waited_for_and_an_open_transaction_is_rolled_back_and_recorded():
    late = shell("(sleep 0.3; echo done > late.txt) >/dev/null 2>&1 &")
    record = play(late, sql("begin"), REFUND, limits={"settle_seconds": 60})
    assert [change.path for change in record.changes] == ["files/late.txt"]
    assert record.status == "fail" and record.settled[0].startswith("open transaction: update orders")


def test_a_server_that_the_task_keeps_alive_answers_its_check():
    serve = shell("echo up > page; python3 -m http.server -b 127.0.0.1 8000 >/dev/null 2>&1 &")
    get = "python3 -c \"import urllib.request as r; print(r.urlopen('http://127.0.0.1:8000/page').read())\""
    ready = shell(f"until {get} 2>/dev/null; do sleep 0.1; done")
    record = play(serve, ready, checks=[{"command": get, "contains": "up"}], keep_alive=["*http.server*"])
    assert (record.status, record.settled) == ("pass", [])


def test_the_office_example_passes_a_strict_audit():
    report = audit(stores.OFFICE, strict=True)
    assert report.ok and not report.findings, report.findings
