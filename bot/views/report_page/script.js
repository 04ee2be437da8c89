"use strict";
// Members' text enters the page only as text nodes.
const PAGE = 50;
const SURE = ["clear", "likely", "possible", undefined];
const byId = (id) => document.getElementById(id);
const findings = JSON.parse(byId("data").textContent).map((one, place) => ({
  ...one,
  place,
  haystack: [one.text, one.author, one.post, one.reply, one.note, ...(one.before ?? []), ...(one.after ?? [])]
    .join("\n")
    .toLowerCase(),
}));
const oldest = (a, b) => ((a.at ?? "") < (b.at ?? "") ? -1 : (a.at ?? "") > (b.at ?? "") ? 1 : a.place - b.place);
const score = (a, b) => (b.score ?? 0) - (a.score ?? 0);
const ORDERS = {
  oldest,
  newest: (a, b) => oldest(b, a),
  score,
  gravest: (a, b) =>
    (b.gravity ?? 0) - (a.gravity ?? 0) || SURE.indexOf(a.certainty) - SURE.indexOf(b.certainty) || score(a, b),
};
const FILTERS = ["title", "channel", "certainty", "verdict"];
let matching = [];

function element(tag, className, ...children) {
  const made = document.createElement(tag);
  made.className = className;
  made.append(...children);
  return made;
}

function marked(text, words) {
  if (!words) return [text];
  const escaped = words.map((word) => word.replace(/[.*+?^${}()|[\]\\]/g, "\\$&"));
  const pieces = text.split(new RegExp(`(?<![\\p{L}\\p{N}])(${escaped.join("|")})(?![\\p{L}\\p{N}])`, "iu"));
  return pieces.map((piece, index) => (index % 2 ? element("mark", "", piece) : piece));
}

function line(className, name, ...text) {
  return element("p", className, ...(name ? [element("b", "", element("bdi", "", name), ": ")] : []), element("bdi", "", ...text));
}

function card(one) {
  const title = [one.number && `#${one.number} ·`, one.certainty, one.title, one.verdict && `· ${one.verdict}`].filter(Boolean).join(" ");
  const text = marked(one.text ?? "", one.words);
  const disguised = one.words && text.length === 1 && `from “${one.words.join("”, “")}”`;
  const facts = [one.channel && `#${one.channel}`, one.at, one.score && `score ${one.score}`, disguised, one.note];
  const about = element("p", "facts", facts.filter(Boolean).join(" · "));
  if (one.link) about.append(" · ", Object.assign(element("a", "", "Jump to message"), { href: one.link, target: "_blank" }));
  const before = one.before ?? [];
  const post = one.post && !before.some(([, said]) => one.post.startsWith(said));
  const item = element(
    "li",
    one.kind,
    element("h3", "", title),
    about,
    ...before.map(([name, said]) => line("around", name, said)),
    ...(post ? [line("around", "In answer to", one.post)] : []),
    ...(one.text ? [line("said", one.author, ...text)] : []),
    ...(one.after ?? []).map(([name, said]) => line("around", name, said)),
    ...(one.reply ? [line("around", "Parley replied", one.reply)] : []),
  );
  item.tabIndex = -1;
  return item;
}

function showMore() {
  const list = byId("findings");
  const cards = matching.slice(list.children.length, list.children.length + PAGE).map(card);
  list.append(...cards);
  byId("more").hidden = list.children.length === matching.length;
  return cards[0];
}

function update() {
  const words = byId("search").value.toLowerCase().split(/\s+/);
  const chosen = FILTERS.map((name) => [name, byId(name).value]).filter(([, value]) => value);
  matching = findings
    .filter((one) => chosen.every(([name, value]) => one[name] === value))
    .filter((one) => words.every((word) => one.haystack.includes(word)))
    .sort(ORDERS[byId("order").value]);
  byId("count").textContent = findings.length
    ? `${matching.length.toLocaleString("en")} of ${findings.length.toLocaleString("en")}`
    : "Nothing was flagged.";
  byId("findings").replaceChildren();
  showMore();
}

for (const name of FILTERS) {
  const values = [...new Set(findings.map((one) => one[name]))].filter(Boolean).sort();
  byId(name).append(new Option("All", ""), ...values.map((value) => new Option(value, value)));
  byId(name).parentElement.hidden = values.length < 2;
}
byId("controls").addEventListener("input", update);
byId("controls").addEventListener("change", (event) => event.target.tagName === "SELECT" && update());
byId("more").addEventListener("click", () => showMore().focus());
update();
