"""Commands that analyze or export gaze beyond the dataset."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

import gazescore
from gazescore.cli.gaze_commands import (
    AlignmentMode,
    Corrections,
    EndMarkers,
    Items,
    Method,
    MinSaccadeDeg,
    RateHz,
    ScreenCm,
    ScreenPx,
    create_screen,
    parse_size_px,
)
from gazescore.cli.options import KeptColumns, OutputDirectory, Overwrite, StudyDirectory, TimeUnit
from gazescore.console.terminal import print_message

app = typer.Typer()


@app.command()
def reading(
    source: Annotated[Path, Argument(help="A study's directory, or a table of fixations.")],
    out: OutputDirectory,
    words: Annotated[Path | None, Option(help="The word boxes, for a table of fixations.")] = None,
    screen_px: ScreenPx = None,
    time_unit: TimeUnit = None,
    corrections: Corrections = None,
    method: Annotated[str | None, Option(help="A study's detector, as for fixations.")] = None,
    alignment: Annotated[str | None, Option(help="auto or none, as for fixations.")] = None,
    min_saccade_deg: Annotated[
        float | None, Option(metavar="D", help="Merge fixations under this far apart; 0.5.")
    ] = None,
    overwrite: Overwrite = False,
) -> None:
    """Assign fixations to lines and words, and measure each word."""
    result = gazescore.reading(
        source,
        out,
        words=words,
        screen_px=parse_size_px(screen_px),
        time_unit=time_unit,
        corrections=corrections,
        method=method,
        alignment=alignment,
        min_saccade_deg=min_saccade_deg,
        overwrite=overwrite,
    )
    print_message(
        f"Wrote {len(result.words):,} words of {len(result.pages):,} text(s) to {out}; "
        f"{result.fixations['word_number'].count():,} of {len(result.fixations):,} fixations "
        "are on a word."
    )


@app.command()
def heatmap(
    study: Annotated[list[Path], Argument(help="A study, gaze files, or their directory.")],
    out: OutputDirectory,
    by: Annotated[
        str | None, Option(metavar="COLUMN", help="A column of the dataset to split by.")
    ] = None,
    dataset: Annotated[Path | None, Option(help="A table with that column, or order.")] = None,
    smoothing_deg: Annotated[float, Option(help="The SD of the Gaussian kernel.")] = 0.75,
    corrections: Corrections = None,
    media: Annotated[
        Path | None, Option(help="A directory of images, named like the media.")
    ] = None,
    items: Items = None,
    end_marker: EndMarkers = None,
    aois: Annotated[Path | None, Option(help="A table of AOIs to align gaze files on.")] = None,
    option_aois: Annotated[
        str | None, Option(metavar="NAMES", help="The AOIs of shuffled options, with commas.")
    ] = None,
    width_cm: ScreenCm = None,
    height_cm: ScreenCm = None,
    distance_cm: ScreenCm = None,
    screen_px: ScreenPx = None,
    rate_hz: RateHz = None,
    method: Method = "position-variance",
    alignment: AlignmentMode = "auto",
    min_saccade_deg: MinSaccadeDeg = None,
    overwrite: Overwrite = False,
) -> None:
    """Draw where the participants looked on each item."""
    maps = gazescore.heatmap(
        study,
        out,
        by=by,
        dataset=dataset,
        smoothing_deg=smoothing_deg,
        corrections=corrections,
        media=media,
        items=items,
        end_markers=end_marker or (),
        aois=aois,
        option_aois=option_aois.split(",") if option_aois else (),
        screen=create_screen(width_cm, height_cm, distance_cm),
        screen_px=parse_size_px(screen_px),
        rate_hz=rate_hz,
        method=method,
        alignment=alignment,
        min_saccade_deg=min_saccade_deg,
        overwrite=overwrite,
    )
    print_message(f"Wrote {maps['peak'].count()} map(s); open {out / 'index.html'} in a browser.")


@app.command()
def export(
    study: StudyDirectory,
    out: OutputDirectory,
    anonymize: Annotated[
        bool, Option("--anonymize", help="Leave out ids, serial numbers and typed text.")
    ] = False,
    without_items: Annotated[
        bool, Option("--without-items", help="Leave out the questions and their pages.")
    ] = False,
    keep: KeptColumns = None,
    corrections: Corrections = None,
    method: Method = "position-variance",
    alignment: AlignmentMode = "auto",
    min_saccade_deg: MinSaccadeDeg = None,
    overwrite: Overwrite = False,
) -> None:
    """Write a study as a BIDS dataset with a codebook."""
    gazescore.export(
        study,
        out,
        anonymize=anonymize,
        without_items=without_items,
        keep=keep or (),
        corrections=corrections,
        method=method,
        alignment=alignment,
        min_saccade_deg=min_saccade_deg,
        overwrite=overwrite,
    )
    print_message(f"Wrote {out}; start at its README and codebook.tsv.")
