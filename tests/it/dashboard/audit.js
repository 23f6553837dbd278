// Returns what is wrong with the page: sideways scrolling, text under WCAG AA's contrast, unlabelled controls.
const faults = new Set();
if (document.documentElement.scrollWidth > innerWidth) faults.add("the page scrolls sideways");

const channels = (colour) => colour.match(/[\d.]+/g).map(Number);
function luminance(colour) {
  const [r, g, b] = channels(colour).map((value) => (value <= 10 ? value / 3294.6 : ((value / 255 + 0.055) / 1.055) ** 2.4));
  return 0.2126 * r + 0.7152 * g + 0.0722 * b + 0.05;
}
function ground(element) {
  const colour = getComputedStyle(element).backgroundColor;
  return channels(colour)[3] === 0 ? ground(element.parentElement) : colour;
}
for (const element of document.querySelectorAll("body *")) {
  if ([...element.childNodes].some((node) => node.nodeType === Node.TEXT_NODE && node.data.trim())) {
    const style = getComputedStyle(element);
    const [text, behind] = [element.tagName === "text" ? style.fill : style.color, ground(element)].map(luminance);
    if (Math.max(text / behind, behind / text) < 4.5) faults.add(`low contrast: ${element.outerHTML.slice(0, 80)}`);
  }
  if (element.matches("input:not([type=hidden]), select") && !element.labels.length) faults.add(`no label: ${element.name}`);
}
return [...faults];
