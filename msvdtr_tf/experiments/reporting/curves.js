/** Round values that span `low` to `high` in about four steps. */
function ticks(low, high, smallestStep = 0) {
  const rough = Math.max((high - low) / 4 || 1, smallestStep);
  const power = 10 ** Math.floor(Math.log10(rough));
  const step = [1, 2, 5, 10].map((factor) => factor * power).find((size) => size >= rough);
  const first = Math.floor(low / step);
  const count = Math.max(Math.ceil(high / step) - first, 1) + 1;
  return Array.from({ length: count }, (_, i) => Number(((first + i) * step).toPrecision(6)));
}

/** A line for each run whose history has `key`, with a legend of their values at one epoch. */
function learningCurve(title, key) {
  const lines = systems
    .map(({ history }, index) => ({ index, records: history.filter((record) => key in record) }))
    .filter((line) => line.records.length);
  if (!lines.length) return null;
  const records = lines.flatMap((line) => line.records);
  const epochs = [...new Set(records.map((record) => record.epoch))].sort((a, b) => a - b);
  const all = records.map((record) => record[key]);
  const across = ticks(0, epochs.at(-1), 1);
  const up = ticks(Math.min(0, ...all), Math.max(0.01, ...all));
  const x = (epoch) => 30 + (220 * epoch) / across.at(-1);
  const y = (value) => 102 - (95 * (value - up[0])) / (up.at(-1) - up[0]);

  const grid = up.map((value) => [
    svg("line", { x1: x(0), x2: x(across.at(-1)), y1: y(value), y2: y(value) }),
    svg("text", { x: 25, y: y(value) + 3, "text-anchor": "end" }, value),
  ]);
  const axis = across.map((epoch) =>
    svg("text", { x: x(epoch), y: 116, "text-anchor": "middle" }, epoch || "epoch"),
  );
  const curves = lines.map((line) => {
    const points = line.records.map((record) => [x(record.epoch), y(record[key])]);
    const dots = points.map(([cx, cy]) => svg("circle", { cx, cy, r: points.length > 1 ? 1.5 : 3 }));
    const joined = svg("polyline", { points: points.join(" ") });
    return svg("g", { style: colourOf(line.index) }, joined, dots);
  });
  const cursor = svg("line", { class: "cursor", y1: y(up[0]), y2: y(up.at(-1)) });
  const chart = svg("svg", { viewBox: "0 0 260 120" }, grid, axis, cursor, curves);
  const legend = html("ul", { class: "legend", "aria-live": "polite", "aria-atomic": true });

  function locate({ clientX, clientY }) {
    const point = new DOMPoint(clientX, clientY).matrixTransform(chart.getScreenCTM().inverse());
    const distances = epochs.map((epoch) => Math.abs(x(epoch) - point.x));
    return [0, distances.indexOf(Math.min(...distances))];
  }
  function show(_, column) {
    const epoch = epochs[column];
    fill(cursor, { x1: x(epoch), x2: x(epoch) }, []);
    const values = lines.map((line) => {
      const value = line.records.findLast((record) => record.epoch === epoch)?.[key];
      return html("li", {}, nameOf(line.index), ` ${value?.toFixed(2) ?? "–"}`);
    });
    legend.replaceChildren(html("li", {}, `At epoch ${epoch}`), ...values);
  }
  const lastOfAll = Math.min(...lines.map((line) => line.records.at(-1).epoch));
  const start = [0, epochs.indexOf(lastOfAll)];
  const label = `${title} by epoch`;
  addCursor(chart, { label, rows: 1, columns: epochs.length, start, locate, show });
  return html("figure", { class: "panel" }, html("figcaption", {}, title), chart, legend);
}
