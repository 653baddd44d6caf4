"use strict";
// The far parts of a long list stand in <noscript>, which a browser that runs scripts keeps as plain text.
// That is what makes a long page load quickly. Without scripts the page is slower, and just as complete.
function fill(fold) {
  const stored = fold.querySelector(":scope > noscript");
  if (stored) stored.outerHTML = stored.textContent;
}

// A fold says which ids it holds, such as e200 to e399.
function foldOf(id) {
  const [, list, number] = /^(.*\D)(\d+)$/.exec(id) ?? [];
  const holds = ({ dataset }) => dataset.list === list && +dataset.first <= +number && +number <= +dataset.last;
  return [...document.querySelectorAll("details[data-list]")].find(holds);
}

function reveal(id) {
  // On a set's page, f3-e200 is inside the file f3.
  const file = document.getElementById(id.split("-")[0]);
  if (file) fill(file);
  const fold = foldOf(id);
  if (fold) fill(fold);
  const target = document.getElementById(id);
  for (let outer = target?.closest("details"); outer; outer = outer.parentElement.closest("details")) outer.open = true;
  // A filter may be hiding it.
  if (target && !target.getClientRects().length) target.closest("section")?.querySelector("input")?.click();
  return target;
}

addEventListener("toggle", (event) => event.target.open && fill(event.target), true);
addEventListener("click", (event) => {
  const link = event.target.closest("a[href^='#']");
  if (link) reveal(link.hash.slice(1));
});
for (const moment of ["hashchange", "DOMContentLoaded"]) {
  addEventListener(moment, () => reveal(location.hash.slice(1))?.scrollIntoView());
}
