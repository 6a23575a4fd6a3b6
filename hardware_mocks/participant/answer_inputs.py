"""The answer that a simulated participant gives, and the keys that enter it."""

import random

from sessions.item_types.item import Item
from sessions.item_types.registry import ITEM_TYPES, is_typed
from sessions.rendering.steps import Step

_CHANGE_PROBABILITY = 0.1  # that another option is selected before those of the answer


def draw_answer(item: Item, is_correct: bool, rng: random.Random) -> str:
    item_type = ITEM_TYPES[item.type]
    if is_correct and item.key:
        return item_type.get_right_answer(item)
    return item_type.draw_wrong_answer(item, rng)


def list_inputs(step: Step, answer: str, draft: str, rng: random.Random) -> list[tuple[str, bool]]:
    """Return what turns `draft` into `answer`: each action or character, and whether it is text."""
    if is_typed(step.item_type):
        return [("backspace", False)] * len(draft) + [(character, True) for character in answer]
    letters, other_letters = [], [letter for letter in step.option_order if letter not in answer]
    apply_input = ITEM_TYPES[step.item_type].apply_input
    if rng.random() < _CHANGE_PROBABILITY and other_letters:
        letters.append(rng.choice(other_letters))
        draft = apply_input(draft, letters[-1])
    for letter in *answer, *other_letters:
        if (letter in draft) != (letter in answer):
            letters.append(letter)
            draft = apply_input(draft, letter)
    return [(str(step.option_order.index(letter) + 1), False) for letter in letters]
