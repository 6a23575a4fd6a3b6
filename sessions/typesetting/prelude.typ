// The functions that the generated code calls. A point is a pixel. Each link is an anchor, whose
// rectangle is read back from the PDF.
#set text(fallback: false, hyphenate: false, overhang: false, cjk-latin-spacing: none)
#set text(costs: (widow: 0%, orphan: 0%, runt: 0%))
#set par(leading: 0pt, spacing: 0pt, linebreaks: "simple")
#set block(spacing: 0pt)
#set underline(evade: false, offset: 0.14em, stroke: 0.06em)
#set strike(stroke: 0.06em)
#show math.equation: set text(font: "DejaVu Math TeX Gyre", weight: 400, style: "normal", stretch: 100%)

// Capital letters are about 0.7 em high, so this baseline centers them in the line.
#let text-page(width, height, margin, size, line-height, color, body) = page(
  width: width + 2 * margin,
  height: if height == auto { auto } else { height + 2 * margin },
  margin: margin,
  {
    set text(size: size, fill: color)
    set text(top-edge: line-height / 2 + 0.35 * size, bottom-edge: 0.35 * size - line-height / 2)
    body
  },
)

#let paragraph(direction, alignment, indent, body) = {
  set text(dir: direction)
  set align(alignment)
  par(hanging-indent: indent, body)
}

#let list-marker(width, body) = box(width: width, align(end, body + h(0.5em)))

#let raised(body) = text(size: 0.7em, baseline: -0.5em, body)
#let lowered(body) = text(size: 0.7em, baseline: 0.25em, body)
#let synthetic-bold(body) = context text(stroke: 0.035em + text.fill, body)
#let synthetic-italic(body) = box(skew(ax: -11deg, reflow: false, body))

// An empty box that has the line's height, or more if `height` needs it, centered on the text.
#let placeholder(width, height) = context {
  let outer-height = calc.max(height, (text.top-edge - text.bottom-edge).to-absolute())
  box(width: width, height: outer-height, baseline: outer-height / 2 - 0.35em)
}

// Typst subtracts the leading from the height of an inline formula, so a negative one pads it.
// Without an explicit size, a box would shrink to the page, and hide that the formula overflows.
#let formula(body) = context {
  let equation = box({
    set text(dir: ltr)
    set par(leading: -0.2em, hanging-indent: 0pt)
    box(math.equation(body))
  })
  let size = measure(equation)
  box(width: size.width + 0.001pt, height: size.height, equation)
}
#let glyph(character) = [#symbol(character)]
#let empty-base = math.class("normal", box(height: 0.7em))
#let upright-bold(body) = math.upright(math.bold(body))
#let upright-blackboard(body) = math.upright(math.bb(body))
#let upright-fraktur(body) = math.upright(math.frak(body))
#let upright-sans(body) = math.upright(math.sans(body))
#let upright-mono(body) = math.upright(math.mono(body))
#let formula-text(..font, body) = box(text(..font, top-edge: 0.76em, bottom-edge: -0.24em, body))
#let bounded-formula(body) = text(top-edge: "bounds", bottom-edge: "bounds", box(math.equation(body)))
#let boxed(body) = context box(stroke: 0.05em + text.fill, inset: 0.2em, bounded-formula(body))
#let sized-delimiter(character, size) = if character != "" {
  math.stretch(glyph(character), size: size)
}
#let delimited(opening, body, closing) = math.lr({
  if opening == "" { empty-base } else { math.class("opening", glyph(opening)) }
  body
  if closing == "" { empty-base } else { math.class("closing", glyph(closing)) }
})
#let labeled-arrow(arrow, above, below) = math.attach(
  math.limits(math.stretch(glyph(arrow), size: 100% + 1em)), t: above, b: below,
)

// An array with a rule on its outside, which a Typst matrix would draw through its cells.
#let framed-array(alignments, column-rules, row-rules, cells) = context {
  let rule = 0.05em + text.fill
  let body = grid(
    columns: alignments.len(),
    align: alignments.map(side => side + horizon),
    inset: (x: 0.45em),
    ..column-rules.map(index => grid.vline(x: index, stroke: rule)),
    ..row-rules.map(index => grid.hline(y: index, stroke: rule)),
    ..cells.map(formula),
  )
  box(baseline: (at: horizon, shift: -0.3em), body)
}

// A matrix cell is left-aligned by an alignment point before it, and right-aligned by one after.
#let matrix(is-aligned, alignments, column-rules, row-rules, cells) = context {
  let (column-count, row-count) = (alignments.len(), calc.quo(cells.len(), alignments.len()))
  if 0 in column-rules + row-rules or column-count in column-rules or row-count in row-rules {
    return framed-array(alignments, column-rules, row-rules, cells)
  }
  let point = $&$.body
  let rows = cells.chunks(column-count).map(row => row.zip(alignments).map(((cell, side)) => {
    if side == left { point }
    if is-aligned { math.display(cell) } else { math.inline(cell) }
    if side == right { point }
  }))
  math.mat(
    delim: none,
    row-gap: 0.35em,
    column-gap: if is-aligned { 0em } else { 0.9em },
    augment: (vline: column-rules, hline: row-rules, stroke: 0.05em + text.fill),
    ..rows,
  )
}

// Columns are sized as in HTML. `narrow-cells` are the cells with a break after every word.
#let data-table(direction, alignment, width, column-count, cells, narrow-cells) = context {
  let inset = (x: 0.5em.to-absolute(), y: 0.1em)
  let measure-columns(cells) = range(column-count).map(column => calc.max(
    ..cells.chunks(column-count).map(row => measure(row.at(column)).width + 2 * inset.x + 0.1pt),
  ))
  let (minima, maxima) = (measure-columns(narrow-cells), measure-columns(cells))
  let slack = calc.max(0.001pt, maxima.sum() - minima.sum())
  let fraction = calc.clamp((width - 2pt - minima.sum()) / slack, 0, 1)
  set text(dir: direction)
  align(alignment, pad(x: 1pt, table(
    columns: minima.zip(maxima).map(((low, high)) => low + fraction * (high - low)),
    inset: 0pt,
    stroke: 1pt + text.fill.transparentize(50%),
    ..cells.map(cell => table.cell(breakable: false, {
      place(link("cell", box(width: 100%, height: 100%)))
      pad(..inset, block(width: 100%, cell))
    })),
  )))
}
