import re
import shutil

import pytest

from gazescore_core.errors import GazescoreError
from sessions.storage.session_store import read_session
from tests.released.fixture_files import extract_archive


@pytest.fixture(scope="module")
def released_directory(tmp_path_factory):
    return extract_archive("study", tmp_path_factory.mktemp("released")) / "data/P001"


@pytest.mark.parametrize(
    ("file_name", "old", "new", "expected_message"),
    [
        ("events.jsonl", '{"event": "continue"', "{oops", "row 2: the line is damaged"),
        ("events.jsonl", "\n", "\n[]\n", "row 2: the line is damaged"),
        ("events.jsonl", '"to": 1', '"to": 99', "is missing or damaged"),
        ("events.jsonl", '"to": 1', '"to": 2', "is missing or damaged"),
        ("events.jsonl", '"place"', '"other"', "is missing or damaged"),
        ("events.jsonl", '"time_s": 21.4', '"time_s": "x"', "is missing or damaged"),
        ("pages.json", '"left":127.0', '"left":9000', "is missing or damaged"),
        ("session.json", '"format_version": 1', '"format_version": 3', "the format version is 3"),
    ],
    ids=["syntax", "array", "step_range", "step_gap", "key", "type", "empty_aoi", "version"],
)
def test_damage_is_reported_with_its_file(
    released_directory, tmp_path, file_name, old, new, expected_message
):
    path = shutil.copytree(released_directory, tmp_path / "P001") / file_name
    path.write_bytes(path.read_bytes().replace(old.encode(), new.encode(), 1))
    with pytest.raises(GazescoreError, match=f"{re.escape(file_name)}.* {expected_message}"):
        read_session(path.parent)
