// A table's page. Its filters, order and chosen rows live in the address, and the page only ever shows that.
"use strict";

const board = document.querySelector(".board");
const table = JSON.parse(board.dataset.table);
const [filters, body] = [board.querySelector("form"), board.querySelector("tbody")];
const [byRank, headings] = [[...body.rows], [...board.querySelectorAll("th")]];
const [comparison, jump] = [document.getElementById("comparison"), document.querySelector(".jump")];

const view = () => new URLSearchParams(location.hash.slice(1));
const nameOf = (row) => row.querySelector("a").textContent;
const valueOf = (row, metric) => Number([...row.cells].find((cell) => cell.dataset.metric === metric)?.dataset.value);
const chosen = () => view().getAll("compare").filter((page) => byRank.some((row) => row.dataset.page === page));

function change(edit) {
  const next = view();
  edit(next);
  history.replaceState(null, "", `#${new URLSearchParams([...next].filter(([, value]) => value))}`);
  show();
}

// A word that is a method's whole name finds only that method.
function isFound(row, words, names) {
  const text = row.cells[0].textContent.toLowerCase();
  return words.every((word) => (names.has(word) ? nameOf(row).toLowerCase() === word : text.includes(word)));
}

function rowsToShow() {
  const words = filters.elements.find.value.toLowerCase().split(/\s+/).filter(Boolean);
  const names = new Set(byRank.map((row) => nameOf(row).toLowerCase()));
  const limits = [...filters.querySelectorAll("select")].filter((select) => select.value);
  const [seen, picked] = [new Set(), chosen()];
  return byRank.filter((row) => {
    if (!isFound(row, words, names) || !limits.every((select) => valueOf(row, select.name) <= Number(select.value))) return false;
    if (filters.elements.all.checked || row.matches(".own")) return true;
    const method = nameOf(row) + row.matches(".hand-built");
    return (!seen.has(method) && seen.add(method)) || picked.includes(row.dataset.page);
  });
}

function sortRows() {
  const heading = headings.find((one) => one.dataset.metric === view().get("sort")) ?? headings[0];
  const order = ["ascending", "descending"].find((one) => one === view().get("order")) ?? heading.dataset.first;
  for (const other of headings) other.ariaSort = other === heading ? order : null;
  const sorted = byRank.toSorted((a, b) => {
    const [x, y] = [a, b].map((row) => valueOf(row, heading.dataset.metric));
    return isNaN(x) - isNaN(y) || (order === "ascending" ? x - y : y - x) || 0; // a missing figure goes last
  });
  if (sorted.some((row, index) => row !== body.rows[index])) body.append(...sorted); // which would lose the focus
}

function show() {
  for (const field of filters.querySelectorAll("input, select")) {
    const value = view().get(field.name) ?? "";
    if (field.type === "checkbox") field.checked = Boolean(value);
    else if (field.value !== value) field.value = value;
  }
  sortRows();
  const [shown, picked] = [new Set(rowsToShow()), chosen()];
  for (const row of byRank) {
    row.hidden = !shown.has(row);
    Object.assign(row.querySelector("input"), { hidden: false, checked: picked.includes(row.dataset.page) });
  }
  filters.querySelector("output").value = `${shown.size} of ${byRank.length} entries`;
  jump.hidden = picked.length !== 2;
  showComparison(comparison, picked, table);
  const points = [...shown].map((row) => ({
    name: nameOf(row),
    score: Number(row.cells[1].dataset.value),
    memory: Math.max(1, row.dataset.memory),
    link: row.querySelector("a").getAttribute("href"),
    kind: row.className,
  }));
  const first = (point, index) => !index || /own|front/.test(point.kind);
  drawAgainstMemory(document.querySelector("#memory .chart"), [...points.filter(first), ...points.filter((...at) => !first(...at))], table);
}

filters.addEventListener("submit", (event) => event.preventDefault());
filters.addEventListener("input", ({ target }) =>
  change((next) => next.set(target.name, target.type === "checkbox" ? (target.checked ? "yes" : "") : target.value)),
);
for (const heading of headings) {
  heading.addEventListener("click", () =>
    change((next) => {
      next.set("sort", heading.dataset.metric);
      next.set("order", { ascending: "descending", descending: "ascending" }[heading.ariaSort] ?? heading.dataset.first);
    }),
  );
}
body.addEventListener("change", ({ target }) => {
  const page = target.closest("tr").dataset.page;
  const pages = target.checked ? [...chosen(), page].slice(-2) : chosen().filter((other) => other !== page);
  change((next) => {
    next.delete("compare");
    for (const one of pages) next.append("compare", one);
  });
});
jump.addEventListener("click", (event) => {
  event.preventDefault(); // following the link would replace the view in the address
  comparison.focus();
  comparison.scrollIntoView();
});
filters.hidden = document.getElementById("memory").hidden = false;
for (const event of ["hashchange", "pageshow", "resize"]) addEventListener(event, show);
show();
