// Sorting, filtering and copying. Without this script every page still shows all that it holds.
"use strict";

const FOLDED_ROWS = 25;

function enliven(board) {
  const body = board.querySelector("tbody");
  const [filters, more] = [board.querySelector(".filters"), board.querySelector(".more")];
  const [search, bestOnly] = filters.querySelectorAll("input");
  const byRank = [...body.rows];
  let folded = body.rows.length > FOLDED_ROWS + 5;

  function matches(row) {
    const agent = row.querySelector(".agent").textContent.toLowerCase();
    const within = (select) =>
      !select.value ||
      Number(row.querySelector(`[data-metric="${select.name}"]`).dataset.value) <= Number(select.value);
    return (
      search.value.toLowerCase().split(/\s+/).every((word) => agent.includes(word)) &&
      [...filters.querySelectorAll("select")].every(within)
    );
  }

  function refresh() {
    let kept = byRank.filter(matches);
    if (bestOnly.checked) {
      kept = new Map(kept.reverse().map((row) => [row.querySelector("a").textContent, row])).values();
    }
    const wanted = new Set(kept);
    const matching = [...body.rows].filter((row) => wanted.has(row));
    const shown = new Set(folded ? matching.slice(0, FOLDED_ROWS) : matching);
    for (const row of body.rows) row.hidden = !shown.has(row);
    const pages = new Set(matching.map((row) => row.querySelector("a").getAttribute("href")));
    for (const dot of board.querySelectorAll(".dot")) {
      dot.classList.toggle("faded", !pages.has(dot.getAttribute("href")));
    }
    filters.querySelector("output").value = `${matching.length} of ${body.rows.length}`;
    more.hidden = shown.size === matching.length;
    more.textContent = `Show all ${matching.length}`;
  }

  function sortBy(heading) {
    const flipped = { ascending: "descending", descending: "ascending" }[heading.getAttribute("aria-sort")];
    const order = flipped ?? heading.dataset.first;
    for (const other of heading.parentElement.cells) other.removeAttribute("aria-sort");
    heading.setAttribute("aria-sort", order);
    const sign = order === "ascending" ? 1 : -1;
    const compare = (a, b) => {
      if (a.matches(".agent")) return sign * a.textContent.localeCompare(b.textContent, "en", { numeric: true });
      // A missing figure goes last in either direction.
      const [x, y] = [a.dataset.value, b.dataset.value];
      return x && y ? sign * (x - y) : !x - !y;
    };
    const column = heading.cellIndex;
    body.append(...[...body.rows].sort((a, b) => compare(a.cells[column], b.cells[column])));
    refresh();
  }

  for (const heading of board.querySelectorAll("th")) heading.addEventListener("click", () => sortBy(heading));
  filters.addEventListener("input", refresh);
  more.addEventListener("click", () => {
    folded = false;
    refresh();
  });
  filters.hidden = false;
  refresh();
}

function openLinkedTable() {
  const target = document.getElementById(location.hash.slice(1));
  if (target?.matches("details")) target.open = true;
}

document.querySelectorAll(".board").forEach(enliven);
addEventListener("hashchange", openLinkedTable);
openLinkedTable();

for (const button of document.querySelectorAll(".copy")) {
  button.hidden = !navigator.clipboard;
  button.addEventListener("click", async () => {
    await navigator.clipboard.writeText(button.previousElementSibling.textContent);
    button.textContent = "Copied";
  });
}

for (const button of document.querySelectorAll(".download")) {
  button.hidden = false;
  button.addEventListener("click", () => {
    const file = new Blob([document.getElementById("json").content.textContent], { type: "application/json" });
    Object.assign(document.createElement("a"), { href: URL.createObjectURL(file), download: button.dataset.name }).click();
  });
}
