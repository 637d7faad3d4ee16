import numpy as np
import pytest

from firmware_app.hardware.debounce import Debouncer
from firmware_app.hardware.ports import Press


class Heard(list):
    def pressed(self, press):
        self.append(press)

    def pressed_both(self):
        self.append("both")


def reports(*edges):
    heard = Heard()
    debouncer = Debouncer(heard)
    for at_s, button, closed in sorted(edges):
        debouncer.edge(button, closed, at_s)
    due_s = debouncer.tick(max(edges)[0])
    while due_s is not None:
        due_s = debouncer.tick(due_s)
    return heard


def press(button, from_s, to_s):
    return (from_s, button, True), (to_s, button, False)


@pytest.mark.parametrize("length_s", [0.0001, 0.01, 0.15, 5.0])
def test_a_press_of_any_length_counts_once_from_its_start(length_s):
    assert reports(*press("no", 1.0, 1.0 + length_s)) == [Press("no", 1.0)]


def test_a_press_that_is_never_released_counts():
    assert reports((1.0, "yes", True)) == [Press("yes", 1.0)]


@pytest.mark.parametrize("seed", range(20))
def test_bounce_at_both_ends_adds_no_press_and_loses_none(seed):
    rng = np.random.default_rng(seed)
    edges, expected, now_s = [], [], 0.0
    for button in rng.choice(["yes", "no"], 30):
        now_s += rng.uniform(0.05, 1.0)
        expected.append(Press(button, now_s))
        for closed in (True, False):
            for bounce in range(2 * rng.integers(5) + 1):
                edges.append((now_s, button, closed == (bounce % 2 == 0)))
                now_s += rng.uniform(0.0001, 0.004)
            now_s += rng.choice([0.005, 0.1, 2.0]) * closed
    assert reports(*edges) == expected


@pytest.mark.parametrize("apart_s", [0.0, 0.02, 0.15])
def test_both_buttons_are_a_stop_and_no_answer(apart_s):
    assert reports(*press("yes", 1.0, 1.5), *press("no", 1.0 + apart_s, 1.6)) == ["both"]


def test_both_is_reported_at_the_edge_without_waiting():
    heard = Heard()
    debouncer = Debouncer(heard)
    debouncer.edge("yes", True, 1.0)
    debouncer.edge("no", True, 1.01)
    assert heard == ["both"]


def test_the_other_button_stops_again_and_again_while_one_is_held():
    edges = (*press("yes", 0.0, 9.0), *press("no", 2.0, 2.1), *press("no", 4.0, 4.1))
    assert reports(*edges) == [Press("yes", 0.0), "both", "both"]


def test_a_button_that_is_down_at_the_start_is_held_but_gives_no_answer():
    heard = Heard()
    debouncer = Debouncer(heard)
    debouncer.found_closed("no", 0.0)
    debouncer.tick(5.0)
    assert debouncer.held_since_s("no") == 0.0
    debouncer.edge("no", False, 6.0)
    debouncer.tick(7.0)
    assert heard == []
    assert debouncer.held_since_s("no") is None
