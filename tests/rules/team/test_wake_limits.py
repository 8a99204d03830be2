from hypothesis import given, settings
from hypothesis import strategies as st

from graphcycle.rules.events import Event
from graphcycle.rules.team import wake_limits
from graphcycle.rules.team.wake_limits import SESSION_LOG, SUBAGENTS_KEPT, WAKE_LIMITS, News
from tests.rules.team.folding import fold


@settings(max_examples=20)
@given(st.lists(st.tuples(st.integers(0, 900), st.booleans()), min_size=45, max_size=120))
def test_no_pattern_of_news_passes_a_limit_and_a_step_is_never_lost(arrivals):
    session, now, woken, step = wake_limits.new(), 0, [], "none"
    for seq, (pause, is_step) in enumerate(arrivals, 1):
        now, step = now + pause, str(seq) if is_step else step
        if fact := wake_limits.wake(session, News([step], 0 if is_step else seq, False), now):
            session = wake_limits.apply(session, Event(seq, now, "session", "s", *fact))
            if fact[0] == "woken":
                woken.append(now)
    for span, most in WAKE_LIMITS.items():
        assert all(late - early >= span for early, late in zip(woken, woken[most:], strict=False))
    later = now + max(WAKE_LIMITS)
    assert step in session["nudged"] or wake_limits.wake(session, News([step], 0, False), later)[0] == "woken"
    assert wake_limits.wake(session, News([], session["mail"], False), later) is None


def test_past_the_limit_only_the_human_wakes_a_session():
    tired = fold(SESSION_LOG, *[("woken", {"steps": [], "mail": 1})] * WAKE_LIMITS[3600])
    assert wake_limits.wake(tired, News([], 2, False), 60) == ("left_asleep", {"mail": 2})
    assert wake_limits.wake(tired, News(["step"], 0, False), 60) is None
    assert wake_limits.wake(tired, News([], 2, True), 60) == ("woken", {"steps": [], "mail": 2})


def test_a_step_that_the_session_was_reminded_of_does_not_wake_it():
    reminded = fold(SESSION_LOG, ("reminded", {"steps": ["old"]}))
    assert wake_limits.wake(reminded, News(["old"], 0, False), 60) is None
    assert wake_limits.wake(reminded, News(["old", "new"], 0, False), 60)[1]["steps"] == ["new"]


def test_the_latest_subagents_are_kept_under_the_names_they_started_with():
    def agent(kind, id, name=""):
        return wake_limits.worked(kind, {"agent_id": str(id), "agent_type": name})

    started = [agent("subagent_started", id, "explorer") for id in range(SUBAGENTS_KEPT + 1)]
    kept = fold(SESSION_LOG, *started, agent("subagent_stopped", 2), agent("subagent_stopped", 0))[
        "subagents"
    ]
    assert len(kept) == SUBAGENTS_KEPT
    assert kept[-2:] == [
        {"id": "2", "name": "explorer", "status": "stopped"},
        {"id": "0", "name": "0", "status": "stopped"},
    ]


def test_a_host_s_tasks_are_history_only():
    facts = [wake_limits.worked(kind, {"task_id": "1"}) for kind in ("task_created", "task_completed")]
    assert fold(SESSION_LOG, *facts) == wake_limits.new()
