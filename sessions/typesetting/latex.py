"""Convert a LaTeX formula to a Typst expression.

The output consists of this module's templates, numbers and string literals, so no input can become
code. There are no macros, and input that is not understood is an error rather than being skipped.
"""

import re
import unicodedata
from collections.abc import Collection, Sequence
from typing import NoReturn

from gazescore_core.errors import GazescoreError
from sessions.typesetting import latex_symbols as symbols
from sessions.typesetting.font_selection import FontSelector, quote_string
from sessions.typesetting.fonts import MATH_FONT_PATH, read_characters

_MAX_LENGTH, _MAX_NESTING_DEPTH, _MAX_CELL_COUNT = 2000, 12, 400
_ENVIRONMENT_DEPTH = 2  # extra levels, as layout time is exponential in nested arrays
_TOKEN_PATTERN = re.compile(r"\s*(\\[A-Za-z]+|\\.|\S|$)", re.DOTALL)
_NUMBER_TAIL_PATTERN = re.compile(r"[0-9]*(?:(?:\.|\{,\})[0-9]+)*")
_DECIMAL_COMMA_PATTERN = re.compile(r"(?<=[0-9]),[0-9]")
_UNBRACED_ARGUMENT_PATTERN = re.compile(r"\s*(?:[0-9]\.?[0-9]|-\w|\()")
_TERMINATORS = ("", "}", "&", "\\\\", r"\right", r"\end")
_FRACTIONS = {
    r"\frac": ("frac", ""), r"\dfrac": ("frac", "display"), r"\cfrac": ("frac", "display"),
    r"\tfrac": ("frac", "inline"), r"\binom": ("binom", ""), r"\dbinom": ("binom", "display"),
    r"\tbinom": ("binom", "inline"),
}  # fmt: skip
_INFIX_FRACTIONS = {r"\over": "frac", r"\choose": "binom"}
_COLUMN_ALIGNMENTS = {"l": "left", "c": "center", "r": "right"}
_UNITS_EM = {"em": 1.0, "ex": 0.43, "pt": 0.1, "mm": 0.285, "cm": 2.85}  # in a 10 pt document


def convert_latex(latex: str, is_display: bool, font_selector: FontSelector) -> str:
    """Return the Typst expression of `latex`, or raise a `GazescoreError` that quotes it."""
    code = _Parser(latex, font_selector).parse_formula()
    return f"math.display({code})" if is_display else code


def _join_code(parts: Sequence[str]) -> str:
    return parts[0] if len(parts) == 1 else "{" + ";".join(parts or ["[]"]) + "}"


def _format_symbol(character: str, math_class: str) -> str:
    return f'math.class("{math_class}",glyph({quote_string(character)}))'


def _format_delimited(opening: str, body: str, closing: str) -> str:
    return f"delimited({quote_string(opening)},{body},{quote_string(closing)})"


class _Parser:
    """A recursive descent parser, whose methods consume input and return Typst code."""

    def __init__(self, latex: str, font_selector: FontSelector) -> None:
        self._latex, self._font_selector = latex, font_selector
        self._position = self._depth = 0
        self._is_reduced = False  # within a script, a fraction or a matrix

    def parse_formula(self) -> str:
        if len(self._latex) > _MAX_LENGTH:
            self._raise_error(f"is longer than {_MAX_LENGTH} characters; split it")
        code = self._parse_sequence()
        self._expect_token("")
        return code

    def _raise_error(self, reason: str) -> NoReturn:
        raise GazescoreError(f'the formula "{self._latex[:60]}" {reason}', value=self._latex)

    def _peek_token(self) -> str:
        match = _TOKEN_PATTERN.match(self._latex, self._position)
        return match[1] if match else ""

    def _read_token(self) -> str:
        token = self._peek_token()
        self._position = self._latex.index(token, self._position) + len(token)
        return token

    def _accept_token(self, token: str) -> bool:
        return self._peek_token() == token and self._read_token() == token

    def _expect_token(self, expected: str) -> None:
        actual = self._read_token()
        if actual in ("&", "\\\\"):
            self._raise_error(
                rf"has {actual} outside an environment; use \begin{{aligned}}, or \& for &"
            )
        if actual != expected:
            self._raise_error(
                f"lacks {expected}; add it" if expected else f"has an unmatched {actual}"
            )

    def _read_pattern(self, pattern: str, description: str) -> re.Match[str]:
        match = re.compile(rf"\s*{pattern}").match(self._latex, self._position)
        if match is None:
            self._raise_error(f"lacks {description}; add it")
        self._position = match.end()
        return match

    def _enter_level(self) -> None:
        self._depth += 1
        if self._depth > _MAX_NESTING_DEPTH:
            self._raise_error(f"is nested more than {_MAX_NESTING_DEPTH} levels deep; simplify it")

    def _parse_sequence(self, terminators: Collection[str] = _TERMINATORS) -> str:
        self._enter_level()
        parts: list[str] = []
        while (token := self._peek_token()) not in terminators:
            if token in symbols.STYLE_SWITCHES:
                function = symbols.STYLE_SWITCHES[self._read_token()]
                parts.append(f"{function}({self._parse_sequence(terminators)})")
            elif token in _INFIX_FRACTIONS:
                function = _INFIX_FRACTIONS[self._read_token()]
                parts = [
                    f"math.{function}({_join_code(parts)},{self._parse_sequence(terminators)})"
                ]
            else:
                parts.append(self._parse_scripts())
        self._depth -= 1
        return _join_code(parts)

    def _parse_scripts(self) -> str:
        """Parse an atom with its primes, subscript and superscript."""
        base = "empty-base" if self._peek_token() in ("^", "_", "'") else self._parse_atom()
        if self._peek_token() in (r"\limits", r"\nolimits"):
            function = "limits" if self._read_token() == r"\limits" else "scripts"
            base = f"math.{function}({base})"
        scripts: dict[str, str] = {}
        prime_count = 0
        while (token := self._peek_token()) in ("^", "_", "'", "\N{RIGHT SINGLE QUOTATION MARK}"):
            self._read_token()
            if token in scripts:
                self._raise_error(f"has two {token} on one symbol; group them with braces")
            if token not in "^_":
                prime_count += 1
            elif token == "^" and (degree := self._accept_degree()):
                return _join_code([self._attach_scripts(base, scripts, prime_count), degree])
            else:
                self._require_braces(token)
                scripts[token] = self._parse_argument(is_reduced=True)
        return self._attach_scripts(base, scripts, prime_count)

    def _require_braces(self, command: str) -> None:
        """Reject x^10, x^-1 and x^(n+1), which LaTeX would set unlike their author's intention."""
        if _UNBRACED_ARGUMENT_PATTERN.match(self._latex, self._position):
            self._raise_error(
                f"has several characters after {command}, of which LaTeX would take only the "
                f"first; enclose them in braces, as in {command}{{12}}"
            )

    def _accept_degree(self) -> str:
        match = re.compile(r"\s*(?:\\circ(?![A-Za-z])|\{\s*\\circ\s*\})").match(
            self._latex, self._position
        )
        self._position = match.end() if match else self._position
        return _format_symbol("°", "normal") if match else ""

    def _attach_scripts(self, base: str, scripts: dict[str, str], prime_count: int) -> str:
        arguments = [f"{'t' if token == '^' else 'b'}:{code}" for token, code in scripts.items()]
        arguments += [f"tr:math.primes({prime_count})"] if prime_count else []
        return f"math.attach({base},{','.join(arguments)})" if arguments else base

    def _parse_argument(self, is_reduced: bool = False) -> str:
        """Parse a group in braces or, as LaTeX does, a single token."""
        was_reduced = self._is_reduced
        self._is_reduced |= is_reduced
        if self._accept_token("{"):
            code = self._parse_sequence()
            self._expect_token("}")
        elif self._peek_token() in (*_TERMINATORS, "^", "_"):
            self._raise_error("lacks an argument; give it in braces")
        else:
            self._enter_level()
            code = self._parse_atom(is_single_token=True)
            self._depth -= 1
        self._is_reduced = was_reduced
        return code

    def _parse_optional_argument(self) -> str:
        if not self._accept_token("["):
            return "none"
        was_reduced, self._is_reduced = self._is_reduced, True
        code = self._parse_sequence((*_TERMINATORS, "]"))
        self._is_reduced = was_reduced
        self._expect_token("]")
        return code

    def _parse_atom(self, is_single_token: bool = False) -> str:
        if self._peek_token() == "{":
            code = self._parse_argument()
            return "empty-base" if code == _join_code([]) else f'math.class("normal",{code})'
        token = self._read_token()
        if token in "0123456789":
            tail = _NUMBER_TAIL_PATTERN.match(self._latex, self._position)
            if tail and not is_single_token:
                token, self._position = token + tail[0].replace("{,}", ","), tail.end()
            return f"[#{quote_string(token)}]"
        if _DECIMAL_COMMA_PATTERN.match(self._latex, self._position - 1):
            return _format_symbol(",", "normal")
        for math_class, characters in symbols.SYMBOLS_BY_CLASS.items():
            if token in characters:
                return self._format_character(characters[token], math_class)
        if token in symbols.SPACES_EM:
            return f"h({symbols.SPACES_EM[token]}em)"
        if token.startswith("\\"):
            return self._parse_command(token)
        if token in "%#$":
            self._raise_error(f"has {token}, which is special in LaTeX; write \\{token}")
        if unicodedata.category(token)[0] == "M" or unicodedata.bidirectional(token) in ("R", "AL"):
            self._raise_error(
                rf"has U+{ord(token):04X} outside \text; enclose its word in \text{{...}}"
            )
        return self._format_character(token)

    def _format_character(self, character: str, math_class: str = "") -> str:
        if character in read_characters(MATH_FONT_PATH):
            code = f"glyph({quote_string(character)})"
        else:
            code = self._format_text(character, "")
        return f'math.class("{math_class}",{code})' if math_class else code

    def _format_text(self, text: str, style: str) -> str:
        font = self._font_selector.default_face.format_arguments()
        return f"formula-text({font},{self._font_selector.format_text(text, frozenset(style))})"

    def _parse_command(self, command: str) -> str:
        name = command[1:]
        if command in symbols.LARGE_OPERATORS:
            return self._format_character(symbols.LARGE_OPERATORS[command])
        if name in symbols.FUNCTION_NAMES:
            return f"math.op({quote_string(name)})"
        if name in symbols.LIMIT_FUNCTION_NAMES:
            return f"math.op({quote_string(re.sub('lim(?=.)', 'lim ', name))},limits:true)"
        if command in symbols.WRAPPERS:
            return f"{symbols.WRAPPERS[command]}({self._parse_argument()})"
        if command in symbols.ACCENTS:
            return f"math.accent({self._parse_argument()},{quote_string(symbols.ACCENTS[command])})"
        if command in symbols.TEXT_STYLES:
            return self._format_text(self._read_text(command), symbols.TEXT_STYLES[command])
        if command in symbols.DELIMITER_SIZES_EM:
            size_em = symbols.DELIMITER_SIZES_EM[command]
            return f"sized-delimiter({quote_string(self._read_delimiter(command))},{size_em}em)"
        if command in _FRACTIONS:
            function, style = _FRACTIONS[command]
            # An outermost fraction has full size even inline, as small digits are hard to read.
            style = style or ("" if self._is_reduced else "display")
            parts = [self._parse_argument(is_reduced=True) for _ in range(2)]
            code = f"math.{function}({','.join(parts)})"
            return f"math.{style}({code})" if style else code
        return self._parse_special_command(command)

    def _parse_special_command(self, command: str) -> str:
        match command[1:]:
            case "sqrt":
                index = self._parse_optional_argument()
                self._require_braces(command)
                return f"math.root({index},{self._parse_argument()})"
            case "left":
                opening, body = self._read_delimiter(command), self._parse_sequence()
                self._expect_token(r"\right")
                return _format_delimited(opening, body, self._read_delimiter(r"\right"))
            case "middle":
                return f"math.mid(glyph({quote_string(self._read_delimiter(command) or '|')}))"
            case "begin":
                return self._parse_environment()
            case "operatorname":
                limits = "true" if self._accept_token("*") else "false"
                return f"math.op(math.upright({self._parse_argument()}),limits:{limits})"
            case "overset" | "stackrel" | "underset":
                script, base = self._parse_argument(is_reduced=True), self._parse_argument()
                side = "b" if command == r"\underset" else "t"
                return f"math.attach(math.limits({base}),{side}:{script})"
            case "overbrace" | "underbrace":
                return f"math.limits(math.{command[1:]}({self._parse_argument()}))"
            case "xrightarrow" | "xleftarrow":
                arrow = "→" if command == r"\xrightarrow" else "←"
                below, above = self._parse_optional_argument(), self._parse_argument(True)
                return f'labeled-arrow("{arrow}",{above},{below})'
            case "not":
                token = self._read_token()
                relation = symbols.RELATION_SYMBOLS.get(token, token)
                negated = unicodedata.normalize("NFC", f"{relation}\u0338")
                if len(negated) != 1 or not token:
                    self._raise_error(
                        rf"has \not before {token or 'its end'}, which has no negated form"
                    )
                return self._format_character(negated, "relation")
            case "bmod" | "mod":
                return '{h(0.3em);[#"mod"];h(0.3em)}'
            case "pmod":
                body = f'{{[#"mod"];h(0.3em);{self._parse_argument()}}}'
                return f"{{h(0.5em);{_format_delimited('(', body, ')')}}}"
            case "hspace":
                length = self._read_pattern(
                    r"\{([0-9]{1,2}(?:\.[0-9]+)?) ?(em|ex|pt|mm|cm)\}", "a length such as {1em}"
                )
                return f"h({float(length[1]) * _UNITS_EM[length[2]]:.3f}em)"
            case "substack":
                self._expect_token("{")
                rows, _ = self._parse_rows()
                self._expect_token("}")
                return _join_code([";linebreak();".join(_join_code(row) for row in rows), "[]"])
        return self._raise_error(
            f"has the unknown command {command}; correct it, or show it as an image"
        )

    def _read_delimiter(self, command: str) -> str:
        token = self._read_token()
        if token not in symbols.DELIMITERS:
            self._raise_error(f"lacks a delimiter after {command}; add one, or a period for none")
        return symbols.DELIMITERS[token]

    def _read_text(self, command: str) -> str:
        """Read the argument of a text command, in which only escapes and spaces are commands."""
        text = self._read_pattern(r"\{((?:\\.|[^\\{}])*)\}", f"{{plain text}} after {command}")[1]

        def replace_command(match: re.Match[str]) -> str:
            if match[0] in symbols.SPACES_EM:
                return " " * (symbols.SPACES_EM[match[0]] > 0)
            if match[0][1:] not in list("%$&#_{}"):
                self._raise_error(f"has {match[0]} within {command}; move it outside the braces")
            return match[0][1:]

        return re.sub(r"\\[A-Za-z]+|\\.|[~$]", replace_command, text)

    def _parse_environment(self) -> str:
        name = self._read_pattern(r"\{([A-Za-z*]+)\}", r"a name after \begin")[1]
        if name not in symbols.MATRIX_DELIMITERS:
            allowed_names = ", ".join(symbols.MATRIX_DELIMITERS)
            self._raise_error(f"has the unknown environment {name}; use one of {allowed_names}")
        columns = ""
        if name == "array":
            columns = self._read_pattern(r"\{([lcr| ]+)\}", "columns such as {lcr}")[1]
            columns = columns.replace(" ", "")
        was_reduced = self._is_reduced
        self._is_reduced |= name.endswith("matrix")
        self._depth += _ENVIRONMENT_DEPTH
        rows, rule_indices = self._parse_rows()
        self._depth -= _ENVIRONMENT_DEPTH
        self._is_reduced = was_reduced
        self._read_pattern(rf"\\end\s*\{{{re.escape(name)}\}}", rf"\end{{{name}}}")
        column_count = max(map(len, rows))
        is_aligned = name.startswith("align")
        letters = columns.replace("|", "") or column_count * (
            "rl" if is_aligned else "l" if name == "cases" else "c"
        )
        if len(letters) < column_count:
            self._raise_error(
                f"has {column_count} columns, but declares {{{columns}}}; add a letter"
            )
        column_count = len(letters) if columns else column_count
        if column_count * len(rows) > _MAX_CELL_COUNT:
            self._raise_error(f"has more than {_MAX_CELL_COUNT} cells; split it")
        if is_aligned:
            for row in rows:
                # An operand gives a leading relation its spacing, and column pairs need a gap.
                row[1::2] = [f"{{empty-base;{cell}}}" for cell in row[1::2]]
                row[2::2] = [f"{{h(1.5em);{cell}}}" for cell in row[2::2]]
        cells = [cell for row in rows for cell in row + ["[]"] * (column_count - len(row))]
        column_rules = [
            len(columns[:index].replace("|", "")) for index, x in enumerate(columns) if x == "|"
        ]
        arrays = (
            [_COLUMN_ALIGNMENTS[letter] for letter in letters[:column_count]],
            column_rules,
            rule_indices,
            cells,
        )
        arguments = ",".join("(" + "".join(f"{item}," for item in array) + ")" for array in arrays)
        opening, closing = symbols.MATRIX_DELIMITERS[name]
        return _format_delimited(opening, f"matrix({str(is_aligned).lower()},{arguments})", closing)

    def _parse_rows(self) -> tuple[list[list[str]], list[int]]:
        """Return the cells by row, and the index of the row below each horizontal rule."""
        rows: list[list[str]] = []
        rule_indices = []
        while True:
            while self._accept_token(r"\hline"):
                rule_indices.append(len(rows))
            if rows and self._peek_token() in (r"\end", "}"):
                break
            rows.append([self._parse_sequence()])
            while self._accept_token("&"):
                rows[-1].append(self._parse_sequence())
            if not self._accept_token("\\\\"):
                break
            self._read_pattern(r"(?:\[[0-9.]+ ?(?:em|ex|pt|mm|cm)\])?", "")  # extra row spacing
        return rows, rule_indices
