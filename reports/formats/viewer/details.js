// What the tables of a run leave out, folded below them.

const MOST_MEASUREMENTS = 2000;

function measurementRow({ host, devices, value, unit, spread, figures, transport, threads }) {
  const also = Object.entries(figures ?? {})
    .filter(([name]) => name !== "bytes")
    .map(([name, number]) => `${name} ${formatNumber(number, 4)}`);
  return [
    shortened(formatPlace(host, devices), 96),
    `${formatNumber(value, 4)} ${unit}${threads ? ` on ${threads} thread${threads === 1 ? "" : "s"}` : ""}`,
    Number.isFinite(spread) ? `${(100 * spread).toFixed(1)}%` : "",
    [...also, transport && `via ${transport}`].filter(Boolean).join(", "),
  ];
}

function measurementTable(id, measurements) {
  const shown = [...measurements].sort((a, b) => a.value - b.value).slice(0, MOST_MEASUREMENTS);
  return html(
    "div",
    {},
    table(id, ["on", "median", "spread", "also"], shown.map(measurementRow)),
    shown.length < measurements.length &&
      note(`The slowest ${formatCount(shown.length)} of ${formatCount(measurements.length)}.`),
  );
}

// Each name in the table of benchmarks opens the figure of every device, the slowest first.
function addMeasurements(benchmarks) {
  const byId = grouped(benchmarks, (one) => [one.id]);
  // The last column, after the id, has further figures of one device. The opened rows have all.
  for (const row of document.querySelectorAll("#benchmarks tr")) row.lastElementChild.remove();
  for (const row of document.querySelectorAll("#benchmarks tbody tr")) {
    const id = row.lastElementChild.textContent;
    row.lastElementChild.classList.add("id");
    if (!byId.has(id)) continue;
    let opened = null;
    const toggle = () => {
      if (opened) {
        opened.remove();
        opened = null;
      } else {
        const cell = html("td", { colspan: row.cells.length }, measurementTable(id, byId.get(id)));
        opened = html("tr", { class: "measurements" }, cell);
        row.after(opened);
      }
      button.setAttribute("aria-expanded", opened !== null);
    };
    const attributes = { class: "opener", "aria-expanded": false, click: toggle };
    const button = html("button", attributes, row.cells[0].textContent);
    row.cells[0].replaceChildren(button);
  }
}

function addUnmetDefects(defects) {
  if (!defects.length) return;
  const title = "Defects that no case met";
  const rows = defects.map(({ id, affects, link }) => [id, `${affects} ${link}`.trim()]);
  const fold = folded(title, () => table(title, ["defect", "what goes wrong"], rows));
  document.getElementById("defects")?.append(fold);
}
