// Tabs, filters and pages. Only one page of cards exists at a time, so any flight stays quick.

const PAGE = 40;
const SPAN_HEADER = ["Span", "Metres", "Photos", "Usable photos", "Coverage"];
const TABS = {
  work: ["Work list", "One entry for each tree and kind: covering first, then crossing by length of wire, then adjacent."],
  oblique: ["Oblique views", "The camera was not looking down, so a tree may only stand before or behind the wire."],
  poor: ["Too poor to judge", "Blurred, dark or overexposed. Fly these again."],
  no_wires: ["No wires", "No wire was found, so nothing was judged."],
  unreadable: ["Unreadable", "These files could not be used."],
  nothing_found: ["Nothing found", "No finding passed the threshold. That does not mean clear."],
  spans: ["Spans", "A photo counts for the span nearest its camera, within 100 m."],
};
const state = { tab: "work", page: 0, selected: -1, items: [], hiddenKinds: new Set() };

function itemsOf(tab) {
  if (tab === "spans") return flight.spans;
  if (tab !== "work" && tab !== "oblique") return photos.flatMap((photo, i) => (photo.outcome === tab ? [{ photo: i }] : []));
  const least = Number(byId("score").value);
  return entries.filter((entry) => {
    const finding = findingOf(entry);
    return finding && finding.score >= least && !state.hiddenKinds.has(finding.label)
      && photos[entry.photo].flags.includes("oblique") === (tab === "oblique");
  });
}

function select(index) {
  state.selected = Math.max(0, Math.min(index, state.items.length - 1));
  state.page = Math.floor(state.selected / PAGE);
  draft = null;
  render();
  document.querySelector(".card.selected")?.scrollIntoView({ block: "nearest" });
}

function open(tab, page = 0) {
  Object.assign(state, { tab, page, selected: state.selected < 0 ? -1 : page * PAGE });
  draft = null;
  render();
}

function renderTotals() {
  const kinds = new Map();
  for (const finding of entries.map(findingOf)) {
    if (finding && finding.verdict !== "rejected") kinds.set(finding.label, (kinds.get(finding.label) ?? 0) + 1);
  }
  const bare = flight.spans.filter((span) => !span[3]).length;
  byId("totals").textContent = [
    `${photos.length} photos and frames`,
    [...kinds].map(([label, count]) => `${count} ${label}`).join(", ") || "no findings",
    bare && `${bare} of ${flight.spans.length} spans have no usable photo`,
    flight.decisionsElsewhere && `${flight.decisionsElsewhere} decisions are kept for photos that are not in this run`,
  ].filter(Boolean).join(" · ");
}

function render() {
  const lists = Object.fromEntries(Object.keys(TABS).map((tab) => [tab, itemsOf(tab)]));
  const isSpans = state.tab === "spans";
  state.items = isSpans ? [] : lists[state.tab];
  const pages = Math.max(1, Math.ceil(state.items.length / PAGE));
  state.page = Math.min(state.page, pages - 1);
  const button = (text, onclick, more) => make("button", { onclick, ...more }, text);
  byId("tabs").replaceChildren(...Object.entries(TABS)
    .filter(([tab]) => lists[tab].length || tab === "work" || tab === state.tab)
    .map(([tab, [title]]) => button(`${title} (${lists[tab].length})`, () => open(tab), { role: "tab", "aria-selected": String(tab === state.tab) })));
  byId("about").textContent = TABS[state.tab][1];
  const cards = state.items.slice(state.page * PAGE, (state.page + 1) * PAGE).map((item, i) => {
    const [node, index] = [card(item), state.page * PAGE + i];
    node.classList.toggle("selected", index === state.selected);
    node.addEventListener("click", () => state.selected >= 0 && state.selected !== index && select(index));
    return node;
  });
  byId("gallery").replaceChildren(...(isSpans ? [table(SPAN_HEADER, flight.spans)] : cards));
  const turn = (step) => () => {
    open(state.tab, state.page + step);
    byId("tabs").scrollIntoView();
  };
  byId("pages").replaceChildren(...(pages < 2 ? [] : [
    button("Previous", turn(-1), { disabled: state.page === 0 }),
    `Page ${state.page + 1} of ${pages}`,
    button("Next", turn(1), { disabled: state.page === pages - 1 }),
  ]));
  renderTotals();
  drawMap(lists.work.concat(lists.oblique).filter((item) => findingOf(item).verdict !== "rejected"), (item) => {
    open(lists.work.includes(item) ? "work" : "oblique");
    select(state.items.indexOf(item));
  });
  showDraft();
}

const labels = new Set([...flight.classes, ...entries.map((entry) => findingOf(entry).label)]);
byId("kinds").append(...[...labels].map((label) => make("label", {}, make("input", {
  type: "checkbox",
  checked: "",
  onchange: ({ target }) => {
    state.hiddenKinds[target.checked ? "delete" : "add"](label);
    open(state.tab);
  },
}), " ", label)));
byId("score").addEventListener("input", ({ target }) => {
  byId("score-value").textContent = Number(target.value).toFixed(2);
  open(state.tab);
});
byId("score").addEventListener("pointerup", ({ target }) => target.blur());
byId("overlay").addEventListener("change", ({ target }) => document.body.classList.toggle("no-overlay", !target.checked));
window.addEventListener("resize", render);
if (!itemsOf("work").length) state.tab = Object.keys(TABS).find((tab) => itemsOf(tab).length) ?? "work";
render();
if (location.protocol === "http:") startReview();
