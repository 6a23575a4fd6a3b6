"""Drawing AOIs in Chromium, and their effect on stored sessions."""

import pytest
from PIL import Image

import gazescore
from hardware_mocks.participant.session_driver import PlannedResponse, simulate_session
from sessions.runtime.enrollment import enroll_participant
from sessions.study.aoi_table import read_aois
from sessions.study.loader import read_study

pytestmark = pytest.mark.slow

SMALL_SCREEN = "[monitor]\nwidth_px = 960\nheight_px = 540\n"


class Editor:
    """The pointer on one canvas, in screen fractions."""

    def __init__(self, page, index):
        self.page, canvas = page, page.locator("svg[data-pages]").nth(index)
        page.set_viewport_size({"width": 900, "height": 900})
        canvas.evaluate("canvas => canvas.scrollIntoView({block: 'center'})")
        self._box = canvas.bounding_box()

    def move_to(self, x, y):
        box = self._box
        self.page.mouse.move(box["x"] + x * box["width"], box["y"] + y * box["height"], steps=2)

    def drag_pointer(self, start, end):
        self.move_to(*start)
        self.page.mouse.down()
        self.move_to(*end)
        self.page.mouse.up()

    def save_aois(self, path):
        with self.page.expect_download() as download:
            self.page.click("#save-aois")
        download.value.save_as(path)
        return {(entry.page, entry.aoi.name): entry.aoi for entry in read_aois(path)}


def get_box(aoi):
    return pytest.approx((aoi.left, aoi.top, aoi.right, aoi.bottom), abs=0.004)


def test_aois_are_drawn_moved_resized_and_saved_over_media(open_page, tmp_path):
    for name in "Q1.png", "=Q2's.jpg":
        Image.new("RGB", (160, 90), "gray").save(tmp_path / name)
    (tmp_path / "old.csv").write_text(
        "item,name,left,top,right,bottom\nq1,kept,0,0,.1,.1\nq9,other,0,0,1,1"
    )
    page = open_page(
        gazescore.draw_aois(tmp_path, tmp_path / "aois.html", aois=tmp_path / "old.csv")
    )
    editor = Editor(page, 0)
    editor.drag_pointer((0.4, 0.4), (0.2, 0.2))
    page.keyboard.type('=a,"b"\n')
    editor.drag_pointer((0.3, 0.3), (0.4, 0.3))
    editor.drag_pointer((0.5, 0.4), (0.6, 0.5))
    editor.drag_pointer((0.7, 0.7), (0.9, 0.7))  # It has no area.
    page.select_option("#aoi-shape", "polygon")
    for point in (0.1, 0.6), (0.3, 0.6), (0.2, 0.9), (0.1, 0.6):
        editor.drag_pointer(point, point)
    editor.drag_pointer((0.2, 0.7), (0.2, 0.7))
    page.keyboard.press("Delete")
    page.keyboard.press("Control+z")

    aois = editor.save_aois(tmp_path / "aois.csv")
    assert list(aois) == [
        ("Q1.png", "kept"),
        ("q9", "other"),
        ("=Q2's.jpg", '=a,"b"'),
        ("=Q2's.jpg", "aoi_1"),
    ]
    assert get_box(aois["=Q2's.jpg", '=a,"b"']) == (0.3, 0.2, 0.6, 0.5)
    polygon = aois["=Q2's.jpg", "aoi_1"]
    assert len(polygon.corners) == 3 and get_box(polygon) == (0.1, 0.6, 0.3, 0.9)


def test_aoi_edited_in_the_preview_replaces_the_layouts_in_a_stored_session(
    open_page, create_study
):
    directory = create_study(SMALL_SCREEN)
    responses = dict.fromkeys(["q1", "q2", "q3"], PlannedResponse(True, 5, 18))
    simulate_session(enroll_participant(read_study(directory), "p", (960, 540)), responses, 1)
    before = gazescore.dataset(directory)
    page = open_page(gazescore.check(directory))
    page.check("#edit-aois")
    editor = Editor(page, 0)
    page.keyboard.down("Control")
    editor.drag_pointer((0.5, 0.11), (0.5, 0.11))
    page.keyboard.up("Control")
    editor.drag_pointer((0.5, 0.11), (0.5, 0.8))
    assert list(editor.save_aois(directory / "aois.csv")) == [("q1", "stem")]

    after = gazescore.dataset(directory)
    assert before["fixations_stem"][0] > 0 == after["fixations_stem"][0]
    assert after["fixations"][0] == before["fixations"][0] - before["fixations_stem"][0]
    assert after["fixations_stem"][1:].equals(before["fixations_stem"][1:])


def test_shuffled_options_aoi_cannot_be_replaced(create_study):
    directory = create_study(SMALL_SCREEN + "[order]\noptions = 'latin'")
    (directory / "aois.csv").write_text("item,name,left,top,right,bottom\nq2,Option A,0,0,1,1")
    with pytest.raises(gazescore.GazescoreError, match=r"aois.csv row 2: .*shuffled"):
        gazescore.check(directory)


def test_check_warns_of_a_page_that_is_dark_enough_to_change_the_pupil(create_study, caplog):
    directory = create_study(
        SMALL_SCREEN, "item,stem,a,b,key,image\nq1,One,x,y,A,\nq2,Two,x,y,A,i.png"
    )
    for color, expected in ("white", False), ("black", True):
        Image.new("RGB", (1000, 900), color).save(directory / "i.png")
        gazescore.check(directory)
        assert ("changes the pupil" in caplog.text) == expected
