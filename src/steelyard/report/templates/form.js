// Scores the case in the form, exactly as the knowledge base does in Python.
// A value is null for a gap, a number, days since 1970, a level's position, or NaN for any other level.
"use strict";
(() => {
  const model = JSON.parse(document.getElementById("model").textContent);
  const [form, result, applied] = ["case", "result", "applied"].map((id) => document.getElementById(id));
  const inputs = model.fields.map((_, position) => document.getElementById(`field-${position}`));
  const isBinary = model.classes.length === 2;

  const NUMBER = /^[-+]?(\d+[.,]?\d*|[.,]\d+)(e[-+]?\d+)?$/i;
  const THOUSANDS = /^[-+]?[1-9]\d{0,2},\d{3}$/;
  const DATE = /^(\d{4}-\d\d-\d\d)(?:[ T](\d\d:\d\d(?::\d\d)?))?$/;
  const ADVICE = { number: "a number such as 1200.5", date: "a date such as 2024-03-01" };
  const advice = ({ kind, unit }) => `needs ${ADVICE[kind]}${unit && `, in ${unit}`}`;

  // Each reader gives undefined for a text that it cannot be sure of.
  const READERS = {
    number(text, { unit, decimal }) {
      if (unit && text.toLowerCase().endsWith(unit.toLowerCase())) text = text.slice(0, -unit.length).trim();
      else if (unit && text.startsWith(unit)) text = text.slice(unit.length).trim();
      const grouping = decimal === "," ? "." : ",";
      const grouped = new RegExp(`^[-+]?[1-9]\\d{0,2}([${grouping}]\\d{3})+([${decimal}]\\d*)?$`);
      if (decimal && grouped.test(text)) text = text.replaceAll(grouping, "");
      if (decimal === ",") text = text.replace(",", ".");
      const value = Number(text.replace(",", "."));
      return NUMBER.test(text) && !THOUSANDS.test(text) && isFinite(value) ? value : undefined;
    },
    date(text, { dayOrder, dottedOrder }) {
      const [, first, mark, second, year] = /^(\d\d?)([./-])(\d\d?)\2(\d{4})$/.exec(text) ?? [];
      const parts = { dmy: [second, first], mdy: [first, second] }[mark === "." ? dottedOrder : dayOrder];
      if (year && parts) text = [year, ...parts.map((part) => part.padStart(2, "0"))].join("-");
      const [, day, time = "00:00"] = DATE.exec(text) ?? [];
      const moment = new Date(`${day}T${time}Z`);
      return moment.toJSON()?.startsWith(day) ? moment.getTime() / 86400000 : undefined;
    },
  };

  const COMPARISONS = {
    ">=": (a, b) => a >= b,
    ">": (a, b) => a > b,
    "<": (a, b) => a < b,
    "<=": (a, b) => a <= b,
  };

  const DEGREES = {
    interval: (c, value) => c.bounds.every(([sign, bound]) => COMPARISONS[sign](value, bound)),
    levels: (c, value) => c.codes.includes(value) !== c.negated,
    graded: (c, value) => Math.min(Math.max((value - c.start) / (c.end - c.start), 0), 1) || 0,
  };

  function readValue(input, position) {
    const text = input.value.trim();
    const { kind, gapWords, gapValues } = model.fields[position];
    if (text === "" || gapWords.includes(text)) return null;
    const value = (READERS[kind] ?? Number)(text, model.fields[position]);
    return gapValues.includes(value) ? null : value;
  }

  function degreeOf(condition, share, values) {
    const { kind, field } = condition;
    const value = values[field];
    if (kind === "gap") return Number((value === null) === condition.missing);
    const isUnknown = value === null || (Number.isNaN(value) && kind !== "levels");
    return isUnknown ? share : Number(DEGREES[kind](condition, value));
  }

  // Why the training rows say little about a value, or empty text.
  function doubt(value, position) {
    const { usual, mayBeMissing } = model.fields[position];
    if (value === null) return mayBeMissing ? "" : "unknown";
    if (Number.isNaN(value)) return "rare or unseen in training";
    return usual && (value < usual[0] || value > usual[1]) ? "outside the usual range" : "";
  }

  const sum = (numbers) => numbers.reduce((a, b) => a + b, 0);

  function score(values) {
    const steps = model.rules
      .map((rule, number) => {
        const degree = rule.conditions.reduce((all, c, at) => all * degreeOf(c, rule.shares[at], values), 1);
        return { number, degree, text: rule.text, weights: rule.weights.map((w) => w * degree) };
      })
      .filter((step) => step.degree > 0);
    const totals = model.classes.map((_, k) => sum(steps.map((step) => step.weights[k])));
    const powers = totals.map((total) => Math.exp(total - Math.max(...totals)));
    const probabilities = powers.map((power) => power / sum(powers));
    const risks = model.losses.map((losses) => sum(losses.map((loss, k) => loss * probabilities[k])));
    return { steps, totals, probabilities, action: model.actions[risks.indexOf(Math.min(...risks))] };
  }

  // Text only ever enters the page as text nodes.
  function element(tag, className, ...children) {
    const made = Object.assign(document.createElement(tag), { className });
    made.append(...children);
    return made;
  }

  function percent(probability) {
    const margin = Math.max(Math.min(probability, 1 - probability), 1e-5);
    return `${(100 * probability).toFixed(Math.max(0, Math.ceil(-Math.log10(margin)) - 1))}%`;
  }

  function chance(k, probability) {
    const bar = element("i", "");
    bar.style.width = `${100 * probability}%`;
    const figure = element("b", "", percent(probability));
    return element("p", "chance", figure, ` ${model.captions[k]}`, element("span", "bar", bar));
  }

  function weightCells(weights) {
    const shown = isBinary ? [weights[model.event] - weights[1 - model.event]] : weights;
    return shown.map((w) => element("td", "", (w < 0 ? "" : "+") + w.toFixed(model.decimals)));
  }

  function line(number, text, cells) {
    return element("tr", "", element("td", "number", number || ""), element("th", "name", text), ...cells);
  }

  function showSteps({ steps, totals }) {
    const headings = (isBinary ? ["weight"] : model.classes).map((name) => element("th", "", name));
    const lines = steps.map(({ number, degree, text, weights }) => {
      const share = degree < 1 ? ` (applies ${Math.round(100 * degree)}%)` : "";
      return line(number, text + share, weightCells(weights));
    });
    applied.replaceChildren(
      element("thead", "", line(0, "Rules that apply", headings)),
      element("tbody", "", ...lines),
      element("tfoot", "", line(0, "Total", weightCells(totals))),
    );
  }

  function showResult({ probabilities, action }, values) {
    const likeliest = [...probabilities.keys()].sort((a, b) => probabilities[b] - probabilities[a]);
    const shown = isBinary ? [model.event] : likeliest.slice(0, 5);
    const doubts = values.map((value, at) => [model.fields[at].name, doubt(value, at)]).filter(([, why]) => why);
    const caution = doubts.map(([name, why]) => `${name} is ${why}`).join("; ");
    result.dataset.probabilities = JSON.stringify(probabilities);
    result.replaceChildren(
      ...shown.map((k) => chance(k, probabilities[k])),
      element("p", "", model.hasLosses ? "Decision: " : "Likeliest: ", element("b", "action", action)),
      caution && element("p", "caution problem", `Caution: ${caution}.`),
    );
    result.classList.toggle("untouched", values.every((value) => value === null));
  }

  function showProblem(field) {
    delete result.dataset.probabilities;
    result.replaceChildren(element("p", "problem", `${field.name} ${advice(field)}.`));
    applied.replaceChildren();
  }

  function update() {
    const values = inputs.map(readValue);
    values.forEach((value, at) => {
      const note = value === undefined ? advice(model.fields[at]) : doubt(value, at);
      inputs[at].setAttribute("aria-invalid", value === undefined);
      document.getElementById(`note-${at}`).textContent = value === null ? "" : note;
    });
    if (values.includes(undefined)) return showProblem(model.fields[values.indexOf(undefined)]);
    const scored = score(values);
    showResult(scored, values);
    showSteps(scored);
  }

  form.addEventListener("input", update);
  form.addEventListener("reset", () => setTimeout(update)); // the event comes before the clearing
  form.addEventListener("submit", (event) => event.preventDefault());
  update();
})();
