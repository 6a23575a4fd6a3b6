import pandas as pd

import gazescore
from gazescore.reports.methods_text import format_methods_text
from tests.helpers.gaze_tables import write_export

ANSWERS = pd.DataFrame({"person": [*"aabb"], "item": ["q1", "q2"] * 2, "correct": 1})


def test_what_gaze_files_do_not_say_is_left_in_brackets(tmp_path):
    write_export(tmp_path / "a.csv")
    text = format_methods_text(gazescore.dataset(tmp_path, answers=ANSWERS, method="textbook"))
    assert "(Gazepoint [model] eye tracker) at a measured rate of 60 Hz" in text
    assert "[size and distance; the analysis took it to span 47°" in text
    assert "[Describe the calibration" in text
    assert "within 0.5° for 0.1 s" in text
    assert "merged" not in text
    assert "Of 4 item presentations, gaze measures are missing for 2 because the recording" in text


def test_dataset_read_from_a_file_claims_no_apparatus_or_detector(tmp_path):
    write_export(tmp_path / "a.csv")
    gazescore.dataset(tmp_path / "a.csv", tmp_path / "dataset.csv", answers=ANSWERS)
    text = format_methods_text(pd.read_csv(tmp_path / "dataset.csv"))
    assert "[make and model]" in text
    assert "[Describe the detection of fixations.]" in text
    assert "nan" not in text
