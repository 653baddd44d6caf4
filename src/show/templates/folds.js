"use strict";
// The far parts of a long list stand in <noscript>, which a browser that runs scripts keeps as plain text.
// That is what makes a long page load quickly. Without scripts the page is slower, and just as complete.
function fill(fold) {
  const stored = fold.querySelector(":scope > noscript");
  if (stored) stored.outerHTML = stored.textContent;
}

// A fold says which ids it holds, such as e200 to e399. The rows of one entry, e399 and e399_1, may lie in two.
function foldsOf(id) {
  const [, list, number] = /^(.*[a-z])(\d+)(_\d+)?$/.exec(id) ?? [];
  const holds = ({ dataset }) => dataset.list === list && +dataset.first <= +number && +number <= +dataset.last;
  return [...document.querySelectorAll("details[data-list]")].filter(holds);
}

// Opens the closed folds that are wanted, and gives them back.
function openFolds(isWanted) {
  const closed = [...document.querySelectorAll("details:not([open])")].filter(isWanted);
  closed.forEach(fill);
  closed.forEach((fold) => (fold.open = true));
  return closed;
}

function toggleAll(button) {
  const opens = button.classList.toggle("opened");
  button.textContent = opens ? "Close all" : "Open all";
  if (opens) openFolds(() => true);
  else document.querySelectorAll("details[open]").forEach((fold) => (fold.open = false));
}

function printShort() {
  const opened = openFolds((fold) => !fold.closest(".timeline, .agreeing"));
  const restore = () => {
    document.documentElement.classList.remove("short");
    opened.forEach((fold) => (fold.open = false));
  };
  document.documentElement.classList.add("short");
  addEventListener("afterprint", restore, { once: true });
  print();
}

// Leaves the sessions whose line has every word of the query.
function search(query) {
  const words = query.toLowerCase().split(/\s+/);
  const members = [...document.querySelectorAll(".member")];
  for (const member of members) {
    const line = `${member.firstElementChild.textContent} ${member.dataset.session}`.toLowerCase();
    member.hidden = !words.every((word) => line.includes(word));
  }
  const left = members.filter((member) => !member.hidden).length;
  document.getElementById("matches").value = query ? `${left} of ${members.length}` : "";
}

function reveal(id) {
  // On a set's page, f3-e200 is inside the file f3.
  const file = document.getElementById(id.split("-")[0]);
  if (file) fill(file);
  if (file?.hidden) search((document.getElementById("search").value = ""));
  if (!document.getElementById(id)) foldsOf(id).forEach(fill);
  const target = document.getElementById(id);
  for (let outer = target?.closest("details"); outer; outer = outer.parentElement.closest("details")) outer.open = true;
  // A filter may be hiding it.
  if (target && !target.getClientRects().length) target.closest("section")?.querySelector("input")?.click();
  return target;
}

document.documentElement.classList.add("scripted");
addEventListener("input", ({ target }) => target.id === "search" && search(target.value));
addEventListener("toggle", (event) => event.target.open && fill(event.target), true);
addEventListener("click", (event) => {
  const link = event.target.closest("a[href^='#']");
  const target = link && reveal(link.hash.slice(1));
  // Inside the verifier page the address is a blob, in which a browser may refuse to follow a link.
  if (target && location.protocol === "blob:") {
    event.preventDefault();
    document.querySelector(".linked")?.classList.remove("linked");
    target.classList.add("linked");
    target.scrollIntoView();
  }
  if (event.target.id === "open-all") toggleAll(event.target);
  if (event.target.id === "print-short") printShort();
});
for (const moment of ["hashchange", "DOMContentLoaded"]) {
  addEventListener(moment, () => reveal(location.hash.slice(1))?.scrollIntoView());
}
