/** A row for each piece that was written. Weights are in thousandths; the largest is darkest. */
function attentionMap({ over, columns, weights }, pieces, strip) {
  const frames = over === "frames";
  const most = Math.max(1, ...weights.flat());
  const labelled = (i) => !frames || i === 0 || (i + 1) % Math.ceil(columns.length / 6) === 0;
  const kind = `column ${frames ? "frame" : "word"}`;
  const heads = columns.map((name, i) => html("span", { class: kind }, labelled(i) ? name : ""));
  const rows = weights.map((row, r) => [
    html("span", { class: "row" }, pieces[r]),
    row.map((weight, c) =>
      html("i", {
        style: `--share: ${Math.round((100 * weight) / most)}%`,
        title: `${pieces[r]} → ${frames ? "frame " : ""}${columns[c]}: ${weight / 10}%`,
      }),
    ),
  ]);
  const width = frames ? "minmax(2px, 1fr)" : "minmax(14px, 22px)";
  const style = `grid-template-columns: max-content repeat(${columns.length}, ${width})`;
  const film = frames && strip ? html("img", { src: strip, alt: "" }) : null;
  const grid = html("div", { style }, film, html("span"), heads, rows);
  return html("figure", { class: "map", "aria-label": `Attention over the ${over}` }, grid);
}
