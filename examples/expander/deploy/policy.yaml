apiVersion: kubemoor/v1
kind: ExpanderPolicy
steps:
  - keep: 'nodeCount <= 50'
  - arch: {prefer: [arm64]}
  - cheapest: {source: prices.csv, tolerance: 5%}
  - leastWaste: {}
