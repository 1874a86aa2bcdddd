// Charts as SVG, drawn at the width that they get, in the page's own colours.
"use strict";

const MARGIN = { left: 50, right: 14, top: 10, bottom: 40 };
const compact = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 }).format;
const inBytes = (value) => {
  const step = Math.min(4, Math.max(0, Math.floor(Math.log10(value) / 3 + 1e-9)));
  return `${Number((value / 1000 ** step).toPrecision(3))} ${["B", "kB", "MB", "GB", "TB"][step]}`;
};

// An axis that holds `values`. With a `base` it is logarithmic, and what is below 1 sits just under it.
function axis(values, label, { base, format = compact, whole = false, ticks: wanted = 5 } = {}) {
  const bend = base ? (value) => Math.log(Math.max(value, 0.5)) / Math.log(base) : (value) => value;
  let [low, high] = values.map(bend).reduce(([a, b], value) => [Math.min(a, value), Math.max(b, value)], [Infinity, -Infinity]);
  if (base) [low, high] = [Math.min(low, Math.floor(high)), Math.max(high, Math.ceil(low))];
  const room = 0.05 * (high - low) || Math.abs(high) / 2 || 1;
  [low, high] = [low - room, high + room];
  const rough = Math.max((high - low) / wanted, base || whole ? 1 : 0);
  const step = base ? Math.ceil(rough) : [1, 2, 5, 10].map((m) => m * 10 ** Math.floor(Math.log10(rough))).find((s) => s >= rough);
  const ticks = [];
  for (let tick = Math.ceil(low / step); tick * step <= high; tick++) ticks.push(base ? base ** (tick * step) : tick * step + 0);
  return { label, format, ticks: ticks.filter((tick) => !base || tick >= 1), share: (value) => (bend(value) - low) / (high - low) };
}

// The axes, drawn into `holder`, with the functions that place a value.
function frame(holder, height, across, up) {
  const width = holder.clientWidth;
  const box = { left: MARGIN.left, right: width - MARGIN.right, top: MARGIN.top, bottom: height - MARGIN.bottom };
  const x = (value) => box.left + across.share(value) * (box.right - box.left);
  const y = (value) => box.bottom - up.share(value) * (box.bottom - box.top);
  const svg = element("svg:svg", { viewBox: `0 0 ${width} ${height}`, role: "img", "aria-label": `${up.label} against ${across.label}` });
  const add = (...parts) => svg.appendChild(element(...parts));
  for (const tick of across.ticks) {
    add("svg:path", { class: "grid", d: `M${x(tick)} ${box.top}V${box.bottom}` });
    add("svg:text", { x: x(tick), y: box.bottom + 15, "text-anchor": "middle" }, across.format(tick));
  }
  for (const tick of up.ticks) {
    add("svg:path", { class: "grid", d: `M${box.left} ${y(tick)}H${box.right}` });
    add("svg:text", { class: "height", x: box.left - 5, y: y(tick), dy: 4, "text-anchor": "end" }, up.format(tick));
  }
  add("svg:text", { x: (box.left + box.right) / 2, y: height - 5, "text-anchor": "middle" }, across.label);
  add("svg:text", { transform: `translate(11 ${(box.top + box.bottom) / 2}) rotate(-90)`, "text-anchor": "middle" }, up.label);
  holder.replaceChildren(svg);
  return { add, x, y, box };
}

// A card in `panels` for one plot of each of several entries.
function drawCurves(panels, plots) {
  const [plot] = plots;
  const holder = element("div", { class: "chart" });
  panels.append(element("figure", { class: "card" }, element("figcaption", {}, plot.title), holder));
  const curves = plots.flatMap((own, series) => own.curves.filter((curve) => curve.x.length).map((curve) => ({ ...curve, series })));
  if (!curves.length) return () => holder.replaceChildren(element("p", { class: "about" }, "No level was passed, so there is no curve."));
  return () => {
    const across = axis(curves.flatMap((curve) => curve.x), plot.x_label, { base: plot.log_x && 2, whole: true });
    const edge = (curve, sign) => curve.y.map((value, i) => (curve.margins[i] ? Math.min(1, Math.max(0, value + sign * curve.margins[i])) : value));
    const { add, x, y } = frame(holder, 250, across, axis(curves.flatMap((curve) => [...edge(curve, -1), ...edge(curve, 1)]), plot.y_label));
    for (const curve of curves) {
      const points = (heights) => heights.map((height, i) => `${x(curve.x[i])},${y(height)}`);
      const series = `series-${curve.series}`;
      add("svg:polygon", { class: `band ${series}`, points: [...points(edge(curve, 1)), ...points(edge(curve, -1)).reverse()].join(" ") });
      add("svg:polyline", { class: `line ${series}`, points: points(curve.y).join(" ") });
      if (curve.x.length <= 30) curve.x.forEach((at, i) => add("svg:circle", { class: series, cx: x(at), cy: y(curve.y[i]), r: 2 }));
    }
  };
}

// Each point has a name, a score, a memory, a link and a class. The first get the best places for their names.
function drawAgainstMemory(holder, points, { heading, logScore, references }) {
  if (!points.length) return holder.replaceChildren();
  const across = axis(points.map((point) => point.memory), "Measured memory", { base: 10, format: inBytes, ticks: holder.clientWidth / 90 });
  const heights = [...points.map((point) => point.score), ...references.map((reference) => reference.value)];
  const { add, x, y, box } = frame(holder, 420, across, axis(heights, heading, { base: logScore && 2, ticks: 8 }));
  const taken = points.map((point) => ({ x: x(point.memory) - 5, y: y(point.score) - 5, width: 10, height: 10 }));
  for (const { method, value } of references) {
    add("svg:path", { class: "cited", d: `M${box.left} ${y(value)}H${box.right}` }, element("svg:title", {}, `Reported: ${method}, ${value}`));
    const name = add("svg:text", { class: "reported", x: box.right, y: y(value) - 4, "text-anchor": "end" }, `Reported: ${value}`).getBBox();
    if (taken.some((other) => meets(name, other))) holder.querySelector("svg").lastChild.remove();
    else taken.push(name);
  }
  const dots = points.toReversed().map((point) => {
    const dot = element("svg:circle", { cx: x(point.memory), cy: y(point.score), r: 4.5 });
    return add("svg:a", { class: `dot ${point.kind}`, href: point.link, tabindex: -1 }, element("svg:title", {}, point.name), dot);
  }).reverse();
  points.slice(0, 40).forEach((point, index) => {
    const name = dots[index].appendChild(element("svg:text", {}, point.name.slice(0, 30)));
    const [cx, cy, width] = [x(point.memory), y(point.score), name.getComputedTextLength()];
    const place = freePlace(cx, cy, width, 14, taken, box);
    if (!place) return name.remove();
    taken.push(place);
    name.setAttribute("x", place.x);
    name.setAttribute("y", place.y + 11);
    const nearest = [Math.min(Math.max(cx, place.x), place.x + width), Math.min(Math.max(cy, place.y), place.y + 14)];
    if (Math.hypot(nearest[0] - cx, nearest[1] - cy) > 13) dots[index].prepend(element("svg:path", { class: "leader", d: `M${cx} ${cy}L${nearest}` }));
  });
}

const meets = (a, b) => a.x < b.x + b.width + 1 && b.x < a.x + a.width + 1 && a.y < b.y + b.height && b.y < a.y + a.height;

function freePlace(cx, cy, width, height, taken, box) {
  for (const gap of [7, 16, 28]) {
    for (const [dx, dy] of [[1, 0], [-1, 0], [0, -1], [0, 1], [1, -1], [-1, -1], [1, 1], [-1, 1]]) {
      const place = { x: cx - width / 2 + dx * (gap + width / 2), y: cy - height / 2 + dy * (gap + height / 2), width, height };
      const fits = place.x >= box.left && place.x + width <= box.right + MARGIN.right && place.y >= 0 && place.y + height <= box.bottom;
      if (fits && !taken.some((other) => meets(place, other))) return place;
    }
  }
}
