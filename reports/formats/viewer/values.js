// Groups, orders and formats values.

// JSON has no infinity, so the report writes this.
const INFINITE = 1e30;
const COUNTS = new Intl.NumberFormat("en");
const NATURAL = new Intl.Collator("en", { numeric: true });

// keysOf gives all the groups that an item belongs to.
function grouped(items, keysOf) {
  const groups = new Map();
  for (const item of items) {
    for (const key of keysOf(item)) {
      if (!groups.has(key)) groups.set(key, []);
      groups.get(key).push(item);
    }
  }
  return groups;
}

// Math.min(...values) would overflow the stack on a long array.
function extent(values) {
  return [
    values.reduce((a, b) => Math.min(a, b), Infinity),
    values.reduce((a, b) => Math.max(a, b), -Infinity),
  ];
}

function middle(values) {
  return [...values].sort((a, b) => a - b)[values.length >> 1];
}

function formatCount(count) {
  return COUNTS.format(count);
}

function formatNumber(value, digits = 3) {
  if (!Number.isFinite(value)) return "–";
  if (value >= INFINITE) return "∞";
  const size = Math.abs(value);
  if (size !== 0 && (size < 1e-3 || size >= 1e7)) return value.toExponential(1);
  if (size >= 10 ** digits) return formatCount(Math.round(value));
  return String(Number(value.toPrecision(digits)));
}

function formatBytes(bytes) {
  const units = ["B", "KiB", "MiB", "GiB", "TiB"];
  const power = Math.max(0, Math.min(Math.floor(Math.log2(bytes) / 10), units.length - 1));
  return `${formatNumber(bytes / 1024 ** power)} ${units[power]}`;
}

function formatPlace(host, devices) {
  return [host, devices.join(" ")].filter(Boolean).join("/");
}

function shortened(text, limit) {
  return text.length > limit ? `${text.slice(0, limit - 1)}…` : text;
}
