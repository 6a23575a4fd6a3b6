import numpy as np
import pandas as pd
import pytest
from PIL import Image

import gazescore
from gazescore_core.tables.reader import NamedFrame
from sessions.datasets.person_groups import PersonGroups
from tests.helpers.gaze_tables import write_export

GROUPS = pd.DataFrame({"person": ["left", "right"], "arm": ["A", "B"]})


@pytest.fixture
def recordings(tmp_path):
    """One person stares at the left, and the other looks at two spots on the right."""
    directory = tmp_path / "result"
    directory.mkdir()
    write_export(directory / "left_all_gaze.csv", {"Q1.png": [0.25] * 4})
    write_export(directory / "right_all_gaze.csv", {"Q1.png": [0.625, 0.875]})
    return directory


def test_groups_of_gaze_files_share_one_scale(recordings, tmp_path):
    Image.new("RGB", (16, 9), "gray").save(recordings / "q1.jpg")
    maps = gazescore.heatmap(
        recordings,
        tmp_path / "out",
        by="arm",
        dataset=GROUPS,
        media=recordings,
        screen_px=(320, 180),
    )
    assert maps["group"].tolist() == ["", "arm = A", "arm = B"]
    assert (maps["peak"] / maps["peak"].max()).tolist() == pytest.approx([0.5, 1, 0.5], abs=0.03)
    both, left, right = (
        np.array(Image.open(tmp_path / "out" / name), int) for name in maps["file"]
    )
    assert both[0, 0].tolist() == right[90, 80].tolist() == [128] * 3
    assert (
        np.abs(both[90, 80] - right[90, 200]).max() < 8 < np.abs(both[90, 80] - left[90, 80]).max()
    )


@pytest.mark.parametrize("order", ["BA", "b, c"], ids=["swapped", "replaced"])
def test_gaze_files_follow_shuffled_options(recordings, tmp_path, order):
    write_export(recordings / "right_all_gaze.csv", {"Q1.png": [0.75] * 4})
    aois = pd.DataFrame({"name": ["one", "two"], "left": [0, 0.5], "right": [0.5, 1]})
    options = {"aois": aois.assign(top=0, bottom=1), "alignment": "none", "screen_px": (320, 180)}
    orders = GROUPS.assign(item="q1", order=["AB", order])
    apart = gazescore.heatmap(recordings, tmp_path / "out", **options)
    together = gazescore.heatmap(
        recordings, tmp_path / "out", dataset=orders, option_aois=["one", "two"], **options
    )
    assert together["peak"][0] == pytest.approx(2 * apart["peak"][0], rel=0.03)


def test_person_with_lost_gaze_is_omitted(recordings, tmp_path):
    table = pd.read_csv(recordings / "left_all_gaze.csv")
    table.assign(BPOGV=(table.index < 30) * 1).to_csv(recordings / "left_all_gaze.csv", index=False)
    maps = gazescore.heatmap(recordings, tmp_path / "out", screen_px=(320, 180))
    assert maps[["persons", "persons_omitted"]].to_numpy().tolist() == [[1, 1]]


@pytest.mark.parametrize(
    ("options", "pattern"),
    [
        ({"by": "arm"}, "give both"),
        ({"by": "age", "dataset": GROUPS}, 'no column "age"; there are: person, arm'),
        ({"by": "arm", "dataset": GROUPS.assign(person=["x", "y"])}, "none of these persons"),
        ({"option_aois": ["one"]}, "person,item,order"),
        ({"smoothing_deg": 0}, "from 0.2 to 5"),
    ],
)
def test_bad_options_are_refused_before_anything_is_written(recordings, tmp_path, options, pattern):
    with pytest.raises(gazescore.GazescoreError, match=pattern):
        gazescore.heatmap(recordings, tmp_path / "out", **options)
    assert not (tmp_path / "out").exists()


def test_numbers_are_split_at_each_items_median():
    table = pd.DataFrame({"person": list("abcd") * 2, "item": [*"1111", *"2222"], "rt": range(8)})
    groups = PersonGroups(NamedFrame("the dataset", table), "rt")
    assert groups.split_persons("ABCD", "2") == {
        "rt up to 5.5": ["A", "B"],
        "rt over 5.5": ["C", "D"],
    }
    assert groups.split_persons("abcd", "") == {}
