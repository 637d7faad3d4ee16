// The patient's cards, a page a task. The pictures hold no words: bars are beeps, and a zigzag is noise.
#let data = json(bytes(sys.inputs.data))
#let (ink, grey, green, red, amber) = (black, luma(150), rgb("#14703a"), rgb("#b3261e"), rgb("#ffc400"))
#set document(title: data.label)
#set text(font: "DejaVu Sans", size: 13pt)
#set page(paper: "a4", margin: (x: 15mm, top: 15mm, bottom: 22mm), footer: text(size: 8pt, dir: ltr)[
  #data.footer #h(1fr) #sys.inputs.note
])

#let at(x, y, body) = place(top + left, dx: x * 1mm, dy: y * 1mm, body)
#let canvas(w, h, ..parts) = box(width: w * 1mm, height: h * 1mm, parts.pos().join())
#let stroke-of(paint, mm) = (paint: paint, thickness: mm * 1mm, cap: "round", join: "round")
#let path(paint, mm, points) = at(0, 0, curve(
  stroke: stroke-of(paint, mm),
  ..points.enumerate().map(((i, (x, y))) => (if i == 0 { curve.move } else { curve.line })((x * 1mm, y * 1mm))),
))
#let slab(x, y, w, h, paint) = at(x, y, rect(width: w * 1mm, height: h * 1mm, radius: 1.2mm, fill: paint))
#let disc(x, y, r, ..style) = at(x - r, y - r, circle(radius: r * 1mm, ..style))

#let zigzag(w, h, loudness) = path(grey, 0.45, range(int(w / 0.7)).map(i => {
  let x = 1.5 + i * 0.7 * (w - 3) / w
  let swing = 0.45 + 0.55 * calc.rem(i * i * 7 + i * 3, 11) / 10
  (x, h / 2 + (h / 2 - 2) * loudness(x / w) * swing * (if calc.even(i) { 1 } else { -1 }))
}))
#let frame(w, h) = at(0, 0, rect(width: w * 1mm, height: h * 1mm, radius: 2mm, stroke: 0.4mm + ink))
#let sound(w, beeps: false, noise: none) = canvas(
  w, 26, frame(w, 26),
  if noise != none { zigzag(w, 26, noise) },
  ..if beeps { (-1, 0, 1).map(i => slab(w / 2 + i * calc.min(w / 4, 12) - 2, 8, 4, 10, ink)) } else { () },
)
#let steady = _ => 1
#let head(hurt: false) = canvas(
  24, 26,
  at(0, 0, curve(
    stroke: stroke-of(ink, 1.2), curve.move((2.5mm, 13mm)), curve.cubic((1mm, -1mm), (23mm, -1mm), (21.5mm, 13mm)),
  )),
  disc(12, 14, 8.5, stroke: 0.5mm + ink), slab(0.5, 10, 4, 9, ink), slab(19.5, 10, 4, 9, ink),
  disc(9, 12, 0.8, fill: ink), disc(15, 12, 0.8, fill: ink),
  if hurt {
    path(ink, 0.5, ((8.5, 19), (10.5, 17.2), (13.5, 17.2), (15.5, 19)))
    path(ink, 0.5, ((7.5, 10.2), (10.5, 9)))
    path(ink, 0.5, ((16.5, 10.2), (13.5, 9)))
  } else { path(ink, 0.5, ((9.5, 18), (14.5, 18))) },
)
#let arrow = canvas(9, 26, path(ink, 0.8, ((1, 13), (8, 13))), path(ink, 0.8, ((5, 10), (8, 13), (5, 16))))
#let lamp = canvas(18, 26, disc(9, 13, 4.5, fill: amber, stroke: 0.4mm + ink), ..range(8).map(i => {
  let (c, s) = (calc.cos(i * 45deg), calc.sin(i * 45deg))
  path(ink, 0.5, ((9 + 6.2 * c, 13 + 6.2 * s), (9 + 8.5 * c, 13 + 8.5 * s)))
}))
#let button(yes, pressed: not data.spoken, faded: false) = canvas(
  20, 26,
  disc(10, 13, 9.5, fill: if faded { luma(215) } else if yes { green } else { red }),
  if yes { path(white, 1.6, ((5, 12), (8.5, 15.5), (15, 8))) } else {
    path(white, 1.6, ((6, 8), (14, 16)))
    path(white, 1.6, ((14, 8), (6, 16)))
  },
  if pressed {
    at(7.5, 18.5, rect(width: 5mm, height: 10mm, radius: (top: 2.5mm), fill: white, stroke: 0.4mm + ink))
    at(8.7, 19.7, rect(width: 2.6mm, height: 3mm, radius: 1mm, stroke: 0.25mm + ink))
  },
)
#let row(..parts) = grid(columns: parts.pos().len(), column-gutter: 2mm, align: horizon, ..parts)
#let trial(yes, ..sounds) = row(head(), ..sounds, arrow, ..if data.lights { (lamp, arrow) } else { () }, button(yes))
#let three(yes) = trial(yes, sound(27, beeps: true), sound(27, noise: steady), sound(27, beeps: yes, noise: steady))
#let hump = x => 0.15 + 0.85 * calc.sin(x * 180deg) * calc.sin(x * 180deg)
#let silence = canvas(
  26, 26,
  at(0, 0, polygon(fill: ink, ..((2, 10), (7, 10), (14, 4), (14, 22), (7, 16), (2, 16)).map(((x, y)) => (x * 1mm, y * 1mm)))),
  path(red, 1.4, ((17, 9), (25, 17))), path(red, 1.4, ((25, 9), (17, 17))),
)
#let raised-hand = canvas(
  20, 26, slab(4, 12, 13, 12, ink), path(ink, 2.8, ((5, 20), (1.5, 14))),
  ..((4, 5), (7.4, 2.5), (10.8, 3), (14.2, 6)).map(((x, y)) => slab(x, y, 2.8, 12, ink)),
)

#let pictures = (
  tones: (trial(true, sound(85, beeps: true)), trial(false, sound(85))),
  tone_in_noise: (
    trial(true, sound(85, beeps: true, noise: steady)), trial(true, sound(85, beeps: true)),
    trial(false, sound(85, noise: steady)),
  ),
  three_sounds: (three(true), three(false)),
  tracking: (
    row(head(), canvas(
      144, 26, frame(144, 26), zigzag(144, 26, hump),
      ..range(17).filter(i => i < 6 or i > 10).map(i => slab(6 + i * 8, 8, 4, 10, ink)),
    )),
    row(canvas(24, 1), canvas(
      144, 28, slab(4, 11, 46, 4, green), slab(94, 11, 46, 4, green),
      at(17, 0, button(true)), at(62, 0, button(true, pressed: false, faded: true)), at(107, 0, button(true)),
    )),
  ),
  stop: (
    row(
      head(hurt: true), sound(50, noise: x => 0.2 + 1.1 * x), arrow,
      ..if data.spoken { (raised-hand,) } else { (button(true), button(false)) }, arrow, silence,
    ),
  ),
)

#for (number, sheet) in data.sheets.enumerate() {
  if number > 0 { pagebreak() }
  align(center, text(dir: ltr, stack(spacing: 7mm, ..pictures.at(sheet.picture))))
  if not data.spoken {
    v(3mm)
    align(center, text(dir: ltr, size: 18pt, weight: "bold", row(
      scale(60%, reflow: true, button(true, pressed: false)), data.labels.at(0), h(12mm),
      scale(60%, reflow: true, button(false, pressed: false)), data.labels.at(1),
    )))
  }
  set text(dir: if data.right_to_left { rtl } else { ltr })
  for card in sheet.cards {
    line(length: 100%, stroke: 0.3mm + grey)
    block(breakable: false, {
      par(text(size: 22pt, weight: "bold", card.lines.join(linebreak())), leading: 0.4em, spacing: 0.9em)
      par(card.words)
    })
  }
}
