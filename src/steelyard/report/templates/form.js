// Shows each box's message and, once nothing is in doubt, the prediction and how it adds up.

const byId = (id) => document.getElementById(id);
const [form, result, working, applied] = ["case", "result", "working", "applied"].map(byId);
const boxes = model.fields.map((field, at) => {
  const [input, note, confirmation] = ["field", "note", "confirm"].map((part) => byId(`${part}-${at}`));
  return { field, input, note, confirmation };
});

// Text only ever enters the page as text nodes.
function element(tag, className, ...children) {
  const made = Object.assign(document.createElement(tag), { className });
  made.append(...children);
  return made;
}

function fixed(number, decimals) {
  const digits = Math.min(Math.max(decimals, 0), 20);
  return (Number(number.toFixed(digits)) + 0).toLocaleString("en-US", { minimumFractionDigits: digits });
}

function percent(probability) {
  const margin = Math.max(Math.min(probability, 1 - probability), 1e-5);
  return `${fixed(100 * probability, Math.ceil(-Math.log10(margin)) - 1)}%`;
}

function amount(number) {
  const size = link.spread ?? number;
  return fixed(number, size && 2 - Math.floor(Math.log10(size)));
}

function multiplier(weight) {
  const factor = power(Math.abs(weight));
  const digits = factor < 1e6 ? fixed(factor, factor < 2 ? 2 : factor < 10 ? 1 : 0) : factor.toExponential(1);
  return weight ? `${weight > 0 ? "×" : "÷"}\u00a0${digits}` : "1";
}

const figure = (text, caption, className = "") => element("p", `figure ${className}`, element("b", "", text), ` ${caption}`);

function chance(probability, caption, className) {
  const [line, bar] = [figure(percent(probability), caption, className), element("span", "")];
  bar.style.width = `${100 * probability}%`;
  line.append(element("span", "bar", bar));
  return line;
}

// The prediction's lines, for each link.
const FIGURES = {
  softmax: ({ outputs }) =>
    [...outputs.keys()]
      .sort((a, b) => outputs[b] - outputs[a])
      .map((k, rank) => chance(outputs[k], model.captions[k], rank ? "" : "headline")),
  logit: ({ outputs }) => [chance(outputs[link.event], model.captions[link.event], "headline")],
  "cumulative logit": ({ outputs }) => outputs.map((probability, k) => chance(probability, model.captions[k])),
  hazard: ({ totals: [total], outputs: [risk] }) => [
    chance(risk, `risk of ${model.target} by ${link.time} = ${link.horizon}`, "headline"),
    ...link.steps
      .filter(([time]) => Number(time) !== link.horizon)
      .map(([time, weight]) => chance(riskAt(total + weight), `by ${link.time} = ${time}`)),
  ],
  identity: ({ outputs: [mean] }) => [
    figure(amount(mean), `mean of ${model.target}`, "headline"),
    figure(`${amount(mean - link.margin)} to ${amount(mean + link.margin)}`, `${percent(link.coverage)} prediction interval`),
  ],
  log({ outputs: [rate] }, values) {
    const [hasExposure, exposure] = [link.exposure !== null, values.at(-1)];
    const caption = `mean count of ${model.target}${hasExposure ? ` per unit of ${link.exposure}` : ""}`;
    const expected = () => figure(amount(rate * exposure), `expected with ${link.exposure} = ${exposure}`);
    return [figure(amount(rate), caption, "headline"), ...(hasExposure && exposure ? [expected()] : [])];
  },
};

// Why the training rows say little about a value, or empty text.
function caution(value, field) {
  if (field.isExposure) return "";
  if (value === null) return field.mayBeMissing ? "" : "unknown";
  if (Number.isNaN(value)) return "rare or unseen in training";
  return isUsual(value, field) ? "" : "outside the usual range";
}

function describe(scored, values) {
  const lines = FIGURES[link.name](scored, values);
  if (model.decision) {
    const { title, basis } = model.decision;
    lines.push(element("p", "", `${title}: `, element("b", "action", decide(scored.outputs)), element("small", "basis", basis)));
  }
  const cautions = model.fields.map((field, at) => [field.name, caution(values[at], field)]).filter(([, why]) => why);
  const said = cautions.map(([name, why]) => `${name} is ${why}`).join("; ");
  return said ? [...lines, element("p", "caution problem", `Caution: ${said}.`)] : lines;
}

function showSteps({ steps, totals }) {
  const header = (scope, className, ...texts) => Object.assign(element("th", className, ...texts), { scope });
  const signed = (weight) => (weight ? `+${fixed(weight, model.decimals)}`.replace("+-", "-") : "0");
  const row = ({ text, value, number, weights, rules }) => {
    const name = header("row", "name", element("span", "number", number ?? ""), text, element("small", "value", value ?? ""));
    const ratios = link.ratio ? [rules ? multiplier(weights[0]) : ""] : [];
    return element("tr", "", name, ...[...weights.map(signed), ...ratios].map((cell) => element("td", "", cell)));
  };
  const names = [...link.weightNames, ...(link.ratio ? [link.ratio] : [])].map((name) => header("col", "", name));
  applied.replaceChildren(
    element("thead", "", element("tr", "", header("col", "name", model.factors.length ? "factor" : "rules that apply"), ...names)),
    element("tbody", "", ...steps.map(row)),
    element("tfoot", "", row({ text: "Total", weights: totals })),
  );
}

// A screen reader speaks these regions whenever they are written to, so only news is.
function announce(region, ...children) {
  const next = region.cloneNode();
  next.append(...children);
  if (!next.isEqualNode(region)) region.replaceChildren(...next.childNodes);
}

// Shows a box's message, and gives its value, or undefined while that cannot be used.
function review({ field, input, note, confirmation }) {
  const { value, problem, echo, doubt } = read(input.value.trim(), field);
  const isHeld = Boolean(problem || (doubt && !confirmation.checked));
  const message = [problem, echo && `Read as ${echo}.`, doubt].filter(Boolean).join(" ");
  announce(note, ...(message ? [message] : []));
  note.classList.toggle("problem", isHeld);
  input.setAttribute("aria-invalid", isHeld);
  confirmation.parentElement.hidden = !doubt;
  return isHeld ? undefined : value;
}

function update() {
  const values = boxes.map(review);
  const held = model.fields.filter((_, at) => values[at] === undefined).map(({ name }) => name);
  const asked = boxes.filter(({ field }) => !field.isExposure);
  const isUntouched = asked.length > 0 && asked.every(({ input }) => !input.value.trim());
  result.classList.toggle("untouched", isUntouched);
  working.hidden = isUntouched || held.length > 0;
  if (working.hidden) {
    delete result.dataset.outputs;
    const advice = element("p", "", "Fill in what you know of the case. A box left blank counts as not known.");
    return announce(result, held.length ? element("p", "problem", `Correct or confirm: ${held.join(", ")}.`) : advice);
  }
  const scored = score(values);
  result.dataset.outputs = JSON.stringify(scored.outputs);
  announce(result, ...describe(scored, values));
  showSteps(scored);
}

// A confirmation holds for one text only.
for (const { input, confirmation } of boxes) input.addEventListener("input", () => (confirmation.checked = false));
form.addEventListener("input", update);
form.addEventListener("reset", () => setTimeout(update)); // the event comes before the clearing
form.addEventListener("submit", (event) => event.preventDefault());
update();
