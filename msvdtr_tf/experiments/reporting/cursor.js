const ARROWS = { ArrowLeft: [0, -1], ArrowRight: [0, 1], ArrowUp: [-1, 0], ArrowDown: [1, 0] };

/**
 * Let a mouse, a finger or the keys move a cursor over the `rows` x `columns` values of a chart.
 *
 * `locate(event)` returns the [row, column] under a pointer, or null. `show(row, column)` displays
 * a value and puts the chart's `.cursor` element on it. It is called at once for `start`. The whole
 * chart is one stop for the Tab key.
 */
function addCursor(chart, { label, rows, columns, start, locate, show }) {
  let [row, column] = start;
  const within = (value, count) => Math.min(Math.max(value, 0), count - 1);
  function moveTo(place) {
    if (!place) return;
    const next = [within(place[0], rows), within(place[1], columns)];
    if (next[0] === row && next[1] === column) return;
    [row, column] = next;
    show(row, column);
  }

  // This role makes a screen reader pass the arrow keys on.
  const name = `${label}. The arrow keys move through its values.`;
  fill(chart, { tabindex: 0, role: "application", "aria-label": name }, []);
  chart.addEventListener("click", (event) => moveTo(locate(event)));
  chart.addEventListener("pointermove", (event) => moveTo(locate(event)));
  chart.addEventListener("keydown", (event) => {
    if (event.altKey || event.ctrlKey || event.metaKey) return; // Alt+Left is the browser's Back
    const step = { ...ARROWS, Home: [0, -columns], End: [0, columns] }[event.key];
    if (!step || (step[0] && rows === 1)) return;
    event.preventDefault();
    moveTo([row + step[0], column + step[1]]);
    chart.querySelector(".cursor").scrollIntoView({ block: "nearest", inline: "nearest" });
  });
  show(row, column);
}
