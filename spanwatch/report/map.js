// A plan of the flight, north up: camera positions, towers, spans and findings. It needs no tiles.

const METRES_A_DEGREE = 111_200;

function drawMap(shown, onPick) {
  const cameras = photos.filter((photo) => photo.position).map(({ position }) => [position.latitude, position.longitude]);
  const towers = flight.towers.map(([, latitude, longitude]) => [latitude, longitude]);
  const all = cameras.concat(towers);
  byId("map-box").hidden = !all.length;
  if (!all.length) return;

  const canvas = byId("map");
  const [width, height, zoom] = [canvas.clientWidth, 260, 2];
  [canvas.width, canvas.height] = [zoom * width, zoom * height];
  const pen = canvas.getContext("2d");
  pen.scale(zoom, zoom);
  pen.font = "12px system-ui, sans-serif";

  const [north, east] = all[0];
  const metres = ([latitude, longitude]) => [
    (((longitude - east + 540) % 360) - 180) * Math.cos((north * Math.PI) / 180) * METRES_A_DEGREE,
    (north - latitude) * METRES_A_DEGREE,
  ];
  const flat = all.map(metres);
  const [low, high] = [Math.min, Math.max].map((pick) => flat.reduce((a, b) => [pick(a[0], b[0]), pick(a[1], b[1])]));
  const scale = Math.min((width - 160) / Math.max(high[0] - low[0], 50), (height - 60) / Math.max(high[1] - low[1], 50));
  const pixels = (point) => metres(point).map((value, k) => (value - (low[k] + high[k]) / 2) * scale + [width, height][k] / 2);
  const dot = ([x, y], radius, colour) => {
    pen.beginPath();
    pen.arc(x, y, radius, 0, 2 * Math.PI);
    pen.fillStyle = colour;
    pen.fill();
  };

  flight.spans.forEach(([, , , usable], i) => {
    pen.beginPath();
    pen.setLineDash(usable ? [] : [5, 4]);
    pen.strokeStyle = usable ? "#1c2430" : "#d0021b";
    [towers[i], towers[i + 1]].forEach((tower) => pen.lineTo(...pixels(tower)));
    pen.stroke();
  });
  pen.setLineDash([]);
  cameras.forEach((camera) => dot(pixels(camera), 2.5, "#9aa6b3"));
  let labelled = [-Infinity, 0];
  towers.map(pixels).forEach(([x, y], i) => {
    pen.fillStyle = "#1c2430";
    pen.fillRect(x - 3, y - 3, 6, 6);
    if (Math.hypot(x - labelled[0], y - labelled[1]) < 40) return;
    pen.fillText(flight.towers[i][0], x + 6, y - 7);
    labelled = [x, y];
  });
  const marks = shown.filter((item) => photos[item.photo].position).map((item) => {
    const { latitude, longitude } = photos[item.photo].position;
    return { item, at: pixels([latitude, longitude]) };
  });
  for (const { item, at } of marks.toReversed()) {
    dot(at, 6, "#1c2430");
    dot(at, 5, colourOf(findingOf(item).label));
  }

  const bar = 10 ** Math.floor(Math.log10(150 / scale));
  pen.fillStyle = "#55616f";
  pen.fillRect(12, height - 12, bar * scale, 2);
  pen.fillText(`${bar} m`, 12, height - 17);
  pen.fillText(`North is up. Dots are camera positions${towers.length ? "; dashed spans have no usable photo" : ""}.`, 12, 18);
  canvas.onclick = ({ offsetX, offsetY }) => {
    const hit = marks.find(({ at }) => Math.hypot(at[0] - offsetX, at[1] - offsetY) < 8);
    if (hit) onPick(hit.item);
  };
}
