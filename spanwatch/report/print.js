// The crew's sheet: every entry that passes the filters, then what the flight could not judge.

const PRINTED_CROPS = 300;

function fillSheet(withCrops) {
  const section = (title, header, rows) => rows.length > 0 && [make("h2", {}, `${title} (${rows.length})`), table(header, rows)];
  const entryRows = (tab) => itemsOf(tab).filter((item) => findingOf(item).verdict !== "rejected").map((item, i) => {
    const [photo, finding] = [photos[item.photo], findingOf(item)];
    const kind = [finding.label, finding.score.toFixed(2), finding.verdict, ...photo.flags].filter(Boolean).join(", ");
    return [item.rank, withCrops && i < PRINTED_CROPS && view(photo, finding, true), kind, placeOf(item), positionOf(photo), nameOf(photo), "☐"];
  });
  const header = ["No.", "", "Finding", "Span", "Camera position", "Photo", "Done"];
  const unjudged = photos.filter((photo) => ["poor", "no_wires", "unreadable"].includes(photo.outcome));
  const reason = (photo) => photo.error ?? (photo.outcome === "poor" ? photo.flags.join(", ") : "no wires found");
  byId("sheet").replaceChildren(make("div", {},
    section("Work list", header, entryRows("work")),
    section("Oblique views", header, entryRows("oblique")),
    section("Spans with no usable photo", SPAN_HEADER, flight.spans.filter((span) => !span[3])),
    section("Photos not judged", ["Photo", "Why", "Camera position"], unjudged.map((photo) => [nameOf(photo), reason(photo), positionOf(photo)]))));
}

let sheetIsReady = false;
byId("print-button").addEventListener("click", async () => {
  fillSheet(true);
  const loading = [...byId("sheet").querySelectorAll("image")].map((image) => image.decode());
  await Promise.allSettled(loading);
  sheetIsReady = true;
  window.print();
  sheetIsReady = false;
});
// The browser's own Print does not wait for pictures, so that sheet has none.
window.addEventListener("beforeprint", () => sheetIsReady || fillSheet(false));
