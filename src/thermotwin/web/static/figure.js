// Turns an answer of /api/trend, and perhaps a what-if, into a Plotly figure: one panel for each unit.

import { localTime } from "./live.js";

// Reds, ambers and violets are left to the alarms.
const COLOURS = ["#1f2933", "#2f6f9f", "#3d8577", "#7d8894", "#1c4466", "#6aa5c9", "#5d6b3c", "#8a7968"];
const ALARMS = { high: ["#c62828", "square"], medium: ["#d98c00", "triangle-up"], low: ["#6f52a0", "diamond"] };
const KINDS = {
  reading: { label: "", line: { width: 1.6 } },
  estimate: { label: " estimate", line: { width: 1.2, dash: "dot" } },
  setpoint: { label: " set point", line: { width: 1, dash: "dash", shape: "hv" } },
  command: { label: " command", line: { width: 1.3, shape: "hv" } },
};
const AXIS = { gridcolor: "#e4e7ea", linecolor: "#cfd4d9", zeroline: false, automargin: true };
const FEW = 3; // with more lines than this there are no bands, and the legend names only the channels

/** Users' text, such that Plotly reads no markup in it. */
const literal = (text) => text.replace(/[&<>%]/g, (character) => `&#${character.charCodeAt(0)};`);
const panelOf = (line) => (line.role === "temperature" ? line.unit || "temperature" : `${line.unit || line.name} `);

function band(x, low, high, colour, common) {
  const edge = { ...common, x, mode: "lines", line: { width: 0 }, hoverinfo: "skip", showlegend: false };
  const known = [...x.keys()].filter((index) => low[index] !== null && high[index] !== null);
  // One closed outline for each unbroken stretch, so that no gap is filled in.
  const starts = known.filter((index, place) => known[place - 1] !== index - 1);
  const outline = starts.flatMap((first, place) => {
    const stretch = known.filter((index) => index >= first && !(index >= starts[place + 1]));
    return [
      ...stretch.map((index) => [x[index], low[index]]),
      ...stretch.reverse().map((index) => [x[index], high[index]]),
      [null, null],
    ];
  });
  return {
    ...edge,
    x: outline.map((point) => point[0]),
    y: outline.map((point) => point[1]),
    fill: "toself",
    fillcolor: colour,
  };
}

function pastTraces(line, x, colour, common, few) {
  const { estimate, band: width, command } = line.values;
  const traces = [];
  if (estimate && width && few) {
    const edge = (sign) =>
      estimate.map((value, index) => (value === null || width[index] === null ? null : value + sign * width[index]));
    traces.push({
      ...band(x, edge(-1), edge(1), "#7d88942b", common),
      name: "expected range",
      showlegend: common.yaxis === "y" && colour === COLOURS[0],
    });
  }
  if (line.low.some((value, index) => value !== line.high[index]))
    traces.push(band(x, line.low, line.high, `${colour}44`, common));
  for (const [kind, { label, line: style }] of Object.entries(KINDS)) {
    const y = line.values[kind];
    if (!y || (kind === "reading" && command)) continue;
    const alone = y.map((value, index) => (value !== null && y[index - 1] == null && y[index + 1] == null ? 4 : 0));
    traces.push({
      ...common,
      x,
      y,
      name: literal(line.name) + label,
      line: { ...style, color: colour },
      mode: alone.includes(4) ? "lines+markers" : "lines",
      marker: { size: alone, color: colour, line: { width: 0 } },
      showlegend: few || kind === "reading" || kind === "command",
    });
  }
  return traces;
}

function futureTraces(name, future, x, colour, common, few) {
  const traces = future.low && few ? [band(x, future.low, future.high, `${colour}22`, common)] : [];
  return [
    ...traces,
    {
      ...common,
      x,
      y: future.mean,
      name,
      showlegend: few,
      mode: "lines",
      line: { color: colour, width: 1.6, dash: "7px,3px" },
    },
  ];
}

/** A limit is drawn once the lines are near enough that it does not squash them. */
function limitShapes(lines, traces, yaxis) {
  const values = traces
    .filter((trace) => trace.yaxis === yaxis)
    .flatMap((trace) => trace.y)
    .filter((value) => value !== null);
  const [low, high] = [Math.min, Math.max].map((pick) => values.reduce((a, b) => pick(a, b), values[0]));
  const limits = new Set(
    lines.map((line) => line.limit).filter((limit) => limit !== null && limit - high <= high - low),
  );
  const owners = (limit) => lines.filter((line) => line.limit === limit).map((line) => literal(line.name));
  return [...limits].map((limit, index) => ({
    type: "line",
    xref: "paper",
    x0: 0,
    x1: 1,
    yref: yaxis,
    y0: limit,
    y1: limit,
    line: { color: "#55616e", width: 1, dash: "2px,3px" },
    label: {
      text: ` ${limits.size > 1 ? owners(limit).slice(0, 3).join(", ") : ""} limit ${limit}`,
      textposition: index % 2 ? "middle" : "start",
      yanchor: limit < low ? "bottom" : "top",
      font: { color: "#55616e", size: 11 },
    },
  }));
}

function alarmMarks(alarms, at) {
  const marker = {
    size: 11,
    color: alarms.map((a) => ALARMS[a.priority][0]),
    symbol: alarms.map((a) => ALARMS[a.priority][1]),
  };
  const text = alarms.map((alarm) =>
    literal(`${alarm.kind.replaceAll("_", " ")} ${alarm.channels.slice(0, 4).join(", ")}`),
  );
  const x = alarms.map((alarm) => at(alarm.raised));
  return {
    x,
    y: x.map(() => 1),
    yaxis: "y99",
    mode: "markers",
    marker,
    text,
    hovertemplate: "Alarm: %{text}<extra></extra>",
    showlegend: false,
    cliponaxis: false,
  };
}

const upright = (x, line, text = "") => ({
  type: "line",
  x0: x,
  x1: x,
  yref: "paper",
  y0: 0,
  y1: 1,
  line,
  label: {
    text,
    textposition: "end",
    textangle: 0,
    xanchor: "left",
    yanchor: "top",
    font: { color: "#55616e", size: 11 },
  },
});

export function figure(trend, { height, whatIf }) {
  const at = trend.dated ? localTime : (time) => time;
  const x = trend.time.map(at);
  const ahead = whatIf ?? trend.forecast;
  const aheadX = ahead?.leads.map((lead) => at(ahead.origin + lead));
  const ordered = [...trend.lines].sort((a, b) => (b.role === "temperature") - (a.role === "temperature"));
  const panels = [...new Set(ordered.map(panelOf))];
  const [traces, shapes, layout] = [[], [], {}];
  const total = height + 130 * Math.max(panels.length - 1, 0);

  panels.forEach((panel, place) => {
    const lines = ordered.filter((line) => panelOf(line) === panel);
    const yaxis = place ? `y${place + 1}` : "y";
    lines.forEach((line, index) => {
      const colour = COLOURS[index % COLOURS.length];
      const common = { yaxis, legendgroup: line.name };
      const few = lines.length <= FEW;
      traces.push(...pastTraces(line, x, colour, common, few));
      const future = ahead?.sensors[line.name];
      const name = `${literal(line.name)} ${whatIf ? "what-if" : "forecast"}`;
      if (future) traces.push(...futureTraces(name, future, aheadX, colour, common, few));
    });
    const named = place > 0 && lines.length === 1; // by its axis, and not in the legend
    if (named) for (const trace of traces) trace.showlegend &&= trace.yaxis !== yaxis;
    shapes.push(...limitShapes(lines, traces, yaxis));
    const bottom = 130 * (panels.length - 1 - place);
    layout[`yaxis${place ? place + 1 : ""}`] = {
      ...AXIS,
      fixedrange: true,
      hoverformat: ".5~r",
      title: {
        text: (named ? [lines[0].name, lines[0].unit] : [panel]).map(literal).join("<br>"),
        standoff: 6,
        font: { size: 12 },
      },
      domain: [bottom / total, place ? (bottom + 110) / total : 1],
    };
  });

  const alarms = trend.alarms.filter((alarm) => alarm.raised >= trend.start);
  traces.push(alarmMarks(alarms, at));
  shapes.push(...alarms.map((alarm) => upright(at(alarm.raised), { color: ALARMS[alarm.priority][0], width: 1 })));
  let end = trend.end;
  if (ahead && ordered.some((line) => line.name in ahead.sensors)) {
    const reach = ahead.origin + ahead.leads.at(-1);
    if (end === trend.now) end = whatIf ? Math.max(end, reach) : Math.min(reach, end + (end - trend.start) / 2);
    shapes.push(upright(at(ahead.origin), { color: "#8b96a1", width: 1 }, whatIf ? " what-if" : " forecast"));
  }
  const xaxis = { ...AXIS, range: [at(trend.start), at(end)], anchor: panels.length > 1 ? `y${panels.length}` : "y" };
  return {
    data: traces,
    layout: {
      ...layout,
      shapes,
      showlegend: true,
      xaxis: { ...xaxis, ...(trend.dated ? { type: "date" } : { ticksuffix: " s", exponentformat: "none" }) },
      yaxis99: { overlaying: "y", range: [0, 1], visible: false, fixedrange: true },
      height: total + 70,
      margin: { l: 50, r: 12, t: 10, b: 30 },
      font: { family: getComputedStyle(document.body).fontFamily, size: 12, color: "#1f2933" },
      paper_bgcolor: "#0000",
      plot_bgcolor: "#fff",
      legend: { orientation: "h", x: 0, y: 1.02, yanchor: "bottom", traceorder: "normal", uirevision: 1 },
      hovermode: "x unified",
      hoversubplots: "axis",
      hoverlabel: { namelength: -1, bgcolor: "#fff" },
    },
  };
}
