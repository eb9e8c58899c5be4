"use strict";
const byId = (id) => document.getElementById(id);
const amount = (number) => number.toLocaleString("en");
const counted = (number, noun) => `${amount(number)} ${noun}${number === 1 ? "" : "s"}`;

// Strings become text nodes, so nothing from the data, a model or the address is read as markup.
function element(tag, className, ...children) {
  const node = document.createElement(tag);
  if (className) node.className = className;
  for (const child of children.flat(Infinity)) if (child) node.append(child);
  return node;
}

function button(className, text, action) {
  const node = element("button", className, text);
  node.type = "button";
  node.addEventListener("click", () => action(node));
  return node;
}
