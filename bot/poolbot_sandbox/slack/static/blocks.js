// Turns Block Kit into DOM. The server has validated it already.

import { chart } from "./chart.js";
import { el } from "./dom.js";

// Any other name is shown as :name:.
const EMOJI = {
  bar_chart: "📊", bulb: "💡", construction: "🚧", heavy_check_mark: "✔️", hourglass: "⌛", hourglass_flowing_sand: "⏳",
  information_source: "ℹ️", large_blue_circle: "🔵", large_green_circle: "🟢", large_orange_circle: "🟠",
  large_yellow_circle: "🟡", lock: "🔒", mag: "🔍", no_entry: "⛔", no_entry_sign: "🚫", question: "❓", red_circle: "🔴",
  rotating_light: "🚨", warning: "⚠️", white_check_mark: "✅", white_circle: "⚪", wrench: "🔧", x: "❌",
};
const STYLE_TAGS = { code: "code", bold: "strong", italic: "em", strike: "s" };
const MARK_TAGS = { "*": "strong", _: "em", "~": "s" };
const MRKDWN = /```\n?([^]+?)\n?```|`([^`\n]+)`|<([^<>|]+)(?:\|([^<>]*))?>|(?<!\w)([*_~])(\S(?:.*?\S)??)\5(?!\w)|:([a-z_]+):/g;

const emoji = (name) => (Object.hasOwn(EMOJI, name) ? EMOJI[name] : `:${name}:`);
const decode = (text) => text.replaceAll("&lt;", "<").replaceAll("&gt;", ">").replaceAll("&amp;", "&");
const mention = (text) => el("span.mention", {}, text);
// Looks like a link but goes nowhere: the hosts in a sandbox pool are made up.
const link = (url, label) => el("span.url", { title: url }, label || url);

function control(target, label, names) {
  if ("@#".includes(target[0])) return mention(target[0] + (names[target.slice(1)] ?? target.slice(1)));
  return target[0] === "!" ? mention(label || `@${target.slice(1)}`) : link(target, label);
}

export function mrkdwn(source, names) {
  const nodes = [];
  let end = 0;
  for (const match of source.matchAll(MRKDWN)) {
    const [whole, fenced, code, target, label, mark, marked, name] = match;
    nodes.push(decode(source.slice(end, match.index)));
    if (fenced || code) nodes.push(el(fenced ? "pre" : "code", {}, decode(fenced ?? code)));
    else if (target) nodes.push(control(decode(target), decode(label ?? ""), names));
    else nodes.push(mark ? el(MARK_TAGS[mark], {}, mrkdwn(marked, names)) : emoji(name));
    end = match.index + whole.length;
  }
  return [...nodes, decode(source.slice(end))];
}

function styled(node, style = {}) {
  return Object.entries(STYLE_TAGS).reduce((inner, [name, tag]) => (style[name] ? el(tag, {}, inner) : inner), node);
}

function table(block, draw) {
  const row = (tag) => (cells) =>
    el("tr", {}, cells.map((cell, n) => {
      const { align = "", is_wrapped: wrapped } = block.column_settings?.[n] ?? {};
      return el(`${tag}.${align}.${wrapped ? "wrapped" : ""}`, {}, draw(cell));
    }));
  const [head, ...body] = block.rows;
  return el("div.table", {}, el("table", {}, el("thead", {}, row("th")(head)), el("tbody", {}, body.map(row("td")))));
}

function input({ block_id: name, element, label, hint, optional }) {
  const common = { name, required: !optional, autofocus: element.focus_on_load };
  const placeholder = element.placeholder?.text;
  let field;
  if (element.options) {
    const options = element.options.map((option) => el("option", { value: option.value }, option.text.text));
    field = el("select", common, el("option", { value: "" }, placeholder ?? "Choose"), options);
  } else {
    const limits = { minlength: element.min_length, maxlength: element.max_length ?? 3000 };
    field = el(element.multiline ? "textarea" : "input", { ...common, ...limits, placeholder, autocomplete: "off" });
  }
  field.value = element.initial_value ?? element.initial_option?.value ?? "";
  return el(
    "div.field",
    {},
    el("label", {}, el("strong", {}, label.text), optional && el("span.hint", {}, " (optional)"), field),
    hint && el("div.hint", {}, hint.text),
    el("div.problem", { role: "alert", "data-for": name }),
  );
}

/** `press(index, button)` gets a button's place in reading order, which is how the server finds it. */
export function render(blocks, names, press) {
  let buttons = 0;
  const within = (selector) => (node) => el(selector, {}, node.elements.map(draw));
  const drawers = {
    plain_text: (node) => node.text,
    raw_text: (node) => node.text,
    mrkdwn: (node) => mrkdwn(node.text, names),
    text: (node) => styled(node.text, node.style),
    link: (node) => styled(link(node.url, node.text), node.style),
    user: (node) => control(`@${node.user_id}`, "", names),
    broadcast: (node) => mention(`@${node.range}`),
    emoji: (node) => emoji(node.name),
    rich_text: within("div.rich"),
    rich_text_section: within("div.prose"),
    rich_text_preformatted: within("pre"),
    rich_text_quote: within("blockquote.prose"),
    rich_text_list: (node) =>
      el(`${node.style === "ordered" ? "ol" : "ul"}.${node.indent ? "nested" : ""}`, {}, node.elements.map(within("li.prose"))),
    header: (node) => el("h3", {}, node.text.text),
    divider: () => el("hr"),
    context: (node) => el("div.context", {}, node.elements.map((part) => el("span.prose", {}, draw(part)))),
    section: ({ text, fields, accessory }) =>
      el(
        "div.section",
        {},
        el(
          "div.prose",
          {},
          text && draw(text),
          fields && el("div.fields", {}, fields.map((field) => el("div", {}, draw(field)))),
        ),
        accessory && draw(accessory),
      ),
    actions: within("div.actions"),
    button: (node) => {
      const index = buttons++;
      const attributes = { type: "button", "aria-label": node.accessibility_label, click: () => press(index, node) };
      return el(`button.button.${node.style ?? ""}`, attributes, node.text.text);
    },
    table: (node) => table(node, draw),
    data_visualization: chart,
    input,
  };
  const draw = (node) => drawers[node.type](node);
  return el("div.blocks", {}, blocks.map(draw));
}
