import json

import pandas as pd
import pytest

import gazescore
from tests.helpers.command_line import invoke_command
from tests.helpers.reading import create_fixations, create_words

WORDS = create_words(line_count=3)
FIXATIONS = create_fixations(WORDS, noise_px=3)


def test_command_writes_tables_and_provenance(tmp_path):
    WORDS.replace({"w0": "=1+1", "w1": "NA"}).to_csv(tmp_path / "w.csv", index=False)
    FIXATIONS.assign(group="007").to_csv(tmp_path / "f.csv", index=False, sep=";", decimal=",")
    process = invoke_command("reading", "f.csv", "--words", "w.csv", "--out", "out", cwd=tmp_path)
    assert process.returncode == 0, process.stderr
    words = pd.read_csv(tmp_path / "out/words.csv", dtype=str, keep_default_na=False)
    assert words["word"][:3].tolist() == ["'=1+1", "NA", "w2"]
    assert set(words["gaze_duration_s"]) == {"0.2"}
    assert set(words["group"]) == {"007"}
    pages = pd.read_csv(tmp_path / "out/pages.csv")
    assert pages["words_per_minute"].tolist() == pytest.approx([30 * 60 / 7.45])
    inputs = json.loads((tmp_path / "out/provenance.json").read_text())["inputs"]
    assert [entry["name"] for entry in inputs] == ["f.csv", "w.csv"]


def test_fixations_keep_their_order_and_get_new_lines():
    trials = pd.concat([FIXATIONS, FIXATIONS.assign(trial=2)]).assign(line=99)
    shuffled = trials.sample(frac=1, random_state=0)
    result = gazescore.reading(shuffled, words=WORDS).fixations
    assert result["start_s"].tolist() == shuffled["start_s"].tolist()
    for column in "line", "word":
        assert result[column].tolist() == WORDS[column][shuffled.index].tolist()


def test_fixation_table_in_screen_fractions_is_read():
    fixations = FIXATIONS.assign(x=FIXATIONS["x_px"] / 1920, y=FIXATIONS["y_px"] / 1080)
    fixations = fixations[["start_s", "end_s", "x", "y"]].assign(file="a.csv", item="a.png")
    result = gazescore.reading(fixations, words=WORDS, screen_px=(1920, 1080))
    assert result.fixations["word"].tolist() == WORDS["word"].tolist()


def test_untrusted_trials_have_no_word_measures():
    noisy = create_fixations(WORDS, [*range(30)] * 3, noise_px=40).assign(trial=2)
    lost = FIXATIONS.assign(trial=3, x_px=float("nan"))
    result = gazescore.reading(pd.concat([FIXATIONS, noisy, lost]), words=WORDS)
    assert result.pages["withheld"].tolist() == ["", "text too small", "no gaze"]
    assert result.words.groupby("trial")["total_duration_s"].count().tolist() == [30, 0, 0]
    assert result.fixations.groupby("trial")["word_number"].count().tolist() == [30, 0, 0]


def test_unknown_passage_is_reported_and_has_no_lines(caplog):
    fixations = pd.concat([FIXATIONS, FIXATIONS.assign(passage="B")])
    assert gazescore.reading(fixations, words=WORDS).fixations["line"].count() == 30
    assert 'lacks "B"' in caplog.text


@pytest.mark.parametrize(
    ("fixations", "words", "pattern"),
    [
        (FIXATIONS.drop(columns="y_px"), WORDS, "no column y_px"),
        (FIXATIONS.assign(end_s=0.5), WORDS, "row 3: end_s.*negative duration"),
        (FIXATIONS.assign(end_s=FIXATIONS["start_s"] + 200), WORDS, "milliseconds"),
        (FIXATIONS.assign(x_px=0.5, y_px=0.5), WORDS, "screen fraction"),
        (FIXATIONS.assign(x_px=[950, 1.025, 300] * 10), WORDS, "row 1.*thousands separator"),
        (FIXATIONS.assign(passage="B"), WORDS, '"B" is not in the table of words'),
        (pd.concat([FIXATIONS, FIXATIONS]), WORDS, "row 30.*twice in one trial"),
        (FIXATIONS, WORDS.assign(right=84), "right.*not greater than left"),
        (FIXATIONS, WORDS.assign(line=1.5), "not a line number"),
        (FIXATIONS, WORDS.assign(line=1), "row 10.*does not match the word's position"),
        (FIXATIONS, WORDS.sample(frac=1, random_state=0), "in reading order"),
    ],
)
def test_bad_input_is_refused(fixations, words, pattern):
    with pytest.raises(gazescore.GazescoreError, match=pattern):
        gazescore.reading(fixations, words=words)
