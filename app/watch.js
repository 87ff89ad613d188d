// Draws what /state gives, each second. Text enters the page only as text nodes, never as markup.
"use strict";

const REFRESH_MS = 1000;
const COLOURS = ["#1f77b4", "#ff7f0e", "#2ca02c", "#d62728", "#9467bd", "#8c564b", "#e377c2", "#7f7f7f"];
const BOX = { width: 490, height: 290, right: 470, top: 12, bottom: 244 };

function fill(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children);
  return node;
}
const html = (tag, attributes, ...children) => fill(document.createElement(tag), attributes, children);
const svg = (tag, attributes, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
const row = (cells, tag = "td") => html("tr", {}, ...cells.map((cell) => html(tag, {}, cell)));

// A map from values to pixels, with ticks at round numbers.
function scale(values, from, to) {
  const known = values.filter((value) => value !== null);
  let [low, high] = known.length ? [Math.min(...known), Math.max(...known)] : [0, 1];
  const size = Math.max(Math.abs(low), Math.abs(high));
  const margin = high - low > 1e-12 * size ? (high - low) / 25 : size / 10 || 1;
  [low, high] = [low - margin, high + margin];
  const power = 10 ** Math.floor(Math.log10((high - low) / 6));
  const step = power * [1, 2, 5, 10].find((factor) => (high - low) / (factor * power) <= 6.001);
  const first = Math.ceil(low / step);
  const ticks = Array.from({ length: Math.floor(high / step) - first + 1 }, (_, n) => (first + n) * step);
  const text = (tick) => {
    const round = Number(tick.toPrecision(12));
    return round && (size < 1e-3 || size >= 1e7) ? round.toExponential() : String(round);
  };
  return { ticks, text, at: (value) => (from + ((value - low) / (high - low)) * (to - from)).toFixed(1) };
}

function figure(plot) {
  const { width, height, right, top, bottom } = BOX;
  const y = scale(plot.lines.flat(), bottom, top);
  const left = 28 + 7.5 * Math.max(5, ...y.ticks.map((tick) => y.text(tick).length));
  const x = scale(plot.x, left, right);
  const parts = [
    ...x.ticks.flatMap((tick) => [
      svg("path", { class: "rule", d: `M${x.at(tick)} ${top}V${bottom}` }),
      svg("text", { x: x.at(tick), y: bottom + 17, "text-anchor": "middle" }, x.text(tick)),
    ]),
    ...y.ticks.flatMap((tick) => [
      svg("path", { class: "rule", d: `M${left} ${y.at(tick)}H${right}` }),
      svg("text", { x: left - 6, y: y.at(tick), dy: 4, "text-anchor": "end" }, y.text(tick)),
    ]),
    svg("text", { x: (left + right) / 2, y: height - 6, "text-anchor": "middle" }, plot.x_label),
    svg("text", { transform: `translate(13 ${(top + bottom) / 2}) rotate(-90)`, "text-anchor": "middle" }, plot.y_label),
  ];
  const key = [];
  plot.lines.forEach((line, index) => {
    const known = (n) => n >= 0 && line[n] !== null && plot.x[n] !== null;
    const move = (n) => (plot.joined && known(n - 1) ? "L" : "M");
    const d = line.map((value, n) => (known(n) ? `${move(n)}${x.at(plot.x[n])} ${y.at(value)}h0` : "")).join("");
    const thickness = plot.joined ? 1.5 : 4;
    parts.push(svg("path", { class: "curve", d, stroke: COLOURS[index], "stroke-width": thickness }));
    key.push(svg("tspan", { fill: COLOURS[index], dx: 8 }, String(index)));
  });
  if (key.length > 1) parts.push(svg("text", { x: right, y: 9, "text-anchor": "end" }, "element", ...key));
  const label = `${plot.y_label} against ${plot.x_label}`;
  const picture = svg("svg", { viewBox: `0 0 ${width} ${height}`, role: "img", "aria-label": label }, ...parts);
  return html("figure", {}, html("figcaption", {}, plot.title), picture);
}

function heading({ procedure, simulated, progress }) {
  const parts = [html("h2", {}, procedure)];
  if (simulated) parts.push(html("p", { class: "simulated" }, html("b", {}, "Simulated."), " Not from hardware."));
  if (progress) {
    const extent = progress.total ? { value: progress.done, max: progress.total } : {};
    parts.push(html("p", {}, html("progress", extent), progress.text));
  }
  return parts;
}

function list([runs, older]) {
  if (!runs.length) return [html("p", {}, "There are no runs yet. The first will appear here when it starts.")];
  const rows = runs.map((run) => {
    const link = html("a", { href: `#${encodeURIComponent(run.run)}` }, run.run);
    const bench = run.simulated === null ? "" : run.simulated ? "simulated" : "real";
    return row([link, run.procedure, run.status, bench, run.bench_time]);
  });
  return [
    html("p", {}, html("a", { href: "#" }, "Follow the newest")),
    html("table", {}, row(["Run", "Procedure", "Status", "Bench", "Bench time"], "th"), ...rows),
    html("p", {}, older ? `${older} older runs are in "lightloop runs list".` : ""),
  ];
}

// What has not changed is left alone, so that its text can be selected.
const drawn = {};
function draw(id, data, build) {
  const text = JSON.stringify(data);
  if (drawn[id] !== text) document.getElementById(id).replaceChildren(...(data ? build(data) : []));
  drawn[id] = text;
}

async function refresh() {
  let problem;
  try {
    const state = await (await fetch(`state?run=${location.hash.slice(1)}`)).json();
    const { plots, facts, ...shown } = state.shown ?? {};
    draw("heading", state.shown && shown, heading);
    draw("plots", plots, () => plots.map(figure));
    draw("facts", facts, () => [html("table", {}, ...facts.map((cells) => row(cells)))]);
    draw("runs", [state.runs, state.older], list);
    problem = state.problem;
  } catch (error) {
    problem = `This page is out of date: "lightloop watch" does not answer (${error.message}).`;
  }
  Object.assign(document.getElementById("problem"), { textContent: problem, hidden: !problem });
}

async function follow() {
  if (!document.hidden) await refresh();
  setTimeout(follow, REFRESH_MS);
}

addEventListener("hashchange", () => refresh().then(() => scrollTo(0, 0)));
follow();
