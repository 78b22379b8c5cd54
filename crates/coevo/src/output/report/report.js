"use strict";

const byId = (id) => document.getElementById(id);
const data = JSON.parse(byId("data").textContent);
const L = data.sequence.length;

const COLOURS = { ...data.colours, rule: "#e3e7ed" };
const LEFT = 84, RIGHT = 10, AXIS = 22, TRACK = 44, TRACK_GAP = 10;
const FEWEST_SHOWN = Math.min(L, 12);

// The residues in view: the first along each axis, and how many.
const view = { x: 0, y: 0, span: L };

const maps = ["couplings", "contacts", "interchain", "homodimer"].filter((kind) => data[kind]);
const lookup = Object.fromEntries(
  maps.map((kind) => [kind, new Map(data[kind].pairs.map(([i, j, value]) => [i * L + j, value]))]),
);

const truthFor = (kind) => (kind === "homodimer" ? data.interface : data.truth);

const sites = data.sites ?? {};
const deepest = (data.depth ?? []).reduce((most, depth) => Math.max(most, depth), 1);
const tracks = [
  {
    name: "site", values: sites.probability, top: 1, rule: data.threshold,
    colour: (i) => (sites.called[i] ? COLOURS.site : COLOURS.bar),
  },
  { name: "structure", letters: sites.secondary, height: 14 },
  { name: "exposure", values: sites.rsa, top: 1 },
  { name: "depth", values: data.depth, top: deepest },
].filter((track) => track.values ?? track.letters);

function label(i) {
  const chain = data.chains.findLast(([, start]) => start <= i);
  return (chain ? chain[0] + ":" : "") + data.sequence[i] + data.numbers[i];
}

const plotWidth = (canvas) => canvas.clientWidth - LEFT - RIGHT;

// Sizes and clears a canvas. Returns its context, the width of the plot and that of a residue.
function prepare(canvas, height) {
  canvas.style.height = height + "px";
  canvas.width = canvas.clientWidth * devicePixelRatio;
  canvas.height = height * devicePixelRatio;
  const pen = canvas.getContext("2d");
  pen.scale(devicePixelRatio, devicePixelRatio);
  pen.translate(LEFT, 0);
  pen.font = "11px system-ui, sans-serif";
  pen.textBaseline = "middle";
  return [pen, plotWidth(canvas), plotWidth(canvas) / view.span];
}

// Calls `visit` with each residue in view from `start`, and the pixel at which it begins.
function eachInView(start, cell, visit) {
  for (let i = Math.floor(start); i < Math.min(L, start + view.span); i++) visit(i, (i - start) * cell);
}

// As `eachInView`, for residues with round numbers and at their middle.
function eachTick(start, cell, visit) {
  const steps = [1, 2, 5, 10, 20, 50, 100, 200, 500, 1000, 2000, 5000];
  const step = steps.find((step) => step * cell >= 44) ?? 10000;
  eachInView(start, cell, (i, at) => {
    const middle = at + cell / 2;
    if (data.numbers[i] % step === 0 && middle >= 0 && middle <= view.span * cell) visit(i, middle);
  });
}

function write(pen, text, x, y, align) {
  pen.fillStyle = COLOURS.ink;
  pen.textAlign = align;
  pen.fillText(text, x, y);
}

function fill(pen, colour, x, y, width, height) {
  pen.fillStyle = colour;
  pen.fillRect(x, y, width, height);
}

function clipped(pen, y, width, height, draw) {
  pen.save();
  pen.beginPath();
  pen.rect(0, y, width, height);
  pen.clip();
  draw();
  pen.restore();
}

function drawMap(canvas) {
  const [pen, side, cell] = prepare(canvas, plotWidth(canvas) + 2);
  const dot = (row, column, colour, share) => {
    const size = Math.max(cell * share, 1.5), inset = (cell - size) / 2;
    fill(pen, colour, (column - view.x) * cell + inset, (row - view.y) * cell + inset, size, size);
  };
  eachTick(view.x, cell, (i, x) => fill(pen, COLOURS.rule, x, 0, 0.5, side));
  eachTick(view.y, cell, (i, y) => {
    fill(pen, COLOURS.rule, 0, y, side, 0.5);
    write(pen, label(i), -6, Math.min(Math.max(y, 6), side - 5), "right");
  });
  clipped(pen, 0, side, side, () => {
    for (const triangle of ["upper", "lower"]) {
      const kind = byId(triangle).value, truth = truthFor(kind);
      const put = (i, j, ...look) => (triangle === "upper" ? dot(i, j, ...look) : dot(j, i, ...look));
      pen.globalAlpha = 1;
      for (const [i, j] of truth ?? []) put(i, j, COLOURS.truth, 1);
      for (const [i, j, value] of data[kind].pairs) {
        pen.globalAlpha = Math.min(value / data[kind].full, 1) ** data[kind].contrast;
        put(i, j, COLOURS[kind], truth ? 0.75 : 1);
      }
    }
    pen.globalAlpha = 1;
    for (const [, start] of data.chains.slice(1)) {
      fill(pen, COLOURS.ink, (start - view.x) * cell, 0, 1, side);
      fill(pen, COLOURS.ink, 0, (start - view.y) * cell, side, 1);
    }
    pen.strokeStyle = COLOURS.bar;
    pen.beginPath();
    pen.moveTo(-view.x * cell, -view.y * cell);
    pen.lineTo((L - view.x) * cell, (L - view.y) * cell);
    pen.stroke();
  });
  pen.strokeStyle = COLOURS.bar;
  pen.strokeRect(0, 0.5, side, side);
}

function drawTrack(pen, track, y, height, width, cell) {
  eachInView(view.x, cell, (i, x) => {
    if (track.letters) {
      const colour = { H: "helix", G: "helix", I: "helix", E: "strand", B: "strand" }[track.letters[i]];
      const thickness = colour ? height : 1;
      fill(pen, COLOURS[colour ?? "bar"], x, y + (height - thickness) / 2, cell + 0.5, thickness);
    } else {
      const bar = Math.min(track.values[i] / track.top, 1) * height;
      fill(pen, track.colour?.(i) ?? COLOURS.bar, x, y + height - bar, cell + 0.5, bar);
    }
  });
  if (track.rule) fill(pen, COLOURS.ink, 0, y + height * (1 - track.rule), width, 0.5);
}

function drawTracks(canvas) {
  const heightOf = (track) => track.height ?? TRACK;
  const total = tracks.reduce((sum, track) => sum + heightOf(track) + TRACK_GAP, AXIS + TRACK_GAP);
  const [pen, width, cell] = prepare(canvas, total);
  if (cell >= 9) {
    clipped(pen, 0, width, AXIS, () =>
      eachInView(view.x, cell, (i, x) => write(pen, data.sequence[i], x + cell / 2, 7, "center")));
  }
  eachTick(view.x, cell, (i, x) => write(pen, data.numbers[i], x, cell >= 9 ? 20 : 9, "center"));
  let y = AXIS + TRACK_GAP;
  for (const track of tracks) {
    const height = heightOf(track);
    write(pen, track.name, -6, y + height / 2 - (track.values ? 6 : 0), "right");
    if (track.values) write(pen, `0 to ${Math.round(track.top)}`, -6, y + height / 2 + 7, "right");
    clipped(pen, y, width, height, () => drawTrack(pen, track, y, height, width, cell));
    y += height + TRACK_GAP;
  }
}

function drawLegend() {
  const shown = maps.length ? new Set([byId("upper").value, byId("lower").value]) : [];
  const keys = [...shown].map((kind) => [kind, kind]);
  if ([...shown].some(truthFor)) keys.push(["truth", "contacts in the structure"]);
  if (sites.called) keys.push(["site", "called site"]);
  if (sites.secondary) keys.push(["helix", "helix"], ["strand", "strand"]);
  byId("legend").replaceChildren(...keys.map(([colour, text]) => {
    const [key, swatch] = [document.createElement("span"), document.createElement("i")];
    swatch.style.background = COLOURS[colour];
    key.append(swatch, text);
    return key;
  }));
}

function draw() {
  view.x = Math.min(Math.max(view.x, 0), L - view.span);
  view.y = Math.min(Math.max(view.y, 0), L - view.span);
  if (maps.length) drawMap(byId("map"));
  drawTracks(byId("tracks"));
  drawLegend();
}

// Zooms about a point, given as shares of the plot's width and height.
function zoom(factor, [across, down] = [0.5, 0.5]) {
  const span = Math.min(Math.max(view.span * factor, FEWEST_SHOWN), L);
  view.x += (view.span - span) * across;
  view.y += (view.span - span) * down;
  view.span = span;
  draw();
}

function describePair(row, column) {
  const [i, j] = [Math.min(row, column), Math.max(row, column)];
  const lines = [`${label(i)} – ${label(j)}`];
  for (const kind of maps) {
    if (lookup[kind].has(i * L + j)) lines.push(`${kind} ${lookup[kind].get(i * L + j)}`);
  }
  const [a, b] = [data.structure?.[i], data.structure?.[j]];
  if (a && b) lines.push(`${Math.hypot(...a.map((x, k) => x - b[k])).toFixed(1)} Å in the structure`);
  return lines;
}

function describeResidue(i) {
  const value = (track) => track.letters?.[i] ?? track.values[i]?.toFixed(track.top > 1 ? 0 : 2) ?? "–";
  return [label(i), ...tracks.map((track) => `${track.name} ${value(track)}`)];
}

function listen(canvas, isMap) {
  const tip = byId("tip");
  const place = (event) => {
    const across = (event.offsetX - LEFT) / plotWidth(canvas);
    return [across, isMap ? event.offsetY / plotWidth(canvas) : across];
  };
  canvas.addEventListener("wheel", (event) => {
    // With the whole protein in view, scrolling down moves the page.
    if (event.deltaY >= 0 && view.span === L) return;
    event.preventDefault();
    zoom(event.deltaY > 0 ? 1.2 : 1 / 1.2, place(event));
  }, { passive: false });
  canvas.addEventListener("pointerdown", (event) => canvas.setPointerCapture(event.pointerId));
  canvas.addEventListener("pointerleave", () => (tip.hidden = true));
  canvas.addEventListener("pointermove", (event) => {
    if (event.buttons) {
      const residuesPerPixel = view.span / plotWidth(canvas);
      view.x -= event.movementX * residuesPerPixel;
      view.y -= (isMap ? event.movementY : event.movementX) * residuesPerPixel;
      draw();
    }
    const [across, down] = place(event);
    tip.hidden = [across, down].some((share) => share < 0 || share >= 1);
    if (tip.hidden) return;
    const [column, row] = [view.x + across * view.span, view.y + down * view.span].map(Math.floor);
    tip.textContent = (isMap ? describePair(row, column) : describeResidue(column)).join("\n");
    tip.style.left = event.clientX + 14 + "px";
    tip.style.top = event.clientY + 14 + "px";
  });
}

if (maps.length) {
  for (const [triangle, kind] of [["upper", maps[0]], ["lower", maps[1] ?? maps[0]]]) {
    byId(triangle).append(...maps.map((name) => new Option(name, name, false, name === kind)));
    byId(triangle).addEventListener("change", draw);
  }
  listen(byId("map"), true);
}
listen(byId("tracks"), false);
byId("zoom-in").addEventListener("click", () => zoom(0.5));
byId("zoom-out").addEventListener("click", () => zoom(2));
byId("reset").addEventListener("click", () => zoom(Infinity));
addEventListener("resize", draw);
draw();
