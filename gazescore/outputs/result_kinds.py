"""The kinds of result that commands write, and how each is recognized by its content."""

from dataclasses import dataclass


@dataclass(frozen=True)
class ResultKind:
    """A kind of file or directory that one command writes.

    Attributes:
        description: completes "is not ..." in a message, and names the kind in a stored record.
        signature: a regular expression that matches from the file's first byte.
        marker_files: for a directory, the files of which one must match `signature`.
        is_table: whether the result is a single CSV file.
        reproduced_columns: for a table that a user's file can resemble, the columns in which
            a file without a record must equal the new result to count as an earlier one.
        added_files: the names and signatures of files that a directory of an earlier release lacks,
            so that the name may be in use for a file of the user's.
    """

    description: str
    signature: bytes
    marker_files: tuple[str, ...] = ()
    is_table: bool = False
    reproduced_columns: tuple[str, ...] = ()
    added_files: tuple[tuple[str, bytes], ...] = ()


def _define_table(description: str, signature: bytes, *reproduced_columns: str) -> ResultKind:
    return ResultKind(description, signature, (), True, reproduced_columns)


def _build_title_pattern(title: bytes) -> bytes:
    return rb"(?is:<!doctype html>.{0,500}<title>)" + title


SAMPLES = _define_table(
    "a result of samples", rb"segment,time_s,x(_deg)?,y(_deg)?,valid\b", "segment", "time_s"
)
FIXATIONS = _define_table(
    "a result of fixations",
    rb"(file,segment,start_s,end_s|person,item,showing,start_s),duration_s,x,y,",
)
TRANSITIONS = _define_table("a result of transitions", rb"person,item,from,to,count\n")
DATASET = _define_table(
    "a result of dataset", rb"person,item,correct,rt,fixations,tracked,status,.*off_screen,"
)
QUALITY_TABLE = _define_table("a table of tracking quality", rb"person,items,items_affected,")
TIMES = _define_table("a result of times", rb"person,item,(correct,)?rt\b", "person", "item", "rt")
SCORES = _define_table("a result of score", rb"person,(ability|speed|engagement),\1_sd,\1_lower,")
COMPARISON = _define_table("a result of compare", rb"fit,elpd_loo,")
SIMULATED_DATASET = _define_table(
    "a simulated dataset",
    rb"person,item(,correct)?,rt(,fixations)?(,group)?(,passage)?(,status,censored_s)?\n"
    rb"p0*1,i0*1,([01],)?(,[^\n]*timed_out,)?\d+\.\d{4,5}\b"
    rb"|person,item,correct,rt,sex,mode,cluster\ns0*1,R01,",
)
SIMULATED_TRUTH = _define_table("a table of simulated true values", rb"parameter,index,value\n")

QUALITY_PAGE = ResultKind("a page of tracking quality", _build_title_pattern(b"Tracking quality<"))
REPLAY = ResultKind("a replay", _build_title_pattern(b"Replay of "))
AOI_EDITOR = ResultKind("an AOI editor", _build_title_pattern(b"Areas of interest<"))
PREVIEW = ResultKind("a study's preview", _build_title_pattern(b"Study preview<"))

FIT = ResultKind(
    "a result of fit",
    _build_title_pattern(b"Joint model report<") + rb'|(?s:\{.*"max_r_hat".*"gazescore")',
    ("report.html", "summary.json"),
    added_files=(
        ("exclusions.csv", rb"person,item,reason\n([^\n]*,(rapid guess|outlying \w+)\n|\Z)"),
    ),
)
BGLIRT = ResultKind(
    "a result of bglirt",
    _build_title_pattern(b"B-GLIRT report<") + rb"|model,hypothesis,chi_square,",
    ("report.html", "wald_tests.csv"),
)
RECOVERY = ResultKind("a result of recovery", rb'\{.*"preset": .*"trait_sds": ', ("study.json",))
