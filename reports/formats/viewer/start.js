// Adds what is interactive to a page that already reads without a script.
// The files of this folder become one script, so their top-level names must differ.

// After the last of the named sections that the page has, or else first.
function insertSections(main, ids, sections) {
  const anchor = [...main.children].findLast((child) => ids.includes(child.id));
  const present = sections.filter(Boolean);
  if (anchor) anchor.after(...present);
  else main.prepend(...present);
}

function showRun(main, { devices = [], hosts = [], cases = [], benchmarks = [], series = [] }) {
  const index = indexCases({ devices, hosts, cases });
  const explorer = cases.length > 0 ? resultsExplorer(index) : null;
  if (explorer) main.prepend(gridSection(index, explorer.select));
  insertSections(
    main,
    ["grid", "failures", "defects"],
    [
      marginsSection(index),
      bandwidthSection(benchmarks),
      pairsSection(benchmarks),
      burnSection(series),
      explorer?.element,
    ],
  );
}

function start() {
  const main = document.querySelector("main");
  for (const table of main.querySelectorAll("section > table")) {
    const frame = scroller(table.parentNode.querySelector("h2")?.textContent ?? "Table");
    table.replaceWith(frame);
    frame.append(table);
  }
  const data = JSON.parse(document.getElementById("data").textContent);
  if (data.kind === "run") showRun(main, data);
  if (data.kind === "fleet") {
    insertSections(main, ["outliers"], [fleetSection(data.distributions ?? [])]);
  }
}

document.addEventListener("DOMContentLoaded", start);
