// Draws the user's AOIs on each `svg.aois`, edits them with the pointer, and saves them as aois.csv.
// An AOI has a `page`, a `name`, a `shape`, and `points` in screen fractions: a polygon's corners,
// or else two opposite corners of its box. A canvas shows the AOIs of each of its `data-pages`.

const MIN_DRAG = 0.004, HANDLE_SIZE = 0.014;  // in fractions of the screen's width
const NUDGE_STEPS = {ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1]};
const getElement = id => document.getElementById(id);
const canvases = [...document.querySelectorAll("svg.aois[data-pages]")];
const isEditing = () => getElement("edit-aois").checked;
let aois = JSON.parse(getElement("aoi-data").textContent);
let selected = null, selectedCanvas = null, openPolygon = null, savedJson = JSON.stringify(aois);
const undoStack = [];

function createShape(tag, attributes, parent) {
  const element = parent.appendChild(document.createElementNS(parent.namespaceURI, tag));
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  return element;
}

function computeBounds(points) {
  const x = points.map(point => point[0]), y = points.map(point => point[1]);
  return [Math.min(...x), Math.min(...y), Math.max(...x), Math.max(...y)];
}

function listHandlePoints(aoi) {
  if (aoi.shape === "polygon") return aoi.points;
  const [left, top, right, bottom] = computeBounds(aoi.points);
  return [[left, top], [right, top], [right, bottom], [left, bottom]];
}

function drawCanvas(canvas) {
  const {width, height} = canvas.viewBox.baseVal, pages = ["", ...JSON.parse(canvas.dataset.pages)];
  const toPixels = ([x, y]) => [x * width, y * height];
  const shown = aois.filter(aoi => pages.includes(aoi.page));
  canvas.querySelector("g.user")?.remove();
  const group = createShape("g", {class: "user"}, canvas);
  for (const element of canvas.querySelectorAll("[data-layout]"))
    element.style.display = shown.some(aoi => aoi.name.toLowerCase() === element.dataset.layout) ? "none" : "";
  for (const aoi of shown) {
    const points = aoi.points.map(toPixels), [x, y, right, bottom] = computeBounds(points);
    const cornerRatio = aoi.shape === "ellipse" ? 0.5 : 0, size = {width: right - x, height: bottom - y};
    const shape = aoi.shape === "polygon"
      ? createShape("polygon", {class: "region", points: points.join(" ")}, group)
      : createShape("rect", {class: "region", x, y, ...size, rx: cornerRatio * size.width, ry: cornerRatio * size.height}, group);
    shape.aoi = aoi;
    const label = {class: "region", x: (x + right) / 2, y: (y + bottom) / 2, dy: "0.35em", "text-anchor": "middle"};
    createShape("text", label, group).textContent = aoi.name;
  }
  if (!isEditing() || !shown.includes(selected)) return;
  listHandlePoints(selected).map(toPixels).forEach(([cx, cy], index) => {
    createShape("circle", {class: "handle", cx, cy, r: HANDLE_SIZE * width / 2}, group).handleIndex = index;
  });
}

function drawAll() {
  document.body.classList.toggle("editing", isEditing());
  canvases.forEach(drawCanvas);
  getElement("aoi-name").disabled = getElement("delete-aoi").disabled = !selected;
  getElement("aoi-name").value = selected?.name ?? "";
  getElement("undo-aoi").disabled = !undoStack.length;
}

function recordUndoState() {
  undoStack.push(JSON.stringify(aois));
}

function addAoi(canvas, shape, points, name) {
  let number = 1;
  const page = JSON.parse(canvas.dataset.pages)[0];
  while (aois.some(aoi => aoi.page === page && aoi.name === `aoi_${number}`)) number++;
  recordUndoState();
  aois.push(selected = {page, name: name ?? `aoi_${number}`, shape, points});
  return selected;
}

function hasArea({shape, points}) {
  const [[x0, y0], ...others] = points, [left, top, right, bottom] = computeBounds(points);
  if (shape !== "polygon") return right - left >= MIN_DRAG && bottom - top >= MIN_DRAG;
  return others.some(([x1, y1]) => others.some(([x2, y2]) => (x1 - x0) * (y2 - y0) - (x2 - x0) * (y1 - y0) > MIN_DRAG ** 2));
}

// End a gesture. One that left its AOI without an area is undone.
function finishGesture(isNew) {
  openPolygon = null;
  if (selected && !hasArea(selected)) return undoChange();
  drawAll();
  if (isNew) getElement("aoi-name").select();
}

function undoChange() {
  if (undoStack.length) aois = JSON.parse(undoStack.pop());
  selected = openPolygon = null;
  drawAll();
}

function deleteSelected() {
  recordUndoState();
  aois = aois.filter(aoi => aoi !== selected);
  selected = openPolygon = null;
  drawAll();
}

function locatePointer(canvas, event) {
  const {left, top, width, height} = canvas.getBoundingClientRect();
  return [(event.clientX - left) / width, (event.clientY - top) / height].map(value => Math.min(1, Math.max(0, value)));
}

// Return a function that applies a drag from `start`, which began on `target`, to a new position.
function beginDrag(canvas, target, start) {
  if (target.handleIndex === undefined && !target.aoi) {
    const aoi = addAoi(canvas, getElement("aoi-shape").value, [start, start]);
    return point => { aoi.points = [start, point]; };
  }
  recordUndoState();
  const index = target.handleIndex, original = listHandlePoints(selected), points = selected.points;
  if (index === undefined) return ([x, y]) => { selected.points = points.map(point => [point[0] + x - start[0], point[1] + y - start[1]]); };
  return point => { selected.points = selected.shape === "polygon" ? original.with(index, point) : [original[(index + 2) % 4], point]; };
}

// Replace an AOI of the layout by an editable copy.
function copyLayoutAoi(canvas, element) {
  const {width, height} = canvas.viewBox.baseVal, box = element.getBBox();
  const points = [[box.x, box.y], [box.x + box.width, box.y + box.height]].map(([x, y]) => [x / width, y / height]);
  addAoi(canvas, "rectangle", points, element.dataset.layout);
}

function handlePointerDown(event) {
  if (!isEditing() || event.button) return;
  event.preventDefault();
  document.activeElement.blur();
  const canvas = event.currentTarget, start = locatePointer(canvas, event);
  const target = event.shiftKey ? canvas : event.target;
  const isOnUserAoi = target.aoi || target.handleIndex !== undefined;
  if (openPolygon && canvas === selectedCanvas) {
    if (target.handleIndex !== undefined) return finishGesture(true);
    openPolygon.points.push(start);
    return drawAll();
  }
  if (openPolygon) finishGesture(false);
  selectedCanvas = canvas;
  if (!isOnUserAoi && getElement("aoi-shape").value === "polygon") {
    openPolygon = addAoi(canvas, "polygon", [start]);
    return drawAll();
  }
  selected = isOnUserAoi ? target.aoi ?? selected : null;
  let applyDrag = null;
  canvas.setPointerCapture(event.pointerId);
  canvas.onpointermove = move => {
    const point = locatePointer(canvas, move);
    if (!applyDrag && Math.hypot(point[0] - start[0], point[1] - start[1]) < MIN_DRAG) return;
    (applyDrag ??= beginDrag(canvas, target, start))(point);
    drawCanvas(canvas);
  };
  canvas.onlostpointercapture = () => {
    canvas.onpointermove = canvas.onlostpointercapture = null;
    if (!applyDrag && event.ctrlKey && "editable" in target.dataset) copyLayoutAoi(canvas, target);
    if (applyDrag) finishGesture(!isOnUserAoi); else drawAll();
  };
}

function handleKey(event) {
  if (!isEditing()) return;
  if (event.target.matches("#aoi-name, select")) {
    if (event.key === "Enter") event.target.blur();
    return;
  }
  if (event.key === "z" && (event.ctrlKey || event.metaKey)) return undoChange();
  if (!selected) return;
  if (event.key === "Enter" && openPolygon) finishGesture(true);
  else if (event.key === "Delete" || (event.key === "Escape" && openPolygon)) deleteSelected();
  else if (event.key in NUDGE_STEPS) {
    const {width, height} = selectedCanvas.viewBox.baseVal, [dx, dy] = NUDGE_STEPS[event.key];
    recordUndoState();
    selected.points = selected.points.map(([x, y]) => [x + dx / width, y + dy / height]);
    drawAll();
  } else return;
  event.preventDefault();
}

// Return why a table of AOIs cannot have `name` for the selected one, or the empty string.
function findNameProblem(name) {
  const toColumnName = text => text.toLowerCase().split(/[^\p{L}\p{N}_]+/u).filter(Boolean).join("_");
  const column = toColumnName(name);
  const other = aois.find(aoi => aoi !== selected && toColumnName(aoi.name) === column && aoi.name.toLowerCase() !== name.toLowerCase());
  if (!/[\p{L}\p{N}]/u.test(name)) return "A name needs a letter or a digit.";
  if (other) return `That name is too close to "${other.name}". Use the same spelling, or another name.`;
  const isShuffled = selectedCanvas.querySelector(`rect[data-layout="${column}"]:not([data-editable])`);
  return isShuffled ? "Options are shuffled, so an option has no fixed position. Use another name." : "";
}

// Quote a cell, with an apostrophe before text that a spreadsheet would run as a formula.
function formatCell(text) {
  const isFormula = /^'*\s*[=+@-]/.test(text) && !/^'*[-+]?[\d.]+$/.test(text);
  return `"${isFormula ? "'" : ""}${text.replaceAll('"', '""')}"`;
}

function saveAois() {
  if (openPolygon) finishGesture(false);
  if (!aois.length) return alert("There is no AOI to save. To remove them all, delete aois.csv.");
  const formatNumber = value => value.toFixed(5);
  const rows = aois.map(({page, name, shape, points}) => [
    formatCell(page), formatCell(name), shape,
    ...shape === "polygon" ? ["", "", "", ""] : computeBounds(points).map(formatNumber),
    shape === "polygon" ? formatCell(points.map(point => point.map(formatNumber).join(" ")).join("; ")) : "",
    "fractions",
  ].join(","));
  const text = ["\ufeffitem,name,shape,left,top,right,bottom,points,units", ...rows, ""].join("\r\n");
  const href = URL.createObjectURL(new Blob([text], {type: "text/csv"}));
  Object.assign(document.createElement("a"), {href, download: "aois.csv"}).click();
  savedJson = JSON.stringify(aois);
}

for (const canvas of canvases) canvas.addEventListener("pointerdown", handlePointerDown);
document.addEventListener("keydown", handleKey);
getElement("edit-aois").addEventListener("change", () => finishGesture(false));
getElement("aoi-name").addEventListener("change", ({target}) => {
  const name = target.value.trim(), problem = selected ? findNameProblem(name) : "";
  if (problem) alert(problem);
  else if (selected) {
    recordUndoState();
    selected.name = name;
  }
  drawAll();
});
getElement("delete-aoi").addEventListener("click", deleteSelected);
getElement("undo-aoi").addEventListener("click", undoChange);
getElement("save-aois").addEventListener("click", saveAois);
window.addEventListener("beforeunload", event => { if (JSON.stringify(aois) !== savedJson) event.preventDefault(); });
drawAll();
