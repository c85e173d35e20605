// One bucket's decisions over time, as stacked areas.

/** From the bottom up. */
export const OUTCOMES = ["allowed", "degraded", "shadow_denied", "denied"];

const HEIGHT = 100;
const SMOOTHING_STEPS = 3;

/** The smallest of 1, 2, 3, 5, 10, 20... that is at least `value`. */
function roundUp(value) {
  const power = 10 ** Math.floor(Math.log10(Math.max(value, 1)));
  return [1, 2, 3, 5, 10].map((factor) => factor * power).find((round) => round >= value);
}

function perSecond(steps, stepSeconds) {
  return steps.map((_, i) => {
    const recent = steps.slice(Math.max(0, i + 1 - SMOOTHING_STEPS), i + 1);
    return recent.reduce((sum, count) => sum + count) / (recent.length * stepSeconds);
  });
}

/** Draws `bucket` with its latest step at the right edge, and returns the rate at the top edge. */
export function drawChart(svg, bucket, stepSeconds, maxSteps) {
  const edges = [bucket.allowed.steps.map(() => 0)];
  for (const outcome of OUTCOMES) {
    const below = edges.at(-1);
    edges.push(perSecond(bucket[outcome].steps, stepSeconds).map((rate, i) => below[i] + rate));
  }
  const top = roundUp(Math.max(0, ...edges.at(-1)));
  const points = (edge) => edge.map((rate, i) => `${maxSteps - edge.length + i},${HEIGHT * (1 - rate / top)}`);

  svg.setAttribute("viewBox", `0 0 ${maxSteps - 1} ${HEIGHT}`);
  OUTCOMES.forEach((outcome, layer) => {
    const outline = [...points(edges[layer + 1]), ...points(edges[layer]).reverse()];
    svg.querySelector(`.${outcome}`).setAttribute("d", outline.length ? `M${outline.join(" ")}Z` : "");
  });
  return top;
}
