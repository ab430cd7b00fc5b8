// Lists text that has too little contrast, names in code that are broken across lines, and headings that overlap.
(() => {
  const context = new OffscreenCanvas(1, 1).getContext("2d", { willReadFrequently: true }), faults = new Set(), lights = new Map();
  const light = (colours) => {
    if (lights.has(`${colours}`)) return lights.get(`${colours}`);
    for (const colour of colours) Object.assign(context, { fillStyle: colour }).fillRect(0, 0, 1, 1);
    const [red, green, blue] = [...context.getImageData(0, 0, 1, 1).data].map((level) => (level <= 10 ? level / 3294.6 : ((level / 255 + 0.055) / 1.055) ** 2.4));
    return lights.set(`${colours}`, 0.2126 * red + 0.7152 * green + 0.0722 * blue + 0.05).get(`${colours}`);
  };
  const grounds = (element) => (element ? [...grounds(element.parentElement), getComputedStyle(element).backgroundColor] : []);
  const walker = document.createTreeWalker(document.body, NodeFilter.SHOW_TEXT), range = document.createRange();
  for (let node, left = 4000; left > 0 && (node = walker.nextNode()); left--) {
    const element = node.parentElement;
    if (!node.data.trim() || !element.checkVisibility({ visibilityProperty: true }) || element.closest("button:disabled, svg, textarea")) continue;
    const [ground, ink] = [light(grounds(element)), light([...grounds(element), getComputedStyle(element).color])];
    if (Math.max(ground / ink, ink / ground) < 4.5) faults.add(`faint: ${element.className} ${getComputedStyle(element).color}`);
    for (const { 0: name, index } of element.closest("pre, code") ? node.data.matchAll(/\w{2,}/g) : []) {
      range.setStart(node, index);
      range.setEnd(node, index + name.length);
      if (new Set([...range.getClientRects()].filter((box) => box.width > 0).map((box) => box.top)).size > 1) faults.add(`broken: ${name}`);
    }
  }
  for (const cell of document.querySelectorAll(".lane > span:not(.track), #strip button")) {
    if (cell.scrollWidth > cell.clientWidth + 1) faults.add(`overlaps: ${cell.textContent}`);
  }
  return [...faults];
})();
