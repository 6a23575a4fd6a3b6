"""Response-time error against injected input, and frame times while gaze streams. Needs Xvfb."""

import contextlib
import os
import random
import tempfile
import time
from pathlib import Path

import numpy as np
from Xlib import XK, X, display
from Xlib.ext import xtest

import gazescore
from benchmarks.measuring import print_table, start_mock_process
from sessions.rendering.page_style import create_page_style
from sessions.runtime.enrollment import enroll_participant
from sessions.runtime.page_state import PageState
from sessions.runtime.view_state import ViewState
from sessions.storage.session_store import read_session
from sessions.study.loader import read_study
from tests.helpers.desktop import Desktop
from tests.helpers.support import write_study

SIZE_PX = 1920, 1080
ITEM_COUNT, FRAME_COUNT, FRAME_S = 100, 1800, 1 / 60


def measure_response_times(desktop: Desktop, directory: Path, port: int) -> None:
    """Each item gets a click, a key and Enter, as 10 ms taps, some of them during a redraw."""
    items = "item,stem,a,b,key\n" + "".join(
        f"q{index},Which?,x,y,A\n" for index in range(ITEM_COUNT)
    )
    study = write_study(directory, "[tracker]\ntarget_s = 0.3\ndrift_check_every = 0", items)
    session = desktop.start_session(study, "p", "--tracker", f"127.0.0.1:{port}")
    session.wait_for_event("validation", ["space"])
    page = session.wait_for_event("onset", ["F8"])["page"]
    left, top, *_ = read_session(session.directory).pages[page].buttons["1"]
    desktop.run_xdotool("mousemove", round(left) + 20, round(top) + 20)
    server, rng, injected_s = display.Display(desktop.display), random.Random(1), []
    keys = [server.keysym_to_keycode(XK.string_to_keysym(name)) for name in ("2", "Return")]
    for number in range(ITEM_COUNT):
        if number:
            session.wait_for_event("onset")
        for press_type, code in (X.ButtonPress, 1), *((X.KeyPress, key) for key in keys):
            time.sleep(rng.uniform(0.005, 0.15))
            xtest.fake_input(server, press_type, code)
            injected_s.append(time.perf_counter())
            server.flush()
            time.sleep(0.01)
            xtest.fake_input(server, press_type + 1, code)
            server.flush()
    session.finish()
    stored_s = [event["time_s"] for event in session.read_events("choice", "change", "confirm")]
    errors_ms = 1000 * np.abs(np.array(stored_s) - injected_s)
    quantiles = [f"{value:.2f}" for value in np.quantile(errors_ms, [0.5, 0.95, 1])]
    header = ["Taps", "Stored", "Median error, ms", "95th percentile", "Largest"]
    print_table(header, [[len(injected_s), len(stored_s), *quantiles]])


def measure_frame_times(directory: Path, port: int) -> None:
    """Xvfb has no refresh, so frames fall due by the clock; late is after the next is due."""
    from sessions.frontends.psychopy_window import PsychopyWindow

    session = read_session(enroll_participant(read_study(gazescore.init(directory)), "p", SIZE_PX))
    page = session.pages["008-item"]
    times_ms: dict[bool, list[float]] = {False: [], True: []}
    with PsychopyWindow(1, (0, 0, *SIZE_PX), time.perf_counter) as window:
        window.load_page(page, "008-item", session.read_image)
        view_state = ViewState(
            "item", "008-item", 1, PageState(("1:selected", "confirm:enabled"), ("1",))
        )
        style = create_page_style(directory, session.manifest.settings, SIZE_PX, [])
        window.draw_view(view_state, page, style)
        for round_index, is_recording in enumerate([False, True] * 3):
            tracker = gazescore.Gazepoint(f"127.0.0.1:{port}", directory / f"{round_index}.csv")
            with tracker if is_recording else contextlib.nullcontext():
                for frame in range(FRAME_COUNT // 3):
                    due_s = time.perf_counter()
                    if is_recording and frame % 10 == 0:
                        tracker.mark(f"frame {frame}")
                    flip_s = window.draw_view(view_state, page, style)
                    times_ms[is_recording].append(1000 * (flip_s - due_s))
                    time.sleep(max(0, due_s + FRAME_S - time.perf_counter()))
    rows = [
        [
            "150 Hz" if is_recording else "Off",
            len(times),
            *(f"{value:.1f}" for value in np.quantile(times, [0.5, 0.99, 1])),
            sum(value > 1000 * FRAME_S for value in times),
        ]
        for is_recording, times in times_ms.items()
    ]
    print_table(["Recording", "Frames", "Median, ms", "99th percentile", "Longest", "Late"], rows)


if __name__ == "__main__":
    with (
        Desktop(SIZE_PX) as virtual_desktop,
        start_mock_process("--rate", "150") as mock_port,
        tempfile.TemporaryDirectory() as temporary_directory,
    ):
        measure_response_times(virtual_desktop, Path(temporary_directory, "taps"), mock_port)
        os.environ["DISPLAY"] = virtual_desktop.display
        measure_frame_times(Path(temporary_directory, "frames"), mock_port)
