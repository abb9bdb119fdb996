// Elements are built and never parsed, so that a header or an LLM's text cannot become markup.

export const getElement = (id) => document.getElementById(id);

function createBuilder(namespace) {
  return (tag, attributes = {}, ...children) => {
    const element = document.createElementNS(namespace, tag);
    for (const [name, value] of Object.entries(attributes)) {
      if (typeof value === "function") element[name] = value;
      else if (value !== false) element.setAttribute(name, value);
    }
    element.append(...children.flat().filter((child) => child !== null));
    return element;
  };
}

export const createHtml = createBuilder("http://www.w3.org/1999/xhtml");
const createMath = createBuilder("http://www.w3.org/1998/Math/MathML");

const MATH_ATTRIBUTES = { math: { displaystyle: "true" }, mspace: { width: "0.18em" } };

/** Builds a tree from the server: a text, or an array of a tag and its children. */
export function buildTree(tree, isMath = false) {
  if (typeof tree === "string") return tree;
  const [tag, ...children] = tree;
  isMath ||= tag === "math";
  const elements = children.map((child) => buildTree(child, isMath));
  return isMath ? createMath(tag, MATH_ATTRIBUTES[tag], elements) : createHtml(tag, {}, elements);
}

export const createRow = (tag, cells) => createHtml("tr", {}, cells.map((cell) => createHtml(tag, {}, cell)));

/** Fills `select` from [value, label] pairs, and selects `selectedValue` if it is among them. */
export function setOptions(select, options, selectedValue = select.value) {
  select.replaceChildren(...options.map(([value, label]) => createHtml("option", { value }, label)));
  if (options.some(([value]) => value === selectedValue)) select.value = selectedValue;
}

export function formatNumber(value, digits = 3) {
  const rounded = Number(value.toPrecision(digits));
  const isPlain = rounded === 0 || (Math.abs(rounded) >= 1e-3 && Math.abs(rounded) < 1e5);
  return isPlain ? String(rounded) : rounded.toExponential().replace("e+", "e");
}
