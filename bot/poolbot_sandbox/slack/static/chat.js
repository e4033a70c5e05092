// The page: shows what the server says one user can see, and sends that user's gestures back.

import { mrkdwn, render } from "./blocks.js";
import { el, sync } from "./dom.js";

const $ = (id) => document.getElementById(id);
const HOME = "home";
let state, feed, user, place;
let thread = null;

async function act(gesture) {
  $("error").textContent = "";
  const request = { method: "POST", headers: { "Content-Type": "application/json" } };
  const { error } = await fetch("/page/act", { ...request, body: JSON.stringify({ user, ...gesture }) })
    .then((response) => response.json())
    .catch(() => ({ error: "The simulator has stopped." }));
  if (error) ($("modal").open ? $("modal-error") : $("error")).textContent = error;
  return !error;
}

/** Watch the workspace as one user. With no ID, the server picks. */
function follow(id = "") {
  user = id;
  feed?.close();
  const socket = (feed = new WebSocket(`ws://${location.host}/page/feed?user=${id}`));
  socket.onmessage = ({ data }) => {
    if (feed !== socket) return;
    const before = state?.user;
    state = JSON.parse(data);
    user = state.user;
    draw({ toEnd: user !== before });
  };
  socket.onclose = () => {
    if (feed !== socket) return;
    showStatus("The simulator has stopped", false);
    setTimeout(() => feed === socket && follow(id), 2000);
  };
}

function showStatus(text, good) {
  if ($("status").textContent !== text) $("status").textContent = text;
  $("status").classList.toggle("good", good);
}

function send(text) {
  $("messages").scrollTop = $("messages").scrollHeight;
  const sent = act({ do: "send", text, channel: place, thread });
  replyTo(null);
  return sent;
}

function replyTo(ts) {
  const prefix = `@${state.names[state.bot]} `;
  if (ts) $("composer").value ||= prefix;
  else if ($("composer").value === prefix) $("composer").value = "";
  thread = ts;
  $("replying").hidden = !ts;
  $("suggestions").hidden = Boolean(ts); // slash commands do not work in threads
  if (ts) $("composer").focus();
}

function go(id) {
  place = id;
  $("error").textContent = "";
  replyTo(null);
  if (id === HOME && state.has_home) act({ do: "home" });
  draw({ toEnd: true });
}

function dialogForm(id, { title, body, cancel, submit, style = "primary", onSubmit }) {
  const cancelled = () => {
    $(id).dispatchEvent(new Event("cancel")); // as Escape does
    $(id).close();
  };
  const buttons = [
    el("button.button", { type: "button", click: cancelled }, cancel),
    submit && el(`button.button.${style}`, {}, submit),
  ];
  const submitted = (event) => {
    event.preventDefault();
    onSubmit(Object.fromEntries(new FormData(event.target)));
  };
  const problem = el("p.problem", { id: `${id}-error`, role: "alert" });
  return el("form", { submit: submitted }, el("h2", { id: `${id}-title` }, title), body, problem, el("footer", {}, buttons));
}

function blocksOf({ blocks }, on, version) {
  return render(blocks, state.names, (button, { confirm }) => {
    const click = () => act({ do: "click", on, version, button });
    if (!confirm) return click();
    const form = dialogForm("confirm", {
      title: confirm.title.text,
      body: render([{ type: "section", text: confirm.text }], state.names),
      cancel: confirm.deny.text,
      submit: confirm.confirm.text,
      style: confirm.style,
      onSubmit: () => {
        $("confirm").close();
        click();
      },
    });
    $("confirm").replaceChildren(form);
    $("confirm").showModal();
  });
}

function messageNode(message) {
  const name = state.names[message.user];
  const fromBot = message.user === state.bot;
  const when = new Date(message.ts * 1000);
  const shade = state.users.findIndex(({ id }) => id === message.user);
  return el(
    `article.message.${fromBot ? "bot" : "person"}.${message.thread_ts ? "reply" : ""}.${message.ephemeral ? "ephemeral" : ""}`,
    { "data-ts": message.ts },
    fromBot
      ? el("img.avatar", { src: "icon.svg", alt: "" })
      : el(`div.avatar.shade${shade}`, { "aria-hidden": "true" }, name[0].toUpperCase() + name.replace(/\D/g, "")),
    el(
      "div.body",
      {},
      el(
        "div.byline",
        {},
        el("strong", {}, name),
        fromBot && el("span.badge", {}, "APP"),
        el("time", { datetime: when.toISOString() }, when.toLocaleTimeString([], { hour: "numeric", minute: "2-digit" })),
        message.ephemeral && el("span", {}, "Only visible to you"),
        !message.ephemeral && message.edits > 0 && el("span", {}, "(edited)"),
        !message.ephemeral &&
          el("button.link.to-thread", { click: () => replyTo(message.thread_ts ?? message.ts) }, "Reply in thread"),
      ),
      message.blocks ? blocksOf(message, message.ts, message.edits) : el("div.prose", {}, mrkdwn(message.text, state.names)),
    ),
  );
}

function drawMessages(toEnd) {
  const pane = $("messages");
  const atEnd = pane.scrollHeight - pane.scrollTop - pane.clientHeight < 40;
  const here = state.messages.filter((message) => message.channel === place);
  const known = new Set(here.map((message) => message.ts));
  const root = (message) => (known.has(message.thread_ts) ? message.thread_ts : message.ts);
  here.sort((a, b) => root(a).localeCompare(root(b)) || a.ts.localeCompare(b.ts));
  sync(pane, here.map((message) => [message, () => messageNode(message)]));
  if (toEnd || atEnd) pane.scrollTop = pane.scrollHeight;
}

function drawPlaces() {
  const heading = (text) => [text, () => el("h2", {}, text)];
  const entry = (id, text) => [id, () => el("button.place", { "data-place": id, click: () => go(id) }, text)];
  sync($("places"), [
    heading("Channels"),
    ...state.channels.map(({ id, name }) => entry(id, `# ${name}`)),
    heading("Apps"),
    entry(HOME, `${state.names[state.bot]} Home`),
  ]);
  for (const node of $("places").querySelectorAll(".place")) {
    node.setAttribute("aria-current", node.dataset.place === place);
    if (node.dataset.place === place) $("title").textContent = node.textContent;
  }
}

function drawViews() {
  const { home, modal } = state.views;
  const absent = state.has_home ? "Nothing has been published here yet." : "This app's manifest has no Home tab.";
  sync($("home"), [[home ?? absent, () => (home ? blocksOf(home, HOME, home.hash) : el("p.hint", {}, absent))]]);
  if (!modal) return $("modal").close();
  const form = () =>
    dialogForm("modal", {
      title: modal.title.text,
      body: blocksOf(modal, "modal", modal.hash),
      cancel: modal.close?.text ?? "Cancel",
      submit: modal.submit?.text,
      onSubmit: (values) => act({ do: "submit", values }),
    });
  sync($("modal"), [[modal.hash, form]]); // errors leave the hash alone, so what was typed stays
  for (const node of $("modal").querySelectorAll("[data-for]")) node.textContent = modal.errors[node.dataset.for] ?? "";
  if (!$("modal").open && $("modal").dismissed !== modal.id) $("modal").showModal();
}

function draw({ toEnd }) {
  const bot = state.names[state.bot];
  if (place !== HOME && !state.channels.some(({ id }) => id === place)) place = state.channels[0].id;
  sync($("user"), state.users.map(({ id, name }) => [id, () => el("option", { value: id }, name)]));
  $("user").value = user;
  showStatus(`${bot} is ${state.connected ? "connected" : "not connected"}`, state.connected);
  $("composer").placeholder = `${state.command} help, or @${bot} help`;
  $("home").hidden = place !== HOME;
  $("messages").hidden = $("compose").hidden = place === HOME;
  const chip = (text) => el("button.suggestion", { type: "button", click: () => send(`${state.command} ${text}`) }, text);
  sync($("suggestions"), [...new Set(state.suggestions)].map((text) => [text, () => chip(text)]));
  drawPlaces();
  drawMessages(toEnd);
  drawViews();
}

$("compose").addEventListener("submit", async (event) => {
  event.preventDefault();
  const text = $("composer").value;
  if (!state || !text.trim()) return;
  $("composer").value = "";
  if (!(await send(text))) $("composer").value ||= text;
});
$("composer").addEventListener("keydown", ({ key }) => key === "Escape" && replyTo(null));
$("leave-thread").addEventListener("click", () => replyTo(null));
$("modal").addEventListener("cancel", () => {
  $("modal").dismissed = state.views.modal?.id; // or an update already on its way would reopen it
  act({ do: "dismiss" });
});
$("user").addEventListener("change", () => {
  $("error").textContent = "";
  follow($("user").value);
});
follow();
