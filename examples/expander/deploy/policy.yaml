apiVersion: kubemoor/v1
kind: ExpanderPolicy
steps:
  - arch: {prefer: []} # only groups that can run their pods
  - cheapest: {source: prices.csv}
  - prefer: [arm64] # between equal prices
  - leastWaste: {}
