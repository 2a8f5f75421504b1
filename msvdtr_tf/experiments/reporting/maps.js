const FRAMES_ABOVE_A_MAP = 6;

/** One square of a film, which is an image of frames side by side. */
function frameOf(film, column) {
  const style = `margin-left: ${-100 * column}%`;
  return html("span", { class: "frame" }, html("img", { src: film, alt: "", style }));
}

/** Each head spans a few columns, and has the number and the picture of the middle one. */
function frameHeads(columns, film) {
  const span = Math.ceil(columns.length / FRAMES_ABOVE_A_MAP);
  const heads = [];
  for (let first = 0; first < columns.length; first += span) {
    const width = Math.min(span, columns.length - first);
    const middle = first + Math.floor((width - 1) / 2);
    const attributes = { class: "column frames", style: `grid-column: span ${width}` };
    heads.push(html("span", attributes, film && frameOf(film, middle), columns[middle]));
  }
  return heads;
}

/** A row for each piece that was written, and a column for each frame or source piece. */
function attentionMap({ over, columns, weights, film: filmName }, pieces) {
  const overFrames = over === "frames";
  const film = content.films[filmName];
  const most = Math.max(1, ...weights.map((row) => Math.max(...row)));
  const percent = (thousandths) => `${(thousandths / 10).toFixed(1)}%`;
  const cells = weights.map((row) =>
    row.map((weight) => html("i", { style: `--share: ${Math.round((100 * weight) / most)}%` })),
  );
  const heads = overFrames
    ? frameHeads(columns, film)
    : columns.map((piece) => html("span", { class: "column word" }, piece));
  const rows = cells.map((row, r) => [html("span", { class: "row" }, pieces[r]), row]);
  const width = overFrames ? "minmax(3px, 1fr)" : "minmax(var(--cell), 24px)";
  const style = `grid-template-columns: fit-content(35%) repeat(${columns.length}, ${width})`;
  const grid = html("div", { class: "weights", style }, html("span"), heads, rows);

  const picture = html("div");
  const reading = html("p", { class: "reading", "aria-live": "polite" });
  const key = html("p", { class: "key" }, "0%", html("span"), percent(most));

  // Coordinates, not the event's target, since a tap may land in the gap between two cells.
  function locate({ clientX, clientY }) {
    const row = cells.findLastIndex(([cell]) => cell.getBoundingClientRect().top <= clientY);
    const column = cells[0].findLastIndex((cell) => cell.getBoundingClientRect().left <= clientX);
    return row < 0 || column < 0 ? null : [row, column];
  }
  function show(row, column) {
    grid.querySelector(".cursor")?.classList.remove("cursor");
    cells[row][column].classList.add("cursor");
    const noun = overFrames ? (columns[column].includes("-") ? "frames " : "frame ") : "";
    const weight = html("b", {}, percent(weights[row][column]));
    reading.replaceChildren(`${pieces[row]} → ${noun}${columns[column]}: `, weight);
    if (film) picture.replaceChildren(frameOf(film, column));
  }
  const start = [0, weights[0].indexOf(Math.max(...weights[0]))];
  const label = `Attention over the ${over}`;
  addCursor(grid, { label, rows: cells.length, columns: columns.length, start, locate, show });
  const caption = html("figcaption", {}, film && picture, html("div", {}, reading, key));
  return html("figure", { class: "map" }, grid, caption);
}
