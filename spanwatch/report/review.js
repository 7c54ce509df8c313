// Review by keyboard. It wakes only when `spanwatch review` serves the page.

let saving = Promise.resolve();
let draft = null; // the box being drawn, in the photo's pixels

function tell(text, failed = false) {
  byId("message").textContent = text;
  byId("message").className = failed ? "failed" : "";
}

// Decisions go one at a time, so that they are saved in the order in which they were made.
function decide(item, action, details = {}) {
  const body = JSON.stringify({ action, photo: photos[item.photo].key, ...details });
  saving = saving.then(async () => {
    try {
      const response = await fetch("review", { method: "POST", headers: { "Content-Type": "application/json" }, body });
      const answer = await response.json();
      if (!response.ok) throw new Error(answer.error);
      photos[item.photo] = answer;
      if (action === "add") entries.push({ photo: item.photo, id: addedId(answer), count: 1, rank: entries.length + 1 });
      tell(`Saved: ${action}, ${nameOf(answer)}`);
      render();
    } catch (error) {
      tell(`NOT SAVED: ${action}, ${nameOf(photos[item.photo])}. ${error.message}`, true);
    }
  });
}

const addedId = (photo) => photo.findings.findLast((finding) => finding.verdict === "added").id;

function showDraft() {
  document.querySelector(".draft")?.remove();
  const svg = document.querySelector(".selected svg.whole");
  if (!draft || !svg) return;
  const box = [0, 1, 2, 3].map((k) => (k < 2 ? Math.min : Math.max)(draft[k % 2], draft[(k % 2) + 2]));
  svg.append(make("rect", { class: "draft", ...frameOf(box), stroke: "#fff", "stroke-width": 3, "stroke-dasharray": "8 5" }));
  tell("Arrows move the box and Shift+arrows size it. Press a kind's number to save it, or Esc.");
}

function drawWithKeys(event, photo) {
  const way = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] }[event.key];
  if (!way) return false;
  const step = Math.max(photo.width, photo.height) / 40;
  draft = draft.map((value, k) => (event.shiftKey && k < 2 ? value : value + step * way[k % 2]));
  showDraft();
  return true;
}

function drawWithPointer(down) {
  const svg = down.target.closest(".selected svg.whole");
  if (!svg) return;
  const inverse = svg.getScreenCTM().inverse();
  const at = (event) => {
    const { x, y } = new DOMPoint(event.clientX, event.clientY).matrixTransform(inverse);
    return [x, y];
  };
  const stretch = (move) => {
    draft = [...at(down), ...at(move)];
    showDraft();
  };
  down.preventDefault();
  document.addEventListener("pointermove", stretch);
  document.addEventListener("pointerup", () => document.removeEventListener("pointermove", stretch), { once: true });
}

function onKey(event) {
  const item = state.items[state.selected];
  if (!item || event.ctrlKey || event.metaKey || event.altKey || event.target.type === "range") return;
  const [photo, key] = [photos[item.photo], event.key.toLowerCase()];
  const label = flight.classes[Number(key) - 1];
  const judge = (action, details) => {
    if (!item.id || event.repeat) return;
    decide(item, action, { finding: item.id, ...details });
    select(state.selected + 1);
  };
  if (draft && drawWithKeys(event, photo)) {
    // the box moved
  } else if (draft && label) {
    decide(item, "add", { label, box: draft });
    draft = null;
  } else if (key === "escape") {
    draft = null;
    showDraft();
    tell("");
  } else if (key === "d") {
    draft = [0.4 * photo.width, 0.4 * photo.height, 0.6 * photo.width, 0.6 * photo.height];
    showDraft();
  } else if (label) judge("confirm", { label });
  else if (key === "c") judge("confirm");
  else if (key === "r") judge("reject");
  else if (key === "u") decide(item, "undo", { finding: item.id });
  else if (key === "m") decide(item, photo.checked ? "undo" : "check");
  else if (key === "j" || key === "arrowright") select(state.selected + 1);
  else if (key === "k" || key === "arrowleft") select(state.selected - 1);
  else if (key === "o") byId("overlay").click();
  else return;
  event.preventDefault();
}

async function startReview() {
  const answer = await fetch("review").then((response) => response.json()).catch(() => ({}));
  if (!answer.review) return;
  const kinds = flight.classes.slice(0, 9).map((label, i) => `${i + 1} ${label}`).join(", ");
  byId("keys").textContent = `J/K next, previous · C confirm · R reject · set the kind: ${kinds} · D or drag: draw a missed one · M nothing missed · U undo · O overlay`;
  byId("review-bar").hidden = false;
  document.body.classList.add("reviewing");
  document.addEventListener("keydown", onKey);
  document.addEventListener("pointerdown", drawWithPointer);
  state.selected = 0;
  render();
}
