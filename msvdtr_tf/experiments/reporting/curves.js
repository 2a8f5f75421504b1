/** Round values that span `low` to `high` in about four steps. */
function ticks(low, high, smallestStep = 0) {
  const rough = Math.max((high - low) / 4 || 1, smallestStep);
  const power = 10 ** Math.floor(Math.log10(rough));
  const step = [1, 2, 5, 10].map((factor) => factor * power).find((size) => size >= rough);
  const first = Math.floor(low / step);
  const count = Math.max(Math.ceil(high / step) - first, 1) + 1;
  return Array.from({ length: count }, (_, i) => Number(((first + i) * step).toPrecision(6)));
}

/** One line for each run whose history has `key`; null if none has. */
function learningCurve(title, key, systems) {
  const lines = systems.map((system) => system.history.filter((record) => key in record));
  const records = lines.flat();
  if (!records.length) return null;
  const largest = (name) => records.reduce((most, record) => Math.max(most, record[name]), 0);
  const epochs = ticks(0, largest("epoch"), 1);
  const values = ticks(0, Math.max(largest(key), 0.01));
  const x = (epoch) => 30 + (220 * epoch) / epochs.at(-1);
  const y = (value) => 102 - (95 * value) / values.at(-1);

  const grid = values.map((value) => [
    svg("line", { x1: x(0), x2: x(epochs.at(-1)), y1: y(value), y2: y(value) }),
    svg("text", { x: 25, y: y(value) + 3, "text-anchor": "end" }, value),
  ]);
  const axis = epochs.map((epoch) =>
    svg("text", { x: x(epoch), y: 116, "text-anchor": "middle" }, epoch || "epoch"),
  );
  const curves = lines.map((line, index) => {
    const points = line.map((record) => `${x(record.epoch)},${y(record[key])}`).join(" ");
    const dots = line.map((record) => {
      const hint = `${systems[index].name}, epoch ${record.epoch}: ${record[key].toFixed(2)}`;
      const place = { cx: x(record.epoch), cy: y(record[key]), r: line.length > 1 ? 1.5 : 3 };
      return svg("circle", place, svg("title", {}, hint));
    });
    return svg("g", { style: colourOf(index) }, svg("polyline", { points }), dots);
  });
  const chart = { viewBox: "0 0 260 120", role: "img", "aria-label": `${title} by epoch` };
  const caption = html("figcaption", {}, title);
  return html("figure", { class: "panel" }, caption, svg("svg", chart, grid, axis, curves));
}
