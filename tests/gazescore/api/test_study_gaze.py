"""`reading`, `heatmap`, `export` and the methods text, on one simulated study with known gaze."""

import gzip
import json
import os
import re
import shutil
import subprocess
import sysconfig
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from PIL import Image

import gazescore
from acquisition.gazepoint.device_info import DEFAULT_GROUPS
from gazescore.api.gaze import open_study_gaze
from gazescore.reports.methods_text import format_methods_text
from hardware_mocks.eye_model import PlannedFixation
from hardware_mocks.gazepoint.protocol_handler import MOCK_SERIAL
from hardware_mocks.participant.session_driver import PlannedResponse, simulate_session
from sessions.datasets.fixation_pipeline import FixationPipeline
from sessions.datasets.page_texts import find_text_blocks
from sessions.datasets.pooled_gaze import pool_study_gaze
from sessions.rendering.study_validation import validate_study
from sessions.runtime.enrollment import enroll_participant
from sessions.storage.session_store import read_session
from sessions.study.loader import read_study
from tests.helpers.command_line import invoke_command
from tests.helpers.support import write_study
from tests.released.fixture_files import extract_archive

pytestmark = pytest.mark.slow

PERSONS, SIZE_PX = ("Zoë-K", "Quentin"), (1280, 720)
SETTINGS = """[appearance]
text_size_percent = 3.0
line_spacing = 1.9
[order]
options = "latin"
[tracker]
target_s = 0.6
"""
PASSAGE = "Several hundred travellers crossed between islands during winter, although storms "
PASSAGE += "regularly flooded narrow causeways without warning."
ITEMS = """item,type,passage,stem,option_a,option_b,option_c,key
q1,single,tides,Which danger mattered most?,Summer droughts,Sudden flooding,Falling rocks,B
q2,text,,Name that marine mammal.,,,,narwhal
"""
QUESTIONS = """item,type,stem,option_a,option_b
town,text,Where do you live?,,
glasses,single,Glasses?,Yes,No
"""


def plan_word_by_word(page, size_px, start_s, duration_s, fixation_count, rng):
    """Return a fixation on each word of the passage, the stem and option B."""
    words = [word for aoi in ("passage", "stem", "option_b") for word in page.words.get(aoi, ())]
    return [
        PlannedFixation(start_s + duration_s * number / len(words), x / size_px[0], y / size_px[1])
        for number, (x, y) in enumerate(words, 1)
    ]


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    """Tests must not modify it."""
    directory = write_study(tmp_path_factory.mktemp("s") / "pilot", SETTINGS, ITEMS, tides=PASSAGE)
    (directory / "questionnaire.csv").write_text(QUESTIONS)
    (directory / "participants.csv").write_text(
        "person,group,visits_clinic\nZoë-K,=<b>,2026-03-14\nQuentin,a/b,2026-03-15\n", "utf-8"
    )
    for seed, person in enumerate(PERSONS):
        session = enroll_participant(read_study(directory), person, SIZE_PX, "simulated")
        responses = {"q1": PlannedResponse(seed == 0, 8, 0), "q2": PlannedResponse(True, 2, 0)}
        simulate_session(
            session, responses, seed, groups=DEFAULT_GROUPS, plan_scanpath=plan_word_by_word
        )
    return directory


@pytest.fixture(scope="module")
def open_export(study, tmp_path_factory):
    return gazescore.export(study, tmp_path_factory.mktemp("bids"))


def read_all_text(directory):
    """Return the names and the decompressed content of all files but images."""
    paths = [path for path in directory.rglob("*") if path.is_file() and path.suffix != ".png"]
    contents = [(gzip.decompress if p.suffix == ".gz" else bytes)(p.read_bytes()) for p in paths]
    return "\n".join(
        [*(str(p.relative_to(directory)) for p in paths), *map(bytes.decode, contents)]
    )


def test_reading_finds_the_words_that_were_fixated(study):
    result = gazescore.reading(study)
    assert set(result.pages["withheld"]) == {""}
    for _, rows in result.fixations.query("item == 'q1' and aoi == 'passage'").groupby("person"):
        assert list(dict.fromkeys(rows["word"])) == PASSAGE.split()
    words = result.words.query("item == 'q1'").groupby("aoi")["total_duration_s"]
    assert words.max()[["option_a", "option_c"]].tolist() == [0, 0]
    assert words.median()["passage"] == pytest.approx(8 / 22 - 0.03, abs=0.03)


def test_fixation_table_names_the_words_and_follows_corrections(study):
    corrections = pd.DataFrame({"action": ["exclude"], "person": "Quentin", "reason": "ill"})
    table = gazescore.fixations(study, corrections=corrections)
    assert set(table["person"]) == {"Zoë-K"}
    assert set(table.query("aoi == 'option_b'")["word"]) == {"Sudden", "flooding"}


def test_reading_withholds_a_session_without_gaze(study, tmp_path):
    copy = shutil.copytree(study, tmp_path / "copy")
    (copy / "data/Quentin/gaze.csv").unlink()
    words = gazescore.reading(copy).words.query("person == 'Quentin'")
    assert set(words["withheld"]) == {"no gaze"}
    assert words["fixations"].isna().all()


def test_reading_refuses_a_large_merge_threshold(study):
    with pytest.raises(gazescore.GazescoreError, match=r"from 0 to 0\.5 degrees"):
        gazescore.reading(study, min_saccade_deg=1)


def test_boxes_are_recovered_from_word_centers(study):
    session = read_session(study / "data/Quentin")
    index = next(index for index, step in enumerate(session.manifest.steps) if step.item == "q1")
    pages = {name: replace(page, word_boxes={}) for name, page in session.pages.items()}
    expected = find_text_blocks(session, index)
    for name, block in find_text_blocks(replace(session, pages=pages), index).items():
        assert block.texts == expected[name].texts
        assert block.word_lines.tolist() == expected[name].word_lines.tolist()
        assert np.abs(block.boxes - expected[name].boxes)[:, ::2].max() < 0.2 * block.word_pitch
    changed = replace(session.manifest, passages={"tides": "Other words"})
    blocks = find_text_blocks(replace(session, pages=pages, manifest=changed), index)
    assert blocks["passage"] is None


def test_sessions_of_the_first_release_have_words(tmp_path):
    study = extract_archive("study", tmp_path)
    result = gazescore.reading(study)
    assert set(result.pages.query("person == 'P003' and item == 'q3'")["withheld"]) == {
        "interrupted"
    }
    stems = result.words.query("aoi == 'stem'")
    texts = stems.groupby(["person", "item"])["word"].agg(" ".join)
    assert set(texts) == {item.stem for item in read_study(study).items}


def test_replay_names_the_fixated_word(study, tmp_path, open_page):
    fixation = gazescore.fixations(study).query("person == 'Quentin' and word == 'winter,'").iloc[0]
    page = open_page(gazescore.replay(study / "data/Quentin", tmp_path / "r.html", item="q1"))
    page.evaluate("time => seekTo(time)", fixation["start_s"] + fixation["duration_s"] / 2)
    assert "winter," in page.inner_text("#current-fixation")
    assert page.is_visible("#show-words")


def test_check_warns_of_small_text(study, create_study):
    def list_warnings(directory):
        return [
            w for w in validate_study(read_study(directory), "p", SIZE_PX).warnings if "word" in w
        ]

    assert list_warnings(study) == []
    (warning,) = list_warnings(create_study("[appearance]\ntext_size_percent = 1.5"))
    assert "too small for measures per word" in warning


def test_pooled_gaze_follows_shuffled_options(study):
    sessions = [read_session(study / "data" / person) for person in PERSONS]
    steps = [next(step for step in s.manifest.steps if step.item == "q1") for s in sessions]
    assert steps[0].option_order.index("B") != steps[1].option_order.index("B")
    page, _ = pool_study_gaze(open_study_gaze(study, FixationPipeline(), None, None))
    reference = read_session(page.image.parents[1]).pages[page.image.stem]
    for x, y, _ in page.fixations.values():
        is_inside = {a.name: a.contains(x * SIZE_PX[0], y * SIZE_PX[1]) for a in reference.aois}
        assert [is_inside[f"option_{letter}"].any() for letter in "abc"] == [False, True, False]


def test_heatmap_page_shows_each_group(study, tmp_path, open_page):
    process = invoke_command("heatmap", study, "--out", tmp_path, "--by", "Group")
    assert process.returncode == 0, process.stderr
    maps = pd.read_csv(tmp_path / "maps.csv")
    assert maps["persons"].tolist() == [2, 1, 1] * 2
    assert maps["file"][1:3].tolist() == ["002-item-q1-group-b.png", "003-item-q1-group-a-b.png"]
    with Image.open(tmp_path / maps["file"][0]) as image:
        assert image.width == SIZE_PX[0]
    page = open_page(tmp_path / "index.html")
    assert page.locator("img").count() == 6
    assert "group = =<b>: 1 person" in page.inner_text("body")


def test_export_passes_the_bids_validator(open_export):
    search_path = os.pathsep.join([sysconfig.get_path("scripts"), *os.get_exec_path()])
    if not (validator := shutil.which("bids-validator-deno", path=search_path)):
        pytest.skip("bids-validator-deno is not installed")
    environment = os.environ | {"DENO_NO_UPDATE_CHECK": "1"}
    process = subprocess.run(
        [validator, open_export, "--json"], capture_output=True, env=environment
    )
    report = json.loads(process.stdout)
    assert [issue for issue in report["issues"]["issues"] if issue["severity"] == "error"] == []
    assert sorted(report["summary"]["subjects"]) == ["Quentin", "ZoK"]


def test_exported_samples_events_and_fixations_share_a_clock(open_export):
    def read_compressed(name):
        columns = json.loads((stem.parent / f"{stem.name}_{name}.json").read_text())["Columns"]
        return pd.read_csv(f"{stem}_{name}.tsv.gz", sep="\t", names=columns)

    stem = open_export / "sub-Quentin/beh/sub-Quentin_task-exam_run-1"
    samples = read_compressed("recording-eye1_physio")
    fixations = read_compressed("recording-eye1_physioevents")
    page = pd.read_csv(f"{stem}_events.tsv", sep="\t").query("trial_type == 'item'").iloc[0]
    on_passage = fixations.query("aoi == 'passage'")
    assert on_passage["onset"].between(page["onset"] - 0.3, page["onset"] + page["duration"]).all()
    x = np.interp(on_passage["onset"] + on_passage["duration"] / 2, *samples.dropna().T.values[:2])
    assert np.median(np.abs(x - on_passage["x_aligned"])) < 20
    assert read_compressed("recording-eye2_physio")["pupil_size"].median() == pytest.approx(
        4, abs=2
    )


def test_codebook_describes_every_column(open_export):
    codebook = pd.read_csv(open_export / "codebook.tsv", sep="\t").dropna(subset="description")
    for file, rows in codebook[~codebook["file"].str.endswith(".gz")].groupby("file"):
        path = next(open_export.rglob(file))
        columns = pd.read_csv(path, sep="\t" if path.suffix == ".tsv" else ",").columns
        assert rows["column"].tolist() == columns.tolist()


def test_anonymous_export_replaces_every_trace_of_an_open_one(study, open_export, tmp_path):
    towns = pd.read_csv(open_export / "participants.tsv", sep="\t")["town"]
    secrets = "Zoë", "ZoK", "Quentin", "pilot", MOCK_SERIAL, *towns, "2026-03-14"
    open_text = read_all_text(open_export)
    assert all(secret in open_text for secret in secrets)
    copy = shutil.copytree(open_export, tmp_path / "bids")
    arguments = "--anonymize", "--without-items", "--keep", "group"
    assert invoke_command("export", study, "--out", copy, *arguments).returncode == 0
    text = read_all_text(copy)
    item_texts = "narwhal", "danger", "flooding", "travellers", "Where do you"
    assert [secret for secret in (*secrets, *item_texts) if secret in text] == []
    assert not re.search(r"\d{4}-\d\d-\d\d", text)
    assert not (copy / "stimuli").exists()
    assert len({path.stat().st_mtime for path in copy.glob("sub-*/beh/*")}) == 1
    dataset = pd.read_csv(copy / "derivatives/gazescore/dataset.csv")
    assert dataset["person"].tolist() == ["sub-01", "sub-01", "sub-02", "sub-02"]
    assert dataset[["correct", "glasses", "group"]].notna().all(axis=None)


def test_anonymous_export_refuses_to_lie_beside_identified_data(study, tmp_path):
    (tmp_path / "sub-Quentin").mkdir()
    for out in study, tmp_path:
        with pytest.raises(gazescore.GazescoreError, match="not anonymous"):
            gazescore.export(study, out, anonymize=True, overwrite=True)


def test_quality_page_ends_with_methods_from_the_data(study, tmp_path):
    corrections = pd.DataFrame({"action": ["exclude"], "person": "Quentin", "reason": "ill"})
    table = gazescore.dataset(
        study, tmp_path / "d.csv", corrections=corrections, min_saccade_deg=0.7
    )
    text = format_methods_text(table)
    for expected in (
        "1 participant was recorded (Gazepoint GP3 eye tracker, 60 Hz)",
        "1280 \u00d7 720 pixels and measured 53.1 \u00d7 29.9 cm",
        "had 5 points and was validated on 5 targets",
        f"error at validation was {table['accuracy_deg'].mean():.2f}°",
        f"was {table['lost'].mean():.1%}",
        "less than 0.7°",
        "excluded 1 further participant",
        "rehearsals or simulations",
    ):
        assert expected in text
    assert "Gazepoint GP3 eye tracker" in (tmp_path / "d-quality.html").read_text("utf-8")
