// What every page shares. Without scripts, a page still shows all of its tables.
"use strict";

const kenyon = { entries: {} };

// Text goes in as text, never as markup: an entry is someone else's.
function element(tag, attributes = {}, ...children) {
  const isDrawn = /^svg:/.test(tag);
  const made = isDrawn ? document.createElementNS("http://www.w3.org/2000/svg", tag.slice(4)) : document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  made.append(...children);
  return made;
}

for (const button of document.querySelectorAll(".copy")) {
  button.hidden = !navigator.clipboard;
  button.addEventListener("click", async () => {
    await navigator.clipboard.writeText(button.previousElementSibling.textContent);
    button.textContent = "Copied";
  });
}
