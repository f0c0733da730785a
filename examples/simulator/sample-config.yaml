apiVersion: kubescheduler.config.k8s.io/v1
kind: KubeSchedulerConfiguration
percentageOfNodesToScore: 100
extenders:
  # This urlPrefix is the architecture extender, inside the simulator. Any other is called over HTTP.
  - urlPrefix: http://kubemoor/scheduler
    filterVerb: predicates/arch
    prioritizeVerb: priorities/arch
    preemptVerb: preemption
    weight: 5
    nodeCacheCapable: true
    httpTimeout: 30s
