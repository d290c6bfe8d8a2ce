const TOKEN_KEY = "tandem-token";
const LONGEST_LOOK_MS = 35_000;
const STAGE_PATIENCE_MS = 10_000;

export class Refusal extends Error {
  constructor(status, { error, fix }) {
    super(error);
    this.status = status;
    this.fix = fix;
  }
}

/** An integer that a JavaScript number would round. */
export class Digits {
  constructor(digits) {
    this.digits = digits;
  }

  toString() {
    return this.digits;
  }
}

// Not every browser tells a reviver a number's digits, so long ones are quoted first.
function parseExactly(text) {
  const mark = `digits-${Math.random()}:`;
  const quoted = text.replace(/"[^"\\]*(?:\\.[^"\\]*)*"|-?\d[\d.eE+-]*/g, (token) =>
    /^-?\d{16,}$/.test(token) ? `"${mark}${token}"` : token,
  );
  return JSON.parse(quoted, (_name, value) =>
    typeof value === "string" && value.startsWith(mark) ? new Digits(value.slice(mark.length)) : value,
  );
}

async function request(path, options) {
  const token = sessionStorage.getItem(TOKEN_KEY);
  const headers = { "Content-Type": "application/json", ...(token && { Authorization: `Bearer ${token}` }) };
  const response = await fetch(`api/v1/${path}`, { ...options, headers });
  const body = parseExactly(await response.text());
  if (!response.ok) throw new Refusal(response.status, body);
  return body;
}

export function look(path, query = {}, patienceMs = LONGEST_LOOK_MS) {
  return request(`${path}?${new URLSearchParams(query)}`, { signal: AbortSignal.timeout(patienceMs) });
}

/** Asks about each stage by itself, so that a database that is away hides nothing of the others. */
export async function lookAtEach(path, stages) {
  const answers = [];
  const failures = [];
  const outcomes = await Promise.allSettled(
    stages.map(({ name }) => look(path, { stage: name }, STAGE_PATIENCE_MS)),
  );
  outcomes.forEach(({ value, reason }, at) => {
    if (value) return answers.push({ ...value, stage: stages[at].name });
    const why = reason instanceof Refusal ? reason.message : "its target does not answer";
    failures.push({ message: `${stages[at].name}: ${why}`, fix: reason.fix });
  });
  return { answers, failures };
}

export function act(path, body = {}) {
  return request(path, { method: "POST", body: JSON.stringify(body) });
}

export function hasToken() {
  return sessionStorage.getItem(TOKEN_KEY) !== null;
}

export function useToken(token) {
  sessionStorage.setItem(TOKEN_KEY, token);
}
