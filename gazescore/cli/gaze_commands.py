"""Commands that turn gaze into samples, fixations and a dataset."""

import re
import webbrowser
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

import gazescore
from gazescore.cli.options import (
    AcceptedColumns,
    KeptColumns,
    OutputCsv,
    Overwrite,
    TimeUnit,
    quote_path,
)
from gazescore.console.terminal import get_program_name, print_message
from gazescore_core.errors import GazescoreError

if TYPE_CHECKING:
    from fixation.screen import Screen

app = typer.Typer()
Method = Annotated[str, Option(help="position-variance, textbook or vendor.")]
AlignmentMode = Annotated[
    str, Option(help="auto corrects miscalibrated gaze; none keeps positions as recorded.")
]
MinSaccadeDeg = Annotated[
    float | None,
    Option(metavar="D", help="Merge fixations under this far apart; position-variance uses 1."),
]
Aois = Annotated[
    str | None, Option(metavar="FILE", help="A table of AOIs, or labels (the export's) or screen.")
]
CountedAois = Annotated[
    str | None, Option(metavar="NAMES", help="The AOIs to count, such as stem,option_*.")
]
Items = Annotated[
    str | None, Option(help="media, markers, variable:NAME, or a table of time windows.")
]
ScreenCm = Annotated[float | None, Option(help="The screen's geometry, for files that lack it.")]
RateHz = Annotated[
    float | None,
    Option("--rate", metavar="HZ", help="Samples per second, for a file with no clock."),
]
EndMarkers = Annotated[
    list[str] | None, Option(metavar="TEXT", help="A marker that ends an item; may be repeated.")
]
Corrections = Annotated[Path | None, Option(help="A table of corrections.")]
ScreenPx = Annotated[
    str | None, Option(metavar="WxH", help="The screen's size, for AOIs or gaze in pixels.")
]


@app.command()
def samples(
    file: Annotated[Path, Argument(help="A gaze file of any kind.")],
    out: OutputCsv,
    rate_hz: RateHz = None,
    width_cm: ScreenCm = None,
    height_cm: ScreenCm = None,
    distance_cm: ScreenCm = None,
    screen_px: ScreenPx = None,
    pupil: Annotated[bool, Option("--pupil", help="Add the pupil's size and the blinks.")] = False,
    overwrite: Overwrite = False,
) -> None:
    """Write a gaze file's samples as a plain table."""
    table = gazescore.samples(
        file,
        out,
        rate_hz=rate_hz,
        screen=create_screen(width_cm, height_cm, distance_cm),
        screen_px=parse_size_px(screen_px),
        pupil=pupil,
        overwrite=overwrite,
    )
    print_message(
        f"Wrote {len(table):,} samples in {table['segment'].nunique()} segment(s), "
        f"{table['valid'].mean():.0%} valid, to {out}"
    )


@app.command()
def fixations(
    files: Annotated[list[Path], Argument(help="A study's directory, or gaze files of any kind.")],
    out: OutputCsv,
    method: Method = "position-variance",
    aois: Aois = None,
    width_cm: ScreenCm = None,
    height_cm: ScreenCm = None,
    distance_cm: ScreenCm = None,
    screen_px: ScreenPx = None,
    start_deg: Annotated[float | None, Option(help="Textbook: the onset radius; 0.5.")] = None,
    keep_deg: Annotated[float | None, Option(help="Textbook: the continuation radius; 1.")] = None,
    start_s: Annotated[float | None, Option(help="Textbook: the onset duration; 0.1.")] = None,
    leave_s: Annotated[float | None, Option(help="Textbook: the offset duration; 0.05.")] = None,
    bridge_s: Annotated[
        float | None, Option(help="Textbook: the longest bridged gap; 0.2.")
    ] = None,
    rate_hz: RateHz = None,
    items: Items = None,
    end_marker: EndMarkers = None,
    corrections: Corrections = None,
    alignment: AlignmentMode = "auto",
    min_saccade_deg: MinSaccadeDeg = None,
    overwrite: Overwrite = False,
) -> None:
    """Detect the fixations in a study or in gaze files."""
    thresholds = _drop_unset(
        start_deg=start_deg, keep_deg=keep_deg, start_s=start_s, leave_s=leave_s, bridge_s=bridge_s
    )
    if thresholds and method != "textbook":
        raise GazescoreError(
            f'thresholds require --method textbook, got "{method}"',
            parameter="--method",
            value=method,
        )
    table = gazescore.fixations(
        files,
        out,
        method=gazescore.Textbook(**thresholds) if thresholds else method,
        aois=aois,
        screen=create_screen(width_cm, height_cm, distance_cm),
        screen_px=parse_size_px(screen_px),
        rate_hz=rate_hz,
        items=items,
        end_markers=end_marker or (),
        corrections=corrections,
        alignment=alignment,
        min_saccade_deg=min_saccade_deg,
        overwrite=overwrite,
    )
    print_message(f"Wrote {len(table):,} fixations to {out}")


@app.command()
def draw_aois(
    media: Annotated[Path, Argument(help="A directory of images, named like the media.")],
    out: Annotated[Path, Option(help="The HTML file to write.")],
    aois: Annotated[Path | None, Option(help="A table of AOIs to start from.")] = None,
    screen_px: ScreenPx = None,
    overwrite: Overwrite = False,
) -> None:
    """Write a page on which you draw AOIs over images."""
    gazescore.draw_aois(
        media, out, aois=aois, screen_px=parse_size_px(screen_px), overwrite=overwrite
    )
    print_message(f"Wrote {out}; open it in a browser.")


@app.command()
def replay(
    source: Annotated[Path, Argument(help="A session's directory, or a gaze file of any kind.")],
    out: Annotated[Path, Option(help="The HTML file to write.")],
    method: Method = "position-variance",
    aois: Aois = None,
    items: Items = None,
    media: Annotated[
        Path | None, Option(help="A directory of images, named like the media.")
    ] = None,
    width_cm: ScreenCm = None,
    height_cm: ScreenCm = None,
    distance_cm: ScreenCm = None,
    screen_px: ScreenPx = None,
    rate_hz: RateHz = None,
    end_marker: EndMarkers = None,
    corrections: Corrections = None,
    item: Annotated[str | None, Option(help="The item at which the page opens.")] = None,
    open_browser: Annotated[bool, Option("--open", help="Open the page in a browser.")] = False,
    alignment: AlignmentMode = "auto",
    min_saccade_deg: MinSaccadeDeg = None,
    overwrite: Overwrite = False,
) -> None:
    """Write a player of the gaze, its fixations and their counts."""
    gazescore.replay(
        source,
        out,
        method=method,
        aois=aois,
        items=items,
        media=media,
        screen=create_screen(width_cm, height_cm, distance_cm),
        screen_px=parse_size_px(screen_px),
        rate_hz=rate_hz,
        end_markers=end_marker or (),
        corrections=corrections,
        item=item,
        alignment=alignment,
        min_saccade_deg=min_saccade_deg,
        overwrite=overwrite,
    )
    is_open = open_browser and webbrowser.open(out.resolve().as_uri())
    print_message(f"Wrote {out}{'.' if is_open else '; open it in a browser.'}")


@app.command()
def dataset(
    study: Annotated[
        list[Path],
        Argument(help="A study's directory, or with --answers, gaze files or their directory."),
    ],
    out: OutputCsv,
    participants: Annotated[Path | None, Option(help="A table of columns to join.")] = None,
    corrections: Corrections = None,
    aois: Aois = None,
    count_aois: CountedAois = None,
    method: Method = "position-variance",
    answers: Annotated[Path | None, Option(help="Scores or choices, for other recordings.")] = None,
    key: Annotated[Path | None, Option(help="A table of item,key, for choices.")] = None,
    items: Items = None,
    rt: Annotated[
        str | None, Option(help="The response times' source: sheet or recording.")
    ] = None,
    width_cm: ScreenCm = None,
    height_cm: ScreenCm = None,
    distance_cm: ScreenCm = None,
    screen_px: ScreenPx = None,
    rate_hz: RateHz = None,
    end_marker: EndMarkers = None,
    time_unit: TimeUnit = None,
    accept: AcceptedColumns = None,
    keep: KeptColumns = None,
    answer_scores: Annotated[Path | None, Option(help="A table of typed answers' scores.")] = None,
    alignment: AlignmentMode = "auto",
    min_saccade_deg: MinSaccadeDeg = None,
    overwrite: Overwrite = False,
) -> None:
    """Join answers, times and counts, from sessions or exports."""
    table = gazescore.dataset(
        study,
        out,
        participants=participants,
        corrections=corrections,
        aois=aois,
        count_aois=None if count_aois is None else count_aois.split(","),
        method=method,
        answers=answers,
        key=key,
        items=items,
        rt=rt,
        screen=create_screen(width_cm, height_cm, distance_cm),
        screen_px=parse_size_px(screen_px),
        rate_hz=rate_hz,
        end_markers=end_marker or (),
        time_unit=time_unit,
        accept=accept or (),
        keep=keep or (),
        answer_scores=answer_scores,
        alignment=alignment,
        min_saccade_deg=min_saccade_deg,
        overwrite=overwrite,
    )
    statuses = ", ".join(
        f"{count} {status}" for status, count in table["status"].value_counts().items()
    )
    print_message(
        f"Wrote {len(table):,} rows for {table['person'].nunique()} person(s) to {out}: {statuses}."
    )
    print_message(f"Next: {get_program_name()} fit {quote_path(out)} --out fit")


@app.command()
def transitions(
    study: Annotated[list[Path], Argument(help="A study, gaze files, or their directory.")],
    out: OutputCsv,
    aois: Annotated[
        str | None, Option(help="A table of AOIs, or labels for an export's own.")
    ] = None,
    count_aois: CountedAois = None,
    corrections: Corrections = None,
    items: Items = None,
    end_marker: EndMarkers = None,
    method: Method = "position-variance",
    width_cm: ScreenCm = None,
    height_cm: ScreenCm = None,
    distance_cm: ScreenCm = None,
    screen_px: ScreenPx = None,
    rate_hz: RateHz = None,
    alignment: AlignmentMode = "auto",
    min_saccade_deg: MinSaccadeDeg = None,
    overwrite: Overwrite = False,
) -> None:
    """Count the transitions between AOIs, by person and item."""
    table = gazescore.transitions(
        study,
        out,
        aois=aois,
        count_aois=None if count_aois is None else count_aois.split(","),
        corrections=corrections,
        items=items,
        end_markers=end_marker or (),
        method=method,
        screen=create_screen(width_cm, height_cm, distance_cm),
        screen_px=parse_size_px(screen_px),
        rate_hz=rate_hz,
        alignment=alignment,
        min_saccade_deg=min_saccade_deg,
        overwrite=overwrite,
    )
    print_message(f"Wrote {table['count'].sum():,} transitions in {len(table):,} rows to {out}")


def _drop_unset(**options: float | None) -> dict[str, float]:
    return {name: value for name, value in options.items() if value is not None}


def create_screen(
    width_cm: float | None, height_cm: float | None, distance_cm: float | None
) -> "Screen | None":
    sizes_cm = _drop_unset(width_cm=width_cm, height_cm=height_cm, distance_cm=distance_cm)
    if 0 < len(sizes_cm) < 3:
        raise GazescoreError(
            "give --width-cm, --height-cm and --distance-cm together", parameter="screen"
        )
    return gazescore.Screen(**sizes_cm) if sizes_cm else None


def parse_size_px(text: str | None) -> tuple[int, int] | None:
    if text is None:
        return None
    if not (match := re.fullmatch(r"([1-9]\d{2,4}) ?[xX] ?([1-9]\d{2,4})", text)):
        raise GazescoreError(
            f'--screen-px must be like 1920x1080, got "{text}"', parameter="--screen-px", value=text
        )
    return int(match[1]), int(match[2])
