// Scores a case's values, exactly as the knowledge base does in Python.

const { link } = model;
const sum = (numbers) => numbers.reduce((a, b) => a + b, 0);
const power = (score) => Math.exp(Math.min(score, 700));
const logistic = (score) => 1 / (1 + power(-score));
const riskAt = (total) => -Math.expm1(-power(total));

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

// From the totals to the model's outputs.
const LINKS = {
  softmax(totals) {
    const powers = totals.map((total) => Math.exp(total - Math.max(...totals)));
    return powers.map((one) => one / sum(powers));
  },
  logit: ([total]) => [0, 1].map((k) => logistic(k === link.event ? total : -total)),
  "cumulative logit"([total]) {
    const offsets = [Infinity, ...link.offsets, -Infinity];
    return link.classes.map((_, k) => {
      const [own, next] = offsets.slice(k);
      return logistic(total + own) * logistic(-total - next) * -Math.expm1(next - own);
    });
  },
  hazard: (totals) => totals.map(riskAt),
  identity: (totals) => totals,
  log: (totals) => totals.map((total) => Math.min(power(total), link.ceiling)),
};

function degreeOf(condition, share, values) {
  const { kind, field } = condition;
  const value = values[field];
  if (kind === "gap") return Number((value === null) === condition.missing);
  const isUnknown = value === null || (Number.isNaN(value) && kind !== "levels");
  return isUnknown ? share : Number(DEGREES[kind](condition, value));
}

// The line of a column's factor on which a value falls.
function lineOf({ field, edges, points, lines }, values) {
  const value = values[field];
  if (value === null || (Number.isNaN(value) && model.fields[field].kind === "ordered")) return lines.at(-1);
  if (points.includes(value)) return lines[edges.length + 1 + points.indexOf(value)];
  return lines[edges.filter(([edge, sign]) => COMPARISONS[sign](value, edge)).length];
}

// What each factor adds against its first line or, in a model without factors, what each rule adds.
function listSteps(values) {
  const degrees = model.rules.map(({ conditions, shares }) =>
    conditions.reduce((all, condition, at) => all * degreeOf(condition, shares[at], values), 1),
  );
  const added = (rules) =>
    link.weightNames.map((_, k) => sum(rules.map(([at, from]) => (degrees[at] - from) * model.rules[at].weights[k])));
  const byRule = model.rules.map(({ text }, at) => ({ text, number: at + 1, rules: [[at, 0]] }));
  return (model.factors.length ? model.factors : byRule).flatMap((part) => {
    const degree = degrees[part.rules[0][0]];
    const share = degree < 1 ? `applies ${Math.round(100 * degree)}%` : "";
    const step = { ...part, value: part.lines ? lineOf(part, values) : share, weights: added(part.rules) };
    return part.lines || degree > 0 ? [step] : [];
  });
}

function score(values) {
  const steps = [model.start, ...listSteps(values)];
  const totals = link.weightNames.map((_, k) => sum(steps.map((step) => step.weights[k])));
  return { steps, totals, outputs: LINKS[link.name](totals) };
}

function decide(chances) {
  const risks = model.decision.losses.map((losses) => sum(losses.map((loss, k) => loss * chances[k])));
  return model.decision.actions[risks.indexOf(Math.min(...risks))];
}
