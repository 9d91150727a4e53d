// Reads what is typed as the file reader would read a cell, or else refuses it.
// A reading is { problem }, or { value } with perhaps an `echo` of it and a `doubt` to confirm.
// A value is null for a gap, a number, days since 1970, a level's position, or NaN for any other level.

const MISSING = /^(|\?|n\/?a|n\.a\.|н\/д|null|na[nt]|<na>|#n\/?a|missing|-{1,3}|[–—]|\.\.?)$/i;
const NUMBER = /^([-+]?)([^\d.,+-]*)(-?)([.,]?\d(?:[\d.,' ]*\d)?\.?)(e[-+]?\d+)?([^\d.,].*)?$/i;
const UNMARKED = /^(\d+|\d{1,3}([ ']\d{3})+)$/;
const WITH_MARK = {
  ".": /^((\d*|\d{1,3}([ ',]\d{3})+|\d\d?(,\d\d)+,\d{3})\.\d*|\d{1,3}(,\d{2,3})+,\d{3})$/,
  ",": /^((\d*|\d{1,3}([ '.]\d{3})+),\d+|\d{1,3}(\.\d{3}){2,})$/,
};
const THOUSANDS_OR_NOT = /^[1-9]\d{0,2}[.,]\d{3}$/;
const DATE = /^(\d{4}|\d\d?)([-/.])(\d\d?)\2([1-9]\d{3}|\d\d?)(?:[ T](\d\d?):([0-5]\d)(?::([0-5]\d(?:\.\d+)?))?)?$/;
const DAY = 86400000;

const isUsual = (value, { usual }) => !usual || (usual[0] <= value && value <= usual[1]);

function unitKey(unit) {
  let key = unit.normalize("NFKC").toLowerCase().replace(/\.$/, "").replaceAll("μ", "u");
  if (key.length > 2) key = key.replace(/s$/, "");
  return Object.hasOwn(model.sameUnits, key) ? model.sameUnits[key] : key;
}

function readNumber(text, field) {
  const plain = text.replace(/[！-９]/g, (wide) => wide.normalize("NFKC")).replace(/\s/g, " ");
  const [, sign, before, innerSign, digits = "", power = "", after = ""] =
    NUMBER.exec(plain.replace(/[−–]/g, "-").replaceAll("’", "'")) ?? [];
  let mark = [".", ","].find((one) => WITH_MARK[one].test(digits));
  const unclear = { problem: `Type a number such as 1200${field.decimal || "."}5.` };
  if (!(mark || UNMARKED.test(digits)) || (sign && innerSign)) return unclear;

  const unit = (before + after).trim();
  if (unit && !field.unit) return { problem: "Type the number alone: the model knows no unit for it." };
  if (unit && unitKey(unit) !== unitKey(field.unit)) return { problem: `Type a number in ${field.unit}.` };

  const read = (decimal) => {
    const bare = [...digits].map((c) => (c === decimal ? "." : c.replace(/\D/, ""))).join("");
    return Number(sign + innerSign + bare + power);
  };
  let doubt;
  if (THOUSANDS_OR_NOT.test(digits) && !power) {
    const [small, large] = [read(mark), read("")];
    const isPriced = mark === "," && /^(\$|US\$|£)/.test(before); // these never have a decimal comma
    const decimal = isPriced ? "." : field.decimal || (mark === "." && mark);
    if (!decimal) return { problem: `This may mean ${small} or ${large}. Type one of those.` };
    if (decimal === mark && field.usual && isUsual(large, field)) doubt = `It could also mean ${large}.`;
    mark = decimal;
  }
  const value = read(mark);
  if (field.unit === "%" && !unit && value && Math.abs(value) < 1) doubt = "It counts as a percentage, not a fraction.";
  const echo = doubt || Number(text) !== value ? `${value} ${field.unit}`.trim() : "";
  return isFinite(value) ? { value, echo, doubt } : unclear;
}

function readDate(text, { dayOrder, dottedOrder }) {
  const [, first = "", mark, second, third = "", hours = 0, minutes = 0, seconds = 0] = DATE.exec(text) ?? [];
  const iso = (year, month, day) => {
    const date = [year, month.padStart(2, "0"), day.padStart(2, "0")].join("-");
    return new Date(date).toJSON()?.startsWith(date) ? date : undefined;
  };
  const readings = third.length === 4 ? { dmy: iso(third, second, first), mdy: iso(third, first, second) } : {};
  let dates = [readings.dmy, readings.mdy];
  if (first.length === 4) dates = [iso(first, second, third)];
  else if (mark === ".") dates = [readings[dottedOrder]];
  else if (readings[dayOrder] || dayOrder === "ymd") dates = [readings[dayOrder]];
  const [date, other] = new Set(dates.filter(Boolean));
  if (other) return { problem: `This may mean ${date} or ${other}. Type one of those.` };
  if (!date || hours > 23) return { problem: "Type a date such as 2024-03-01." };
  const value = (Date.parse(date) + Math.round(1000 * (3600 * hours + 60 * minutes + Number(seconds)))) / DAY;
  return { value, echo: text.startsWith(date) ? "" : date };
}

function read(text, field) {
  const reader = { number: readNumber, date: readDate }[field.kind];
  const gap = { value: null, echo: text && reader ? "not known" : "" };
  if (MISSING.test(text) || (reader && field.gapWords.includes(text))) return gap;
  if (!reader) return { value: Number(text) };
  const reading = reader(text, field);
  if (reading.problem) return reading;
  if (field.gapValues.includes(reading.value)) return gap;
  if (field.isExposure && reading.value <= 0) return { problem: "Type a number above 0." };
  if (isUsual(reading.value, field)) return reading;
  return { ...reading, doubt: `Outside the usual range. ${reading.doubt ?? ""}`.trim() };
}
