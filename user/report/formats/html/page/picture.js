/* Saves panels as a PNG. A chart is a canvas with its words in elements, so both are copied. */
/* global make, themeValue */
/* exported savePicture */
"use strict";

const PICTURE_MARGIN = 10;
const CAPTION_HEIGHT = 28;
const NOT_PICTURED = "button, .cursor, .row-mark";

/* Word by word, as a text may run over several lines. */
function paintText(context, node) {
  const range = document.createRange();

  for (const word of node.data.matchAll(/\S+/g)) {
    range.setStart(node, word.index);
    range.setEnd(node, word.index + word[0].length);
    const { left, top, height } = range.getBoundingClientRect();

    context.fillText(word[0], left, top + height / 2);
  }
}

function paintNode(context, node) {
  (node instanceof Text ? paintText : paintElement)(context, node);
}

function paintElement(context, element) {
  const { left, top, width, height } = element.getBoundingClientRect();
  const style = getComputedStyle(element);

  if (element.matches(NOT_PICTURED) || style.display === "none")
    return;
  context.save();
  if (style.overflowX !== "visible") {
    context.beginPath();
    context.rect(left, top, width, height);
    context.clip();
  }
  context.fillStyle = style.backgroundColor;
  context.fillRect(left, top, width, height);
  context.fillStyle = style.color;
  context.font = `${style.fontWeight} ${style.fontSize} ${style.fontFamily}`;
  if (element instanceof HTMLCanvasElement)
    context.drawImage(element, left, top, width, height);
  else if (element instanceof HTMLSelectElement)
    context.fillText(element.value, left, top + height / 2);
  else
    element.childNodes.forEach(node => paintNode(context, node));
  context.restore();
}

function savePicture(element, caption) {
  const box = element.getBoundingClientRect();
  const canvas = make("canvas");
  const context = canvas.getContext("2d");

  canvas.width = (box.width + 2 * PICTURE_MARGIN) * devicePixelRatio;
  canvas.height = (box.height + CAPTION_HEIGHT + 2 * PICTURE_MARGIN) * devicePixelRatio;
  context.fillStyle = themeValue("--paper");
  context.fillRect(0, 0, canvas.width, canvas.height);
  context.scale(devicePixelRatio, devicePixelRatio);
  context.translate(PICTURE_MARGIN, PICTURE_MARGIN);
  context.textBaseline = "middle";
  context.fillStyle = themeValue("--ink");
  context.font = "600 15px system-ui, sans-serif";
  context.fillText(caption, 0, CAPTION_HEIGHT / 2 - 2, box.width);
  context.translate(-box.left, CAPTION_HEIGHT - box.top);
  paintElement(context, element);
  Object.assign(make("a"), { download: "bpfsample.png", href: canvas.toDataURL() }).click();
}
