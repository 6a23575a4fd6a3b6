import openpyxl
import pytest
from PIL import Image

import gazescore
from sessions.study.loader import read_study
from tests.helpers.session_driver import build_page_sequence


def get_check_message(directory):
    with pytest.raises(ValueError) as error_info:
        gazescore.check(directory)
    return str(error_info.value)


@pytest.mark.parametrize(
    "size_px",
    [(640, 480), (1024, 768), (1280, 1024), (1366, 768), (3440, 1440), (3840, 2160), (1080, 1920)],
    ids=str,
)
def test_starter_study_fits_any_screen(tmp_path, size_px):
    sequence = build_page_sequence(gazescore.init(tmp_path / "s"), size_px)
    assert not sequence.validation_errors
    assert [step.passage for step in sequence.steps if step.item] == [""] * 7 + ["causeway"] * 3


def test_init_rejects_nonempty_directory(create_study):
    with pytest.raises(ValueError, match="is not empty"):
        gazescore.init(create_study())


@pytest.mark.slow
def test_check_lists_all_errors_with_locations(create_study):
    settings = (
        "[monitor]\ndistanse_cm = 60\n[order]\nitems = 'shuffled'\n"
        "[triggers]\nkind = 'hex'\n[passages.ghost]"
    )
    items = (
        "My test\n\nitem,stem,a,b,c,key,passage,image,practice,limit_s\n"
        "q1,Fine,x,y,,A,,,,\n"
        "q2,Key,x,y,z,E,,,,\n"
        "Q1,Twice,x,y,,1,,,,\n"
        "q4,Gap,x,,z,A,,,maybe,soon\n"
        "q5,Files,x,y,,A,gone,../secret.png,,\n"
        "q6,Glyph 漢,x,y,,A,,,,\n"
        f"q7,{'long ' * 2000},x,y,,A,,,,\n"
    )
    directory = create_study(settings, items)
    message = get_check_message(directory)
    for expected in (
        "study.toml: monitor.distanse_cm is not a setting; did you mean distance_cm?",
        "study.toml: order.items = shuffled",
        "study.toml: triggers.port is missing",
        "study.toml: passages.ghost is not in the item sheet",
        'items.csv row 5: key "E" is not one of A, B, C',
        'items.csv row 6: item "Q1" is also in items.csv row 4',
        "items.csv row 7: option B is empty",
        'items.csv row 7: practice "maybe"',
        'items.csv row 7: limit_s "soon"',
        "items.csv row 8: there is no file passages/gone.txt",
        'items.csv row 8: image "../secret.png" is not in',
        'items.csv row 9: no font has "漢" (U+6F22)',
        "items.csv row 10: the item does not fit",
    ):
        assert expected in message
    assert len(message.splitlines()) == 1 + 13
    assert (directory / "preview.html").exists()


def test_validation_errors_carry_location_and_value(create_study):
    directory = create_study("[order]\nitems = 'shuffled'", "item,stem,a,b,key\nq1,Which?,x,y,E\n")
    errors = read_study(directory).validation_errors
    assert [(error.path, error.row, error.parameter, error.value) for error in errors] == [
        ("study.toml", None, "order.items", "shuffled"),
        ("items.csv", 2, "key", "E"),
    ]


def test_workbook_is_read_as_item_sheet(create_study):
    directory, workbook = create_study("", None), openpyxl.Workbook()
    workbook.active.append(["Item", "Stem", "Option 1", "Option 2", "Key"])
    workbook.active.append([7, "2*3*4 is", 24, "NA", 1])
    workbook.save(directory / "items.xlsx")
    (item,) = read_study(directory).items
    assert (item.id, item.stem, item.options, item.key) == ("7", "2*3*4 is", ("24", "NA"), "A")


@pytest.mark.slow
def test_formatted_number_in_workbook_is_an_error(create_study):
    directory, workbook = create_study("", None), openpyxl.Workbook()
    workbook.active.append(["item", "stem", "a", "b", "key"])
    workbook.active.append(["q1", "Half is", 0.5, "x", "A"])
    workbook.active["C2"].number_format = "0%"
    workbook.save(directory / "items.xlsx")
    assert (
        "items.xlsx row 2: the cell in column 3 is stored as a date or a formatted number"
        in get_check_message(directory)
    )


@pytest.mark.slow
def test_check_reports_invalid_regions(create_study):
    directory = create_study("", "item,stem,a,b,key,image\nq1,Look,x,y,A,Chart.PNG\n")
    Image.new("RGB", (400, 300)).save(directory / "chart.png")
    (directory / "regions.csv").write_text(
        "image,name,left,top,right,bottom\nchart.png,wide,0,0,401,10\nother.png,a,0,0,1,1\nchart.png,stem,0,0,1,1\n"
    )
    message = get_check_message(directory)
    assert '"wide" reaches beyond' in message
    assert 'no item has the image "other.png"' in message
    assert 'regions.csv row 4: the name "stem"' in message


@pytest.mark.slow
def test_check_reports_likely_typos(create_study):
    message = get_check_message(
        create_study("[monitor", "item,stem,a,b,c,key,practise,notes\nq1,1+1,3,5,2,2,yes,x\n")
    )
    assert len(message.splitlines()) == 1 + 3
    assert "study.toml: Expected ']'" in message
    assert 'column "practise" is not practice' in message
    assert "could be an option's number or its text" in message
