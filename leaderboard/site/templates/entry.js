// An entry's page: its curves, its accuracy matrix and its download.
"use strict";

const panels = document.getElementById("curves");
const { plots, matrix, json } = kenyon.entries[panels.dataset.entry];
const drawings = plots.map((plot) => drawCurves(panels, [plot]));

if (matrix) {
  const canvas = element("canvas", { class: "matrix", width: matrix.length, height: matrix.length, role: "img", "aria-label": "Accuracy matrix" });
  const paint = canvas.getContext("2d");
  matrix.forEach((row, after) =>
    row.forEach((accuracy, tested) => {
      paint.fillStyle = `rgb(35 134 209 / ${accuracy < 0 ? 0 : 0.06 + 0.94 * accuracy})`;
      paint.fillRect(tested, after, 1, 1);
    }),
  );
  const key = "Each row is one test, from first to last, and each column one experience. The stronger the colour, the higher the accuracy.";
  panels.append(element("figure", { class: "card" }, element("figcaption", {}, "Accuracy matrix"), canvas, element("p", { class: "source" }, key)));
}

const drawAll = () => drawings.forEach((draw) => draw());
addEventListener("resize", drawAll);
drawAll();

const download = document.querySelector(".download");
download.hidden = false;
download.addEventListener("click", () => {
  const href = URL.createObjectURL(new Blob([json], { type: "application/json" }));
  element("a", { href, download: `${panels.dataset.entry}.json` }).click();
});
