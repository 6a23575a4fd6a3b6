"""A virtual X display with a keyboard and a mouse, and session processes that run on it."""

import json
import os
import subprocess
import sys

from PIL import Image, ImageChops, ImageGrab

from sessions.storage.session_store import find_session
from tests.helpers.support import GAZESCORE_COMMAND, wait_until

# The command line, with a shorter duration for each calibration target in a rehearsal.
_SHORT_CALIBRATION_COMMAND = [
    sys.executable,
    "-c",
    "import runpy; from sessions.runtime import launcher; launcher.REHEARSAL_TARGET_S = 0.1; "
    "runpy.run_module('gazescore', run_name='__main__')",
]
_TIMEOUT_S = 60


class Desktop:
    """An Xvfb server, as a context manager. A key that is held repeats after 200 ms."""

    def __init__(self, size=(1280, 800)):
        self.size, self._processes = size, []

    def __enter__(self):
        screen = "{}x{}x24".format(*self.size)
        options = f"-displayfd 1 -screen 0 {screen} -nolisten tcp -noreset -ardelay 200"
        self._server = subprocess.Popen(
            ["Xvfb", *options.split()], stdout=subprocess.PIPE, stderr=subprocess.DEVNULL
        )
        self.display = f":{int(self._server.stdout.readline())}"
        self.environment = os.environ | {"DISPLAY": self.display}
        return self

    def __exit__(self, *_):
        for process in self._processes:
            process.kill()
            process.communicate()
        self._server.terminate()
        self._server.communicate()

    def run_xdotool(self, *arguments):
        result = subprocess.run(
            ["xdotool", *map(str, arguments)], env=self.environment, check=True, capture_output=True
        )
        return result.stdout.decode().strip()

    def press_keys(self, *key_names):
        self.run_xdotool("key", *key_names)

    def take_screenshot(self):
        return ImageGrab.grab(xdisplay=self.display).convert("RGB")

    def take_focus(self):
        """Take the input focus, as another program's window does."""
        from Xlib import X, display

        connection = display.Display(self.display)
        connection.screen().root.set_input_focus(X.RevertToNone, X.CurrentTime)
        connection.sync()
        connection.close()

    def start_session(self, study_directory, participant, *options, is_calibration_short=False):
        """Start `gazescore run`. A short calibration may fail its validation."""
        command = _SHORT_CALIBRATION_COMMAND if is_calibration_short else GAZESCORE_COMMAND
        process = subprocess.Popen(
            [*command, "run", study_directory, "--participant", participant, *options],
            env=self.environment,
            stdin=subprocess.DEVNULL,
            stderr=subprocess.PIPE,
            text=True,
        )
        self._processes.append(process)
        new_directory = study_directory / "data" / participant
        return SessionProcess(
            self, process, find_session(study_directory, participant) or new_directory
        )


class SessionProcess:
    """A running `gazescore run`, observed through its files and the screen."""

    def __init__(self, desktop, process, directory):
        self.desktop, self.process, self.directory = desktop, process, directory
        self._next_event_index = len(self.read_events())

    def read_events(self, *names):
        """Return the stored events of all runs that have one of `names`, or all of them."""
        paths = sorted(
            self.directory.glob("events*.jsonl"), key=lambda path: (len(path.name), path)
        )
        events = [json.loads(line) for path in paths for line in path.read_text().split("\n")[:-1]]
        return [event for event in events if not names or event["event"] in names]

    def read_page(self, name):
        return json.loads((self.directory / "pages.json").read_text())[name]

    def wait_for_event(self, name, repeated_keys=()):
        """Return the next event with `name`, pressing `repeated_keys` until it occurs."""

        def find_event():
            is_running = self.process.poll() is None
            for index, event in list(enumerate(self.read_events()))[self._next_event_index :]:
                if event["event"] == name:
                    self._next_event_index = index + 1
                    return event
            assert is_running, self.process.stderr.read()
            if repeated_keys:
                self.desktop.run_xdotool("key", "--delay", 60, *repeated_keys)
            return None

        return wait_until(find_event, _TIMEOUT_S)

    def wait_for_page(self, name):
        """Wait until the screen shows the stored page `name`, apart from its live values."""
        with Image.open(self.directory / "pages" / f"{name}.png") as image:
            expected = image.convert("RGB")
        slots = [tuple(map(round, box)) for box in self.read_page(name)["slots"].values()]

        def is_page_visible():
            difference = ImageChops.difference(self.desktop.take_screenshot(), expected)
            for box in slots:
                difference.paste(0, box)
            return difference.getbbox() is None

        wait_until(is_page_visible, _TIMEOUT_S)

    def wait_for_gaze(self, sample_count):
        """Wait until the first run's gaze log has grown by `sample_count` samples."""

        def count_samples():
            return (self.directory / "gaze.csv").read_bytes().count(b"\n")

        expected_count = count_samples() + sample_count
        wait_until(lambda: count_samples() >= expected_count, _TIMEOUT_S)

    def continue_to_item(self):
        """Return the next item's onset, continuing past messages and overriding failed checks."""
        return self.wait_for_event("onset", ["space", "F8"])

    def continue_to_step(self, *kinds):
        """Return the onset of the next page whose step is of one of `kinds`."""
        while not (onset := self.continue_to_item())["page"].endswith(kinds):
            pass
        return onset

    def click_button(self, page, action):
        self.desktop.run_xdotool("mousemove", *self.get_button_center(page, action), "click", 1)

    def get_button_center(self, page, action):
        left, top, right, bottom = self.read_page(page)["buttons"][action]
        return round((left + right) / 2), round((top + bottom) / 2)

    def finish(self):
        """Close the last page, and return the messages."""
        self.wait_for_event("finish")
        self.desktop.press_keys("space")
        return self.wait_for_exit()

    def wait_for_exit(self):
        """Return the process's messages, after a successful exit."""
        messages = self.process.communicate(timeout=_TIMEOUT_S)[1]
        assert self.process.returncode == 0, messages
        return messages
