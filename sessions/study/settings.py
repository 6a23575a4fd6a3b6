"""The schema of `study.toml`. Field names are its keys, and sessions store them too."""

import difflib
import tomllib
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any, Literal, TypeVar

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationError,
    model_validator,
)

from acquisition.gazepoint.client import DEFAULT_ADDRESS
from acquisition.serial_devices.response_box import BoxKind
from acquisition.serial_devices.trigger import TriggerKind
from fixation.screen import Screen
from gazescore_core.errors import GazescoreError
from gazescore_core.identifiers import find_identifier
from gazescore_core.tables.text_decoding import read_text

SETTINGS_FILE_NAME = "study.toml"
_LOWERCASE = BeforeValidator(lambda value: value.lower() if isinstance(value, str) else value)
OrderRule = Annotated[Literal["fixed", "random", "latin"], _LOWERCASE]
Seconds = Annotated[float, Field(gt=0, le=86400)]
Degrees = Annotated[float, Field(gt=0, le=20)]
Pixels = Annotated[int, Field(ge=400, le=8192)]
TriggerCode = Annotated[int, Field(ge=1, le=255)]
ButtonNumber = Annotated[int, Field(ge=1, le=32)]
T = TypeVar("T")
_LABEL_VARIANTS = {
    "next_button": "skip_button",
    "skip_last_button": "skip_button",
    "confirm_last_button": "confirm_button",
}


def _check_encoding(name: str) -> str:
    try:
        b"a".decode(name, "ignore")
    except LookupError:
        raise ValueError('it is not an encoding such as "windows-1250"') from None
    return name


Encoding = Annotated[str, AfterValidator(_check_encoding)]


class _Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


class MonitorSettings(_Section):
    number: int = Field(default=1, ge=1)
    width_cm: float = Field(default=Screen.width_cm, ge=5, le=1000)
    height_cm: float = Field(default=Screen.height_cm, ge=5, le=1000)
    distance_cm: float = Field(default=Screen.distance_cm, ge=10, le=1000)
    width_px: Pixels | None = None
    height_px: Pixels | None = None

    @property
    def screen(self) -> Screen:
        return Screen(self.width_cm, self.height_cm, self.distance_cm)


class AppearanceSettings(_Section):
    fonts: list[str] = []
    text_size_percent: float = Field(default=2.8, ge=1, le=10)
    line_spacing: float = Field(default=1.6, ge=1, le=4)
    aoi_padding_deg: float = Field(default=0.75, ge=0, le=5)
    top_percent: float | None = Field(default=None, ge=0, le=50)
    rich_text: bool = False
    option_labels: Annotated[Literal["digits", "letters"], _LOWERCASE] = "digits"


class OrderSettings(_Section):
    blocks: OrderRule = "fixed"
    items: OrderRule = "fixed"
    options: OrderRule = "fixed"
    seed: int = 1
    conditions: dict[str, list[str]] = {}  # each condition's blocks, in their order


class NavigationSettings(_Section):
    back: bool = False
    skip: bool = False
    review: bool = False

    @property
    def allows_back(self) -> bool:
        return self.back or self.review

    @property
    def allows_skip(self) -> bool:
        return self.skip or self.review


class LimitSettings(_Section):
    item_s: Seconds | None = None
    block_s: Seconds | None = None
    blocks: dict[str, Seconds] = {}
    show_time_left: bool = True
    time_up_s: float = Field(default=2.5, ge=0, le=60)


class BlockSettings(_Section):
    instructions: list[str] = []
    keep_position: bool = False
    break_before: bool = True


class BreakSettings(_Section):
    min_s: Seconds | None = None
    max_s: Seconds | None = None


class FixationCrossSettings(_Section):
    duration_s: float = Field(default=1.0, ge=0.1, le=60)


class ConfidenceSettings(_Section):
    question: str = "How sure are you of your answer?"
    labels: list[str] = Field(
        default=["Guessing", "Unsure", "Fairly sure", "Sure", "Certain"], min_length=2, max_length=9
    )


class DatasetSettings(_Section):
    item_columns: list[str] = []


class PassageSettings(_Section):
    read_first: bool = False
    beside_items: bool = True
    page_limit_s: Seconds | None = None


class TrackerSettings(_Section):
    address: str = DEFAULT_ADDRESS
    target_s: float = Field(default=1.75, ge=0.2, le=10)
    max_error_deg: Degrees = 1.5
    drift_check_every: int = Field(default=5, ge=0)
    max_drift_deg: Degrees = 2.0
    calibrate_after_break: bool = True


class _SerialSettings(_Section):
    port: str
    baud: int = Field(default=115200, gt=0)
    settle_s: float = Field(default=0.0, ge=0, le=10)


class ResponseBoxSettings(_SerialSettings):
    kind: Annotated[BoxKind, _LOWERCASE] = "xid"
    buttons: str = "123456789"
    confirm_button: ButtonNumber
    back_button: ButtonNumber | None = None
    skip_button: ButtonNumber | None = None
    mark_button: ButtonNumber | None = None


class TriggerCodes(_Section):
    onset: TriggerCode = 1
    choice: TriggerCode = 2
    change: TriggerCode = 3
    confirm: TriggerCode = 4
    skip: TriggerCode = 5
    back: TriggerCode = 6
    timeout: TriggerCode = 7
    reading: TriggerCode = 8
    fixation_cross: TriggerCode = 9


class TriggerSettings(_SerialSettings):
    kind: Annotated[TriggerKind, _LOWERCASE] = "byte"
    pulse_s: float = Field(default=0.01, gt=0, le=1)
    codes: TriggerCodes = TriggerCodes()


class CountSettings(_Section):
    aois: list[str] = []


class TextSettings(_Section):
    """All text that a participant reads, apart from the items. A first line is a heading."""

    instructions: list[str] = [
        "Welcome\nYou will see one question at a time. Choose an answer with its key or "
        "the mouse, and press Enter to confirm it. You can change your choice until you confirm.\n"
        "Work quickly but carefully, and keep your head fairly still."
    ]
    position: str = (
        "Find your position\nSit so that both circles are in the frame and the distance is about "
        "{distance} cm. A dot will then move over the screen: follow it with your eyes."
    )
    calibration_passed: str = "Well done\nThe eye tracker is ready."
    calibration_failed: str = (
        "Please call the operator\nThe eye tracker could not follow your eyes well enough."
    )
    tracker_lost: str = "One moment, please\nThe eye tracker is not responding. Call the operator."
    paused: str = "Paused\nThe clock is stopped."
    quit: str = "End this session?\nEverything so far is saved, and the session can be resumed."
    practice: str = "Practice\nThe next questions do not count."
    test: str = "The test\nThe questions that follow count."
    block_break: str = "Time for a break\nRest your eyes, and go on when you are ready."
    end: str = "Thank you\nYou have finished. Please call the operator."
    progress: str = "Question {number} of {total}"
    practice_progress: str = "Practice {number} of {total}"
    reading_progress: str = "Passage, page {number} of {total}"
    item_hint: str = "Choose with the keyboard or the mouse"
    calibration_hint: str = "Operator: F5 calibrates again, F8 goes on"
    tracker_lost_hint: str = "Operator: F8 goes on without the tracker"
    quit_hint: str = "Operator: Y ends the session, N returns to it"
    continue_button: str = "Continue (Space)"
    confirm_button: str = "Confirm (Enter)"
    back_button: str = "Back (←)"
    skip_button: str = "Skip (→)"
    distance: str = "Distance in cm"
    accuracy: str = "Accuracy"
    precision: str = "Precision"
    consent: str = ""
    declined: str = "Thank you\nNothing has been recorded. Please call the operator."
    agree_button: str = "Agree (Y)"
    decline_button: str = "Decline (N)"
    questionnaire: str = "About you\nThe next questions do not count, and you may skip any of them."
    questionnaire_progress: str = "Questionnaire: {number} of {total}"
    unscored_progress: str = "Extra question"
    prompts: dict[str, str] = {}  # by item type
    block_heading: str = "A timed part"
    block_limit: str = "Questions: {count}\nTime limit: {minutes} min"
    item_time_up: str = "Time is up\nThe time for this page has run out."
    block_time_up: str = (
        "Time is up\nThis part has ended. The answers that you confirmed are saved."
    )
    time_left: str = "Time left"
    feedback_correct: str = "Correct"
    feedback_partial: str = "Partly correct"
    feedback_incorrect: str = "Not correct"
    feedback_unanswered: str = "Not answered"
    feedback_key: str = "Right answer"
    review: str = "Review your answers\nOpen a question to look at it again, or submit this part."
    review_hint: str = "Click a question, or use ← → and Enter"
    review_answered: str = "Answered"
    review_skipped: str = "Skipped"
    review_marked: str = "Marked"
    review_timed_out: str = "Time is up"
    next_button: str = "Next (→)"
    confirm_last_button: str = "Confirm and finish (Enter)"
    skip_last_button: str = "Finish (→)"
    mark_button: str = "Mark (↑)"
    unmark_button: str = "Unmark (↑)"
    review_button: str = "Review (↓)"
    submit_button: str = "Submit (S)"

    @model_validator(mode="before")
    @classmethod
    def _inherit_translated_labels(cls, values: Any) -> Any:
        """Keep a translated button in its language where a variant of its label is not given."""
        if not isinstance(values, dict):
            return values
        inherited = {
            variant: values[name]
            for variant, name in _LABEL_VARIANTS.items()
            if name in values and values[name] != cls.model_fields[name].default
        }
        return inherited | values


class Settings(_Section):
    items: str = "items.csv"
    encoding: Encoding | None = Field(default=None, exclude=True)  # a session stores decoded text
    monitor: MonitorSettings = MonitorSettings()
    appearance: AppearanceSettings = AppearanceSettings()
    order: OrderSettings = OrderSettings()
    navigation: NavigationSettings = NavigationSettings()
    limits: LimitSettings = LimitSettings()
    blocks: dict[str, BlockSettings] = {}
    breaks: BreakSettings = BreakSettings()
    fixation_cross: FixationCrossSettings | None = None
    confidence: ConfidenceSettings | None = None
    dataset: DatasetSettings = DatasetSettings()
    passages: dict[str, PassageSettings] = {}
    tracker: TrackerSettings = TrackerSettings()
    counts: CountSettings = CountSettings()
    response_box: ResponseBoxSettings | None = None
    triggers: TriggerSettings | None = None
    texts: TextSettings = TextSettings()

    def get_passage_settings(self, passage: str) -> PassageSettings:
        """Return the settings of `passage`, matched in any letter case, or the defaults."""
        return find_named_value(self.passages, passage) or PassageSettings()

    def get_block_settings(self, block: str) -> BlockSettings:
        return find_named_value(self.blocks, block) or BlockSettings()

    def get_block_limit_s(self, block: str) -> float | None:
        return find_named_value(self.limits.blocks, block) or self.limits.block_s


def find_named_value(values: Mapping[str, T], name: str) -> T | None:
    """Return the value whose key matches `name` in any letter case, or None."""
    key = find_identifier(name, values)
    return None if key is None else values[key]


def fill_placeholders(text: str, **values: object) -> str:
    """Replace the {placeholders} named in `values`, and leave all other braces unchanged."""
    for name, value in values.items():
        text = text.replace(f"{{{name}}}", str(value))
    return text


def read_settings(study_directory: Path) -> tuple[Settings, list[GazescoreError]]:
    """Return the settings, with a default for each invalid value, and the validation errors."""
    path = study_directory / SETTINGS_FILE_NAME
    if not path.is_file():
        raise GazescoreError(
            f"the directory has no {SETTINGS_FILE_NAME}; create a study with "
            "`gazescore init DIRECTORY`",
            parameter="study",
            path=study_directory,
        )
    try:
        values = tomllib.loads(read_text(path, "windows-1252"))
        if isinstance(encoding := values.get("encoding"), str):
            values = tomllib.loads(read_text(path, encoding))
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        advice = 'a line is [a heading], name = "text", or name = 1.5 with a decimal point'
        return Settings(), [GazescoreError(f"{error}; {advice}", path=SETTINGS_FILE_NAME)]
    errors: dict[tuple[str, ...], GazescoreError] = {}
    while True:
        try:
            return Settings.model_validate(values), list(errors.values())
        except ValidationError as validation_error:
            for details in validation_error.errors():
                keys = tuple(key for key in details["loc"] if isinstance(key, str))
                errors.setdefault(keys, _convert_error(keys, details))
                _remove_value(values, keys[:-1] if details["type"] == "missing" else keys)


def create_setting_error(reason: str, parameter: str, value: object = None) -> GazescoreError:
    """Return an error located in `study.toml`. `parameter` is the setting's dotted name."""
    return GazescoreError(reason, parameter=parameter, value=value, path=SETTINGS_FILE_NAME)


def _convert_error(keys: Sequence[str], details: Mapping[str, Any]) -> GazescoreError:
    """Reword pydantic's error `details` for the setting at `keys`."""
    parameter, value = ".".join(keys), details["input"]
    if details["type"] == "missing":
        return create_setting_error(f"{parameter} is missing; add it", parameter)
    if details["type"] == "extra_forbidden":
        names = {name for section in _list_subclasses(_Section) for name in section.model_fields}
        matches = difflib.get_close_matches(keys[-1].lower(), sorted(names), 1)
        if matches == [keys[-1]]:
            reason = "belongs under another [heading]; move it"
        else:
            reason = (
                f"is not a setting; {f'did you mean {matches[0]}?' if matches else 'remove it'}"
            )
    else:
        message = details["msg"].replace("Input", "it").removeprefix("Value error, ")
        message = message.replace("List", "it").replace(" after validation", "")
        reason = f"= {str(value)[:40]}: {message}"
    return create_setting_error(f"{parameter} {reason}", parameter, value)


def _list_subclasses(base: type[_Section]) -> list[type[_Section]]:
    return [cls for child in base.__subclasses__() for cls in (child, *_list_subclasses(child))]


def _remove_value(values: dict[str, Any], keys: Sequence[str]) -> None:
    for key in keys[:-1]:
        values = values.get(key, {})
    values.pop(keys[-1], None)
