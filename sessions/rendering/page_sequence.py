"""Lay out all pages of one session, and list the steps that show them."""

import functools
import math
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace

from gazescore_core.identifiers import normalize_identifier
from sessions.item_types.item import OPTION_LETTERS, Item, Section
from sessions.item_types.registry import is_typed
from sessions.rendering import message_pages
from sessions.rendering.buttons import add_answer_footer
from sessions.rendering.item_page import build_item_content
from sessions.rendering.page_builder import PageBuilder
from sessions.rendering.page_frame import add_header
from sessions.rendering.page_set import PageSet
from sessions.rendering.passage_pages import build_reading_pages
from sessions.rendering.review_page import build_review_page
from sessions.rendering.steps import Step, StepKind, get_navigation
from sessions.study.counterbalancing import OrderedItem, number_items
from sessions.study.loader import Study
from sessions.study.settings import fill_placeholders

_MIN_LEGIBLE_SCALE = 0.5
_UNNUMBERED_LABEL = "\N{BULLET}"


class PageSequence(PageSet):
    """The pages and steps of a session in `condition`, whose items are ordered as `blocks`."""

    def __init__(
        self,
        study: Study,
        blocks: Sequence[Sequence[OrderedItem]],
        size_px: tuple[int, int],
        condition: str = "",
    ) -> None:
        super().__init__(study, size_px)
        self.steps: list[Step] = []
        self.warnings: list[str] = []
        self.items = [ordered_item.item for block in blocks for ordered_item in block]
        self.questions = [
            question
            for question in study.questions
            if normalize_identifier(question.condition) in ("", normalize_identifier(condition))
        ]
        self._numbers = number_items(self.items)
        self._totals = Counter(item.is_practice for item in self.items if item.id in self._numbers)
        texts = study.settings.texts
        self.add_shared_pages()
        self._add_questionnaire("before")
        for number, text in enumerate(texts.instructions, 1):
            self._add_message("instructions", f"instructions-{number}", "texts.instructions", text)
        for number, block in enumerate(blocks, 1):
            self._add_introduction(number, block, blocks[number - 2] if number > 1 else ())
            self._add_block(number, block)
        self._add_questionnaire("after")
        self.add_message("end", "texts.end", texts.end, hint="")
        self.steps.append(Step("end", "end"))

    def _add_message(self, kind: StepKind, name: str, setting_name: str, text: str) -> None:
        self.add_message(name, setting_name, text)
        self.steps.append(Step(kind, name))

    def _add_step(self, step: Step, item: Item, build: Callable[[], PageBuilder]) -> None:
        """Add a step with a page of its own. An error in its layout is located at `item`."""
        step = replace(step, page=f"{len(self.steps):03}-{step.kind}")
        self.steps.append(step)
        with self.collect_errors(item.file_name, item.row):
            self.builders[step.page] = build()

    def _add_questionnaire(self, section: Section) -> None:
        texts = self.study.settings.texts
        questions = [question for question in self.questions if question.section == section]
        if questions and texts.questionnaire:
            self._add_message(
                "instructions", "questionnaire", "texts.questionnaire", texts.questionnaire
            )
        for number, question in enumerate(questions, 1):
            step = Step(
                "question",
                "",
                option_order=question.letters,
                item_type=question.type,
                question=question.id,
            )
            build = functools.partial(self._build_question_page, question, number, len(questions))
            self._add_step(step, question, build)

    def _build_question_page(self, question: Item, number: int, total: int) -> PageBuilder:
        builder = build_item_content(
            self.style, OrderedItem(question, question.letters), "", self.study.images
        )
        template = self.study.settings.texts.questionnaire_progress
        add_header(builder, fill_placeholders(template, number=number, total=total), number / total)
        add_answer_footer(
            builder,
            question.type,
            get_navigation(self.study.settings, self.steps[-1]),
            is_first=number == 1,
        )
        return builder

    def _add_introduction(
        self, number: int, block: Sequence[OrderedItem], previous: Sequence[OrderedItem]
    ) -> None:
        """Add what precedes a block: a notice or a break, its instructions and its time limit."""
        settings, first = self.study.settings, block[0].item
        texts, block_settings = settings.texts, settings.get_block_settings(first.block)
        if first.is_practice:
            self._add_message("notice", "practice", "texts.practice", texts.practice)
            return
        pages = list(block_settings.instructions)
        if (limit_s := settings.get_block_limit_s(first.block)) and texts.block_limit:
            count = sum(ordered_item.item.id in self._numbers for ordered_item in block)
            minutes = "{}:{:02}".format(*divmod(math.ceil(limit_s), 60)).removesuffix(":00")
            announcement = fill_placeholders(texts.block_limit, count=count, minutes=minutes)
            pages[-1:] = [f"{(pages or [texts.block_heading])[-1].strip()}\n{announcement}"]
        if previous and previous[0].item.is_practice:
            self._add_message("notice", "test", "texts.test", texts.test)
        elif previous and block_settings.break_before:
            self.add_break("block_break")
            self.steps.append(Step("break", "block_break"))
        for page_number, text in enumerate(pages, 1):
            setting_name = f"blocks.{first.block}.instructions"
            self._add_message("notice", f"block-{number}-{page_number}", setting_name, text)

    def _add_block(self, number: int, block: Sequence[OrderedItem]) -> None:
        settings, first = self.study.settings, block[0].item
        limit_s = None if first.is_practice else settings.get_block_limit_s(first.block)
        template = Step("item", "", number, first.block, limit_s, is_practice=first.is_practice)
        shown_passages = set()
        for ordered_item in block:
            item = ordered_item.item
            if item.passage not in shown_passages:
                shown_passages.add(item.passage)
                self._add_reading_pages(replace(template, kind="reading", passage=item.passage))
            if settings.fixation_cross:
                self.steps.append(replace(template, kind="fixation_cross", page="fixation_cross"))
            step = replace(
                template,
                limit_s=item.limit_s or (None if item.is_practice else settings.limits.item_s),
                passage=item.passage,
                item=item.id,
                option_order=ordered_item.option_order,
                key=item.key,
                version=self.study.compute_item_version(item),
                item_type=item.type,
            )
            self._add_step(
                step, item, functools.partial(self._build_item_page, ordered_item, block)
            )
            if settings.confidence and item.max_score:
                letters = OPTION_LETTERS[: len(settings.confidence.labels)]
                self.steps.append(
                    replace(
                        template,
                        kind="confidence",
                        page="confidence",
                        option_order=letters,
                        item_type="rating",
                    )
                )
            if item.is_practice and item.feedback:
                build = functools.partial(
                    message_pages.build_feedback_page, self.style, ordered_item
                )
                self._add_step(replace(template, kind="feedback"), item, build)
        if settings.navigation.review and not first.is_practice:
            labels = [str(self._numbers.get(entry.item.id, _UNNUMBERED_LABEL)) for entry in block]
            build = functools.partial(build_review_page, self.style, labels)
            self._add_step(replace(template, kind="review"), first, build)

    def _add_reading_pages(self, step: Step) -> None:
        passage_settings = self.study.settings.get_passage_settings(step.passage)
        if passage_settings.read_first and (text := self.study.passages.get(step.passage)):
            with self.collect_errors(f"passages/{step.passage}.txt"):
                for builder in build_reading_pages(self.style, text):
                    name = f"{len(self.steps):03}-reading"
                    self.builders[name] = builder
                    self.steps.append(
                        replace(step, page=name, limit_s=passage_settings.page_limit_s)
                    )

    def _build_item_page(
        self, ordered_item: OrderedItem, block: Sequence[OrderedItem]
    ) -> PageBuilder:
        settings, item = self.study.settings, ordered_item.item
        is_beside = settings.get_passage_settings(item.passage).beside_items
        passage = self.study.passages.get(item.passage, "") if is_beside else ""
        builder = build_item_content(self.style, ordered_item, passage, self.study.images)
        if number := self._numbers.get(item.id):
            total = self._totals[item.is_practice]
            text = settings.texts.practice_progress if item.is_practice else settings.texts.progress
            add_header(builder, fill_placeholders(text, number=number, total=total), number / total)
        else:
            add_header(builder, settings.texts.unscored_progress)
        add_answer_footer(
            builder,
            item.type,
            get_navigation(settings, self.steps[-1]),
            is_first=ordered_item is block[0],
            is_last=ordered_item is block[-1] and not item.is_practice,
        )
        if is_typed(item.type):  # Raise if no font can show a right answer as it is typed.
            self.style.typesetter.typeset_block(
                self.style.request_text(item.key, self.size_px[0], False)
            )
        if builder.image_scale < _MIN_LEGIBLE_SCALE:
            self.warnings.append(
                f"{item.location}: the image is shown at {builder.image_scale:.0%} of its size; "
                "see in the preview that it can be read"
            )
        if item.max_score and (names := builder.find_confusable_aois()):
            self.warnings.append(
                f"{item.location}: {' and '.join(names)} are too close for the tracker to tell "
                f"apart at {settings.monitor.distance_cm:g} cm; their sum is still right"
            )
        return builder
