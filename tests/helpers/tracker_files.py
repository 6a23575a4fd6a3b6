"""Simulated gaze in the formats of EyeLink and Tobii Pro Lab, on a screen of 1600 x 800 pixels."""

import numpy as np
import pandas as pd

from tests.helpers.gaze_tables import FIXATIONS_BY_MEDIUM

WIDTH_PX, HEIGHT_PX = 1600, 800
ASC_HEADER = ["** CONVERTED FROM test.edf", "**", "", "MSG\t10 DISPLAY_COORDS 0 0 1599 799"]


def format_asc_block(start_ms, lines, eyes="LEFT", pupil="DIAMETER"):
    """Return `lines` between a START and an END. The screen is 40 x 20 degrees."""
    return [
        f"START\t{start_ms} \t{eyes}\tSAMPLES\tEVENTS", "PRESCALER\t1", f"PUPIL\t{pupil}",
        f"SAMPLES\tGAZE\t{eyes}\tRATE\t 500.00\tTRACKING\tCR\tFILTER\t2",
        *lines,
        f"END\t{start_ms} \tSAMPLES\tEVENTS\tRES\t  40.00\t  40.00",
    ]  # fmt: skip


def format_asc_sample(time_ms, *values):
    cells = ("   ." if np.isnan(value) else f"{value:7.1f}" for value in values)
    return "\t".join([str(time_ms), *cells, "..." if len(values) == 3 else "....."])


def write_asc(path, lines, header=ASC_HEADER, newline="\n"):
    path.write_bytes(newline.join([*header, *lines, ""]).encode())
    return path


def write_asc_test(path):
    """Write a trial for each of `FIXATIONS_BY_MEDIUM`, named in TRIALID and in a variable."""
    lines = []
    for index, (medium, fixation_xs) in enumerate(FIXATIONS_BY_MEDIUM.items()):
        start_ms, x_px = 10_000 * (index + 1), np.repeat(fixation_xs, 125) * WIDTH_PX
        samples = [format_asc_sample(start_ms + 4 * k, x, 400, 900) for k, x in enumerate(x_px)]
        samples.insert(50, f"MSG\t{start_ms + 200} Display_on")
        lines += [f"MSG\t{start_ms - 50} TRIALID {medium}", *format_asc_block(start_ms, samples)]
        lines += [
            f"MSG\t{start_ms + 5000} {text}"
            for text in (f"!V TRIAL_VAR page {medium}", "TRIAL_RESULT 0")
        ]
    return write_asc(path, lines)


def create_tobii_rows(time_s, x, y=0.5):
    """Return an export's sample rows, with a pupil of 3.5 mm. Where `x` is NaN, gaze is lost."""
    rows = pd.DataFrame({"Recording timestamp": np.rint(np.multiply(time_s, 1e6)).astype(int)})
    rows["Sensor"], rows["Participant name"] = "Eye Tracker", "P1"
    rows["Recording resolution height"], rows["Recording resolution width"] = HEIGHT_PX, WIDTH_PX
    rows["Event"] = rows["Event value"] = ""
    is_valid = np.isfinite(x)
    for eye in "left", "right":
        rows[f"Gaze point {eye} X"] = np.multiply(x, WIDTH_PX)
        rows[f"Gaze point {eye} Y"] = np.where(is_valid, np.multiply(y, HEIGHT_PX), np.nan)
        rows[f"Pupil diameter {eye}"] = np.where(is_valid, 3.5, np.nan)
        rows[f"Validity {eye}"] = np.where(is_valid, "Valid", "Invalid")
    return rows


def insert_tobii_row(rows, index, **cells):
    """Return `rows` with another before `index`. Underscores in `cells` stand for spaces."""
    row = {"Recording timestamp": rows["Recording timestamp"].iloc[min(index, len(rows) - 1)]}
    row |= {name.replace("_", " "): value for name, value in cells.items()}
    return pd.concat([rows[:index], pd.DataFrame([row]), rows[index:]], ignore_index=True)


def write_tobii(path, rows, separator="\t", decimal=","):
    rows.to_csv(path, sep=separator, decimal=decimal, index=False)
    return path


def write_tobii_test(path):
    """Write a stimulus for each of `FIXATIONS_BY_MEDIUM`, with its events."""
    parts, start_s = [], 0
    for medium, fixation_xs in FIXATIONS_BY_MEDIUM.items():
        x = np.repeat(fixation_xs, 60)
        rows = create_tobii_rows(start_s + np.arange(len(x)) / 120, x)
        rows = insert_tobii_row(rows, len(rows), Event="ImageStimulusEnd", Event_value=medium)
        rows = insert_tobii_row(rows, 0, Event="ImageStimulusStart", Event_value=medium)
        parts.append(rows.assign(**{"Presented Stimulus name": medium}))
        start_s += len(x) / 120
    return write_tobii(path, pd.concat(parts))
