"""Sessions in a real PsychoPy window, with real key presses and clicks."""

import pytest
from PIL import Image, ImageChops

import gazescore
from gazescore import MockResponseBox, MockTracker, MockTrigger
from tests.helpers.support import read_notes, run_command, wait_until

pytestmark = [pytest.mark.gui, pytest.mark.slow]

MOCK_OPTIONS = "--tracker", "mock"
MOCK_RATE_HZ = 60


def test_starter_study_runs_to_a_dataset(desktop, tmp_path):
    study_directory, viewing_s = gazescore.init(tmp_path / "my study é"), 0.6
    session = desktop.start_session(study_directory, "P001", *MOCK_OPTIONS)
    onset = session.wait_for_event("onset", ["space"])
    expected_image = Image.open(session.directory / "pages" / f"{onset['page']}.png")
    assert ImageChops.difference(desktop.take_screenshot(), expected_image).getbbox() is None
    for index, key in enumerate(["2", "KP_4", "KP_End", "1", "KP_2", "4", "2", "3", "KP_3", "1"]):
        if index:
            session.wait_for_event("onset")
        session.wait_for_gaze(round(viewing_s * MOCK_RATE_HZ) + 6)  # with a margin for latency
        desktop.press_keys(key, "KP_Enter" if index % 2 else "Return")
    assert "Finished" in session.finish()

    table = gazescore.dataset(study_directory)
    assert table["item"].tolist() == [f"q{number:02}" for number in range(1, 11)]
    assert "".join(table["option"]) == "BDAABDBCCA"
    assert table["correct"].tolist() == [1, 1, 1, 0, 1, 1, 0, 1, 0, 1]
    assert set(table["status"]) == {"answered"}
    assert (table["rt"] >= viewing_s).all()
    assert 2 < table["fixations"].sum() / table["rt"].sum() < 5
    notes = read_notes(session.directory / "gaze.csv", "marker")
    markers = [(note["text"], note["time_s"]) for note in notes]
    for event in session.read_events("onset", "choice", "confirm"):
        text = f"{event['event']} {event['item']} {event.get('option', '')}".strip()
        assert (text, event["time_s"]) in markers


def test_window_handles_clicks_taps_held_keys_and_focus(desktop, create_study):
    """One session covers all kinds of input, as each calibration takes seconds."""
    study_directory = create_study("[navigation]\nback = true")
    session = desktop.start_session(study_directory, "p", "--tracker", "mouse")
    page = session.wait_for_event("onset", ["space"])["page"]
    desktop.run_xdotool("mousemove", *session.get_button_center(page, "3"))
    session.wait_for_gaze(MOCK_RATE_HZ // 2)
    desktop.run_xdotool("click", 1)
    desktop.run_xdotool("key", "--delay", 20, *["1", "2"] * 5)  # each key is down for 10 ms
    session.click_button(page, "confirm")
    session.wait_for_event("onset")
    selections = session.read_events("choice", "change")
    assert "".join(event["option"] for event in selections) == "C" + "AB" * 5

    desktop.press_keys("1", "Return")
    for _ in range(2):
        session.wait_for_event("onset")
        desktop.press_keys("Left")
    session.wait_for_event("onset")
    # Both q1 and q2 are answered, so a repeat of Enter would leave q2 too.
    desktop.run_xdotool("keydown", "Return")
    session.wait_for_event("onset")
    session.wait_for_gaze(MOCK_RATE_HZ)
    desktop.run_xdotool("keyup", "Return")
    assert session.read_events("onset")[-1]["item"] == "q2"

    window_id = desktop.run_xdotool("search", "--onlyvisible", "--name", "gazescore").split()[0]
    desktop.run_xdotool("windowfocus", "--sync", window_id)
    desktop.take_focus()
    assert session.wait_for_event("pause")["cause"] == "focus"
    desktop.run_xdotool("windowfocus", window_id)
    assert session.wait_for_event("onset", ["space"])["item"] == "q2"

    desktop.press_keys("Escape")
    session.wait_for_event("quit", ["y"])
    assert "--resume" in session.wait_for_exit()
    table = gazescore.dataset(study_directory)
    assert table["status"].tolist() == ["answered", "interrupted", "omitted"]
    assert table["fixations_option_c"][0] >= 1, "gaze must follow the mouse"


def test_killed_session_resumes_at_its_step(desktop, create_study):
    directory = create_study("[order]\nitems = 'random'\noptions = 'random'\n[limits]\nitem_s = 60")

    def kill_and_resume(session):
        session.process.kill()
        session.process.wait()
        return desktop.start_session(directory, "P", "--resume", is_calibration_short=True)

    session = desktop.start_session(directory, "p", *MOCK_OPTIONS, is_calibration_short=True)
    first_item = session.continue_to_item()["item"]
    desktop.press_keys("1", "Return")
    second_item = session.wait_for_event("onset")["item"]
    (directory / "items.csv").write_text("not an item sheet")
    desktop.press_keys("2")
    session.wait_for_event("choice")

    session = kill_and_resume(session)
    session.wait_for_event("calibration", ["space"])

    session = kill_and_resume(session)
    assert session.continue_to_item()["item"] == second_item
    desktop.press_keys("3", "Return")
    session.wait_for_event("confirm")

    session = kill_and_resume(session)
    session.continue_to_item()
    desktop.press_keys("1", "Return")
    session.finish()

    table = gazescore.dataset(directory).set_index("item")
    confirmed_options = {event["item"]: event["option"] for event in session.read_events("confirm")}
    assert table["option"].to_dict() == confirmed_options
    assert table["status"][[first_item, second_item]].tolist() == ["answered", "interrupted"]
    assert len(session.read_events("validation")) >= 3
    with pytest.raises(ValueError, match="is finished"):
        gazescore.run(directory, "p", tracker="mock", resume=True)


def test_session_survives_tracker_and_response_box_faults(desktop, create_study):
    area = (0, 0, *desktop.size)
    with MockResponseBox() as box, MockTrigger() as amplifier:
        study_directory = create_study(
            f"[tracker]\ntarget_s = 0.2\n[triggers]\nport = '{amplifier.port}'\n"
            f"[response_box]\nport = '{box.port}'\nconfirm_button = 7"
        )
        with MockTracker(screen_px=area, rate_hz=150) as tracker:
            session = desktop.start_session(study_directory, "p", "--tracker", tracker.address)
            validation = session.wait_for_event("validation", ["space"])
            assert not validation["passed"], "this mock's gaze ignores the targets"
            session.wait_for_page("failed")
            session.continue_to_item()
            assert session.read_events("override"), "Space must not leave a failed check"
            box.press(2)
            box.press(1)
        session.wait_for_event("note")
        box.press(7)
        session.wait_for_event("confirm")
        session.wait_for_page("lost")
        assert len(session.read_events("onset")) == 1
        with MockTracker(tracker.port, screen_px=area):
            session.wait_for_event("drift")
            session.wait_for_event("onset", ["F8"])
            box.unplug()
            desktop.press_keys("2", "Return")
            session.wait_for_event("onset")
            desktop.press_keys("1", "Return")
            messages = session.finish()
        wait_until(lambda: len(amplifier.codes) >= 10)
        assert amplifier.codes == [1, 2, 3, 4, 1, 2, 4, 1, 2, 4]
        box.plug_in()
    assert "Lost the response box" in messages
    assert "the connection was lost" in messages
    table = gazescore.dataset(study_directory)
    assert table["correct"].tolist() == [1, 1, 0]
    assert (table["alignment"][1:] == "unreliable").all(), "the validation failed"
    assert table["fixations_stem"].isna().all()


def test_run_rejects_mock_at_the_configured_address(desktop, create_study):
    with MockTracker(screen_px=(0, 0, *desktop.size)) as tracker:
        study_directory = create_study(f"[tracker]\naddress = '{tracker.address}'")
        result = run_command("run", study_directory, "--participant", "p", env=desktop.environment)
    assert result.returncode == 1
    assert "is `gazescore mock`, not a tracker" in result.stderr
    assert f"--tracker {tracker.address}" in result.stderr


def test_doctor_reports_each_device(desktop, create_study, unused_address):
    with (
        MockTracker(screen_px=(0, 0, *desktop.size), rate_hz=150) as tracker,
        MockTrigger() as amplifier,
    ):
        study_directory = create_study(
            f"[tracker]\naddress = '{tracker.address}'\n[triggers]\nport = '{amplifier.port}'\n"
            f"[response_box]\nport = 'socket://{unused_address}'\nconfirm_button = 7"
        )
        result = run_command("doctor", study_directory, "--seconds", 1, env=desktop.environment)
    tracker_line, display_line, box_line, trigger_line = result.stdout.splitlines()
    assert tracker_line.startswith("ok")
    rate_hz = float(tracker_line.partition(" Hz")[0].split()[-1])
    assert rate_hz == pytest.approx(149, abs=0.5) and "deg RMS" in tracker_line
    assert display_line.startswith("ok") and "1280 x 800" in display_line
    assert box_line.startswith("FAIL") and "plug it in" in box_line
    assert trigger_line.startswith("ok")
    assert result.returncode == 1


def test_doctor_reports_missing_tracker_and_display(desktop, unused_address):
    environment = desktop.environment | {"DISPLAY": ""}
    output = run_command("doctor", "--tracker", unused_address, env=environment).stdout
    assert "start Gazepoint Control" in output
    assert "no display can be opened" in output
