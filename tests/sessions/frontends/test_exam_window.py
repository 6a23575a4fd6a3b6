"""The exam template in a real PsychoPy window, with real key presses and clicks."""

import contextlib
import subprocess

import pandas as pd
import pytest
from PIL import ImageChops

import gazescore
from gazescore import MockResponseBox
from sessions.storage.session_store import read_manifest
from tests.helpers.support import read_notes, wait_until

pytestmark = [pytest.mark.gui, pytest.mark.slow]

MOCK_OPTIONS = "--tracker", "mock"
TYPED_ANSWER = "=So that only <heat> differs, ja"
# Each item's keys before Enter. A number stands for a click on that option.
KEYS_BY_ITEM = {
    "p1": "c", "p2": "2 comma 5", "m1": "a b", "m2": "a 2 b c KP_5", "m3": "3 4 Left slash",
    "m4": "2 8 x period 9 BackSpace 4", "m5": 3, "m7": "c", "s1": "b", "s2": "4 2",
    "s4": "Shift_L+c a r b o n space d i o x i d e", "s5": "a", "s6": "2 1", "f1": 4, "f2": "2",
    "f3": "d", "effort": "4",
}  # fmt: skip


def answer_item(session, onset):
    """Answer the item of `onset`, rate the confidence, and return the next item or review."""
    keys = KEYS_BY_ITEM[onset["item"]]
    if isinstance(keys, int):
        session.click_button(onset["page"], str(keys))
    else:
        session.desktop.press_keys(*keys.split())
    return confirm_answer(session, has_confidence=onset["item"] != "effort")


def confirm_answer(session, has_confidence=True):
    session.desktop.press_keys("Return")
    if has_confidence:
        assert session.wait_for_event("onset")["page"] == "confidence"
        session.desktop.press_keys("4", "Return")
    return session.continue_to_step("item", "review", "question")


def answer_until(session, onset, item_id):
    while onset.get("item", "") != item_id:
        onset = answer_item(session, onset)
    return onset


def test_exam_template_runs_to_a_dataset_despite_a_kill(desktop, exam_directory):
    session = desktop.start_session(exam_directory, "P1", *MOCK_OPTIONS, is_calibration_short=True)
    session.wait_for_event("start", ["y"])
    session.continue_to_step("question")
    desktop.press_keys("2", "7", "Return")
    page = session.continue_to_step("question")["page"]
    session.click_button(page, "2")
    session.click_button(page, "confirm")

    answer_until(session, session.continue_to_step("item"), "m6")
    desktop.press_keys("Up", "Right")
    answer_until(session, session.continue_to_step("item"), "")
    desktop.press_keys("Return")  # The cursor is on the marked item.
    assert session.wait_for_event("onset")["item"] == "m6"
    desktop.press_keys("a", "c")
    session.click_button(confirm_answer(session)["page"], "submit")

    answer_until(session, session.continue_to_step("item"), "s3")
    empty_field = desktop.take_screenshot()
    desktop.run_xdotool("type", TYPED_ANSWER[:-3])
    wait_until(lambda: session.read_events("type")[-1]["text"] == TYPED_ANSWER[:-3])
    field = session.read_page(session.read_events("onset")[-1]["page"])["slots"]["answer_field"]
    wait_until(
        lambda: ImageChops.difference(desktop.take_screenshot(), empty_field).crop(field).getbbox()
    )
    session.process.kill()
    session.process.wait()

    session = desktop.start_session(exam_directory, "P1", "--resume", is_calibration_short=True)
    assert session.continue_to_step("item")["item"] == "s3"
    desktop.run_xdotool("type", TYPED_ANSWER[-3:])
    answer_until(session, confirm_answer(session), "")
    desktop.press_keys("s")
    answer_until(session, session.continue_to_step("item"), "")
    desktop.press_keys("s")
    session.continue_to_step("question")
    desktop.press_keys("2", "Return")
    session.wait_for_event("onset")
    subprocess.run(["setxkbmap", "de"], env=desktop.environment, check=True)
    desktop.press_keys("21", "26", "48", "Return")  # the key codes of a dead acute, e and ä
    session.finish()

    table = gazescore.dataset(exam_directory).set_index("item")
    assert table["score"].fillna(-1).tolist() == [
        1,
        1,
        1,
        1,
        1,
        2,
        0,
        1,
        1,
        -1,
        1,
        1,
        0,
        1,
        1,
        1,
        -1,
    ]
    assert table["answer"][["m3", "m4", "effort"]].tolist() == ["3/4", "28.4", "4"]
    assert table["answer"]["s3"].split() == TYPED_ANSWER.split()  # Space also left the calibration.
    assert table["option"]["m2"] == "A;C;E"
    assert table["confidence"].tolist() == [4] * 16 + [pd.NA]
    assert table.loc["m6", ["showings", "marked"]].tolist() == [2, 1]
    assert table.loc["m1", ["age", "vision", "anxiety", "domain"]].tolist() == [
        "27",
        "Glasses",
        "2",
        "arithmetic",
    ]
    assert table["remarks"]["m1"] == "éä"
    markers = [note["text"] for note in read_notes(session.directory / "gaze-2.csv", "marker")]
    assert "confirm s3" in markers, "typed text must stay out of the gaze log"


def test_declined_consent_leaves_nothing_and_a_response_box_can_agree(desktop, create_study):
    with MockResponseBox() as box:
        directory = create_study(
            f"[texts]\nconsent = 'May we?'\n[response_box]\nport = '{box.port}'\nconfirm_button = 7"
        )
        files = set(directory.rglob("*"))
        session = desktop.start_session(directory, "P1", *MOCK_OPTIONS)
        wait_until(
            lambda: desktop.press_keys("n", "space") or session.process.poll() is not None, 60
        )
        assert "Nothing was recorded" in session.wait_for_exit()
        assert set(directory.rglob("*")) == files

        session = desktop.start_session(directory, "P1", *MOCK_OPTIONS)

        def press_until_started():
            with contextlib.suppress(gazescore.GazescoreError):  # until the session opens the box
                box.press(1)
            return session.read_events("start")

        wait_until(press_until_started, 60)
    manifest = read_manifest(session.directory)
    assert manifest.latin_square_row == 0 and manifest.consented_at
