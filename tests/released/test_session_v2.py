"""Sessions of format 2 can be analyzed and resumed."""

import zipfile
from pathlib import Path

import pandas as pd
import pytest

import gazescore
from hardware_mocks.participant.session_driver import simulate_session
from sessions.storage import schema
from sessions.storage.session_store import read_session
from tests.released.fixture_files import assert_released_columns_equal

FIXTURE_DIRECTORY = Path(__file__).with_name("session_v2")


@pytest.fixture
def study_directory(tmp_path):
    with zipfile.ZipFile(FIXTURE_DIRECTORY / "exam.zip") as archive:
        archive.extractall(tmp_path)
    return tmp_path / "exam"


def test_dataset_has_stored_values(study_directory):
    gazescore.dataset(study_directory, path := study_directory / "dataset.csv")
    expected = pd.read_csv(FIXTURE_DIRECTORY / "dataset.csv")
    assert_released_columns_equal(pd.read_csv(path), expected, tolerance=1e-9)


def test_pages_round_trip_with_their_words_and_sprites(study_directory):
    content = (study_directory / "data/P001/pages.json").read_bytes()
    pages = schema.decode_pages(content)
    assert schema.encode_pages(pages) == content
    assert [word.text for word in pages["002-item"].word_boxes["stem"][:2]] == ["Which", "are"]


@pytest.mark.slow
def test_unfinished_session_resumes_with_its_draft(study_directory):
    directory = study_directory / "data/P002"
    assert read_session(directory).state.record.draft == "Zo"
    simulate_session(directory, {}, seed=1)
    assert read_session(directory).state.is_finished
