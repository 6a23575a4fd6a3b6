"""The warning about pages whose brightness confounds the pupil."""

import pytest
from PIL import Image

from fixation.luminance import compute_relative_luminance, describe_luminance_confound


def create_page(black_share):
    page = Image.new("L", (100, 10), 255)
    page.paste(0, (0, 0, round(100 * black_share), 10))
    return page


@pytest.mark.parametrize(("color", "expected"), [("#808080", 0.2159), ("#00ff00", 0.7152)])
def test_luminance_is_that_of_srgb(color, expected):
    assert compute_relative_luminance(Image.new("RGB", (4, 4), color)) == pytest.approx(
        expected, abs=1e-4
    )


@pytest.mark.parametrize("black_shares", [[], [0.5], [0.01, 0.06]])
def test_pages_of_text_have_no_warning(black_shares):
    assert describe_luminance_confound({str(k): create_page(k) for k in black_shares}) == ""


def test_dark_picture_has_a_warning_that_names_the_extremes():
    pages = {"q1": create_page(0.05), "q2": create_page(0.4), "q3": create_page(0.02)}
    assert "60% of white (q2) to 98% (q3)" in describe_luminance_confound(pages)
