// How near each family of cases comes to its error bound.

const MARGIN_ROWS = 12;
const MARGINS_UNFOLDED = 2 * MARGIN_ROWS;
const MARGIN_TICKS = [0, 0.25, 0.5, 0.75, 1];
const LONGEST_BAR = 1.15;

// Known and waived results exceed their bounds by agreement, and would hide all the others.
function worstMargins(cases) {
  const judged = cases.rows.filter(
    (row) => row.result.margin > 0 && row.status !== "known" && row.status !== "waived",
  );
  return [...grouped(judged, (row) => [row.result.id.split("/", 1)[0]])]
    .map(([family, rows]) => ({
      family,
      result: rows.reduce((a, b) => (b.result.margin > a.result.margin ? b : a)).result,
    }))
    .sort((a, b) => b.result.margin - a.result.margin);
}

function marginChart(families) {
  const [left, right, top, pitch] = [200, CHART_WIDTH - 46, 20, 18];
  const at = scale(0, LONGEST_BAR, left, right);
  const x = (margin) => at(Math.min(margin, LONGEST_BAR));
  const bottom = top + families.length * pitch;
  const bars = families.map(({ family, result }, index) => {
    const y = top + index * pitch;
    const width = Math.max(1, x(result.margin) - left);
    const style = result.margin > 1 ? "bar over" : "bar";
    return svg(
      "g",
      {},
      tooltip(`${result.id} on ${resultPlace(result)}: ${formatNumber(result.margin)}`),
      svgText(left - 6, y + 13, "end", shortened(family, 30), "strong"),
      svg("rect", { x: left, y: y + 3, width, height: pitch - 6, class: style }),
      svgText(CHART_WIDTH, y + 13, "end", formatNumber(result.margin), "strong"),
    );
  });
  const chart = drawing(
    "The worst margin of each family of cases",
    CHART_WIDTH,
    bottom,
    MARGIN_TICKS.flatMap((tick) => [
      svgLine(x(tick), top, x(tick), bottom, "rule"),
      svgText(x(tick), 12, "middle", String(tick)),
    ]),
    bars,
    svgLine(x(1), top - 3, x(1), bottom, "limit"),
  );
  return html("figure", {}, chart);
}

function marginGallery(families) {
  const charts = [];
  for (let first = 0; first < families.length; first += MARGIN_ROWS) {
    charts.push(marginChart(families.slice(first, first + MARGIN_ROWS)));
  }
  return gallery(charts);
}

function marginsSection(cases) {
  const families = worstMargins(cases);
  if (!families.length) return null;
  const others = families.slice(MARGINS_UNFOLDED);
  return section(
    "chart-margins",
    "Margins by family",
    note(
      "The worst error of each family as a share of its bound: above 1 fails. " +
        "Exact, known and waived results are left out.",
    ),
    marginGallery(families.slice(0, MARGINS_UNFOLDED)),
    others.length > 0 && folded(`${others.length} more`, () => marginGallery(others)),
  );
}
