// Zoom, search and details for the SVG that flame_graph.cpp writes. Names only ever go into textContent.
"use strict";

const LETTER_WIDTH = 7.3;
const LABEL_PADDING = 6;
const NARROWEST_SHOWN = 0.5;
const ROW_HEIGHT = 17;
const HINT = "Click a frame to zoom; Escape resets. Search takes text or a regular expression.";

const byId = (id) => document.getElementById(id);
const picture = document.documentElement;

// From left to right, each caller before its callees.
const frames = Array.from(byId("frames").children, (group) => {
  const [title, rect, text] = group.children;
  const details = title.textContent;
  const { depth, left, width, label } = group.dataset;
  const name = details.slice(0, details.lastIndexOf(" ("));
  return { group, rect, text, details, name, letters: Array.from(label), depth: +depth, left: +left, width: +width };
});
const frameOfGroup = new Map(frames.map((frame) => [frame.group, frame]));
const frameAt = (event) => frameOfGroup.get(event.target.parentNode);
let zoomed = frames[0];

function fitLabel(letters, pixels) {
  const room = Math.floor((pixels - LABEL_PADDING) / LETTER_WIDTH);
  if (letters.length <= room) return letters.join("");
  return room < 3 ? "" : letters.slice(0, room - 1).join("") + "\u2026";
}

// The root stays where it is in the window, as far as scrolling allows.
function setHeight(height) {
  const fromBottom = picture.height.baseVal.value - scrollY;
  picture.setAttribute("height", height);
  byId("frames").setAttribute("transform", `translate(0 ${height})`);
  scrollTo(0, height - fromBottom);
}

function zoom(target) {
  zoomed = target;
  const pixels = picture.getBoundingClientRect().width;
  let rows = 0;
  for (const frame of frames) {
    const share = Math.min(frame.width / target.width, 1);
    const overlaps = frame.left < target.left + target.width && target.left < frame.left + frame.width;
    const shown = overlaps && share * pixels >= NARROWEST_SHOWN;
    frame.group.classList.toggle("hidden", !shown);
    if (!shown) continue;
    rows = Math.max(rows, frame.depth + 1);
    frame.group.classList.toggle("caller", frame.depth < target.depth);
    const left = (100 * Math.max(frame.left - target.left, 0)) / target.width + "%";
    frame.rect.setAttribute("x", left);
    frame.rect.setAttribute("width", 100 * share + "%");
    frame.text.setAttribute("x", left);
    frame.text.textContent = fitLabel(frame.letters, share * pixels);
  }
  byId("reset").classList.toggle("hidden", target === frames[0]);
  setHeight(byId("bar").firstChild.height.baseVal.value + (rows + 1) * ROW_HEIGHT);
}

function matcher(query) {
  const holds = (name) => name.toLowerCase().includes(query.toLowerCase());
  try {
    const pattern = new RegExp(query, "i");
    return (name) => holds(name) || pattern.test(name);
  } catch {
    return holds;
  }
}

function search(query) {
  const matches = matcher(query);
  let matched = 0;
  let countedTo = 0;
  for (const frame of frames) {
    const isMatch = query !== "" && frame.depth > 0 && matches(frame.name);
    frame.group.classList.toggle("match", isMatch);
    if (!isMatch || frame.left < countedTo) continue;
    matched += frame.width;
    countedTo = frame.left + frame.width;
  }
  byId("matched").textContent = query === "" ? "" : `Matched: ${((100 * matched) / frames[0].width).toFixed(1)}%`;
}

function showDetails(frame) {
  // The figures come first, since a C++ name can be longer than the window.
  byId("details").textContent = frame ? `${frame.details.slice(frame.name.length + 2, -1)}  ${frame.name}` : HINT;
}

function onKey(event) {
  if (event.key === "Escape") {
    byId("search").value = "";
    search("");
    zoom(frames[0]);
  } else if (event.key === "f" && (event.ctrlKey || event.metaKey)) {
    event.preventDefault();
    byId("search").focus();
  }
}

if (frames.length > 0) {
  picture.setAttribute("width", "100%");
  byId("tools").classList.remove("hidden");
  byId("frames").addEventListener("click", (event) => zoom(frameAt(event)));
  byId("frames").addEventListener("mouseover", (event) => showDetails(frameAt(event)));
  byId("frames").addEventListener("mouseout", () => showDetails());
  byId("reset").addEventListener("click", () => zoom(frames[0]));
  byId("search").addEventListener("input", (event) => search(event.target.value));
  addEventListener("keydown", onKey);
  addEventListener("resize", () => zoom(zoomed));
  addEventListener("scroll", () => byId("bar").setAttribute("transform", `translate(0 ${scrollY})`));
  addEventListener("load", () => scrollTo(0, picture.getBoundingClientRect().height));
  showDetails();
  zoom(zoomed);
}
