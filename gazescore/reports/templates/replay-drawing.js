// Draws a scene at a time in seconds: its page with the gaze, and its timelines.

const BLUE = "#1f5fbf", ORANGE = "#c2570c", GRAY = "#59626f", WORD_COLOR = "#2c8a4b";
const FIXATION_COLOR = "#cfe9d8", LOSS_COLOR = "#f5b7b1", CURSOR_COLOR = "#d6246e";
const BLINK_COLOR = "#b4bccb", PUPIL_COLOR = "#7a3db8", PUPIL_HEIGHT_SHARE = 0.3;  // of the lower traces
const MAX_DRAWN_FIXATIONS = 250, MAX_DRAWN_SAMPLES = 10000;  // more would hide the page
const TYPED_TEXT_SIZE = 0.028;  // of the screen's height
const TRACE_WINDOW_S = 10;
const HEAT_MAP_COLUMNS = 192, HEAT_MAP_SD = 0.02;  // the SD is a fraction of the screen's width

const getElement = id => document.getElementById(id);
const setup = JSON.parse(getElement("setup").textContent);
const [viewLeft, viewTop, viewRight, viewBottom] = setup.view;
const normalizeX = x => (x - viewLeft) / (viewRight - viewLeft);
const normalizeY = y => (y - viewTop) / (viewBottom - viewTop);
const clamp = (value, min, max) => Math.min(max, Math.max(min, value));

// Return the number of values in the ascending `times` that are at most `time`.
function bisectRight(times, time) {
  let low = 0, high = times.length;
  while (low < high) {
    const middle = (low + high) >> 1;
    if (times[middle] <= time) low = middle + 1; else high = middle;
  }
  return low;
}

// Clear and resize `canvas`. Return its context, and its width and height in CSS pixels.
function resetCanvas(canvas, width = canvas.clientWidth, height = canvas.clientHeight) {
  canvas.width = Math.max(1, width * devicePixelRatio);
  canvas.height = Math.max(1, height * devicePixelRatio);
  const context = canvas.getContext("2d");
  context.scale(devicePixelRatio, devicePixelRatio);
  context.font = "12px system-ui, sans-serif";
  return [context, width, height];
}

function addCirclePath(context, center, radius) {
  context.beginPath();
  context.arc(...center, radius, 0, 2 * Math.PI);
}

const spriteImages = new Map();  // by image index

// Draw the states of a page's controls, its selected options, and its typed text.
function drawPageChange(context, {sprites, highlights, typedText}, toPixels) {
  const toRectangle = box => {
    const [left, top] = toPixels(box[0], box[1]), [right, bottom] = toPixels(box[2], box[3]);
    return [left, top, right - left, bottom - top];
  };
  for (const [index, box] of sprites) {
    if (!spriteImages.has(index))
      spriteImages.set(index, Object.assign(new Image(), {onload: drawFrame, src: getElement(`image-${index}`).textContent}));
    if (spriteImages.get(index).naturalWidth) context.drawImage(spriteImages.get(index), ...toRectangle(box));
  }
  context.fillStyle = BLUE + "30";
  for (const box of highlights) context.fillRect(...toRectangle(box));
  if (!typedText) return;
  const [left, top, width, height] = toRectangle(typedText[1]);
  const fontSize = Math.min(0.62 * height, TYPED_TEXT_SIZE * toPixels(0, 1)[1]), lines = [""];
  context.save();
  context.font = `${fontSize}px "DejaVu Sans", Verdana, sans-serif`;
  context.fillStyle = "#1b2027";
  for (const word of typedText[0].split(/(?<= )/)) {
    if (lines.at(-1) && context.measureText(lines.at(-1) + word).width > width) lines.push("");
    lines[lines.length - 1] += word;
  }
  const lineHeight = Math.min(1.6 * fontSize, height / lines.length);
  const isRtl = /^[^\p{L}]*[\p{Script=Hebrew}\p{Script=Arabic}]/u.test(typedText[0]);
  context.direction = isRtl ? "rtl" : "ltr";
  lines.forEach((line, i) => context.fillText(line, isRtl ? left + width : left, top + (i + 0.72) * lineHeight, width));
  context.restore();
}

function drawPage(scene, time, ...canvasSize) {
  const [context, canvasWidth, canvasHeight] = resetCanvas(getElement("page"), ...canvasSize);
  const width = Math.min(canvasWidth, canvasHeight * setup.aspect), height = width / setup.aspect;
  const toPixels = (x, y) => [normalizeX(x) * width, normalizeY(y) * height];
  const toClampedPixels = (x, y) => [clamp(normalizeX(x), 0, 1) * width, clamp(normalizeY(y), 0, 1) * height];
  context.translate((canvasWidth - width) / 2, 0);
  context.beginPath();
  context.rect(0, 0, width, height);
  context.clip();
  context.fillStyle = "#eceef1";
  context.fill();
  if (scene.image?.naturalWidth) {
    const scale = Math.min(width / scene.image.width, height / scene.image.height);
    const imageWidth = scale * scene.image.width, imageHeight = scale * scene.image.height;
    context.imageSmoothingQuality = "high";
    context.drawImage(scene.image, (width - imageWidth) / 2, (height - imageHeight) / 2, imageWidth, imageHeight);
  }
  const change = scene.changes.findLast(change => change.time <= time);
  if (change) drawPageChange(context, change, toPixels);
  if (getElement("show-heat-map").checked) context.drawImage(scene.heatMap ??= renderHeatMap(scene), 0, 0, width, height);
  if (getElement("show-words").checked) drawFixatedWords(context, scene, time, toPixels);
  if (getElement("show-aois").checked) for (const aoi of scene.aois) drawAoi(context, aoi, toPixels);

  const [sampleTimes, x, y] = scene.samples, sampleCount = bisectRight(sampleTimes, time);
  if (getElement("show-samples").checked) {
    context.fillStyle = "#1b202770";
    for (let i = Math.max(0, sampleCount - MAX_DRAWN_SAMPLES); i < sampleCount; i++)
      context.fillRect(...toPixels(x[i], y[i]), 1.5, 1.5);
  }
  if (getElement("show-scanpath").checked) drawScanpath(context, scene, time, width, toPixels, toClampedPixels);
  if (setup.hasSamples && sampleCount && time - sampleTimes[sampleCount - 1] < 0.1) {
    addCirclePath(context, toClampedPixels(x[sampleCount - 1], y[sampleCount - 1]), 4);
    context.fillStyle = CURSOR_COLOR;
    context.fill();
  }
}

// Each fixation so far tints its word, so a word that is read again gets darker.
function drawFixatedWords(context, scene, time, toPixels) {
  const [starts, ends] = scene.fixations;
  context.fillStyle = WORD_COLOR + "30";
  context.strokeStyle = WORD_COLOR;
  context.lineWidth = 2;
  scene.fixationWords.slice(0, bisectRight(starts, time)).forEach((word, i) => {
    if (!word) return;
    const [left, top] = toPixels(word[1][0], word[1][1]), [right, bottom] = toPixels(word[1][2], word[1][3]);
    context.fillRect(left, top, right - left, bottom - top);
    if (time < ends[i]) context.strokeRect(left, top, right - left, bottom - top);
  });
}

// A circle's area shows the duration. A fixation outside the view is red, at the nearest edge.
function drawScanpath(context, scene, time, width, toPixels, toClampedPixels) {
  const [starts, ends, x, y] = scene.fixations, startedCount = bisectRight(starts, time);
  for (let i = Math.max(0, startedCount - MAX_DRAWN_FIXATIONS); i < startedCount; i++) {
    const isCurrent = time < ends[i], point = toClampedPixels(x[i], y[i]);
    const isOutsideView = String(point) !== String(toPixels(x[i], y[i]));
    context.globalAlpha = Math.max(0.35, 1 - (startedCount - i) / 30);
    context.strokeStyle = isOutsideView ? "#c0392b" : BLUE;
    context.lineWidth = isCurrent ? 2.5 : 1;
    if (i) {
      context.beginPath();
      context.moveTo(...toClampedPixels(x[i - 1], y[i - 1]));
      context.lineTo(...point);
      context.stroke();
    }
    addCirclePath(context, point, 2 + width / 55 * Math.sqrt(Math.min(4, Math.min(time, ends[i]) - starts[i])));
    context.fillStyle = context.strokeStyle + "40";
    context.fill();
    context.stroke();
  }
  context.globalAlpha = 1;
}

function drawAoi(context, aoi, toPixels) {
  const [left, top] = toPixels(aoi.left, aoi.top), [right, bottom] = toPixels(aoi.right, aoi.bottom);
  const width = right - left, height = bottom - top, center = [left + width / 2, top + height / 2];
  context.beginPath();
  if (aoi.shape === "ellipse") context.ellipse(...center, width / 2, height / 2, 0, 0, 2 * Math.PI);
  else if (aoi.shape === "polygon") for (const corner of aoi.corners) context.lineTo(...toPixels(...corner));
  else context.rect(left, top, width, height);
  context.closePath();
  context.strokeStyle = context.fillStyle = ORANGE;
  context.lineWidth = 1;
  context.stroke();
  const isRectangle = aoi.shape === "rectangle";
  context.textAlign = isRectangle ? "right" : "center";
  context.fillText(aoi.name, ...isRectangle ? [right - 4, top + 13] : center);
}

// Return a canvas with a Gaussian kernel at each of the scene's fixations, weighted by its duration.
function renderHeatMap(scene) {
  const width = HEAT_MAP_COLUMNS, height = Math.round(width / setup.aspect);
  const sd = HEAT_MAP_SD * width, radius = Math.ceil(3 * sd);
  const dwellTimes = new Float32Array(width * height), densities = new Float32Array(width * height);
  const [starts, ends, x, y] = scene.fixations;
  starts.forEach((start, i) => {
    const column = Math.floor(normalizeX(x[i]) * width), row = Math.floor(normalizeY(y[i]) * height);
    if (column >= 0 && column < width && row >= 0 && row < height) dwellTimes[row * width + column] += ends[i] - start;
  });
  dwellTimes.forEach((dwellTime, cell) => {
    const column = cell % width, row = (cell - column) / width;
    for (let r = Math.max(0, row - radius); dwellTime && r <= Math.min(height - 1, row + radius); r++)
      for (let c = Math.max(0, column - radius); c <= Math.min(width - 1, column + radius); c++)
        densities[r * width + c] += dwellTime * Math.exp(-((r - row) ** 2 + (c - column) ** 2) / (2 * sd * sd));
  });
  const maxDensity = densities.reduce((a, b) => Math.max(a, b), 1e-9), pixels = new ImageData(width, height);
  densities.forEach((density, cell) => {
    const fraction = density / maxDensity;
    pixels.data.set([255 - 60 * fraction ** 2, 215 * (1 - fraction), 20, 190 * Math.sqrt(fraction)], 4 * cell);
  });
  const canvas = new OffscreenCanvas(width, height);
  canvas.getContext("2d").putImageData(pixels, 0, 0);
  return canvas;
}

// Draw x and y against time, over bands for the fixations and the losses.
function drawTraces(context, width, height, scene, startTime, endTime) {
  const isDetailed = endTime - startTime < 60;
  const timeToX = time => (time - startTime) / (endTime - startTime) * width;
  const fractionToY = fraction => 2 + (height - 4) * (clamp(fraction, -0.05, 1.05) + 0.05) / 1.1;
  const drawBands = (starts, ends, color, gapPx) => {
    context.fillStyle = color;
    for (let i = bisectRight(ends, startTime); i < starts.length && starts[i] < endTime; i++)
      context.fillRect(timeToX(starts[i]), 0, timeToX(ends[i]) - timeToX(starts[i]) - gapPx, height);
  };
  context.fillStyle = "#f6f7f9";
  context.fillRect(0, 0, width, height);
  const [starts, ends, fixationX, fixationY] = scene.fixations, [times, x, y] = scene.samples;
  drawBands(starts, ends, FIXATION_COLOR, isDetailed ? 1 : 0);
  drawBands(...scene.losses, LOSS_COLOR, 0);
  drawBands(...scene.blinks, BLINK_COLOR, 0);
  const startIndex = bisectRight(times, startTime - 1e-6), endIndex = bisectRight(times, endTime);
  const stride = Math.ceil((endIndex - startIndex + 1) / (8 * width));
  for (const [values, centers, normalize, color] of [[x, fixationX, normalizeX, BLUE], [y, fixationY, normalizeY, ORANGE]]) {
    context.strokeStyle = context.fillStyle = color;
    context.beginPath();
    for (let i = startIndex; i < endIndex && setup.hasSamples; i += stride) {
      const isAfterGap = i < stride || times[i] - times[i - stride] > 1.9 * stride * scene.sampleInterval;
      context[isAfterGap ? "moveTo" : "lineTo"](timeToX(times[i]), fractionToY(normalize(values[i])));
    }
    context.stroke();
    context.globalAlpha = 0.45;
    for (let i = bisectRight(ends, startTime); i < starts.length && starts[i] < endTime && isDetailed; i++)
      context.fillRect(timeToX(starts[i]), fractionToY(normalize(centers[i])) - 1.5, timeToX(ends[i]) - timeToX(starts[i]) - 1, 3);
    context.globalAlpha = 1;
  }
}

// Draw the pupil's diameter against time, in the strip below `top`, with its range at the left.
function drawPupil(context, width, top, height, scene, startTime, endTime) {
  const [times, diameters] = scene.pupil, [low, high] = scene.pupilRange;
  context.strokeStyle = context.fillStyle = PUPIL_COLOR;
  context.beginPath();
  const first = Math.max(0, bisectRight(times, startTime) - 1);
  for (let i = first; i < times.length && times[i] <= endTime; i++) {
    if (!diameters[i]) continue;
    const x = (times[i] - startTime) / (endTime - startTime) * width;
    const isAfterGap = i === first || !diameters[i - 1] || times[i] - times[i - 1] > 0.25;
    context[isAfterGap ? "moveTo" : "lineTo"](x, top + 2 + (height - 4) * (high - diameters[i]) / (high - low));
  }
  context.stroke();
  context.fillText(high.toFixed(1), 3, top + 12);
  context.fillText(low.toFixed(1), 3, top + height - 3);
}

// Return the interval of the lower traces. It advances in whole windows, so that it can be clicked.
function getTraceWindow(scene, time) {
  const length = Math.min(TRACE_WINDOW_S, scene.duration) || 1;
  const startTime = clamp(Math.floor(time / length) * length, 0, Math.max(0, scene.duration - length));
  return [startTime, startTime + length];
}

function drawCursor(context, x, height) {
  context.fillStyle = CURSOR_COLOR;
  context.fillRect(x - 1, 0, 2, height);
}

function drawTimelines(scene, time) {
  const [startTime, endTime] = getTraceWindow(scene, time);
  const windowLength = endTime - startTime, duration = scene.duration || 1;
  let [context, width, height] = resetCanvas(getElement("overview"));
  if (scene.overview?.width !== context.canvas.width) {
    scene.overview = new OffscreenCanvas(1, 1);
    drawTraces(...resetCanvas(scene.overview, width, height), scene, 0, duration);
  }
  context.drawImage(scene.overview, 0, 0, width, height);
  context.strokeStyle = GRAY;
  context.strokeRect(startTime / duration * width + 0.5, 0.5, windowLength / duration * width - 1, height - 1);
  drawCursor(context, time / duration * width, height);

  [context, width, height] = resetCanvas(getElement("traces"));
  const pupilHeight = scene.pupilRange ? PUPIL_HEIGHT_SHARE * height : 0, gazeHeight = height - 16 - pupilHeight;
  drawTraces(context, width, gazeHeight, scene, startTime, endTime);
  if (scene.pupilRange) drawPupil(context, width, gazeHeight, pupilHeight, scene, startTime, endTime);
  context.fillStyle = GRAY;
  for (let second = Math.ceil(scene.clockOffset + startTime); second < scene.clockOffset + endTime; second++) {
    const x = (second - scene.clockOffset - startTime) / windowLength * width;
    context.fillRect(x, height - 16, 1, 14);
    context.fillText(`${second} s`, x + 3, height - 3);
  }
  drawCursor(context, (time - startTime) / windowLength * width, height - 16);
}
