// Two entries side by side. Pairs are too many to work out in advance, so this repeats `paired_difference`
// of statistics.py, and a test holds the two together.
"use strict";

const Z = 1.959963984540054;
const sum = (values) => values.reduce((total, value) => total + value, 0);
const mean = (values) => sum(values) / values.length;
const variance = (values, centre = mean(values)) => mean(values.map((value) => (value - centre) ** 2));

function loadEntry(page) {
  return new Promise((resolve, reject) => {
    if (page in kenyon.entries) return resolve(kenyon.entries[page]);
    const script = document.head.appendChild(element("script", { src: `../entries/${page}.js` }));
    Object.assign(script, { onload: () => resolve(kenyon.entries[page]), onerror: reject });
  });
}

function rightAnswers({ correct, tested }) {
  const bytes = atob(correct);
  return Array.from({ length: tested }, (_, i) => (bytes.charCodeAt(i >> 3) >> (7 - (i & 7))) & 1);
}

// How far another test set could move the difference: below it, and above it.
function pairedTestErrors(pairs, difference) {
  const bySeed = pairs.map(([ours, theirs]) => {
    const other = rightAnswers(theirs);
    return rightAnswers(ours).map((right, i) => right - other[i]);
  });
  const [seeds, size] = [bySeed.length, bySeed[0].length];
  const ofMeans = variance(bySeed[0].map((_, i) => mean(bySeed.map((row) => row[i]))));
  const shared = seeds > 1 ? Math.max(0, (seeds * ofMeans - mean(bySeed.map((row) => variance(row)))) / (seeds - 1)) : ofMeans;
  const centre = (size * difference) / (size + 2);
  const half = (Z * Math.sqrt(size * (shared + (difference - centre) ** 2) + 2 + 2 * centre ** 2)) / (size + 2);
  return [Math.max(0, difference - centre + half), Math.max(0, centre + half - difference)];
}

function pairedDifference(first, second, quantiles) {
  const [ours, theirs] = [first, second].map((one) => JSON.parse(one.json));
  const seeds = ours.seeds.filter((seed) => theirs.seeds.includes(seed));
  if (!seeds.length) return null;
  const score = (entry, seed) => entry.metrics[entry.protocol.ranked_by].values[entry.seeds.indexOf(seed)];
  const differences = seeds.map((seed) => score(ours, seed) - score(theirs, seed));
  const pairs = seeds.map((seed) => [ours, theirs].map((entry) => entry.runs[entry.seeds.indexOf(seed)]));
  const [a, b] = [first, second].map((one) => one.testErrors ?? [0, 0]);
  const bySample = first.pairsSamples && pairs[0].every((run) => run.correct) && pairs[0][0].tested === pairs[0][1].tested;
  const errors = bySample ? pairedTestErrors(pairs, mean(differences)) : [Math.hypot(a[0], b[1]), Math.hypot(a[1], b[0])];
  const ofSeeds = quantiles[seeds.length] * Math.sqrt(variance(differences) / Math.max(1, seeds.length - 1));
  const [below, above] = errors.map((error) => Math.hypot(ofSeeds, error));
  return { seeds: seeds.length, mean: mean(differences), low: mean(differences) - below, high: mean(differences) + above };
}

function verdictOf(first, second, { heading, digits, sign, quantiles }) {
  const paired = pairedDifference(first, second, quantiles);
  if (!paired) return "These two share no seed, so they cannot be paired.";
  const precision = digits ? { minimumFractionDigits: digits, maximumFractionDigits: digits } : { maximumSignificantDigits: 3 };
  const signed = (value) => value.toLocaleString("en", { signDisplay: "exceptZero", ...precision }).replace("-", "−");
  const difference = `${heading}, ${first.label} minus ${second.label}: ${signed(paired.mean)}`;
  if (paired.seeds === 1) return `${difference}. They share one seed, which is too few for a verdict.`;
  const winner = sign * paired.mean > 0 ? first : second;
  const verdict = paired.low <= 0 && 0 <= paired.high ? "There is no clear difference." : `${winner.label} is better.`;
  return `${difference}, with a 95 % interval from ${signed(paired.low)} to ${signed(paired.high)}, paired over ${paired.seeds} seeds. ${verdict}`;
}

async function showComparison(section, pages, table) {
  const request = (section.dataset.pages = pages.join());
  const both = pages.length === 2 ? await Promise.all(pages.map(loadEntry)) : null;
  if (request !== section.dataset.pages) return; // the choice changed while they loaded
  section.hidden = !both;
  if (!both) return;
  section.querySelector(".verdict").textContent = verdictOf(...both, table);
  section.querySelector(".legend").replaceChildren(...both.map((one, series) => element("span", { class: `series-${series}` }, one.label)));
  const panels = section.querySelector(".panels");
  panels.replaceChildren();
  const shared = both[0].plots.map((plot) => [plot, both[1].plots.find((other) => other.name === plot.name)]);
  shared.filter(([, other]) => other).map((plots) => drawCurves(panels, plots)).forEach((draw) => draw());
}
