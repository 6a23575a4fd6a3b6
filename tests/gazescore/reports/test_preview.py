"""The preview of a study, in Chromium."""

import base64
import io

import pytest
from PIL import Image

import gazescore
from sessions.runtime.enrollment import enroll_participant
from sessions.runtime.live_images import _draw_readout
from sessions.storage.session_store import read_session
from sessions.study.loader import read_study
from tests.helpers.support import write_study

pytestmark = [pytest.mark.slow, pytest.mark.gui]

SETTINGS = """
[monitor]
width_px = 1280
height_px = 720
[limits]
item_s = 90
blocks = {second = 45}
[tracker]
drift_check_every = 2
"""
ITEMS = """item,stem,a,b,key,condition,block
shared,Shared?,yes,no,A,,first
a1,First of A?,yes,no,A,A,first
b1,First of B?,yes,no,A,<b>B,first
a2,Second of A?,yes,no,A,A,first
last,Last?,yes,no,A,,second
"""
TIME_UP = ["item_time_up", "block_time_up"]
CALIBRATION = ["position", "calibrating", "validating", "passed"]


@pytest.fixture(scope="module")
def preview_path(tmp_path_factory):
    return gazescore.check(write_study(tmp_path_factory.mktemp("conditions"), SETTINGS, ITEMS))


def read_screens(page, section):
    """Return the kind of each screen in a section, or its id for an item."""
    return page.locator(f"{section} figure").evaluate_all(
        r"""all => all.map(figure =>
            figure.innerText.match(/^Item (\w+)/)?.[1] ?? figure.dataset.screen)"""
    )


def read_layer(page, layer):
    return base64.b64decode(page.get_attribute(layer.get_attribute("href"), "href").split(",")[1])


def test_preview_lists_each_condition_in_session_order(open_page, preview_path):
    page = open_page(preview_path)
    start = ["instructions", *CALIBRATION, "shared"]
    end = ["break", *CALIBRATION, "notice", "last", "end"]
    assert page.locator("h2").all_inner_texts()[:2] == ["Condition A", "Condition <b>B"]
    assert read_screens(page, "#condition-1") == [*start, "a1", "drift", "a2", *end]
    assert read_screens(page, "#condition-2") == [*start, "b1", *end]
    assert read_screens(page, "#faults") == ["failed", "lost", "paused", "quit", *TIME_UP]
    assert page.locator(".order").count() == 0


def test_preview_embeds_each_image_once(open_page, preview_path):
    page = open_page(preview_path)
    images = page.locator("image").evaluate_all("all => all.map(image => image.href.baseVal)")
    assert len(images) == len(set(images)) < page.locator("figure").count()


@pytest.mark.parametrize(("item", "expected_text"), [("a1", "1:30"), ("last", "0:45")])
def test_preview_countdown_shows_the_nearest_limit(open_page, preview_path, item, expected_text):
    page = open_page(preview_path)
    layer = page.locator("#condition-1 figure", has_text=f"Item {item}").locator("use").nth(1)
    countdown = Image.open(io.BytesIO(read_layer(page, layer)))
    assert countdown.tobytes() == _draw_readout(countdown.size, expected_text).tobytes()


def test_preview_omits_a_hidden_countdown(open_page, create_study):
    page = open_page(gazescore.check(create_study("[limits]\nitem_s = 9\nshow_time_left = false")))
    assert page.locator("[data-screen=item] use").count() == 3
    assert "limit 9 s" in page.inner_text("[data-screen=item] >> nth=0")


def test_preview_of_a_varying_order_matches_the_named_participant(open_page, create_study):
    settings = SETTINGS.split("[limits]")[0] + '[order]\nitems = "random"\noptions = "latin"'
    directory = create_study(settings)
    page = open_page(gazescore.check(directory))
    random_note, latin_note = page.locator(".order").all_inner_texts()
    assert "items differs between participants" in random_note and "P001" in random_note
    assert "options differs between participants" in latin_note and "Latin" in latin_note
    session = read_session(enroll_participant(read_study(directory), "P001", (1280, 720)))
    expected = [
        session.get_image_path(step.page).read_bytes()
        for step in session.manifest.steps
        if step.item
    ]
    layers = page.locator("[data-screen=item] use").all()
    assert [read_layer(page, layer) for layer in layers] == expected


def test_preview_shows_every_page_with_its_aois(open_page, create_study):
    directory = create_study("", "item,stem,a,b,key\n<b>1</b>,Is 2*3*4 <b>even</b>?,yes,no,A\n")
    page = open_page(gazescore.check(directory))
    item = page.locator("figure", has_text="Item <b>1</b>")
    assert item.locator("text").all_text_contents() == ["stem", "option_a", "option_b"]
    assert page.locator("figure").count() == 11
    page.uncheck("#aois")
    assert not item.locator("svg.aois").is_visible()


def test_preview_draws_user_defined_aois(open_page, create_study):
    directory = create_study()
    (directory / "aois.csv").write_text(
        "item,name,shape,left,top,right,bottom,points\nq1,eye,ellipse,0.4,0.2,0.6,0.4,\n"
        "q2,roof,,,,,,100 700; 900 200; 900 700\n"
    )
    page = open_page(gazescore.check(directory))
    assert float(page.locator("rect.region").get_attribute("rx")) == pytest.approx(192)
    box = page.locator("polygon").evaluate(
        "shape => { const b = shape.getBBox(); return [b.x, b.height] }"
    )
    assert box == pytest.approx([100, 500])


def test_check_rejects_an_aoi_of_an_unknown_item(create_study):
    directory = create_study()
    (directory / "aois.csv").write_text("item,name,left,top,right,bottom\nq7,a,0,0,1,1\n")
    with pytest.raises(ValueError, match=r"no item or passage.*q7"):
        gazescore.check(directory)


def test_check_replaces_only_its_own_preview_without_overwrite(create_study):
    path = create_study() / "preview.html"
    path.write_text("mine")
    with pytest.raises(ValueError, match="overwrite=True"):
        gazescore.check(path.parent)
    assert path.read_text() == "mine"
    assert gazescore.check(path.parent, overwrite=True) == gazescore.check(path.parent) == path


def test_study_warnings_are_logged_and_previewed(open_page, create_study, caplog):
    directory = create_study("", "item,stem,a,b,key,topic\nq1,Is it?,yes,no,A,essay\n")
    (warning,) = read_study(directory).warnings
    page = open_page(gazescore.check(directory))
    assert warning in page.locator(".warning").all_inner_texts()
    assert warning in caplog.text
