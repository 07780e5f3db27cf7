// An object detector made by vj, for browsers, workers and Node. It needs no other file, and sends nothing anywhere.
//
//     import { detect } from "./FILE.mjs";
//     const objects = await detect(imageData);   // [{ x, y, width, height, score, label }], best first
//     const more = await detect(imageData, { threshold: 0.2 });

/** The names of its classes. Without any, each label is "". */
export const labels = [/* LABELS */];

const CODE = "BASE64_CODE";
const PAGE_BYTES = 65536;
const WORKSPACE_FULL = -2;
const DETECTION_BYTES = 32; // A vj_detection: four int32, a float64, a pointer and an int32.

let instance;

async function instantiate() {
  const bytes = Uint8Array.from(atob(CODE), (character) => character.charCodeAt(0));
  const { exports } = (await WebAssembly.instantiate(bytes)).instance;
  return { exports, start: exports.memory.buffer.byteLength };
}

/** Finds the objects in RGBA pixels, as ImageData has them. The pixels may change as soon as the call returns. */
export async function detect({ data, width, height }, { threshold } = {}) {
  const isSize = Number.isInteger(width) && Number.isInteger(height) && width > 0 && height > 0;
  if (!isSize || data?.length !== 4 * width * height) {
    throw new TypeError("detect needs { data, width, height }, with four bytes of data a pixel");
  }
  if (threshold !== undefined && (typeof threshold !== "number" || Number.isNaN(threshold))) {
    throw new TypeError("the threshold must be a number");
  }
  const pixels = new Uint8Array(data);
  const { exports, start } = await (instance ??= instantiate());
  let workspaceBytes = exports.model_workspace(width, height);
  if (workspaceBytes <= 0) throw new RangeError(`a picture of ${width}x${height} is too large`);

  // A crowd that does not fit is tried again with more room.
  for (let capacity = 1024; ; ) {
    const picture = start + capacity * DETECTION_BYTES;
    const workspace = picture + pixels.length;
    const missing = workspace + workspaceBytes - exports.memory.buffer.byteLength;
    if (missing > 0) exports.memory.grow(Math.ceil(missing / PAGE_BYTES));
    new Uint8Array(exports.memory.buffer).set(pixels, picture);
    const least = threshold ?? exports.model_threshold();
    const count = exports.model_detect_above(
      least, picture, width, height, 4 * width, 4, workspace, workspaceBytes, start, capacity,
    );
    if (count === WORKSPACE_FULL) workspaceBytes *= 2;
    else if (count === capacity) capacity *= 16;
    else return objectsIn(new DataView(exports.memory.buffer, start), count);
  }
}

function objectsIn(found, count) {
  return Array.from({ length: count }, (_, number) => {
    const at = number * DETECTION_BYTES;
    const integer = (offset) => found.getInt32(at + offset, true);
    return {
      x: integer(0),
      y: integer(4),
      width: integer(8),
      height: integer(12),
      score: found.getFloat64(at + 16, true),
      label: labels[integer(28)] ?? "",
    };
  });
}
