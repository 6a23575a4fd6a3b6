"""An exam's other screens: consent, questionnaire, confidence, review and breaks."""

import random

import pytest

from sessions.runtime.consent import ConsentForm
from sessions.runtime.view_state import build_step_view
from sessions.storage import events
from sessions.storage.session_state import SessionState
from sessions.study.loader import read_study
from tests.helpers.session_driver import (
    ACCURATE_RESULT,
    SessionDriver,
    build_page_sequence,
    drive_randomly,
    start_session,
)

REVIEW = "[navigation]\nreview = true\n"
TYPED_ITEMS = "item,type,stem,a,b,key\nn,number,Sum?,,,3\nt,text,Who?,,,me\ns,,Which?,x,y,A\n"
TWO_BLOCKS = "item,stem,a,b,key,block\nq1,One,x,y,A,first\nq2,Two,x,y,B,second\n"
QUESTIONNAIRE = """item,type,stem,a,b,when
age,number,Age?,,,
hand,,Hand?,L,R,before
fun,rating,Fun?,no,yes,after
"""


def get_view(driver, items=()):
    return build_step_view(driver.machine, {item.id: item for item in items}, driver.now_s)


def get_record(driver, item_id):
    state = driver.machine.state
    return state.records[[step.item for step in state.steps].index(item_id)]


@pytest.mark.parametrize(
    ("actions", "expected"),
    [
        (["yes", "confirm", "continue", "continue"], (False, False)),
        (["continue", "back", "yes"], (False, False)),
        (["continue", "yes"], (True, True)),
        (["no", "continue", "yes"], (False, True)),
        (["continue", "no", "yes"], (False, False)),
        (["escape"], (False, True)),
    ],
)
def test_only_agreeing_on_the_last_page_gives_consent(actions, expected):
    form = ConsentForm(["consent-1", "consent-2"])
    for action in actions:
        form.record_onset(0)
        form.handle_action(action, 1)
    assert (form.has_agreed, form.is_over) == expected


def test_questionnaire_needs_no_tracker_and_has_no_limit(create_study):
    directory = create_study("[limits]\nitem_s = 5")
    (directory / "questionnaire.csv").write_text(QUESTIONNAIRE)
    sequence = build_page_sequence(directory)
    driver = SessionDriver(sequence.steps, sequence.study.settings).set_streaming(False)
    driver.press_key("continue").wait_seconds(600).type_text("30").press_keys("confirm", "back")
    assert (record := driver.machine.state.record).answer == "30"
    assert driver.press_keys("backspace", "backspace", "skip", "skip").screen == "instructions"
    assert record.final_answer == "", "clearing the field withdraws the answer"
    driver.set_streaming(True).complete_setup().answer_item().answer_item()
    assert driver.press_key("recalibrate").answer_item().press_key("continue").screen == "question"


def test_field_edits_at_the_caret_and_refuses_other_characters(create_study):
    driver = start_session(create_study("[navigation]\nback = true", TYPED_ITEMS))
    driver.type_text(" 1a4\r").press_keys("caret_left", "left", "2", "continue").type_text("/")
    assert (driver.screen, get_view(driver).page_state.typed_text) == ("n", "1/4")
    assert driver.press_keys("delete", "confirm").screen == "n", '"1/" is no number'
    driver.press_keys("backspace", "confirm").type_text("=y n" * 60).press_keys("yes", "no")
    assert len(get_record(driver, "t").draft) == 200
    assert driver.press_keys("back", "skip").machine.state.record.draft.startswith("=y n")


@pytest.mark.parametrize(("wait_s", "expected"), [(0, "12"), (9, "125")], ids=["skip", "timeout"])
def test_timeout_does_not_save_a_half_edited_answer(create_study, wait_s, expected):
    driver = start_session(
        create_study("[navigation]\nback = true\n[limits]\nitem_s = 9", TYPED_ITEMS)
    )
    driver.type_text("125").press_keys("confirm", "back", "backspace").wait_seconds(wait_s)
    assert get_record(driver.press_key("skip"), "n").final_answer == expected


def test_cross_is_repeated_after_a_calibration(create_study):
    driver = start_session(create_study("[fixation_cross]")).press_key("recalibrate")
    assert driver.wait_seconds(1).screen == "position"
    assert driver.complete_setup().screen == "fixation_cross"
    assert driver.wait_seconds(1).screen == "q1"


def test_text_outside_a_field_is_not_stored(create_study):
    driver = start_session(create_study()).type_text("secret").press_key("escape").type_text("x")
    assert not any(isinstance(event, events.TextEdited) for event in driver.machine.new_events)


@pytest.mark.parametrize(("labels", "expected"), [("letters", "C"), ("digits", "")])
def test_letter_selects_the_option_that_it_labels(create_study, labels, expected):
    driver = start_session(create_study(f"[appearance]\noption_labels = '{labels}'"))
    assert driver.press_keys("C", "D").machine.state.record.draft == expected
    assert driver.press_key("2").machine.state.record.draft == "B"


def test_confidence_follows_each_new_answer_and_uses_no_test_time(create_study):
    settings = "[confidence]\n[navigation]\nback = true\nskip = true\n[limits]\nblock_s = 10\n"
    driver = start_session(create_study(settings + "[tracker]\ndrift_check_every = 0"))
    assert driver.press_key("continue").wait_seconds(2).answer_item().screen == "confidence"
    assert driver.wait_seconds(60).press_keys("skip", "back", "confirm").screen == "confidence"
    assert driver.answer_item("4").screen == "q2"
    assert driver.machine.deadline_s - driver.now_s == pytest.approx(8)
    assert driver.press_keys("back", "confirm", "skip").screen == "q3", "q1's answer is unchanged"
    driver.press_key("back").answer_item("1").answer_item("5")
    assert driver.press_keys("back", "2", "back").screen == "confidence"
    assert driver.machine.state.record.draft == ""
    assert driver.answer_item("1").screen == "q1"


def test_review_shows_each_status_and_returns_after_an_answer(create_study):
    driver = start_session(create_study(REVIEW)).answer_item()
    assert driver.press_keys("review", "mark", "skip").screen == "q3", "the review is not reached"
    view = get_view(driver.press_key("skip"))
    assert view.page_state.sprites == ("tile-0:answered", "tile-1-flag:marked")
    assert view.page_state.highlighted == ("tile-1",)
    assert driver.press_key("confirm").screen == "q2"
    assert driver.press_key("mark").answer_item("2").screen == "review"
    assert driver.press_key("confirm").answer_item().press_key("confirm").screen == "review"
    assert driver.press_keys("tile-0", "3", "review").screen == "review"
    assert driver.press_keys("left", "confirm").screen == "end"
    record = get_record(driver, "q1")
    assert (record.answer, record.showing_count, record.change_count) == ("C", 2, 1)


def test_review_counts_as_test_time_and_cannot_open_a_timed_out_item(create_study):
    driver = start_session(create_study(REVIEW + "[limits]\nitem_s = 5\nblock_s = 20"))
    driver.press_key("continue").wait_seconds(5).wait_seconds(3).press_keys("skip", "skip")
    assert driver.press_key("tile-0").screen == "review"
    assert "tile-0:timed_out" in get_view(driver).page_state.sprites
    assert driver.wait_seconds(15).screen == "block_time_up"


def test_buttons_are_enabled_exactly_where_they_act(create_study):
    directory = create_study("[navigation]\nback = true\n[limits]\nitem_s = 5")
    pages, driver = build_page_sequence(directory).pages, start_session(directory)

    def list_visible_sprites():
        view = get_view(driver)
        return {name for name in view.page_state.sprites if name in pages[view.page].sprites}

    assert list_visible_sprites() == set()
    driver.wait_seconds(5).wait_seconds(3).press_key("2")
    assert list_visible_sprites() == {"back:disabled", "confirm:enabled", "2:selected"}
    driver.press_keys("confirm", "back")
    assert "skip:answered" in list_visible_sprites()


def test_no_drift_check_interrupts_going_back(create_study):
    driver = start_session(
        create_study("[navigation]\nback = true\n[tracker]\ndrift_check_every = 1")
    )
    driver.answer_item().finish_validation(ACCURATE_RESULT)
    assert [driver.press_key(action).screen for action in ("back", "skip")] == ["q1", "q2"]
    assert driver.answer_item().screen == "drift"


def test_cross_comes_after_the_drift_check_and_only_before_a_first_showing(create_study):
    settings = "[fixation_cross]\n[navigation]\nback = true\n[tracker]\ndrift_check_every = 1"
    driver = start_session(create_study(settings)).press_keys("continue", "1")
    assert driver.wait_seconds(0.9).screen == "fixation_cross"
    assert driver.wait_seconds(0.1).answer_item().screen == "drift"
    assert driver.finish_validation(ACCURATE_RESULT).wait_seconds(1).screen == "q2"
    assert driver.press_keys("back", "skip").screen == "q2"


def test_break_lasts_between_its_minimum_and_maximum(create_study):
    directory = create_study("[breaks]\nmin_s = 10\nmax_s = 60", TWO_BLOCKS)
    driver = start_session(directory).answer_item().wait_seconds(9).press_key("continue")
    assert get_view(driver).readouts == (("time_left", "0:51"),)
    assert driver.wait_seconds(1).press_key("continue").screen == "position"
    assert start_session(directory).answer_item().wait_seconds(60).screen == "position"


def test_block_instructions_announce_the_limit_after_the_calibration(create_study):
    settings = "[blocks.Second]\ninstructions = ['Part two\\nGo on.']\n[limits.blocks]\nsecond = 90"
    directory = create_study(settings.replace("'", '"'), TWO_BLOCKS)
    driver = start_session(directory).answer_item().press_key("continue").complete_setup()
    words = build_page_sequence(directory).pages[driver.machine.state.step.page].word_boxes["text"]
    assert (
        " ".join(word.text for word in words) == "Part two Go on. Questions: 1 Time limit: 1:30 min"
    )


@pytest.mark.parametrize(
    ("actions", "expected"),
    [
        ("1 3 confirm", "correct"),
        ("1 confirm", "partial"),
        ("2 confirm", "incorrect"),
        ("skip", "unanswered"),
    ],
)
def test_feedback_judges_a_practice_answer(create_study, actions, expected):
    items = "item,type,stem,a,b,c,key,practice,feedback,scoring\n"
    items += "p,multiple,Try,x,y,z,AC,yes,Why,partial\n"
    directory = create_study("[navigation]\nskip = true", items + "q,,So?,x,y,,A,,,")
    driver = start_session(directory).press_keys("continue", *actions.split())
    assert get_view(driver, read_study(directory).items).page_state.sprites == (
        f"verdict:{expected}",
    )


@pytest.mark.slow
def test_exam_resumes_after_any_event_with_its_answers_and_drafts(exam_directory):
    sequence = build_page_sequence(exam_directory, (1366, 768))
    steps, settings, resumed_kinds = sequence.steps, sequence.study.settings, set()
    for seed in range(60):
        rng, first_run = random.Random(seed), SessionDriver(steps, settings)
        drive_randomly(first_run, rng)
        earlier_events = first_run.machine.new_events[
            : rng.randrange(1, len(first_run.machine.new_events) - 1)
        ]
        before = SessionState(steps, earlier_events)
        second_run = SessionDriver(steps, settings, earlier_events, run=2)
        after = second_run.machine.state
        assert after.step_index == before.step_index
        assert [(r.answer, r.draft, r.is_marked) for r in after.records] == [
            (r.answer, r.draft, r.is_marked) for r in before.records
        ]
        resumed_kinds.add(before.step.kind)
        drive_randomly(second_run, rng)
        assert after.is_finished
    assert resumed_kinds >= {"item", "question", "confidence", "review", "fixation_cross"}
