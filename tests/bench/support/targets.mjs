// What Porthole aims for: `times` better than the peer, or `atMost` in the figure's unit.
const TARGETS = [
  [/^View round trip, 100 B, p50/, { times: 4 }],
  [/^View round trip, 100 B, p99/, { times: 3 }],
  [/^View round trip, 100 B, 32/, { times: 8 }],
  [/^View round trip, 200 KB/, { times: 2 }],
  [/^result to screen, .*(cold|warm)$/, { times: 2 }],
  [/^result to screen, .*500 ms tool$/, { times: 8 }],
  [/^reopen 20 400 KB Apps, last/, { times: 3 }],
  [/^reopen 20 400 KB Apps, extra/, { times: 2 }],
  [/^start-up, .*dsh is ready$/, { times: 4 }],
  [/^start-up, .*all tools$/, { times: 2.5 }],
  [/^list_changed/, { times: 5 }],
  [/^idle .*CPU$/, { times: 8 }],
  [/^idle .*sent$/, { atMost: 0 }],
  [/^longest stall/, { atMost: 100 }],
  [/^extra download .*before/, { atMost: 8 }],
  [/^extra download .*with/, { atMost: 100 }],
  [/^model tool call/, { times: 0.91 }], // within 10% of the peer
  [/^extra RSS/, { atMost: 15 }],
  [/^observe App, size/, { atMost: 100 }],
  [/^observe App against/, { atMost: 3 }],
]

/** Empty for a figure with no target, and for a relative one where the peer was not measured. */
export function verdict({ name, value, unit }, ratio) {
  const { times, atMost } = TARGETS.find(([pattern]) => pattern.test(name))?.[1] ?? {}
  if (atMost !== undefined) return `at most ${atMost} ${unit}: ${value <= atMost ? 'met' : 'MISSED'}`
  if (times !== undefined && ratio !== undefined) return `${times}x: ${ratio >= times ? 'met' : 'MISSED'}`
  return ''
}
