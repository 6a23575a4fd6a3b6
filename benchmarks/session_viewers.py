"""Simulated participants of sessions whose true gaze is known, and alignment's scores on them."""

import random
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
from PIL import Image

import gazescore
from fixation.aois import compute_aoi_masks, join_aoi_names
from fixation.measures.viewing import Viewing
from fixation.screen import Screen
from hardware_mocks.eye_model import PlannedFixation
from hardware_mocks.miscalibration import Miscalibration
from hardware_mocks.participant.scanpath import generate_scanpath
from hardware_mocks.participant.session_driver import PlannedResponse, simulate_session
from sessions.datasets.fixation_pipeline import FixationPipeline
from sessions.datasets.session_viewings import build_viewings
from sessions.rendering.page import Page
from sessions.runtime.enrollment import enroll_participant
from sessions.storage.session_store import read_session
from sessions.study.loader import Study, read_study

SIZE_DEG = np.array(Screen().size_deg)
SIZE_PX = 1920, 1080
BEHAVIORS = "reads", "ignores an option", "stares at blank space", "views pictures"
_LANDING_SDS_DEG = 0.6, 0.3
_STRAY_SHARE = 0.05  # of fixations, which land anywhere on the screen


@dataclass
class Viewer:
    """Plans scanpaths with one of `BEHAVIORS`, and keeps them as the truth."""

    behavior: str
    rng: np.random.Generator
    planned: list[PlannedFixation] = field(default_factory=list)

    def __post_init__(self) -> None:
        self._blank = self.rng.uniform([0.08, 0.72], [0.92, 0.85])  # below the options

    def __call__(self, page: Page, *arguments) -> list[PlannedFixation]:
        rng = self.rng
        if self.behavior == "ignores an option":
            page = replace(page, words=page.words | {"option_a": []})
        fixations = generate_scanpath(page, *arguments)
        points = np.array([(fixation.x, fixation.y) for fixation in fixations])
        points += rng.normal(0, _LANDING_SDS_DEG, points.shape) / SIZE_DEG
        if self.behavior == "stares at blank space":
            self._replace_points(points, 0.3, self._blank[None], 1.0)
        elif images := [aoi for aoi in page.aois if aoi.name == "image"]:
            low, high = (images[0].left, images[0].top), (images[0].right, images[0].bottom)
            self._replace_points(points, 0.75, rng.uniform(low, high, (4, 2)) / SIZE_PX, 1.2)
        self._replace_points(points, _STRAY_SHARE, rng.random((50, 2)), 0.0)
        fixations = [replace(f, x=x, y=y) for f, (x, y) in zip(fixations, points, strict=True)]
        self.planned += fixations
        return fixations

    def _replace_points(self, points, share, centers, sd_deg) -> None:
        count = (is_replaced := self.rng.random(len(points)) < share).sum()
        scatter = self.rng.normal(0, sd_deg, (count, 2)) / SIZE_DEG
        points[is_replaced] = self.rng.choice(centers, count) + scatter


class ShiftingPosture(Miscalibration):
    """An error that no smooth map describes: a new one about every `interval_s`."""

    interval_s = 20.0

    def distort_gaze(self, x, y, time_s):
        if time_s > self._start_s + self.interval_s:
            self.recalibrate(time_s)
        return super().distort_gaze(x, y, time_s)


def create_study(directory: Path, has_pictures: bool = False) -> Study:
    """Return the starter study, or one whose items have a picture with two small regions."""
    if not has_pictures:
        return read_study(gazescore.init(directory))
    directory.mkdir()
    Image.new("RGB", (1100, 600), "gray").save(directory / "scene.png")
    rows = "".join(f"q{k},Is there a cat in scene {k}?,yes,no,A,scene.png\n" for k in range(10))
    (directory / "study.toml").write_text("")
    (directory / "items.csv").write_text("item,stem,a,b,key,image\n" + rows)
    (directory / "regions.csv").write_text(
        "image,name,left,top,right,bottom\nscene.png,cat,0.1,0.2,0.3,0.5\nscene.png,dog,0.6,0.5,0.8,0.8\n"
    )
    return read_study(directory)


def simulate_viewings(
    study: Study, seed: int, behavior: str, miscalibration: Miscalibration | None
) -> tuple[list[Viewing], list[PlannedFixation]]:
    """Run a session of 20 s an item. Return its aligned viewings, and the true fixations."""
    viewer = Viewer(behavior, np.random.default_rng(seed))
    directory = enroll_participant(study, f"P{seed}", SIZE_PX, "simulated")
    responses = {item.id: PlannedResponse(True, 20, 66) for item in study.items}
    simulate_session(
        directory, responses, seed, miscalibration=miscalibration, plan_scanpath=viewer
    )
    steps = build_viewings(read_session(directory), FixationPipeline(), [])
    return [viewing for viewings in steps for viewing in viewings], viewer.planned


def create_miscalibration(seed: int, error_deg: float, kind=Miscalibration) -> Miscalibration:
    """Return one with a drift of up to 1.5 degrees, and in a fifth of the cases a bad eye."""
    rng = random.Random(seed)
    return kind(rng, Screen(), error_deg, rng.uniform(0, 1.5), rng.random() < 0.2)


def score_viewings(viewings: list[Viewing], planned: list[PlannedFixation]) -> dict[str, float]:
    """Return shares of the fixations and mean errors. Unreliable positions count as recorded."""
    ends_s = np.array([fixation.end_s for fixation in planned])
    truth = np.array([(fixation.x, fixation.y) for fixation in planned])
    columns = []
    for viewing in viewings:
        points = viewing.track.fixations
        rows, x, y, _ = viewing.select_points(points)
        true_x, true_y = truth[
            np.searchsorted(ends_s, points.time_s[rows]).clip(max=len(truth) - 1)
        ].T
        versions = np.array([(true_x, true_y), (points.x[rows], points.y[rows]), (x, y)])
        true, recorded, aligned = (
            join_aoi_names(compute_aoi_masks(viewing.aois, *version), len(x))
            for version in versions
        )
        errors_deg = np.linalg.norm((versions[1:] - versions[0]) * SIZE_DEG[:, None], axis=1)
        status, estimate_deg = viewing.alignment.status, viewing.alignment.error_deg
        constants = np.outer(
            [status == "corrected", status == "unreliable", estimate_deg], np.ones(len(x))
        )
        columns.append(
            np.vstack(
                [recorded == true, aligned == true, aligned != recorded, errors_deg, constants]
            )
        )
    names = (
        "right_as_recorded", "right", "changed", "recorded_error_deg", "error_deg", "corrected",
        "unreliable", "estimated_error_deg",
    )  # fmt: skip
    return dict(zip(names, np.hstack(columns).mean(axis=1), strict=True))
