"""Time the typesetting of an item sheet and of a typed answer: python -m benchmarks.typesetting"""

import random
import statistics
import time
from pathlib import Path

from sessions.typesetting.blocks import TextRequest
from sessions.typesetting.typesetter import Typesetter

_ITEM_COUNT, _STEM_WORD_COUNT, _OPTION_WORD_COUNT = 300, 25, 5
_SIZE_PX, _WIDTH_PX = 30, 1200


def generate_text(generator: random.Random, word_count: int) -> str:
    """Return random words of 2 to 8 letters."""
    return " ".join(
        "".join(generator.choices("etaoinshrdlucm", k=generator.randint(2, 8)))
        for _ in range(word_count)
    )


def time_item_sheet(is_markup: bool) -> None:
    """Print the CPU time of a sheet; with `is_markup`, each text has bold and a formula."""
    generator, requests = random.Random(is_markup), []
    for index, word_count in enumerate([_STEM_WORD_COUNT, *[_OPTION_WORD_COUNT] * 4] * _ITEM_COUNT):
        text = generate_text(generator, word_count)
        text += rf" **not** $\frac{{x^2}}{{{index}}}$" * is_markup
        requests.append(TextRequest(text, _SIZE_PX, _WIDTH_PX, is_markup=is_markup))
    start_s = time.process_time()
    blocks = Typesetter([], Path, 1).typeset_blocks(requests)
    typeset_s = time.process_time()
    for block in blocks:
        block.render_image()
    print(
        f"{_ITEM_COUNT} items, is_markup={is_markup}: typeset in {typeset_s - start_s:.2f} s, "
        f"rendered in {time.process_time() - typeset_s:.2f} s"
    )


def time_key_presses(word_count: int) -> None:
    """Print the median CPU time to typeset and render an answer after a key press."""
    typesetter, text = Typesetter([], Path, 1), generate_text(random.Random(0), word_count)
    durations_ms = []
    for length in range(len(text) - 15, len(text)):
        start_s = time.process_time()
        request = TextRequest(text[:length], _SIZE_PX, _WIDTH_PX, caret_index=length)
        typesetter.typeset_block(request).render_image()
        durations_ms.append(1000 * (time.process_time() - start_s))
    print(f"key press in {word_count} words: {statistics.median(durations_ms):.1f} ms")


if __name__ == "__main__":
    time_item_sheet(is_markup=False)
    time_item_sheet(is_markup=True)
    for answer_word_count in 5, 50, 200:
        time_key_presses(answer_word_count)
