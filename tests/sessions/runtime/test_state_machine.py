import random

import pytest

from sessions.runtime.enrollment import enroll_participant
from sessions.storage import events, session_store
from sessions.storage.session_state import SessionState
from sessions.study.loader import read_study
from tests.helpers.session_driver import (
    ACCURATE_RESULT,
    INACCURATE_RESULT,
    SIZE_PX,
    SessionDriver,
    build_page_sequence,
    drive_randomly,
    format_event_log,
    start_session,
)

FREE_NAVIGATION = "[navigation]\nback = true\nskip = true\n"
READ_FIRST = "[passages.text]\nread_first = true\npage_limit_s = 20\n"
ITEM_LIMIT = "[limits]\nitem_s = 10\n"
BLOCKED_ITEMS = """item,stem,a,b,key,block,practice,passage
p1,Try,x,y,A,,yes,
q1,One,x,y,A,first,,
q2,Two,x,y,B,first,,text
q3,Three,x,y,A,first,,text
q4,Four,x,y,B,second,,
"""


def test_screens_follow_the_page_sequence(create_study):
    driver, screens = start_session(create_study(READ_FIRST, BLOCKED_ITEMS, text="Words.")), []
    while not driver.machine.is_over:
        screens.append(driver.screen)
        if driver.screen == "position":
            driver.complete_setup()
        elif driver.machine.screen == "item":
            driver.answer_item()
        else:
            driver.press_key("continue")
    assert " ".join(screens) == "notice p1 notice q1 reading q2 q3 break position q4 end"


def test_item_without_selection_cannot_be_left(create_study):
    driver = start_session(create_study()).press_keys("confirm", "9", "skip", "back", "continue")
    assert driver.screen == "q1"


def test_selection_can_change_until_confirmed(create_study):
    driver = start_session(create_study()).wait_seconds(1).press_keys("1", "1")
    driver.wait_seconds(1).press_key("3").wait_seconds(0.5).press_keys("confirm", "confirm")
    assert driver.screen == "q2"
    assert driver.get_item_results()["q1"] == ("answered", "C", 2.5)
    context = {"step_index": 1, "item": "q1"}
    assert [event for event in driver.machine.new_events if event.item == "q1"] == [
        events.PageShown(100, "001-item", **context),
        events.OptionSelected(101, "A", 1, is_change=False, **context),
        events.OptionSelected(102, "C", 3, is_change=True, **context),
        events.AnswerConfirmed(102.5, "C", next_step_index=2, **context),
    ]


def test_input_before_onset_is_ignored(create_study):
    driver = start_session(create_study())
    driver.machine.handle_action("1", driver.now_s - 0.001)
    assert driver.machine.state.record.draft == ""


def test_revisits_accumulate_time_and_keep_a_changed_answer(create_study):
    driver = start_session(create_study(FREE_NAVIGATION)).wait_seconds(2).answer_item("1")
    driver.wait_seconds(3).press_key("back")
    assert driver.machine.state.record.draft == "A"
    driver.wait_seconds(1).press_keys("2", "skip")
    driver.wait_seconds(4).press_keys("skip", "back", "back")
    driver.wait_seconds(1).press_keys("skip", "skip").answer_item("3")
    assert driver.get_item_results() == {
        "q1": ("answered", "B", 4),
        "q2": ("omitted", "", 7),
        "q3": ("answered", "C", 0),
    }


def test_back_stays_within_the_block(create_study):
    driver = start_session(create_study(FREE_NAVIGATION, BLOCKED_ITEMS, text="Words."))
    assert driver.press_keys("continue", "skip", "continue", "back").screen == "q1"


def test_reading_page_is_shown_once(create_study):
    driver = start_session(create_study(FREE_NAVIGATION + READ_FIRST, BLOCKED_ITEMS, text="Words."))
    assert driver.press_keys("continue", "skip", "continue", "skip").screen == "reading"
    assert driver.press_keys("continue", "back").screen == "q1"
    assert driver.press_key("skip").screen == "q2"


def test_item_times_out_at_its_limit_despite_a_late_key(create_study):
    driver = start_session(create_study(FREE_NAVIGATION + ITEM_LIMIT)).press_key("1")
    driver.machine.handle_action("confirm", driver.now_s + 10.001)
    assert driver.wait_seconds(10.001).press_keys("2", "confirm").screen == "item_time_up"
    assert driver.wait_seconds(2.5).press_key("back").screen == "q2"
    assert driver.machine.state.record.draft == ""
    assert driver.get_item_results()["q1"] == ("timed_out", "", 10)


def test_block_limit_includes_reading_time(create_study):
    settings = READ_FIRST + "[limits.blocks]\nFirst = 30"
    driver = start_session(create_study(settings, BLOCKED_ITEMS, text="Words."))
    driver.press_key("continue").wait_seconds(500).answer_item()  # practice has no limit
    driver.press_keys("continue", "continue").wait_seconds(4).answer_item()
    driver.wait_seconds(20).wait_seconds(3).wait_seconds(7)  # the reading page times out first
    assert driver.screen == "block_time_up"
    assert driver.wait_seconds(3).screen == "break"
    assert driver.get_item_results()["q2"] == ("timed_out", "", 6)
    assert driver.get_item_results()["q3"][0] == "not_reached"


@pytest.mark.parametrize("failed_stage", ["validation", "calibration"])
def test_only_override_leaves_a_failed_check(create_study, failed_stage):
    driver = start_session(create_study()).press_key("recalibrate").answer_item()
    driver.press_key("continue")
    if failed_stage == "validation":
        driver.finish_calibration().finish_validation(INACCURATE_RESULT)
    else:
        driver.finish_calibration("no eye")
    assert driver.press_keys("continue", "confirm", "1", "escape", "no").screen == "failed"
    assert driver.press_key("override").screen == "q2"


def test_failed_drift_check_allows_recalibration(create_study):
    driver = start_session(create_study("[tracker]\ndrift_check_every = 1"))
    assert driver.answer_item().screen == "drift"
    assert driver.finish_validation(ACCURATE_RESULT).screen == "q2"
    driver.answer_item().finish_validation(INACCURATE_RESULT)
    assert driver.press_key("recalibrate").screen == "position"
    assert driver.complete_setup().screen == "q3"


def test_focus_loss_interrupts_the_item_and_stops_its_clock(create_study):
    driver = start_session(create_study(ITEM_LIMIT)).wait_seconds(3).set_focus(False)
    assert driver.wait_seconds(60).press_keys("continue", "1").screen == "paused"
    driver.set_focus(True).press_key("continue").wait_seconds(2).answer_item("2")
    assert driver.get_item_results()["q1"] == ("interrupted", "B", 5)


def test_lost_tracker_pauses_between_items_until_back_or_overridden(create_study):
    driver = start_session(create_study())
    assert driver.set_streaming(False).wait_seconds(1).screen == "q1"
    assert driver.answer_item().wait_seconds(5).press_key("continue").screen == "lost"
    assert driver.set_streaming(True).screen == "drift", "the calibration may have been lost"
    assert driver.finish_validation(ACCURATE_RESULT).screen == "q2"
    assert driver.set_streaming(False).answer_item().press_key("override").screen == "q3"


def test_overriding_a_lost_tracker_leaves_calibration_due(create_study):
    sequence = build_page_sequence(create_study())
    driver = SessionDriver(sequence.steps, sequence.study.settings)
    assert driver.set_streaming(False).press_keys("continue", "override").screen == "q1"
    assert driver.set_streaming(True).answer_item().screen == "position"


def test_pause_keeps_the_selection(create_study):
    driver = start_session(create_study()).press_keys("2", "escape", "no", "confirm")
    assert driver.get_item_results()["q1"][1] == "B"


def test_quitting_requires_confirmation(create_study):
    driver = start_session(create_study()).press_keys("yes", "escape", "confirm", "continue", "no")
    assert (driver.screen, driver.machine.is_over) == ("q1", False)
    assert driver.press_keys("escape", "yes").machine.is_over
    assert not driver.machine.state.is_finished


@pytest.mark.slow
def test_resume_from_truncated_log_loses_no_answer_or_time(create_study):
    settings = "[limits]\nitem_s = 9\nblock_s = 40\n[order]\noptions = 'Random'"
    study_directory = create_study(
        FREE_NAVIGATION + READ_FIRST + settings, BLOCKED_ITEMS, text="Words."
    )
    directory = enroll_participant(read_study(study_directory), "p", SIZE_PX)
    manifest, interrupted_item_count = session_store.read_manifest(directory), 0
    for seed in range(100):
        rng, first_run = random.Random(seed), SessionDriver(manifest.steps, manifest.settings)
        drive_randomly(first_run, rng)
        log = format_event_log(first_run.machine.new_events)
        truncated_log = log[: rng.randrange(log.index('"finish"'))]
        (directory / "events.jsonl").write_text(truncated_log)
        session = session_store.read_session(directory)
        assert session.events == first_run.machine.new_events[: truncated_log.count("\n")]
        before = session.state

        second_run = SessionDriver(
            manifest.steps, manifest.settings, session.events, session.find_next_run()
        )
        after = second_run.machine.state
        assert after.step_index == before.step_index
        answers = {
            index: record.answer for index, record in enumerate(after.records) if record.answer
        }
        assert answers == {
            event.step_index: event.answer
            for event in session.events
            if isinstance(event, events.AnswerConfirmed)
        }
        if before.is_page_visible and before.step.item:
            interrupted_item_count += 1
            assert second_run.screen == "position", "a new calibration must come first"
            assert second_run.complete_setup().screen == before.step.item
            remaining_s = second_run.machine.deadline_s - second_run.now_s
            assert remaining_s == pytest.approx(min(before.compute_remaining_s()))
        drive_randomly(second_run, rng)
        assert after.is_finished
        if before.is_page_visible:
            assert after.get_status(before.step_index) == "interrupted"
        for step, record in zip(manifest.steps, after.records, strict=True):
            assert record.used_s <= (step.limit_s or 1e9) + 1e-6
    assert interrupted_item_count > 20


def test_heartbeats_record_used_time_to_a_quarter_second(create_study):
    driver = start_session(create_study(ITEM_LIMIT))
    for _ in range(437):
        driver.wait_seconds(0.01)
    state = SessionState(driver.machine.state.steps, driver.machine.new_events)
    assert 4.37 - 0.26 <= state.record.used_s <= 4.37
