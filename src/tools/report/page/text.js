// Elements, and the wording of sizes, times and origins.

const byId = (id) => document.getElementById(id);
const known = (value) => value !== null && value !== undefined;
const clamp = (value, low, high) => Math.max(low, Math.min(high, value));
const sum = (values) => values.reduce((total, value) => total + value, 0);
const joined = (parts, separator = " · ") => parts.filter(Boolean).join(separator);

// Strings become text nodes. Nothing on this page is ever parsed as markup.
function fill(element, ...children) {
  element.replaceChildren(...children.flat().filter(Boolean));
  return element;
}

// make("span.quiet.number", "text", child, [more])
function make(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElement(tag);
  if (classes.length) element.classList.add(...classes);
  return fill(element, ...children);
}

function button(selector, action, ...children) {
  const element = make(selector, ...children);
  element.addEventListener("click", action);
  return element;
}

const swatch = (colour) => make(`i.swatch.${colour}`);

// As the program's own messages have them.
function formatSize(bytes) {
  if (bytes < 1024) return `${Math.round(bytes)} B`;
  let value = bytes / 1024;
  let prefix = 0;
  for (; value >= 1023.5 && prefix < 5; prefix++) value /= 1024;
  return `${value.toFixed(prefix < 2 ? 0 : 2)} ${"KMGTPE"[prefix]}iB`;
}

function formatShare(part, whole) {
  const percent = whole > 0 ? (100 * part) / whole : 0;
  return percent > 0 && percent < 1 ? "<1%" : `${Math.round(percent)}%`;
}

const counted = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;

// Fine enough to tell apart two times that are `resolution` seconds from each other.
function formatTime(seconds, resolution = Math.max(0.01, seconds / 100)) {
  const decimals = clamp(Math.ceil(-Math.log10(resolution) - 1e-9), 0, 4);
  let rest = resolution >= 60 ? 60 * Math.round(seconds / 60) : Number(seconds.toFixed(decimals));
  const parts = [];
  for (const [unit, length] of [["d", 86400], ["h", 3600], ["min", 60]]) {
    if (rest >= length) parts.push(`${Math.floor(rest / length)} ${unit}`);
    rest %= length;
  }
  if (!parts.length || rest > 0) parts.push(`${rest.toFixed(decimals)} s`);
  return parts.join(" ");
}

function formatMoment(step, phase) {
  return joined([known(step) && `step ${step}`, phase !== "other" && phase], ", ");
}

// A line of source, or for native code a symbol.
function formatPlace(origin) {
  if (origin.file) return origin.line ? `${origin.file}:${origin.line}` : origin.file;
  return origin.symbol || origin.inside || origin.library || "";
}

function formatContext(origin) {
  if (origin.file) return origin.function && `in ${origin.function}`;
  return origin.symbol && origin.library;
}

function formatModule(origin) {
  if (origin.module && origin.module_class) return `${origin.module} (${origin.module_class})`;
  return origin.module || origin.module_class;
}

function describeOrigin(origin) {
  const place = formatPlace(origin);
  const context = joined([
    formatContext(origin),
    formatModule(origin),
    origin.file && origin.inside && `through ${origin.inside}`,
  ]);
  if (!place && !context) return null;
  const element = make(
    "div.origin",
    make("div", place && make("span.name", place), " ", make("span.quiet", context)),
    origin.source && make("div.source", origin.source.trim()),
  );
  element.title = joined([joined([place, context], " "), origin.source?.trim()], "\n");
  return element;
}

function quoteForShell(word) {
  return /^[\p{L}\p{N}_@%+=:,./-]+$/u.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`;
}
