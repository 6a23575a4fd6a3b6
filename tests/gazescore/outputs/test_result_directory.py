import json

import pytest

from gazescore.outputs.result_directory import ResultDirectory
from gazescore_core.errors import GazescoreError


def write_result(path, *names, command="heatmap", inputs=(), overwrite=False):
    with ResultDirectory(path, command, inputs, overwrite).stage_files({}) as draft:
        for name in names:
            (draft / name).parent.mkdir(exist_ok=True)
            (draft / name).write_text("result")


def list_names(path):
    return sorted(entry.name for entry in path.rglob("*"))


def test_rerun_removes_stale_results_and_keeps_other_files(tmp_path):
    write_result(tmp_path, "a.csv", "old/b.csv")
    (tmp_path / "notes.txt").write_text("mine")
    write_result(tmp_path, "a.csv")
    assert list_names(tmp_path) == ["a.csv", "notes.txt", "provenance.json"]


def test_images_inside_a_study_are_replaced(tmp_path):
    (tmp_path / "study.toml").touch()
    write_result(tmp_path / "maps", "a.png")
    write_result(tmp_path / "maps", "b.png")
    assert list_names(tmp_path / "maps") == ["b.png", "provenance.json"]


@pytest.mark.parametrize(
    ("name", "pattern"), [("a.csv", "was edited"), ("b.csv", "is not a result")]
)
def test_users_content_needs_overwrite(tmp_path, name, pattern):
    write_result(tmp_path, "a.csv")
    (tmp_path / name).write_text("mine")
    with pytest.raises(GazescoreError, match=pattern):
        write_result(tmp_path, "b.csv")
    assert (tmp_path / name).read_text() == "mine"
    write_result(tmp_path, "b.csv", overwrite=True)
    assert (tmp_path / "b.csv").read_text() == "result"


def test_another_commands_result_needs_overwrite(tmp_path):
    write_result(tmp_path, "a.csv", command="reading")
    with pytest.raises(GazescoreError, match="not a result of heatmap"):
        write_result(tmp_path, "b.csv")


def test_input_is_never_replaced(tmp_path):
    write_result(tmp_path, "a.csv")
    with pytest.raises(GazescoreError, match="never overwritten"):
        write_result(tmp_path, "a.csv", inputs=[tmp_path / "a.csv"], overwrite=True)


def test_record_cannot_name_files_outside_the_directory(tmp_path):
    (tmp_path / "out").mkdir()
    (tmp_path / "mine.csv").write_text("mine")
    record = {"command": "heatmap", "outputs": {"../mine.csv": "0"}}
    (tmp_path / "out/provenance.json").write_text(json.dumps(record))
    write_result(tmp_path / "out", "a.csv", overwrite=True)
    assert (tmp_path / "mine.csv").exists()
