import pytest

from tests.support.shop import play, results, shell

pytestmark = pytest.mark.docker

REWARD = "/logs/verifier/reward"


def checked(command, **options):
    return {"tests": {"files": "hidden", "command": command, **options}}


def scored(*checks, steps=()):
    return play(*steps, checks=list(checks), suite={"beside": {"hidden/answer": "42\n"}})


def test_tests_arrive_after_the_agent_and_their_exit_code_decides():
    compare = checked("cmp /tests/answer answer && rm answer")
    steps = [shell("ls /tests"), shell("echo 42 > answer")]
    record = scored(compare, compare, checked("echo 1 failed; exit 3"), steps=steps)
    assert "No such file" in results(record)[0]
    assert [check.passed for check in record.checks] == [True, True, False]
    assert record.checks[2].detail == "exit code 3\n1 failed"


def test_only_a_full_reward_passes():
    written = {
        f"echo 1.0 > {REWARD}.txt; exit 1": True,
        f"echo 0.5 > {REWARD}.txt": False,
        f"""echo '{{"reward": 1, "style": 0}}' > {REWARD}.json; echo 0 > {REWARD}.txt""": True,
        f"""echo '{{"a": 1, "b": 0}}' > {REWARD}.json""": False,
    }
    record = scored(*(checked(command, reward=True) for command in written))
    assert [check.passed for check in record.checks] == list(written.values())


@pytest.mark.parametrize(
    ("check", "said"),
    [
        (checked("echo crashed", reward=True), "left no reward (exit code 0)\ncrashed"),
        (checked(f"echo inf > {REWARD}.txt", reward=True), "left no reward"),
        (checked("sleep 60", seconds=0.2), "more than 0.2 seconds"),
    ],
)
def test_no_result_is_a_scorer_error_even_where_an_earlier_reward_was_left(check, said):
    record = scored(checked(f"echo 1 > {REWARD}.txt", reward=True), check)
    assert record.status == "scorer_error"
    assert said in record.detail
