"""A full-screen PsychoPy window that draws a session's view states."""

import functools
import warnings
from collections.abc import Callable
from typing import Any, Self

from PIL import Image

from acquisition.clock_alignment import Clock
from gazescore_core.errors import GazescoreError
from sessions.frontends.monitors import Rectangle, describe_area
from sessions.rendering.drawing import BACKGROUND_COLOR
from sessions.rendering.page import Box, Page
from sessions.rendering.page_style import PageStyle
from sessions.runtime.live_images import list_live_images
from sessions.runtime.state_machine import TARGET_SCREENS
from sessions.runtime.view_state import ViewState

POLL_INTERVAL_S = 0.001
ImageReader = Callable[[str], Image.Image]  # of a page or a sprite, by name


class PsychopyWindow:
    """A context manager that opens the window on the monitor with `area`."""

    def __init__(self, monitor_number: int, area: Rectangle, clock: Clock) -> None:
        self._monitor_number, self._area, self._clock = monitor_number, area, clock
        self._page_stimulus: Any = None
        self._sprites: dict[str, Any] = {}

    def __enter__(self) -> Self:
        try:
            with warnings.catch_warnings():
                warnings.simplefilter("ignore")
                from psychopy import logging, monitors

                logging.console.setLevel(logging.ERROR)
                from psychopy import visual

                self._visual = visual
                self.psychopy = visual.Window(
                    self._area[2:],
                    screen=self._monitor_number - 1,
                    fullscr=True,
                    allowGUI=True,
                    winType="pyglet",
                    units="pix",
                    color=BACKGROUND_COLOR,
                    monitor=monitors.Monitor("gazescore", width=50, distance=60, autoLog=False),
                    checkTiming=False,
                    autoLog=False,
                    title="gazescore",
                )
        except Exception as error:  # graphics drivers raise many exception types
            raise GazescoreError(
                f"PsychoPy cannot open a window ({error}); update the graphics driver"
            ) from None
        from sessions.frontends.input_events import InputQueue

        handle = self.psychopy.winHandle
        window_area = (*handle.get_location(), *handle.get_size())
        if window_area != self._area:
            self.psychopy.close()
            raise GazescoreError(
                f"the window is {describe_area(window_area)}, but the monitor is "
                f"{describe_area(self._area)}; set the display's scaling to 100%"
            )
        self.input_queue = InputQueue(handle, self._clock)
        self._get_live_stimulus = functools.lru_cache(maxsize=64)(
            lambda image: self._create_stimulus(image.draw_image())
        )
        return self

    def __exit__(self, *_: object) -> None:
        self._page_stimulus = None
        self._sprites.clear()
        self._get_live_stimulus.cache_clear()  # textures must be released before their window
        self.psychopy.close()

    def load_page(self, page: Page, name: str, read_image: ImageReader) -> None:
        """Clear the screen, and upload the next page and its sprites, which takes some frames."""
        self.flip()
        self._page_stimulus = self._create_stimulus(read_image(name))
        for sprite in page.sprites.values():
            if sprite.image not in self._sprites:
                self._sprites[sprite.image] = self._create_stimulus(read_image(sprite.image))

    def draw_view(self, view_state: ViewState, page: Page, style: PageStyle) -> float:
        """Draw the loaded page with its dynamic elements, and return the time of the flip."""
        self._page_stimulus.draw()
        for name in view_state.page_state.sprites:
            if sprite := page.sprites.get(name):
                self._draw_stimulus(self._sprites[sprite.image], sprite.box)
        for box, image in list_live_images(view_state, page, style):
            self._draw_stimulus(self._get_live_stimulus(image), box)
        is_pointer_visible = view_state.screen not in (*TARGET_SCREENS, "fixation_cross")
        if self.psychopy.mouseVisible != is_pointer_visible:
            self.psychopy.mouseVisible = is_pointer_visible
        return self.flip()

    def flip(self) -> float:
        """Swap the buffers, and return the time of the swap."""
        flip_times_s = []
        self.psychopy.callOnFlip(lambda: flip_times_s.append(self._clock()))
        self.psychopy.flip()
        return flip_times_s[0]

    def _draw_stimulus(self, stimulus: Any, box: Box) -> None:
        left, top, right, bottom = map(round, box)
        stimulus.pos = (left + right - self._area[2]) / 2, (self._area[3] - top - bottom) / 2
        stimulus.draw()

    def _create_stimulus(self, image: Image.Image) -> Any:
        return self._visual.ImageStim(
            self.psychopy, image, size=image.size, units="pix", interpolate=False, autoLog=False
        )
