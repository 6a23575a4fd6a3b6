// Loads one scene at a time, and handles the controls.

let scene, time = 0, lastFrameMs = null;  // lastFrameMs is null while paused
let isDragging = false, frameRequestId;
const PRINT_WIDTH_PX = 1000;
const MEASURE_DECIMALS = [0, 2, 2, 2, 0];  // count, dwell time, mean duration, first fixation, visits
const sceneItems = [...getElement("scene").options].map(option => option.dataset.item);

// Decode base64 float32 values into `columnCount` arrays of equal length.
function decodeColumns(text, columnCount) {
  const binary = atob(text), bytes = new Uint8Array(binary.length);
  for (let i = 0; i < binary.length; i++) bytes[i] = binary.charCodeAt(i);
  const values = new Float32Array(bytes.buffer), length = values.length / columnCount;
  return Array.from({length: columnCount}, (_, i) => values.subarray(i * length, (i + 1) * length));
}

// Return the starts and the ends of the intervals without valid samples.
function findLosses({samples: [times], sampleInterval, duration}) {
  const starts = [], ends = [];
  for (let i = 0; i <= times.length && setup.hasSamples; i++) {
    const start = i ? times[i - 1] + sampleInterval : 0, end = times[i] ?? duration;
    if (end - start > (i && i < times.length ? 0.75 : 1.5) * sampleInterval) { starts.push(start); ends.push(end); }
  }
  return [starts, ends];
}

// Return the diameters that the pupil's trace spans, or null. A minimum span keeps noise small.
function findPupilRange(diameters) {
  const sorted = diameters.filter(Boolean).sort();
  if (!sorted.length) return null;
  const low = sorted[0], high = sorted.at(-1), margin = Math.max(0, 0.1 * high - (high - low)) / 2;
  return [low - margin, high + margin];
}

function loadScene(index) {
  getElement("scene").selectedIndex = index;
  getElement("scene-title").textContent = getElement("scene").options[index].text;
  getElement("not-found").hidden = true;
  getElement("previous").disabled = index === 0;
  getElement("next").disabled = index === getElement("scene").length - 1;
  scene = JSON.parse(getElement(`scene-${index}`).textContent);
  getElement("alignment-control").hidden = !scene.recorded;
  if (scene.recorded && !getElement("show-aligned").checked) {
    scene = {...scene.recorded, alignment: "These are the positions as recorded, which the dataset does not use."};
  }
  getElement("words-control").hidden = !scene.fixationWords.some(Boolean);
  scene.samples = decodeColumns(scene.samples, 3);
  scene.fixations = decodeColumns(scene.fixations, 4);
  scene.pupil = decodeColumns(scene.pupil, 2);
  scene.pupilRange = findPupilRange(scene.pupil[1]);
  scene.blinks = decodeColumns(scene.blinks, 2);
  scene.losses = findLosses(scene);
  if (scene.imageIndex !== null) {
    scene.image = Object.assign(new Image(), {onload: drawFrame, src: getElement(`image-${scene.imageIndex}`).textContent});
  }
  getElement("scrub").max = scene.duration;
  updateSidebar();
  seekTo(lastFrameMs === null ? scene.duration : 0);
}

// Return the indices of the scenes that show an item. An exact match precedes one that ignores case.
function findScenes(item) {
  const id = sceneItems.includes(item) ? item : sceneItems.find(other => other.toLowerCase() === item.toLowerCase());
  return [...sceneItems.keys()].filter(index => sceneItems[index] === id);
}

// Return "#item=ID", "#item=ID&visit=2", or "#scene=3" for a scene without an item. Numbers start at 1.
function formatFragment(index) {
  const item = sceneItems[index];
  if (!item) return `#scene=${index + 1}`;
  const visit = findScenes(item).indexOf(index) + 1;
  return `#item=${encodeURIComponent(item)}${visit > 1 ? `&visit=${visit}` : ""}`;
}

function loadFromFragment() {
  const parameters = new URLSearchParams(location.hash.slice(1).replaceAll("+", "%2B"));
  const defaultIndex = setup.initialScene ?? 0, item = parameters.get("item");
  const index = item ? findScenes(item)[(parameters.get("visit") ?? 1) - 1] :
    parameters.has("scene") ? parameters.get("scene") - 1 : defaultIndex;
  const isFound = index in sceneItems;
  loadScene(isFound ? index : defaultIndex);
  getElement("not-found").hidden = isFound;
  getElement("not-found").textContent = `This replay has no page for ${[...parameters].flat().join(" ")}, so another is shown.`;
}

function updateSidebar() {
  const {countedFixations, quality, note, visitCount, aoiRows, alignment, isUnreliable} = scene;
  getElement("total").textContent = countedFixations === null ? `${scene.fixationAois.length} fixations` :
    `${countedFixations} fixations${isUnreliable ? "" : " in the counted AOIs"}${visitCount > 1 ? `, over ${visitCount} visits` : ""}`;
  getElement("note").hidden = !(note && setup.hasSamples);
  getElement("note").textContent = `A dataset has no counts for this page: ${note}.`;
  Object.assign(getElement("alignment"), {hidden: !alignment, textContent: alignment, className: isUnreliable ? "warning" : "muted"});
  getElement("counts").hidden = !aoiRows.length;
  getElement("counts").tBodies[0].replaceChildren(...aoiRows.map(({name, isCounted, measures}) => {
    const row = Object.assign(document.createElement("tr"), {className: isCounted ? "" : "uncounted"});
    row.append(Object.assign(document.createElement("th"), {textContent: name}));
    measures.forEach((value, i) => { row.insertCell().textContent = value?.toFixed(MEASURE_DECIMALS[i]) ?? "–"; });
    return row;
  }));
  sortTable(getElement("counts"));
  getElement("eyes").textContent = scene.eyeSummary;
  getElement("pupil-key").hidden = !scene.pupilRange;
  const formatPercent = (name, label) => name in quality && `${Math.round(100 * quality[name])}% ${label}`;
  getElement("quality").textContent = setup.hasSamples ? [
    formatPercent("tracked", "tracked"), viewRight === 1 && formatPercent("off_screen", "off the screen"),
    formatPercent("off_aois", "off all AOIs"), quality.noise_deg && `noise ${quality.noise_deg.toFixed(2)}°`,
    quality.rate_hz && `${Math.round(quality.rate_hz)} Hz`,
  ].filter(Boolean).join(", ") : "This file lists fixations, and has no samples.";
}

function drawFrame() {
  drawPage(scene, time);
  drawTimelines(scene, time);
  const [starts, ends] = scene.fixations, index = bisectRight(starts, time) - 1;
  const isFixating = index >= 0 && time < ends[index];
  const aoiNames = isFixating ? scene.fixationAois[index].split("|").filter(Boolean) : [];
  const isBlinking = bisectRight(scene.blinks[0], time) > bisectRight(scene.blinks[1], time);
  getElement("current-fixation").textContent = isBlinking ? "Blink" : !isFixating ? "\u00a0" : `Fixation ${index + 1} of ${starts.length}, ` +
    `${Math.round(1000 * (ends[index] - starts[index]))} ms${aoiNames.length ? `, on ${aoiNames.join(" and ")}` : ""}` +
    (scene.fixationWords[index] ? `: \u201c\u2068${scene.fixationWords[index][0]}\u2069\u201d` : "");
  for (const row of getElement("counts").tBodies[0].rows) row.classList.toggle("fixated", aoiNames.includes(row.cells[0].textContent));
  getElement("clock").textContent = `${(scene.clockOffset + time).toFixed(2)} of ${(scene.clockOffset + scene.duration).toFixed(2)} s`;
}

function seekTo(targetTime) {
  getElement("scrub").value = time = clamp(targetTime, 0, scene.duration);
  drawFrame();
}

// Seek on user input. Playback pauses at the end, where it would otherwise load the next scene.
function scrubTo(targetTime) {
  const isAtEnd = targetTime >= 0.999 * scene.duration;
  if (isAtEnd) setPlaying(false);
  seekTo(isAtEnd ? scene.duration : targetTime);
}

function changeScene(offset) {
  const index = clamp(getElement("scene").selectedIndex + offset, 0, getElement("scene").length - 1);
  loadScene(index);
  history.replaceState(null, "", formatFragment(index));
}

function setPlaying(isPlaying) {
  cancelAnimationFrame(frameRequestId);
  lastFrameMs = isPlaying ? performance.now() : null;
  getElement("play").textContent = isPlaying ? "Pause" : "Play";
  if (!isPlaying) return;
  if (time >= scene.duration) seekTo(0);
  frameRequestId = requestAnimationFrame(function advanceFrame(nowMs) {
    if (!isDragging) seekTo(time + clamp(nowMs - lastFrameMs, 0, 250) / 1000 * getElement("speed").value);
    lastFrameMs = nowMs;
    if (time >= scene.duration && getElement("next").disabled) return setPlaying(false);
    if (time >= scene.duration) changeScene(1);
    frameRequestId = requestAnimationFrame(advanceFrame);
  });
}

// Seek to the midpoint of the next fixation (`direction` 1) or of the previous one (-1).
function stepFixation(direction) {
  const [starts, ends] = scene.fixations, midpoints = starts.map((start, i) => (start + ends[i]) / 2);
  const index = direction > 0 ? bisectRight(midpoints, time) : bisectRight(midpoints, time - 1e-3) - 1;
  setPlaying(false);
  seekTo(midpoints[index] ?? (direction > 0 ? scene.duration : 0));
}

// `getInterval` returns the times at the left and right edges of `canvas`.
function enableScrubbing(canvas, getInterval) {
  canvas.onpointerdown = event => {
    const [startTime, endTime] = getInterval();
    const handleMove = ({offsetX}) => scrubTo(startTime + clamp(offsetX / canvas.clientWidth, 0, 0.9999) * (endTime - startTime));
    canvas.setPointerCapture(event.pointerId);
    canvas.onpointermove = handleMove;
    canvas.onlostpointercapture = () => { canvas.onpointermove = null; };
    handleMove(event);
  };
}

getElement("play").onclick = () => setPlaying(lastFrameMs === null);
getElement("previous").onclick = () => changeScene(-1);
getElement("next").onclick = () => changeScene(1);
getElement("scene").onchange = () => changeScene(0);
getElement("scrub").oninput = event => scrubTo(Number(event.target.value));
onpointerdown = event => { isDragging = event.button === 0 && event.target.matches("#scrub, #overview, #traces"); };
onpointerup = onpointercancel = () => { isDragging = false; };
getElement("show-aligned").onchange = () => {
  const currentTime = time;
  loadScene(getElement("scene").selectedIndex);
  seekTo(currentTime);
};
getElement("layers").onchange = onresize = onafterprint = drawFrame;
onbeforeprint = () => drawPage(scene, time, PRINT_WIDTH_PX, PRINT_WIDTH_PX / setup.aspect);
onhashchange = loadFromFragment;
enableScrubbing(getElement("overview"), () => [0, scene.duration]);
enableScrubbing(getElement("traces"), () => getTraceWindow(scene, time));
onkeydown = event => {
  const action = {
    " ": () => setPlaying(lastFrameMs === null), ArrowLeft: () => stepFixation(-1), ArrowRight: () => stepFixation(1),
    PageUp: () => changeScene(-1), PageDown: () => changeScene(1),
  }[event.key];
  const isOnControl = event.target.matches("button, select, option, summary, th, input:not(#scrub)");
  if (!action || isOnControl || event.altKey || event.ctrlKey || event.metaKey) return;
  event.preventDefault();
  action();
};
loadFromFragment();
