from datetime import UTC, datetime

import pytest

from cleanstage.errors import InputError
from cleanstage.suite.loading.load import load
from tests.support.commands import write_files


def world(folder, text):
    tasks = "tasks: [{id: t, prompt: Go., checks: [{reply: last, exists: true}]}]"
    return load(write_files(folder, {"suite.yaml": f"name: s\nworld:\n  {text}\n{tasks}\n"})).world


@pytest.mark.parametrize(
    ("written", "hour"),
    [
        ("2025-03-01", 0),
        ("2025-03-01T09:00:00Z", 9),
        ("2025-03-01 09:00", 9),
        ("2025-03-01T09:00:00+02:00", 7),
    ],
)
def test_a_date_is_read_as_people_write_it(tmp_path, written, hour):
    assert world(tmp_path, f"now: {written}").now == datetime(2025, 3, 1, hour, tzinfo=UTC)


@pytest.mark.parametrize("written", ["8000", "127.0.0.1:8000", "tcp://127.0.0.1:8000"])
def test_ready_may_be_a_port(tmp_path, written):
    [service] = world(tmp_path, f"services: [{{name: a, command: b, ready: '{written}'}}]").services
    assert service.ready == "tcp://127.0.0.1:8000"


@pytest.mark.parametrize(
    ("text", "told"),
    [
        ("now: 20250301", "no date"),
        ("now: 01/03/2025", "a time such as"),
        ("now: 1900-01-01", "1971 to 2200"),
        ("apt: jq curl", "its own list item"),
        ("image: {build: .}", "holds no Dockerfile"),
        ("agent_schema: public", "new lower-case name"),
        ("migrate: ' '", "no command"),
        ("services: [{name: a, command: b, ready: 'https://example.com'}]", "inside the container"),
        ("services: [{name: a, command: b, env: {A-B: c}}]", "no name for a variable"),
    ],
)
def test_a_wrong_value_is_refused_with_its_line(tmp_path, text, told):
    with pytest.raises(InputError, match=told) as caught:
        world(tmp_path, text)
    assert caught.value.line == 3
