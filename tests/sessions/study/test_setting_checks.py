import pytest

from sessions.study.loader import read_study

ITEMS = "item,stem,a,b,key,block,rt\nq1,One,x,y,A,first,\nq2,Two,x,y,B,second,"


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ("[blocks.third]\nkeep_position = true", "blocks.third is not in the item sheet"),
        (
            "[order.conditions]\nA = ['first']",
            'must list each of its blocks once: "first", "second"',
        ),
        ("[breaks]\nmin_s = 60\nmax_s = 30", "breaks.min_s is more than breaks.max_s"),
        ("[dataset]\nitem_columns = ['domain']", "which is no column of items.csv"),
        ("[dataset]\nitem_columns = ['rt']", "which the dataset has already"),
        ("[texts.prompts]\nessay = 'Write'", "texts.prompts.essay is not one of the types"),
        ("[confidence]\n[response_box]\nport = 'COM3'\nconfirm_button = 4", "buttons 1 to 5"),
    ],
)
def test_setting_that_contradicts_the_items_is_an_error(create_study, settings, expected):
    [error] = read_study(create_study(settings, ITEMS)).validation_errors
    assert str(error).startswith("study.toml: ") and expected in str(error)


def test_question_cannot_take_the_name_of_a_dataset_column(create_study):
    directory = create_study()
    (directory / "questionnaire.csv").write_text("item,type,stem\nStatus,text,Married?")
    [error] = read_study(directory).validation_errors
    assert str(error).startswith('questionnaire.csv row 2: item "Status" names a column')


def test_translated_button_keeps_its_language_in_each_state(create_study):
    texts = read_study(create_study("[texts]\nskip_button = 'Weiter'")).settings.texts
    assert (texts.next_button, texts.skip_last_button) == ("Weiter", "Weiter")


def test_two_questions_cannot_give_one_column(create_study):
    directory = create_study()
    (directory / "questionnaire.csv").write_text(
        "item,type,stem\nsleep (h),number,?\nsleep (min),number,?"
    )
    [error] = read_study(directory).validation_errors
    assert "both give the column sleep" in str(error)
