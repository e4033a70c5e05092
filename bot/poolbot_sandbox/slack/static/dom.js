// Every node on the page is built here. Strings become text nodes, so nothing that a user or app sends is ever markup.

function fill(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") node.addEventListener(name, value);
    else if (value !== undefined && value !== false) node.setAttribute(name, value === true ? "" : value);
  }
  node.append(...children.flat(Infinity).filter((child) => child || child === 0));
  return node;
}

/** el("p.note", {title: "x", click: handler}, "text", child) */
export function el(selector, attributes = {}, ...children) {
  const [tag, ...classes] = selector.split(".");
  const node = fill(document.createElement(tag), attributes, children);
  node.classList.add(...classes.filter(Boolean));
  return node;
}

export function svg(tag, attributes = {}, ...children) {
  return fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

/** Make `parent` show `items`, each [data, build]. A node whose data is unchanged stays, and so keeps its focus. */
export function sync(parent, items) {
  const old = new Map([...parent.children].map((node) => [node.builtFrom, node]));
  const nodes = items.map(([data, build]) => {
    const builtFrom = JSON.stringify(data);
    return old.get(builtFrom) ?? Object.assign(build(), { builtFrom });
  });
  for (const node of [...parent.children]) if (!nodes.includes(node)) node.remove();
  nodes.forEach((node, n) => parent.children[n] === node || parent.insertBefore(node, parent.children[n] ?? null));
}
