"""The LaTeX commands that formulas may use, with their Unicode or Typst equivalents."""

# ruff: noqa: RUF001


def _parse_pairs(pairs: str) -> dict[str, str]:
    """Return the values by command, from alternating names and values."""
    words = pairs.split()
    return {f"\\{name}": value for name, value in zip(words[::2], words[1::2], strict=True)}


ORDINARY_SYMBOLS = _parse_pairs(r"""
    alpha α beta β gamma γ delta δ epsilon ϵ varepsilon ε zeta ζ eta η theta θ vartheta ϑ iota ι
    kappa κ varkappa ϰ lambda λ mu μ nu ν xi ξ omicron ο pi π varpi ϖ rho ρ varrho ϱ sigma σ
    varsigma ς tau τ upsilon υ phi ϕ varphi φ chi χ psi ψ omega ω Gamma Γ Delta Δ Theta Θ Lambda Λ
    Xi Ξ Pi Π Sigma Σ Upsilon Υ Phi Φ Psi Ψ Omega Ω infty ∞ partial ∂ nabla ∇ forall ∀ exists ∃
    nexists ∄ emptyset ∅ varnothing ∅ neg ¬ lnot ¬ angle ∠ measuredangle ∡ sphericalangle ∢
    triangle △ square □ Box □ blacksquare ■ lozenge ◊ bigcirc ◯ bigstar ★ degree ° prime ′ hbar ℏ
    ell ℓ Re ℜ Im ℑ aleph ℵ wp ℘ imath ı jmath ȷ top ⊤ bot ⊥ complement ∁ checkmark ✓ ldots …
    dots … dotsc … dotsb ⋯ cdots ⋯ vdots ⋮ ddots ⋱ clubsuit ♣ diamondsuit ♢ heartsuit ♡ spadesuit ♠
    flat ♭ natural ♮ sharp ♯ pounds £ euro € yen ¥ permil ‰ AA Å S § backslash \ vert | Vert ‖ | ‖
    % % $ $ & & # # _ _
""")
BINARY_SYMBOLS = _parse_pairs("""
    pm ± mp ∓ times × div ÷ cdot ⋅ ast ∗ star ⋆ circ ∘ bullet ∙ cap ∩ cup ∪ setminus ∖ wedge ∧
    land ∧ vee ∨ lor ∨ veebar ⊻ oplus ⊕ ominus ⊖ otimes ⊗ odot ⊙ oslash ⊘ uplus ⊎ sqcap ⊓ sqcup ⊔
    diamond ⋄ dagger † ddagger ‡ bigtriangleup △ bigtriangledown ▽
""") | {"+": "+", "-": "−", "*": "∗", "–": "−", "·": "⋅"}
RELATION_SYMBOLS = _parse_pairs("""
    lt < gt > le ≤ leq ≤ ge ≥ geq ≥ leqslant ⩽ geqslant ⩾ leqq ≦ geqq ≧ ne ≠ neq ≠ nless ≮ ngtr ≯
    nleq ≰ ngeq ≱ ll ≪ gg ≫ lesssim ≲ gtrsim ≳ approx ≈ sim ∼ nsim ≁ simeq ≃ cong ≅ ncong ≇ equiv ≡
    doteq ≐ triangleq ≜ coloneqq ≔ asymp ≍ propto ∝ prec ≺ succ ≻ preceq ⪯ succeq ⪰ in ∈ notin ∉
    ni ∋ subset ⊂ supset ⊃ subseteq ⊆ supseteq ⊇ subsetneq ⊊ supsetneq ⊋ nsubseteq ⊈ nsupseteq ⊉
    perp ⟂ parallel ∥ nparallel ∦ mid ∣ nmid ∤ vdash ⊢ dashv ⊣ models ⊨ therefore ∴ because ∵
    to → rightarrow → gets ← leftarrow ← leftrightarrow ↔ Rightarrow ⇒ Leftarrow ⇐ Leftrightarrow ⇔
    longrightarrow ⟶ longleftarrow ⟵ longleftrightarrow ⟷ Longrightarrow ⟹ Longleftarrow ⟸
    Longleftrightarrow ⟺ implies ⟹ impliedby ⟸ iff ⟺ mapsto ↦ longmapsto ⟼ uparrow ↑ downarrow ↓
    updownarrow ↕ Uparrow ⇑ Downarrow ⇓ nearrow ↗ searrow ↘ swarrow ↙ nwarrow ↖ hookrightarrow ↪
    rightleftharpoons ⇌ leftrightharpoons ⇋ rightleftarrows ⇄ nrightarrow ↛ nRightarrow ⇏ frown ⌢
""") | {character: character for character in "=<>:"}
OPENING_SYMBOLS = _parse_pairs("{ { lbrace { lbrack [ langle ⟨ lfloor ⌊ lceil ⌈ lvert | lVert ‖")
CLOSING_SYMBOLS = _parse_pairs("} } rbrace } rbrack ] rangle ⟩ rfloor ⌋ rceil ⌉ rvert | rVert ‖")
LARGE_OPERATORS = _parse_pairs("""
    sum ∑ prod ∏ coprod ∐ int ∫ iint ∬ iiint ∭ oint ∮ oiint ∯ bigcup ⋃ bigcap ⋂ bigvee ⋁ bigwedge ⋀
    bigoplus ⨁ bigotimes ⨂
""")
SYMBOLS_BY_CLASS = {
    "normal": ORDINARY_SYMBOLS | {character: character for character in "|/."},
    "vary": BINARY_SYMBOLS,  # binary after an operand, and otherwise unary
    "relation": RELATION_SYMBOLS,
    "opening": OPENING_SYMBOLS | {"(": "(", "[": "["},
    "closing": CLOSING_SYMBOLS | {character: character for character in ")]!?"},
    "punctuation": {",": ",", ";": ";", r"\colon": ":"},
}
DELIMITERS = (
    OPENING_SYMBOLS
    | CLOSING_SYMBOLS
    | {character: character for character in "()[]|/"}
    | {".": "", "<": "⟨", ">": "⟩", r"\|": "‖", r"\vert": "|", r"\Vert": "‖", r"\mid": "|"}
)
DELIMITER_SIZES_EM = {
    f"\\{name}{suffix}": size_em
    for name, size_em in (("big", 1.2), ("Big", 1.8), ("bigg", 2.4), ("Bigg", 3.0))
    for suffix in ("", "l", "r", "m")
}
FUNCTION_NAMES = frozenset(
    [
        "sin",
        "cos",
        "tan",
        "cot",
        "sec",
        "csc",
        "arcsin",
        "arccos",
        "arctan",
        "arccot",
        "sinh",
        "cosh",
        "tanh",
        "coth",
        "log",
        "ln",
        "lg",
        "exp",
        "arg",
        "deg",
        "dim",
        "hom",
        "ker",
        "sgn",
    ]
)
LIMIT_FUNCTION_NAMES = frozenset(
    ["lim", "limsup", "liminf", "max", "min", "sup", "inf", "det", "gcd", "lcm", "Pr"]
)
SPACES_EM = {
    r"\,": 0.167, r"\thinspace": 0.167, r"\:": 0.222, r"\>": 0.222, r"\;": 0.278, r"\!": -0.167,
    "\\ ": 0.333, "~": 0.333, r"\enspace": 0.5, r"\quad": 1.0, r"\qquad": 2.0,
}  # fmt: skip
ACCENTS = _parse_pairs("""
    hat \u0302 widehat \u0302 tilde \u0303 widetilde \u0303 bar \u0304 dot \u0307 ddot \u0308
    acute \u0301 grave \u0300 breve \u0306 check \u030c mathring \u030a vec \u20d7
    overrightarrow \u20d7 overleftarrow \u20d6 overleftrightarrow \u20e1
""")
# Typst functions of one argument, from its math module or from prelude.typ
WRAPPERS = _parse_pairs("""
    mathrm math.upright mathit math.italic mathbf upright-bold boldsymbol math.bold bm math.bold
    mathbb upright-blackboard mathcal math.cal mathscr math.scr mathfrak upright-fraktur
    mathsf upright-sans mathtt upright-mono overline math.overline underline math.underline
    cancel math.cancel boxed boxed phantom hide overparen math.overparen
""")
STYLE_SWITCHES = _parse_pairs("""
    displaystyle math.display textstyle math.inline scriptstyle math.script rm math.upright
    bf upright-bold it math.italic
""")
TEXT_STYLES = {
    r"\text": "", r"\textrm": "", r"\textnormal": "", r"\mbox": "", r"\textbf": "b", r"\textit": "i"
}  # fmt: skip
MATRIX_DELIMITERS = {
    "matrix": ("", ""), "array": ("", ""), "pmatrix": ("(", ")"), "bmatrix": ("[", "]"),
    "Bmatrix": ("{", "}"), "vmatrix": ("|", "|"), "Vmatrix": ("‖", "‖"), "cases": ("{", ""),
    "aligned": ("", ""), "align": ("", ""), "align*": ("", ""), "gathered": ("", ""),
}  # fmt: skip
