"""EyeLink ASC files in the forms that edf2asc and experiment scripts give them."""

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import gazescore
from acquisition.readers.registry import read_recording
from gazescore_core.errors import GazescoreError
from tests.helpers.tracker_files import ASC_HEADER, format_asc_block, format_asc_sample, write_asc

SAMPLES = [format_asc_sample(1000 + 2 * index, 400, 200, 900) for index in range(10)]
BLOCK = format_asc_block(1000, SAMPLES)
LATER_BLOCK = format_asc_block(2000, [line.replace("10", "20", 1) for line in SAMPLES])


@pytest.fixture
def read_asc(tmp_path):
    def read_lines(lines, *parts, **options):
        return read_recording(write_asc(tmp_path / "gaze.asc", lines, **options), parts)

    return read_lines


def list_positions(recording):
    return recording.samples[["x", "y"]].drop_duplicates().to_numpy().tolist()


@pytest.mark.parametrize(
    "line",
    [
        "1000\t  400.0\t  200.0\t  900.0",
        "1000\t  400.0\t  200.0\t  900.0\t  127.0\t... \t 4583.0\t 6891.0\t  575.3 ...CF.B.RTB.R",
        "1000\t  400.0\t  200.0\t  900.0\t   -1.5\t    2.5\t  35.20\t  35.10\t...",
        "1000.0\t  400,0\t  200,0\t  900,0\t...",
        "1000  400.0  200.0  900.0 ...",
    ],
    ids=["no_flags", "input_and_target", "velocity_and_resolution", "decimal_commas", "spaces"],
)
def test_sample_has_its_values_whatever_follows_them(read_asc, line):
    samples = read_asc(format_asc_block(1000, [line, *SAMPLES[1:]]), "pupils").samples
    assert samples.iloc[0].tolist() == [1, 1.0, 0.25, 0.25, 1, 900]


@pytest.mark.parametrize("newline", ["\r\n", "\r"])
def test_line_ends_do_not_matter(read_asc, newline):
    assert len(read_asc(BLOCK, newline=newline).samples) == 10


@pytest.mark.parametrize("code", [".", "NaN", "-32768.0", "100000000.0", "0.0"])
def test_missing_position_is_invalid(read_asc, code):
    recording = read_asc(format_asc_block(998, [f"998\t{code}\t{code}\t0.0\t...", *SAMPLES]))
    assert recording.samples["valid"].tolist() == [0] + 10 * [1]


def test_repeated_milliseconds_at_2000_hz_are_refined(read_asc):
    lines = [format_asc_sample(time_ms, 400, 200, 900) for time_ms in (1000, 1000, 1001, 1001)]
    time_s = read_asc(format_asc_block(1000, lines)).samples["time_s"]
    assert time_s.tolist() == [1.0, 1.0005, 1.001, 1.0015]


def test_recorded_eye_may_change_between_blocks(read_asc):
    right_block = [line.replace("LEFT", "RIGHT") for line in LATER_BLOCK]
    samples = read_asc([*BLOCK, *right_block], "eyes").samples
    assert samples["valid"].all()
    assert samples.groupby("segment")[["left_x", "right_x"]].count().to_numpy().tolist() == [
        [10, 0],
        [0, 10],
    ]


def test_pupil_area_becomes_a_diameter_in_arbitrary_units(read_asc):
    recording = read_asc(format_asc_block(1000, SAMPLES, pupil="AREA"), "pupils")
    assert recording.pupil_unit == "arbitrary"
    np.testing.assert_allclose(np.pi * (recording.samples["left_pupil"] / 2) ** 2, 900)


@pytest.mark.parametrize(
    ("text", "expected_px", "expected_position"),
    [
        ("GAZE_COORDS 0.00 0.00 799.00 399.00", (800, 400), [0.5, 0.5]),
        ("GAZE_COORDS 0,00 0,00 799,00 399,00", (800, 400), [0.5, 0.5]),
        ("DISPLAY_COORDS = 0 0 800 400", (800, 400), [0.5, 0.5]),
        ("GAZE_COORDS -800.00 400.00 800.00 -400.00", (1600, 800), [0.75, 0.25]),
    ],
    ids=["gaze", "decimal_commas", "exclusive_size", "centered_with_y_upward"],
)
def test_screen_is_from_the_coordinates_message(read_asc, text, expected_px, expected_position):
    recording = read_asc([f"MSG\t999 {text}", *BLOCK])
    assert (recording.screen_px, list_positions(recording)) == (expected_px, [expected_position])


def test_screen_size_in_degrees_is_from_the_resolution(read_asc):
    assert read_asc(BLOCK).screen_deg == (40, 20)


@pytest.mark.parametrize("lines", [BLOCK, SAMPLES], ids=["block", "samples_only"])
def test_file_without_a_screen_needs_screen_px(tmp_path, lines):
    path = write_asc(tmp_path / "gaze.asc", lines, header=[])
    with pytest.raises(GazescoreError, match="screen_px"):
        gazescore.samples(path)
    assert gazescore.samples(path, screen_px=(800, 400))["x"].tolist() == 10 * [0.5]


def test_trials_within_one_block_are_segments(read_asc):
    messages = {2: "TRIALID a", 5: "TRIAL_RESULT 0", 7: "TRIALID b 2"}
    lines = [f"MSG\t{1000 + 2 * index} {text}" for index, text in messages.items()]
    recording = read_asc(format_asc_block(1000, [*SAMPLES, *lines]))
    assert recording.samples["segment"].tolist() == [1, 1, 2, 2, 2, 3, 3, 4, 4, 4]
    assert recording.media == {2: "a", 4: "b 2"}


@pytest.mark.parametrize("trial_lines", [["MSG\t1 TRIALID 1"], []], ids=["trials", "blocks"])
def test_variables_and_images_belong_to_their_trial(read_asc, trial_lines):
    lines = [*trial_lines, r"MSG 990 !V IMGLOAD CENTER ..\my images\a.png 800 400", *BLOCK]
    lines += ["MSG\t1100 !V TRIAL_VAR item q 1", *trial_lines, *LATER_BLOCK, "MSG 2100 var item q2"]
    assert read_asc(lines).variables == {1: {"image": "a.png", "item": "q 1"}, 2: {"item": "q2"}}


def test_markers_are_the_experiments_messages_at_their_corrected_times(tmp_path):
    messages = ["MSG\t1002 -6 onset", "MSG\t1012 !V CLEAR 0 0 0", "MSG\t1012 12", "MSG\t1012 key é"]
    path = write_asc(tmp_path / "gaze.asc", format_asc_block(1000, [*SAMPLES, *messages]))
    assert gazescore.markers(path)[["time_s", "text"]].to_numpy().tolist() == [
        [1.008, "onset"], [1.012, "12"], [1.012, "key é"],
    ]  # fmt: skip


def test_file_of_events_is_a_table_of_fixations(tmp_path):
    events = ["EFIX L   1000\t1198\t200\t  400.0\t  200.0\t    900", "ESACC L  1200\t1220\t22"]
    table = gazescore.fixations(write_asc(tmp_path / "gaze.asc", format_asc_block(1000, events)))
    np.testing.assert_allclose(table[["start_s", "duration_s", "x", "y"]], [[1, 0.2, 0.25, 0.25]])


@pytest.mark.parametrize(
    ("old", "new", "expected_message"),
    [
        ("1004\t  400.0", "1004\t  4x0.0", r'row 11: the sample\'s left_x "4x0.0"'),
        ("\tGAZE\t", "\tHREF\t", "edf2asc -sg"),
        (ASC_HEADER[0], "SR_RESEARCH_1000FILE", "binary EDF"),
    ],
    ids=["damaged_number", "head_referenced", "edf"],
)
def test_unusable_file_is_rejected_with_its_cause(read_asc, old, new, expected_message):
    with pytest.raises(GazescoreError, match=expected_message):
        read_asc([line.replace(old, new) for line in (*ASC_HEADER, *BLOCK)], header=[])


@settings(max_examples=15, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(length=st.integers(250, 1000))
def test_truncated_file_has_its_complete_samples(tmp_path, length):
    path = write_asc(tmp_path / "gaze.asc", [*BLOCK, *LATER_BLOCK])
    path.write_bytes(content := path.read_bytes()[:length])
    recording = read_recording(path, ["markers", "pupils", "vendor_fixations", "blinks"])
    assert len(recording.samples) == content.count(b"...\n")
    assert list_positions(recording) == [[0.25, 0.25]]


@pytest.mark.parametrize(
    ("name", "sample_count", "fixation_count"),
    [("mono500", 1834, 12), ("bino1000", 3467, 12), ("monoRemote250", 5129, 4)],
)
def test_real_file_has_its_counts(reference_data_directory, name, sample_count, fixation_count):
    path = reference_data_directory / f"data/trackers/eyelink-{name}.asc.gz"
    recording = read_recording(path, ["vendor_fixations"])
    assert (len(recording.samples), recording.screen_px) == (sample_count, (1024, 768))
    assert recording.media == {1: "0", 2: "1", 3: "2", 4: "3"}
    assert len(recording.vendor_fixations.x) == fixation_count
