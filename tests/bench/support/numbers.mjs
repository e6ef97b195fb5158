// Statistics, and how many samples to take.

/** `--quick` only shows that a benchmark runs; its figures mean little. */
export const isQuick = process.argv.includes('--quick')
export const unlessQuick = (full, quick = 1) => (isQuick ? quick : full)

/** The results of `count` runs of `task`, one after another. */
export async function repeat(count, task) {
  const results = []
  for (let run = 0; run < count; run++) results.push(await task(run))
  return results
}

/** The median time of `count` runs of `task`, in ms. */
export async function medianMs(count, task) {
  return median(await repeat(count, async run => {
    const start = performance.now()
    await task(run)
    return performance.now() - start
  }))
}

export const round = value => Number(value.toPrecision(3))
export const sum = values => values.reduce((total, value) => total + value, 0)
export const quantile = (samples, q) => samples.toSorted((a, b) => a - b)[Math.floor(q * samples.length)]

export function median(samples) {
  const sorted = samples.toSorted((a, b) => a - b)
  return (sorted[(sorted.length - 1) >> 1] + sorted[sorted.length >> 1]) / 2
}
