from types import SimpleNamespace

import pytest

from cleanstage.trial import lost


def daemon(actions, running):
    return SimpleNamespace(
        api=SimpleNamespace(containers=lambda **_: running),
        info=lambda: {"SystemTime": "2025-01-01T09:00:00.123456789Z"},
        events=lambda **_: [{"Action": action} for action in actions],
    )


@pytest.mark.parametrize(
    ("actions", "running", "root", "from_outside"),
    [
        (["kill"], [], True, True),
        ([], [], False, True),
        ([], [], True, False),
        (["oom"], [], False, False),
        ([], ["it hangs"], False, False),
    ],
)
def test_a_loss_that_the_agent_may_have_caused_is_no_outage(
    monkeypatch, actions, running, root, from_outside
):
    monkeypatch.setattr(lost, "client", lambda: daemon(actions, running))
    monkeypatch.setattr(lost, "_EXIT_SECONDS", 0)
    assert lost.ended_from_outside("id", root=root) == from_outside


def test_a_loss_with_docker_itself_is_an_outage(monkeypatch):
    def down():
        raise ConnectionRefusedError

    monkeypatch.setattr(lost, "client", down)
    assert lost.ended_from_outside("id", root=True)
