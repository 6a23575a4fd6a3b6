import io
import sys
from itertools import combinations

import pytest
from PIL import Image

from tests.helpers.session_driver import build_page_sequence

FULL_HD_PX = 1920, 1080
linux_only = pytest.mark.skipif(sys.platform != "linux", reason="needs Debian's fonts")


def get_first_item_page(sequence):
    step = next(step for step in sequence.steps if step.item)
    assert not sequence.validation_errors
    return step, sequence.pages[step.page]


@linux_only
def test_cjk_breaks_between_characters_except_before_punctuation(create_study):
    items = f"item,stem,a,b,key\nq1,{'这是一个很长的句子。' * 9},是,否,A\n"
    sequence = build_page_sequence(
        create_study("[appearance]\nfonts = ['wqy-microhei.ttc']", items), FULL_HD_PX
    )
    _, page = get_first_item_page(sequence)
    assert len(page.words["stem"]) == 81
    assert len({y for _, y in page.words["stem"]}) == 3


@linux_only
def test_right_to_left_text_mirrors_the_page(create_study):
    items = "item,stem,a,b,key,passage\nq1,מה צבע השמיים?,כחול,12,A,p\n"
    _, page = get_first_item_page(
        build_page_sequence(create_study("", items, p="השמיים כחולים היום."), FULL_HD_PX)
    )
    x_positions = [x for x, _ in page.words["stem"]]
    assert x_positions == sorted(x_positions, reverse=True)
    assert min(x for x, _ in page.words["passage"]) > max(x_positions)
    assert page.words["option_b"][0][0] > 600, "a number in a mirrored item is on the right too"


@pytest.mark.slow
@pytest.mark.parametrize("option_count", [2, 5, 9])
def test_aois_match_reordered_content_without_overlap(create_study, option_count):
    header = ",".join(f"option_{number}" for number in range(1, option_count + 1))
    cells = ",".join(" ".join(["w"] * number) for number in range(1, option_count + 1))
    items = f"item,stem,key,passage,image,{header}\nq1,Which?,1,p,red.png,{cells}\n"
    directory = create_study(
        "[order]\noptions = 'latin'\n[appearance]\ntext_size_percent = 2.2",
        items,
        p="Some text. " * 30,
    )
    Image.new("RGB", (600, 400), "red").save(directory / "red.png")
    (directory / "regions.csv").write_text(
        "image,name,left,top,right,bottom\nred.png,Left half,0,0,300,400\n"
    )
    sequence = build_page_sequence(directory, FULL_HD_PX, latin_square_row=1)
    step, page = get_first_item_page(sequence)
    aois = {aoi.name: aoi for aoi in page.aois}
    assert step.option_order[0] == "B"
    for aoi, other in combinations(page.aois, 2):
        assert (
            aoi.right <= other.left
            or other.right <= aoi.left
            or aoi.bottom <= other.top
            or other.bottom <= aoi.top
        )
    for name, words in page.words.items():
        assert all(aois[name].contains(*word) for word in words)
    for option_number, letter in enumerate(step.option_order.lower(), 1):
        assert len(page.words[f"option_{letter}"]) == "abcdefghi".index(letter) + 1
        assert aois[f"option_{letter}"].contains(*page.buttons[str(option_number)][:2])
    (region,) = page.regions
    assert region.name == "Left half"
    image = Image.open(io.BytesIO(sequence.images[step.page]))
    assert (
        image.getpixel((region.left + 2, region.top + 2))
        == (255, 0, 0)
        != image.getpixel((region.left - 2, region.top))
    )
    assert region.left - aois["image"].left == pytest.approx(0.75 * 1920 / 46.8, abs=1)


def test_confusable_aois_give_a_warning(create_study):
    assert not build_page_sequence(create_study(), FULL_HD_PX).warnings
    assert (
        "too close"
        in build_page_sequence(create_study("[monitor]\ndistance_cm = 400"), FULL_HD_PX).warnings[0]
    )


def test_long_passage_spans_reading_pages(create_study):
    items, text = (
        "item,stem,a,b,key,passage\nq1,So?,x,y,A,p\n",
        "Seven words make up this short sentence. " * 120,
    )
    assert (
        "read_first = true"
        in build_page_sequence(create_study("", items, p=text)).validation_errors[0].reason
    )
    sequence = build_page_sequence(
        create_study("[passages.p]\nread_first = true\nbeside_items = false", items, p=text)
    )
    pages = [sequence.pages[step.page] for step in sequence.steps if step.kind == "reading"]
    assert len(pages) > 2
    assert sum(len(page.words["passage"]) for page in pages) == 840
    assert "passage" not in get_first_item_page(sequence)[1].words


def test_large_image_moves_beside_the_options(create_study):
    directory = create_study("", "item,stem,a,b,c,d,e,key,image\nq1,Which?,1,2,3,4,5,A,chart.png\n")
    Image.new("RGB", (1600, 1200)).save(directory / "chart.png")
    aois = {
        aoi.name: aoi
        for aoi in get_first_item_page(build_page_sequence(directory, FULL_HD_PX))[1].aois
    }
    assert aois["image"].right <= aois["option_a"].left
    assert aois["image"].right - aois["image"].left > 800


def test_picture_options_form_a_grid_of_clickable_aois(create_study):
    header = "item,stem,key," + ",".join(f"option_{letter}_image" for letter in "abcd")
    directory = create_study(
        "[order]\noptions = 'latin'", f"{header}\nq1,Which?,A,a.png,b.png,c.png,d.png"
    )
    colors = {"a": (255, 0, 0), "b": (0, 255, 0), "c": (0, 0, 255), "d": (0, 0, 0)}
    for letter, color in colors.items():
        Image.new("RGB", (400, 300), color).save(directory / f"{letter}.png")
    sequence = build_page_sequence(directory, FULL_HD_PX, latin_square_row=1)
    step, page = get_first_item_page(sequence)
    aois, image = (
        {aoi.name: aoi for aoi in page.aois},
        Image.open(io.BytesIO(sequence.images[step.page])),
    )
    centers = [
        ((box[0] + box[2]) / 2, (box[1] + box[3]) / 2) for box in map(page.buttons.get, "1234")
    ]
    assert [len(set(axis)) for axis in zip(*centers, strict=True)] == [2, 2]
    for letter, center in zip(step.option_order.lower(), centers, strict=True):
        assert aois[f"option_{letter}"].contains(*center)
        assert image.getpixel(center) == colors[letter]
    assert not sequence.warnings


@pytest.mark.parametrize(
    ("is_rich", "expected"), [("true", ["A", "b", "x^2"]), ("false", ["A", "**b**", "$x^2$"])]
)
def test_markup_applies_only_where_the_study_turns_it_on(create_study, is_rich, expected):
    directory = create_study(
        f"[appearance]\nrich_text = {is_rich}", "item,stem,a,b,key\nq1,A **b** $x^2$,x,y,A"
    )
    _, page = get_first_item_page(build_page_sequence(directory, FULL_HD_PX))
    assert [word.text for word in page.word_boxes["stem"]] == expected
    assert (page.word_boxes["stem"][0].box[1] > 0.2 * FULL_HD_PX[1]) == (is_rich == "true")


@pytest.mark.parametrize(
    ("stem", "expected"),
    [("Is 漢 set?", "U+6F22"), (r"$\nosuch{x}$", "nosuch"), ("word " * 900, "does not fit")],
    ids=["glyph", "formula", "overflow"],
)
def test_text_that_cannot_be_shown_is_an_error_in_its_row(create_study, stem, expected):
    directory = create_study(
        "[appearance]\nrich_text = true", f"item,stem,a,b,key\nq1,{stem},x,y,A"
    )
    [error] = build_page_sequence(directory).validation_errors
    assert str(error).startswith("items.csv row 2: ") and expected in str(error)


def test_unscored_item_is_outside_the_question_count(create_study):
    items = "item,type,stem,a,b,key\nq1,,One,x,y,A\nr,rating,Hard?,no,yes,\nq2,,Two,x,y,A"
    sequence = build_page_sequence(create_study("", items))
    texts = [
        " ".join(
            word.text
            for element in builder.elements
            if hasattr(element, "block")
            for word in element.block.words
        )
        for name, builder in sequence.builders.items()
        if name.endswith("-item")
    ]
    assert "Question 2 of 2" in texts[2] and "Question" not in texts[1]


def test_existing_study_keeps_the_positions_of_release_0_1(create_study):
    directory = create_study()
    _, page = get_first_item_page(build_page_sequence(directory, FULL_HD_PX))
    assert page.words["stem"][0] == pytest.approx((406, 117), abs=2)
    assert page.buttons["3"] == pytest.approx((360, 451.4, 1560, 514.4), abs=1)
