"""Write a study as a BIDS dataset, for a repository or a colleague."""

import logging
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from gazescore.api.dataset import dataset
from gazescore.api.gaze import is_study, open_study_gaze
from gazescore.outputs.bids.disclosure import Disclosure
from gazescore.outputs.bids.study import DESCRIPTION_FILE_NAME, write_bids_dataset
from gazescore.outputs.result_directory import ResultDirectory
from gazescore_core.atomic_files import PathLike
from gazescore_core.errors import GazescoreError
from gazescore_core.tables.sources import TableLike, convert_to_names, select_paths
from sessions.datasets.answer_scores import ANSWER_SCORES_NAME
from sessions.datasets.fixation_pipeline import DEFAULT_ALIGNMENT, DEFAULT_METHOD, FixationPipeline
from sessions.storage.session_store import read_manifests
from sessions.study.study_files import find_table

if TYPE_CHECKING:
    from fixation.detection.fixed_threshold import Textbook

_MIN_SECRET_SEED = 10**12

logger = logging.getLogger(__name__)


def export(
    study: PathLike,
    out: PathLike,
    *,
    anonymize: bool = False,
    without_items: bool = False,
    keep: Sequence[str] = (),
    corrections: TableLike | None = None,
    method: "str | Textbook" = DEFAULT_METHOD,
    alignment: str = DEFAULT_ALIGNMENT,
    min_saccade_deg: float | None = None,
    overwrite: bool = False,
) -> Path:
    """Write a study's events, gaze, fixations, pages and dataset in BIDS, with a codebook.

    Args:
        study: the study's directory.
        out: the directory to write.
        anonymize: leave out ids, serial numbers and all typed text. No export has a session's date.
        without_items: leave out the pages' images, and the text of items and questions.
        keep: the participants' columns to keep although they may identify a person.
        corrections, method, alignment, min_saccade_deg: as for `dataset`.
        overwrite: replace files in `out` that this function did not write.

    Returns:
        The path of the directory.

    Raises:
        GazescoreError: if the study cannot be used, or a file in `out` must not be replaced.

    Example:
        >>> gazescore.export("my-study", "bids", anonymize=True)
    """
    path, pipeline = Path(study), FixationPipeline(method, None, alignment, min_saccade_deg)
    if not is_study([path]):
        raise GazescoreError(
            "this is not a study; give the directory that has study.toml",
            parameter="study",
            path=path,
        )
    study_gaze = open_study_gaze(path, pipeline, None, corrections)
    tables = select_paths(find_table(path, "participants"), find_table(path, ANSWER_SCORES_NAME))
    directory = ResultDirectory(Path(out), "export", study_gaze.input_paths + tables, overwrite)
    earlier_files = directory.check_files([DESCRIPTION_FILE_NAME])
    if anonymize:
        _check_anonymous_destination(directory.path, earlier_files)
        _warn_of_random_orders(path)
    table = dataset(
        path, corrections=corrections, keep=keep, method=method, alignment=alignment,
        min_saccade_deg=min_saccade_deg,
    )  # fmt: skip
    disclosure = Disclosure(anonymize, not without_items, convert_to_names(keep))
    options = pipeline.list_options() | {"anonymize": anonymize, "without_items": without_items}
    with directory.stage_files(options, lists_inputs=not anonymize) as draft:
        write_bids_dataset(draft, study_gaze, table, disclosure)
    return directory.path


def _check_anonymous_destination(out: Path, replaced_files: Sequence[str]) -> None:
    """Raise if `out` has sessions or subjects that would remain beside the anonymous ones."""
    subjects = {path.name for path in out.glob("sub-*")}
    if is_study([out]) or subjects - {name.partition("/")[0] for name in replaced_files}:
        raise GazescoreError(
            "the directory has other participants' data, which is not anonymous; choose a new one",
            parameter="out",
            path=out,
        )


def _warn_of_random_orders(study: Path) -> None:
    orders = [manifest.settings.order for manifest in read_manifests(study).values()]
    if any(
        "random" in (o.blocks, o.items, o.options) and abs(o.seed) < _MIN_SECRET_SEED
        for o in orders
    ):
        logger.warning(
            "Each random order follows from order.seed and the participant's id, so someone who "
            "guesses both can match subjects to ids. Keep private what links ids to persons."
        )
