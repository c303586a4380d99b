import random

from cleanstage.dialogue.curves import Seen, cliff


def find(lines):
    seen = [
        Seen(str(n), str(n), None, True, dict(zip((5, 10, 15, 20), line, strict=True)))
        for n, line in enumerate(lines)
    ]
    return cliff(seen, lambda line: line)


def test_a_large_lasting_fall_is_a_cliff_with_an_adjusted_p():
    found = find([(1, 1, 0.5, 0.6)] * 10)
    assert (found.turn, found.before_turn, found.before, found.after) == (15, 10, 1, 0.5)
    assert found.p == 3 / 2**10


def test_a_fall_of_exactly_fifteen_points_counts():
    assert find([(0.95, 0.8, 0.8, 0.8)] * 10).turn == 10


def test_a_dip_a_gentle_slope_and_a_handful_of_dialogues_make_no_cliff():
    assert find([(1, 0.5, 0.95, 0.95)] * 10) is None
    assert find([(1, 0.9, 0.8, 0.7)] * 10) is None
    assert find([(1, 1, 0, 0)] * 5) is None


def test_flat_noisy_curves_seldom_show_a_cliff():
    draw = random.Random(0).random
    flat = ([[float(draw() < 0.7) for _ in range(4)] for _ in range(10)] for _ in range(200))
    assert sum(find(lines) is not None for lines in flat) <= 10
