"""Write the replay's scenes and its player as one offline page."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from gazescore.reports.html import write_html
from gazescore.reports.replay.serialization import ReplayScene, encode_image_url, serialize_scene
from gazescore_core.errors import GazescoreError
from gazescore_core.identifiers import normalize_item_id
from sessions.datasets.columns import format_distinct_names

Bounds = tuple[float, float, float, float]  # left, top, right and bottom


@dataclass(frozen=True)
class Replay:
    """What the player shows.

    Attributes:
        aspect_ratio: the screen's width over its height.
        counted_aois: the patterns of the AOIs that make up the count; none means all.
        bounds: the area to show, in the units of the gaze.
    """

    name: str
    scenes: Sequence[ReplayScene]
    aspect_ratio: float
    counted_aois: Sequence[str] = ()
    bounds: Bounds = (0.0, 0.0, 1.0, 1.0)
    has_samples: bool = True


def write_player_page(
    path: Path, replay: Replay, method_name: str, initial_item: str | None
) -> None:
    """Write the page, which opens at `initial_item`, or else at the first scene."""
    images = list(dict.fromkeys(path for scene in replay.scenes for path in scene.list_images()))
    write_html(
        path,
        "replay.html",
        name=replay.name,
        method=method_name,
        setup={
            "aspect": replay.aspect_ratio,
            "view": replay.bounds,
            "hasSamples": replay.has_samples,
            "initialScene": 0 if initial_item is None else _find_scene(replay.scenes, initial_item),
        },
        scenes=[
            (scene.title, serialize_scene(scene, images, replay.counted_aois))
            for scene in replay.scenes
        ],
        images=map(encode_image_url, images),
    )


def _find_scene(scenes: Sequence[ReplayScene], item: str) -> int:
    """Return the index of the first showing of `item`."""
    keys = [normalize_item_id(scene.item) for scene in scenes]
    if normalize_item_id(item) not in keys:
        shown_items = format_distinct_names(scene.item for scene in scenes if scene.item) or "none"
        raise GazescoreError(
            f'item "{item}" was not shown; the items are: {shown_items}',
            parameter="item",
            value=item,
        )
    return keys.index(normalize_item_id(item))
