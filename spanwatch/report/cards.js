// The flight's data, and the cards that show it. Users' text only ever becomes a text node.
"use strict";

const byId = (id) => document.getElementById(id);
const [flight, entries, photos] = ["flight", "entries", "photos"].map((id) => JSON.parse(byId(id).textContent));
const findingOf = (item) => photos[item.photo].findings.find((finding) => finding.id === item.id);
const colourOf = (label) => (Object.hasOwn(flight.colours, label) ? flight.colours[label] : flight.colours.other);
const SVG_TAGS = new Set(["svg", "image", "g", "polyline", "rect"]);
entries.forEach((entry, index) => { entry.rank = index + 1; });

function make(tag, attributes = {}, ...children) {
  const node = SVG_TAGS.has(tag)
    ? document.createElementNS("http://www.w3.org/2000/svg", tag)
    : document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) node.addEventListener(name.slice(2), value);
    else if (value !== false) node.setAttribute(name, value);
  }
  for (const child of children.flat(2)) if (child || child === 0) node.append(child);
  return node;
}

function table(header, rows) {
  const row = (tag, cells) => make("tr", {}, cells.map((cell) => make(tag, {}, cell)));
  return make("table", {}, make("thead", {}, row("th", header)), make("tbody", {}, rows.map((cells) => row("td", cells))));
}

const frameOf = ([x0, y0, x1, y1]) => ({ x: x0, y: y0, width: x1 - x0, height: y1 - y0 });
const picture = (name, box) => make("image", { href: `report_files/${name}.jpg`, preserveAspectRatio: "none", ...frameOf(box) });

function overlay(photo, current, withBoxes) {
  const line = (points, stroke, width) => make("polyline", { points: points.join(" "), stroke, "stroke-width": width });
  const drawn = photo.findings.filter((finding) => finding === current || finding.verdict !== "rejected");
  return make("g", { class: "overlay" },
    photo.wires.map((points) => line(points, flight.colours.wire, 1)),
    drawn.toReversed().map((finding) => make("g", { opacity: !current || finding === current ? 1 : 0.55 },
      finding.stretches.map((points) => line(points, colourOf(finding.label), 2.5)),
      withBoxes && make("rect", { ...frameOf(finding.box), stroke: colourOf(finding.label), "stroke-width": finding === current ? 2.5 : 1 }))));
}

function view(photo, finding, zoomed) {
  const whole = [0, 0, photo.width, photo.height];
  const box = zoomed ? finding.crop : whole;
  const image = zoomed && finding.cropped ? picture(finding.id, box) : picture(photo.key, whole);
  const [frame, viewBox] = [frameOf(box), Object.values(frameOf(box)).join(" ")];
  // The inner svg clips to the crop. A hidden wire's gap is best seen with nothing drawn over it.
  const content = make("svg", { ...frame, viewBox }, image,
    !(zoomed && finding.label === "covering") && overlay(photo, finding, !zoomed));
  return make("svg", { class: zoomed ? "crop" : "whole", viewBox }, content);
}

const nameOf = (photo) => (photo.frame === null ? photo.file : `${photo.file} at ${photo.seconds.toFixed(1)} s`);
const positionOf = ({ position }) => position && `${position.latitude.toFixed(6)}, ${position.longitude.toFixed(6)}`;
const placeOf = ({ place }) => place && `span ${place[0]}, ${place[2]} m from ${place[1]}`;

function card(item) {
  const photo = photos[item.photo];
  const finding = findingOf(item);
  const tag = (text, colour) => text && make("span", { class: "tag", style: colour ? `background:${colour}` : false }, text);
  const facts = [
    placeOf(item),
    photo.position && `camera at ${positionOf(photo)}`,
    photo.time?.replace("T", " "),
    item.count > 1 && `seen in ${item.count} pictures`,
  ];
  return make("article", { class: `card ${finding?.verdict ?? ""}` },
    make("div", {},
      finding && [make("b", {}, `${item.rank}. `), tag(finding.label, colourOf(finding.label))],
      finding && finding.verdict !== "added" && tag(finding.score.toFixed(2)),
      finding && !finding.detected && finding.verdict !== "added" && tag("not found by this model"),
      [finding?.verdict, photo.checked && "checked", ...photo.flags].map((text) => tag(text)),
      make("span", { class: "name" }, nameOf(photo))),
    make("div", { class: "note" }, photo.error ?? facts.filter(Boolean).join(" · ")),
    !photo.error && make("div", { class: "views" }, view(photo, finding, false), finding && view(photo, finding, true)));
}
