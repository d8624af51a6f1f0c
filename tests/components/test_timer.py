import math

from emulator.components.timer import Timer


class Clock:
    now = 100.0

    def __call__(self):
        return self.now


def tell(timer, kind, payload=None, t=0.0):
    """The horizons that the Timer grants in answer."""
    messages = timer.handle((t, "test", "timer", kind, payload))
    return [message[4]["horizon"] for message in messages if message[3] == "advance"]


def test_unpaced_time_is_granted_without_limit_one_grant_at_a_time():
    timer = Timer()
    assert tell(timer, "start") == [math.inf]
    assert tell(timer, "start") == tell(timer, "alarm") == []
    assert tell(timer, "reached", {"next": 5.0}) == [math.inf]


def test_deadlines_are_absolute_so_lag_does_not_add_up():
    clock = Clock()
    timer = Timer(10, clock=clock)
    assert tell(timer, "start") == [0]
    assert (tell(timer, "reached", {"next": 10.0}), timer.alarm) == ([], 101)
    clock.now = 101.5
    assert tell(timer, "alarm") == [15]
    assert (tell(timer, "reached", {"next": 20.0}, t=10), timer.alarm) == ([], 102)


def test_a_pause_holds_the_clock_and_a_new_speed_counts_from_there():
    clock = Clock()
    timer = Timer(10, clock=clock)
    tell(timer, "start")
    tell(timer, "reached", {"next": 100.0})
    clock.now = 104
    assert (tell(timer, "pace", {"paused": True}), timer.alarm) == ([], None)
    clock.now = 500
    assert (tell(timer, "pace", {"paused": False, "speed": 2}), timer.alarm) == ([], 500 + 60 / 2)


def test_a_live_decision_is_granted_the_present_time():
    clock = Clock()
    timer = Timer(10, clock=clock)
    tell(timer, "start")
    tell(timer, "reached", {"next": 100.0})
    clock.now = 103
    assert tell(timer, "hurry") == [30]
