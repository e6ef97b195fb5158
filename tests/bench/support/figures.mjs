// How a benchmark states a figure.

export const lower = (name, value, unit, note) => ({ name, value, unit, note, better: 'lower' })
export const higher = (name, value, unit, note) => ({ name, value, unit, note, better: 'higher' })

/** The three figures of a load loop; see load.mjs. */
export const loadFigures = (name, { p50, p99, perSecond }) =>
  [lower(`${name}, p50`, p50, 'ms'), lower(`${name}, p99`, p99, 'ms'), higher(`${name}, 32 in flight`, perSecond, 'calls/s')]

/** Takes the same figures at a usual size and at ten times that, and notes on the second how each grew. */
export async function atTenTimes(usual, measure) {
  const [small, large] = [await measure(usual), await measure(usual * 10)]
  return small.flatMap((figure, index) => {
    const growth = `${(large[index].value / figure.value).toFixed(1)}x for 10x the input`
    return [figure, { ...large[index], note: [growth, large[index].note].filter(Boolean).join('; ') }]
  })
}
